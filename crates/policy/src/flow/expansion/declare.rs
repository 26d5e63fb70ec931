//! The builtins that take the names of variables. Bash evaluates a subscript in such a name.

use std::rc::Rc;

use super::assignment::{MAY_BE_WORDS, scalar_in};
use super::expander::Expander;
use crate::flow::act::Act;
use crate::flow::state::{Assigned, Variable};
use crate::programs::{Reading, Shape};
use crate::shell::syntax::{AssignedValue, Assignment};
use crate::text::{self, ANY, Arg, Count, Value};

impl Expander<'_, '_> {
    pub fn declare(&mut self, builtin: &str, act: &Act, declarations: &[Assignment]) {
        let reading = &act.reading;
        let [functions, prints, indexed, associative, integer, exports, locks] =
            [&["-f", "-F"][..], &["-p"], &["-a"], &["-A"], &["-i"], &["-x"], &["-r"]]
                .map(|it| reading.has_flag(it));
        let (exports, locks) = (exports || builtin == "export", locks || builtin == "readonly");
        let (is_scoped, in_function) =
            (!matches!(builtin, "export" | "readonly"), self.in_function);
        if functions && exports {
            self.doubt(act.span, "hands a function to other shells");
        }
        let may_do_nothing = !reading.has_only_flags(&["-r", "-x", "-a", "-A", "-i"])
            || (builtin == "local" && !in_function);
        let makes_table = associative && !may_do_nothing;
        let with_attributes = |this: &Self, name: &str| {
            let (old, is_new) = (this.state.lookup(name), this.state.own(name).is_none());
            Variable {
                is_array: old.is_array || indexed || associative,
                is_associative: if is_scoped { makes_table && is_new } else { old.is_associative },
                may_have_named_keys: old.may_have_named_keys || associative,
                is_integer: old.is_integer || integer,
                ..old
            }
        };
        // Every value is expanded before any is assigned or exported.
        let (mut declared, budget) = (Vec::new(), self.budget);
        for assignment in declarations {
            let Assignment { name, value, span, .. } = assignment;
            if !budget.spend(4, self.state.weight() * 2) {
                return;
            } else if matches!(value, AssignedValue::Scalar(word) if word.may_expand_braces()) {
                self.doubt(*span, MAY_BE_WORDS);
            }
            let before = self.state.clone();
            self.state.set(name, with_attributes(self, name));
            let variable = self.assigned_variable(assignment);
            self.state.restore(name, &before);
            let is_text = matches!(value, AssignedValue::Scalar(_));
            declared.push((Arg::plain(name, *span), variable, is_text));
        }
        for word in &reading.operands {
            let (name, value) = text::split_value(&word.text);
            let named = word.derive(name.trim_end_matches('+'));
            let Some(variable) = self.variable_name(&named) else { continue };
            let mut old = with_attributes(self, variable);
            let is_new_array = (indexed || associative) && self.state.own(variable).is_none();
            let new = match value {
                Some(value) if variable == name => {
                    scalar_in(&old, word.derive(value).counted(Count::One).value())
                }
                Some(_) => {
                    Variable { assigned: old.assigned, ..scalar_in(&old, word.value().blurred()) }
                }
                None if is_scoped && !prints && in_function => {
                    scalar_in(&old, old.value.join(&Value::default()))
                }
                None if is_scoped && is_new_array => scalar_in(&old, old.value.clone()),
                None => {
                    (old.is_exported, old.is_readonly) =
                        (old.is_exported || exports, old.is_readonly || locks);
                    self.state.set(variable, old);
                    continue;
                }
            };
            declared.push((word.derive(variable), new, value.is_some()));
        }
        for (name, mut variable, is_text) in declared {
            let text = &variable.value.text;
            if is_text
                && variable.is_array
                && (text.contains('(') || text::has_untrusted_hole(text))
            {
                self.doubt(name.span, "is text that bash may read again as an array");
                self.expand_again(&name.derive(text));
            }
            variable.is_exported |= exports;
            if may_do_nothing || ((indexed || associative) && self.state.own(&name.text).is_some())
            {
                variable = variable.join(&self.state.variable(&name.text));
            }
            variable.is_readonly |= locks;
            self.store(&name, variable);
        }
    }

    /// `read` and its kind.
    pub fn read(&mut self, builtin: &str, act: &Act) {
        if act.argv.iter().any(Arg::is_many) {
            let message = "has a word that is known only at run time, and may name a variable";
            self.doubt(act.span, message);
        } else if self.stdin.shape == Shape::Script && builtin != "getopts" {
            self.doubt(act.span, "may swallow part of the script that the shell is reading");
        }
        let arrays = act.reading.flags.iter().filter(|flag| flag.name == "-a");
        let arrays = arrays.filter_map(|flag| Some(Arg::plain(flag.value.as_ref()?, flag.span)));
        let names: Vec<Arg> = act.reading.operands.iter().cloned().chain(arrays).collect();
        let names = if builtin == "getopts" { names.get(1..2).unwrap_or_default() } else { &names };
        let (line, is_list) =
            (self.stdin.value.blurred(), builtin != "read" || act.reading.has_flag(&["-a"]));
        for name in names {
            self.assign_named(name, line.clone());
            if let Some(variable) = self.state.own(&name.text).filter(|_| is_list).cloned() {
                self.state.set(&name.text, Variable { is_array: builtin != "getopts", ..variable });
            }
        }
        // If an empty value vanishes, its flag takes the next word and the one after is a name.
        let shifted = act.argv.iter().skip_while(|arg| arg.count == Count::One).skip(2);
        shifted
            .filter(may_hold_subscript)
            .for_each(|arg| self.doubt(arg.span, "may name a variable"));
    }

    /// Gives `None` if it only prints.
    pub fn printf(&mut self, args: &[Arg]) -> Option<()> {
        let (first, rest) = args.split_first()?;
        let (name, rest) = match first.text.strip_prefix("-v") {
            Some("") => rest.split_first().map(|(name, rest)| (Some(name.clone()), rest))?,
            Some(name) => (Some(first.derive(name)), rest),
            None => (None, args),
        };
        let words =
            if rest.first().is_some_and(|word| word.text == "--") { rest.get(1..)? } else { rest };
        // `%n` also assigns, to the variable that its argument names.
        let is_modifier = |c: char| !c.is_ascii_alphabetic() || "hjlLtz".contains(c);
        let is_count = |after: &str| after.trim_start_matches(is_modifier).starts_with('n');
        let assigns_count = |format: &str| {
            words.len() > 1
                && (text::has_untrusted_hole(format) || format.split('%').skip(1).any(is_count))
        };
        let may_assign = |format: &&Arg| {
            let is_flag = format.hides_flag()
                || (format.text.starts_with('-') && (name.is_some() || format.known().is_none()))
                || format.count != Count::One && words.len() > 1;
            (is_flag && words.len() == rest.len() && (words.len() > 1 || format.is_many()))
                || assigns_count(&format.text)
        };
        if let Some(format) = words.first().filter(may_assign) {
            self.doubt(format.span, "is a format that may assign to a variable");
        }
        let downloaded = rest.iter().any(|arg| arg.downloaded);
        self.assign_named(&name?, Value { text: ANY.into(), downloaded });
        Some(())
    }

    /// `test -v NAME` evaluates a subscript in the name.
    pub fn test(&mut self, args: &[Arg]) {
        for (at, arg) in args.iter().enumerate().filter(|(_, arg)| arg.could_be("-v")) {
            // The words in between may vanish.
            let after = args.get(at + 1..).unwrap_or_default();
            let reach = after.iter().take_while(|next| next.count != Count::One).count() + 1;
            if !self.budget.spend(reach, 0) {
                return;
            } else if arg.is_many() {
                let message = "is known only at run time, and may make bash evaluate a subscript";
                self.doubt(arg.span, message);
            } else if let Some(name) = after.iter().take(reach).find(may_hold_subscript) {
                self.variable_name(name);
            }
        }
    }

    pub fn unset(&mut self, reading: &Reading) {
        let (in_function, is_plain) = (self.in_function, !reading.has_flag(&["-f", "-n"]));
        for word in &reading.operands {
            if self.state.functions.contains_key(&*word.text) {
                let function = Rc::make_mut(&mut self.state.functions).get_mut(&*word.text);
                function.into_iter().for_each(|function| function.is_certain = false);
            }
            let Some(name) = self.variable_name(word) else { continue };
            let (old, is_whole) = (self.state.lookup(name), name == word.text);
            let is_special =
                matches!(name, "PATH" | "HOME") || old.is_readonly || in_function || !is_whole;
            let variable = if in_function {
                // This may uncover the variable of a caller, or the one that was inherited.
                let (value, assigned) = (old.value.blurred(), Assigned::Sometimes);
                Variable { assigned, value, elements: None, is_associative: false, ..old }
            } else if is_whole && is_plain {
                Variable::default()
            } else {
                let is_associative = old.is_associative && !is_whole;
                Variable { is_associative, ..old.join(&Variable::default()) }
            };
            if is_special {
                self.store(&word.derive(name), variable);
            } else if name == "IFS" && variable == Variable::default() {
                self.state.forget(name);
            } else {
                self.state.set(name, variable);
            }
        }
    }
}

fn may_hold_subscript(name: &&Arg) -> bool {
    name.text.contains('[') || text::has_untrusted_hole(&name.text)
}
