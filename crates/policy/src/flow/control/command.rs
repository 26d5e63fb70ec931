//! A simple command: its assignments, its words, and what its name refers to.

use super::walker::{Invocation, Outcome, Walker};
use crate::flow::act::Act;
use crate::flow::state::{State, Variable};
use crate::lists::shell;
use crate::programs::Stream;
use crate::shell::syntax::{Redirect, Simple, Target};
use crate::text::{HOST, NAME};

impl Walker<'_> {
    pub(super) fn simple(&mut self, simple: &Simple, mut state: State, stdin: &Stream) -> Outcome {
        let Simple { assignments, declarations, redirects, span, .. } = simple;
        let (substitutions, before) = (self.around.substitutions, state.clone());
        let mut expander = self.expander(&mut state, stdin);
        let argv = expander.words(&simple.words);
        let Some(name) = argv.first() else {
            let downloaded = assignments.iter().fold(false, |any, one| any | expander.assign(one));
            let end = |_: &mut Self, state, _: &_| Outcome::new(state, Stream::unknown(downloaded));
            return self.redirected(redirects, state, stdin, end);
        };
        let outcome = self.redirected(redirects, state, stdin, |this, state, stdin| {
            let mut inside = state.clone();
            for assignment in assignments {
                this.expander(&mut inside, stdin).assign(assignment);
                let variable = inside.variable(&assignment.name);
                inside.set(&assignment.name, Variable { is_exported: true, ..variable });
            }
            // A substitution may have read some of the input.
            let was_read = this.around.substitutions != substitutions;
            let blurred = (was_read && !redirects.iter().any(gives_text)).then(|| stdin.blurred());
            let stdin = blurred.as_ref().unwrap_or(stdin);
            let invocation =
                Invocation { argv: &argv, declarations, span: *span, stdin, outer: None };
            let mut outcome = this.invoke(invocation, inside.clone());
            let may_persist = || {
                let is_special = |name| shell::SPECIAL_BUILTINS.has(name);
                name.known()
                    .is_none_or(|name| is_special(name) || state.functions.contains_key(name))
            };
            for after in [&mut outcome.succeeded, &mut outcome.failed] {
                for name in assignments.iter().map(|assignment| &assignment.name) {
                    let is_kept = after.own(name) != inside.own(name) || may_persist();
                    match after.own(name).filter(|_| is_kept) {
                        Some(variable) => after.set(name, variable.join(&state.variable(name))),
                        None => after.restore(name, &state),
                    }
                }
            }
            outcome
        });
        let mut first_parts = simple.words.iter().take(1).flat_map(|word| &word.parts);
        if name.text.contains([HOST, NAME])
            && !self.around.assumes_unset
            && first_parts.all(|part| part.text().is_some() || part.parameter().is_some())
        {
            self.around.assumes_unset = true;
            self.apart(|this| this.simple(simple, before, stdin));
            self.around.assumes_unset = false;
        }
        outcome
    }

    /// Calls the function of that name, or else the builtin or program.
    fn invoke(&mut self, invocation: Invocation, mut state: State) -> Outcome {
        let Invocation { argv, span, stdin, declarations, .. } = invocation;
        argv.first().inspect(|name| self.define_carried(name, &mut state));
        let function = argv.first().and_then(|name| state.functions.get(&*name.text));
        let Some(function) = function else { return self.run(invocation, state) };
        self.data.report(&Act { span, argv, is_wrapper: true, ..Act::default() });
        for declaration in declarations {
            self.data.doubt(declaration.span, "is passed to a function that replaces a builtin");
            self.expander(&mut state.clone(), stdin).assign(declaration);
        }
        let args = argv.get(1..).filter(|_| declarations.is_empty()).unwrap_or_default();
        let call = |body| self.call(body, Invocation { argv: args, ..invocation }, state.clone());
        let mut outcomes: Vec<_> = function.bodies.iter().map(call).collect();
        outcomes.extend((!function.is_certain).then(|| self.run(invocation, state.clone())));
        let either = |a: Outcome, b: Outcome| {
            let output = Stream::unknown(a.output.value.downloaded || b.output.value.downloaded);
            Outcome::new(a.state().join(&b.state()), output)
        };
        outcomes.into_iter().reduce(either).unwrap_or_else(|| Outcome::unknown(state))
    }
}

/// Whether it makes a heredoc or a here-string the standard input.
fn gives_text(redirect: &Redirect) -> bool {
    matches!(redirect.target, Target::Heredoc(_) | Target::HereString(_))
        && redirect.descriptor.unwrap_or(0) == 0
}
