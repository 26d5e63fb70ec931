//! An outline to a syntax tree. This is the only place that knows tree-sitter.
//!
//! Node kinds are an allowlist, and every stand-in must turn up in the tree, in order and in the
//! role that the scanner gave it. Anything else is a syntax error.

use std::cell::RefCell;
use std::ops::ControlFlow;
use std::rc::Rc;

use tree_sitter::{ParseOptions, ParseState, Parser, Tree, TreeCursor};

use super::outline::{Item, MAX_PART_BYTES, Outline, one_or};
use super::syntax::{Link, Node};
use super::{MAX_DEPTH, NOT_BASH, TOO_DEEP};
use crate::Span;
use crate::budget::Budget;

/// tree-sitter reports its progress once in this many steps.
const STEPS_PER_REPORT: usize = 100;
/// The steps in which it tries to recover from an error take far longer than others.
const STEPS_PER_ERROR: usize = 500;

/// After an error, the grammar's lexer may read to the end of the text for every token. So it gets the
/// text in chunks, and only so many of them.
const CHUNK_BYTES: usize = 256;
const MAX_PASSES: usize = 8;

thread_local! {
    /// Kept for its buffers only: it is reset before each parse.
    static PARSER: RefCell<Option<Parser>> = RefCell::new({
        let mut parser = Parser::new();
        parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok().map(|()| parser)
    });
}

/// The structure of `outline`, which was made from `span`.
pub fn arrange(mut outline: Outline, span: Span, budget: &mut Budget) -> Node {
    if budget.is_spent() || outline.text.is_empty() {
        return Node::default();
    }
    if matches!(&*outline.text, "c" | "c;")
        && let Some((_, Item::Command(only))) = outline.items.pop_front()
    {
        return only;
    }
    // The search leaves the plain commands of a long outline out, to save steps for the others.
    let is_too_long = budget.is_search() && outline.text.len() > MAX_PART_BYTES;
    let whole = if is_too_long { None } else { arrange_whole(&mut outline, span, budget) };
    whole.unwrap_or_else(|| arrange_in_parts(outline, span, budget))
}

/// Keeps the structure of each part that has one, whatever is wrong with the others.
#[cold]
fn arrange_in_parts(mut outline: Outline, span: Span, budget: &mut Budget) -> Node {
    let mut nodes = Vec::new();
    for place in outline.compound_parts() {
        if outline.items.front().is_some_and(|(at, _)| *at < place.start) {
            nodes.push(outline.flatten_before(place.start));
        }
        let mut part = outline.take(place);
        let arranged = arrange_whole(&mut part, span, budget);
        // Without its structure, there is no telling what a call of a function runs.
        if arranged.is_none() && budget.steps_left() == 0 && part.defines_function() {
            budget.stop("takes too many steps to read (limits.steps)", span);
        }
        nodes.push(arranged.unwrap_or_else(|| part.flatten()));
    }
    if !outline.items.is_empty() {
        nodes.push(outline.flatten());
    }
    one_or(nodes, Node::Sequence)
}

/// The tree is checked whole before any item moves into it, so that a failure loses none.
fn arrange_whole(outline: &mut Outline, span: Span, budget: &mut Budget) -> Option<Node> {
    let Some(tree) = parse(&outline.text, span, budget) else {
        budget.refuse(NOT_BASH, span);
        budget.count_steps(STEPS_PER_ERROR, span);
        return None;
    };
    budget.count_nodes(tree.root_node().descendant_count(), span);
    let mut checker = Checker { outline, cursor: tree.walk(), next_item: 0, depth: 0 };
    let shape = checker.lines().filter(|_| checker.next_item == outline.items.len());
    if shape.is_none() {
        budget.refuse(if checker.depth > MAX_DEPTH { TOO_DEEP } else { NOT_BASH }, span);
    }
    Some(shape?.fill(&mut outline.items.drain(..).map(|(_, item)| item)))
}

fn parse(text: &str, span: Span, budget: &mut Budget) -> Option<Tree> {
    // A short parse ends before its first report.
    budget.count_steps(text.len().min(STEPS_PER_REPORT / 4), span).then_some(())?;
    let mut chunks_left = MAX_PASSES * (text.len().min(budget.steps_left()) / CHUNK_BYTES + 4);
    let mut progress = |state: &ParseState| {
        let stop = !budget.count_steps(STEPS_PER_REPORT, span) || state.has_error();
        if stop { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    let mut read = |at: usize, _| {
        let rest = text.as_bytes().get(at..).filter(|_| chunks_left > 0).unwrap_or_default();
        chunks_left -= usize::from(!rest.is_empty());
        rest.get(..CHUNK_BYTES).unwrap_or(rest)
    };
    let tree = PARSER.with_borrow_mut(|parser| {
        let parser = parser.as_mut()?;
        parser.reset();
        let options = ParseOptions::new().progress_callback(&mut progress);
        parser.parse_with_options(&mut read, None, Some(options))
    })?;
    (chunks_left > 0 && !tree.root_node().has_error()).then_some(tree)
}

/// A checked tree, whose items are still in the outline.
enum Shape {
    Command,
    Many(fn(Vec<Node>) -> Node, Vec<Shape>),
    Around(fn(Box<Node>) -> Node, Box<Shape>),
    Chain(Box<Shape>, Vec<(Link, Shape)>),
    If(Vec<(Shape, Shape)>, Option<Box<Shape>>),
    While(Box<Shape>, Box<Shape>),
    For(Box<Shape>),
    Case(Vec<Shape>),
    Function(Box<Shape>),
    Redirected(Box<Shape>),
}

impl Shape {
    fn fill(self, items: &mut impl Iterator<Item = Item>) -> Node {
        self.try_fill(items).unwrap_or_default()
    }

    /// The checker has matched each item to its place, so this gives `None` for none.
    fn try_fill(self, items: &mut impl Iterator<Item = Item>) -> Option<Node> {
        macro_rules! take {
            ($kind:path) => {
                match items.next()? {
                    $kind(inner) => inner,
                    _ => return None,
                }
            };
        }
        Some(match self {
            Self::Command => take!(Item::Command),
            Self::Many(many, shapes) => {
                one_or(shapes.into_iter().map(|shape| shape.fill(items)).collect(), many)
            }
            Self::Around(around, inner) => around(inner.fill(items).into()),
            Self::Chain(first, rest) => Node::Chain(
                first.fill(items).into(),
                rest.into_iter().map(|(link, shape)| (link, shape.fill(items))).collect(),
            ),
            Self::If(branches, otherwise) => Node::If(
                branches
                    .into_iter()
                    .map(|(test, body)| (test.fill(items), body.fill(items)))
                    .collect(),
                otherwise.map(|body| body.fill(items).into()),
            ),
            Self::While(test, body) => {
                Node::While(test.fill(items).into(), body.fill(items).into())
            }
            Self::For(body) => Node::For(take!(Item::Loop), body.fill(items).into()),
            Self::Case(bodies) => {
                let subject = take!(Item::Word);
                let mut arms = Vec::new();
                for body in bodies {
                    arms.push((take!(Item::Patterns), body.fill(items)));
                }
                Node::Case(subject, arms)
            }
            Self::Function(body) => Node::Function(take!(Item::Word), Rc::new(body.fill(items))),
            Self::Redirected(inner) => {
                Node::Redirected(inner.fill(items).into(), take!(Item::Redirects))
            }
        })
    }
}

type Syntax<'t> = tree_sitter::Node<'t>;

struct Checker<'o, 't> {
    outline: &'o Outline,
    cursor: TreeCursor<'t>,
    next_item: usize,
    depth: usize,
}

impl<'t> Checker<'_, 't> {
    fn lines(&mut self) -> Option<Shape> {
        let children = self.children(self.cursor.node());
        let breaks = &self.outline.line_breaks;
        let line_of = |node: &Syntax| breaks.partition_point(|at| *at <= node.start_byte());
        let on_one_line = |a: &Syntax, b: &Syntax| a.is_named() || line_of(a) == line_of(b);
        let lines = children.chunk_by(on_one_line).map(|line| self.sequence(line));
        Some(Shape::Many(Node::Lines, lines.collect::<Option<_>>()?))
    }

    fn children(&mut self, node: Syntax<'t>) -> Vec<Syntax<'t>> {
        node.children(&mut self.cursor).collect()
    }

    /// Accounts for the next item, which must be at `offset` and pass `is_kind`.
    fn item(&mut self, offset: usize, is_kind: fn(&Item) -> bool) -> Option<()> {
        let (at, item) = self.outline.items.get(self.next_item)?;
        (*at == offset && is_kind(item)).then(|| self.next_item += 1)
    }

    fn stand_in(&mut self, node: Syntax, is_kind: fn(&Item) -> bool) -> Option<()> {
        (node.byte_range().len() == 1).then_some(())?;
        self.item(node.start_byte(), is_kind)
    }

    /// One or more statements with their separators.
    fn sequence(&mut self, nodes: &[Syntax<'t>]) -> Option<Shape> {
        let mut shapes = Vec::new();
        for pair in nodes.chunks(2) {
            let shape = self.statement(*pair.first()?)?;
            shapes.push(match pair.get(1).map(Syntax::kind) {
                None | Some(";") => shape,
                Some("&") => Shape::Around(Node::Background, shape.into()),
                Some(_) => return None,
            });
        }
        (!shapes.is_empty()).then_some(Shape::Many(Node::Sequence, shapes))
    }

    /// The statements between a node's first and last token.
    fn enclosed(&mut self, node: Syntax<'t>) -> Option<Shape> {
        let children = self.children(node);
        let [_, inner @ .., _] = children.as_slice() else { return None };
        self.sequence(inner)
    }

    fn statement(&mut self, node: Syntax<'t>) -> Option<Shape> {
        self.depth += 1;
        (self.depth <= MAX_DEPTH).then_some(())?;
        let shape = match node.kind() {
            "command" => self
                .stand_in(node, |item| matches!(item, Item::Command(_)))
                .map(|()| Shape::Command),
            "list" | "pipeline" => self.operators(node),
            "negated_command" => {
                Some(Shape::Around(Node::Not, self.statement(node.child(1)?)?.into()))
            }
            "function_definition" => {
                self.stand_in(node.child(0)?, |item| matches!(item, Item::Word(_)))?;
                Some(Shape::Function(self.statement(node.child_by_field_name("body")?)?.into()))
            }
            _ => self.compound(node).map(|shape| {
                match self.item(node.end_byte(), |item| matches!(item, Item::Redirects(_))) {
                    Some(()) => Shape::Redirected(shape.into()),
                    None => shape,
                }
            }),
        }?;
        self.depth -= 1;
        Some(shape)
    }

    /// Commands joined by `|`, `&&` and `||`. They are regrouped from their order alone, because
    /// the grammar nests long chains deeply and lets `!` bind tighter than a pipe.
    fn operators(&mut self, node: Syntax<'t>) -> Option<Shape> {
        let mut pipelines = vec![(Link::And, Vec::new())];
        let mut pending = vec![node];
        while let Some(node) = pending.pop() {
            match node.kind() {
                "list" | "pipeline" => pending.extend(self.children(node).into_iter().rev()),
                "&&" => pipelines.push((Link::And, Vec::new())),
                "||" => pipelines.push((Link::Or, Vec::new())),
                "|" => {}
                _ => pipelines.last_mut()?.1.push(self.statement(node)?),
            }
        }
        let mut links =
            pipelines.into_iter().map(|(link, stages)| (link, Shape::Many(Node::Pipeline, stages)));
        let (_, first) = links.next()?;
        let rest: Vec<_> = links.collect();
        Some(if rest.is_empty() { first } else { Shape::Chain(first.into(), rest) })
    }

    fn compound(&mut self, node: Syntax<'t>) -> Option<Shape> {
        match node.kind() {
            "compound_statement" => self.enclosed(node),
            "subshell" => Some(Shape::Around(Node::Subshell, self.enclosed(node)?.into())),
            "if_statement" => self.conditional(node),
            "case_statement" => self.case(node),
            "while_statement" => {
                let children = self.children(node);
                let [_, test @ .., body] = children.as_slice() else { return None };
                Some(Shape::While(self.sequence(test)?.into(), self.enclosed(*body)?.into()))
            }
            "for_statement" => {
                self.stand_in(node.child(1)?, |item| matches!(item, Item::Loop(_)))?;
                Some(Shape::For(self.enclosed(node.child_by_field_name("body")?)?.into()))
            }
            _ => None,
        }
    }

    fn conditional(&mut self, node: Syntax<'t>) -> Option<Shape> {
        let children = self.children(node);
        let (_, children) = children.split_last()?;
        let is_clause = |node: &Syntax| matches!(node.kind(), "elif_clause" | "else_clause");
        let (first, clauses) =
            children.split_at(children.iter().position(is_clause).unwrap_or(children.len()));
        let mut branches = vec![self.branch(first)?];
        let mut otherwise = None;
        for clause in clauses {
            let parts = self.children(*clause);
            match clause.kind() {
                "elif_clause" => branches.push(self.branch(&parts)?),
                "else_clause" => otherwise = Some(self.sequence(parts.get(1..)?)?.into()),
                _ => return None,
            }
        }
        Some(Shape::If(branches, otherwise))
    }

    /// `if` or `elif`, a condition, `then` and a body.
    fn branch(&mut self, parts: &[Syntax<'t>]) -> Option<(Shape, Shape)> {
        let then = parts.iter().position(|part| part.kind() == "then")?;
        Some((self.sequence(parts.get(1..then)?)?, self.sequence(parts.get(then + 1..)?)?))
    }

    fn case(&mut self, node: Syntax<'t>) -> Option<Shape> {
        let children = self.children(node);
        let [_, subject, _, arms @ .., _] = children.as_slice() else { return None };
        self.stand_in(*subject, |item| matches!(item, Item::Word(_)))?;
        let mut bodies = Vec::new();
        for arm in arms {
            let mut parts = self.children(*arm);
            parts.pop_if(|last| last.kind() == ";;");
            let [patterns, _, body @ ..] = parts.as_slice() else { return None };
            self.stand_in(*patterns, |item| matches!(item, Item::Patterns(_)))?;
            bodies.push(if body.is_empty() {
                Shape::Many(Node::Sequence, Vec::new())
            } else {
                self.sequence(body)?
            });
        }
        Some(Shape::Case(bodies))
    }
}
