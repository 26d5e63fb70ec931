//! Defining and calling functions.

use std::mem;
use std::rc::Rc;

use super::state::{ARGUMENTS, Function, State, Variable};
use super::{Act, Flow, Outcome};
use crate::Span;
use crate::config::Fact;
use crate::programs::{Reading, Stream};
use crate::shell::syntax::{Node, Word};
use crate::text::{self, ANY, Arg, Count, Value};

use super::control::joined;

impl Flow<'_> {
    pub(super) fn define(&mut self, name: &Word, body: &Rc<Node>, state: &mut State) {
        let text = name.bare().unwrap_or_default();
        // Bash calls the first by itself, and a POSIX shell runs its own builtin instead of the others.
        let is_special =
            ["command_not_found_handle", "eval", "exec", ".", "trap", "set", "export", "exit"]
                .contains(&text);
        if is_special || !text::is_known(text) {
            self.doubt(name.span, "replaces something that the shell calls by itself");
        }
        let is_certain = !is_special
            && (text::is_identifier(text) || text.contains(['-', ':']) && !text.contains('/'));
        if !self.is_unused(text, state) {
            // Each function keeps a copy of those before it.
            self.spend(state.functions.len(), 0, name.span);
            Rc::make_mut(&mut state.functions)
                .insert(text.to_owned(), Function { bodies: vec![Rc::clone(body)], is_certain });
        }
        self.control.uncalled.push((Rc::clone(body), state.clone()));
    }

    pub(super) fn call(
        &mut self,
        body: &Rc<Node>,
        args: &[Arg],
        span: Span,
        state: State,
        stdin: &Stream,
    ) -> Outcome {
        if let Some((_, forks)) =
            self.control.calls.iter().find(|(called, _)| *called == Rc::as_ptr(body))
        {
            let mut reading = Reading::default();
            reading.doubt(span, "is a function that calls itself");
            // With arguments, one fork may be an ordinary recursion into a pipe.
            reading.facts.extend(
                (self.control.forks > forks + usize::from(!args.is_empty()))
                    .then_some((Fact::ForkBomb, span)),
            );
            self.report(&Act { span, reading, ..Act::default() });
            return Outcome::unknown(state);
        }
        if !self.spend(8 + self.control.uncalled.len() / 16, 0, span) {
            return Outcome::unknown(state);
        }
        self.control.uncalled.retain(|(uncalled, _)| !Rc::ptr_eq(uncalled, body));
        self.control.calls.push((Rc::as_ptr(body), self.control.forks));
        let outer = self.control.jumped.take();
        let mut inside = state.clone();
        inside.set(ARGUMENTS, Variable::array(args.to_vec()));
        let outcome = self.walk(body, inside, stdin);
        let jumped = mem::replace(&mut self.control.jumped, outer);
        self.control.calls.pop();
        let mut after = joined(&outcome.state(), jumped.as_ref());
        after.restore(ARGUMENTS, &state);
        Outcome::new(
            after,
            if jumped.is_some() { outcome.output.blurred() } else { outcome.output },
        )
    }

    /// A function that the script never calls may still be called, with anything.
    pub(super) fn walk_uncalled_functions(&mut self) {
        while let Some((body, state)) = self.control.uncalled.pop() {
            let span = self.whole();
            let anything = Arg { count: Count::Split, ..Arg::new(Value::new(ANY), span) };
            let others = mem::take(&mut self.control.uncalled);
            self.call(&body, &[anything], span, state, &Stream::unknown(false));
            let inner = mem::replace(&mut self.control.uncalled, others);
            self.control.uncalled.extend(inner);
        }
    }
}
