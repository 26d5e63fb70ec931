//! Lists, pipelines, branches and loops.

use std::mem;

use super::walker::{Outcome, Walker};
use crate::flow::environment::Secrecy;
use crate::flow::state::{ARGUMENTS, State, Variable};
use crate::programs::Stream;
use crate::shell::syntax::{Link, Loop, Node};
use crate::text::{self, Arg, Count};

/// A loop over known words is followed word by word, up to this many passes with nested ones.
const MAX_UNROLLED: usize = 64;

type Pass<'p> = dyn FnMut(&mut Walker, &Arg, State) -> State + 'p;

/// Commands that run in turn and share one input and output.
struct Group {
    stdin: Stream,
    downloaded: bool,
}

impl Group {
    fn walk(&mut self, walker: &mut Walker, node: &Node, state: State) -> Outcome {
        let outcome = walker.walk(node, state, &self.stdin);
        self.downloaded |= outcome.output.value.downloaded;
        outcome
    }
}

impl Walker<'_> {
    pub(super) fn walk(&mut self, node: &Node, state: State, stdin: &Stream) -> Outcome {
        self.budget.spend(0, stdin.value.text.len());
        self.deeper(state, |this, mut state| match node {
            Node::Simple(simple) => this.simple(simple, state, stdin),
            Node::Redirected(inner, all) => {
                this.redirected(all, state, stdin, |this, state, stdin| {
                    this.walk(inner, state, stdin)
                })
            }
            Node::Pipeline(stages) => {
                this.around.forks += 1;
                let pipe = |input, stage| this.subshell(stage, &state, &input);
                let output = stages.iter().fold(stdin.clone(), pipe);
                this.around.forks -= 1;
                Outcome::new(state, output)
            }
            Node::Background(inner) => {
                this.around.forks += 1;
                let output = this.subshell(inner, &state, stdin).blurred();
                this.around.forks -= 1;
                Outcome::new(state, output)
            }
            Node::Subshell(inner) => {
                Outcome::new(state.clone(), this.subshell(inner, &state, stdin))
            }
            Node::Not(inner) => {
                let outcome = this.walk(inner, state, stdin);
                Outcome::new(outcome.state(), outcome.output)
            }
            Node::Test(words, span) => {
                this.expander(&mut state, stdin).test_expression(words, *span);
                Outcome::unknown(state)
            }
            Node::Arithmetic(expression) => {
                this.expander(&mut state, stdin).evaluate_word(expression);
                Outcome::unknown(state)
            }
            Node::Function(name, body) => Outcome::unknown(this.define(name, body, state)),
            _ => {
                let mut group = Group { stdin: stdin.blurred(), downloaded: false };
                let (succeeded, failed) = this.walk_group(node, state, &mut group);
                Outcome { succeeded, failed, output: Stream::unknown(group.downloaded) }
            }
        })
    }

    /// Follows `node` in a copy of the shell, and gives its output.
    pub(super) fn subshell(&mut self, node: &Node, state: &State, stdin: &Stream) -> Stream {
        self.apart(|this| this.walk(node, state.clone(), stdin).output)
    }

    /// Gives the states in which `node` succeeds and fails.
    fn walk_group(&mut self, node: &Node, mut state: State, group: &mut Group) -> (State, State) {
        match node {
            Node::Lines(nodes) | Node::Sequence(nodes) => {
                let mut failed = state.clone();
                for next in nodes {
                    state = state.join(&failed);
                    if matches!(node, Node::Lines(_)) {
                        state = state.join_any(&self.exits.abandoned);
                    }
                    Outcome { succeeded: state, failed, .. } = group.walk(self, next, state);
                }
                return (state, failed);
            }
            Node::Chain(pipelines) => {
                let mut failed = state.clone();
                for (at, (link, pipeline)) in pipelines.iter().enumerate() {
                    let start = if *link == Link::And { &state } else { &failed };
                    let next = group.walk(self, pipeline, start.clone());
                    (state, failed) = match link {
                        _ if at == 0 => (next.succeeded, next.failed),
                        Link::And => (next.succeeded, failed.join(&next.failed)),
                        Link::Or => (state.join(&next.succeeded), next.failed),
                    };
                }
                return (state, failed);
            }
            Node::If(branches, otherwise) => {
                let mut ends = None;
                for (test, body) in branches {
                    let tested = group.walk(self, test, state);
                    ends = Some(group.walk(self, body, tested.succeeded).state().join_any(&ends));
                    state = tested.failed;
                }
                state = group.walk(self, otherwise, state).state().join_any(&ends);
            }
            // An arm may fall through to the next, so each starts from whatever came before it.
            Node::Case(subject, arms) => {
                self.expander(&mut state, &group.stdin).value(subject);
                self.data.secrets.excuse(subject.span, Secrecy::Unknown);
                for (patterns, body) in arms {
                    let mut expander = self.expander(&mut state, &group.stdin);
                    expander.perhaps(|it| patterns.iter().for_each(|word| drop(it.value(word))));
                    state = state.join(&group.walk(self, body, state.clone()).state());
                }
            }
            Node::While(test, body) => {
                state = self.repeat(state, |this, state| {
                    let tested = group.walk(this, test, state).state();
                    this.note_jump(&tested);
                    group.walk(this, body, tested).state()
                })
            }
            Node::For(Loop::Arithmetic(expression), body) => {
                state = self.repeat(state, |this, mut state| {
                    this.expander(&mut state, &group.stdin).evaluate_word(expression);
                    this.note_jump(&state);
                    group.walk(this, body, state).state()
                })
            }
            Node::For(Loop::Each(name, words), body) => {
                let name = Arg::plain(name.bare().unwrap_or_default(), name.span);
                let items = match words {
                    Some(words) => self.expander(&mut state, &group.stdin).words(words),
                    None => state.variable(ARGUMENTS).words(name.span),
                };
                self.data.mention(&items, &state);
                state = self.each(items, state, &mut |this, item, mut state| {
                    this.expander(&mut state, &group.stdin).assign_named(&name, item.value());
                    group.walk(this, body, state).state()
                });
            }
            _ => {}
        }
        (state.clone(), state)
    }

    /// `pass` follows the body for one value of the loop's variable.
    fn each(&mut self, mut items: Vec<Arg>, mut state: State, pass: &mut Pass) -> State {
        let outer = self.around.unrolled;
        self.budget.spend(items.len(), text::size(&items) * 8);
        if items.is_empty() || (outer + 1) * items.len() > MAX_UNROLLED {
            items = vec![Arg::new(Variable::array(items).value, [0, 0]).counted(Count::Matches)];
        }
        self.around.unrolled = (outer + 1) * items.len() - 1;
        let mut ends = None;
        for item in &items {
            let mut pass = |this: &mut Self, state| pass(this, item, state);
            state = if item.known().is_some() && !item.is_many() {
                let (after, jumped) = self.with_jumps(|this| pass(this, state));
                // After a `break`, the later words change nothing.
                ends = jumped.as_ref().map(|jumped| jumped.join_any(&ends)).or(ends);
                after.join_any(&jumped)
            } else {
                let after = self.repeat(state, pass);
                ends = Some(after.join_any(&ends));
                after
            };
        }
        self.around.unrolled = outer;
        state.join_any(&ends)
    }

    /// Follows a loop's body, and also gives the states at its jumps. They may leave outer loops too.
    fn with_jumps(&mut self, follow: impl FnOnce(&mut Self) -> State) -> (State, Option<State>) {
        let outer = self.exits.jumped.take();
        let after = follow(self);
        let jumped = mem::replace(&mut self.exits.jumped, outer);
        jumped.iter().for_each(|state| self.note_jump(state));
        (after, jumped)
    }

    /// The state after any number of passes.
    fn repeat(&mut self, start: State, mut pass: impl FnMut(&mut Self, State) -> State) -> State {
        let mut state = start;
        loop {
            let downloads = self.data.downloads.places.len();
            let (after, jumped) = self.with_jumps(|this| pass(this, state.clone()));
            let next = state.join(&after).join_any(&jumped);
            let is_stable = next == state && downloads == self.data.downloads.places.len();
            if is_stable || !self.budget.spend(4, next.weight()) {
                return next;
            }
            state = next;
        }
    }
}
