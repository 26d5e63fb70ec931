//! `NAME=value`, with subscripts and arrays.

use super::scanner::{Scanner, is_metacharacter};
use crate::shell::syntax::{AssignedValue, Assignment, Word};

impl Scanner<'_> {
    /// The assignment that is next, if one is.
    pub(super) fn assignment(&mut self) -> Option<Assignment> {
        let start = self.at;
        self.peek().filter(|first| first.is_ascii_alphabetic() || *first == b'_')?;
        self.take_until(|byte| !byte.is_ascii_alphanumeric() && byte != b'_');
        let continues = self.rest().starts_with(['=', '+', '[', '\\']);
        self.at = start;
        let name = continues.then(|| self.parameter_name(false))??;
        let subscript = self.assigned_subscript();
        let append = self.eat("+=");
        if !append && !self.eat("=") && subscript.is_none() {
            self.at = start;
            return None;
        }
        let value = if self.eat("(") {
            AssignedValue::Array(self.elements(start))
        } else {
            AssignedValue::Scalar(self.word())
        };
        Some(Assignment { name, subscript, append, value, span: self.span_from(start) })
    }

    /// A `[subscript]` before an `=`. Bash reads to the `]` whatever is in between, and only then
    /// finds out whether this is an assignment, so one that isn't is refused.
    fn assigned_subscript(&mut self) -> Option<Word> {
        let start = self.at;
        let subscript = self.eat("[").then(|| self.subscript(start))?;
        self.is_bash_only = true;
        if !self.sees("=") && !self.sees("+=") {
            self.refuse("has a [ that may be a subscript or a glob", start);
        }
        Some(subscript)
    }

    fn elements(&mut self, start: usize) -> Vec<(Option<Word>, Word)> {
        let mut elements = Vec::new();
        self.is_bash_only = true;
        let heredocs_pending = !self.heredocs.is_empty();
        while self.skip_lines().is_some() {
            let subscript = self.assigned_subscript();
            if subscript.is_some() && !self.eat("=") {
                self.eat("+=");
            }
            let word = self.word();
            if word.parts.is_empty() && subscript.is_none() {
                break;
            }
            elements.push((subscript, word));
        }
        self.expect(")", start);
        if heredocs_pending || !self.peek().is_none_or(is_metacharacter) {
            self.refuse("has an array that bash may read as text", start);
        }
        elements
    }
}
