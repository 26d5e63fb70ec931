//! The builtins that take the names of variables. Bash evaluates a subscript in such a name.

use std::rc::Rc;

use crate::flow::command::Invocation;
use crate::flow::state::{State, Variable};
use crate::flow::variables::scalar_in;
use crate::flow::{Act, Flow};
use crate::programs::{Reading, Shape, Stream};
use crate::shell::syntax::Assigned;
use crate::text::{self, ANY, Arg, Count, Value};

impl Flow<'_> {
    pub(super) fn declare(
        &mut self,
        builtin: &str,
        reading: &Reading,
        invocation: Invocation,
        state: &mut State,
    ) {
        let has = |flag: &str| reading.has_flag(&[flag]);
        let is_scoped = matches!(builtin, "declare" | "typeset" | "local");
        let words = invocation.declarations.len() + reading.operands.len();
        // The flags are looked through for each name.
        if !self.spend(0, words.saturating_mul(reading.flags.len() * 16), invocation.span) {
            return;
        }
        if has("-f") || has("-F") {
            if builtin == "export" || has("-x") {
                self.doubt(invocation.span, "hands a function to other shells");
            }
        } else if is_scoped {
            // What a local variable hides comes back when the function returns.
            self.control.note_jump(state);
        }
        let may_do_nothing = !reading.has_only_flags(&["-r", "-x", "-a", "-A", "-i"])
            || (builtin == "local" && !self.control.in_function());
        let with_attributes = |old: Variable, is_new: bool| Variable {
            is_array: old.is_array || has("-a") || has("-A"),
            is_associative: (old.is_associative && !is_scoped)
                || (has("-A") && is_new && is_scoped && !may_do_nothing),
            may_have_named_keys: old.may_have_named_keys || has("-A"),
            is_exported: old.is_exported || builtin == "export" || has("-x"),
            is_integer: old.is_integer || has("-i"),
            ..old
        };
        // Every value is expanded before any is assigned.
        let mut declared = Vec::new();
        for assignment in invocation.declarations {
            if self.reader.budget.is_spent() {
                return;
            }
            let name = Arg::new(Value::new(&assignment.name), assignment.span);
            if matches!(&assignment.value, Assigned::Scalar(word) if word.may_expand_braces()) {
                self.doubt(assignment.span, "has braces that may turn it into several words");
            }
            let mut prepared = state.clone();
            let old = self.lookup(&name.text, state);
            let new = with_attributes(old.clone(), state.own(&name.text).is_none());
            let is_exported = new.is_exported;
            // Its substitutions run before it is exported.
            prepared.set(&name.text, Variable { is_exported: old.is_exported, ..new });
            let variable = Variable {
                is_exported,
                ..self.assigned_variable(assignment, &mut prepared, invocation.stdin)
            };
            prepared.restore(&name.text, state);
            *state = prepared;
            declared.push((name, variable, matches!(assignment.value, Assigned::Scalar(_))));
        }
        for word in &reading.operands {
            let (name, value) = word
                .text
                .split_once('=')
                .map_or((&*word.text, None), |(name, value)| (name, Some(value)));
            let named = word.derive(name.trim_end_matches('+'));
            let Some(variable) = self.variable_name(&named, state) else { continue };
            let old = with_attributes(self.lookup(variable, state), state.own(variable).is_none());
            let value = match value {
                Some(value) if variable == name => {
                    Value { text: value.to_owned(), downloaded: word.downloaded }
                }
                Some(_) => word.value().blurred(),
                None if is_scoped && !has("-p") && self.control.in_function() => {
                    old.value.join(&Value::default())
                }
                None if is_scoped && (has("-a") || has("-A")) && state.own(variable).is_none() => {
                    old.value.clone()
                }
                None => {
                    state.set(
                        variable,
                        Variable {
                            is_readonly: old.is_readonly || builtin == "readonly" || has("-r"),
                            ..old
                        },
                    );
                    continue;
                }
            };
            declared.push((word.derive(variable), scalar_in(&old, value), word.text.contains('=')));
        }
        for (name, mut variable, is_text) in declared {
            let text = &variable.value.text;
            if is_text
                && variable.is_array
                && (text.contains('(') || text::has_untrusted_hole(text))
            {
                self.doubt(name.span, "is text that bash may read again as an array");
                self.expand_again(&name.derive(text), state);
            }
            if may_do_nothing || ((has("-a") || has("-A")) && state.own(&name.text).is_some()) {
                variable = variable.join(&state.variable(&name.text));
            }
            variable.is_readonly |= builtin == "readonly" || has("-r");
            self.store(&name, variable, state);
        }
    }

    pub(super) fn read_into(
        &mut self,
        builtin: &str,
        act: &Act,
        stdin: &Stream,
        state: &mut State,
    ) {
        if act.argv.iter().any(|arg| arg.count != Count::One && arg.count != Count::AtMostOne) {
            self.doubt(
                act.span,
                "has a word that is known only at run time, and may name a variable",
            );
        } else if stdin.shape == Shape::Script && builtin != "getopts" {
            self.doubt(act.span, "may swallow part of the script that the shell is reading");
        }
        let reading = &act.reading;
        let array = reading
            .flags
            .iter()
            .filter(|flag| flag.name == "-a")
            .filter_map(|flag| Some(Arg::new(Value::new(flag.value.as_ref()?), flag.span)));
        let names: Vec<Arg> = reading.operands.iter().cloned().chain(array).collect();
        let names = if builtin == "getopts" { names.get(1..2).unwrap_or_default() } else { &names };
        let line = stdin.value.blurred();
        for name in names {
            self.assign_named(name, line.clone(), state);
            if let Some(variable) =
                state.own(&name.text).filter(|_| builtin != "read" || reading.has_flag(&["-a"]))
            {
                state.set(
                    &name.text,
                    Variable { is_array: builtin != "getopts", ..variable.clone() },
                );
            }
        }
        // If an empty value vanishes, its flag takes the next word and the one after is a name.
        for shifted in act
            .argv
            .iter()
            .skip_while(|arg| arg.count == Count::One)
            .skip(2)
            .filter(|arg| arg.text.contains('[') || text::has_untrusted_hole(&arg.text))
        {
            self.doubt(shifted.span, "may name a variable");
        }
    }

    /// Gives `None` if it only prints.
    pub(super) fn printf(&mut self, args: &[Arg], state: &mut State) -> Option<()> {
        let (first, rest) = args.split_first()?;
        let (name, rest) = match first.text.strip_prefix("-v") {
            Some("") => rest.split_first().map(|(name, rest)| (Some(name.clone()), rest))?,
            Some(name) => (Some(first.derive(name)), rest),
            None => (None, args),
        };
        let words =
            if rest.first().is_some_and(|word| word.text == "--") { rest.get(1..)? } else { rest };
        // `%n` also assigns, to the variable that its argument names.
        let assigns_count = |format: &Arg| {
            let directive = |after: &str| {
                after
                    .trim_start_matches(|c: char| !c.is_ascii_alphabetic() || "hjlLtz".contains(c))
                    .starts_with('n')
            };
            words.len() > 1
                && (text::has_untrusted_hole(&format.text)
                    || format.text.split('%').skip(1).any(directive))
        };
        let may_assign = |format: &&Arg| {
            let is_flag = format.hides_flag()
                || (format.text.starts_with('-') && (name.is_some() || format.known().is_none()))
                || format.count != Count::One && words.len() > 1;
            (is_flag && words.len() == rest.len() && (words.len() > 1 || format.is_many()))
                || assigns_count(format)
        };
        if let Some(format) = words.first().filter(may_assign) {
            self.doubt(format.span, "is a format that may assign to a variable");
        }
        let downloaded = rest.iter().any(|arg| arg.downloaded);
        self.assign_named(&name?, Value { text: ANY.into(), downloaded }, state);
        Some(())
    }

    /// `test -v NAME` evaluates a subscript in the name.
    pub(super) fn test(&mut self, args: &[Arg], state: &mut State) {
        for (at, arg) in args.iter().enumerate().filter(|(_, arg)| arg.could_be("-v")) {
            let may_hold_subscript =
                |name: &&Arg| name.text.contains('[') || text::has_untrusted_hole(&name.text);
            // The words in between may vanish.
            let after = args.get(at + 1..).unwrap_or_default();
            let reach = || {
                let sure = after.iter().position(|next| next.count == Count::One);
                sure.map_or(after.len(), |at| at + 1)
            };
            if arg.is_many() {
                self.doubt(
                    arg.span,
                    "is known only at run time, and may make bash evaluate a subscript",
                );
            } else if let Some(name) = after.iter().take(reach()).find(may_hold_subscript) {
                self.variable_name(name, state);
            }
        }
    }

    pub(super) fn unset(&mut self, reading: &Reading, state: &mut State) {
        for word in &reading.operands {
            if let Some(function) = state
                .functions
                .contains_key(&word.text)
                .then(|| Rc::make_mut(&mut state.functions).get_mut(&word.text))
                .flatten()
            {
                function.is_certain = false;
            }
            let Some(name) = self.variable_name(word, state) else { continue };
            let old = self.lookup(name, state);
            let variable = if self.control.in_function() {
                // This may uncover the variable of a caller.
                Variable {
                    value: old.value.blurred(),
                    elements: None,
                    is_associative: false,
                    ..old
                }
            } else if name == word.text && !reading.has_flag(&["-f", "-n"]) {
                Variable::default()
            } else {
                Variable {
                    is_associative: old.is_associative && name != word.text,
                    ..old.join(&Variable::default())
                }
            };
            if name == "PATH"
                || name == "HOME"
                || old.is_readonly
                || self.control.in_function()
                || name != word.text
            {
                self.store(&word.derive(name), variable, state);
            } else if name == "IFS" && variable == Variable::default() {
                state.restore(name, &State::new(""));
            } else {
                state.set(name, variable);
            }
        }
    }
}
