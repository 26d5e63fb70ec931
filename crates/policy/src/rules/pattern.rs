//! A rule's `command`: a program, then subcommands, operands and flags.
//!
//! A rule that refuses matches generously: any path to the program, its aliases, and operands in any
//! position. A rule that allows matches only what was typed, from the start.

use crate::flow::{Act, is_system_folder};
use crate::programs::Flag;
use crate::text::{self, Arg, Span, base_name, glob_matches, matches_any, pieces};

/// Each word of a pattern is globs separated by `|`.
#[derive(Clone, Copy)]
pub struct Pattern<'p> {
    program: &'p str,
    words: &'p str,
}

fn is_flag(word: &&str) -> bool {
    word.len() > 1 && word.starts_with('-')
}

/// Whether every value of `text` matches `glob`, without climbing out of a folder that it names.
fn surely_matches(glob: &str, text: &str) -> bool {
    let stays_inside =
        || !text.contains([text::ANY, text::SECRET, text::NAME]) && !text.contains("../");
    glob == "*"
        || (glob == text && text::is_known(text))
        || (glob_matches(glob, text) && stays_inside())
}

/// A test of whether the program of `act` may be the one that a glob names, in any folder.
pub fn may_name(act: &Act) -> Option<impl Fn(&str) -> bool> {
    let name = &*act.argv.first()?.text;
    let typed = base_name(name);
    let is_glob = !text::is_known(typed)
        && typed.contains([text::STAR, text::ONE])
        && !typed.chars().all(text::is_hole);
    Some(move |glob: &str| {
        let wanted = base_name(glob);
        glob_matches(wanted, typed)
            || wanted == act.reading.program
            || (typed.len() < name.len() && glob_matches(glob, name))
            || (is_glob && text::could_be(typed, wanted))
    })
}

impl<'p> Pattern<'p> {
    pub fn parse(text: &'p str) -> Self {
        let text = text.trim_ascii_start();
        let end = text.bytes().position(|byte| byte.is_ascii_whitespace());
        let (program, words) = text.split_at(end.unwrap_or(text.len()));
        Self { program, words }
    }

    pub fn problem(self) -> Option<&'static str> {
        let is_odd = |word: &str| word.split('|').any(str::is_empty) || matches!(word, "&&" | ";");
        match self.program {
            "" => Some("the pattern is empty"),
            program if program.starts_with('-') => Some("a pattern starts with a program"),
            program => (is_odd(program) || self.words.split_ascii_whitespace().any(is_odd)).then_some(
                "a pattern describes one simple command, and `|` stands between alternatives of a \
                 word, as in `-f|--force`",
            ),
        }
    }

    pub fn programs(self) -> impl Iterator<Item = &'p str> {
        pieces(self.program, b'|')
    }

    fn positionals(self) -> impl Iterator<Item = &'p str> {
        self.words.split_ascii_whitespace().filter(|word| !is_flag(word))
    }

    fn flags(self) -> impl Iterator<Item = &'p str> {
        self.words.split_ascii_whitespace().filter(is_flag)
    }

    /// Where the flags of the pattern stand in `act`, if all do. Those of an inner command count.
    fn find_flags(self, act: &Act) -> Option<Vec<Span>> {
        let inner = act.reading.operands.iter().filter(|_| !act.reading.runs.is_empty());
        let find = |word: &str| {
            let own = act.reading.flags.iter().find(|flag| flag.is_named(word));
            let inner = || inner.clone().find(|arg| matches_any(word, &arg.text));
            own.map(|flag| flag.span).or_else(|| Some(inner()?.span))
        };
        self.flags().map(find).collect()
    }

    /// The words to mark, if `act` may be this command.
    pub fn refuses(self, act: &Act) -> Option<Span> {
        let may_name = may_name(act)?;
        let mut span = act.argv.first().filter(|_| self.programs().any(may_name))?.span;
        let mut subcommands = act.reading.subcommands.iter();
        let mut operands = act.reading.operands.iter();
        for word in self.positionals() {
            let found = match subcommands.next() {
                Some((own_name, typed)) if pieces(word, b'|').any(|it| it == *own_name) => typed,
                Some((_, typed)) => Some(typed).filter(|typed| matches_any(word, &typed.text))?,
                None => operands.find(|operand| matches_any(word, &operand.text))?,
            };
            span[1] = found.span[1].max(span[0]);
        }
        Some(self.find_flags(act)?.first().copied().unwrap_or(span))
    }

    /// The last word that the pattern names, if `act` is surely this command.
    pub fn allows<'a>(self, act: &'a Act) -> Option<&'a Arg> {
        let mut last = act.argv.first()?;
        let name = last.known()?;
        let installed = name.rsplit_once('/').filter(|(folder, _)| is_system_folder(folder));
        let typed = installed.map_or(name, |(_, base)| base);
        self.programs().find(|glob| surely_matches(glob, typed) || *glob == name)?;
        let subcommands = act.reading.subcommands.iter().map(|(_, typed)| typed);
        let mut words = subcommands.chain(&act.reading.operands);
        for word in self.positionals() {
            last = words
                .next()
                .filter(|it| word.split('|').any(|glob| surely_matches(glob, &it.text)))?;
        }
        let is_named = |flag: &Flag| self.flags().any(|word| flag.is_named(word));
        act.reading.flags.iter().all(|flag| !flag.runs_code || is_named(flag)).then_some(())?;
        self.find_flags(act).map(|_| last)
    }
}
