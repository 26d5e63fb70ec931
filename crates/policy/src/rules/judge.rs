//! Holds each act against the rules and the mode.

use std::collections::BTreeMap;
use std::iter;

use super::examined::{ExaminedAct, Marked};
use super::places::Setting;
use super::record::{MAX_FINDINGS, Record, ceiling_finding};
use super::rule::Rule;
use super::rule_set::RuleSet;
use super::suggest::suggest;
use super::{askable, file_tools};
use crate::budget::Budget;
use crate::config::{Fact, Override};
use crate::effects::{Effect, Effects};
use crate::flow::Act;
use crate::modes::{Mode, Modes, Verdict};
use crate::paths::PathPattern;
use crate::{Finding, Source, Span};

pub struct Judge<'j> {
    pub setting: Setting<'j>,
    pub modes: Modes,
    pub tool: &'j str,
    /// The built-in rules, then the policy's own.
    pub rule_sets: &'j [&'j RuleSet],
    pub overrides: &'j BTreeMap<String, Override>,
    pub budget: &'j Budget,
    /// The places of the policy's rules whose `content` matches the call's whole text, in order.
    pub matching_text: Vec<usize>,
    /// The shell's state may make any command run other code, which no allow rule was meant for.
    pub is_steered: bool,
    pub record: Record,
}

impl<'j> Judge<'j> {
    /// What `rule` answers if it matches. `None` if it is off, or not for this call.
    fn verdict_of(&self, rule: &Rule) -> Option<Verdict> {
        let changed = self.overrides.get(&*rule.id).filter(|_| rule.source == Source::BuiltIn);
        let verdict = changed.map_or(Some(rule.behavior), |to| to.verdict())?;
        let applies = rule.applies_to(self.tool, self.setting.sandboxed);
        (applies && !(verdict == Verdict::Ask && self.modes.is_yolo())).then_some(verdict)
    }

    fn report(&mut self, rule: &Rule, marked: Marked) {
        if let Some(verdict) = self.verdict_of(rule) {
            self.record.add(rule.finding(verdict, marked));
        }
    }

    /// Tries the policy's rules on the call's whole text, which stands at `whole`.
    pub fn whole_text(&mut self, whole: Span) {
        let Setting { source, is_command, .. } = self.setting;
        for (at, rule) in self.rule_sets.last().into_iter().flat_map(|set| set.on_whole_text()) {
            let found = rule.content.as_ref().map_or(Some(whole), |regex| regex.find(source));
            self.matching_text.extend(found.and(Some(at)));
            if let Some(span) = found.filter(|_| !rule.needs_act()) {
                self.report(rule, (if is_command { span } else { whole }, None));
            }
        }
    }

    pub fn act(&mut self, act: &Act) {
        let examined = ExaminedAct::new(act, self.setting);
        self.is_steered |= act.steers_all;
        self.budget.spend(0, self.record.note(&examined) * 8);
        self.judge_filesystem(act);
        for set in self.rule_sets {
            let mut matched: Vec<(usize, &Rule, Marked)> = Vec::new();
            for (at, rule) in set.candidates(act) {
                if !rule.may_refuse(&examined) {
                    continue;
                }
                let by_text =
                    rule.source == Source::Policy && self.matching_text.binary_search(&at).is_ok();
                // Otherwise it already has its finding.
                if (!by_text || rule.needs_act())
                    && let Some(marked) = rule.refuses(&examined, by_text)
                    && !self.is_lifted_by_history(rule, &examined)
                {
                    matched.insert(matched.partition_point(|it| it.0 < at), (at, rule, marked));
                }
            }
            for (_, rule, marked) in matched {
                if !self.ask_for_guarded_paths(rule, &examined) {
                    self.report(rule, marked);
                }
            }
        }
        self.ask_for_folders(&examined);
        self.judge_effects(&examined);
        if self.setting.sandboxed && askable::changes_hooks(act) {
            let places = self.setting.places;
            let hooks = [format!("{}/.git/hooks", places.workspace)];
            self.act(&file_tools::requested_paths(&hooks, places, act.span));
        }
    }

    /// Has a built-in `rule` ask rather than deny, in any mode, if all that it is about can be approved.
    fn ask_for_guarded_paths(&mut self, rule: &Rule, examined: &ExaminedAct) -> bool {
        let askable = || examined.askable.iter().filter(|it| Some(it.0) == rule.detects);
        let found = examined.facts.iter().filter(|it| Some(it.0) == rule.detects).count();
        let asks = rule.source == Source::BuiltIn
            && self.verdict_of(rule).is_some()
            && self.overrides.get(&*rule.id) != Some(&Override::Deny)
            && found > 0
            && askable().count() == found;
        for (_, marked, place) in askable().filter(|_| asks) {
            self.record.ask_for_path(place, rule.finding(Verdict::Ask, *marked));
        }
        asks
    }

    fn ask_for_folders(&mut self, examined: &ExaminedAct) {
        let runs_code = examined.effects.has(Effects::EXECUTE) && self.modes.read_only().is_none();
        let entered = self.record.entered.take_if(|_| runs_code);
        let entered = entered.iter().map(|(folder, span)| (&**folder, *span));
        if askable::changes_folder(examined.act) {
            self.record.entered = examined.entered.map(|(folder, span)| (folder.to_owned(), span));
        }
        for (folder, span) in examined.folders.iter().copied().chain(entered) {
            let message = "changes a folder outside the workspace".to_owned();
            let finding = Source::Sandbox.finding("sandbox/outside", Verdict::Ask, message, span);
            self.record.ask_for_path(folder, finding.instead("use the workspace or /tmp"));
        }
    }

    /// A forced `rm` that can be undone is an ordinary write, unless the policy overrides its rule.
    fn is_lifted_by_history(&self, rule: &Rule, examined: &ExaminedAct) -> bool {
        matches!(rule.detects, Some(Fact::DeletesInside | Fact::DeletesElsewhere))
            && rule.source == Source::BuiltIn
            && !self.overrides.contains_key(&*rule.id)
            && examined.deletes_routinely()
    }

    /// The deny lists of `sandbox.filesystem`.
    fn judge_filesystem(&mut self, act: &Act) {
        let lists = &self.setting.places.filesystem;
        for path in &act.paths {
            let is_in = |list: &[PathPattern]| {
                path.places.iter().any(|place| list.iter().any(|it| it.covers(place)))
            };
            let (id, message, setting) = if is_in(&lists.deny_read) {
                ("deny-read", "is hidden by the policy", "filesystem.denyRead")
            } else if path.access.changes() && is_in(&lists.deny_write) {
                ("deny-write", "is protected by the policy", "filesystem.denyWrite")
            } else {
                continue;
            };
            self.record.add(ceiling_finding(id, message, setting, path.span));
        }
    }

    fn judge_effects(&mut self, examined: &ExaminedAct) {
        let ExaminedAct { act, effects, .. } = *examined;
        let allowing = self.allowing_rule(examined).filter(|_| !self.is_steered);
        allowing.into_iter().for_each(|rule| self.report(rule, (act.span, None)));
        let mut asks = false;
        let is_unclassed = !self.setting.is_command && effects == Effects::NONE;
        // Reading is part of any other effect, which is always at least as strict.
        let judges_read = !act.is_wrapper && !effects.exceeds(Effects::READ);
        let judged = effects.iter().filter(|effect| *effect != Effect::Read || judges_read);
        for effect in judged.map(Some).chain(is_unclassed.then_some(None)) {
            self.record.is_answered = true;
            let (verdict, mode) = self.modes.answer(effect);
            let finding = || Finding { effect, ..mode_finding(act, effect, verdict, mode) };
            if verdict == Verdict::Deny || (verdict == Verdict::Ask && allowing.is_none()) {
                asks = true;
                self.budget.spend(10, 0);
                self.record.add(finding());
            } else if verdict == Verdict::Ask
                && act.reading.is_altered
                && self.record.unless_offline.len() < MAX_FINDINGS
            {
                self.record.unless_offline.push(finding());
            }
        }
        let record = &mut self.record;
        record.lacks_suggestion |= self.is_steered;
        if asks && !record.lacks_suggestion && record.verdict() != Verdict::Deny {
            match suggest(examined).filter(|_| record.suggestions.len() < MAX_FINDINGS) {
                Some(rule) if record.suggestions.contains(&rule) => {}
                Some(rule) => record.suggestions.push(rule),
                None => record.lacks_suggestion = true,
            }
        }
    }

    /// The first rule that allows the act itself, or that names it as part of a wrapper's words.
    fn allowing_rule(&self, examined: &ExaminedAct) -> Option<&'j Rule> {
        let (set, act) = (*self.rule_sets.last().filter(|set| set.has_allow_rules)?, examined.act);
        let first = |examined: &ExaminedAct, least_named| {
            let allows = |(_, rule): &(usize, &Rule)| {
                self.verdict_of(rule) == Some(Verdict::Allow)
                    && rule.allows(examined) >= Some(least_named)
            };
            set.candidates(examined.act)
                .filter(|(_, it)| it.behavior == Verdict::Allow)
                .filter(allows)
                .min_by_key(|it| it.0)
        };
        let by_wrapper = |outer: &Act| {
            let position = outer.argv.iter().position(|word| Some(word) == act.argv.first())?;
            self.budget.spend(8 + outer.argv.len() * 16, 0).then_some(())?;
            first(&ExaminedAct::new(outer, self.setting), position + 1)
        };
        let mut wrappers =
            iter::successors(act.outer, |it| it.outer).filter(|_| !act.reading.is_altered);
        first(examined, 0).or_else(|| wrappers.find_map(by_wrapper)).map(|(_, rule)| rule)
    }
}

fn mode_finding(act: &Act, effect: Option<Effect>, verdict: Verdict, mode: Mode) -> Finding {
    let is_by_path = act.paths.iter().any(|path| path.access.surely_changes());
    let system = match is_by_path && !act.reading.effects.has(Effects::SYSTEM) {
        true => "may change files outside the workspace",
        false => "changes the machine outside the workspace",
    };
    let (rule, message) = match effect {
        None => ("mode/tool", "is a tool that the policy gives no class"),
        Some(Effect::Read) => ("mode/read", "reads files or local state"),
        Some(Effect::Write) => ("mode/write", "changes files"),
        Some(Effect::System) => ("mode/system", system),
        Some(Effect::Network) => ("mode/network", "talks to another host"),
        Some(Effect::Execute) => ("mode/execute", "runs code that can't be read in advance"),
    };
    let doubt = act.reading.doubt.as_ref().filter(|_| effect == Some(Effect::Execute));
    let (message, span) = doubt.map_or((message, act.span), |doubt| (doubt.message, doubt.span));
    if verdict != Verdict::Deny {
        return Source::Mode.finding(rule, verdict, message.to_owned(), span);
    }
    let message = format!("{message}, which {mode} mode doesn't allow");
    let instead = "describe what you would do, or ask the user to switch to workspace mode";
    Source::Mode.finding(rule, verdict, message, span).instead(instead)
}
