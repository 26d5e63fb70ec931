//! A simple command: its assignments, its words, and what its name refers to.

use super::state::State;
use super::{Act, Flow, Outcome};
use crate::Span;
use crate::programs::{Reading, Stream};
use crate::shell::syntax::{Assignment, Expansion, Part, Simple, Word};
use crate::text::{self, Arg, HOST, NAME};

/// After one of these, a POSIX shell keeps the assignments that stood before it.
const SPECIAL_BUILTINS: [&str; 15] = [
    ":", ".", "source", "break", "continue", "eval", "exec", "export", "readonly", "return", "set",
    "shift", "times", "trap", "unset",
];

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

impl Flow<'_> {
    pub(super) fn simple(&mut self, simple: &Simple, mut state: State, stdin: &Stream) -> Outcome {
        let substitutions = self.files.substitutions;
        let before = state.clone();
        let argv = self.expand_words(&simple.words, &mut state, stdin);
        let Some(name) = argv.first() else {
            let mut downloaded = false;
            for assignment in &simple.assignments {
                downloaded |= self.assignment(assignment, &mut state, stdin);
            }
            return self.redirected(&simple.redirects, state, stdin, |_, state, _| {
                Outcome::new(state, Stream::unknown(downloaded))
            });
        };
        let outcome = self.redirected(&simple.redirects, state, stdin, |flow, state, stdin| {
            let mut inside = state.clone();
            for assignment in &simple.assignments {
                flow.assignment(assignment, &mut inside, stdin);
                inside.export(&assignment.name);
            }
            // A substitution may have read some of the input.
            let blurred = (flow.files.substitutions != substitutions && !redirects_input(simple))
                .then(|| stdin.blurred());
            let stdin = blurred.as_ref().unwrap_or(stdin);
            let invocation = Invocation {
                argv: &argv,
                declarations: &simple.declarations,
                span: simple.span,
                stdin,
                outer: None,
            };
            let mut outcome = flow.invoke(invocation, inside.clone());
            let may_persist = name.known().is_none_or(|name| {
                SPECIAL_BUILTINS.contains(&name) || state.functions.contains_key(name)
            });
            for after in [&mut outcome.succeeded, &mut outcome.failed] {
                for name in simple.assignments.iter().map(|assignment| &assignment.name) {
                    match after.own(name) {
                        Some(variable) if may_persist || Some(variable) != inside.own(name) => {
                            after.set(name, variable.join(&state.variable(name)))
                        }
                        _ => after.restore(name, &state),
                    }
                }
            }
            outcome
        });
        if name.text.contains([HOST, NAME])
            && !self.assume_unset
            && simple.words.first().is_some_and(has_only_parameters)
        {
            self.assume_unset = true;
            self.apart(|flow| flow.simple(simple, before, stdin));
            self.assume_unset = false;
        }
        outcome
    }

    /// Calls the function of that name, or else the builtin or program.
    fn invoke(&mut self, invocation: Invocation, state: State) -> Outcome {
        let Invocation { argv, span, stdin, .. } = invocation;
        let Some((function, args)) = argv
            .split_first()
            .and_then(|(name, args)| Some((state.functions.get(&name.text)?, args)))
        else {
            return self.run(invocation, state);
        };
        if !self.spend(argv.len(), text::size(argv), span) || self.is_repeat(invocation, &state) {
            return Outcome::unknown(state);
        }
        self.report(&Act {
            span,
            argv,
            reading: Reading::default(),
            is_wrapper: true,
            ..Act::default()
        });
        let mut args = args.to_vec();
        for declaration in invocation.declarations {
            self.doubt(declaration.span, "is passed to a function that replaces a builtin");
            self.assignment(declaration, &mut state.clone(), stdin);
            args.clear();
        }
        let mut outcomes: Vec<_> = function
            .bodies
            .iter()
            .map(|body| self.call(body, &args, span, state.clone(), stdin))
            .collect();
        if !function.is_certain {
            outcomes.push(self.run(invocation, state.clone()));
        }
        let either = |a: Outcome, b: Outcome| {
            Outcome::new(
                a.state().join(&b.state()),
                Stream::unknown(a.output.value.downloaded || b.output.value.downloaded),
            )
        };
        outcomes.into_iter().reduce(either).unwrap_or_else(|| Outcome::unknown(state))
    }
}

fn redirects_input(simple: &Simple) -> bool {
    use crate::shell::syntax::Target::{HereString, Heredoc};
    simple.redirects.iter().any(|redirect| {
        matches!(redirect.target, Heredoc(_) | HereString(_))
            && redirect.descriptor.unwrap_or(0) == 0
    })
}

fn has_only_parameters(word: &Word) -> bool {
    word.parts.iter().all(|part| !matches!(part, Part::Expansion { expansion, .. } if !matches!(**expansion, Expansion::Parameter(_))))
}
