//! Bash's first stage: where words begin and end, and what they are made of.

mod assignment;
mod command;
mod expansion;
mod redirect;
mod repeats;
mod word;

use self::redirect::PendingHeredoc;
use self::repeats::Repeats;
use super::syntax::{Node, Word};
use super::{Origin, Reader};
use crate::Span;

/// Reads `text` as a script. Also gives the number of characters in its heredoc bodies.
pub fn script(text: &str, origin: Origin, reader: &mut Reader) -> (Node, usize) {
    let mut scanner = Scanner::new(text, origin, reader);
    (scanner.script(), scanner.heredoc_characters)
}

/// Reads `text` as bash reads a heredoc's body.
pub fn expanding_text(text: &str, origin: Origin, reader: &mut Reader) -> Word {
    Scanner::new(text, origin, reader).heredoc_body()
}

struct Scanner<'t, 'r> {
    text: &'t str,
    at: usize,
    origin: Origin,
    reader: &'r mut Reader,
    /// Heredocs whose bodies start after the next newline.
    heredocs: Vec<PendingHeredoc>,
    heredoc_characters: usize,
    /// Inside `$(…)` or `<(…)`, which a `)` ends.
    in_substitution: bool,
}

impl<'t, 'r> Scanner<'t, 'r> {
    fn new(text: &'t str, origin: Origin, reader: &'r mut Reader) -> Self {
        Self {
            text,
            at: 0,
            origin,
            reader,
            heredocs: Vec::new(),
            heredoc_characters: 0,
            in_substitution: false,
        }
    }

    /// A scanner for `text`, which was made from this one's text between `start` and `end`.
    fn nested<'n>(&mut self, text: &'n str, start: usize, end: usize) -> Scanner<'n, '_> {
        let origin = match self.origin {
            Origin::At(base) if self.between(start, end) == text => Origin::At(base + start),
            _ => Origin::Within(self.origin.span(start, end)),
        };
        self.reader.budget.spend(0, text.len(), self.origin.span(start, end));
        Scanner::new(text, origin, self.reader)
    }

    fn rest(&self) -> &'t str {
        self.between(self.at, self.text.len())
    }

    fn between(&self, start: usize, end: usize) -> &'t str {
        self.text.get(start..end).unwrap_or_default()
    }

    fn span_from(&self, start: usize) -> Span {
        self.origin.span(start, self.at)
    }

    /// The next byte, after any line continuations.
    fn peek(&mut self) -> Option<u8> {
        loop {
            match self.text.as_bytes().get(self.at..)? {
                [b'\\', b'\n', ..] => self.at += 2,
                rest => return rest.first().copied(),
            }
        }
    }

    /// Passes `token` if it is next, even with line continuations inside it.
    fn eat(&mut self, token: &str) -> bool {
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

    fn sees(&mut self, token: &str) -> bool {
        let start = self.at;
        let seen = self.eat(token);
        self.at = start;
        seen
    }

    /// Passes one character, as it stands.
    fn take_char(&mut self) -> &'t str {
        let start = self.at;
        self.at += self.rest().chars().next().map_or(0, char::len_utf8);
        self.between(start, self.at)
    }

    /// Passes the text before the first byte that `stops`, which must be an ASCII one.
    fn take_until(&mut self, stops: impl Fn(u8) -> bool) -> &'t str {
        let start = self.at;
        self.at += self.rest().bytes().position(stops).unwrap_or(self.rest().len());
        self.between(start, self.at)
    }

    /// Passes blanks and a comment, and gives the byte after them.
    fn skip_blanks(&mut self) -> Option<u8> {
        loop {
            match self.peek()? {
                b' ' | b'\t' => self.at += 1,
                b'#' => drop(self.take_until(|byte| byte == b'\n')),
                byte => return Some(byte),
            }
        }
    }

    /// Passes newlines too, with the heredoc bodies that follow them.
    fn skip_lines(&mut self) -> Option<u8> {
        while self.skip_blanks()? == b'\n' {
            self.newline();
        }
        self.peek()
    }

    /// Makes the command unreadable because of what starts at `start`.
    fn refuse(&mut self, message: &str, start: usize) {
        let end = self.text.ceil_char_boundary(self.at.max(start + 1));
        self.reader.budget.refuse(message, self.origin.span(start.min(end), end));
    }

    /// Only the first problem is kept, so after it the search for others can be spared.
    fn is_refused(&self) -> bool {
        self.reader.budget.problem.is_some()
    }

    /// All that `next` gives.
    fn list<T>(&mut self, next: fn(&mut Self) -> Option<T>) -> Vec<T> {
        let mut repeats = Repeats::default();
        std::iter::from_fn(|| self.next_turn(&mut repeats).and_then(|_| next(self))).collect()
    }

    fn expect(&mut self, closer: &str, opened: &str, start: usize) {
        if !self.eat(closer) && !self.is_refused() {
            self.refuse(&format!("has {opened} that is never closed"), start);
        }
    }
}

/// Whether `byte` ends an unquoted word.
fn is_metacharacter(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\n' | b';' | b'&' | b'|' | b'(' | b')' | b'<' | b'>')
}
