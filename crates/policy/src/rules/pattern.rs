//! A rule's `command`: a program, then subcommands, operands and flags.
//!
//! A rule that refuses matches generously: any path to the program, its aliases, and operands in any
//! position. A rule that allows matches only what was typed, from the start.

use crate::Span;
use crate::flow::{Act, is_system_folder};
use crate::programs::Flag;
use crate::text::{self, Arg, base_name, glob_matches};

/// Each word of a pattern is globs separated by `|`.
#[derive(Clone, Copy)]
pub struct Pattern<'p>(pub &'p str);

fn either(word: &str, test: impl Fn(&str) -> bool) -> bool {
    word.split('|').any(test)
}

fn is_flag(word: &&str) -> bool {
    word.len() > 1 && word.starts_with('-')
}

/// Whether every value of `arg` matches `glob`, without climbing out of a folder that it names.
fn surely_matches(glob: &str, arg: &Arg) -> bool {
    let is_pinned =
        !arg.text.contains([text::ANY, text::SECRET, text::NAME]) && !arg.text.contains("../");
    glob == arg.text || glob == "*" || (is_pinned && glob_matches(glob, &arg.text))
}

impl<'p> Pattern<'p> {
    pub fn problem(self) -> Option<&'static str> {
        match self.program() {
            "" => Some("the pattern is empty"),
            program if program.starts_with('-') => Some("a pattern starts with a program"),
            _ => self.0.split_ascii_whitespace().any(|word| either(word, str::is_empty) || matches!(word, "&&" | ";")).then_some(
                "a pattern describes one simple command, and `|` stands between alternatives of a word, as in `-f|--force`",
            ),
        }
    }

    fn program(self) -> &'p str {
        self.0.split_ascii_whitespace().next().unwrap_or_default()
    }

    fn positionals(self) -> impl Iterator<Item = &'p str> {
        self.0.split_ascii_whitespace().skip(1).filter(|word| !is_flag(word))
    }

    fn flags(self) -> impl Iterator<Item = &'p str> {
        self.0.split_ascii_whitespace().skip(1).filter(is_flag)
    }

    /// Where the flags of the pattern stand in `act`, if all do. Those of an inner command count.
    fn find_flags(self, act: &Act) -> Option<Vec<Span>> {
        let inner = act.reading.operands.iter().filter(|_| !act.reading.runs.is_empty());
        let find = |word: &str| {
            let own =
                act.reading.flags.iter().find(|flag| flag.is_named(word)).map(|flag| flag.span);
            own.or_else(|| {
                inner
                    .clone()
                    .find(|arg| either(word, |glob| glob_matches(glob, &arg.text)))
                    .map(|arg| arg.span)
            })
        };
        self.flags().map(find).collect()
    }

    /// The words to mark, if `act` may be this command.
    pub fn refuses(self, act: &Act) -> Option<Span> {
        let name = act.argv.first()?;
        let typed = base_name(&name.text);
        let is_glob = !text::is_known(typed)
            && typed.contains([text::STAR, text::ONE])
            && typed.contains(|c| !text::is_hole(c));
        let names_program = |glob: &str| {
            let glob = base_name(glob);
            glob_matches(glob, typed)
                || (glob == act.reading.program)
                || (is_glob && text::could_be(typed, glob))
        };
        either(self.program(), names_program).then_some(())?;
        let mut span = name.span;
        let mut subcommands = act.reading.subcommands.iter();
        let mut operands = act.reading.operands.iter();
        for word in self.positionals() {
            let is_named = |arg: &Arg| either(word, |glob| glob_matches(glob, &arg.text));
            let found = match subcommands.next() {
                Some((own_name, typed)) => Some(typed)
                    .filter(|typed| is_named(typed) || either(word, |glob| glob == *own_name)),
                None => operands.find(|operand| is_named(operand)),
            };
            span[1] = found?.span[1].max(span[0]);
        }
        Some(self.find_flags(act)?.first().copied().unwrap_or(span))
    }

    /// The last word that the pattern names, if `act` is surely this command.
    pub fn allows<'a>(self, act: &'a Act) -> Option<&'a Arg> {
        let name = act.argv.first().filter(|name| name.known().is_some())?;
        let typed = name
            .text
            .rsplit_once('/')
            .filter(|(folder, _)| is_system_folder(folder))
            .map_or(&*name.text, |(_, base)| base);
        either(self.program(), |glob| {
            surely_matches(glob, &name.derive(typed)) || glob == name.text
        })
        .then_some(())?;
        let mut words =
            act.reading.subcommands.iter().map(|(_, typed)| typed).chain(&act.reading.operands);
        let mut last = name;
        for word in self.positionals() {
            last = words.next().filter(|arg| either(word, |glob| surely_matches(glob, arg)))?;
        }
        let is_named = |flag: &Flag| self.flags().any(|word| flag.is_named(word));
        act.reading.flags.iter().all(|flag| !flag.runs_code || is_named(flag)).then_some(())?;
        self.find_flags(act).map(|_| last)
    }
}
