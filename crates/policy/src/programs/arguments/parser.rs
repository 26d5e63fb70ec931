//! What is known part-way through a command line.

use crate::budget::Budget;
use crate::programs::catalog::Catalog;
use crate::programs::roles::Binder;
use crate::programs::spec::{OptionSpec, Role, Roles, Spec, Style};
use crate::text::{self, Arg, Span};

pub const MAY_BE_FLAG: &str =
    "is known only at run time, and may be a flag that writes or runs a program";
pub const MAY_SHIFT: &str = "is known only at run time, and may be several words";

pub struct Parser<'p, 'a> {
    pub catalog: Catalog<'p>,
    pub budget: &'a Budget,
    /// The program, or the subcommand reached so far.
    pub spec: &'p Spec,
    pub rest: &'a [Arg],
    pub syntax: FlagSyntax<'p>,
    pub seen: Seen<'p, 'a>,
    pub binder: Binder<'p, 'a>,
}

/// How flags are read at this point.
#[derive(Default)]
pub struct FlagSyntax<'p> {
    /// Where flags are looked up. The first table that has a flag describes it.
    pub tables: Vec<&'p Spec>,
    /// The tables of the `global` specs above this one.
    pub inherited: Vec<&'p Spec>,
    pub style: Style,
    pub abbreviates: bool,
    pub help: &'p str,
    pub flags_ended: bool,
}

/// What the words so far have been.
#[derive(Default)]
pub struct Seen<'p, 'a> {
    /// Each with the role that an option gave it, if one did.
    pub operands: Vec<(&'a Arg, Option<Role>)>,
    pub applied: Vec<&'p OptionSpec>,
    /// Options that apply only `with` a flag which may come later, and their values.
    pub waiting: Vec<(&'p OptionSpec, Option<Arg>, Span)>,
    pub unknown_subcommand: bool,
    pub hidden_flag: Option<&'a Arg>,
    pub spilling_value: Option<Span>,
}

pub fn is_file_name(arg: &Arg) -> bool {
    arg.text.starts_with([text::STAR, text::ONE]) && !arg.text.contains('/')
}

impl<'p, 'a> Parser<'p, 'a> {
    pub fn note_hidden_flag(&mut self, arg: &'a Arg) {
        // A file's name has no slash, so any other word is worse.
        if arg.hides_flag() && self.seen.hidden_flag.is_none_or(is_file_name) {
            self.seen.hidden_flag = Some(arg);
        }
    }

    pub fn bind(&mut self, role: Role, value: &Arg) {
        let rest = if role.takes_rest() { std::mem::take(&mut self.rest) } else { &[] };
        self.binder.reading.operands.extend_from_slice(rest);
        self.binder.bind(role, value, rest);
    }

    /// The spec's roles, or those of each option that replaces them.
    pub fn role_lists(&self) -> impl Iterator<Item = &'p Roles> + use<'_, 'p, 'a> {
        let mut replaced = self.seen.applied.iter().filter_map(|it| it.args.as_ref()).peekable();
        self.spec.args.as_ref().filter(|_| replaced.peek().is_none()).into_iter().chain(replaced)
    }

    /// Every option that may apply here.
    pub fn options(&self) -> impl Iterator<Item = &'p OptionSpec> + use<'_, 'p, 'a> {
        self.syntax.tables.iter().flat_map(|table| &table.options)
    }
}
