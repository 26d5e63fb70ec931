//! The state that a named shell carries into a command.

use super::environment;
use super::state::{State, Variable};
use crate::effects::Effects;
use crate::lists::{shell, variables};
use crate::programs::Reading;
use crate::surroundings::{ShellState, ShellVariable};
use crate::text::{self, Arg, Value};

#[derive(Clone, Copy, Default)]
pub struct Carried<'s> {
    shell: Option<&'s ShellState>,
    /// A variable or an option may change what any command does.
    pub steers_everything: bool,
}

impl<'s> Carried<'s> {
    /// Gives `state` the variables of `shell`.
    pub fn load(shell: Option<&'s ShellState>, state: &mut State) -> Self {
        let Some(carried) = shell else { return Self::default() };
        let unset = ShellVariable::default();
        let all = carried.variables.iter().chain(carried.unset.iter().map(|name| (name, &unset)));
        let is_plain_option =
            |name: &String| shell::PLAIN_SET_NAMES.has(name) || shell::PLAIN_SHOPT_NAMES.has(name);
        let mut steers_everything = !carried.options.keys().all(is_plain_option);
        for (name, found) in all {
            let variable = variable(name, found);
            let steers = environment::steers(name, &variable.value.text);
            steers_everything |= (steers && !variables::STEER_ONE_TOOL.has(name))
                || found.attributes.contains(['l', 'u']);
            state.set(name, variable);
        }
        if let Some(earlier) = state.own("OLDPWD") {
            state.earlier_folders = [earlier.value.text.clone()].into();
        }
        Self { shell, steers_everything }
    }

    /// The text that defines the function `name`.
    pub fn definition(self, name: &str) -> Option<String> {
        self.shell?
            .functions
            .get(name)
            .map(|text| text::from_outside(&format!("{name} {text}")).into())
    }

    /// Adds what the shell's `PATH` may do to a program that is looked up there.
    pub fn judge_lookup(self, name: &Arg, reading: &mut Reading) {
        let changed =
            |it: &&ShellState| it.variables.contains_key("PATH") || it.unset.contains("PATH");
        let Some(shell) = self.shell.filter(changed) else { return };
        let message = match &shell.added_programs {
            Some(added) if !added.contains(&*name.text) => {
                // Such a program starts helpers by name, and they would get its hosts.
                if added.is_empty() || !reading.effects.has(Effects::NETWORK) {
                    return;
                }
                "may start a program from a folder that an earlier call added to PATH"
            }
            _ => "may be a program from a folder that an earlier call added to PATH",
        };
        reading.doubt(name.span, message);
        reading.is_altered = true;
    }
}

fn variable(name: &str, found: &ShellVariable) -> Variable {
    let has = |letter| found.attributes.contains(letter);
    let mut words = found.values.iter().map(|it| Arg::plain(text::from_outside(it), [0, 0]));
    let plain = if has('a') || has('A') {
        let is_dense = found.keys.iter().enumerate().all(|(at, key)| *key == at.to_string());
        let array = Variable::array(words.collect());
        Variable { elements: array.elements.clone().filter(|_| is_dense && has('a')), ..array }
    } else {
        Variable::of(words.next().map_or_else(Value::default, |word| word.value()))
    };
    Variable {
        is_associative: has('A'),
        may_have_named_keys: has('A'),
        is_exported: has('x') && !variables::ONLY_MARK_A_SHELL.has(name),
        is_integer: has('i'),
        is_readonly: has('r'),
        ..plain
    }
}
