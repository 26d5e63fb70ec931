//! Running a builtin or a program, and whatever that runs in turn.

use super::command::Invocation;
use super::script::Dialect;
use super::state::{ARGUMENTS, State, Variable};
use super::{Act, Flow, Outcome, builtins, environment};
use crate::config::Fact;
use crate::effects::Effects;
use crate::programs::{self, Access, Reading, Role, Run, Shape, Stream};
use crate::text::{self, Arg, Value};

/// These never read standard input.
const IGNORE_INPUT: [&str; 16] = [
    "ls", "git", "pwd", "date", "find", "du", "df", "stat", "which", "whoami", "id", "uname",
    "mkdir", "touch", "sleep", "ps",
];

/// A word that starts with a dash may be kept as this many flags.
const MAX_FLAGS_IN_WORD: usize = 9;

impl<'f> Flow<'f> {
    pub(super) fn run(&mut self, invocation: Invocation, state: State) -> Outcome {
        let Invocation { argv, span, stdin, outer, .. } = invocation;
        let Some((name, args)) = argv.split_first().filter(|_| self.admits(invocation, &state))
        else {
            return Outcome::unknown(state);
        };
        let is_builtin = builtins::is_builtin(&name.text);
        let mut reading = self.read_program(name, args, stdin);
        self.spend(0, reading.derived.bytes(), span);
        if !is_builtin {
            self.check_surroundings(name, &mut reading, &state, stdin);
        }
        let mut inside = state.clone();
        for folder in &reading.folders {
            let bytes = inside.folders.iter().map(String::len).sum();
            if self.spend(inside.folders.len(), bytes, span) {
                inside.move_to(inside.resolve(&folder.value().text));
            }
        }
        let paths = self.locate(argv, &mut reading, &inside);
        let downloaded = reading.effects.has(Effects::NETWORK)
            || stdin.value.downloaded
            || argv.iter().any(|arg| arg.downloaded)
            || paths.iter().any(|path| self.files.is_download(path));
        self.find_downloaded_code(name, &mut reading, &paths, stdin);
        if downloaded {
            self.note_downloads(&reading, &paths, &inside);
        }
        let mut output = reading.output.take().filter(|_| reading.doubt.is_none());
        let runs_nothing = |run: &Run| matches!(run, Run::Command { argv, assigns: true, .. } if argv.iter().all(|word| word.text.contains('=')));
        let is_wrapper = !reading.runs.iter().all(runs_nothing)
            && !reading.effects.exceeds(Effects::READ)
            && paths.is_empty();
        let act = Act {
            span,
            argv,
            reading,
            paths,
            input: &stdin.value.text,
            sets: None,
            outer,
            is_wrapper,
        };
        self.report(&act);

        if let Some(outcome) = is_builtin.then(|| self.builtin(&act, invocation, &state)).flatten()
        {
            return outcome;
        }
        let mut downloaded = downloaded;
        for run in &act.reading.runs {
            let (entries, bytes) = inside.size();
            if !self.spend(entries / 2, bytes / 2, span) {
                break;
            }
            let inner = self.apart(|flow| {
                flow.deeper(inside.for_child(), |flow, child| {
                    flow.run_inner(run, &act, child, stdin)
                })
            });
            downloaded |= inner.output.value.downloaded;
            output = None;
        }
        let mut output = output.unwrap_or_else(|| Stream::unknown(downloaded));
        output.value.downloaded |= downloaded;
        Outcome::new(state, output)
    }

    /// Pays for reading the command, and says whether to.
    fn admits(&mut self, invocation: Invocation, state: &State) -> bool {
        let Invocation { argv, span, .. } = invocation;
        let parts = |arg: &Arg| match arg.text.as_bytes() {
            [b'-', second, ..] if *second != b'-' => (arg.text.len() - 1).min(MAX_FLAGS_IN_WORD),
            _ => 1,
        };
        let parts = argv.iter().map(parts).sum();
        self.reader.budget.admits_parts(parts, span)
            && self.spend(argv.len() + state.exported().count() / 8, text::size(argv), span)
            && !(invocation.outer.is_some() && self.is_repeat(invocation, state))
    }

    /// Reads `args` by the spec that `name` refers to. Only the machine's own programs are known
    /// to be what their names say.
    fn read_program(&self, name: &Arg, args: &[Arg], stdin: &Stream) -> Reading<'f> {
        let program = text::base_name(&name.text);
        let folder = name.text.strip_suffix(program).and_then(|start| start.strip_suffix('/'));
        let is_installed = folder.is_none_or(|folder| folder.ends_with("bin"));
        let spec =
            self.catalog.program(program).filter(|_| is_installed && text::is_known(program));
        let mut reading = programs::read(self.catalog, spec, args, stdin);
        if name.known().is_none() {
            reading.doubt(name.span, "is a program that is known only at run time");
        } else if !folder.is_none_or(environment::is_system_folder) {
            reading.touch(Access::Run, name.clone());
        } else if spec.is_none() {
            reading.doubt(name.span, "is a program that shellvet doesn't know");
        }
        reading
    }

    /// What the environment and the input can make a program do.
    fn check_surroundings(&self, name: &Arg, reading: &mut Reading, state: &State, stdin: &Stream) {
        if state.exported().any(|variable| environment::may_alter(variable, reading.program)) {
            reading.doubt(name.span, "is given a variable that may change what it runs");
            reading.is_altered = true;
        }
        let is_file = |path: &Arg| {
            path.known()
                .is_some_and(|path| !path.starts_with("/dev/") && !path.starts_with("/proc/"))
        };
        let reads_only_files = || {
            reading.paths.iter().any(|(access, _)| matches!(access, Access::Read | Access::Tree))
                && reading
                    .operands
                    .iter()
                    .chain(reading.paths.iter().map(|(_, path)| path))
                    .all(|path| is_file(path) && path.text != "-")
        };
        if stdin.shape == Shape::Script
            && !reads_only_files()
            && !IGNORE_INPUT.contains(&reading.program)
        {
            reading.doubt(name.span, "may swallow part of the script that the shell is reading");
        }
    }

    fn find_downloaded_code(
        &self,
        name: &Arg,
        reading: &mut Reading,
        paths: &[super::PathUse],
        stdin: &Stream,
    ) {
        let evaluates = |code: &Arg| {
            ["exec(", "eval(", "eval ", "compile("].iter().any(|call| code.text.contains(call))
        };
        let runs_download = |run: &Run| match run {
            Run::Shell(script, _) => script.downloaded,
            Run::Code(code, _) => {
                code.downloaded
                    || (stdin.value.downloaded
                        && evaluates(code)
                        && !code.text.contains("literal_eval"))
            }
            Run::Stdin(_) => stdin.value.downloaded,
            Run::Command { .. } => false,
        };
        let runs_file = reading.paths.iter().any(|(access, path)| {
            *access == Access::Run && path.downloaded && path.text.starts_with("/dev/fd/")
        }) || paths
            .iter()
            .any(|path| path.access == Access::Run && self.files.is_download(path));
        let scripts =
            reading.paths.iter().filter(|(access, _)| *access == Access::Run).map(|(_, path)| path);
        let commands = reading.runs.iter().filter_map(|run| {
            if let Run::Command { argv, .. } = run { argv.first() } else { None }
        });
        if let Some(span) = scripts
            .chain(commands)
            .find(|word| word.text.starts_with("https://") || word.text.starts_with("http://"))
            .map(|url| url.span)
        {
            reading.facts.push((Fact::RunsUrl, span));
        }
        if stdin.value.downloaded {
            reading.facts.push((Fact::ReadsDownload, name.span));
        }
        let obeys_input = reading.may_run_input && stdin.value.downloaded;
        let is_name = name.downloaded && name.text.chars().all(text::is_hole);
        if runs_file || is_name || obeys_input || reading.runs.iter().any(runs_download) {
            reading.facts.push((Fact::RunsDownload, name.span));
        }
    }

    fn run_inner(&mut self, run: &Run, act: &Act, mut state: State, stdin: &Stream) -> Outcome {
        let program = act.argv.first().map_or("", |name| text::base_name(&name.text));
        self.spend(0, stdin.value.text.len(), act.span);
        // These run their command many times, or keep the input for themselves.
        let shared =
            (!matches!(program, "env" | "timeout" | "nice" | "sudo" | "busybox" | "sh" | "bash"))
                .then(|| stdin.blurred());
        let inner_stdin = shared.as_ref().unwrap_or(stdin);
        match run {
            Run::Command { argv, assigns, folder } => {
                let (assignments, argv) = argv.split_at(
                    argv.iter().take_while(|word| *assigns && word.text.contains('=')).count(),
                );
                for word in assignments {
                    self.assign_word(word, &mut state);
                }
                if let Some(folder) = folder {
                    state.move_to(state.resolve(&folder.text));
                }
                let span = argv.first().zip(argv.last()).map_or(act.span, |(first, last)| {
                    [first.span[0], last.span[1].max(first.span[1])]
                });
                self.run(
                    Invocation {
                        argv,
                        declarations: &[],
                        span,
                        stdin: inner_stdin,
                        outer: Some(act),
                    },
                    state,
                )
            }
            Run::Shell(script, args) => {
                if let Some((zero, rest)) = args.split_first() {
                    let mut arguments = Variable::array(rest.to_vec());
                    let mut name = zero.value();
                    if zero.count != text::Count::One {
                        // The words shift.
                        arguments = Variable { elements: None, ..Variable::array(args.to_vec()) };
                        name = arguments.value.clone();
                    }
                    state.set("0", Variable { value: name, ..Variable::default() });
                    state.set(ARGUMENTS, arguments);
                }
                self.script(script, Dialect::of(program), state, inner_stdin)
            }
            Run::Stdin(Role::Shell) => {
                let script = Arg::new(stdin.text(), self.files.input_span.unwrap_or(act.span));
                if !act.reading.operands.is_empty() {
                    state.set(ARGUMENTS, Variable::array(act.reading.operands.clone()));
                }
                // What a command reads from the last line's input is nothing.
                let shape = if script.text.trim_end().contains('\n') {
                    Shape::Script
                } else {
                    Shape::Whole
                };
                self.script(
                    &script,
                    Dialect::of(program),
                    state,
                    &Stream { shape, ..Stream::unknown(false) },
                )
            }
            Run::Stdin(_) | Run::Code(..) => Outcome::unknown(state),
        }
    }

    /// A `NAME=value` word of `env`.
    fn assign_word(&mut self, word: &Arg, state: &mut State) {
        let (name, value) = word.text.split_once('=').unwrap_or_default();
        if word.count == text::Count::Split || !text::is_known(name) {
            self.doubt(word.span, "is known only at run time, and may set any variable");
        }
        let value = Value { text: value.to_owned(), downloaded: word.downloaded };
        self.store(
            &word.derive(name),
            Variable { value, is_exported: true, ..Variable::default() },
            state,
        );
    }
}
