//! What a call is, apart from how it is spelt. The runner's approvals rest on these.

use std::fmt::Write;

use super::pattern::Pattern;
use super::places::Places;
use crate::budget::Budget;
use crate::flow::{self, Act};
use crate::shell::syntax::{Node, Part};
use crate::shell::{Origin, Reader};
use crate::{Call, Context, Policy, Span};

/// Follows `command`, and says whether all of it could be read.
fn follow(policy: &Policy, command: &str, context: &Context, report: &mut dyn FnMut(&Act)) -> bool {
    Places::new(context, &policy.config().sandbox.filesystem).is_ok_and(|places| {
        flow::follow(command, places.start(), policy.catalog(), policy.config().limits, report)
            .problem
            .is_none()
    })
}

pub fn fingerprint(policy: &Policy, call: &Call) -> String {
    let path = call.path.as_deref().map(|path| flow::resolve("/workspace", path));
    let rest = Call {
        command: None,
        description: None,
        timeout: None,
        run_in_background: false,
        path,
        ..call.clone()
    };
    let mut print = serde_json::to_string(&rest).unwrap_or_default();
    let command = call.command.as_deref().unwrap_or_default();
    let unspelt = |[start, end]: Span| {
        command
            .get(start..end)
            .unwrap_or_default()
            .replace(|c: char| c.is_whitespace() || "'\"\\{}".contains(c), "")
    };
    let mut acts = String::new();
    let is_readable = follow(policy, command, &Context::default(), &mut |act| {
        if acts.len() < 4 * command.len() + (1 << 16) {
            let words: Vec<_> = act
                .argv
                .iter()
                .map(|word| word.known().map_or_else(|| unspelt(word.span), str::to_owned))
                .collect();
            let places: Vec<_> = act.paths.iter().map(|path| (path.access, &path.places)).collect();
            let _ = write!(
                acts,
                "{words:?}{places:?}{:?}{:?}",
                act.sets.map(|_| unspelt(act.span)),
                act.input
            );
        }
    });
    print.push_str(&if is_readable { acts } else { unspelt([0, command.len()]) });
    print
}

pub fn is_only(policy: &Policy, call: &Call, context: &Context, pattern: &str) -> bool {
    let Some(command) = call.command.as_deref().filter(|_| call.hosts.is_empty()) else {
        return false;
    };
    let Node::Simple(simple) =
        Reader::new(Budget::new(policy.config().limits, command)).read(command, Origin::At(0))
    else {
        return false;
    };
    let has_expansion = simple
        .words
        .iter()
        .flat_map(|word| &word.parts)
        .any(|part| matches!(part, Part::Expansion { .. }));
    let mut verdicts = Vec::new();
    let is_readable = follow(policy, command, context, &mut |act| {
        let is_plain = (act.reading.doubt.is_none() || act.reading.program.is_empty())
            && act.reading.runs.is_empty()
            && act.argv.iter().all(|word| word.known().is_some());
        verdicts
            .push(is_plain && !act.reading.is_altered && Pattern(pattern).allows(act).is_some());
    });
    is_readable
        && verdicts == [true]
        && !has_expansion
        && simple.assignments.is_empty()
        && simple.redirects.is_empty()
}
