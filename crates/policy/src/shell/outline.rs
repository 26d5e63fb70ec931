//! What the scanner hands to the grammar: a script's operators and keywords, with a one-letter
//! stand-in for everything that holds words.

use std::collections::VecDeque;
use std::mem;
use std::ops::Range;

use super::syntax::{Link, Loop, Node, Redirect, Word};

/// A longer chain of `&&` and `||` is cut into parts.
pub const MAX_PART_BYTES: usize = 1000;

/// What a stand-in stands for.
#[derive(Debug)]
pub enum Item {
    Command(Node),
    Loop(Loop),
    /// The subject of a `case`, or the name of a function.
    Word(Word),
    Patterns(Vec<Word>),
    /// The redirects after a compound command. They have no stand-in, and are keyed by its end.
    Redirects(Vec<Redirect>),
}

#[derive(Debug, Default)]
pub struct Outline {
    pub text: String,
    /// By offset in `text`, in order.
    pub items: VecDeque<(usize, Item)>,
    /// The offsets in `text` at which the script had a newline.
    pub line_breaks: Vec<usize>,
    /// The last token completed a command, so a newline now separates.
    pub after_command: bool,
    /// It has the head of a function, and not only a word before a stray parenthesis.
    pub has_function: bool,
}

impl Outline {
    pub fn token(&mut self, token: &str) {
        if !self.text.is_empty() && token != ";" {
            self.text.push(' ');
        }
        self.text.push_str(token);
        self.after_command = false;
    }

    pub fn stand_in(&mut self, item: Item) {
        self.token("c");
        self.after_command = matches!(item, Item::Command(_));
        self.items.push_back((self.text.len() - 1, item));
    }

    /// Ends a compound command with `token`.
    pub fn close(&mut self, token: &str, redirects: Vec<Redirect>) {
        self.token(token);
        self.after_command = true;
        if !redirects.is_empty() {
            self.items.push_back((self.text.len(), Item::Redirects(redirects)));
        }
    }

    /// Ends the command before, if one is open.
    pub fn separate(&mut self) {
        if self.after_command {
            self.token(";");
        }
    }

    /// Where the top-level lists stand that hold a compound command. It goes by counting
    /// keywords, so the grammar may yet refuse one.
    pub fn compound_parts(&self) -> Vec<Range<usize>> {
        let mut parts = Vec::new();
        let (mut start, mut at, mut depth, mut is_compound) = (0, 0, 0_usize, false);
        for token in self.text.split(' ') {
            match token.trim_end_matches(';') {
                "if" | "while" | "until" | "for" | "case" | "{" | "(" => {
                    depth += 1;
                    is_compound = true;
                }
                "fi" | "done" | "esac" | "}" | ")" => depth = depth.saturating_sub(1),
                _ => {}
            }
            let is_link = matches!(token, "&&" | "||") && at > start + MAX_PART_BYTES;
            let end = if is_link { at - 1 } else { at + token.len() };
            at += token.len() + 1;
            let ends_part = depth == 0 && (is_link || token == "&" || token.ends_with(';'));
            if ends_part || at > self.text.len() {
                parts.extend(is_compound.then_some(start..end));
                (start, is_compound) = (at, false);
            }
        }
        parts
    }

    /// Moves `part` to an outline of its own. The items before it must be gone.
    pub fn take(&mut self, part: Range<usize>) -> Self {
        let count = self.items.partition_point(|(at, _)| *at <= part.end);
        let items =
            self.items.drain(..count).map(|(at, item)| (at.saturating_sub(part.start), item));
        Self {
            items: items.collect(),
            text: self.text.get(part).unwrap_or_default().to_owned(),
            has_function: self.has_function,
            ..Self::default()
        }
    }

    pub fn defines_function(&self) -> bool {
        self.has_function && self.text.contains("()")
    }

    pub fn flatten(mut self) -> Node {
        self.flatten_before(usize::MAX)
    }

    /// Takes the commands before `end` in order, with only the operators that stand right between two: all
    /// that can be said of a script that has no valid structure.
    pub fn flatten_before(&mut self, end: usize) -> Node {
        let count = self.items.partition_point(|(at, _)| *at < end);
        let mut lists = Vec::with_capacity(count);
        let mut previous = self.items.front().map_or(0, |(at, _)| *at);
        for (at, item) in self.items.drain(..count) {
            let between = self.text.get(previous..at).unwrap_or_default();
            previous = at;
            let node = match item {
                Item::Command(node) => node,
                Item::Loop(head) => Node::For(head, Box::default()),
                Item::Word(word) => Node::Case(word, Vec::new()),
                Item::Patterns(words) => {
                    Node::Case(Word::default(), vec![(words, Node::default())])
                }
                Item::Redirects(redirects) => Node::Redirected(Box::default(), redirects),
            };
            let is_piped = between.as_bytes().windows(3).any(|token| token == b" | ");
            match (lists.last_mut(), between) {
                (Some(last), _) if is_piped => pipe(last, node),
                (Some(last), "c && ") => chain(last, Link::And, node),
                (Some(last), "c || ") => chain(last, Link::Or, node),
                _ => lists.push(node),
            }
        }
        one_or(lists, Node::Sequence)
    }
}

fn pipe(list: &mut Node, stage: Node) {
    match list {
        Node::Chain(_, rest) => {
            if let Some((_, last)) = rest.last_mut() {
                pipe(last, stage);
            }
        }
        Node::Pipeline(stages) => stages.push(stage),
        _ => *list = Node::Pipeline(vec![mem::take(list), stage]),
    }
}

fn chain(list: &mut Node, link: Link, next: Node) {
    match list {
        Node::Chain(_, rest) => rest.push((link, next)),
        _ => *list = Node::Chain(mem::take(list).into(), vec![(link, next)]),
    }
}

/// The only one of `nodes`, or else `many` of them.
pub fn one_or(nodes: Vec<Node>, many: fn(Vec<Node>) -> Node) -> Node {
    match <[Node; 1]>::try_from(nodes) {
        Ok([only]) => only,
        Err(nodes) => many(nodes),
    }
}
