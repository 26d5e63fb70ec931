//! What the flags and operands that were found add up to.

use crate::Span;
use crate::config::Fact;
use crate::effects::Effects;
use crate::programs::reading::{Flag, Run};
use crate::programs::spec::{OptionSpec, Role, Roles};
use crate::text::{self, Arg, HOST};

use super::{MAY_BE_FLAG, MAY_SHIFT, Parser, is_file_name};

impl<'p, 'a> Parser<'p, 'a> {
    /// Whether `value` passes the option's conditions. One that only might is a doubt.
    pub(super) fn applies(&mut self, option: &OptionSpec, value: &Arg) -> bool {
        let passes = |text: &str| {
            option.only_if.as_deref().is_none_or(|globs| text::listed(globs, text))
                && !option.unless.as_deref().is_some_and(|globs| text::listed(globs, text))
        };
        let applies = passes(&value.text);
        if !applies
            && value.known().is_none()
            && option.worst().exceeds(self.spec.effect.unwrap_or_default())
        {
            let unset = value.text.replace(HOST, "");
            let may_match =
                |globs: &str| globs.split_whitespace().any(|glob| may_overlap(glob, &unset));
            let is_chosen = text::has_untrusted_hole(&unset)
                && option.only_if.as_deref().is_some_and(may_match);
            if is_chosen
                || value.count == text::Count::Split
                || (!unset.is_empty() && passes(&unset))
            {
                self.binder.reading.doubt(
                    value.span,
                    "is known only at run time, and may make it write or run a program",
                );
            }
        }
        applies
    }

    pub(super) fn apply(&mut self, option: &'p OptionSpec, span: Span) {
        let reading = &mut self.binder.reading;
        let adds = option.adds.unwrap_or_default();
        if adds.has(Effects::EXECUTE) && !adds.has(Effects::INSTALLS) {
            reading.doubt(span, "makes it run code that shellvet can't read");
            reading.has_unknown_word = false;
        }
        if (adds | option.instead.unwrap_or_default()).has(Effects::DISCARDS) {
            reading.facts.push((Fact::Discard, span));
        }
        reading.effects |= adds;
        reading.writes_unnamed |= adds.has(Effects::WRITE);
        self.applied.retain(|earlier| !std::ptr::eq(*earlier, option));
        self.applied.push(option);
    }

    /// Whether one of `names` is among the flags so far. No flag is held against a list twice.
    pub(super) fn has_any(&mut self, names: &'p str) -> bool {
        let flags = &self.binder.reading.flags;
        let earlier = self.looked_for.iter().position(|(list, _)| *list == names);
        let start = earlier.map_or(0, |at| self.looked_for.swap_remove(at).1);
        let is_named = |flag: &Flag| names.split_ascii_whitespace().any(|name| name == flag.name);
        let found = flags.iter().skip(start).position(is_named);
        self.looked_for.push((names, found.map_or(flags.len(), |at| start + at)));
        found.is_some()
    }

    pub(super) fn finish(&mut self) {
        for (option, value, span) in std::mem::take(&mut self.waiting) {
            if option.with.as_deref().is_some_and(|flags| self.has_any(flags)) {
                self.apply(option, span);
                option
                    .value
                    .zip(value)
                    .into_iter()
                    .for_each(|(role, value)| self.binder.bind(role, &value, &[]));
            }
        }
        let insteads =
            self.applied.iter().filter_map(|option| option.instead).reduce(|all, one| all | one);
        let own = match (self.unknown_subcommand, self.operands.is_empty()) {
            (true, _) => self.spec.otherwise,
            (_, true) => insteads.or(self.spec.bare).or(self.spec.effect),
            _ => insteads.or(self.spec.effect),
        };
        let reading = &mut self.binder.reading;
        let mut own = own.unwrap_or_default();
        if own.has(Effects::WRITE) && self.applied.iter().any(|option| option.outside) {
            own = own.without(Effects::WRITE) | Effects::SYSTEM;
        }
        reading.effects |= own;
        reading.prints = &self.spec.prints;
        reading.writes_unnamed |= own.has(Effects::WRITE);
        reading.does = self
            .applied
            .iter()
            .rev()
            .find_map(|option| option.does.as_deref())
            .or(reading.does)
            .filter(|_| !self.unknown_subcommand);
        self.binder.recursive = self.applied.iter().any(|option| option.recursive);
        self.binder.edits = self.applied.iter().any(|option| option.edits);

        let mut lists: Vec<&Roles> = self.role_lists().collect();
        lists.sort_by_key(|roles| roles.all().as_ptr());
        lists.dedup();
        let none = Roles::default();
        let mut shifts = Vec::new();
        for roles in lists.iter().copied().chain(lists.is_empty().then_some(&none)) {
            self.binder.bind_operands(roles, &self.operands);
            let many = self.operands.iter().enumerate().find(|(_, (arg, _))| arg.is_many());
            shifts.extend(many.map(|(at, (arg, _))| (arg.span, roles.after(at))));
            shifts.extend(self.spilling_value.map(|span| (span, roles.all())));
        }
        let stdin = if self.binder.script_is_stdin {
            self.spec.stdin.or(Some(Role::Code))
        } else {
            self.spec.stdin.filter(|_| !self.binder.has_program && insteads.is_none())
        };
        if let Some(role) = stdin {
            self.binder.reading.effects |=
                if role == Role::Code { Effects::EXECUTE } else { Effects::NONE };
            self.binder.reading.runs.push(Run::Stdin(role));
        }
        self.binder.finish();
        self.judge_run_time_words(&shifts);
    }

    /// A word known only at run time is harmless only if no value of it could add an effect.
    pub(super) fn judge_run_time_words(&mut self, shifts: &[(Span, &[Role])]) {
        let reading = &mut self.binder.reading;
        let exceeds =
            |roles: &[Role], effects| roles.iter().any(|role| role.worst().exceeds(effects));
        let mut options = self.tables.iter().flat_map(|table| &table.options);
        // A flag can also undo a harmless mode, or take the word after it and so shift the operands.
        reading.is_inert = !options.any(|option| option.worst().exceeds(reading.effects))
            && !self.spec.effect.is_some_and(|effect| effect.exceeds(reading.effects))
            && !exceeds(self.spec.args.as_ref().map_or(&[], Roles::all), reading.effects);
        let mut options = self.tables.iter().flat_map(|table| &table.options);
        match self.hidden_flag {
            Some(arg) if !reading.is_inert => reading.doubt(arg.span, MAY_BE_FLAG),
            Some(arg)
                if options.any(|option| {
                    option.value.is_some_and(|role| role.worst().has(Effects::WRITE))
                }) =>
            {
                reading.may_also_write =
                    Some(if is_file_name(arg) { text::STAR } else { text::ANY });
            }
            _ => {}
        }
        for (span, roles) in shifts {
            if exceeds(roles, reading.effects)
                || (self.operands.is_empty() && self.spec.bare.is_some())
            {
                reading.doubt(*span, MAY_SHIFT);
            }
        }
    }
}

/// Whether some value of `text` may match `glob`, going by how both start and end.
fn may_overlap(glob: &str, text: &str) -> bool {
    if !glob.contains('*') {
        return text::could_be(text, glob);
    }
    let starts = glob.split('*').next().zip(text.split(text::is_hole).next());
    let ends = glob.rsplit('*').next().zip(text.rsplit(text::is_hole).next());
    starts.is_some_and(|(a, b)| a.starts_with(b) || b.starts_with(a))
        && ends.is_some_and(|(a, b)| a.ends_with(b) || b.ends_with(a))
}
