//! The limits of one call, and the count of all work against them.
//!
//! A command is followed in up to two passes. The first is exact, and stops at the first limit. The
//! command is then unreadable, and all that is left to learn is whether it holds a denied one. The
//! second pass, the *search*, has more room and passes over what only repeats. If even that runs out,
//! the call is denied, so no amount of padding hides anything.

use crate::Span;
use crate::config::Limits;

/// Each node that is written pays for following this many words. Loops and wrappers need more.
const WORDS_PER_NODE: usize = 4;
const SPARE_WORDS: usize = 30_000;
/// The command's text may be copied or looked through this many times.
const PASSES_OVER_TEXT: usize = 8;
const SPARE_BYTES: usize = 4 << 20;
/// The search holds this many times `limits.nodes`, which by default keeps it within 64 MB.
const SEARCH_FACTOR: usize = 6;
/// The words that lists and braces may add in the search.
const SEARCHED_EXPANSIONS: usize = 8192;
/// It follows an expansion of this many words, however many came before it.
pub const SMALL_EXPANSION: usize = 16;

/// Why a command is unreadable.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    pub message: String,
    pub span: Span,
}

#[derive(Debug)]
pub struct Budget {
    limits: Limits,
    is_search: bool,
    nodes: usize,
    max_nodes: usize,
    expanded: usize,
    steps: usize,
    words_left: usize,
    bytes_left: usize,
    pub commands: usize,
    /// The first that was met.
    pub problem: Option<Problem>,
    /// What ended the pass early.
    pub stopped_by: Option<Problem>,
}

impl Budget {
    /// For the first pass over `command`.
    pub fn new(limits: Limits, command: &str) -> Self {
        Self {
            limits,
            is_search: false,
            nodes: 0,
            max_nodes: limits.nodes,
            expanded: 0,
            steps: 0,
            words_left: SPARE_WORDS + command.len().min(limits.characters),
            bytes_left: SPARE_BYTES + command.len() * PASSES_OVER_TEXT,
            commands: 0,
            problem: None,
            stopped_by: None,
        }
    }

    /// For the search of `command`, after this pass has run out. Lowering a limit doesn't narrow it.
    pub fn for_search(self, command: &str) -> Self {
        let usual = Limits::default();
        let limits = Limits {
            nodes: self.limits.nodes.max(usual.nodes),
            steps: self.limits.steps.max(usual.steps),
            ..self.limits
        };
        Self {
            is_search: true,
            max_nodes: limits.nodes.saturating_mul(SEARCH_FACTOR),
            words_left: 2 * SPARE_WORDS + command.len().min(limits.characters),
            bytes_left: 4 * SPARE_BYTES + command.len() * PASSES_OVER_TEXT,
            problem: self.problem,
            ..Self::new(limits, command)
        }
    }

    pub fn is_search(&self) -> bool {
        self.is_search
    }

    /// Whether the pass has run out. Nothing that it finds from then on holds.
    pub fn is_spent(&self) -> bool {
        self.stopped_by.is_some()
    }

    /// Makes the command unreadable.
    pub fn refuse(&mut self, message: impl Into<String>, span: Span) {
        self.problem.get_or_insert_with(|| Problem { message: message.into(), span });
    }

    /// Ends the pass.
    #[cold]
    pub fn stop(&mut self, message: &str, span: Span) {
        self.refuse(message, span);
        self.stopped_by.get_or_insert_with(|| Problem { message: message.to_owned(), span });
    }

    #[cold]
    fn pass_limit(&mut self, [before, after]: [&str; 2], limit: usize, span: Span) {
        if !self.is_spent() {
            self.stop(&format!("{before} {limit} {after}"), span);
        }
    }

    /// Pays for following `words` and for copying or looking through `bytes`, if it can.
    pub fn spend(&mut self, words: usize, bytes: usize, span: Span) -> bool {
        match self.words_left.checked_sub(words).zip(self.bytes_left.checked_sub(bytes)) {
            Some(left) => (self.words_left, self.bytes_left) = left,
            None => self.stop("takes too many steps to follow", span),
        }
        !self.is_spent()
    }

    /// Counts an operator or a bracket, which the search holds at next to no cost.
    pub fn count_token(&mut self, span: Span) {
        self.spend(usize::from(!self.is_search), 0, span);
    }

    pub fn count_nodes(&mut self, nodes: usize, span: Span) {
        self.nodes = self.nodes.saturating_add(nodes);
        self.words_left = self.words_left.saturating_add(nodes.saturating_mul(WORDS_PER_NODE));
        if self.nodes > self.max_nodes {
            self.pass_limit(["has more than", "parts (limits.nodes)"], self.limits.nodes, span);
        }
    }

    /// Whether one word or command may have this many parts, all of which are held several times.
    pub fn admits_parts(&mut self, parts: usize, span: Span) -> bool {
        if parts > self.max_nodes.min(self.limits.nodes.saturating_mul(2)) {
            self.pass_limit(["has more than", "parts (limits.nodes)"], self.limits.nodes, span);
        }
        !self.is_spent()
    }

    /// Whether expansions have used up their room, so that only small ones are followed.
    pub fn has_exploded(&self) -> bool {
        self.expanded > SEARCHED_EXPANSIONS
    }

    /// Counts the words that an expansion adds, and says whether to follow it.
    pub fn count_expanded(&mut self, words: usize, span: Span) -> bool {
        if !self.is_search {
            self.count_nodes(words, span);
            return !self.is_spent();
        }
        self.expanded = self.expanded.saturating_add(words);
        if self.has_exploded() {
            words <= SMALL_EXPANSION && self.spend(words, 0, span)
        } else {
            self.words_left += words * WORDS_PER_NODE;
            true
        }
    }

    pub fn count_command(&mut self, span: Span) {
        self.commands += 1;
        let limit = self.limits.commands;
        if self.is_search {
            self.count_nodes(1, span);
        } else if self.commands > limit {
            self.pass_limit(["has more than", "commands (limits.commands)"], limit, span);
        }
    }

    /// Holds `script`, apart from the characters of its heredoc bodies, to the length limit.
    pub fn check_length(&mut self, script: &str, in_heredocs: usize, span: Span) {
        let limit = self.limits.characters;
        if !self.is_search
            && script.len() > limit
            && script.chars().count().saturating_sub(in_heredocs) > limit
        {
            self.pass_limit(["is longer than", "characters (limits.characters)"], limit, span);
        }
    }

    pub fn steps_left(&self) -> usize {
        self.limits.steps.saturating_sub(self.steps)
    }

    /// Counts steps of the parser, and says whether it may go on.
    pub fn count_steps(&mut self, steps: usize, span: Span) -> bool {
        self.steps += steps;
        let limit = self.limits.steps;
        if self.steps > limit && !self.is_search {
            self.pass_limit(["takes more than", "steps to read (limits.steps)"], limit, span);
        }
        self.steps <= limit && !self.is_spent()
    }
}
