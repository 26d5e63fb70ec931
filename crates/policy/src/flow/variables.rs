//! Assignments, in all their forms. Each ends in [`Flow::store`].

use super::state::{State, Variable};
use super::{Act, Flow, environment};
use crate::programs::{Reading, Stream};
use crate::shell::syntax::{Assigned, Assignment};
use crate::text::{self, Arg, NUMBER, Value};

impl State {
    pub(super) fn export(&mut self, name: &str) {
        if let Some(variable) = self.own(name) {
            self.set(name, Variable { is_exported: true, ..variable.clone() });
        }
    }
}

impl Flow<'_> {
    /// Performs `assignment`, and says whether its value was downloaded.
    pub(super) fn assignment(
        &mut self,
        assignment: &Assignment,
        state: &mut State,
        stdin: &Stream,
    ) -> bool {
        let variable = self.assigned_variable(assignment, state, stdin);
        let downloaded = variable.value.downloaded;
        self.store(&Arg::new(Value::new(&assignment.name), assignment.span), variable, state);
        downloaded
    }

    /// What the variable would hold after `assignment`.
    pub(super) fn assigned_variable(
        &mut self,
        assignment: &Assignment,
        state: &mut State,
        stdin: &Stream,
    ) -> Variable {
        let Assignment { name, subscript, append, value, .. } = assignment;
        if !self.spend_on(state, assignment.span) {
            return Variable::default();
        }
        if let Some(subscript) = subscript {
            self.subscript(name, subscript, state, stdin);
        }
        match value {
            Assigned::Scalar(word) => {
                let mut value = self.expand_value(word, state, stdin);
                let old = self.lookup(name, state);
                if *append {
                    value = Value {
                        text: format!("{}{}", old.value.text, value.text),
                        downloaded: old.value.downloaded || value.downloaded,
                    };
                }
                self.mention(&[Arg::new(value.clone(), word.span)], state);
                let value = self.unless_grown(value, assignment.span);
                if subscript.is_some() { element_of(&old, &value) } else { scalar_in(&old, value) }
            }
            Assigned::Array(elements) => {
                let mut words = Vec::new();
                let mut is_listed = true;
                for (subscript, word) in elements {
                    match subscript {
                        Some(subscript) => {
                            // Here bash expands the subscript twice, even for an associative array.
                            let key = self.subscript(name, subscript, state, stdin);
                            if key.text.contains(['$', '`']) || text::has_untrusted_hole(&key.text)
                            {
                                self.doubt(
                                    subscript.span,
                                    "is a subscript that may hide a command",
                                );
                            }
                            words.push(Arg::new(self.expand_value(word, state, stdin), word.span));
                            if word.may_expand_braces() {
                                self.doubt(
                                    word.span,
                                    "has braces that may turn it into several words",
                                );
                            }
                            is_listed = false;
                        }
                        None => words.extend(self.expand_words(
                            std::slice::from_ref(word),
                            state,
                            stdin,
                        )),
                    }
                }
                self.mention(&words, state);
                let old = self.lookup(name, state);
                if *append {
                    is_listed &= old.elements.is_some();
                    let earlier = old.words(&Arg::new(Value::default(), assignment.span));
                    self.spend(earlier.len(), text::size(&earlier), assignment.span);
                    words.splice(..0, earlier);
                }
                let Variable { value, elements, .. } = Variable::array(words);
                // A subscript may have assigned to the array too.
                let value = if is_listed { value } else { value.join(&old.value) };
                Variable {
                    value,
                    elements: elements.filter(|_| is_listed && !old.may_have_named_keys),
                    is_array: true,
                    ..old
                }
            }
        }
    }

    /// Assigns to the variable or element that the text of `name` names, as `read` does.
    pub(super) fn assign_named(&mut self, name: &Arg, value: Value, state: &mut State) {
        match self.variable_name(name, state) {
            Some(variable) if variable == name.text => {
                self.store(name, scalar_in(&state.variable(variable), value), state)
            }
            Some(array) => {
                self.store(&name.derive(array), element_of(&state.variable(array), &value), state)
            }
            None => {}
        }
    }

    /// An assignment that may not happen, or may be to any one element.
    pub(super) fn assign_element(&mut self, name: &Arg, value: Value, state: &mut State) {
        let old = self.lookup(&name.text, state);
        self.store(name, Variable { is_array: old.is_array, ..element_of(&old, &value) }, state);
    }

    /// The variable that the text of `name` refers to. Bash evaluates a subscript in it.
    pub(super) fn variable_name<'n>(
        &mut self,
        name: &'n Arg,
        state: &mut State,
    ) -> Option<&'n str> {
        let (variable, subscript) = name
            .text
            .split_once('[')
            .map_or((&*name.text, None), |(variable, rest)| (variable, Some(rest)));
        if !text::is_identifier(variable) || name.is_many() {
            if name.known().is_none() || subscript.is_some() || name.text.contains('%') {
                self.doubt(name.span, "names a variable that is known only at run time");
            }
            return None;
        }
        if let Some(subscript) = subscript {
            self.evaluate(&name.derive(subscript), state);
        }
        Some(variable)
    }

    pub(super) fn store(&mut self, name: &Arg, mut variable: Variable, state: &mut State) {
        if !self.spend_on(state, name.span) || !self.spend(0, variable.value.text.len(), name.span)
        {
            return;
        }
        let old = state.variable(&name.text);
        if variable.is_integer && !variable.value.text.chars().eq([NUMBER]) {
            let expression = Arg::new(variable.value.clone(), name.span);
            self.evaluate(&expression, state);
            (variable.value, variable.elements) = (Value::new(NUMBER), None);
        }
        if old.is_readonly || environment::is_kept_by_bash(&name.text) {
            self.control.note_possible_error(state);
            variable = variable.join(&old);
        }
        let mut reading = Reading::default();
        if environment::steers(&name.text, &variable.value.text)
            || (matches!(&*name.text, "PATH" | "IFS") && variable.is_array)
        {
            reading.doubt(name.span, "changes what later commands run");
        }
        self.report(&Act { span: name.span, reading, sets: Some(&name.text), ..Act::default() });
        if environment::holds_command(&name.text) {
            let script = Arg::new(variable.value.clone(), name.span);
            if environment::steers(&name.text, &script.text) {
                self.apart(|flow| {
                    flow.deeper(state.clone(), |flow, state| {
                        flow.script(&script, flow.shell, state, &Stream::unknown(false))
                    })
                });
            }
        } else if name.text == "PS4" {
            self.expand_again(&name.derive(&variable.value.text), state);
        }
        if !self.is_unused(&name.text, state) {
            state.set(&name.text, variable);
        }
    }
}

/// `old` after `name=value`, which on an array sets only the first element.
pub fn scalar_in(old: &Variable, value: Value) -> Variable {
    if old.is_array { element_of(old, &value) } else { Variable { value, ..old.clone() } }
}

/// `old` after one of its elements is set.
fn element_of(old: &Variable, value: &Value) -> Variable {
    Variable { value: old.value.join(value), elements: None, is_array: true, ..old.clone() }
}
