//! What expansion works with.

use std::rc::Rc;

use crate::budget::Budget;
use crate::flow::data::DataFlow;
use crate::flow::state::State;
use crate::programs::Stream;
use crate::shell::syntax::Node;
use crate::text::{Arg, Span};

/// The shell around a word. Words hold commands, and so have to call back into the control flow.
pub trait Shell<'f> {
    fn data(&mut self) -> &mut DataFlow<'f>;
    /// Follows `$(…)` or `<(…)`, and gives its output.
    fn substitute(&mut self, script: &Node, state: &State, stdin: &Stream) -> Stream;
    /// Follows `>(…)`, which gets the output of the command being expanded.
    fn add_sink(&mut self, script: &Rc<Node>, state: &State);
    /// Follows text that runs at a time which can't be told.
    fn run_later(&mut self, script: &Arg, state: &State);
    /// An error here may abandon the rest of the line.
    fn note_possible_error(&mut self, state: &State);
}

/// Expands words at one point of a script.
pub struct Expander<'e, 'f> {
    pub shell: &'e mut dyn Shell<'f>,
    pub budget: &'f Budget,
    pub state: &'e mut State,
    /// What a substitution may read.
    pub stdin: &'e Stream,
    pub is_bash: bool,
    pub in_function: bool,
    /// The host's variables are taken to be unset.
    pub assumes_unset: bool,
}

impl Expander<'_, '_> {
    pub(super) fn doubt(&mut self, span: Span, message: &'static str) {
        self.shell.data().doubt(span, message);
    }

    /// Runs `expand` as something that happens only in some runs.
    pub fn perhaps<T>(&mut self, expand: impl FnOnce(&mut Self) -> T) -> T {
        let before = self.state.clone();
        let result = expand(self);
        *self.state = before.join(self.state);
        self.budget.spend(0, self.state.weight());
        result
    }
}
