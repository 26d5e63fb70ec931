//! Reading a command line by its spec: subcommands, flags and operands.

mod flag_words;
mod options;

use self::flag_words::note_unlisted;

use crate::Span;
use crate::effects::Effects;
use crate::programs::catalog::Catalog;
use crate::programs::reading::{Flag, Reading, Run};
use crate::programs::roles::Binder;
use crate::programs::spec::{OptionSpec, Role, Roles, Spec, Style};
use crate::text::{self, Arg};

const MAY_BE_FLAG: &str =
    "is known only at run time, and may be a flag that writes or runs a program";
const MAY_SHIFT: &str = "is known only at run time, and may be several words";

/// A program without a spec: only its flags and operands can be told apart, for rules to match.
pub fn read_unknown<'p>(catalog: Catalog, args: &[Arg]) -> Reading<'p> {
    let mut reading = Reading::of(Effects::EXECUTE);
    // It may be a wrapper.
    let inner = args.iter().position(|arg| arg.text == "--").and_then(|at| args.get(at + 1..));
    if let Some(argv) =
        inner.filter(|argv| argv.first().is_some_and(|name| catalog.program(&name.text).is_some()))
    {
        reading.runs.push(Run::command(argv.to_vec()));
    }
    for arg in args {
        if is_flag(&arg.text) {
            note_unlisted(&mut reading, arg)
        } else {
            reading.operands.push(arg.clone())
        }
    }
    reading
}

fn is_file_name(arg: &Arg) -> bool {
    arg.text.starts_with([text::STAR, text::ONE]) && !arg.text.contains('/')
}

fn is_flag(word: &str) -> bool {
    word.len() > 1 && word.starts_with('-')
}

pub fn read<'p>(catalog: Catalog<'p>, spec: &'p Spec, args: &[Arg]) -> Reading<'p> {
    let mut parser = Parser {
        catalog,
        spec,
        tables: Vec::new(),
        inherited: Vec::new(),
        style: Style::Gnu,
        abbreviates: false,
        help: "",
        rest: args,
        flags_ended: false,
        operands: Vec::new(),
        applied: Vec::new(),
        waiting: Vec::new(),
        looked_for: Vec::new(),
        late_letters: 0,
        has_bare_flag: false,
        unknown_subcommand: false,
        hidden_flag: None,
        spilling_value: None,
        binder: Binder::default(),
    };
    parser.enter(spec);
    if !parser.is_info(spec.info.as_deref().unwrap_or("--help --version")) && parser.read_words() {
        parser.finish();
    }
    parser.binder.reading
}

struct Parser<'p, 'a> {
    catalog: Catalog<'p>,
    /// The program, or the subcommand reached so far.
    spec: &'p Spec,
    /// Where flags are looked up. The first table that has a flag describes it.
    tables: Vec<&'p Spec>,
    /// The tables of the `global` specs above this one.
    inherited: Vec<&'p Spec>,
    style: Style,
    abbreviates: bool,
    help: &'p str,
    rest: &'a [Arg],
    flags_ended: bool,
    /// Each with the role that an option gave it, if one did.
    operands: Vec<(&'a Arg, Option<Role>)>,
    applied: Vec<&'p OptionSpec>,
    /// Options that apply only `with` a flag which may come later, and their values.
    waiting: Vec<(&'p OptionSpec, Option<Arg>, Span)>,
    /// Each `with` list, and how many flags have been found not to be in it.
    looked_for: Vec<(&'p str, usize)>,
    /// A bit for each letter that a cluster has had since the flags became too many to keep.
    late_letters: u128,
    /// A flag without a value has come before an unknown subcommand.
    has_bare_flag: bool,
    unknown_subcommand: bool,
    hidden_flag: Option<&'a Arg>,
    spilling_value: Option<Span>,
    binder: Binder<'p>,
}

impl<'p, 'a> Parser<'p, 'a> {
    fn enter(&mut self, spec: &'p Spec) {
        self.spec = spec;
        self.tables.clear();
        self.catalog.collect_tables(spec, &mut self.tables);
        self.tables.extend(&self.inherited);
        self.style = spec.style.unwrap_or(self.style);
        self.abbreviates = spec.abbreviates.unwrap_or(self.abbreviates);
        self.help = spec.help.as_deref().unwrap_or(self.help);
        self.flags_ended = false;
        self.late_letters = 0;
        self.binder.reading.does = spec.does.as_deref().or(self.binder.reading.does);
    }

    /// Whether all that is left is one of `words`, which only print something.
    fn is_info(&mut self, words: &str) -> bool {
        let [only] = self.rest else { return false };
        let is_info = words.split_ascii_whitespace().any(|word| word == only.text);
        if is_info {
            let reading = &mut self.binder.reading;
            reading.effects |= Effects::READ;
            reading.does = Some("prints help or a version");
            reading.flags.push(Flag::new(only.text.clone(), None, only.span));
        }
        is_info
    }

    /// Gives `false` if the command turned out to only print help.
    fn read_words(&mut self) -> bool {
        if let Some(first) = self
            .rest
            .first()
            .filter(|first| self.style == Style::Bundle && !first.text.starts_with('-'))
        {
            self.rest.split_off_first();
            self.note_hidden_flag(first);
            self.cluster(first, &first.text, false);
        }
        while let Some(arg) = self.rest.split_off_first() {
            let takes_flags = !self.flags_ended && self.style != Style::Text;
            if takes_flags {
                self.note_hidden_flag(arg);
            }
            if takes_flags && arg.text == "--" {
                self.flags_ended = true;
                self.describe("--").into_iter().for_each(|flag| self.use_flag(flag, arg, None));
            } else if let Some(flag) =
                (takes_flags && arg.text.starts_with('+') && self.operands.is_empty())
                    .then(|| self.describe("+*"))
                    .flatten()
            {
                self.use_flag(flag, arg, arg.text.get(1..));
            } else if takes_flags && is_flag(&arg.text) {
                self.flag(arg);
            } else if let Some((name, sub)) =
                self.awaits_subcommand().then(|| self.spec.subcommand(arg.known()?)).flatten()
            {
                self.descend(name, sub, arg);
                if self.is_info(self.help) || self.is_info(sub.info.as_deref().unwrap_or_default())
                {
                    return false;
                }
            } else {
                self.operand(arg);
            }
        }
        true
    }

    fn note_hidden_flag(&mut self, arg: &'a Arg) {
        // A file's name has no slash, so any other word is worse.
        if arg.hides_flag() && self.hidden_flag.is_none_or(is_file_name) {
            self.hidden_flag = Some(arg);
        }
    }

    fn awaits_subcommand(&self) -> bool {
        self.operands.is_empty() && self.spec.subcommands().next().is_some()
    }

    fn descend(&mut self, name: &'p str, sub: &'p Spec, arg: &Arg) {
        let reading = &mut self.binder.reading;
        if let Some(span) = self.hidden_flag.map(|arg| arg.span).or(self.spilling_value) {
            reading.doubt(span, MAY_SHIFT);
        }
        reading.is_altered |= reading.effects.has(Effects::EXECUTE);
        reading.subcommands.push((name, arg.clone()));
        if self.spec.global {
            self.inherited.clone_from(&self.tables);
        } else {
            for instead in self.applied.drain(..).filter_map(|option| option.instead) {
                reading.effects |= instead.without(Effects::READ);
            }
        }
        self.unknown_subcommand = false;
        self.enter(sub);
    }

    fn bind(&mut self, role: Role, value: &Arg) {
        let rest = if role.takes_rest() { std::mem::take(&mut self.rest) } else { &[] };
        self.binder.reading.operands.extend_from_slice(rest);
        self.binder.bind(role, value, rest);
    }

    fn operand(&mut self, arg: &'a Arg) {
        let (mut own_role, mut is_described) = (None, false);
        let position = self.operands.len();
        let rest_role = self
            .role_lists()
            .find_map(|roles| roles.of(position, usize::MAX).filter(|role| role.takes_rest()));
        let options: Vec<_> = self
            .tables
            .iter()
            .flat_map(|table| &table.options)
            .filter(|option| option.flags.is_empty())
            .collect();
        for option in options {
            if option.with.as_deref().is_none_or(|flags| self.has_any(flags))
                && self.applies(option, arg)
            {
                self.apply(option, arg.span);
                own_role = option.value.or(own_role);
                is_described = true;
            }
        }
        self.binder.reading.operands.push(arg.clone());
        let awaits = self.awaits_subcommand();
        match (own_role, rest_role) {
            // `cargo +nightly build`: it takes no operand's place.
            (Some(role), _)
                if rest_role.is_some() || (awaits && role == Role::Text) || role.takes_rest() =>
            {
                self.bind(role, arg)
            }
            (_, Some(role)) => {
                self.operands.push((arg, Some(Role::Text)));
                self.bind(role, arg);
            }
            // It may be the value of an unknown flag, so the search for a subcommand goes on.
            _ if awaits && !is_described && self.role_lists().next().is_none() => {
                self.unknown_subcommand = true;
                let reading = &mut self.binder.reading;
                reading.has_unknown_word |= reading.doubt.is_none() && arg.known().is_some();
                reading.doubt(arg.span, "is a subcommand that shellvet doesn't know");
                let is_bare = |flag: &Flag| flag.span[1] <= arg.span[0] && flag.value.is_none();
                self.has_bare_flag = self.has_bare_flag || reading.flags.iter().any(is_bare);
                if !self.has_bare_flag {
                    self.operands.push((arg, Some(Role::Text)));
                }
            }
            _ => {
                if awaits
                    && arg.known().is_none()
                    && self.spec.subcommands().any(|(name, _)| arg.could_be(name))
                {
                    self.binder
                        .reading
                        .doubt(arg.span, "is known only at run time, and may be a subcommand");
                }
                let has_no_place = is_described
                    && self.role_lists().all(|roles| roles.of(position, position + 1).is_none());
                self.operands.push((arg, own_role.or(has_no_place.then_some(Role::Text))));
                self.flags_ended |= self.style == Style::Posix;
            }
        }
    }

    /// The spec's roles, or those of each option that replaces them.
    fn role_lists(&self) -> impl Iterator<Item = &'p Roles> + use<'_, 'p, 'a> {
        let mut replaced = self.applied.iter().filter_map(|option| option.args.as_ref()).peekable();
        self.spec.args.as_ref().filter(|_| replaced.peek().is_none()).into_iter().chain(replaced)
    }
}
