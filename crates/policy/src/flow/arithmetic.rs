//! Arithmetic, where bash evaluates text as code: a name stands for the expression in its variable,
//! and a subscript in that may hold a command.

use super::Flow;
use super::state::State;
use crate::programs::Stream;
use crate::shell::syntax::Word;
use crate::text::{self, Arg, NUMBER, Value};

/// How many variables may refer to each other in turn.
const MAX_REFERENCES: usize = 4;
/// The search looks only for the commands in a longer expression.
const MAX_SEARCHED_BYTES: usize = 256;

impl Flow<'_> {
    pub(super) fn evaluate_word(&mut self, word: &Word, state: &mut State, stdin: &Stream) {
        let value = self.expand_value(word, state, stdin);
        self.evaluate(&Arg::new(value, word.span), state);
    }

    pub(super) fn evaluate(&mut self, expression: &Arg, state: &mut State) {
        self.spend_on(state, expression.span);
        if !expression.text.bytes().all(|byte| byte.is_ascii_digit())
            || expression.text.starts_with('0')
        {
            self.control.note_possible_error(state);
        }
        if !self.is_plain_expression(expression, MAX_REFERENCES, state) {
            self.doubt(expression.span, "is arithmetic on text that may hide a command");
        }
    }

    fn is_plain_expression(
        &mut self,
        expression: &Arg,
        references: usize,
        state: &mut State,
    ) -> bool {
        let text = expression.text.as_str();
        if text.chars().all(|c| c.is_ascii_digit() || text::is_trusted(c)) {
            return true;
        }
        self.expand_again(expression, state);
        if references == 0
            || text.contains(['$', '`', '\\', '"', '\''])
            || text::has_untrusted_hole(text)
            || (self.reader.budget.is_search() && text.len() > MAX_SEARCHED_BYTES)
            || !self.spend(text.len() / 2, 0, expression.span)
        {
            return false;
        }
        let in_token = |c: char| c.is_alphanumeric() || c == '_' || text::is_hole(c);
        let after_last = |sign: &&str| text.rfind(sign).map(|at| text.len() - at);
        let last_change = ["=", "++", "--"].iter().filter_map(after_last).min();
        let mut rest = text;
        let mut is_plain = true;
        while let Some(start) = rest.find(in_token) {
            let (before, from) = rest.split_at(start);
            let (token, after) = from.split_at(from.find(|c| !in_token(c)).unwrap_or(from.len()));
            rest = after;
            if token.starts_with(|c: char| c.is_ascii_digit())
                || token.chars().all(|c| c.is_ascii_digit() || text::is_hole(c))
            {
                continue;
            }
            let after = after.trim_start();
            let overwrites = after.starts_with('=') && !after.starts_with("==");
            let value = self.lookup(token, state).value;
            if !self.spend(0, value.text.len(), expression.span) {
                return false;
            }
            is_plain &= text::is_identifier(token)
                && (overwrites
                    || self.is_plain_expression(
                        &expression.derive(value.text),
                        references - 1,
                        state,
                    ));
            let operator = after.trim_start_matches(['+', '-', '*', '/', '%', '&', '|', '^']);
            let updates = (operator.len() < after.len() && operator.starts_with('='))
                || after.starts_with("<<=")
                || after.starts_with(">>=");
            let steps = ["++", "--"]
                .iter()
                .any(|step| after.starts_with(step) || before.trim_end().ends_with(step));
            let changes_element =
                after.starts_with('[') && last_change.is_some_and(|left| left <= after.len());
            if (overwrites || updates || steps || changes_element) && text::is_identifier(token) {
                self.assign_element(&expression.derive(token), Value::new(NUMBER), state);
            }
        }
        is_plain
    }
}
