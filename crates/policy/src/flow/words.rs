//! A word's parts to values: substitutions run here, and tildes expand.

use std::rc::Rc;

use super::fields::Fields;
use super::script::Dialect;
use super::state::State;
use super::{Flow, braces};
use crate::Span;
use crate::programs::{Access, Shape, Stream};
use crate::shell::syntax::{Expansion, Node, Operator, Part, Simple, Target, Word};
use crate::text::{self, ANY, Arg, Count, NAME, NUMBER, Value};

/// A part of a word, after its own expansion.
#[derive(Clone, Debug)]
pub enum Piece {
    /// Unquoted text, in which braces, tildes and globs expand.
    Bare(String),
    Quoted(Value),
    /// An unquoted expansion, which is split and globbed.
    Unquoted(Value),
    /// `"$@"`, or a long `{1..n}`.
    Words(Vec<Arg>),
    /// The end of a `$name` without braces.
    NameEnd,
}

impl Flow<'_> {
    /// The arguments that `words` turn into.
    pub(super) fn expand_words(
        &mut self,
        words: &[Word],
        state: &mut State,
        stdin: &Stream,
    ) -> Vec<Arg> {
        let mut args = Vec::with_capacity(words.len());
        for word in words {
            if self.reader.budget.is_spent() {
                break;
            }
            match word.parts.as_slice() {
                [Part::Bare(text)] if !may_expand(text) => {
                    args.push(Arg::new(Value::new(text), word.span))
                }
                [Part::Quoted(text)] => args.push(Arg::new(Value::new(text), word.span)),
                _ => self.expand_word(word, state, stdin, &mut args),
            }
        }
        args
    }

    fn expand_word(&mut self, word: &Word, state: &mut State, stdin: &Stream, args: &mut Vec<Arg>) {
        let pieces = self.pieces(word, state, stdin);
        let budget = &mut self.reader.budget;
        let alternatives = braces::expand(pieces, budget, word.span).unwrap_or_else(|message| {
            budget.refuse(message, word.span);
            vec![vec![Piece::Unquoted(Value::new(ANY))]]
        });
        if alternatives.len() > 1 && self.shell != Dialect::Bash {
            self.doubt(word.span, "has braces, which this shell may not expand");
        }
        let is_assignment = matches!(word.parts.first(), Some(Part::Bare(text)) if text.split_once('=').is_some_and(|(name, _)| text::is_identifier(name)));
        for pieces in alternatives {
            let pieces =
                self.expand_tildes(pieces, if is_assignment { &['=', ':'] } else { &[] }, state);
            // Splitting may make a word of every two bytes.
            let splits = |piece: &Piece| match piece {
                Piece::Unquoted(value) => {
                    value.text.bytes().filter(u8::is_ascii_whitespace).count()
                }
                _ => 0,
            };
            let count = args.len() + pieces.iter().map(splits).sum::<usize>();
            if self.reader.budget.admits_parts(count, word.span) {
                Fields::new(word.span, state.own("IFS").is_some()).split(pieces, args);
            }
        }
    }

    /// The one value of `word`, with no splitting or globbing, as in an assignment.
    pub(super) fn expand_value(&mut self, word: &Word, state: &mut State, stdin: &Stream) -> Value {
        let pieces = self.pieces(word, state, stdin);
        let mut value = Value::default();
        for piece in self.expand_tildes(pieces, &[':'], state) {
            let part = match piece {
                Piece::Bare(text) => Value::new(text),
                Piece::Quoted(part) | Piece::Unquoted(part) => part,
                Piece::Words(words) => joined_words(&words, state),
                Piece::NameEnd => continue,
            };
            value.text.push_str(&part.text);
            value.downloaded |= part.downloaded;
        }
        value
    }

    fn pieces(&mut self, word: &Word, state: &mut State, stdin: &Stream) -> Vec<Piece> {
        let mut pieces = Vec::with_capacity(word.parts.len());
        for part in &word.parts {
            let bytes =
                if let Part::Bare(text) | Part::Quoted(text) = part { text.len() } else { 0 };
            if !self.spend(1, bytes, word.span) {
                break;
            }
            match part {
                Part::Bare(text) => pieces.push(Piece::Bare(text.clone())),
                Part::Quoted(text) => pieces.push(Piece::Quoted(Value::new(text))),
                Part::Expansion { expansion, quoted } => {
                    pieces.push(match self.expansion(expansion, word.span, state, stdin) {
                        Piece::Quoted(value) if !quoted => Piece::Unquoted(value),
                        Piece::Words(words) if !quoted => {
                            Piece::Unquoted(joined_words(&words, state))
                        }
                        piece => piece,
                    });
                    if matches!(&**expansion, Expansion::Parameter(parameter) if !quoted && matches!(parameter.operator, Operator::Unbraced))
                    {
                        pieces.push(Piece::NameEnd);
                    }
                }
            }
        }
        pieces
    }

    /// What `expansion` gives when it is quoted.
    fn expansion(
        &mut self,
        expansion: &Expansion,
        span: Span,
        state: &mut State,
        stdin: &Stream,
    ) -> Piece {
        let pipe = |flow: &mut Self, downloaded| {
            flow.files.pipes.insert(span);
            Value { text: format!("/dev/fd/{NUMBER}"), downloaded }
        };
        Piece::Quoted(match expansion {
            Expansion::Parameter(parameter) => return self.parameter(parameter, state, stdin),
            Expansion::Arithmetic(expression) => {
                self.evaluate_word(expression, state, stdin);
                Value::new(NUMBER)
            }
            Expansion::Command(script) => {
                let output = self.substitute(script, state, stdin);
                match output.shape {
                    Shape::Whole if !is_file_content(script) => {
                        output.value.derive(output.value.text.trim_end_matches('\n'))
                    }
                    _ => output.value.blurred(),
                }
            }
            Expansion::ProcessInput(script) => {
                let downloaded = self.substitute(script, state, stdin).value.downloaded;
                pipe(self, downloaded)
            }
            Expansion::ProcessOutput(script) => {
                // It is followed once now, and again with the output of its command if it has one.
                self.subshell(script, state, &Stream::unknown(false));
                if self.spend(16, 0, span) {
                    self.files.sinks.push((Rc::clone(script), state.clone()));
                }
                pipe(self, false)
            }
            Expansion::Unknown => Value::new(ANY),
        })
    }

    fn substitute(&mut self, script: &Node, state: &State, stdin: &Stream) -> Stream {
        self.files.substitutions += 1;
        self.spend(0, stdin.value.text.len(), self.whole());
        self.subshell(script, state, &stdin.blurred())
    }

    /// Expands a tilde at the start, and after each of `separators`.
    fn expand_tildes(
        &mut self,
        pieces: Vec<Piece>,
        separators: &[char],
        state: &State,
    ) -> Vec<Piece> {
        if !pieces.iter().any(|piece| matches!(piece, Piece::Bare(text) if text.contains('~'))) {
            return pieces;
        }
        let count = pieces.len();
        let mut expanded = Vec::new();
        for (at, piece) in pieces.into_iter().enumerate() {
            let Piece::Bare(text) = piece else {
                expanded.push(piece);
                continue;
            };
            for (index, segment) in text.split_inclusive(separators).enumerate() {
                let end = segment.find(['/', ':']).or((at + 1 == count).then_some(segment.len()));
                let (prefix, rest) =
                    segment.split_at(end.filter(|_| index > 0 || at == 0).unwrap_or(0));
                let is_user = |user: &str| {
                    user.chars().all(|c| c.is_ascii_alphanumeric() || "_-+.".contains(c))
                };
                let (folder, rest) = match prefix.strip_prefix('~').filter(|user| is_user(user)) {
                    Some("") => (Some(self.lookup("HOME", state).value), rest),
                    Some("+") => (Some(self.lookup("PWD", state).value), rest),
                    Some(user) if user.starts_with(|c: char| c.is_ascii_alphabetic()) => {
                        (Some(Value::new(format!("/home/{NAME}"))), rest)
                    }
                    Some(_) => (Some(Value::new(format!("/{ANY}"))), rest),
                    None => (None, segment),
                };
                let bytes = folder.as_ref().map_or(0, |folder| folder.text.len());
                if !self.spend(0, bytes, self.whole())
                    || !self.reader.budget.admits_parts(expanded.len(), self.whole())
                {
                    return expanded;
                }
                expanded.extend(
                    folder.map(Piece::Quoted).into_iter().chain([Piece::Bare(rest.to_owned())]),
                );
            }
        }
        expanded
    }

    /// `[[ … ]]`: some of its operators evaluate their operands.
    pub(super) fn test_expression(
        &mut self,
        words: &[Word],
        span: Span,
        state: &mut State,
        stdin: &Stream,
    ) {
        // After `&&` or `||`, a word may not be expanded at all.
        let before = state.clone();
        let args: Vec<Arg> = words
            .iter()
            .map(|word| Arg::new(self.expand_value(word, state, stdin), word.span))
            .collect();
        let mut reading = crate::programs::Reading::default();
        for (at, word) in words.iter().enumerate() {
            let (left, right) = (at.checked_sub(1).and_then(|at| args.get(at)), args.get(at + 1));
            match (word.bare(), right) {
                (Some("-eq" | "-ne" | "-lt" | "-le" | "-gt" | "-ge"), _) => {
                    left.into_iter().chain(right).for_each(|side| self.evaluate(side, state))
                }
                (Some("-v" | "-R"), Some(name)) => drop(self.variable_name(name, state)),
                (Some("-e" | "-f" | "-d" | "-r" | "-s"), Some(path)) => {
                    reading.touch(Access::Stat, path.clone())
                }
                _ => {}
            }
        }
        *state = before.join(state);
        let paths = self.locate(&[], &mut reading, state);
        self.report(&super::Act { span, reading, paths, ..Default::default() });
    }
}

fn may_expand(word: &str) -> bool {
    const SIGNS: [u8; 5] = *b"{~*?[";
    // A search for one byte takes many at a time, which pays in a long word.
    if word.len() > 64 {
        SIGNS.iter().any(|sign| word.as_bytes().contains(sign))
    } else {
        word.bytes().any(|byte| SIGNS.into_iter().any(|sign| sign == byte))
    }
}

/// `$(< file)`
fn is_file_content(script: &Node) -> bool {
    matches!(script, Node::Simple(Simple { words, redirects, .. }) if words.is_empty() && redirects.iter().any(|redirect| matches!(redirect.target, Target::Read(_))))
}

/// `"$*"`
pub fn joined_words(words: &[Arg], state: &State) -> Value {
    let joined = Arg::joined(words, " ").map(|joined| joined.value()).unwrap_or_default();
    let is_plain = |word: &Arg| {
        word.count == Count::One
            || (words.len() == 1
                && (!word.is_many()
                    || (!word.text.is_empty() && word.text.chars().all(text::is_trusted))))
    };
    if words.iter().all(is_plain) && (words.len() < 2 || state.own("IFS").is_none()) {
        joined
    } else {
        joined.blurred()
    }
}
