//! `$name` and `${…}`.

use super::expander::Expander;
use super::fields::Piece;
use crate::budget::Counted;
use crate::flow::state::ARGUMENTS;
use crate::shell::syntax::{Operator, Parameter, Part, Word};
use crate::text::{self, ANY, Arg, Count, HOST, NAME, NUMBER, Value};

/// Copying a value counts as one node for this many bytes.
const BYTES_PER_NODE: usize = 32;
/// Longer values aren't trimmed exactly, as that tries every length.
const MAX_TRIMMED_BYTES: usize = 256;

impl Expander<'_, '_> {
    /// What `parameter` gives when it is quoted.
    pub(super) fn parameter(&mut self, parameter: &Parameter) -> Piece {
        let Parameter { name, operator, span, .. } = parameter;
        if !matches!(operator, Operator::Length | Operator::Names | Operator::Alternative(_)) {
            self.budget.spend(0, if name.len() > 1 { name.len() * 256 } else { 0 });
            self.shell.data().secrets.note_expansion(name, *span, self.state);
        }
        let piece = self.select(parameter);
        let (bytes, words) = piece.size();
        self.budget.count(Counted::Nodes, words.saturating_sub(1) + bytes / BYTES_PER_NODE, *span);
        self.budget.spend(words.saturating_sub(1), bytes * 12);
        let is_plain = matches!(operator, Operator::Unbraced | Operator::Plain);
        let value = match &piece {
            _ if is_plain && !self.assumes_unset => return piece,
            Piece::Words(words) => self.joined(words),
            Piece::Quoted(value) => value.clone(),
            _ => Value::new(ANY),
        };
        let is_unset = self.assumes_unset && text::is_only(&value.text, HOST);
        let is_filled = value.text.contains(|c| !text::is_hole(c) && c != ' ');
        // An operand is expanded only in some runs.
        let operand = |this: &mut Self, word: &Word| this.perhaps(|this| this.value(word));
        let mut result = match operator {
            Operator::Unbraced | Operator::Plain if is_unset => Value::default(),
            Operator::Unbraced | Operator::Plain => return piece,
            Operator::Length => return Piece::Quoted(Value::new(NUMBER)),
            Operator::Names
                if parameter.subscript.is_none()
                    || self.state.variable(name).may_have_named_keys =>
            {
                return Piece::Unquoted(Value::new(ANY));
            }
            Operator::Names => return Piece::numbers(*span),
            Operator::Required(word) => {
                operand(self, word);
                return piece;
            }
            Operator::Default(word) | Operator::Assign(word) => {
                let fallback = operand(self, word);
                let result = match (is_unset, is_filled) {
                    (true, _) => fallback,
                    (_, true) => value,
                    _ => value.join(&fallback),
                };
                if matches!(operator, Operator::Assign(_)) && !is_filled {
                    self.assign_element(&Arg::plain(name, *span), &result);
                }
                result
            }
            Operator::Alternative(word) => operand(self, word).join(&Value::default()),
            Operator::Trim { pattern: word, from_end, longest } => {
                let pattern = operand(self, word).text;
                let work =
                    value.text.len().min(MAX_TRIMMED_BYTES).pow(2).saturating_mul(pattern.len());
                let trim =
                    || trim(&value.text, &pattern, word.bare().is_some(), *from_end, *longest);
                let trimmed = self.budget.spend(1, work).then(trim);
                trimmed.flatten().map_or_else(|| value.blurred(), |text| value.derive(text))
            }
            Operator::Rewrite(word) => {
                let downloaded = operand(self, word).downloaded || value.downloaded;
                Value { downloaded, ..value.blurred() }
            }
            Operator::Slice(range) => {
                self.evaluate_word(range);
                value.blurred()
            }
            Operator::Evaluate(word) => {
                operand(self, word);
                self.expand_again(&Arg::new(value.clone(), *span));
                self.doubt(*span, "makes bash evaluate a variable's text as code");
                return Piece::Unquoted(value.blurred());
            }
        };
        let mut is_many = matches!(piece, Piece::Words(_));
        if let Operator::Default(word) | Operator::Assign(word) | Operator::Alternative(word) =
            operator
        {
            is_many |= has_many_words(word);
            // An empty operand that is quoted still makes a word.
            result.text.extend((result.text.is_empty() && !is_unset).then_some(NAME));
        }
        if is_many { Piece::Unquoted(result.blurred()) } else { Piece::Quoted(result) }
    }

    /// The variable, argument or elements that `parameter` names, before its operator.
    fn select(&mut self, parameter: &Parameter) -> Piece {
        let position =
            parameter.name.parse::<usize>().ok().and_then(|number| number.checked_sub(1));
        let is_arguments = position.is_some() || matches!(&*parameter.name, "@" | "*");
        let name = if is_arguments { ARGUMENTS } else { &parameter.name };
        let subscript = parameter.subscript.as_ref().map(|word| match word.parts.as_slice() {
            [Part::Quoted(all)] if all == "@" || all == "*" => all.clone(),
            _ => self.subscript(name, word).text,
        });
        let variable = self.state.lookup(name);
        let (elements, any) = (variable.elements.as_deref(), &variable.value);
        let all = || variable.words(parameter.span);
        self.budget.spend(0, elements.map_or(0, <[Arg]>::len) * 16 + any.text.len());
        let index = match subscript.as_deref().unwrap_or(&parameter.name) {
            "@" => return Piece::Words(all()),
            "*" if self.budget.spend(all().len(), 0) => {
                return Piece::Quoted(self.joined(&all()));
            }
            _ if !variable.is_array && subscript.is_none() => return Piece::Quoted(variable.value),
            _ => position
                .or(subscript.map_or(Some(0), |it| it.parse().ok().filter(|_| it.len() == 1))),
        };
        let is_counted = |(all, index): &(&[Arg], usize)| {
            all.iter().take(index.saturating_add(1)).all(|element| element.count == Count::One)
        };
        let is_first_match = position == Some(0)
            && elements.and_then(<[Arg]>::first).is_some_and(|it| it.count == Count::Matches);
        Piece::Quoted(match elements.zip(index).filter(is_counted) {
            Some((elements, index)) => elements.get(index).map(Arg::value).unwrap_or_default(),
            None if is_first_match || any.text.strip_prefix(text::is_hole) == Some("") => {
                any.clone()
            }
            // The element may not exist.
            None => any.join(&Value::default()),
        })
    }

    /// The value of a subscript of the array `name`. Unless that is associative, it is arithmetic.
    pub(super) fn subscript(&mut self, name: &str, word: &Word) -> Value {
        let value = self.value(word);
        if self.state.own(name).is_some_and(|variable| variable.is_associative) {
            self.shell.note_possible_error(self.state);
        } else {
            self.evaluate(&Arg::new(value.clone(), word.span));
        }
        value
    }
}

/// Whether `word` holds a `$@` or a `${a[@]}`, which give several words even inside quotes.
fn has_many_words(word: &Word) -> bool {
    word.parts.iter().filter_map(Part::parameter).any(|inner| {
        let is_plain = matches!(inner.operator, Operator::Unbraced | Operator::Plain);
        inner.name == "@" || inner.subscript.is_some() || !is_plain
    })
}

/// `text` without the start or end that `pattern` matches, if that can be told.
fn trim(text: &str, pattern: &str, is_bare: bool, from_end: bool, longest: bool) -> Option<String> {
    if from_end && text::is_only(text, HOST) {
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
    let cuts = cuts.map(|(start, end)| if from_end { (end, start) } else { (start, end) });
    let mut kept = cuts.filter(|(cut, _)| text::glob_matches(pattern, cut));
    let chosen = if from_end == longest { kept.next() } else { kept.next_back() };
    Some(chosen.map_or(text, |(_, kept)| kept).to_owned())
}
