//! Follows a script as bash would run it, and reports each thing that it does as an [`Act`].
//!
//! Nothing runs. Variables and the current folder are followed as far as the text fixes them, and
//! what it leaves open becomes a hole (see [`crate::text`]). Every branch is taken, and a loop
//! repeats until another pass would teach nothing, so the acts cover every real run.

mod arithmetic;
mod braces;
mod builtins;
mod command;
mod control;
mod environment;
mod fields;
mod files;
mod functions;
mod links;
mod parameter;
mod programs;
mod redirect;
mod script;
mod search;
mod state;
mod variables;
mod words;

use std::collections::HashMap;
use std::rc::Rc;

pub use self::environment::is_system_folder;
pub use self::links::Links;
use self::script::Dialect;
use self::state::State;
pub use self::state::resolve;
use crate::Span;
use crate::budget::{Budget, Problem};
use crate::config::Limits;
use crate::effects::Effects;
use crate::programs::{Access, Catalog, Reading, Stream};
use crate::shell::syntax::Node;
use crate::shell::{Origin, Reader, TOO_DEEP};
use crate::text::Arg;

/// How deep compound commands, substitutions, wrappers and function calls may go together.
const MAX_DEPTH: usize = 120;

/// One thing that a script does.
#[derive(Debug, Default)]
pub struct Act<'a> {
    pub span: Span,
    /// The words of a simple command. Empty for a redirect, an assignment or an expansion.
    pub argv: &'a [Arg],
    pub reading: Reading<'a>,
    /// The paths of the reading, made absolute.
    pub paths: Vec<PathUse>,
    /// The text on its standard input, as far as that is known.
    pub input: &'a str,
    /// The variable that it sets.
    pub sets: Option<&'a str>,
    /// The wrapper whose arguments these words are.
    pub outer: Option<&'a Act<'a>>,
    /// It does nothing but run other commands, which are acts of their own.
    pub is_wrapper: bool,
}

#[derive(Debug)]
pub struct PathUse {
    pub access: Access,
    /// Where it is, for each folder that the command may be in. One that starts with a hole may be
    /// anywhere.
    pub places: Vec<String>,
    pub span: Span,
}

/// Where a script starts.
#[derive(Clone, Copy)]
pub struct Start<'a> {
    pub cwd: &'a str,
    pub home: &'a str,
    pub links: Links<'a>,
}

/// How much of a command was followed.
pub struct Followed {
    /// Why it is unreadable.
    pub problem: Option<Problem>,
    /// Why not even the search got through it. It may then hold commands that were not reported.
    pub cut_short_by: Option<Problem>,
}

/// Reports each act of `command`, some more than once.
pub fn follow(
    command: &str,
    start: Start,
    catalog: Catalog,
    limits: Limits,
    report: &mut dyn FnMut(&Act),
) -> Followed {
    let mut budget = Budget::new(limits, command);
    loop {
        let mut flow = Flow {
            source: command,
            home: start.home,
            links: start.links,
            catalog,
            reader: Reader::new(budget),
            on_act: report,
            scripts: HashMap::new(),
            depth: 0,
            control: control::Control::default(),
            files: files::Files::default(),
            search: search::Search::default(),
            shell: Dialect::Bash,
            assume_unset: false,
        };
        let script = flow.reader.read(command, Origin::At(0));
        flow.walk(&script, State::new(start.cwd), &Stream::unknown(false));
        flow.walk_uncalled_functions();
        flow.check_reopened_output();
        budget = flow.reader.budget;
        if !budget.is_spent() || budget.is_search() {
            return Followed { cut_short_by: budget.stopped_by, problem: budget.problem };
        }
        budget = budget.for_search(command);
    }
}

struct Flow<'f> {
    source: &'f str,
    home: &'f str,
    links: Links<'f>,
    catalog: Catalog<'f>,
    reader: Reader,
    on_act: &'f mut dyn FnMut(&Act),
    /// Scripts that commands were given, so that a loop doesn't count one twice against the limits.
    scripts: HashMap<(String, Origin), (Rc<Node>, bool)>,
    depth: usize,
    control: control::Control,
    files: files::Files,
    search: search::Search<'f>,
    /// The shell that runs the commands being followed.
    shell: Dialect,
    /// Read the host's variables as unset, to see what `$unset rm -rf x` runs.
    assume_unset: bool,
}

/// How a command ends.
struct Outcome {
    succeeded: State,
    failed: State,
    output: Stream,
}

impl Outcome {
    fn new(state: State, output: Stream) -> Self {
        Self { succeeded: state.clone(), failed: state, output }
    }

    fn unknown(state: State) -> Self {
        Self::new(state, Stream::unknown(false))
    }

    fn state(&self) -> State {
        self.succeeded.join(&self.failed)
    }
}

impl Flow<'_> {
    fn report(&mut self, act: &Act) {
        if !self.reader.budget.is_spent() {
            (self.on_act)(act);
        }
    }

    /// Reports that the shell itself may run unknown code at `span`.
    fn doubt(&mut self, span: Span, message: &'static str) {
        let mut reading = Reading::of(Effects::NONE);
        reading.doubt(span, message);
        self.report(&Act { span, reading, ..Act::default() });
    }

    /// Whether there is room to follow `words` more, and to copy or look through `bytes`.
    fn spend(&mut self, words: usize, bytes: usize, span: Span) -> bool {
        self.reader.budget.spend(words, bytes, span)
    }

    /// Pays for copying or joining `state`.
    fn spend_on(&mut self, state: &State, span: Span) -> bool {
        let (entries, bytes) = state.size();
        self.spend(1 + entries / 16, bytes / 16, span)
    }

    fn whole(&self) -> Span {
        [0, self.source.len()]
    }

    /// Runs `follow` one level deeper, if the limit allows.
    fn deeper(
        &mut self,
        state: State,
        follow: impl FnOnce(&mut Self, State) -> Outcome,
    ) -> Outcome {
        if self.depth >= MAX_DEPTH {
            self.reader.budget.stop(TOO_DEEP, self.whole());
        }
        if !self.spend_on(&state, self.whole()) {
            return Outcome::unknown(state);
        }
        self.depth += 1;
        let outcome = follow(self, state);
        self.depth -= 1;
        outcome
    }
}
