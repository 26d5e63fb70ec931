//! Text that a shell runs: `sh -c`, `eval`, a trap, or a script on standard input.

use std::mem;
use std::rc::Rc;

use super::state::State;
use super::{Flow, Outcome};
use crate::programs::Stream;
use crate::shell::Origin;
use crate::text::{self, Arg};

/// How closely a shell reads text as bash does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Bash,
    /// The same, apart from bash's extensions.
    Posix,
    /// zsh and ksh: the same for plain words, quotes and operators.
    Related,
    Foreign,
}

impl Dialect {
    /// A program that isn't a shell hands its scripts to `sh`.
    pub fn of(program: &str) -> Self {
        match program {
            "bash" => Self::Bash,
            "zsh" | "ksh" | "ksh93" | "mksh" => Self::Related,
            "fish" | "csh" | "tcsh" => Self::Foreign,
            _ => Self::Posix,
        }
    }
}

impl Flow<'_> {
    pub(super) fn script(
        &mut self,
        script: &Arg,
        shell: Dialect,
        state: State,
        stdin: &Stream,
    ) -> Outcome {
        let text = script.value().text;
        if !has_only_plain_holes(&text) {
            self.doubt(script.span, "is a script that is known only at run time");
        }
        if text.trim().chars().all(text::is_wild) || !self.spend(4, text.len() * 2, script.span) {
            return Outcome::unknown(state);
        }
        let origin = Origin::locate(&text, self.source, script.span);
        let is_foreign = shell == Dialect::Foreign
            || (shell == Dialect::Related
                && (text.contains(['$', '`', '!', '{']) || text.contains("<-")));
        let (node, is_bash_only) =
            self.scripts.entry((text, origin)).or_insert_with_key(|(text, _)| {
                let forms = self.reader.bash_only_forms;
                (Rc::new(self.reader.read(text, origin)), self.reader.bash_only_forms > forms)
            });
        let node = Rc::clone(node);
        if is_foreign || (*is_bash_only && shell != Dialect::Bash) {
            self.doubt(script.span, "has syntax that this shell may read differently from bash");
        }
        let outer = mem::replace(&mut self.shell, shell);
        let outcome = self.walk(&node, state, stdin);
        self.shell = outer;
        self.end_script(outcome)
    }

    /// Follows the substitutions in text that bash expands a second time.
    pub(super) fn expand_again(&mut self, text: &Arg, state: &State) {
        if (text.text.contains("$(") || text.text.contains('`'))
            && self.spend(4, text.text.len() * 2, text.span)
        {
            let word = self.reader.read_evaluated(&text.text, Origin::Within(text.span));
            self.deeper(state.clone(), |flow, mut state| {
                flow.expand_value(&word, &mut state, &Stream::unknown(false));
                Outcome::unknown(state)
            });
        }
    }
}

/// Whether each hole is a plain value that stands where it can't change the syntax, even if empty.
fn has_only_plain_holes(script: &str) -> bool {
    let is_inert = |c: Option<char>, signs: &str| {
        c.is_none_or(|c| c.is_ascii_alphanumeric() || signs.contains(c))
    };
    script.match_indices(text::is_hole).all(|(at, hole)| {
        let before = script.get(..at).unwrap_or_default();
        let after = script.get(at + hole.len()..).and_then(|after| after.chars().next());
        hole.starts_with(text::is_trusted)
            && is_inert(before.chars().next_back(), " /=\"'-.:")
            && is_inert(after, " /\"';.\n-:_")
            && !before.trim_end_matches(|c: char| c.is_ascii_alphanumeric()).ends_with(['$', '{'])
    })
}
