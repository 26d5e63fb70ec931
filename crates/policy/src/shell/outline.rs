//! What the scanner hands to the grammar: a script's operators and keywords, with a stand-in for
//! everything that holds words.

use super::syntax::{Link, Loop, Node, Redirect, Word};

#[derive(Debug)]
pub enum Token {
    /// A simple command, `[[ … ]]` or `(( … ))`.
    Command(Node),
    ForHead(Loop),
    CaseHead(Word),
    Patterns(Vec<Word>),
    FunctionHead(Word),
    /// Those after a compound command.
    Redirects(Vec<Redirect>),
    Link(Link),
    /// Any other operator, by its own character, or one of the [`KEYWORDS`].
    Sign(u8),
}

pub const IF: u8 = b'i';
pub const WHILE: u8 = b'w';
/// `;;`
pub const ARM_END: u8 = b'P';

/// The keywords that need no stand-in, each with its sign.
#[rustfmt::skip]
pub const KEYWORDS: [(&str, u8); 13] = [
    ("if", IF), ("then", b't'), ("elif", b'l'), ("else", b'e'), ("fi", b'I'),
    ("while", WHILE), ("until", WHILE), ("do", b'd'), ("done", b'D'),
    ("esac", b'S'), ("{", b'{'), ("}", b'}'), ("!", b'!'),
];

impl Token {
    /// Its character in `crates/grammar/grammar.js`.
    pub fn symbol(&self) -> u8 {
        match self {
            Self::Command(_) => b'c',
            Self::ForHead(_) => b'f',
            Self::CaseHead(_) => b's',
            Self::Patterns(_) => b'p',
            Self::FunctionHead(_) => b'n',
            Self::Redirects(_) => b'>',
            Self::Link(Link::And) => b'a',
            Self::Link(Link::Or) => b'o',
            Self::Sign(sign) => *sign,
        }
    }

    pub fn opens_compound(&self) -> bool {
        matches!(self, Self::ForHead(_) | Self::CaseHead(_) | Self::Sign(IF | WHILE | b'{' | b'('))
    }

    pub fn closes_compound(&self) -> bool {
        matches!(self, Self::Sign(b'I' | b'D' | b'S' | b'}' | b')'))
    }

    /// Whether it is `then`, `elif`, `else`, `do`, `;;` or `esac`.
    pub fn continues_compound(&self) -> bool {
        matches!(self, Self::Sign(b't' | b'l' | b'e' | b'd' | ARM_END | b'S'))
    }

    pub fn ends_command(&self) -> bool {
        matches!(self, Self::Command(_) | Self::Redirects(_)) || self.closes_compound()
    }
}
