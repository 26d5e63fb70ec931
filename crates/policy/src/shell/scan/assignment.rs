//! `NAME=value`, with subscripts and arrays.

use super::{Repeats, Scanner, is_metacharacter};
use crate::shell::syntax::{Assigned, Assignment, Word};

impl Scanner<'_, '_> {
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
            Assigned::Array(self.elements(start))
        } else {
            Assigned::Scalar(self.word())
        };
        let span = self.span_from(start);
        self.reader.budget.count_nodes(2, span);
        Some(Assignment { name, subscript, append, value, span })
    }

    /// A `[subscript]` before an `=`. Bash reads to the `]` whatever is in between, and only then
    /// finds out whether this is an assignment, so one that isn't is refused.
    fn assigned_subscript(&mut self) -> Option<Word> {
        let start = self.at;
        let subscript = self.eat("[").then(|| self.subscript(start))?;
        self.reader.bash_only_forms += 1;
        if !self.sees("=") && !self.sees("+=") {
            self.refuse("has a [ that may be a subscript or a glob", start);
        }
        Some(subscript)
    }

    fn elements(&mut self, start: usize) -> Vec<(Option<Word>, Word)> {
        let mut elements = Vec::new();
        self.reader.bash_only_forms += 1;
        let heredocs_pending = !self.heredocs.is_empty();
        let mut repeats = Repeats::default();
        while self.skip_lines().and_then(|_| self.next_turn(&mut repeats)).is_some() {
            let subscript = self.assigned_subscript();
            if subscript.is_some() && !self.eat("=") {
                self.eat("+=");
            }
            let word = self.word();
            if word.parts.is_empty() && subscript.is_none() {
                break;
            }
            self.reader.budget.count_nodes(usize::from(subscript.is_some()), word.span);
            elements.push((subscript, word));
        }
        self.expect(")", "a parenthesis", start);
        if heredocs_pending || !self.peek().is_none_or(is_metacharacter) {
            self.refuse("has an array that bash may read as text", start);
        }
        elements
    }
}
