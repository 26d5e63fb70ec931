//! What a call is, apart from how it is spelt. The runner's approvals rest on these.

use std::fmt::Write;

use super::pattern::Pattern;
use super::places::Places;
use crate::budget::Budget;
use crate::flow::{self, Act};
use crate::programs::Catalog;
use crate::shell::syntax::Node;
use crate::shell::{self, Origin};
use crate::text::{Arg, Span};
use crate::{Call, Config, Context};

/// Follows `command`, and says whether all of it could be read.
pub fn follow(
    config: &Config,
    command: &str,
    context: &Context,
    report: &mut dyn FnMut(&Act),
) -> bool {
    let budget = Budget::new(config.limits);
    let Ok(places) = Places::new(context, &config.sandbox.filesystem) else { return false };
    let start = places.start(context.shell.as_deref());
    flow::follow(command, start, Catalog(&config.programs), &budget, report);
    budget.problem.get().is_none() && !budget.is_spent()
}

pub fn fingerprint(config: &Config, call: &Call) -> String {
    let mut rest =
        Call { description: None, timeout: None, run_in_background: false, ..call.clone() };
    rest.path = rest.path.map(|path| flow::resolve("/workspace", &path));
    let command = rest.command.take().unwrap_or_default();
    let unspelt = |[start, end]: Span| {
        let typed = command.get(start..end).unwrap_or_default();
        typed.replace(|c: char| c.is_whitespace() || "'\"\\{}".contains(c), "")
    };
    let mut acts = String::new();
    let is_readable = follow(config, &command, &Context::default(), &mut |act| {
        if acts.len() < 4 * command.len() + (1 << 16) {
            let text = |word: &Arg| word.known().map_or_else(|| unspelt(word.span), str::to_owned);
            let words: Vec<_> = act.argv.iter().map(text).collect();
            let places: Vec<_> = act.paths.iter().map(|path| (path.access, &path.places)).collect();
            let sets = act.sets.map(|_| unspelt(act.span));
            let _ = write!(acts, "{words:?}{places:?}{sets:?}{:?}", act.input);
        }
    });
    let print = serde_json::to_string(&rest).unwrap_or_default();
    print + &if is_readable { acts } else { unspelt([0, command.len()]) }
}

pub fn is_only(config: &Config, call: &Call, context: &Context, pattern: &str) -> bool {
    let Some(command) =
        call.command.as_ref().filter(|_| call.hosts.is_empty() && call.paths.is_empty())
    else {
        return false;
    };
    let (script, _) = shell::read_script(command, Origin::At(0), &Budget::new(config.limits));
    let Node::Simple(simple) = script else { return false };
    let mut verdicts = Vec::new();
    let is_readable = follow(config, command, context, &mut |act| {
        let is_plain = (act.reading.doubt.is_none() || act.reading.program.is_empty())
            && act.reading.runs.is_empty()
            && !act.reading.is_altered
            && act.argv.iter().all(|word| word.known().is_some());
        verdicts.push(is_plain && Pattern::parse(pattern).allows(act).is_some());
    });
    is_readable
        && verdicts == [true]
        && simple.words.iter().flat_map(|word| &word.parts).all(|part| part.text().is_some())
        && simple.assignments.is_empty()
        && simple.redirects.is_empty()
}
