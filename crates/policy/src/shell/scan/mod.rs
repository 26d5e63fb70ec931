//! Bash's first stage: where words begin and end, and what they are made of.

mod assignment;
mod command;
mod expansion;
mod redirect;
mod scanner;
mod word;

pub use self::scanner::Origin;
use self::scanner::Scanner;
use super::syntax::{Node, Word};
use crate::budget::Budget;

/// Also says whether the script has a form that a POSIX shell reads in another way.
pub fn read_script(text: &str, origin: Origin, budget: &Budget) -> (Node, bool) {
    let whole = origin.span(0, text.len());
    if [0, 1, 0x7f].iter().any(|byte| text.as_bytes().contains(byte)) {
        budget.refuse("holds a control character that bash drops or treats specially", whole);
    }
    let mut scanner = Scanner::new(text, origin, budget);
    let node = scanner.script();
    budget.check_length(text, scanner.heredoc_characters, whole);
    (node, scanner.is_bash_only)
}

/// Reads the expansions in text that bash evaluates, such as a subscript.
pub fn read_expanding_text(text: &str, origin: Origin, budget: &Budget) -> Word {
    Scanner::new(text, origin, budget).heredoc_body()
}
