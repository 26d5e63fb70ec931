//! What is known of the text in a pipe.

use crate::text::{ANY, Value};

/// What flows through a pipe.
#[derive(Clone, Debug)]
pub struct Stream {
    pub value: Value,
    pub shape: Shape,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// The value is all of it.
    Whole,
    /// Lines of paths that each match the value. A path may itself hold a newline.
    Names,
    /// The same, each ended by a NUL.
    NulEndedNames,
    /// Lines that each start with a number, and then this separator.
    Numbered(char),
    /// What is left of the script that a shell is reading.
    Script,
}

impl Stream {
    pub fn whole(value: Value) -> Self {
        Self { value, shape: Shape::Whole }
    }

    pub fn unknown(downloaded: bool) -> Self {
        Self::whole(Value { text: ANY.into(), downloaded })
    }

    /// What is left after some of it may have been read.
    pub fn blurred(&self) -> Self {
        let shape = if self.shape == Shape::Script { Shape::Script } else { Shape::Whole };
        Self { value: self.value.blurred(), shape }
    }

    /// All of it, as one text.
    pub fn text(&self) -> Value {
        if self.shape == Shape::Whole { self.value.clone() } else { self.value.blurred() }
    }
}
