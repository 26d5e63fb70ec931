//! What the control flow keeps while it walks a script.

use std::collections::HashMap;
use std::rc::Rc;

use crate::budget::Budget;
use crate::flow::act::Act;
use crate::flow::carried::Carried;
use crate::flow::data::DataFlow;
use crate::flow::state::State;
use crate::programs::{Catalog, Stream};
use crate::shell::Origin;
use crate::shell::syntax::{Assignment, Node};
use crate::text::{Arg, Span};

pub struct Walker<'f> {
    pub source: &'f str,
    pub catalog: Catalog<'f>,
    pub carried: Carried<'f>,
    pub budget: &'f Budget,
    pub data: DataFlow<'f>,
    /// Scripts that commands were given, so that a loop doesn't count one twice against the limits.
    pub scripts: HashMap<(String, Origin), (Rc<Node>, bool)>,
    pub exits: Exits,
    pub around: Surroundings,
    /// The functions defined and not yet called.
    pub uncalled: Vec<(Rc<Node>, State)>,
}

/// The states in which runs have left the commands so far.
#[derive(Default)]
pub struct Exits {
    /// At `break`, `continue` and `return`, which reach the end of the body.
    pub jumped: Option<State>,
    /// At errors that abandon the rest of the line.
    pub abandoned: Option<State>,
}

/// What encloses the command being followed.
#[derive(Default)]
pub struct Surroundings {
    pub dialect: Dialect,
    /// The passes of the unrolled loops, multiplied, less one.
    pub unrolled: usize,
    /// How many commands run alongside the shell.
    pub forks: usize,
    /// The functions being called, each with `forks` at its start.
    pub calls: Vec<(*const Node, usize)>,
    /// How many substitutions have run, each of which may have read some input.
    pub substitutions: usize,
    /// The `>(…)` that wait for the output of the command being expanded.
    pub sinks: Vec<(Rc<Node>, State)>,
    /// The heredoc that is the current input.
    pub input_span: Option<Span>,
    /// It is followed a second time with the host's variables unset, as `$unset rm -rf x` needs.
    pub assumes_unset: bool,
}

/// How closely a shell reads text as bash does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Dialect {
    #[default]
    Bash,
    /// The same, apart from bash's extensions.
    Posix,
    /// zsh and ksh: the same for plain words, quotes and operators.
    Related,
    Foreign,
}

/// A command whose words are expanded.
#[derive(Clone, Copy)]
pub struct Invocation<'i> {
    pub argv: &'i [Arg],
    /// The `NAME=value` arguments of `export` and its kind.
    pub declarations: &'i [Assignment],
    pub span: Span,
    pub stdin: &'i Stream,
    pub outer: Option<&'i Act<'i>>,
}

/// How a command ends.
pub struct Outcome {
    pub succeeded: State,
    pub failed: State,
    pub output: Stream,
}

impl Outcome {
    pub fn new(state: State, output: Stream) -> Self {
        Self { succeeded: state.clone(), failed: state, output }
    }

    pub fn unknown(state: State) -> Self {
        Self::new(state, Stream::unknown(false))
    }

    pub fn state(&self) -> State {
        self.succeeded.join(&self.failed)
    }
}

impl Walker<'_> {
    pub fn note_jump(&mut self, state: &State) {
        self.exits.jumped = Some(state.join_any(&self.exits.jumped));
    }

    /// Runs `follow` in another process, whose jumps and errors don't reach this one.
    pub fn apart<T>(&mut self, follow: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::take(&mut self.exits);
        let result = follow(self);
        self.exits = outer;
        result
    }

    /// Runs `follow` one level deeper, if the budget allows.
    pub fn deeper(
        &mut self,
        state: State,
        follow: impl FnOnce(&mut Self, State) -> Outcome,
    ) -> Outcome {
        // It pays for the copies and joins of the state that may come.
        match self.budget.descend().filter(|_| self.budget.spend(4, state.weight())) {
            Some(_level) => follow(self, state),
            None => Outcome::unknown(state),
        }
    }
}
