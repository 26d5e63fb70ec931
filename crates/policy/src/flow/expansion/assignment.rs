//! Assignments, in all their forms. Each ends in [`Expander::store`].

use std::slice;

use super::expander::Expander;
use crate::flow::act::Act;
use crate::flow::environment;
use crate::flow::state::{Assigned, Variable};
use crate::programs::Reading;
use crate::shell::syntax::{AssignedValue, Assignment, Element};
use crate::text::{self, Arg, Count, NUMBER, Value};

pub const MAY_BE_WORDS: &str = "has braces that may turn it into several words";

impl Expander<'_, '_> {
    /// Performs `assignment`, and says whether its value was downloaded.
    pub fn assign(&mut self, assignment: &Assignment) -> bool {
        let variable = self.assigned_variable(assignment);
        let downloaded = variable.value.downloaded;
        self.store(&Arg::plain(&assignment.name, assignment.span), variable);
        downloaded
    }

    /// What the variable would hold after `assignment`.
    pub(super) fn assigned_variable(&mut self, assignment: &Assignment) -> Variable {
        let Assignment { name, subscript, append, value, .. } = assignment;
        subscript.iter().for_each(|subscript| drop(self.subscript(name, subscript)));
        let word = match value {
            AssignedValue::Scalar(word) => word,
            AssignedValue::Array(elements) => return self.assigned_array(assignment, elements),
        };
        let (given, old) = (self.value(word), self.state.lookup(name));
        let mut value = if *append { old.value.clone() } else { Value::default() };
        value.append(&given);
        // Dash takes `x+=a` for a command, and leaves `x` as it is.
        if *append && !self.is_bash {
            value = value.join(&old.value);
        }
        self.shell.data().mention(&[Arg::new(value.clone(), word.span)], self.state);
        let new =
            if subscript.is_some() { element_of(&old, &value) } else { scalar_in(&old, value) };
        Variable { assigned: if *append { old.assigned } else { new.assigned }, ..new }
    }

    fn assigned_array(&mut self, assignment: &Assignment, elements: &[Element]) -> Variable {
        let Assignment { name, append, span, .. } = assignment;
        // It may be an array already, which a program in one of its elements doesn't inherit.
        if let Some(old) = self.state.own(name).filter(|it| it.is_exported && !it.is_array) {
            let value = old.value.join(&Value::new(text::HOST));
            self.state.set(name, Variable { value, ..old.clone() });
        }
        let (mut words, mut is_listed) = (Vec::new(), true);
        for (subscript, word) in elements {
            let Some(subscript) = subscript else {
                words.extend(self.words(slice::from_ref(word)));
                continue;
            };
            // Here bash expands the subscript twice, even for an associative array.
            let key = self.subscript(name, subscript).text;
            if key.contains(['$', '`']) || text::has_untrusted_hole(&key) {
                self.doubt(subscript.span, "is a subscript that may hide a command");
            }
            words.push(Arg::new(self.value(word), word.span));
            if word.may_expand_braces() {
                self.doubt(word.span, MAY_BE_WORDS);
            }
            is_listed = false;
        }
        self.shell.data().mention(&words, self.state);
        let old = self.state.lookup(name);
        if *append {
            is_listed &= old.elements.is_some();
            words.splice(..0, old.words(*span));
        }
        self.budget.spend(words.len() * 2, text::size(&words) * 8);
        let Variable { value, elements, .. } = Variable::array(words);
        // A subscript may have assigned to the array too.
        let value = if is_listed { value } else { value.join(&old.value) };
        let elements = elements.filter(|_| is_listed && !old.may_have_named_keys);
        let assigned = if *append { old.assigned } else { Assigned::Always };
        Variable { assigned, value, elements, is_array: true, ..old }
    }

    /// Assigns to the variable or element that the text of `name` names, as `read` does.
    pub fn assign_named(&mut self, name: &Arg, value: Value) {
        let Some(variable) = self.variable_name(name) else { return };
        let old = self.state.variable(variable);
        let new =
            if variable == name.text { scalar_in(&old, value) } else { element_of(&old, &value) };
        self.store(&name.derive(variable), new);
    }

    /// An assignment that may not happen, or may be to any one element.
    pub(super) fn assign_element(&mut self, name: &Arg, value: &Value) {
        let old = self.state.lookup(&name.text);
        self.store(name, Variable { is_array: old.is_array, ..element_of(&old, value) });
    }

    /// A `NAME=value` word of `env`.
    pub fn assign_word(&mut self, word: &Arg) {
        let (name, value) = word.text.split_once('=').unwrap_or_default();
        if word.count == Count::Split || !text::is_known(name) {
            self.doubt(word.span, "is known only at run time, and may set any variable");
        }
        let value = Value { text: value.to_owned(), downloaded: word.downloaded };
        self.store(&word.derive(name), Variable { is_exported: true, ..Variable::of(value) });
    }

    /// The variable that the text of `name` refers to. Bash evaluates a subscript in it.
    pub(super) fn variable_name<'n>(&mut self, name: &'n Arg) -> Option<&'n str> {
        let (variable, subscript) = name.text.split_once('[').unzip();
        let variable = variable.unwrap_or(&name.text);
        if !text::is_identifier(variable) || name.is_many() {
            if name.known().is_none() || subscript.is_some() || name.text.contains('%') {
                self.doubt(name.span, "names a variable that is known only at run time");
            }
            return None;
        }
        subscript.iter().for_each(|subscript| self.evaluate(&name.derive(*subscript)));
        Some(variable).filter(|_| self.budget.spend(2, self.state.weight()))
    }

    pub(super) fn store(&mut self, name: &Arg, mut variable: Variable) {
        let bytes = (name.text.len() + variable.value.text.len()) * 4;
        if !self.budget.spend(12, self.state.weight() + bytes) {
            return;
        }
        let old = self.state.variable(&name.text);
        if variable.is_integer && !text::is_only(&variable.value.text, NUMBER) {
            self.evaluate(&Arg::new(variable.value.clone(), name.span));
            (variable.value, variable.elements) = (Value::new(NUMBER), None);
        }
        if old.is_readonly || environment::is_kept_by_bash(&name.text) {
            self.shell.note_possible_error(self.state);
            variable = variable.join(&old);
        }
        let mut act = Act { sets: Some(&name.text), ..Act::new(name.span, Reading::default()) };
        let steers = environment::steers(&name.text, &variable.value.text);
        if steers || (matches!(&*name.text, "PATH" | "IFS") && variable.is_array) {
            act.reading.doubt(name.span, "changes what later commands run");
        }
        self.shell.data().report(&act);
        if steers && environment::holds_command(&name.text) {
            self.shell.run_later(&Arg::new(variable.value.clone(), name.span), self.state);
        } else if name.text == "PS4" {
            self.expand_again(&name.derive(&variable.value.text));
        }
        self.state.set(&name.text, variable);
    }
}

/// `old` after `name=value`, which on an array sets only the first element.
pub fn scalar_in(old: &Variable, value: Value) -> Variable {
    let scalar = |value| Variable { assigned: Assigned::Always, value, ..old.clone() };
    if old.is_array { element_of(old, &value) } else { scalar(value) }
}

/// `old` after one of its elements is set.
fn element_of(old: &Variable, value: &Value) -> Variable {
    let assigned = if old.assigned == Assigned::Never { Assigned::Sometimes } else { old.assigned };
    let value = old.value.join(value);
    Variable { assigned, value, elements: None, is_array: true, ..old.clone() }
}
