//! What builtins do to the shell itself. Their flags and effects are specs, like any program's.

mod names;

use crate::flow::command::Invocation;
use crate::flow::state::{ARGUMENTS, State, Variable};
use crate::flow::{Act, Flow, Outcome};
use crate::programs::{Reading, Run, Stream};
use crate::text::{self, ANY, Arg, Count};

const BUILTINS: [&str; 36] = [
    "cd",
    "pushd",
    "popd",
    "pwd",
    "echo",
    "printf",
    "test",
    "[",
    "true",
    "false",
    ":",
    "export",
    "declare",
    "typeset",
    "local",
    "readonly",
    "unset",
    "read",
    "mapfile",
    "readarray",
    "getopts",
    "let",
    "set",
    "shift",
    "eval",
    "trap",
    "alias",
    "command",
    "builtin",
    "exec",
    "exit",
    "return",
    "break",
    "continue",
    "type",
    "shopt",
];

/// Options of `set` that change nothing about how commands are read.
const PLAIN_SET_LETTERS: &str = "euxvfEThCbo";
const PLAIN_SET_NAMES: [&str; 10] = [
    "errexit",
    "nounset",
    "xtrace",
    "verbose",
    "noglob",
    "pipefail",
    "errtrace",
    "functrace",
    "noclobber",
    "hashall",
];

pub fn is_builtin(name: &str) -> bool {
    BUILTINS.contains(&name)
}

impl Flow<'_> {
    /// Gives `None` for a builtin that changes nothing in the shell.
    pub(super) fn builtin(
        &mut self,
        act: &Act,
        invocation: Invocation,
        before: &State,
    ) -> Option<Outcome> {
        let Invocation { argv, stdin, .. } = invocation;
        let (name, args) = argv.split_first()?;
        let reading = &act.reading;
        let mut state = before.clone();
        match name.text.as_str() {
            "cd" | "pushd" | "popd" => {
                self.change_folder(&name.text, reading, &mut state);
                return Some(Outcome { failed: before.clone(), ..Outcome::unknown(state) });
            }
            "pwd" => {
                return Some(Outcome::new(state, Stream::whole(self.lookup("PWD", before).value)));
            }
            "eval" => {
                let Some(Run::Shell(script, _)) = reading.runs.first() else { return None };
                return Some(self.script(script, self.shell, state, stdin));
            }
            "command" | "builtin" => {
                let Some(Run::Command { argv, .. }) = reading.runs.first() else { return None };
                let inner = Invocation { argv, outer: Some(act), ..invocation };
                let outcome = self.deeper(state, |flow, state| flow.run(inner, state));
                return Some(Outcome { failed: outcome.failed.join(before), ..outcome });
            }
            "export" | "declare" | "typeset" | "local" | "readonly" => {
                self.declare(&name.text, reading, invocation, &mut state)
            }
            "read" | "mapfile" | "readarray" | "getopts" => {
                self.read_into(&name.text, act, stdin, &mut state)
            }
            "printf" => self.printf(args, &mut state)?,
            "test" | "[" => self.test(args, &mut state),
            "unset" => self.unset(reading, &mut state),
            "let" => args.iter().for_each(|expression| self.evaluate(expression, &mut state)),
            "set" => self.set(args, &mut state),
            "shift" => {
                let old = state.variable(ARGUMENTS);
                let all = old.elements.as_deref().unwrap_or_default();
                self.spend(all.len(), text::size(all), act.span);
                let exact = old
                    .elements
                    .as_deref()
                    .and_then(<[Arg]>::split_first)
                    .filter(|(first, _)| args.is_empty() && first.count == Count::One);
                state.set(
                    ARGUMENTS,
                    exact.map_or(Variable { elements: None, ..old.clone() }, |(_, rest)| {
                        Variable::array(rest.to_vec())
                    }),
                );
            }
            "trap" | "alias" => self.deferred_scripts(&name.text, reading, &state),
            "exit" => {
                state.has_exited |= args.len() < 2
                    && args
                        .iter()
                        .all(|arg| arg.known().is_some_and(|code| code.parse::<u8>().is_ok()))
            }
            "return" | "break" | "continue" => self.control.note_jump(&state),
            _ => return None,
        }
        Some(Outcome::unknown(state))
    }

    fn change_folder(&mut self, builtin: &str, reading: &Reading, state: &mut State) {
        let mut earlier = state.earlier_folders.to_vec();
        let target = reading.operands.first().map(|target| target.value().text);
        let folders = match (builtin, target.as_deref()) {
            ("cd", None) => state.resolve(&self.lookup("HOME", state).value.text),
            ("cd" | "pushd", Some(folder)) if folder != "-" && !folder.starts_with('+') => {
                state.resolve(folder)
            }
            _ => {
                earlier.extend(earlier.is_empty().then(|| ANY.to_string()));
                earlier
            }
        };
        state.move_to(folders);
    }

    fn set(&mut self, args: &[Arg], state: &mut State) {
        let mut rest = args;
        while let Some((word, mut after)) = rest.split_first() {
            if word.text == "--" || !(word.text.starts_with(['-', '+']) || word.hides_flag()) {
                let arguments =
                    Variable::array(if word.text == "--" { after } else { rest }.to_vec());
                let is_sure = word.count == Count::One;
                if !is_sure
                    && after
                        .iter()
                        .any(|word| word.hides_flag() || word.text.starts_with(['-', '+']))
                {
                    self.doubt(word.span, "may be empty, and then the next word is an option");
                }
                return state.set(
                    ARGUMENTS,
                    if is_sure { arguments } else { arguments.join(&state.variable(ARGUMENTS)) },
                );
            }
            let letters = word.text.get(1..).filter(|letters| !letters.is_empty()).unwrap_or("?");
            let names = after
                .split_off(..letters.matches('o').count().min(after.len()))
                .unwrap_or_default();
            if !letters.chars().all(|c| PLAIN_SET_LETTERS.contains(c))
                || !names.iter().all(|name| PLAIN_SET_NAMES.contains(&&*name.text))
            {
                self.doubt(word.span, "may change how bash reads later commands");
            }
            rest = after;
        }
    }

    /// A trap or an alias runs at a time that can't be told. It is read for what it shows.
    fn deferred_scripts(&mut self, builtin: &str, reading: &Reading, state: &State) {
        let scripts: Vec<Arg> = match (builtin, reading.operands.as_slice()) {
            ("trap", [action, ..]) if action.is_many() => vec![action.clone()],
            ("trap", [action, _, ..]) if !matches!(&*action.text, "" | "-") => vec![action.clone()],
            ("alias", words) => {
                let script = |word: &Arg| {
                    word.text
                        .split_once('=')
                        .map(|(_, script)| word.derive(script))
                        .or(word.known().is_none().then(|| word.clone()))
                };
                words.iter().filter_map(script).collect()
            }
            _ => Vec::new(),
        };
        for script in scripts {
            self.doubt(script.span, "is code that the shell runs later");
            self.apart(|flow| {
                flow.script(&script, flow.shell, state.clone(), &Stream::unknown(false))
            });
        }
    }
}
