//! The limits of one call.
//!
//! Past a *soft* limit a command is unreadable, but reading goes on, to find any denied command in
//! it. All work is also paid from one *hard* budget. When that is spent, reading stops and the call
//! is denied, so no amount of padding or nesting hides anything.

use std::cell::Cell;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::text::Span;

/// Work is counted in bytes that are copied or looked through. Handling a word costs this many.
const WORK_PER_WORD: usize = 256;
/// The hard budget grows with `limits.nodes`. `./x bench decisions` times the worst cases.
const WORK_PER_NODE: usize = 800;
/// It bounds all recursions in the crate together.
const MAX_DEPTH: usize = 160;

/// Past any of these, a command is unreadable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Limits {
    /// Characters of shell syntax. Heredoc bodies don't count.
    pub characters: usize,
    /// Words and expansions. Raising it also allows more work before a call is denied.
    pub nodes: usize,
    /// Simple commands.
    pub commands: usize,
    /// Steps of the parser.
    pub steps: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { characters: 10_000, nodes: 50_000, commands: 50, steps: 20_000 }
    }
}

/// Why a command is unreadable.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum Problem {
    #[error("{0}")]
    Syntax(&'static str),
    #[error("has more than {1} {0} (limits.{0})")]
    PastLimit(&'static str, usize),
}

/// What the soft limits count over all the scripts of a call.
#[derive(Clone, Copy)]
pub enum Counted {
    Nodes,
    Commands,
    Steps,
}

/// Every stage of reading holds a reference to it.
#[derive(Default)]
pub struct Budget {
    limits: Limits,
    /// `None` once it is spent.
    work_left: Cell<Option<usize>>,
    depth: Cell<usize>,
    pub tally: Cell<[usize; 3]>,
    /// The first that was met.
    pub problem: Cell<Option<(Problem, Span)>>,
}

/// One level of nesting, until it is dropped.
pub struct Level<'b>(&'b Cell<usize>);

impl Drop for Level<'_> {
    fn drop(&mut self) {
        self.0.update(|depth| depth - 1);
    }
}

impl Budget {
    pub fn new(limits: Limits) -> Self {
        let work = limits.nodes.max(Limits::default().nodes).saturating_mul(WORK_PER_NODE);
        Self { limits, work_left: Some(work).into(), ..Self::default() }
    }

    /// Pays for handling `words` and `bytes`, and says whether to go on.
    pub fn spend(&self, words: usize, bytes: usize) -> bool {
        let work = words.saturating_mul(WORK_PER_WORD).saturating_add(bytes);
        self.work_left.update(|left| left?.checked_sub(work));
        !self.is_spent()
    }

    /// Pays for `count` copies of the word `text`.
    pub fn spend_on_copies(&self, count: usize, text: &str) -> bool {
        self.spend(count, count.saturating_mul(text.len()))
    }

    pub fn is_spent(&self) -> bool {
        self.work_left.get().is_none()
    }

    pub fn depth(&self) -> usize {
        self.depth.get()
    }

    /// Goes one level deeper, if there is room. Too deep a level spends all that is left.
    pub fn descend(&self) -> Option<Level<'_>> {
        self.spend(0, if self.depth() < MAX_DEPTH { 0 } else { usize::MAX }).then_some(())?;
        self.depth.update(|depth| depth + 1);
        Some(Level(&self.depth))
    }

    /// Makes the command unreadable.
    pub fn refuse(&self, message: &'static str, span: Span) {
        self.problem.update(|first| first.or(Some((Problem::Syntax(message), span))));
    }

    fn check(&self, key: &'static str, count: usize, limit: usize, span: Span) {
        if count > limit {
            self.problem.update(|first| first.or(Some((Problem::PastLimit(key, limit), span))));
        }
    }

    pub fn count(&self, kind: Counted, more: usize, span: Span) {
        let (mut tally, limits) = (self.tally.get(), self.limits);
        let (key, count, limit) = match (kind, &mut tally) {
            (Counted::Nodes, [nodes, ..]) => ("nodes", nodes, limits.nodes),
            (Counted::Commands, [_, commands, _]) => ("commands", commands, limits.commands),
            (Counted::Steps, [.., steps]) => ("steps", steps, limits.steps),
        };
        *count = count.saturating_add(more);
        self.check(key, *count, limit, span);
        self.tally.set(tally);
    }

    /// Holds `script`, apart from the characters of its heredoc bodies, to the length limit.
    pub fn check_length(&self, script: &str, in_heredocs: usize, span: Span) {
        let characters = script.chars().count().saturating_sub(in_heredocs);
        self.check("characters", characters, self.limits.characters, span);
    }
}
