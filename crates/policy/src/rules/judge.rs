//! Holds each act against the rules and the mode, and keeps what the decision needs of it.

use std::cmp::Reverse;

use super::modes::Modes;
use super::places::{Places, Reach};
use super::rule::{Rule, Subject};
use super::suggest::suggest;
use super::summary::Summary;
use crate::config::{Fact, RuleConfig};
use crate::effects::Effects;
use crate::flow::Act;
use crate::hosts::{HostPattern, Scope};
use crate::programs::Access;
use crate::{Command, Effect, Finding, Mode, Span, Verdict, text};

/// A decision lists at most this many findings of each kind.
const MAX_FINDINGS: usize = 32;
/// And this many commands, paths and hosts.
const MAX_LISTED: usize = 1024;

/// A rule in force for this call.
pub struct ActiveRule<'j> {
    pub rule: &'j Rule,
    pub verdict: Verdict,
    /// Its `content` matches the call's whole text.
    pub matches_source: bool,
}

impl<'j> ActiveRule<'j> {
    pub fn new(rule: &'j Rule, verdict: Verdict) -> Self {
        Self { rule, verdict, matches_source: false }
    }
}

pub struct Judge<'j> {
    pub places: &'j Places<'j>,
    pub modes: Modes,
    /// The ceiling, which may open ports of the host's loopback.
    pub allowed_hosts: &'j [HostPattern],
    pub rules: &'j [ActiveRule<'j>],
    pub has_allow_rules: bool,
    pub source: &'j str,
    pub is_command: bool,
    pub record: Record,
}

/// What the acts so far add up to.
#[derive(Default)]
pub struct Record {
    pub effects: Effects,
    /// The strictest first, and those of rules before those of the mode.
    pub findings: Vec<Finding>,
    /// How many of them there are of each verdict and source.
    counts: [usize; 9],
    pub commands: Vec<Command>,
    pub writes: Vec<Option<String>>,
    /// `None` stands for any host.
    pub hosts: Vec<(Option<HostPattern>, Span)>,
    /// A write that no grant can make possible.
    pub unwritable: Option<Span>,
    pub suggestions: Vec<RuleConfig>,
    /// Something asks that no suggested rule would allow.
    pub lacks_suggestion: bool,
    /// The mode or a rule has answered for something.
    pub is_answered: bool,
    pub summary: Summary,
}

/// What a finding comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Source {
    Rule,
    Mode,
    Shell,
}

impl Source {
    fn of(finding: &Finding) -> Self {
        match &finding.rule {
            id if id.starts_with("mode/") => Self::Mode,
            id if id.starts_with("shell/") => Self::Shell,
            _ => Self::Rule,
        }
    }

    fn slot(self, verdict: Verdict) -> usize {
        self as usize * 3 + verdict as usize
    }
}

impl Record {
    pub fn add(&mut self, finding: Finding) {
        let source = Source::of(&finding);
        let is_known = |other: &Finding| other.span == finding.span && other.rule == finding.rule;
        if !self.has_room(finding.verdict, source) || self.findings.iter().any(is_known) {
            return;
        }
        self.counts.get_mut(source.slot(finding.verdict)).into_iter().for_each(|count| *count += 1);
        let rank =
            |finding: &Finding| (Reverse(finding.verdict), Source::of(finding) == Source::Mode);
        let at = self.findings.partition_point(|other| rank(other) <= rank(&finding));
        self.findings.insert(at, finding);
    }

    fn has_room(&self, verdict: Verdict, source: Source) -> bool {
        self.counts.get(source.slot(verdict)).is_some_and(|count| *count < MAX_FINDINGS)
    }

    fn list(&mut self, act: &Act) {
        if act.argv.is_empty() || self.commands.len() >= MAX_LISTED {
            return;
        }
        let command = Command {
            argv: act.argv.iter().map(|word| word.fixed().map(str::to_owned)).collect(),
            span: act.span,
        };
        // A loop brings the same command back.
        if !self.commands.iter().any(|listed| listed.span == command.span && *listed == command) {
            self.commands.push(command);
        }
    }
}

impl<'j> Judge<'j> {
    pub fn act(&mut self, act: &Act) {
        self.record.list(act);
        let mut facts = act.reading.facts.clone();
        let effects = self.judge_paths(act, &mut facts);
        let effects = self.within_session(act, effects);
        if effects.has(Effects::DISCARDS) {
            facts.push((Fact::Discard, act.span));
        }
        if effects.has(Effects::NETWORK) {
            let is_open = act.reading.hosts.is_empty() || effects.has(Effects::INSTALLS);
            for (host, span) in
                act.reading.hosts.iter().cloned().chain(is_open.then_some((None, act.span)))
            {
                if self.record.hosts.len() < MAX_LISTED
                    && !self.record.hosts.iter().any(|(known, _)| *known == host)
                {
                    self.record.hosts.push((host, span));
                }
            }
        }
        self.record.effects |= effects;
        self.record.summary.note(act, effects, self.places);

        let subject = Subject::new(act, &facts, self.places, self.source);
        for active in self
            .rules
            .iter()
            .filter(|active| active.rule.may_match(&subject) && active.verdict != Verdict::Allow)
        {
            if let Some(span) = active.rule.refuses(&subject, active.matches_source) {
                self.record.add(active.rule.finding(active.verdict, span));
            }
        }
        self.judge_effects(&subject, effects);
    }

    /// In the sandbox, loopback and the command's own jobs belong to the session. Reaching them only
    /// drives code that already runs there.
    fn within_session(&self, act: &Act, effects: Effects) -> Effects {
        let is_own = |host: &HostPattern| {
            host.scope() == Some(Scope::Loopback)
                && !self.allowed_hosts.iter().any(|allowed| allowed.scope() == host.scope())
        };
        let hosts = &act.reading.hosts;
        let is_local = !hosts.is_empty()
            && hosts.iter().all(|(host, _)| host.as_ref().is_some_and(is_own))
            && !effects.has(Effects::INSTALLS);
        match (
            self.modes.sandboxed,
            is_local,
            act.reading.signals_own_jobs && effects.has(Effects::SYSTEM),
        ) {
            (true, true, _) => effects.without(Effects::NETWORK) | Effects::EXECUTE,
            (true, _, true) => effects.without(Effects::SYSTEM) | Effects::EXECUTE,
            _ => effects,
        }
    }

    fn judge_effects(&mut self, subject: &Subject, effects: Effects) {
        let act = subject.act;
        let allowing = self.has_allow_rules.then(|| self.allowing_rule(subject)).flatten();
        if let Some(rule) = allowing {
            self.record.add(rule.finding(Verdict::Allow, act.span));
        }
        let mut asks = false;
        let is_unclassed = !self.is_command && effects == Effects::NONE;
        // Reading is part of any other effect, which is always at least as strict.
        let judged = effects.iter().filter(|effect| {
            *effect != Effect::Read || !(act.is_wrapper || effects.exceeds(Effects::READ))
        });
        for effect in judged.map(Some).chain(is_unclassed.then_some(None)) {
            self.record.is_answered = true;
            let (verdict, mode) = self.modes.answer(effect);
            if verdict == Verdict::Deny || (verdict == Verdict::Ask && allowing.is_none()) {
                asks = true;
                if self.record.has_room(verdict, Source::Mode) {
                    self.record.add(mode_finding(act, effect, verdict, mode));
                }
            }
        }
        if asks && !self.record.lacks_suggestion {
            match suggest(subject, effects).filter(|_| self.record.suggestions.len() < MAX_FINDINGS)
            {
                Some(rule) if self.record.suggestions.contains(&rule) => {}
                Some(rule) => self.record.suggestions.push(rule),
                None => self.record.lacks_suggestion = true,
            }
        }
    }

    /// The rule that allows the act itself, or that names it as part of a wrapper's words.
    fn allowing_rule(&self, subject: &Subject) -> Option<&'j Rule> {
        let mut allows = self
            .rules
            .iter()
            .filter(|active| active.verdict == Verdict::Allow)
            .map(|active| active.rule);
        let act = subject.act;
        allows.find(|rule| {
            let names_inner = |outer: &Act| {
                let position = outer.argv.iter().position(|word| Some(word) == act.argv.first());
                let named = rule.allows(&Subject::new(outer, &[], self.places, self.source), true);
                position.zip(named).is_some_and(|(position, named)| position < named)
                    && !act.reading.is_altered
            };
            (rule.may_match(subject) && rule.allows(subject, self.is_command).is_some())
                || std::iter::successors(act.outer, |outer| outer.outer).any(names_inner)
        })
    }

    /// The act's effects once its paths are placed, and the facts about those paths.
    fn judge_paths(&mut self, act: &Act, facts: &mut Vec<(Fact, Span)>) -> Effects {
        let mut effects = act.reading.effects;
        let mut changes = Effects::NONE;
        for path in &act.paths {
            for place in &path.places {
                // The scratchpad holds no secret of the user's, and the host runs nothing from it.
                let is_private =
                    self.modes.sandboxed && text::is_known(place) && self.places.is_scratch(place);
                facts.extend(
                    self.places
                        .fact(path.access, place)
                        .filter(|_| !is_private)
                        .map(|fact| (fact, path.span)),
                );
                let rules = &self.places.rules;
                if rules.deny_read.iter().any(|pattern| pattern.covers(place)) {
                    self.record.add(ceiling_finding(
                        "deny-read",
                        "is hidden by the policy",
                        "sandbox.filesystem.denyRead",
                        path.span,
                    ));
                } else if path.access.changes()
                    && rules.deny_write.iter().any(|pattern| pattern.covers(place))
                {
                    self.record.add(ceiling_finding(
                        "deny-write",
                        "is protected by the policy",
                        "sandbox.filesystem.denyWrite",
                        path.span,
                    ));
                }
            }
            if !matches!(path.access, Access::Write | Access::Delete) {
                continue;
            }
            let removes = path.access == Access::Delete || effects.has(Effects::DISCARDS);
            if removes && path.places.iter().all(|place| self.places.is_top_folder(place)) {
                facts.push((Fact::DeletesTopFolder, path.span));
            }
            let all = |reach| path.places.iter().all(|place| self.places.reach(place) == reach);
            changes |= if all(Reach::Outside) {
                self.record.unwritable.get_or_insert(path.span);
                Effects::SYSTEM
            } else if all(Reach::Inside) || self.modes.sandboxed {
                // The sandbox keeps a write to an unknown path inside.
                Effects::WRITE
            } else {
                Effects::WRITE | Effects::SYSTEM
            };
            if path.access == Access::Delete
                && path.places.iter().all(|place| {
                    self.places.is_pinned(place) && self.places.reach(place) != Reach::Inside
                })
            {
                facts.push((Fact::DeletesOutside, path.span));
            }
            for place in path.places.iter().map(|place| text::known(place)) {
                let writes = &mut self.record.writes;
                if writes.len() < MAX_LISTED && !writes.iter().any(|it| it.as_deref() == place) {
                    writes.push(place.map(str::to_owned));
                }
            }
        }
        if changes != Effects::NONE {
            effects = effects.without(Effects::WRITE) | changes;
        }
        if effects.exceeds(Effects::READ)
            && !act.paths.iter().any(|path| matches!(path.access, Access::Read | Access::Tree))
        {
            effects = effects.without(Effects::READ);
        }
        let mut deleted = act
            .paths
            .iter()
            .filter(|path| path.access == Access::Delete)
            .flat_map(|path| &path.places)
            .peekable();
        let is_inside = deleted.peek().is_some()
            && deleted.all(|place| self.places.is_safe_to_delete(place))
            && act.reading.doubt.is_none();
        facts.extend((!act.argv.is_empty()).then_some((
            if is_inside { Fact::DeletesInside } else { Fact::DeletesElsewhere },
            act.span,
        )));
        effects
    }
}

/// A refusal that comes from the `sandbox` settings.
pub fn ceiling_finding(id: &str, message: &str, setting: &str, span: Span) -> Finding {
    Finding {
        rule: format!("sandbox/{id}"),
        verdict: Verdict::Deny,
        message: format!("{message}; see {setting}"),
        span,
        instead: Some(format!("do without it, or ask the user to change {setting} in the policy")),
    }
}

fn mode_finding(act: &Act, effect: Option<Effect>, verdict: Verdict, mode: Mode) -> Finding {
    let changed =
        act.paths.iter().find(|path| matches!(path.access, Access::Write | Access::Delete));
    let (name, message, span) = match (effect, &act.reading.doubt) {
        (None, _) => ("tool", "is a tool that the policy gives no class", act.span),
        (Some(Effect::Read), _) => ("read", "reads files or local state", act.span),
        (Some(Effect::Write), _) => ("write", "changes files", act.span),
        (Some(Effect::System), _)
            if changed.is_some() && !act.reading.effects.has(Effects::SYSTEM) =>
        {
            ("system", "may change files outside the workspace", act.span)
        }
        (Some(Effect::System), _) => {
            ("system", "changes the machine outside the workspace", act.span)
        }
        (Some(Effect::Network), _) => ("network", "talks to another host", act.span),
        (Some(Effect::Execute), Some(doubt)) => ("execute", doubt.message, doubt.span),
        (Some(Effect::Execute), None) => {
            ("execute", "runs code that can't be read in advance", act.span)
        }
    };
    let is_denied = verdict == Verdict::Deny;
    Finding {
        rule: ["mode/", name].concat(),
        verdict,
        message: if is_denied {
            format!("{message}, which {mode} mode doesn't allow")
        } else {
            message.to_owned()
        },
        span,
        instead: is_denied.then(|| {
            "describe what you would do, or ask the user to switch to workspace mode".to_owned()
        }),
    }
}
