//! An outline to a syntax tree. This is the only place that knows tree-sitter.
//!
//! tree-sitter says where each compound command and each of its bodies starts and ends. The tree is
//! then built by one walk over the tokens, so none is lost, however broken the script is.

use std::cell::RefCell;
use std::iter::Peekable;
use std::ops::ControlFlow;
use std::rc::Rc;
use std::{mem, vec};

use tree_sitter::{ParseOptions, ParseState, Parser, Tree};

use super::outline::{IF, Token, WHILE};
use super::syntax::{Link, Node, Word};
use crate::budget::{Budget, Counted};
use crate::text::Span;

pub const NOT_BASH: &str = "is not valid bash";

/// tree-sitter reports its progress once in this many steps.
const STEPS_PER_REPORT: usize = 100;
/// What a step costs, in words. One that recovers from an error takes far longer.
const STEP_COST: usize = 5;
const RECOVERY_STEP_COST: usize = 60;

thread_local! {
    /// Kept for its buffers only: it is reset before each parse.
    static PARSER: RefCell<Option<Parser>> = RefCell::new({
        let mut parser = Parser::new();
        parser.set_language(&shellvet_grammar::OUTLINE.into()).ok().map(|()| parser)
    });
}

/// The structure of `outline`, which was made from `span`.
pub fn arrange(outline: Vec<Token>, span: Span, budget: &Budget) -> Node {
    budget.count(Counted::Steps, outline.len(), span);
    // Most scripts are one list, in which the scanner has seen a command before each operator.
    let is_one_list = outline.chunks(2).all(|pair| match pair {
        [Token::Command(_), Token::Sign(b'|') | Token::Link(_)] => true,
        [Token::Command(_), rest @ ..] => matches!(rest, [] | [Token::Sign(b';' | b'&' | b'\n')]),
        _ => false,
    }) && !matches!(outline.last(), Some(Token::Sign(b'|') | Token::Link(_)));
    let tree = if is_one_list { None } else { parse(&outline, span, budget) };
    if !is_one_list && tree.as_ref().is_none_or(|tree| tree.root_node().has_error()) {
        budget.refuse(NOT_BASH, span);
    }
    let regions = tree.as_ref().map(sound_regions).unwrap_or_default().into_iter().peekable();
    let length = outline.len();
    Builder { tokens: outline.into_iter(), regions, length }.list(length, Node::Lines)
}

fn parse(outline: &[Token], span: Span, budget: &Budget) -> Option<Tree> {
    let text: Vec<u8> = outline.iter().map(Token::symbol).collect();
    // A short parse ends before its first report.
    budget.spend(STEP_COST * (text.len() + 8).min(STEPS_PER_REPORT), 0).then_some(())?;
    let mut cost = STEP_COST;
    let mut progress = |state: &ParseState| {
        cost = if state.has_error() { RECOVERY_STEP_COST } else { cost };
        budget.count(Counted::Steps, STEPS_PER_REPORT, span);
        let goes_on = budget.spend(STEPS_PER_REPORT * cost, 0);
        if goes_on { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    };
    let tree = PARSER.with_borrow_mut(|parser| {
        let parser = parser.as_mut()?;
        parser.reset();
        let options = Some(ParseOptions::new().progress_callback(&mut progress));
        parser.parse_with_options(&mut |at, _| text.get(at..).unwrap_or_default(), None, options)
    })?;
    let errors = usize::from(tree.root_node().has_error());
    budget.spend(errors * RECOVERY_STEP_COST * STEPS_PER_REPORT, 0).then_some(tree)
}

/// A compound command or a body, by the positions of its tokens.
struct Region {
    start: usize,
    end: usize,
    is_body: bool,
}

/// The regions that hold no error, each before those inside it.
fn sound_regions(tree: &Tree) -> Vec<Region> {
    let (mut regions, mut cursor) = (Vec::new(), tree.walk());
    loop {
        let mut has_moved = cursor.goto_first_child() || cursor.goto_next_sibling();
        while !has_moved && cursor.goto_parent() {
            has_moved = cursor.goto_next_sibling();
        }
        let node = cursor.node();
        if !has_moved {
            return regions;
        } else if node.is_named() && !node.has_error() {
            let is_body = matches!(node.kind(), "body" | "script");
            regions.push(Region { start: node.start_byte(), end: node.end_byte(), is_body });
        }
    }
}

struct Builder {
    tokens: vec::IntoIter<Token>,
    regions: Peekable<vec::IntoIter<Region>>,
    length: usize,
}

impl Builder {
    /// The next token before `end`. A whole compound command or body comes as one command.
    fn next(&mut self, end: usize) -> Option<Token> {
        let at = Some(self.length - self.tokens.len()).filter(|at| *at < end)?;
        Some(Token::Command(match self.regions.next_if(|region| region.start == at) {
            Some(body) if body.is_body => self.list(body.end, Node::Sequence),
            Some(compound) => self.compound(compound.end),
            None => return self.tokens.next(),
        }))
    }

    /// Commands and the operators between them. `join_lines` makes one node of several lines.
    fn list(&mut self, end: usize, join_lines: fn(Vec<Node>) -> Node) -> Node {
        let (mut lines, mut line, mut chain) = (Vec::new(), Vec::new(), Chain::default());
        while let Some(token) = self.next(end) {
            match token {
                Token::Link(link) => chain.end_pipeline(link),
                Token::Sign(b'|') => chain.is_piped = true,
                Token::Sign(b'!') => chain.is_negated = true,
                Token::Sign(b'&') => line.extend(chain.end().map(Box::new).map(Node::Background)),
                Token::Sign(b'\n') => {
                    line.extend(chain.end());
                    lines.push(one_or(mem::take(&mut line), Node::Sequence));
                }
                Token::Sign(_) if chain.is_piped => {}
                Token::Sign(_) => line.extend(chain.end()),
                stand_in => {
                    if !mem::take(&mut chain.is_piped) && !chain.stages.is_empty() {
                        line.extend(chain.end());
                    }
                    chain.stages.push(as_command(stand_in));
                }
            }
        }
        line.extend(chain.end());
        lines.extend((!line.is_empty()).then(|| one_or(line, Node::Sequence)));
        one_or(lines, join_lines)
    }

    /// The grammar has checked that its parts are all there, and in order.
    fn compound(&mut self, end: usize) -> Node {
        let opener = self.tokens.next();
        let (mut bodies, mut arms, mut redirects) = (Vec::new(), Vec::new(), None);
        while let Some(token) = self.next(end) {
            match (token, arms.last_mut()) {
                (Token::Command(body), Some((_, empty))) => *empty = body,
                (Token::Command(body), None) => bodies.push(body),
                (Token::Patterns(words), _) => arms.push((words, Node::default())),
                (Token::Redirects(all), _) => redirects = Some(all),
                _ => {}
            }
        }
        let mut bodies = bodies.into_iter();
        let branches = 0..bodies.len() / 2;
        let mut body = || bodies.next().unwrap_or_default();
        let node = match opener {
            Some(Token::Sign(b'(')) => Node::Subshell(body().into()),
            Some(Token::Sign(IF)) => {
                Node::If(branches.map(|_| (body(), body())).collect(), body().into())
            }
            Some(Token::Sign(WHILE)) => Node::While(body().into(), body().into()),
            Some(Token::ForHead(head)) => Node::For(head, body().into()),
            Some(Token::CaseHead(subject)) => Node::Case(subject, arms),
            Some(Token::FunctionHead(name)) => Node::Function(name, Rc::new(body())),
            _ => body(),
        };
        redirects.into_iter().fold(node, |node, all| Node::Redirected(node.into(), all))
    }
}

/// Any other stand-in than a command is left over from a broken compound. Its words still expand.
fn as_command(stand_in: Token) -> Node {
    match stand_in {
        Token::Command(node) => node,
        Token::ForHead(head) => Node::For(head, Box::default()),
        Token::CaseHead(word) | Token::FunctionHead(word) => Node::Case(word, Vec::new()),
        Token::Patterns(words) => Node::Case(Word::default(), vec![(words, Node::default())]),
        Token::Redirects(all) => Node::Redirected(Box::default(), all),
        Token::Link(_) | Token::Sign(_) => Node::default(),
    }
}

/// `a | b && ! c`, as far as it has been read.
#[derive(Default)]
struct Chain {
    pipelines: Vec<(Link, Node)>,
    /// These four describe the pipeline that is still open.
    link: Link,
    is_negated: bool,
    stages: Vec<Node>,
    is_piped: bool,
}

impl Chain {
    fn end_pipeline(&mut self, next: Link) {
        let node = one_or(mem::take(&mut self.stages), Node::Pipeline);
        let node = if mem::take(&mut self.is_negated) { Node::Not(node.into()) } else { node };
        self.pipelines.push((mem::replace(&mut self.link, next), node));
    }

    fn end(&mut self) -> Option<Node> {
        (!self.stages.is_empty() || !self.pipelines.is_empty()).then_some(())?;
        self.end_pipeline(Link::And);
        let only = self.pipelines.len() == 1;
        let only = self.pipelines.pop_if(|_| only).map(|(_, node)| node);
        Some(only.unwrap_or_else(|| Node::Chain(mem::take(&mut self.pipelines))))
    }
}

/// The only one of `nodes`, or else `many` of them.
fn one_or(nodes: Vec<Node>, many: fn(Vec<Node>) -> Node) -> Node {
    <[Node; 1]>::try_from(nodes).map_or_else(many, |[only]| only)
}
