//! What the search of an oversized command may leave out, and still meet every command.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use super::Flow;
use super::command::Invocation;
use super::state::State;
use crate::Span;
use crate::text::Value;

/// One written command may lead to this many others before repeats among them are left out.
const MAX_UNCHECKED_COMMANDS: usize = 32;
/// With more variables or functions than this, those that nothing refers to are not kept.
const MAX_UNCHECKED_NAMES: usize = 32;
/// A value may be this much longer than it was written.
const MAX_GROWTH: usize = 4096;

#[derive(Default)]
pub struct Search<'f> {
    inner_commands: usize,
    /// Hashes of those commands.
    followed: HashSet<u64>,
    /// How often each name stands in the text.
    names: OnceCell<HashMap<&'f str, usize>>,
}

impl Flow<'_> {
    /// Whether functions or wrappers have already led to this very command, and keep doing so.
    pub(super) fn is_repeat(&mut self, invocation: Invocation, state: &State) -> bool {
        if !self.reader.budget.is_search() {
            return false;
        }
        let search = &mut self.search;
        let is_wrapped_twice = invocation.outer.is_some_and(|outer| outer.outer.is_some());
        if !is_wrapped_twice && !self.control.in_function() {
            (search.inner_commands, search.followed) = Default::default();
            return false;
        }
        search.inner_commands += 1;
        let mut hasher = DefaultHasher::new();
        (invocation.span, &state.folders, &invocation.stdin.value).hash(&mut hasher);
        invocation.argv.iter().for_each(|arg| (&arg.text, arg.downloaded).hash(&mut hasher));
        !search.followed.insert(hasher.finish()) && search.inner_commands > MAX_UNCHECKED_COMMANDS
    }

    /// `value`, unless it has grown far beyond the word at `span`, as in `a=$a$a`.
    pub(super) fn unless_grown(&self, value: Value, [start, end]: Span) -> Value {
        let has_grown = value.text.len() + start > end + MAX_GROWTH;
        if has_grown && self.reader.budget.is_search() { value.blurred() } else { value }
    }

    /// Whether the variable or function is one of many, and is named only where it is defined.
    pub(super) fn is_unused(&self, name: &str, state: &State) -> bool {
        let count_names = || {
            let mut names = HashMap::new();
            for name in self.source.split(|c: char| !c.is_ascii_alphanumeric() && c != '_') {
                if name.starts_with(|c: char| !c.is_ascii_digit()) {
                    *names.entry(name).or_default() += 1;
                }
            }
            names
        };
        self.reader.budget.is_search()
            && state.size().0 > MAX_UNCHECKED_NAMES
            && !matches!(name, "HOME" | "IFS" | "PWD")
            && self.search.names.get_or_init(count_names).get(name) == Some(&1)
    }
}
