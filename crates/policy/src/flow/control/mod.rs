//! Control flow: which commands run, and in what state.
//!
//! Every branch is taken, and a loop repeats until another pass would teach nothing, so the acts
//! cover every real run.

mod builtins;
mod command;
mod functions;
mod lists;
mod programs;
mod redirect;
mod script;
mod walker;

use self::walker::Walker;
use super::act::{Act, OnAct};
use super::carried::Carried;
use super::data::DataFlow;
use super::links::Links;
use super::state::State;
use crate::budget::Budget;
use crate::programs::{Catalog, Reading, Stream};
use crate::shell::{self, Origin};
use crate::surroundings::ShellState;
use crate::text;

/// The shell in which a command starts, and the symlinks around it.
pub struct Start<'s> {
    pub state: State,
    pub links: Links<'s>,
    pub shell: Option<&'s ShellState>,
}

/// Reports each act of `command`, some more than once. `budget` tells afterwards how it went.
pub fn follow(command: &str, start: Start, catalog: Catalog, budget: &Budget, on_act: OnAct) {
    let source = text::from_outside(command);
    let (script, _) = shell::read_script(&source, Origin::At(0), budget);
    let (data, (scripts, exits, around, uncalled)) =
        (DataFlow::new(start.links, budget, on_act), Default::default());
    let mut state = start.state;
    let carried = Carried::load(start.shell, &mut state);
    let mut walker = Walker {
        source: &source,
        catalog,
        carried,
        budget,
        data,
        scripts,
        exits,
        around,
        uncalled,
    };
    if carried.steers_everything {
        let mut act = Act { steers_all: true, ..Act::new([0, source.len()], Reading::default()) };
        act.reading
            .doubt(act.span, "runs in a shell whose variables or options change what commands do");
        walker.data.report(&act);
    }
    walker.walk(&script, state, &Stream::unknown(false));
    walker.walk_uncalled_functions();
    walker.data.finish();
}
