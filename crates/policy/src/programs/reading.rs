//! What a program does with one command line.

use std::borrow::Cow;

use super::spec::Role;
use super::stream::Stream;
use crate::effects::Effects;
use crate::fact::Fact;
use crate::hosts::HostPattern;
use crate::text::{Arg, Count, Span, glob_matches, split_value};

#[derive(Debug, Default)]
pub struct Reading<'p> {
    /// The spec's name for the program; empty without a spec.
    pub program: &'p str,
    pub effects: Effects,
    pub does: Option<&'p str>,
    /// Each as the spec names it, and as it was typed.
    pub subcommands: Vec<(&'p str, Arg)>,
    pub flags: Vec<Flag<'p>>,
    pub operands: Vec<Arg>,
    pub paths: Vec<(Access, Arg)>,
    /// The folders that it moves to, in order.
    pub folders: Vec<Arg>,
    /// `None` for a host that can't be known.
    pub hosts: Vec<(Option<HostPattern>, Span)>,
    pub runs: Vec<Run>,
    /// The names of the environment variables that it shows. A hole stands for all of them.
    pub variables: Vec<Arg>,
    pub facts: Vec<(Fact, Span)>,
    /// Why it has the `execute` effect, where that isn't simply the program's job.
    pub doubt: Option<Doubt>,
    /// The `prints` of its spec.
    pub prints: &'p [String],
    /// What it prints, where that is known.
    pub output: Option<Stream>,
    /// Something outside its own arguments changes what runs, so no rule on those can allow it.
    pub is_altered: bool,
    /// It runs code anyway, and only a variable alters it.
    pub is_code_given_variable: bool,
    /// It takes whole folders.
    pub is_recursive: bool,
    /// It writes files that no argument names.
    pub writes_unnamed: bool,
    /// A word may be a flag that names another file to write, which this hole stands for.
    pub may_also_write: Option<char>,
    /// It signals only processes of the command's own, if those are all that it can see.
    pub signals_own_jobs: bool,
    /// No argument could make it do more than it does.
    pub is_inert: bool,
    /// It has a flag or subcommand that its spec doesn't list.
    pub has_unknown_word: bool,
    /// Its script runs commands, which may come from the text that it reads.
    pub may_run_input: bool,
    /// A flag or the lack of an operand makes it do less than usual, as `--dry-run` does.
    pub is_restrained: bool,
}

#[derive(Clone, Debug)]
pub struct Flag<'p> {
    /// In full, with its dashes.
    pub name: Cow<'p, str>,
    pub value: Option<String>,
    pub span: Span,
    /// It hands the program code to run, so only a rule that names it can allow it.
    pub runs_code: bool,
}

impl<'p> Flag<'p> {
    pub fn new(name: impl Into<Cow<'p, str>>, value: Option<&str>, span: Span) -> Self {
        Self { name: name.into(), value: value.map(str::to_owned), span, runs_code: false }
    }

    /// Whether it matches `word`: globs separated by `|`, each with an optional `=` and value.
    pub fn is_named(&self, word: &str) -> bool {
        let has_value = |glob| self.value.as_deref().is_some_and(|given| glob_matches(glob, given));
        let mut forms = word.split('|').map(split_value);
        forms.any(|(name, value)| glob_matches(name, &self.name) && value.is_none_or(has_value))
    }
}

/// What is done to a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Stat,
    Read,
    Tree,
    Run,
    Write,
    /// A name that is written if the destination turns out to be a folder.
    MaybeWrite,
    Delete,
}

/// Something else that a program runs.
#[derive(Clone, Debug)]
pub enum Run {
    /// With `assigns`, `NAME=value` words may come first. With `folder`, it runs there.
    Command { argv: Vec<Arg>, assigns: bool, folder: Option<Arg> },
    /// A shell script and its arguments, from `$0` on.
    Shell(Arg, Vec<Arg>),
    /// A program in a language that can't be read, and its arguments.
    Code(Arg, Vec<Arg>),
    /// Standard input, in this role.
    Stdin(Role),
}

#[derive(Clone, Debug)]
pub struct Doubt {
    pub span: Span,
    pub message: &'static str,
}

impl Access {
    pub fn reads(self) -> bool {
        matches!(self, Self::Read | Self::Tree)
    }

    pub fn surely_changes(self) -> bool {
        matches!(self, Self::Write | Self::Delete)
    }

    pub fn changes(self) -> bool {
        matches!(self, Self::Write | Self::MaybeWrite | Self::Delete)
    }
}

impl Run {
    pub fn command(argv: Vec<Arg>) -> Self {
        Self::Command { argv, assigns: false, folder: None }
    }

    /// Whether it may be no command at all, as in `env A=1`.
    pub fn only_assigns(&self) -> bool {
        let is_no_command = |word: &Arg| word.text.contains('=') || word.count != Count::One;
        matches!(self, Self::Command { argv, assigns: true, .. } if argv.iter().all(is_no_command))
    }

    /// Whether both run the same program.
    pub(super) fn starts_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Command { argv: a, .. }, Self::Command { argv: b, .. }) => {
                a.first() == b.first()
            }
            (Self::Shell(a, _), Self::Shell(b, _)) | (Self::Code(a, _), Self::Code(b, _)) => a == b,
            _ => matches!((self, other), (Self::Stdin(_), Self::Stdin(_))),
        }
    }
}

impl<'p> Reading<'p> {
    /// A reading with only these effects.
    pub fn of(effects: Effects) -> Self {
        Self { effects, ..Self::default() }
    }

    /// Adds `execute`, because the words at `span` can't be read.
    pub fn doubt(&mut self, span: Span, message: &'static str) {
        self.effects |= Effects::EXECUTE;
        self.doubt.get_or_insert(Doubt { span, message });
    }

    pub fn touch(&mut self, access: Access, path: Arg) {
        self.effects |= match access {
            Access::Stat | Access::MaybeWrite => Effects::NONE,
            Access::Read | Access::Tree => Effects::READ,
            Access::Run => Effects::EXECUTE,
            Access::Write | Access::Delete => Effects::WRITE,
        };
        self.paths.push((access, path));
    }

    pub fn connect(&mut self, host: Option<HostPattern>, span: Span) {
        self.effects |= Effects::NETWORK;
        self.hosts.push((host, span));
    }

    /// The last of the flags called by one of `names`.
    pub fn flag(&self, names: &[&str]) -> Option<&Flag<'p>> {
        self.flags.iter().rfind(|flag| names.contains(&&*flag.name))
    }

    pub fn has_flag(&self, names: &[&str]) -> bool {
        self.flag(names).is_some()
    }

    pub fn has_only_flags(&self, names: &[&str]) -> bool {
        self.flags.iter().all(|flag| names.contains(&&*flag.name))
    }

    /// The paths that it uses in this way.
    pub fn paths_with(&self, wanted: Access) -> impl Iterator<Item = &Arg> {
        self.paths.iter().filter(move |(access, _)| *access == wanted).map(|(_, path)| path)
    }

    pub fn reads_files(&self) -> bool {
        self.paths.iter().any(|(access, _)| access.reads())
    }

    pub fn subcommand(&self) -> Option<&'p str> {
        self.subcommands.first().map(|(name, _)| *name)
    }
}
