//! Arithmetic, where bash evaluates text as code: a name stands for the expression in its variable,
//! and a subscript in that may hold a command.

use super::expander::Expander;
use crate::shell::syntax::Word;
use crate::text::{self, Arg, NUMBER, Value};

/// How many variables may refer to each other in turn.
const MAX_REFERENCES: usize = 4;

impl Expander<'_, '_> {
    pub fn evaluate_word(&mut self, word: &Word) {
        let value = self.value(word);
        self.evaluate(&Arg::new(value, word.span));
    }

    pub fn evaluate(&mut self, expression: &Arg) {
        let text = &expression.text;
        if !text.bytes().all(|byte| byte.is_ascii_digit()) || text.starts_with('0') {
            self.shell.note_possible_error(self.state);
        }
        let Some(_level) = self.budget.descend() else { return };
        if !self.is_plain_expression(expression, MAX_REFERENCES) {
            self.doubt(expression.span, "is arithmetic on text that may hide a command");
        }
    }

    fn is_plain_expression(&mut self, expression: &Arg, references: usize) -> bool {
        let text = expression.text.as_str();
        if !self.budget.spend(2, text.len() * 64) || text::is_plain_number(text) {
            return true;
        }
        self.expand_again(expression);
        if references == 0
            || text.contains(['$', '`', '\\', '"', '\''])
            || text::has_untrusted_hole(text)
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
            if !self.budget.spend(4, 0) {
                return false;
            } else if !overwrites {
                // An error shows the value.
                self.shell.data().secrets.note_expansion(token, expression.span, self.state);
            }
            let value = expression.derive(self.state.lookup(token).value.text);
            is_plain &= self.budget.spend(0, value.text.len() + token.len() * 256)
                && text::is_identifier(token)
                && (overwrites || self.is_plain_expression(&value, references - 1));
            let operator = after.trim_start_matches(['+', '-', '*', '/', '%', '&', '|', '^']);
            let updates = (operator.len() < after.len() && operator.starts_with('='))
                || after.starts_with("<<=")
                || after.starts_with(">>=");
            let is_beside = |step| after.starts_with(step) || before.trim_end().ends_with(step);
            let steps = is_beside("++") || is_beside("--");
            let changes_element =
                after.starts_with('[') && last_change.is_some_and(|left| left <= after.len());
            if (overwrites || updates || steps || changes_element) && text::is_identifier(token) {
                self.assign_element(&expression.derive(token), &Value::new(NUMBER));
            }
        }
        is_plain
    }
}
