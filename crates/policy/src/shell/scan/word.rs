//! Words and their quoting.

use super::{Repeats, Scanner, is_metacharacter};
use crate::shell::decode_escapes;
use crate::shell::syntax::{Part, Word};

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
    matches!(byte, b'\\' | b'\'' | b'"' | b'$' | b'`')
}

impl<'t> Scanner<'t, '_> {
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
        // Its expansions were counted as they came.
        let texts = word.parts.iter().filter(|part| !matches!(part, Part::Expansion { .. }));
        self.reader.budget.count_nodes(texts.count().max(1), word.span);
        word
    }

    fn unquoted(&mut self, word: &mut Word, ends: &impl Fn(u8) -> bool) {
        let mut repeats = Repeats::default();
        while let Some(byte) = self.next_turn(&mut repeats) {
            self.reader.budget.admits_parts(word.parts.len(), self.span_from(self.at));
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
                    self.reader.bash_only_forms += 1;
                }
                b'$' => self.dollar(word, Quoting::None),
                b'`' => self.backticks(word, Quoting::None),
                b'<' | b'>' => word.push_bare(self.take_char()),
                _ => word.push_bare(self.take_until(|byte| {
                    is_special(byte) || ends(byte) || matches!(byte, b'<' | b'>')
                })),
            }
        }
    }

    /// The right side of `=~` or `==` in `[[ … ]]`, where parentheses group and may hold blanks.
    pub(super) fn pattern_word(&mut self, is_regex: bool) -> Word {
        let start = self.at;
        let word = self.collect(|scanner, word| {
            let (mut depth, mut repeats) = (0, Repeats::default());
            while scanner.next_turn_inside(&mut repeats, &mut depth).is_some() {
                scanner.reader.budget.count_token(scanner.span_from(start));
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
        self.expect("'", "a quote", start);
        text
    }

    /// `$'…'`, decoded.
    pub(super) fn ansi_quoted(&mut self) -> String {
        let start = self.at;
        self.eat("$'");
        self.reader.bash_only_forms += 1;
        let from = self.at;
        while {
            self.take_until(|byte| matches!(byte, b'\'' | b'\\'));
            self.rest().starts_with('\\')
        } {
            self.at += 1;
            self.take_char();
        }
        let text = decode_escapes(self.between(from, self.at));
        self.expect("'", "a quote", start);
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
        self.expect("\"", "a quote", start);
    }

    /// Text in which only `$` and backticks expand, up to one of `ends`. A backslash escapes those
    /// two, itself, and `escapable`.
    pub(super) fn expanding_text(
        &mut self,
        word: &mut Word,
        quoting: Quoting,
        ends: &[u8],
        escapable: &[u8],
    ) {
        let mut repeats = Repeats::default();
        while let Some(byte) = self.next_turn(&mut repeats).filter(|byte| !ends.contains(byte)) {
            match byte {
                b'$' => self.dollar(word, quoting),
                b'`' => self.backticks(word, quoting),
                b'\\' => {
                    self.at += 1;
                    let next = self.rest().bytes().next();
                    if !next
                        .is_some_and(|next| b"$`\\".contains(&next) || escapable.contains(&next))
                    {
                        word.push_quoted("\\");
                    }
                    word.push_quoted(self.take_char());
                }
                _ => word.push_quoted(
                    self.take_until(|byte| b"$`\\".contains(&byte) || ends.contains(&byte)),
                ),
            }
        }
    }
}
