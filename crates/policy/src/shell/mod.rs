//! Text to syntax: simple commands, redirects and words.
//!
//! As in bash there are two stages. [`scan`] reads words, redirects and heredocs, and [`grammar`]
//! has tree-sitter arrange them into lists, pipelines and compound commands. tree-sitter-bash
//! splits words differently from bash in many ways (line continuations, backticks, heredocs,
//! `[ a > b ]`, carriage returns) and crashes on some code points, so it never sees one: it gets an
//! ASCII outline with a stand-in for each simple command.
//!
//! Reading never stops at a problem. It records the first one and goes on, so that a denied command
//! is found whatever stands around it.

mod escapes;
mod grammar;
mod outline;
mod scan;
pub mod syntax;

pub use self::escapes::decode_escapes;
use self::syntax::{Node, Word};
use crate::Span;
use crate::budget::Budget;

/// Deeper nesting is unreadable. This bounds every recursion in the crate.
pub const MAX_DEPTH: usize = 40;

pub const TOO_DEEP: &str = "is nested too deeply";
const NOT_BASH: &str = "is not valid bash";

/// Where a piece of shell text stands in the call's command.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Origin {
    /// It stands there unchanged, from this byte.
    At(usize),
    /// It was made from these words.
    Within(Span),
}

impl Origin {
    /// The origin of `text`, which was made from `span` of `source`.
    pub fn locate(text: &str, source: &str, span: Span) -> Self {
        let found = source.get(span[0]..span[1]).and_then(|words| words.find(text));
        found.map_or(Self::Within(span), |at| Self::At(span[0] + at))
    }

    fn span(self, start: usize, end: usize) -> Span {
        match self {
            Self::At(base) => [base + start, base + end],
            Self::Within(span) => span,
        }
    }
}

/// Reads the scripts of one call, against one budget.
#[derive(Debug)]
pub struct Reader {
    pub budget: Budget,
    rescans: usize,
    depth: usize,
    /// How many forms it has met that a POSIX shell reads in another way.
    pub bash_only_forms: usize,
}

impl Reader {
    pub fn new(budget: Budget) -> Self {
        Self { budget, rescans: 0, depth: 0, bash_only_forms: 0 }
    }

    pub fn read(&mut self, text: &str, origin: Origin) -> Node {
        let whole = origin.span(0, text.len());
        if text.bytes().any(|byte| matches!(byte, 0 | 1 | 0x7f)) {
            let message = "holds a control character that bash drops or treats specially";
            self.budget.refuse(message, whole);
        }
        let (node, heredoc_characters) = scan::script(text, origin, self);
        self.budget.check_length(text, heredoc_characters, whole);
        node
    }

    /// Reads the expansions in text that bash evaluates, such as a subscript.
    pub fn read_evaluated(&mut self, text: &str, origin: Origin) -> Word {
        scan::expanding_text(text, origin, self)
    }

    /// Goes one level deeper, if the limit allows. [`Self::ascend`] must follow a `true`.
    fn descend(&mut self, span: Span) -> bool {
        let within = self.depth < MAX_DEPTH;
        if within {
            self.depth += 1;
        } else {
            self.budget.refuse(TOO_DEEP, span);
        }
        within
    }

    fn ascend(&mut self) {
        self.depth -= 1;
    }
}
