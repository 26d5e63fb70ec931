//! Defining and calling functions.

use std::mem;
use std::rc::Rc;

use super::walker::{Dialect, Invocation, Outcome, Walker};
use crate::fact::Fact;
use crate::flow::act::Act;
use crate::flow::state::{ARGUMENTS, Function, State, Variable};
use crate::lists::shell;
use crate::programs::{Reading, Stream};
use crate::shell::syntax::{Node, Word};
use crate::text::{self, ANY, Arg, Count};

impl Walker<'_> {
    pub(super) fn define(&mut self, name: &Word, body: &Rc<Node>, mut state: State) -> State {
        let text = name.bare().unwrap_or_default();
        let is_special = shell::SPECIAL_NAMES.has(text);
        if is_special || !text::is_known(text) {
            self.data.doubt(name.span, "replaces something that the shell calls by itself");
        }
        let is_certain = !is_special
            && (text::is_identifier(text) || text.contains(['-', ':']) && !text.contains('/'));
        let function = Function { bodies: [Rc::clone(body)].into(), is_certain };
        Rc::make_mut(&mut state.functions).insert(text.into(), function);
        self.uncalled.push((Rc::clone(body), state.clone()));
        state
    }

    /// Defines the function `name` as an earlier call did. A shell may hold hundreds, so each is read
    /// only when it is called.
    pub(super) fn define_carried(&mut self, name: &Arg, state: &mut State) {
        let is_new = !state.functions.contains_key(&*name.text);
        let Some(text) = self.carried.definition(&name.text).filter(|_| is_new) else { return };
        let (script, stdin) = (Arg::plain(text, name.span), Stream::unknown(false));
        *state = self.script(&script, Dialect::Bash, state.clone(), &stdin).succeeded;
        // It may have been unset since, and a child shell may not get it.
        if let Some(function) = Rc::make_mut(&mut state.functions).get_mut(&*name.text) {
            function.is_certain = false;
        }
    }

    /// The words of `invocation` are the arguments.
    pub(super) fn call(
        &mut self,
        body: &Rc<Node>,
        invocation: Invocation,
        state: State,
    ) -> Outcome {
        let Invocation { argv: args, span, stdin, .. } = invocation;
        if let Some((_, forks)) = self.around.calls.iter().find(|(it, _)| *it == Rc::as_ptr(body)) {
            let mut reading = Reading::default();
            reading.doubt(span, "is a function that calls itself");
            // With arguments, one fork may be an ordinary recursion into a pipe.
            let is_bomb = self.around.forks > forks + usize::from(!args.is_empty());
            reading.facts.extend(is_bomb.then_some((Fact::ForkBomb, span)));
            self.data.report(&Act::new(span, reading));
            return Outcome::unknown(state);
        }
        if !self.budget.spend(4 + args.len() * 4, (text::size(args) + self.uncalled.len()) * 8) {
            return Outcome::unknown(state);
        }
        self.uncalled.retain(|(uncalled, _)| !Rc::ptr_eq(uncalled, body));
        self.around.calls.push((Rc::as_ptr(body), self.around.forks));
        let outer = self.exits.jumped.take();
        let mut inside = state.clone();
        inside.set(ARGUMENTS, Variable::array(args.to_vec()));
        let outcome = self.walk(body, inside, stdin);
        let jumped = mem::replace(&mut self.exits.jumped, outer);
        self.around.calls.pop();
        let mut after = outcome.state().join_any(&jumped);
        after.restore(ARGUMENTS, &state);
        let output = if jumped.is_some() { outcome.output.blurred() } else { outcome.output };
        Outcome::new(after, output)
    }

    /// A function that the script never calls may still be called, with anything.
    pub(super) fn walk_uncalled_functions(&mut self) {
        while let Some((body, state)) = self.uncalled.pop() {
            let span = [0, self.source.len()];
            let (argv, stdin) =
                (&[Arg::plain(ANY, span).counted(Count::Split)], &Stream::unknown(false));
            let others = mem::take(&mut self.uncalled);
            self.call(
                &body,
                Invocation { argv, declarations: &[], span, stdin, outer: None },
                state,
            );
            let inner = mem::replace(&mut self.uncalled, others);
            self.uncalled.extend(inner);
        }
    }
}
