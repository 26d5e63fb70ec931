//! A position in shell text, and the small steps from it.

use std::cell::OnceCell;
use std::rc::Rc;

use crate::budget::{Budget, Level};
use crate::shell::syntax::Word;
use crate::text::Span;

/// Deeper syntax is unreadable.
const MAX_NESTING: usize = 40;

/// Where a piece of shell text stands in the call's command.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Origin {
    /// It stands there unchanged, from this byte.
    At(usize),
    /// It was made from these words.
    Within(Span),
}

impl Origin {
    pub(super) fn span(self, start: usize, end: usize) -> Span {
        match self {
            Self::At(base) => [base + start, base + end],
            Self::Within(span) => span,
        }
    }
}

/// A heredoc whose body hasn't been reached.
pub struct PendingHeredoc {
    pub start: usize,
    pub delimiter: String,
    pub expands: bool,
    pub strips_tabs: bool,
    pub body: Rc<OnceCell<Word>>,
}

pub struct Scanner<'t> {
    pub text: &'t str,
    pub at: usize,
    pub origin: Origin,
    pub budget: &'t Budget,
    /// The budget's depth outside the script.
    outer_depth: usize,
    /// Heredocs whose bodies start after the next newline.
    pub heredocs: Vec<PendingHeredoc>,
    pub heredoc_characters: usize,
    /// Inside `$(…)` or `<(…)`, which a `)` ends.
    pub in_substitution: bool,
    pub is_bash_only: bool,
}

impl<'t> Scanner<'t> {
    pub fn new(text: &'t str, origin: Origin, budget: &'t Budget) -> Self {
        budget.spend(1, text.len() * 4);
        Self {
            text,
            at: 0,
            origin,
            budget,
            outer_depth: budget.depth(),
            heredocs: Vec::new(),
            heredoc_characters: 0,
            in_substitution: false,
            is_bash_only: false,
        }
    }

    /// Reads `text`, which was made from `start..end` of this scanner's text.
    pub fn nested<T>(&mut self, text: &str, [start, end]: Span, read: fn(&mut Scanner) -> T) -> T {
        let origin = match self.origin {
            Origin::At(base) if self.between(start, end) == text => Origin::At(base + start),
            _ => Origin::Within(self.origin.span(start, end)),
        };
        let mut inner = Scanner::new(text, origin, self.budget);
        inner.outer_depth = self.outer_depth;
        let result = read(&mut inner);
        self.is_bash_only |= inner.is_bash_only;
        result
    }

    /// Enters the nested syntax that opens at `start`.
    pub fn descend(&mut self, start: usize) -> Option<Level<'t>> {
        if self.budget.depth() - self.outer_depth >= MAX_NESTING {
            self.refuse("is nested too deeply", start);
        }
        self.budget.descend()
    }

    /// Pays for a turn of a loop, and gives the next byte. There is none once the budget is spent.
    pub fn next_turn(&mut self) -> Option<u8> {
        if !self.budget.spend(0, 64) {
            self.at = self.text.len();
        }
        self.peek()
    }

    pub fn rest(&self) -> &'t str {
        self.between(self.at, self.text.len())
    }

    #[inline]
    pub fn between(&self, start: usize, end: usize) -> &'t str {
        self.text.get(start..end).unwrap_or_default()
    }

    /// [`Self::between`], for text that is searched once more.
    pub fn look_through(&self, start: usize, end: usize) -> &'t str {
        self.budget.spend(0, end.saturating_sub(start));
        self.between(start, end)
    }

    pub fn span_from(&self, start: usize) -> Span {
        self.origin.span(start, self.at)
    }

    /// The next byte, after any line continuations.
    #[inline]
    pub fn peek(&mut self) -> Option<u8> {
        loop {
            match self.text.as_bytes().get(self.at..)? {
                [b'\\', b'\n', ..] => self.at += 2,
                rest => return rest.first().copied(),
            }
        }
    }

    /// Passes `token` if it is next, even with line continuations inside it.
    pub fn eat(&mut self, token: &str) -> bool {
        let start = self.at;
        for byte in token.bytes() {
            if self.peek() != Some(byte) {
                self.at = start;
                return false;
            }
            self.at += 1;
        }
        true
    }

    pub fn sees(&mut self, token: &str) -> bool {
        let start = self.at;
        let seen = self.eat(token);
        self.at = start;
        seen
    }

    /// Passes one character, as it stands.
    pub fn take_char(&mut self) -> &'t str {
        let start = self.at;
        self.at += self.rest().chars().next().map_or(0, char::len_utf8);
        self.between(start, self.at)
    }

    /// Passes the text before the first byte that `stops`, which must be an ASCII one.
    pub fn take_until(&mut self, stops: impl Fn(u8) -> bool) -> &'t str {
        let start = self.at;
        self.at += self.rest().bytes().position(stops).unwrap_or(self.rest().len());
        self.between(start, self.at)
    }

    /// Passes blanks and a comment, and gives the byte after them.
    pub fn skip_blanks(&mut self) -> Option<u8> {
        loop {
            match self.peek()? {
                b' ' | b'\t' => self.at += 1,
                b'#' => drop(self.take_until(|byte| byte == b'\n')),
                byte => return Some(byte),
            }
        }
    }

    /// Makes the command unreadable because of what starts at `start`.
    pub fn refuse(&mut self, message: &'static str, start: usize) {
        let end = self.text.ceil_char_boundary(self.at.max(start + 1));
        self.budget.refuse(message, self.origin.span(start.min(end), end));
    }

    pub fn expect(&mut self, closer: &str, start: usize) {
        if !self.eat(closer) {
            let message = match closer {
                ")" => "has a parenthesis that is never closed",
                "]" => "has a bracket that is never closed",
                "}" => "has a ${ that is never closed",
                "`" => "has a backtick that is never closed",
                _ => "has a quote that is never closed",
            };
            self.refuse(message, start);
        }
    }
}

/// Whether `byte` ends an unquoted word.
#[inline]
pub fn is_metacharacter(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\n' | b';' | b'&' | b'|' | b'(' | b')' | b'<' | b'>')
}
