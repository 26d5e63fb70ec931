//! A word's parts to values: substitutions run here, and tildes expand.

use super::braces;
use super::expander::Expander;
use super::fields::{Fields, Piece};
use crate::flow::act::Act;
use crate::flow::environment::Secrecy;
use crate::programs::{Access, Reading, Shape, Stream};
use crate::shell::syntax::{Expansion, Node, Operator, Part, Target, Word};
use crate::shell::{self, Origin};
use crate::text::{self, ANY, Arg, Count, NAME, NUMBER, Span, Value};

impl Expander<'_, '_> {
    /// The arguments that `words` turn into.
    pub fn words(&mut self, words: &[Word]) -> Vec<Arg> {
        let may_expand = |byte| matches!(byte, b'{' | b'~' | b'*' | b'?' | b'[');
        let mut args = Vec::with_capacity(words.len());
        for word in words {
            let text = match word.parts.as_slice() {
                [Part::Bare(text)] if !text.bytes().any(may_expand) => Some(text),
                [Part::Quoted(text)] => Some(text),
                _ => None,
            };
            match text {
                _ if !self.budget.spend_on_copies(1, text.map_or("", |text| text)) => break,
                Some(text) => args.push(Arg::plain(text, word.span)),
                None => self.word(word, &mut args),
            }
        }
        args
    }

    fn word(&mut self, word: &Word, args: &mut Vec<Arg>) {
        let pieces = self.pieces(word);
        let alternatives =
            braces::expand(pieces, self.budget, word.span).unwrap_or_else(|message| {
                self.budget.refuse(message, word.span);
                vec![vec![Piece::Unquoted(Value::new(ANY))]]
            });
        if alternatives.len() > 1 && !self.is_bash {
            self.doubt(word.span, "has braces, which this shell may not expand");
        }
        let first = if let Some(Part::Bare(text)) = word.parts.first() { text } else { "" };
        let is_assignment =
            first.split_once('=').is_some_and(|(name, _)| text::is_identifier(name));
        for pieces in alternatives {
            let pieces = self.expand_tildes(pieces, if is_assignment { &['=', ':'] } else { &[] });
            let costs = |piece: &Piece| if matches!(piece, Piece::Quoted(_)) { 2 } else { 32 };
            let pay = |it: &Piece| self.budget.spend(it.size().1, it.size().0 * costs(it));
            if pieces.iter().all(pay) {
                Fields::new(word.span, self.state.own("IFS").is_some()).split(pieces, args);
            }
        }
    }

    /// `"$*"`
    pub(super) fn joined(&self, words: &[Arg]) -> Value {
        let joined = Arg::joined(words, " ").map(|joined| joined.value()).unwrap_or_default();
        let is_exact = match words {
            [one] => {
                !one.is_many() || (!one.text.is_empty() && one.text.chars().all(text::is_trusted))
            }
            _ => words.iter().all(|it| it.count == Count::One && self.state.own("IFS").is_none()),
        };
        if is_exact { joined } else { joined.blurred() }
    }

    /// The one value of `word`, with no splitting or globbing, as in an assignment.
    pub fn value(&mut self, word: &Word) -> Value {
        let (pieces, mut value) = (self.pieces(word), Value::default());
        for piece in self.expand_tildes(pieces, &[':']) {
            match piece {
                Piece::Bare(text) => value.text.push_str(&text),
                Piece::Quoted(part) | Piece::Unquoted(part) => value.append(&part),
                Piece::Words(words) => value.append(&self.joined(&words)),
                Piece::NameEnd => {}
            }
        }
        value
    }

    fn pieces(&mut self, word: &Word) -> Vec<Piece> {
        let (mut pieces, budget) = (Vec::with_capacity(word.parts.len()), self.budget);
        let Some(_level) = budget.descend() else { return pieces };
        let pay = |part: &&Part| budget.spend(0, 96 + part.text().map_or(0, str::len));
        for part in word.parts.iter().take_while(pay) {
            let (piece, quoted) = match part {
                Part::Bare(text) => (Piece::Bare(text.clone()), true),
                Part::Quoted(text) => (Piece::Quoted(Value::new(text)), true),
                Part::Expansion { expansion, quoted } => {
                    (self.expansion(expansion, word.span), *quoted)
                }
            };
            pieces.push(match piece {
                Piece::Quoted(value) if !quoted => Piece::Unquoted(value),
                Piece::Words(all) if !quoted => Piece::Unquoted(self.joined(&all)),
                piece => piece,
            });
            let is_open =
                part.parameter().is_some_and(|it| matches!(it.operator, Operator::Unbraced));
            pieces.extend((is_open && !quoted).then_some(Piece::NameEnd));
        }
        pieces
    }

    /// What `expansion` gives when it is quoted.
    fn expansion(&mut self, expansion: &Expansion, span: Span) -> Piece {
        Piece::Quoted(match expansion {
            Expansion::Parameter(parameter) => return self.parameter(parameter),
            Expansion::Arithmetic(expression) => {
                self.evaluate_word(expression);
                Value::new(NUMBER)
            }
            Expansion::Command(script) => {
                let Stream { value, shape } = self.shell.substitute(script, self.state, self.stdin);
                let is_exact = shape == Shape::Whole && !is_file_content(script);
                let trimmed = || value.derive(value.text.trim_end_matches('\n'));
                if is_exact { trimmed() } else { value.blurred() }
            }
            Expansion::ProcessInput(script) => {
                let output = self.shell.substitute(script, self.state, self.stdin).value;
                output.derive(self.shell.data().open_pipe(span))
            }
            Expansion::ProcessOutput(script) => {
                self.shell.add_sink(script, self.state);
                Value::new(self.shell.data().open_pipe(span))
            }
            Expansion::Unknown => Value::new(ANY),
        })
    }

    /// Follows the substitutions in text that bash expands a second time.
    pub(super) fn expand_again(&mut self, text: &Arg) {
        if text.text.contains("$(") || text.text.contains('`') {
            let word =
                shell::read_expanding_text(&text.text, Origin::Within(text.span), self.budget);
            let (state, stdin) = (&mut self.state.clone(), &Stream::unknown(false));
            Expander { shell: self.shell, state, stdin, ..*self }.value(&word);
        }
    }

    /// Expands a tilde at the start, and after each of `separators`.
    fn expand_tildes(&mut self, pieces: Vec<Piece>, separators: &[char]) -> Vec<Piece> {
        if !pieces.iter().filter_map(Piece::bare).any(|text| text.contains('~')) {
            return pieces;
        }
        let (count, mut expanded) = (pieces.len(), Vec::new());
        for (at, piece) in pieces.into_iter().enumerate() {
            let Piece::Bare(text) = piece else {
                expanded.push(piece);
                continue;
            };
            for (index, segment) in text.split_inclusive(separators).enumerate() {
                let end = segment.find(['/', ':']).or((at + 1 == count).then_some(segment.len()));
                let (prefix, rest) =
                    segment.split_at(end.filter(|_| index > 0 || at == 0).unwrap_or(0));
                let folder = prefix.strip_prefix('~').and_then(|user| self.folder_of(user));
                if !self.budget.spend(2, folder.as_ref().map_or(0, |folder| folder.text.len())) {
                    return expanded;
                }
                let rest = Piece::Bare(if folder.is_some() { rest } else { segment }.to_owned());
                expanded.extend(folder.map(Piece::Quoted).into_iter().chain([rest]));
            }
        }
        expanded
    }

    /// What `~user` stands for, if it expands.
    fn folder_of(&self, user: &str) -> Option<Value> {
        user.chars().all(|c| c.is_ascii_alphanumeric() || "_-+.".contains(c)).then(|| match user {
            "" => self.state.lookup("HOME").value,
            "+" => self.state.lookup("PWD").value,
            _ if user.starts_with(char::is_alphabetic) => Value::new(format!("/home/{NAME}")),
            _ => Value::new(format!("/{ANY}")),
        })
    }

    /// `[[ … ]]`: some of its operators evaluate their operands.
    pub fn test_expression(&mut self, words: &[Word], span: Span) {
        let mut reading = Reading::default();
        // After `&&` or `||`, a word may not be expanded at all.
        self.perhaps(|this| {
            let args: Vec<Arg> = words.iter().map(|it| Arg::new(this.value(it), it.span)).collect();
            for (at, word) in words.iter().enumerate() {
                let (left, right) =
                    (at.checked_sub(1).and_then(|at| args.get(at)), args.get(at + 1));
                match (word.bare(), right) {
                    (Some("-eq" | "-ne" | "-lt" | "-le" | "-gt" | "-ge"), _) => {
                        left.into_iter().chain(right).for_each(|side| this.evaluate(side))
                    }
                    (Some("-v" | "-R"), Some(name)) => drop(this.variable_name(name)),
                    (Some("-n" | "-z"), Some(it)) => {
                        this.shell.data().secrets.excuse(it.span, Secrecy::Secret)
                    }
                    (Some("-e" | "-f" | "-d" | "-r" | "-s"), Some(it)) => {
                        reading.touch(Access::Stat, it.clone())
                    }
                    _ => {}
                }
            }
        });
        let data = self.shell.data();
        data.secrets.excuse(span, Secrecy::Unknown);
        let paths = data.locate(&[], &mut reading, self.state);
        data.report(&Act { paths, ..Act::new(span, reading) });
    }
}

/// `$(< file)`
fn is_file_content(script: &Node) -> bool {
    let Node::Simple(simple) = script else { return false };
    simple.words.is_empty()
        && simple.redirects.iter().any(|it| matches!(it.target, Target::Read(_)))
}
