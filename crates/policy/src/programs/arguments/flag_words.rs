//! A word that starts with a dash: clusters, values and abbreviations.

use std::borrow::Cow;

use super::parser::{MAY_BE_FLAG, Parser};
use crate::budget::Budget;
use crate::effects::Effects;
use crate::programs::flags::Described;
use crate::programs::reading::{Flag, Reading};
use crate::programs::spec::{Arity, Role, Style};
use crate::text::{self, Arg};

impl<'p, 'a> Parser<'p, 'a> {
    pub(super) fn describe(&self, name: &str) -> Option<Described<'p>> {
        self.syntax.tables.iter().find_map(|table| table.flag(name))
    }

    fn describe_long(&self, name: &str) -> Option<Described<'p>> {
        let other_dashes = || match name.strip_prefix('-').filter(|rest| rest.starts_with('-')) {
            Some(single) => self.describe(single),
            None => self.describe(&format!("-{name}")),
        };
        self.describe(name)
            .or_else(|| (self.syntax.style == Style::Words).then(other_dashes).flatten())
            .or_else(|| self.syntax.abbreviates.then(|| self.complete(name)).flatten())
            .or_else(|| self.syntax.tables.iter().find_map(|table| table.flag_family(name)))
            .filter(|_| text::is_known(name))
    }

    /// The only flag that starts with `start`.
    fn complete(&self, start: &str) -> Option<Described<'p>> {
        let mut candidates =
            self.syntax.tables.iter().flat_map(|table| table.flags_starting(start));
        let first = candidates.next().filter(|first| !first.name.ends_with('*'))?;
        candidates.all(|other| other.name == first.name).then_some(first)
    }

    pub(super) fn flag(&mut self, arg: &'a Arg) {
        let (name, attached) = text::split_value(&arg.text);
        let letters = arg.text.get(1..).unwrap_or_default();
        let is_long = name.starts_with("--") || self.syntax.style == Style::Words;
        let whole = if text::is_plain_number(letters) {
            self.describe(name).or_else(|| self.describe("-NUM"))
        } else if is_long {
            self.describe_long(name)
        } else {
            self.describe(name).filter(|_| name.len() > 2 && name != "-NUM")
        };
        // `-Ipath` and `-j4`, among flags that are otherwise whole words.
        let with_value = || {
            let (letter, value) = arg.text.split_at_checked(2)?;
            let flag = self.describe(letter).filter(|flag| flag.arity != Arity::None)?;
            (!value.starts_with(|c: char| c.is_ascii_lowercase())).then_some((flag, Some(value)))
        };
        match whole.map(|flag| (flag, attached)).or_else(|| is_long.then(with_value)?) {
            Some((flag, value)) => self.use_flag(flag, arg, value),
            None if is_long => self.unknown_flag(arg),
            None => self.cluster(arg, letters, self.syntax.style != Style::Detached),
        }
    }

    /// `-abc`. Without `attaches`, as in `tar xfz`, values come from the next words.
    pub(super) fn cluster(&mut self, arg: &Arg, letters: &str, attaches: bool) {
        let mut letters = letters.chars();
        while let Some(letter) = letters.next().filter(|_| self.budget.spend(1, 0)) {
            let (name, value) = (String::from_iter(['-', letter]), letters.as_str());
            let is_number = || (1..20).contains(&value.len()) && text::is_number(value);
            let takes_rest = attaches || (self.syntax.style == Style::Detached && is_number());
            let number = || self.describe("-NUM").filter(|_| letter.is_ascii_digit());
            match self.describe(&name).or_else(number) {
                Some(flag) if flag.arity != Arity::None && takes_rest => {
                    return self.use_flag(flag, arg, Some(value).filter(|it| !it.is_empty()));
                }
                Some(flag) => self.use_flag(flag, arg, None),
                None => self.unknown_flag(&arg.derive(name)),
            }
        }
    }

    fn unknown_flag(&mut self, arg: &Arg) {
        let reading = &mut self.binder.reading;
        note_unlisted(reading, arg, self.budget);
        reading.has_unknown_word |= reading.doubt.is_none();
        let message = arg.known().map_or(MAY_BE_FLAG, |_| "is a flag that shellvet doesn't know");
        reading.doubt(arg.span, message);
    }

    fn next_value(&mut self) -> Option<Arg> {
        let value = self.rest.split_off_first()?;
        if value.is_many() {
            self.note_hidden_flag(value);
            self.seen.spilling_value.get_or_insert(value.span);
        }
        Some(value.clone())
    }

    pub(super) fn use_flag(&mut self, flag: Described<'p>, arg: &Arg, attached: Option<&str>) {
        let attached = attached.map(|value| arg.derive(value));
        // `--dry-run=false` undoes a harmless mode, and any other value may mean another flag.
        let is_plain_switch = |value: &Arg| {
            value.text == "true"
                || (value.text == "false" && flag.options().all(|option| option.instead.is_none()))
        };
        let is_odd = |value: &Arg| !arg.text.starts_with("--") || !is_plain_switch(value);
        if flag.arity == Arity::None && attached.as_ref().is_some_and(is_odd) {
            return self.unknown_flag(arg);
        }
        let value = match flag.arity {
            Arity::None | Arity::Optional => attached,
            Arity::One => attached.or_else(|| self.next_value()),
            Arity::Two => attached.or_else(|| self.next_value()).and_then(|_| self.next_value()),
        };
        let length = value.as_ref().map_or(0, |value| value.text.len());
        self.budget.spend(2 + 2 * flag.options().count(), length * 16 * flag.options().count());
        let mut roles = Vec::new();
        let mut runs_code = false;
        for option in flag.options() {
            if !self.applies(option, value.as_ref().unwrap_or(&arg.derive(""))) {
                continue;
            }
            runs_code |= option.adds.is_some_and(|adds| adds.has(Effects::EXECUTE))
                || matches!(option.value, Some(Role::Code | Role::Script));
            if option.with.is_some() {
                self.seen.waiting.push((option, value.clone(), arg.span));
            } else {
                self.apply(option, arg.span);
                roles.extend(option.value);
            }
        }
        let typed = flag.name.ends_with('*').then(|| arg.text.split('=').next()).flatten();
        let name = typed.map_or(Cow::Borrowed(flag.name), |typed| typed.to_owned().into());
        let used = Flag::new(name, value.as_ref().map(|value| &*value.text), arg.span);
        self.binder.reading.flags.push(Flag { runs_code, ..used });
        for (role, value) in roles.into_iter().filter_map(|role| Some((role, value.as_ref()?))) {
            self.bind(role, value);
        }
    }
}

/// Records a flag whose form is unknown, both as one word and as a cluster.
pub(super) fn note_unlisted(reading: &mut Reading, arg: &Arg, budget: &Budget) {
    let (name, value) = text::split_value(&arg.text);
    reading.flags.push(Flag::new(name.to_owned(), value, arg.span));
    let is_cluster = |letters: &&str| (2..=8).contains(&letters.len()) && !letters.starts_with('-');
    let letters = name.strip_prefix('-').filter(is_cluster).unwrap_or_default().chars();
    let flags = letters.take_while(|_| budget.spend(2, 0));
    reading.flags.extend(flags.map(|letter| Flag::new(format!("-{letter}"), None, arg.span)));
}
