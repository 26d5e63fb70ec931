//! Lists, pipelines, branches and loops.

use std::mem;
use std::rc::Rc;

use super::state::{ARGUMENTS, State, Variable};
use super::{Flow, Outcome};
use crate::programs::Stream;
use crate::shell::syntax::{Link, Loop, Node, Word};
use crate::text::{Arg, Count, Value};

/// A loop over known words is followed word by word, up to this many passes with nested ones.
const MAX_UNROLLED: usize = 64;

#[derive(Default)]
pub struct Control {
    /// The states at `break`, `continue` and `return`, which reach the end of the body.
    pub jumped: Option<State>,
    /// The states at errors that abandon the rest of the line.
    abandoned: Option<State>,
    /// The passes of the enclosing unrolled loops, multiplied, less one.
    unrolled: usize,
    /// How many enclosing commands run alongside the shell.
    pub forks: usize,
    /// The functions being called, each with `forks` at its start.
    pub calls: Vec<(*const Node, usize)>,
    /// The functions defined and not yet called.
    pub uncalled: Vec<(Rc<Node>, State)>,
}

impl Control {
    pub fn note_jump(&mut self, state: &State) {
        self.jumped = Some(joined(state, self.jumped.as_ref()));
    }

    pub fn note_possible_error(&mut self, state: &State) {
        self.abandoned = Some(joined(state, self.abandoned.as_ref()));
    }

    pub fn in_function(&self) -> bool {
        !self.calls.is_empty()
    }
}

pub fn joined(state: &State, other: Option<&State>) -> State {
    other.map_or_else(|| state.clone(), |other| state.join(other))
}

/// Commands that run in turn and share one input and output.
struct Group {
    stdin: Stream,
    downloaded: bool,
}

impl Group {
    fn new(stdin: &Stream) -> Self {
        Self { stdin: stdin.blurred(), downloaded: false }
    }

    fn walk(&mut self, flow: &mut Flow, node: &Node, state: State) -> Outcome {
        let outcome = flow.walk(node, state, &self.stdin);
        self.downloaded |= outcome.output.value.downloaded;
        outcome
    }

    fn end(self, succeeded: State, failed: State) -> Outcome {
        Outcome { succeeded, failed, output: Stream::unknown(self.downloaded) }
    }
}

impl Flow<'_> {
    pub(super) fn walk(&mut self, node: &Node, state: State, stdin: &Stream) -> Outcome {
        self.spend(0, stdin.value.text.len(), self.whole());
        self.deeper(state, |flow, mut state| match node {
            Node::Simple(simple) => flow.simple(simple, state, stdin),
            Node::Redirected(inner, redirects) => {
                flow.redirected(redirects, state, stdin, |flow, state, stdin| {
                    flow.walk(inner, state, stdin)
                })
            }
            Node::Pipeline(stages) => {
                flow.control.forks += 1;
                let output = stages
                    .iter()
                    .fold(stdin.clone(), |input, stage| flow.subshell(stage, &state, &input));
                flow.control.forks -= 1;
                Outcome::new(state, output)
            }
            Node::Background(inner) => {
                flow.control.forks += 1;
                let output = flow.subshell(inner, &state, stdin).blurred();
                flow.control.forks -= 1;
                Outcome::new(state, output)
            }
            Node::Subshell(inner) => {
                let output = flow.subshell(inner, &state, stdin);
                Outcome::new(state, output)
            }
            Node::Not(inner) => {
                let outcome = flow.walk(inner, state, stdin);
                Outcome::new(outcome.state(), outcome.output)
            }
            Node::Test(words, span) => {
                flow.test_expression(words, *span, &mut state, stdin);
                Outcome::unknown(state)
            }
            Node::Arithmetic(expression) => {
                flow.evaluate_word(expression, &mut state, stdin);
                Outcome::unknown(state)
            }
            Node::Function(name, body) => {
                flow.define(name, body, &mut state);
                Outcome::unknown(state)
            }
            Node::Lines(nodes) => flow.sequence(nodes, true, state, Group::new(stdin)),
            Node::Sequence(nodes) => flow.sequence(nodes, false, state, Group::new(stdin)),
            Node::Chain(first, rest) => flow.chain(first, rest, state, Group::new(stdin)),
            Node::If(branches, otherwise) => {
                flow.conditional(branches, otherwise.as_deref(), state, Group::new(stdin))
            }
            Node::Case(subject, arms) => flow.case(subject, arms, state, Group::new(stdin)),
            Node::For(head, body) => flow.for_loop(head, body, state, Group::new(stdin)),
            Node::While(test, body) => {
                let mut group = Group::new(stdin);
                let state = flow.repeat(state, |flow, state| {
                    let tested = group.walk(flow, test, state).state();
                    flow.control.note_jump(&tested);
                    group.walk(flow, body, tested).state()
                });
                group.end(state.clone(), state)
            }
        })
    }

    /// Follows `node` in a copy of the shell, and gives its output.
    pub(super) fn subshell(&mut self, node: &Node, state: &State, stdin: &Stream) -> Stream {
        self.apart(|flow| flow.walk(node, state.clone(), stdin).output)
    }

    /// Runs `follow` in another process, whose jumps and errors don't reach this one.
    pub(super) fn apart<T>(&mut self, follow: impl FnOnce(&mut Self) -> T) -> T {
        let outer = (self.control.jumped.take(), self.control.abandoned.take());
        let result = follow(self);
        (self.control.jumped, self.control.abandoned) = outer;
        result
    }

    fn sequence(
        &mut self,
        nodes: &[Node],
        are_lines: bool,
        state: State,
        mut group: Group,
    ) -> Outcome {
        let mut last = Outcome::unknown(state);
        for node in nodes {
            let mut state = last.state();
            if let Some(abandoned) = self.control.abandoned.as_ref().filter(|_| are_lines) {
                state = state.join(abandoned);
            }
            last = group.walk(self, node, state);
        }
        group.end(last.succeeded, last.failed)
    }

    /// Makes `outcome` cover the runs in which an error cut a script short.
    pub(super) fn end_script(&mut self, outcome: Outcome) -> Outcome {
        Outcome { failed: joined(&outcome.failed, self.control.abandoned.as_ref()), ..outcome }
    }

    fn chain(
        &mut self,
        first: &Node,
        rest: &[(Link, Node)],
        state: State,
        mut group: Group,
    ) -> Outcome {
        let Outcome { mut succeeded, mut failed, .. } = group.walk(self, first, state);
        for (link, node) in rest {
            (succeeded, failed) = if *link == Link::And {
                let next = group.walk(self, node, succeeded);
                (next.succeeded, failed.join(&next.failed))
            } else {
                let next = group.walk(self, node, failed);
                (succeeded.join(&next.succeeded), next.failed)
            };
        }
        group.end(succeeded, failed)
    }

    fn conditional(
        &mut self,
        branches: &[(Node, Node)],
        otherwise: Option<&Node>,
        mut state: State,
        mut group: Group,
    ) -> Outcome {
        let mut ends = None;
        for (test, body) in branches {
            let tested = group.walk(self, test, state);
            ends = Some(joined(&group.walk(self, body, tested.succeeded).state(), ends.as_ref()));
            state = tested.failed;
        }
        if let Some(body) = otherwise {
            state = group.walk(self, body, state).state();
        }
        let state = joined(&state, ends.as_ref());
        group.end(state.clone(), state)
    }

    /// An arm may fall through to the next, so each starts from whatever came before it.
    fn case(
        &mut self,
        subject: &Word,
        arms: &[(Vec<Word>, Node)],
        mut state: State,
        mut group: Group,
    ) -> Outcome {
        self.expand_value(subject, &mut state, &group.stdin);
        for (patterns, body) in arms {
            let mut matched = state.clone();
            for pattern in patterns {
                self.expand_value(pattern, &mut matched, &group.stdin);
            }
            state = state.join(&matched);
            state = state.join(&group.walk(self, body, state.clone()).state());
        }
        group.end(state.clone(), state)
    }

    fn for_loop(
        &mut self,
        head: &Loop,
        body: &Node,
        mut state: State,
        mut group: Group,
    ) -> Outcome {
        let state = match head {
            Loop::Arithmetic(expression) => self.repeat(state, |flow, mut state| {
                flow.evaluate_word(expression, &mut state, &group.stdin);
                flow.control.note_jump(&state);
                group.walk(flow, body, state).state()
            }),
            Loop::Each { name, words } => {
                let at = Arg::new(Value::new(name.bare().unwrap_or_default()), name.span);
                let items = match words {
                    Some(words) => self.expand_words(words, &mut state, &group.stdin),
                    None => state.variable(ARGUMENTS).words(&at),
                };
                self.mention(&items, &state);
                self.each(&at, items, state, |flow, state| group.walk(flow, body, state).state())
            }
        };
        group.end(state.clone(), state)
    }

    fn each(
        &mut self,
        name: &Arg,
        mut items: Vec<Arg>,
        mut state: State,
        mut body: impl FnMut(&mut Self, State) -> State,
    ) -> State {
        let outer = self.control.unrolled;
        if items.is_empty() || (outer + 1) * items.len() > MAX_UNROLLED {
            let any = Variable::array(items).value;
            items = vec![Arg { count: Count::Matches, ..Arg::new(any, name.span) }];
        }
        self.control.unrolled = (outer + 1) * items.len() - 1;
        let mut ends = None;
        for item in &items {
            let mut pass = |flow: &mut Self, mut state| {
                flow.assign_named(name, item.value(), &mut state);
                body(flow, state)
            };
            state = if item.known().is_some() && !item.is_many() {
                let (after, jumped) = self.with_jumps(|flow| pass(flow, state));
                // After a `break`, the later words change nothing.
                ends = jumped.as_ref().map(|jumped| joined(jumped, ends.as_ref())).or(ends);
                joined(&after, jumped.as_ref())
            } else {
                let after = self.repeat(state, pass);
                ends = Some(joined(&after, ends.as_ref()));
                after
            };
        }
        self.control.unrolled = outer;
        joined(&state, ends.as_ref())
    }

    /// Follows a loop's body, and also gives the states at its jumps. They may leave outer loops too.
    fn with_jumps(&mut self, follow: impl FnOnce(&mut Self) -> State) -> (State, Option<State>) {
        let outer = self.control.jumped.take();
        let after = follow(self);
        let jumped = mem::replace(&mut self.control.jumped, outer);
        jumped.iter().for_each(|state| self.control.note_jump(state));
        (after, jumped)
    }

    /// The state after any number of passes.
    fn repeat(
        &mut self,
        mut state: State,
        mut pass: impl FnMut(&mut Self, State) -> State,
    ) -> State {
        loop {
            let downloads = self.files.download_count();
            let (after, jumped) = self.with_jumps(|flow| pass(flow, state.clone()));
            let next = joined(&state.join(&after), jumped.as_ref());
            let is_stable = next == state && downloads == self.files.download_count();
            if is_stable || self.reader.budget.problem.is_some() || !self.spend(16, 0, self.whole())
            {
                return next;
            }
            state = next;
        }
    }
}
