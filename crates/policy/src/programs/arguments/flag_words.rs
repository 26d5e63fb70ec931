//! A word that starts with a dash: clusters, values and abbreviations.

use std::borrow::Cow;

use crate::effects::Effects;
use crate::programs::flags::{Arity, Described};
use crate::programs::reading::{Flag, Reading};
use crate::programs::spec::{Role, Style};
use crate::text::{self, Arg};

use super::{MAY_BE_FLAG, Parser};

/// Past this many flags, each letter of the clusters is read only once more.
const MAX_KEPT_FLAGS: usize = 1024;

impl<'p, 'a> Parser<'p, 'a> {
    pub(super) fn describe(&self, name: &str) -> Option<Described<'p>> {
        self.tables.iter().find_map(|table| table.flag(name))
    }

    pub(super) fn describe_long(&self, name: &str) -> Option<Described<'p>> {
        let other_dashes = || match name.strip_prefix('-').filter(|rest| rest.starts_with('-')) {
            Some(single) => self.describe(single),
            None => self.describe(&format!("-{name}")),
        };
        self.describe(name)
            .or_else(|| (self.style == Style::Words).then(other_dashes).flatten())
            .or_else(|| self.abbreviates.then(|| self.complete(name)).flatten())
            .or_else(|| self.tables.iter().find_map(|table| table.flag_family(name)))
            .filter(|_| text::is_known(name))
    }

    /// The only flag that starts with `start`.
    pub(super) fn complete(&self, start: &str) -> Option<Described<'p>> {
        let mut candidates = self.tables.iter().flat_map(|table| table.flags_starting(start));
        let first = candidates.next().filter(|first| !first.name.ends_with('*'))?;
        candidates.all(|other| other.name == first.name).then_some(first)
    }

    pub(super) fn flag(&mut self, arg: &'a Arg) {
        let (name, attached) = arg
            .text
            .split_once('=')
            .map_or((&*arg.text, None), |(name, value)| (name, Some(value)));
        let letters = arg.text.get(1..).unwrap_or_default();
        let is_long = name.starts_with("--") || self.style == Style::Words;
        let is_number = letters.chars().all(|c| c.is_ascii_digit() || text::is_trusted(c));
        let whole = if is_number {
            self.describe(name).or_else(|| self.describe("-NUM"))
        } else if is_long {
            self.describe_long(name)
        } else {
            self.describe(name).filter(|_| name.len() > 2 && name != "-NUM")
        };
        match whole {
            Some(flag) => self.use_flag(flag, arg, attached),
            // `-Ipath` and `-j4`, among flags that are otherwise whole words.
            None if is_long => match arg
                .text
                .split_at_checked(2)
                .and_then(|(letter, value)| Some((self.describe(letter)?, value)))
            {
                Some((flag, value))
                    if flag.arity != Arity::None
                        && !value.starts_with(|c: char| c.is_ascii_lowercase()) =>
                {
                    self.use_flag(flag, arg, Some(value));
                }
                _ => self.unknown_flag(arg),
            },
            None => self.cluster(arg, letters, self.style != Style::Detached),
        }
    }

    /// `-abc`. Without `attaches`, as in `tar xfz`, values come from the next words.
    pub(super) fn cluster(&mut self, arg: &Arg, letters: &str, attaches: bool) {
        let mut letters = letters.chars();
        while let Some(letter) = letters.next() {
            let bit = 1 << u32::from(letter).min(127);
            if self.late_letters & bit != 0 {
                continue;
            }
            let mut name = [b'-'; 5];
            let length = 1 + name.get_mut(1..).map_or(0, |room| letter.encode_utf8(room).len());
            let described =
                name.get(..length).and_then(|name| self.describe(str::from_utf8(name).ok()?));
            match described
                .or_else(|| letter.is_ascii_digit().then(|| self.describe("-NUM")).flatten())
            {
                Some(flag)
                    if flag.arity != Arity::None
                        && (attaches
                            || (self.style == Style::Detached && is_digits(letters.as_str()))) =>
                {
                    return self.use_flag(
                        flag,
                        arg,
                        Some(letters.as_str()).filter(|value| !value.is_empty()),
                    );
                }
                Some(flag) => self.use_flag(flag, arg, None),
                None => self.unknown_flag(&arg.derive(format!("-{letter}"))),
            }
            let takes_word = described.is_some_and(|flag| flag.arity != Arity::None);
            if self.binder.reading.flags.len() > MAX_KEPT_FLAGS
                && (!takes_word || self.rest.is_empty())
            {
                self.late_letters |= bit;
            }
        }
    }

    pub(super) fn unknown_flag(&mut self, arg: &Arg) {
        let reading = &mut self.binder.reading;
        note_unlisted(reading, arg);
        reading.has_unknown_word |= reading.doubt.is_none();
        reading.doubt(
            arg.span,
            if arg.known().is_some() {
                "is a flag that shellvet doesn't know"
            } else {
                MAY_BE_FLAG
            },
        );
    }

    pub(super) fn next_value(&mut self) -> Option<Arg> {
        let value = self.rest.split_off_first()?;
        if value.is_many() {
            self.note_hidden_flag(value);
            self.spilling_value.get_or_insert(value.span);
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
        if flag.arity == Arity::None
            && !attached
                .as_ref()
                .is_none_or(|value| arg.text.starts_with("--") && is_plain_switch(value))
        {
            return self.unknown_flag(arg);
        }
        let value = match flag.arity {
            Arity::None | Arity::Optional => attached,
            Arity::One => attached.or_else(|| self.next_value()),
            Arity::Two => attached.or_else(|| self.next_value()).and_then(|_| self.next_value()),
        };
        let mut roles = Vec::new();
        let mut runs_code = false;
        for option in flag.options() {
            if !self.applies(option, value.as_ref().unwrap_or(&arg.derive(""))) {
                continue;
            }
            runs_code |= option.adds.is_some_and(|adds| adds.has(Effects::EXECUTE))
                || matches!(option.value, Some(Role::Code | Role::Script));
            if option.with.is_some() {
                self.waiting.push((option, value.clone(), arg.span));
            } else {
                self.apply(option, arg.span);
                roles.extend(option.value);
            }
        }
        let typed = flag.name.ends_with('*').then(|| arg.text.split('=').next()).flatten();
        let name = typed.map_or(Cow::Borrowed(flag.name), |typed| typed.to_owned().into());
        self.binder.reading.flags.push(Flag {
            runs_code,
            ..Flag::new(name, value.as_ref().map(|value| &*value.text), arg.span)
        });
        for (role, value) in roles.into_iter().filter_map(|role| Some((role, value.as_ref()?))) {
            self.bind(role, value);
        }
    }
}

/// Records a flag whose form is unknown, both as one word and as a cluster.
pub(super) fn note_unlisted(reading: &mut Reading, arg: &Arg) {
    let (name, value) =
        arg.text.split_once('=').map_or((&*arg.text, None), |(name, value)| (name, Some(value)));
    reading.flags.push(Flag::new(name.to_owned(), value, arg.span));
    if let Some(letters) = name
        .strip_prefix('-')
        .filter(|letters| (2..=8).contains(&letters.len()) && !letters.starts_with('-'))
    {
        reading
            .flags
            .extend(letters.chars().map(|letter| Flag::new(format!("-{letter}"), None, arg.span)));
    }
}

pub(super) fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}
