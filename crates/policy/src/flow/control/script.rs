//! Scripts inside a script: substitutions, `sh -c`, `eval`, traps, and scripts on standard input.

use std::mem;
use std::rc::Rc;

use super::walker::{Dialect, Outcome, Walker};
use crate::flow::data::DataFlow;
use crate::flow::expansion::{Expander, Shell};
use crate::flow::state::State;
use crate::programs::Stream;
use crate::shell::syntax::Node;
use crate::shell::{self, Origin};
use crate::text::{self, Arg};

impl<'f> Shell<'f> for Walker<'f> {
    fn data(&mut self) -> &mut DataFlow<'f> {
        &mut self.data
    }

    fn substitute(&mut self, script: &Node, state: &State, stdin: &Stream) -> Stream {
        self.around.substitutions += 1;
        self.budget.spend(0, stdin.value.text.len() * 8);
        self.subshell(script, state, &stdin.blurred())
    }

    fn add_sink(&mut self, script: &Rc<Node>, state: &State) {
        // It is followed once now, and again if its command turns out to print a download.
        self.subshell(script, state, &Stream::unknown(false));
        self.around.sinks.push((Rc::clone(script), state.clone()));
    }

    fn run_later(&mut self, script: &Arg, state: &State) {
        let (dialect, stdin) = (self.around.dialect, Stream::unknown(false));
        self.apart(|this| this.script(script, dialect, state.clone(), &stdin));
    }

    fn note_possible_error(&mut self, state: &State) {
        self.budget.spend(0, state.weight());
        self.exits.abandoned = Some(state.join_any(&self.exits.abandoned));
    }
}

impl<'f> Walker<'f> {
    pub fn expander<'e>(&'e mut self, state: &'e mut State, stdin: &'e Stream) -> Expander<'e, 'f> {
        let (budget, assumes_unset) = (self.budget, self.around.assumes_unset);
        let (is_bash, in_function) =
            (self.around.dialect == Dialect::Bash, !self.around.calls.is_empty());
        Expander { shell: self, budget, state, stdin, is_bash, in_function, assumes_unset }
    }

    pub(super) fn script(
        &mut self,
        script: &Arg,
        dialect: Dialect,
        state: State,
        stdin: &Stream,
    ) -> Outcome {
        let (text, [start, end]) = (script.value().text, script.span);
        if !text::is_known(&text) && !has_only_plain_holes(&text) {
            self.data.doubt(script.span, "is a script that is known only at run time");
        }
        let bytes = (text.len() + end.saturating_sub(start)) * 8;
        if text.trim().chars().all(text::is_wild) || !self.budget.spend(8, bytes) {
            return Outcome::unknown(state);
        }
        let found = self.source.get(start..end).and_then(|words| words.find(&text));
        let origin = found.map_or(Origin::Within(script.span), |at| Origin::At(start + at));
        let is_foreign = match dialect {
            Dialect::Related => text.contains(['$', '`', '!', '{']) || text.contains("<-"),
            _ => dialect == Dialect::Foreign,
        };
        let (node, is_bash_only) =
            self.scripts.entry((text, origin)).or_insert_with_key(|(text, _)| {
                let (node, is_bash_only) = shell::read_script(text, origin, self.budget);
                (Rc::new(node), is_bash_only)
            });
        let node = Rc::clone(node);
        if is_foreign || (*is_bash_only && dialect != Dialect::Bash) {
            self.data
                .doubt(script.span, "has syntax that this shell may read differently from bash");
        }
        let outer = mem::replace(&mut self.around.dialect, dialect);
        let outcome = self.walk(&node, state, stdin);
        self.around.dialect = outer;
        // An error may have cut the script short.
        Outcome { failed: outcome.failed.join_any(&self.exits.abandoned), ..outcome }
    }
}

/// Whether each hole is a plain value that stands where it can't change the syntax, even if empty.
fn has_only_plain_holes(script: &str) -> bool {
    let is_inert = |c: Option<char>, signs: &str| {
        c.is_none_or(|c| c.is_ascii_alphanumeric() || signs.contains(c))
    };
    script.match_indices(text::is_hole).all(|(at, hole)| {
        let before = script.get(..at).unwrap_or_default();
        let after = script.get(at + hole.len()..).and_then(|after| after.chars().next());
        hole.starts_with(text::is_trusted)
            && is_inert(before.chars().next_back(), " /=\"'-.:")
            && is_inert(after, " /\"';.\n-:_")
            && !before.trim_end_matches(|c: char| c.is_ascii_alphanumeric()).ends_with(['$', '{'])
    })
}
