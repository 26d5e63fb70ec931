//! The syntax that shellvet can read. Whatever has no form here is unreadable.

use std::cell::OnceCell;
use std::rc::Rc;

use crate::text::Span;

#[derive(Debug)]
pub enum Node {
    Simple(Box<Simple>),
    /// `[[ … ]]`
    Test(Vec<Word>, Span),
    /// `(( … ))`
    Arithmetic(Word),
    /// The lines of a script. An error in one abandons the rest of that line only.
    Lines(Vec<Node>),
    Sequence(Vec<Node>),
    /// `a && b || c`. The first link means nothing.
    Chain(Vec<(Link, Node)>),
    Pipeline(Vec<Node>),
    Background(Box<Node>),
    Subshell(Box<Node>),
    Not(Box<Node>),
    /// Conditions with their bodies, and the `else` body.
    If(Vec<(Node, Node)>, Box<Node>),
    /// `while` or `until`: the condition and the body.
    While(Box<Node>, Box<Node>),
    For(Loop, Box<Node>),
    Case(Word, Vec<(Vec<Word>, Node)>),
    Function(Word, Rc<Node>),
    Redirected(Box<Node>, Vec<Redirect>),
}

impl Default for Node {
    /// No command at all.
    fn default() -> Self {
        Self::Sequence(Vec::new())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Link {
    #[default]
    And,
    Or,
}

#[derive(Debug)]
pub enum Loop {
    /// The variable's name and the words. Without words, it loops over the arguments.
    Each(Word, Option<Vec<Word>>),
    Arithmetic(Word),
}

#[derive(Debug, Default)]
pub struct Simple {
    pub assignments: Vec<Assignment>,
    pub words: Vec<Word>,
    /// The `NAME=value` arguments of `export` and its kind, which expand as assignments do.
    pub declarations: Vec<Assignment>,
    pub redirects: Vec<Redirect>,
    pub span: Span,
}

#[derive(Debug)]
pub struct Assignment {
    pub name: String,
    pub subscript: Option<Word>,
    pub append: bool,
    pub value: AssignedValue,
    pub span: Span,
}

#[derive(Debug)]
pub enum AssignedValue {
    Scalar(Word),
    Array(Vec<Element>),
}

/// A subscript, if there is one, and a value.
pub type Element = (Option<Word>, Word);

#[derive(Debug)]
pub struct Redirect {
    pub descriptor: Option<u32>,
    pub target: Target,
    pub span: Span,
}

#[derive(Debug)]
pub enum Target {
    Read(Word),
    Write(Word),
    /// `<&`
    CopyInput(Word),
    /// `>&`, which writes a file unless the word is a descriptor.
    CopyOutput(Word),
    HereString(Word),
    /// The body follows the line, so it is filled in later.
    Heredoc(Rc<OnceCell<Word>>),
}

#[derive(Debug, Default)]
pub struct Word {
    pub parts: Vec<Part>,
    pub span: Span,
}

#[derive(Debug)]
pub enum Part {
    /// Unquoted text, in which braces, tildes and globs expand.
    Bare(String),
    Quoted(String),
    Expansion {
        expansion: Box<Expansion>,
        quoted: bool,
    },
}

#[derive(Debug)]
pub enum Expansion {
    Parameter(Parameter),
    Command(Node),
    Arithmetic(Word),
    /// `<(…)`
    ProcessInput(Node),
    /// `>(…)`
    ProcessOutput(Rc<Node>),
    /// It could not be read.
    Unknown,
}

#[derive(Debug)]
pub struct Parameter {
    pub name: String,
    pub subscript: Option<Word>,
    pub operator: Operator,
    pub span: Span,
}

#[derive(Debug)]
pub enum Operator {
    /// `$x`, whose name a brace expansion can lengthen.
    Unbraced,
    Plain,
    Length,
    /// `${!x[@]}` and `${!prefix*}`
    Names,
    /// `${x:-word}`
    Default(Word),
    /// `${x:=word}`
    Assign(Word),
    /// `${x:+word}`
    Alternative(Word),
    /// `${x:?word}`
    Required(Word),
    /// `${x#word}`, `${x%%word}` and so on
    Trim {
        pattern: Word,
        from_end: bool,
        longest: bool,
    },
    /// A replacement, a change of case, or a harmless `@` operator.
    Rewrite(Word),
    /// `${x:offset:length}`
    Slice(Word),
    /// `${!x}` and `${x@P}`, which evaluate the value as code.
    Evaluate(Word),
}

impl Part {
    pub fn text(&self) -> Option<&str> {
        if let Self::Bare(text) | Self::Quoted(text) = self { Some(text) } else { None }
    }

    pub fn parameter(&self) -> Option<&Parameter> {
        let Self::Expansion { expansion, .. } = self else { return None };
        if let Expansion::Parameter(parameter) = &**expansion { Some(parameter) } else { None }
    }
}

impl Word {
    /// Its text, if it is nothing but unquoted text.
    pub fn bare(&self) -> Option<&str> {
        match self.parts.as_slice() {
            [Part::Bare(text)] => Some(text),
            _ => None,
        }
    }

    pub fn may_expand_braces(&self) -> bool {
        self.parts.iter().any(|part| matches!(part, Part::Bare(text) if text.contains('{')))
    }

    pub(super) fn push_bare(&mut self, text: &str) {
        match self.parts.last_mut() {
            Some(Part::Bare(last)) => last.push_str(text),
            _ => self.push(Part::Bare(text.to_owned())),
        }
    }

    pub(super) fn push_quoted(&mut self, text: &str) {
        match self.parts.last_mut() {
            Some(Part::Quoted(last)) => last.push_str(text),
            _ => self.push(Part::Quoted(text.to_owned())),
        }
    }

    pub(super) fn push_expansion(&mut self, expansion: Expansion, quoted: bool) {
        self.push(Part::Expansion { expansion: Box::new(expansion), quoted });
    }

    fn push(&mut self, part: Part) {
        // Most words have one part.
        if self.parts.is_empty() {
            self.parts.reserve_exact(1);
        }
        self.parts.push(part);
    }
}
