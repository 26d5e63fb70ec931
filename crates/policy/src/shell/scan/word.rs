//! Words and their quoting.

use super::scanner::{Scanner, is_metacharacter};
use crate::budget::Counted;
use crate::shell::decode_escapes;
use crate::shell::syntax::Word;

/// What surrounds a `$` or a backtick.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Quoting {
    None,
    Double,
    /// A heredoc, arithmetic, or the inside of a quoted `${…}`: expansions act as if quoted, but
    /// shells disagree on what a `\"` inside backticks means.
    Implied,
}

fn is_special(byte: u8) -> bool {
    matches!(byte, b'\\' | b'\'' | b'"' | b'$' | b'`' | b'<' | b'>')
}

impl<'t> Scanner<'t> {
    /// The word after any blanks, if a word is next.
    pub(super) fn next_word(&mut self) -> Option<Word> {
        self.skip_blanks()?;
        Some(self.word()).filter(|word| !word.parts.is_empty())
    }

    pub(super) fn word(&mut self) -> Word {
        self.word_until(is_metacharacter)
    }

    /// Unquoted text up to a byte that `ends` it.
    pub(super) fn word_until(&mut self, ends: impl Fn(u8) -> bool) -> Word {
        self.collect(|scanner, word| scanner.unquoted(word, &ends))
    }

    /// The word that `fill` makes of the text that it passes.
    pub(super) fn collect(&mut self, fill: impl FnOnce(&mut Self, &mut Word)) -> Word {
        let start = self.at;
        let mut word = Word::default();
        fill(self, &mut word);
        word.span = self.span_from(start);
        self.budget.count(Counted::Nodes, word.parts.len().max(1), word.span);
        self.budget.spend(1, 0);
        word
    }

    fn unquoted(&mut self, word: &mut Word, ends: &impl Fn(u8) -> bool) {
        // Each turn may add a part.
        while let Some(byte) = self.next_turn().filter(|_| self.budget.spend(0, 96)) {
            match byte {
                b'<' | b'>' if self.process_substitution(word) => {}
                _ if ends(byte) => break,
                b'\\' => {
                    self.at += 1;
                    let escaped = self.take_char();
                    word.push_quoted(if escaped.is_empty() { "\\" } else { escaped });
                }
                b'\'' => word.push_quoted(self.single_quoted()),
                b'"' => self.double_quoted(word, Quoting::Double),
                b'$' if self.sees("$'") => word.push_quoted(&self.ansi_quoted()),
                b'$' if self.sees("$\"") => {
                    self.at += 1;
                    self.is_bash_only = true;
                }
                b'$' => self.dollar(word, Quoting::None),
                b'`' => self.backticks(word, Quoting::None),
                b'<' | b'>' => word.push_bare(self.take_char()),
                _ => word.push_bare(self.take_until(|byte| is_special(byte) || ends(byte))),
            }
        }
    }

    /// The right side of `=~` or `==` in `[[ … ]]`, where parentheses group and may hold blanks.
    pub(super) fn pattern_word(&mut self, is_regex: bool) -> Word {
        let start = self.at;
        let word = self.collect(|scanner, word| {
            let mut depth = 0;
            while scanner.next_turn().is_some() {
                scanner.unquoted(word, &is_metacharacter);
                match scanner.peek() {
                    Some(b'(') => depth += 1,
                    Some(b')') if depth > 0 => depth -= 1,
                    Some(byte) if depth > 0 || (byte == b'|' && is_regex) => {}
                    _ => break,
                }
                word.push_bare(scanner.take_char());
            }
        });
        if word.parts.is_empty() {
            self.refuse("has a comparison without a right side", start);
        }
        word
    }

    pub(super) fn single_quoted(&mut self) -> &'t str {
        let start = self.at;
        self.at += 1;
        let text = self.take_until(|byte| byte == b'\'');
        self.expect("'", start);
        text
    }

    /// `$'…'`, decoded.
    pub(super) fn ansi_quoted(&mut self) -> String {
        let start = self.at;
        self.eat("$'");
        self.is_bash_only = true;
        let from = self.at;
        while {
            self.take_until(|byte| matches!(byte, b'\'' | b'\\'));
            self.rest().starts_with('\\')
        } {
            self.at += 1;
            self.take_char();
        }
        let text = decode_escapes(self.between(from, self.at));
        self.expect("'", start);
        text
    }

    pub(super) fn double_quoted(&mut self, word: &mut Word, quoting: Quoting) {
        let start = self.at;
        self.at += 1;
        let parts = word.parts.len();
        self.expanding_text(word, quoting, b"\"", b"\"");
        if word.parts.len() == parts {
            word.push_quoted("");
        }
        self.expect("\"", start);
    }

    /// Text in which only `$` and backticks expand, up to one of `ends`. A backslash escapes those
    /// two, itself, and `also`.
    pub fn expanding_text(&mut self, word: &mut Word, quoting: Quoting, ends: &[u8], also: &[u8]) {
        let expands = |byte| matches!(byte, b'$' | b'`' | b'\\');
        let is_end = |byte| ends.contains(&byte);
        while let Some(byte) = self.next_turn().filter(|byte| !is_end(*byte)) {
            match byte {
                b'$' => self.dollar(word, quoting),
                b'`' => self.backticks(word, quoting),
                b'\\' => {
                    self.at += 1;
                    let is_escaped = |next| expands(next) || also.contains(&next);
                    if !self.rest().bytes().next().is_some_and(is_escaped) {
                        word.push_quoted("\\");
                    }
                    word.push_quoted(self.take_char());
                }
                _ => word.push_quoted(self.take_until(|byte| expands(byte) || is_end(byte))),
            }
        }
    }
}
