//! `$name` and `${…}`.

use super::Flow;
use super::environment::INHERITED_PATH;
use super::state::{ARGUMENTS, State, Variable};
use super::words::{Piece, joined_words};
use crate::programs::{self, Stream};
use crate::shell::syntax::{Expansion, Operator, Parameter, Part, Word};
use crate::text::{self, ANY, Arg, Count, HOST, NAME, NUMBER, Value};

/// Copying a value costs one node for this many bytes, so that `a=$a$a` can't grow for ever.
const BYTES_PER_NODE: usize = 32;
/// Longer values aren't trimmed exactly, as that tries every length.
const MAX_TRIMMED_BYTES: usize = 256;

impl Flow<'_> {
    pub(super) fn lookup(&self, name: &str, state: &State) -> Variable {
        let plain = |text: &str| Variable { value: Value::new(text), ..Variable::default() };
        match (name, state.own(name), state.folders.as_slice()) {
            (_, Some(variable), _) => variable.clone(),
            ("HOME", ..) => plain(self.home),
            ("PATH", ..) => plain(INHERITED_PATH),
            ("SHELL" | "BASH", ..) => plain(&programs::installed("bash")),
            ("IFS", ..) => plain(" \t\n"),
            ("PWD", _, [folder]) if folder.starts_with('/') => plain(folder),
            ("PWD", _, folders) => plain(&format!(
                "/{}",
                if folders
                    .iter()
                    .all(|folder| text::is_known(folder) && !folder.contains(char::is_whitespace))
                {
                    NAME
                } else {
                    ANY
                }
            )),
            _ => state.variable(name),
        }
    }

    /// What `parameter` gives when it is quoted.
    pub(super) fn parameter(
        &mut self,
        parameter: &Parameter,
        state: &mut State,
        stdin: &Stream,
    ) -> Piece {
        let piece = self.select(parameter, state, stdin);
        let value = match &piece {
            Piece::Words(words) => joined_words(words, state),
            Piece::Quoted(value) => value.clone(),
            _ => Value::new(ANY),
        };
        let words = if let Piece::Words(words) = &piece { words.len() } else { 0 };
        // What is too large to follow has been copied all the same.
        self.spend(words / 4, value.text.len(), parameter.span);
        // The search has its own bound on long values, where they are assigned.
        let bytes = if self.reader.budget.is_search() { 0 } else { value.text.len() };
        let nodes = words + bytes / BYTES_PER_NODE;
        if nodes > 1 && !self.reader.budget.count_expanded(nodes, parameter.span) {
            return Piece::Unquoted(value.blurred());
        }
        let is_unset = self.assume_unset && value.text.chars().eq([HOST]);
        let is_filled = value.text.contains(|c| !text::is_hole(c) && c != ' ');
        let has_numbered_keys =
            parameter.subscript.is_some() && !state.variable(&parameter.name).may_have_named_keys;
        // An operand is expanded only in some runs.
        let mut operand = |flow: &mut Self, word: &Word| {
            let mut expanded = state.clone();
            let value = flow.expand_value(word, &mut expanded, stdin);
            *state = state.join(&expanded);
            value
        };
        let result = match &parameter.operator {
            Operator::Unbraced | Operator::Plain if is_unset => Value::default(),
            Operator::Unbraced | Operator::Plain => return piece,
            Operator::Length => return Piece::Quoted(Value::new(NUMBER)),
            Operator::Names if has_numbered_keys => {
                return Piece::Words(vec![Arg {
                    count: Count::Matches,
                    ..Arg::new(Value::new(NUMBER), parameter.span)
                }]);
            }
            Operator::Names => return Piece::Unquoted(Value::new(ANY)),
            Operator::Required(word) => {
                operand(self, word);
                return piece;
            }
            Operator::Default { word, assigns } => {
                let fallback = operand(self, word);
                let result = if is_unset {
                    fallback
                } else if is_filled {
                    value.clone()
                } else {
                    value.join(&fallback)
                };
                if *assigns && !is_filled {
                    self.assign_element(
                        &Arg::new(Value::new(&parameter.name), parameter.span),
                        result.clone(),
                        state,
                    );
                }
                if has_many_words(word) { return Piece::Unquoted(result.blurred()) } else { result }
            }
            Operator::Alternative(word) => {
                let result = operand(self, word).join(&Value::default());
                if has_many_words(word) { return Piece::Unquoted(result.blurred()) } else { result }
            }
            Operator::Trim { pattern, from_end, longest } => {
                let is_bare = pattern.bare().is_some();
                let pattern = operand(self, pattern).text;
                let tried = value.text.len().min(MAX_TRIMMED_BYTES);
                let work = (tried * tried / 4).saturating_mul(pattern.len());
                self.spend(0, work, parameter.span)
                    .then(|| trim(&value.text, &pattern, is_bare, *from_end, *longest))
                    .flatten()
                    .map_or_else(|| value.blurred(), |text| value.derive(text))
            }
            Operator::Rewrite(word) => Value {
                downloaded: operand(self, word).downloaded || value.downloaded,
                ..value.blurred()
            },
            Operator::Slice(range) => {
                self.evaluate_word(range, state, stdin);
                value.blurred()
            }
            Operator::Evaluate(word) => {
                operand(self, word);
                self.expand_again(&Arg::new(value.clone(), parameter.span), state);
                self.doubt(parameter.span, "makes bash evaluate a variable's text as code");
                return Piece::Unquoted(value.blurred());
            }
        };
        // An empty operand that is quoted still makes a word.
        let has_operand =
            matches!(parameter.operator, Operator::Default { .. } | Operator::Alternative(_));
        let result = if has_operand && result.text.is_empty() && !is_unset {
            result.derive(NAME)
        } else {
            result
        };
        if matches!(piece, Piece::Words(_)) {
            Piece::Unquoted(result.blurred())
        } else {
            Piece::Quoted(result)
        }
    }

    /// The variable, argument or elements that `parameter` names, before its operator.
    fn select(&mut self, parameter: &Parameter, state: &mut State, stdin: &Stream) -> Piece {
        let position =
            parameter.name.parse::<usize>().ok().and_then(|position| position.checked_sub(1));
        let is_arguments = position.is_some() || matches!(&*parameter.name, "@" | "*");
        let name = if is_arguments { ARGUMENTS } else { &parameter.name };
        let subscript = parameter.subscript.as_ref().map(|word| match word.parts.as_slice() {
            [Part::Quoted(all)] if all == "@" || all == "*" => all.clone(),
            _ => self.subscript(name, word, state, stdin).text,
        });
        let variable = self.lookup(name, state);
        let elements = variable.elements.as_deref().unwrap_or_default();
        self.spend(0, elements.len() + variable.value.text.len() / 8, parameter.span);
        let at = Arg::new(Value::default(), parameter.span);
        let index = match subscript.as_deref().unwrap_or(&parameter.name) {
            "@" => return Piece::Words(variable.words(&at)),
            "*" => return Piece::Quoted(joined_words(&variable.words(&at), state)),
            _ if !variable.is_array && subscript.is_none() => return Piece::Quoted(variable.value),
            _ => position
                .or(subscript
                    .map_or(Some(0), |index| index.parse().ok().filter(|_| index.len() == 1))),
        };
        let elements = variable.elements.as_deref().zip(index).filter(|(elements, index)| {
            elements.iter().take(index + 1).all(|element| element.count == Count::One)
        });
        Piece::Quoted(match elements {
            Some((elements, index)) => elements.get(index).map(Arg::value).unwrap_or_default(),
            // The element may not exist.
            None if variable.value.text.starts_with(text::is_hole)
                && variable.value.text.chars().count() == 1 =>
            {
                variable.value
            }
            None if position == Some(0)
                && variable
                    .elements
                    .as_deref()
                    .and_then(<[Arg]>::first)
                    .is_some_and(|first| first.count == Count::Matches) =>
            {
                variable.value
            }
            None => variable.value.join(&Value::default()),
        })
    }

    /// The value of a subscript of the array `name`. Unless that is associative, it is arithmetic.
    pub(super) fn subscript(
        &mut self,
        name: &str,
        word: &Word,
        state: &mut State,
        stdin: &Stream,
    ) -> Value {
        let value = self.expand_value(word, state, stdin);
        if state.own(name).is_some_and(|variable| variable.is_associative) {
            self.control.note_possible_error(state);
        } else {
            self.evaluate(&Arg::new(value.clone(), word.span), state);
        }
        value
    }
}

/// Whether `word` holds a `$@` or a `${a[@]}`, which give several words even inside quotes.
fn has_many_words(word: &Word) -> bool {
    word.parts.iter().any(|part| match part {
        Part::Expansion { expansion, .. } => match &**expansion {
            Expansion::Parameter(inner) => {
                inner.name == "@"
                    || inner.subscript.is_some()
                    || !matches!(inner.operator, Operator::Unbraced | Operator::Plain)
            }
            _ => false,
        },
        _ => false,
    })
}

/// `text` without the start or end that `pattern` matches, if that can be told.
fn trim(text: &str, pattern: &str, is_bare: bool, from_end: bool, longest: bool) -> Option<String> {
    if from_end && text.chars().eq([HOST]) {
        return Some(text.to_owned());
    }
    let is_literal = !pattern.contains('*');
    (text::is_known(pattern)
        && !pattern.contains(['?', '[', '\\', '(', '~'])
        && (is_bare || is_literal)
        && text.len() <= MAX_TRIMMED_BYTES)
        .then_some(())?;
    if !text::is_known(text) {
        let exact = if from_end { text.strip_suffix(pattern) } else { text.strip_prefix(pattern) };
        return exact.filter(|_| is_literal).map(str::to_owned);
    }
    let cuts = text.char_indices().map(|(at, _)| text.split_at(at)).chain([(text, "")]);
    let mut kept = cuts
        .map(|(start, end)| if from_end { (end, start) } else { (start, end) })
        .filter(|(cut, _)| text::glob_matches(pattern, cut));
    let chosen = if from_end == longest { kept.next() } else { kept.next_back() };
    Some(chosen.map_or(text, |(_, kept)| kept).to_owned())
}
