//! Reading a command line by its spec: subcommands, flags and operands.

mod flag_words;
mod options;
mod parser;

use self::flag_words::note_unlisted;
use self::parser::{MAY_SHIFT, Parser};
use crate::budget::Budget;
use crate::effects::Effects;
use crate::programs::catalog::Catalog;
use crate::programs::reading::{Flag, Reading, Run};
use crate::programs::roles::Binder;
use crate::programs::spec::{Role, Spec, Style};
use crate::text::Arg;

/// A program without a spec: only its flags and operands can be told apart, for rules to match.
pub fn read_unknown<'p>(catalog: Catalog, args: &[Arg], budget: &Budget) -> Reading<'p> {
    let mut reading = Reading::of(Effects::EXECUTE);
    // It may be a wrapper.
    let inner = args.iter().position(|arg| arg.text == "--").and_then(|at| args.get(at + 1..));
    let is_known =
        |argv: &&[Arg]| argv.first().is_some_and(|it| catalog.program(&it.text).is_some());
    reading.runs.extend(inner.filter(is_known).map(|argv| Run::command(argv.to_vec())));
    for arg in args {
        match is_flag(&arg.text) {
            true => note_unlisted(&mut reading, arg, budget),
            false => reading.operands.push(arg.clone()),
        }
    }
    reading
}

fn is_flag(word: &str) -> bool {
    word.len() > 1 && word.starts_with('-')
}

pub fn read<'p>(specs: Catalog<'p>, spec: &'p Spec, args: &[Arg], budget: &Budget) -> Reading<'p> {
    let (syntax, seen) = Default::default();
    let binder = Binder::new(budget);
    let mut parser = Parser { catalog: specs, budget, spec, rest: args, syntax, seen, binder };
    parser.enter(spec);
    if !parser.is_info(spec.info.as_deref().unwrap_or("--help --version")) && parser.read_words() {
        parser.finish();
    }
    parser.binder.reading
}

impl<'p, 'a> Parser<'p, 'a> {
    fn enter(&mut self, spec: &'p Spec) {
        self.spec = spec;
        self.syntax.tables.clear();
        self.catalog.collect_tables(spec, &mut self.syntax.tables);
        self.syntax.tables.extend(&self.syntax.inherited);
        self.syntax.style = spec.style.unwrap_or(self.syntax.style);
        self.syntax.abbreviates = spec.abbreviates.unwrap_or(self.syntax.abbreviates);
        self.syntax.help = spec.help.as_deref().unwrap_or(self.syntax.help);
        self.syntax.flags_ended = false;
        self.binder.reading.does = spec.does.as_deref().or(self.binder.reading.does);
    }

    /// Whether all that is left is one of `words`, which only print something.
    fn is_info(&mut self, words: &str) -> bool {
        let [only] = self.rest else { return false };
        let is_info = words.split_ascii_whitespace().any(|word| word == only.text);
        if is_info {
            let reading = &mut self.binder.reading;
            reading.effects |= Effects::READ;
            (reading.does, reading.is_restrained) = (Some("prints help or a version"), true);
            reading.flags.push(Flag::new(only.text.clone(), None, only.span));
        }
        is_info
    }

    /// Gives `false` if the command turned out to only print help.
    fn read_words(&mut self) -> bool {
        let is_bundle =
            |first: &&Arg| self.syntax.style == Style::Bundle && !first.text.starts_with('-');
        if let Some(first) = self.rest.first().filter(is_bundle) {
            self.rest.split_off_first();
            self.note_hidden_flag(first);
            self.cluster(first, &first.text, false);
        }
        while let Some(arg) = self.rest.split_off_first()
            && self.budget.spend(2, arg.text.len() * 2)
        {
            let takes_flags = !self.syntax.flags_ended && self.syntax.style != Style::Text;
            if takes_flags {
                self.note_hidden_flag(arg);
            }
            if takes_flags && arg.text == "--" {
                self.syntax.flags_ended = true;
                self.describe("--").into_iter().for_each(|flag| self.use_flag(flag, arg, None));
            } else if (takes_flags && arg.text.starts_with('+') && self.seen.operands.is_empty())
                && let Some(flag) = self.describe("+*")
            {
                self.use_flag(flag, arg, arg.text.get(1..));
            } else if takes_flags && is_flag(&arg.text) {
                self.flag(arg);
            } else if self.awaits_subcommand()
                && self.budget.spend(16, 0)
                && let Some((name, sub)) = arg.known().and_then(|word| self.spec.subcommand(word))
            {
                self.descend(name, sub, arg);
                let info = sub.info.as_deref().unwrap_or_default();
                if self.is_info(self.syntax.help) || self.is_info(info) {
                    return false;
                }
            } else {
                self.operand(arg);
            }
        }
        true
    }

    fn awaits_subcommand(&self) -> bool {
        self.seen.operands.is_empty() && self.spec.subcommands().next().is_some()
    }

    fn descend(&mut self, name: &'p str, sub: &'p Spec, arg: &Arg) {
        let reading = &mut self.binder.reading;
        if let Some(span) = self.seen.hidden_flag.map(|arg| arg.span).or(self.seen.spilling_value) {
            reading.doubt(span, MAY_SHIFT);
        }
        reading.is_altered |= reading.effects.has(Effects::EXECUTE);
        reading.subcommands.push((name, arg.clone()));
        if self.spec.global {
            self.syntax.inherited.clone_from(&self.syntax.tables);
        } else {
            for instead in self.seen.applied.drain(..).filter_map(|option| option.instead) {
                reading.effects |= instead.without(Effects::READ);
            }
        }
        self.seen.unknown_subcommand = false;
        self.enter(sub);
    }

    fn operand(&mut self, arg: &'a Arg) {
        let (mut own_role, mut is_described) = (None, false);
        let position = self.seen.operands.len();
        let takes_rest = |role: &Role| role.takes_rest();
        let rest_role =
            self.role_lists().find_map(|it| it.of(position, usize::MAX).filter(takes_rest));
        let options: Vec<_> = self.options().filter(|option| option.flags.is_empty()).collect();
        self.budget.spend(options.len() * 2, options.len() * arg.text.len() * 16);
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
                self.seen.operands.push((arg, Some(Role::Text)));
                self.bind(role, arg);
            }
            // It may be the value of an unknown flag, so the search for a subcommand goes on.
            _ if awaits && !is_described && self.role_lists().next().is_none() => {
                self.seen.unknown_subcommand = true;
                let reading = &mut self.binder.reading;
                reading.has_unknown_word |= reading.doubt.is_none() && arg.known().is_some();
                reading.doubt(arg.span, "is a subcommand that shellvet doesn't know");
                let is_bare = |flag: &Flag| flag.span[1] <= arg.span[0] && flag.value.is_none();
                if self.budget.spend(0, reading.flags.len() * 4)
                    && !reading.flags.iter().any(is_bare)
                {
                    self.seen.operands.push((arg, Some(Role::Text)));
                }
            }
            _ => {
                let may_be = |(name, _)| arg.could_be(name);
                if awaits && arg.known().is_none() && self.spec.subcommands().any(may_be) {
                    let message = "is known only at run time, and may be a subcommand";
                    self.binder.reading.doubt(arg.span, message);
                }
                let has_no_place = is_described
                    && self.role_lists().all(|roles| roles.of(position, position + 1).is_none());
                self.seen.operands.push((arg, own_role.or(has_no_place.then_some(Role::Text))));
                self.syntax.flags_ended |= self.syntax.style == Style::Posix;
            }
        }
    }
}
