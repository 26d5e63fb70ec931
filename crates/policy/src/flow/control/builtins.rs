//! What builtins do to the shell itself. Their flags and effects are specs, like any program's.

use super::walker::{Invocation, Outcome, Walker};
use crate::flow::act::Act;
use crate::flow::expansion::Shell;
use crate::flow::state::{ARGUMENTS, State, Variable};
use crate::lists::shell;
use crate::programs::{Run, Stream};
use crate::text::{self, ANY, Arg, Count};

/// Options of `set` that change nothing about how commands are read.
const PLAIN_SET_LETTERS: &str = "euxvfEThCbo";

impl Walker<'_> {
    /// Gives `None` for a builtin that changes nothing in the shell.
    pub fn builtin(&mut self, act: &Act, call: Invocation, mut state: State) -> Option<Outcome> {
        let (name, args) = act.argv.split_first()?;
        let (reading, stdin, before) = (&act.reading, call.stdin, state.clone());
        let mut expander = self.expander(&mut state, stdin);
        match (&*name.text, reading.runs.first()) {
            ("cd" | "pushd" | "popd", _) => {
                self.change_folder(&name.text, reading.operands.first(), &mut state);
                return Some(Outcome { failed: before, ..Outcome::unknown(state) });
            }
            ("pwd", _) => {
                return Some(Outcome::new(state, Stream::whole(before.lookup("PWD").value)));
            }
            ("eval", Some(Run::Shell(script, _))) => {
                return Some(self.script(script, self.around.dialect, state, stdin));
            }
            ("command" | "builtin", Some(Run::Command { argv, .. })) => {
                let inner = Invocation { argv, outer: Some(act), ..call };
                let outcome = self.deeper(state, |this, state| this.run(inner, state));
                return Some(Outcome { failed: outcome.failed.join(&before), ..outcome });
            }
            (builtin @ ("export" | "declare" | "typeset" | "local" | "readonly"), _) => {
                expander.declare(builtin, act, call.declarations);
                // What a local variable hides comes back when the function returns.
                if !matches!(builtin, "export" | "readonly") && !reading.has_flag(&["-f", "-F"]) {
                    self.note_jump(&before);
                }
            }
            ("read" | "mapfile" | "readarray" | "getopts", _) => expander.read(&name.text, act),
            ("printf", _) => expander.printf(args)?,
            ("test" | "[", _) => expander.test(args),
            ("unset", _) => expander.unset(reading),
            ("let", _) => args.iter().for_each(|expression| expander.evaluate(expression)),
            ("set", _) => self.set(args, &mut state),
            ("shift", _) => {
                let old = state.variable(ARGUMENTS);
                let all = old.elements.as_deref().unwrap_or_default();
                self.budget.spend(all.len() * 2, text::size(all) * 8);
                let shifted = match all.split_first() {
                    Some((first, rest)) if args.is_empty() && first.count == Count::One => {
                        Variable::array(rest.to_vec())
                    }
                    _ => Variable { elements: None, ..old },
                };
                state.set(ARGUMENTS, shifted);
            }
            ("trap" | "alias", _) => {
                for script in deferred_scripts(&name.text, &reading.operands) {
                    self.data.doubt(script.span, "is code that the shell runs later");
                    self.run_later(&script, &state);
                }
            }
            ("exit", _) => {
                state.has_exited |=
                    args.len() < 2 && args.iter().all(|it| it.text.parse::<u8>().is_ok())
            }
            ("return" | "break" | "continue", _) => self.note_jump(&state),
            _ => return None,
        }
        Some(Outcome::unknown(state))
    }

    fn change_folder(&self, builtin: &str, target: Option<&Arg>, state: &mut State) {
        match (builtin, target.map(|target| target.value().text)) {
            ("cd", None) => self.move_to(&state.lookup("HOME").value.text, state),
            ("cd" | "pushd", Some(folder)) if folder != "-" && !folder.starts_with('+') => {
                self.move_to(&folder, state)
            }
            _ if state.earlier_folders.is_empty() => state.move_to(vec![ANY.into()]),
            _ => state.move_to(state.earlier_folders.to_vec()),
        }
    }

    fn set(&mut self, mut rest: &[Arg], state: &mut State) {
        let may_be_option = |word: &Arg| word.hides_flag() || word.text.starts_with(['-', '+']);
        self.budget.spend(rest.len() * 2, text::size(rest) * 8);
        while let Some((word, mut after)) = rest.split_first() {
            if word.text == "--" || !may_be_option(word) {
                let mut all =
                    Variable::array(if word.text == "--" { after } else { rest }.to_vec());
                if word.count != Count::One {
                    all = all.join(&state.variable(ARGUMENTS));
                    if after.iter().any(may_be_option) {
                        self.data
                            .doubt(word.span, "may be empty, and then the next word is an option");
                    }
                }
                return state.set(ARGUMENTS, all);
            }
            let letters = word.text.get(1..).filter(|letters| !letters.is_empty()).unwrap_or("?");
            let names = after.split_off(..letters.matches('o').count().min(after.len()));
            if !letters.chars().all(|c| PLAIN_SET_LETTERS.contains(c))
                || !names.into_iter().flatten().all(|it| shell::PLAIN_SET_NAMES.has(&it.text))
            {
                self.data.doubt(word.span, "may change how bash reads later commands");
            }
            rest = after;
        }
    }
}

/// The code of a trap or an alias.
fn deferred_scripts(builtin: &str, operands: &[Arg]) -> Vec<Arg> {
    let of_alias = |word: &Arg| match word.text.split_once('=') {
        Some((_, script)) => Some(word.derive(script)),
        None => word.known().is_none().then(|| word.clone()),
    };
    match (builtin, operands) {
        ("trap", [action, ..]) if action.is_many() => vec![action.clone()],
        ("trap", [action, _, ..]) if !matches!(&*action.text, "" | "-") => vec![action.clone()],
        ("alias", words) => words.iter().filter_map(of_alias).collect(),
        _ => Vec::new(),
    }
}
