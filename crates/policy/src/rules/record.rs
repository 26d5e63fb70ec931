//! What the acts of a call add up to.

use std::cmp::Reverse;

use super::examined::ExaminedAct;
use super::summary::Summary;
use crate::config::RuleConfig;
use crate::effects::{Effect, Effects};
use crate::hosts::HostPattern;
use crate::text::{self, Span};
use crate::{Command, Finding, Source, Verdict};

/// Past this many findings of a source and verdict, only the first of each further rule is listed,
/// up to as many again.
pub const MAX_FINDINGS: usize = 32;
/// And this many commands, paths and hosts.
const MAX_LISTED: usize = 1024;

#[derive(Default)]
pub struct Record {
    pub effects: Effects,
    /// The strictest first, and those of rules before those of the mode.
    pub findings: Vec<Finding>,
    /// Those that an allow rule lifts only if the call has no network.
    pub unless_offline: Vec<Finding>,
    pub commands: Vec<Command>,
    pub writes: Vec<Option<String>>,
    /// `None` stands for any host.
    pub hosts: Vec<(Option<HostPattern>, Span)>,
    /// A write that no grant can make possible.
    pub unwritable: Option<Span>,
    /// What the grant names, if a person approves.
    pub paths: Vec<String>,
    /// The folder outside the workspace that the command last went into, if it can be asked for.
    pub entered: Option<(String, Span)>,
    pub suggestions: Vec<RuleConfig>,
    /// Something asks that no suggested rule would allow.
    pub lacks_suggestion: bool,
    /// The mode or a rule has answered for something.
    pub is_answered: bool,
    pub summary: Summary,
}

impl Record {
    pub fn add(&mut self, new: Finding) {
        let alike = || {
            self.findings.iter().filter(|it| (it.source, it.verdict) == (new.source, new.verdict))
        };
        let count = alike().count();
        let is_repeat =
            |it: &Finding| it.rule == new.rule && (it.span == new.span || count >= MAX_FINDINGS);
        if count < 2 * MAX_FINDINGS && !alike().any(is_repeat) {
            let rank = |it: &Finding| {
                (Reverse(it.verdict), it.source == Source::Mode, lightness(it.effect))
            };
            self.findings.insert(self.findings.partition_point(|it| rank(it) <= rank(&new)), new);
        }
    }

    /// Asks with `finding`. A path past the limit is left out of the grant, as no card shows it.
    pub fn ask_for_path(&mut self, path: &str, finding: Finding) {
        if self.paths.len() < MAX_FINDINGS && !self.paths.iter().any(|known| known == path) {
            self.paths.push(path.to_owned());
        }
        self.add(finding);
    }

    /// Makes the spans count from byte `start` of the text that was read, and keeps them in `whole`.
    pub fn skip_text(&mut self, start: usize, whole: Span) {
        let findings = self.findings.iter_mut().map(|it| &mut it.span);
        for span in findings
            .chain(self.commands.iter_mut().map(|it| &mut it.span))
            .filter(|it| **it != whole)
        {
            *span = span.map(|at| at.saturating_sub(start));
        }
    }

    pub fn verdict(&self) -> Verdict {
        self.findings.first().map_or(Verdict::Allow, |strictest| strictest.verdict)
    }

    /// Notes all but the findings. Gives how many entries it has looked through.
    pub fn note(&mut self, examined: &ExaminedAct) -> usize {
        let ExaminedAct { act, effects, unwritable, .. } = *examined;
        self.effects |= effects;
        self.unwritable = self.unwritable.or(unwritable);
        self.summary.note(act, effects, examined.setting.places);
        let mut work = 0;
        // A loop brings the same command back.
        if !act.argv.is_empty() {
            let argv = act.argv.iter().map(|word| word.fixed().map(str::to_owned)).collect();
            let is_same = |a: &Command, b: &Command| a.span == b.span && a.argv == b.argv;
            work += add_new(&mut self.commands, Command { argv, span: act.span }, is_same);
        }
        let changed = act.paths.iter().filter(|path| path.access.surely_changes());
        for place in changed.flat_map(|path| &path.places) {
            work += add_new(&mut self.writes, text::known(place).map(str::to_owned), PartialEq::eq);
        }
        if effects.has(Effects::NETWORK) {
            let is_open = act.reading.hosts.is_empty() || effects.has(Effects::INSTALLS);
            for host in act.reading.hosts.iter().cloned().chain(is_open.then_some((None, act.span)))
            {
                work += add_new(&mut self.hosts, host, |a, b| a.0 == b.0);
            }
        }
        work
    }
}

/// What can't be undone weighs most.
fn lightness(effect: Option<Effect>) -> u8 {
    match effect {
        None | Some(Effect::System) => 0,
        Some(Effect::Network) => 1,
        Some(Effect::Execute) => 2,
        Some(Effect::Write) => 3,
        Some(Effect::Read) => 4,
    }
}

/// Gives how many entries it has looked through.
fn add_new<T>(list: &mut Vec<T>, new: T, is_same: impl Fn(&T, &T) -> bool) -> usize {
    if list.len() >= MAX_LISTED {
        return 0;
    } else if !list.iter().rev().any(|known| is_same(known, &new)) {
        list.push(new);
    }
    list.len()
}

/// A refusal that comes from the `sandbox` settings.
pub fn ceiling_finding(id: &str, message: &str, setting: &str, span: Span) -> Finding {
    let instead =
        format!("do without it, or ask the user to change sandbox.{setting} in the policy");
    let (rule, message) = (format!("sandbox/{id}"), format!("{message}; see sandbox.{setting}"));
    Source::Sandbox.finding(&rule, Verdict::Deny, message, span).instead(instead)
}
