//! Running a builtin or a program, and whatever that runs in turn.

use super::walker::{Dialect, Invocation, Outcome, Walker};
use crate::effects::Effects;
use crate::fact::Fact;
use crate::flow::act::Act;
use crate::flow::environment;
use crate::flow::state::{ARGUMENTS, State, Variable};
use crate::lists::shell;
use crate::programs::{self, Access, Reading, Role, Run, Shape, Stream};
use crate::text::{self, Arg, Count, listed};

impl<'f> Walker<'f> {
    pub(super) fn run(&mut self, invocation: Invocation, state: State) -> Outcome {
        let Invocation { argv, span, stdin, outer, declarations } = invocation;
        let is_paid = self.budget.spend(16 + argv.len() * 2, text::size(argv) * 4);
        let Some((name, args)) = argv.split_first().filter(|_| is_paid) else {
            return Outcome::unknown(state);
        };
        let mut reading = self.read_program(name, args, stdin);
        let is_builtin = shell::BUILTINS.has(&name.text);
        if !is_builtin {
            self.check_surroundings(name, &mut reading, &state, stdin);
            self.carried.judge_lookup(name, &mut reading);
        }
        // `export A=1` has no operand, yet lists nothing.
        reading.variables.retain(|name| declarations.is_empty() || name.known().is_some());
        if reading.effects.exceeds(Effects::WRITE) {
            reading.facts.extend(programs::wipes_database(argv).map(|it| (Fact::Discard, it.span)));
        }
        let mut inside = state.clone();
        for folder in &reading.folders {
            self.move_to(&folder.value().text, &mut inside);
        }
        let paths = self.data.locate(argv, &mut reading, &inside);
        let mut downloaded = reading.effects.has(Effects::NETWORK)
            || stdin.value.downloaded
            || argv.iter().any(|arg| arg.downloaded)
            || paths.iter().any(|path| self.data.downloads.holds(path));
        self.data.downloads.find_code(name, &mut reading, &paths, stdin);
        if downloaded {
            self.data.note_downloads(&reading, &paths, &inside);
        }
        let output =
            reading.output.take().filter(|_| reading.doubt.is_none() && reading.runs.is_empty());
        let is_wrapper = !reading.runs.iter().all(Run::only_assigns)
            && !reading.effects.exceeds(Effects::READ)
            && paths.is_empty();
        let input = &stdin.value.text;
        let act = Act {
            span,
            argv,
            reading,
            paths,
            input,
            sets: None,
            outer,
            is_wrapper,
            steers_all: false,
        };
        self.data.secrets.note_command(&act, &state);
        self.data.report(&act);

        if is_builtin && let Some(outcome) = self.builtin(&act, invocation, state.clone()) {
            return outcome;
        }
        for run in &act.reading.runs {
            if !self.budget.spend(4, inside.weight() * 8 + input.len()) {
                break;
            }
            let follow = |this: &mut Self, child| this.run_inner(run, &act, child, stdin);
            let inner = self.apart(|this| this.deeper(inside.for_child(), follow));
            downloaded |= inner.output.value.downloaded;
        }
        let mut output = output.unwrap_or_else(|| Stream::unknown(downloaded));
        output.value.downloaded |= downloaded;
        Outcome::new(state, output)
    }

    pub(super) fn move_to(&self, folder: &str, state: &mut State) {
        let bytes: usize = state.folders.iter().map(|start| start.len() + folder.len()).sum();
        if self.budget.spend(4 * state.folders.len(), bytes * 16) {
            state.move_to(state.resolve(folder));
        }
    }

    /// Reads `args` by the spec that `name` refers to. Only the machine's own programs are known
    /// to be what their names say.
    fn read_program(&self, name: &Arg, args: &[Arg], stdin: &Stream) -> Reading<'f> {
        let program = text::base_name(&name.text);
        let folder = name.text.strip_suffix(program).and_then(|start| start.strip_suffix('/'));
        let is_installed = folder.is_none_or(|folder| folder.ends_with("bin"));
        let spec =
            self.catalog.program(program).filter(|_| is_installed && text::is_known(program));
        let mut reading = programs::read(self.catalog, spec, args, stdin, self.budget);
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
        let mut exported = state.exported().take_while(|_| self.budget.spend(6, 0));
        if exported.any(|variable| environment::may_alter(variable, reading.program)) {
            reading.is_code_given_variable =
                !reading.is_altered && reading.effects.has(crate::effects::Effects::EXECUTE);
            reading.doubt(name.span, "is given a variable that may change what it runs");
            reading.is_altered = true;
        }
        let is_file = |path: &Arg| path.known().is_some_and(|it| !listed("/dev/* /proc/* -", it));
        let mut words = reading.operands.iter().chain(reading.paths.iter().map(|(_, path)| path));
        if stdin.shape == Shape::Script
            && !(reading.reads_files() && words.all(is_file))
            && !shell::IGNORE_INPUT.has(reading.program)
        {
            reading.doubt(name.span, "may swallow part of the script that the shell is reading");
        }
    }

    fn run_inner(&mut self, run: &Run, act: &Act, mut state: State, stdin: &Stream) -> Outcome {
        let program = act.argv.first().map_or("", |name| text::base_name(&name.text));
        // A program that isn't a shell hands its scripts to `sh`.
        let dialect = match program {
            "bash" => Dialect::Bash,
            "zsh" | "ksh" | "ksh93" | "mksh" => Dialect::Related,
            "fish" | "csh" | "tcsh" => Dialect::Foreign,
            _ => Dialect::Posix,
        };
        let shared = (!shell::PASS_INPUT.has(program)).then(|| stdin.blurred());
        let (whole_input, stdin) = (stdin, shared.as_ref().unwrap_or(stdin));
        match run {
            Run::Command { argv, assigns, folder } => {
                let count = argv.iter().take_while(|it| *assigns && it.text.contains('=')).count();
                let (assignments, argv) = argv.split_at(count);
                assignments.iter().for_each(|it| self.expander(&mut state, stdin).assign_word(it));
                folder.iter().for_each(|folder| self.move_to(&folder.text, &mut state));
                let span = text::span_of(argv).unwrap_or(act.span);
                let (declarations, outer) = (&[], Some(act));
                self.run(Invocation { argv, declarations, span, stdin, outer }, state)
            }
            Run::Shell(script, args) => {
                self.budget.spend(args.len() * 2, text::size(args) * 8);
                if let Some((zero, rest)) = args.split_first() {
                    // Unless `$0` is one word, the others shift.
                    let all = Variable { elements: None, ..Variable::array(args.to_vec()) };
                    let (name, arguments) = match zero.count {
                        Count::One => (zero.value(), Variable::array(rest.to_vec())),
                        _ => (all.value.clone(), all),
                    };
                    state.set("0", Variable::of(name));
                    state.set(ARGUMENTS, arguments);
                }
                self.script(script, dialect, state, stdin)
            }
            Run::Stdin(Role::Shell) => {
                let script =
                    Arg::new(whole_input.text(), self.around.input_span.unwrap_or(act.span));
                if !act.reading.operands.is_empty() {
                    state.set(ARGUMENTS, Variable::array(act.reading.operands.clone()));
                }
                // What a command reads from the last line's input is nothing.
                let has_lines = script.text.trim_end().contains('\n');
                let shape = if has_lines { Shape::Script } else { Shape::Whole };
                self.script(&script, dialect, state, &Stream { shape, ..Stream::unknown(false) })
            }
            Run::Stdin(_) | Run::Code(..) => Outcome::unknown(state),
        }
    }
}
