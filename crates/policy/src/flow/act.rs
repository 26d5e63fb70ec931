//! What the flow reports.

use crate::programs::{Access, Reading};
use crate::text::{Arg, Span};

pub type OnAct<'f> = &'f mut dyn FnMut(&Act);

/// One thing that a script does.
#[derive(Debug, Default)]
pub struct Act<'a> {
    pub span: Span,
    /// The words of a simple command. Empty for a redirect, an assignment or an expansion.
    pub argv: &'a [Arg],
    pub reading: Reading<'a>,
    /// The paths of the reading, made absolute.
    pub paths: Vec<PathUse>,
    /// The text on its standard input, as far as that is known.
    pub input: &'a str,
    /// The variable that it sets.
    pub sets: Option<&'a str>,
    /// The wrapper whose arguments these words are.
    pub outer: Option<&'a Act<'a>>,
    /// It does nothing but run other commands, which are acts of their own.
    pub is_wrapper: bool,
    /// It stands for a shell's state that may change what every later act does.
    pub steers_all: bool,
}

#[derive(Debug)]
pub struct PathUse {
    pub access: Access,
    /// Where it is, for each folder that the command may be in. One that starts with a hole may be
    /// anywhere.
    pub places: Vec<String>,
    pub span: Span,
}

impl<'a> Act<'a> {
    /// Something that the shell does itself.
    pub fn new(span: Span, reading: Reading<'a>) -> Self {
        Self { span, reading, ..Self::default() }
    }
}
