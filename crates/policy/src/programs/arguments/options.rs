//! What the flags and operands that were found add up to.

use super::parser::{MAY_BE_FLAG, MAY_SHIFT, Parser, is_file_name};
use crate::effects::Effects;
use crate::fact::Fact;
use crate::programs::reading::{Flag, Run};
use crate::programs::spec::{OptionSpec, Role, Roles};
use crate::text::{self, Arg, Count, HOST, Span};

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
            if is_chosen || value.count == Count::Split || (!unset.is_empty() && passes(&unset)) {
                let message = "is known only at run time, and may make it write or run a program";
                self.binder.reading.doubt(value.span, message);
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
        self.seen.applied.retain(|earlier| !std::ptr::eq(*earlier, option));
        self.seen.applied.push(option);
    }

    /// Whether one of `names` is among the flags so far.
    pub(super) fn has_any(&self, names: &str) -> bool {
        let flags = &self.binder.reading.flags;
        let is_named = |flag: &Flag| names.split_ascii_whitespace().any(|name| name == flag.name);
        self.budget.spend(0, flags.len() * names.len() * 8) && flags.iter().any(is_named)
    }

    pub(super) fn finish(&mut self) {
        for (option, value, span) in std::mem::take(&mut self.seen.waiting) {
            if option.with.as_deref().is_some_and(|flags| self.has_any(flags)) {
                self.apply(option, span);
                if let Some((role, value)) = option.value.zip(value) {
                    self.binder.bind(role, &value, &[]);
                }
            }
        }
        let insteads = self.seen.applied.iter().filter_map(|option| option.instead);
        let insteads = insteads.reduce(|all, one| all | one);
        let own = match (self.seen.unknown_subcommand, self.seen.operands.is_empty()) {
            (true, _) => self.spec.otherwise,
            (_, true) => insteads.or(self.spec.bare).or(self.spec.effect),
            _ => insteads.or(self.spec.effect),
        };
        let has_subcommands = self.spec.subcommands().next().is_some();
        let reading = &mut self.binder.reading;
        let mut own = own.unwrap_or_default();
        if own.has(Effects::WRITE) && self.seen.applied.iter().any(|option| option.outside) {
            own = own.without(Effects::WRITE) | Effects::SYSTEM;
        }
        reading.effects |= own;
        reading.is_restrained = insteads.is_some()
            || (self.seen.operands.is_empty() && (self.spec.bare.is_some() || has_subcommands));
        reading.prints = &self.spec.prints;
        reading.writes_unnamed |= own.has(Effects::WRITE);
        let does = self.seen.applied.iter().rev().find_map(|option| option.does.as_deref());
        reading.does = does.or(reading.does).filter(|_| !self.seen.unknown_subcommand);
        reading.is_recursive = self.seen.applied.iter().any(|option| option.recursive);
        self.binder.edits = self.seen.applied.iter().any(|option| option.edits);

        let mut lists: Vec<&Roles> = Vec::new();
        for roles in self.role_lists() {
            if !lists.contains(&roles) {
                lists.push(roles);
            }
        }
        let none = Roles::default();
        let mut shifts = Vec::new();
        for roles in lists.iter().copied().chain(lists.is_empty().then_some(&none)) {
            self.binder.bind_operands(roles, &self.seen.operands);
            let many = self.seen.operands.iter().enumerate().find(|(_, (arg, _))| arg.is_many());
            shifts.extend(many.map(|(at, (arg, _))| (arg.span, roles.after(at))));
            shifts.extend(self.seen.spilling_value.map(|span| (span, roles.all())));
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
    fn judge_run_time_words(&mut self, shifts: &[(Span, &[Role])]) {
        let effects = self.binder.reading.effects;
        let exceeds = |roles: &[Role], effects| roles.iter().any(|it| it.worst().exceeds(effects));
        // A flag can also undo a harmless mode, or take the word after it and so shift the operands.
        let is_inert = !self.options().any(|option| option.worst().exceeds(effects))
            && !self.spec.effect.is_some_and(|effect| effect.exceeds(effects))
            && !exceeds(self.spec.args.as_ref().map_or(&[], Roles::all), effects);
        let writes =
            |it: &OptionSpec| it.value.is_some_and(|role| role.worst().has(Effects::WRITE));
        match self.seen.hidden_flag {
            Some(arg) if !is_inert => self.binder.reading.doubt(arg.span, MAY_BE_FLAG),
            Some(arg) if self.options().any(writes) => {
                let hole = if is_file_name(arg) { text::STAR } else { text::ANY };
                self.binder.reading.may_also_write = Some(hole);
            }
            _ => {}
        }
        let reading = &mut self.binder.reading;
        reading.is_inert = is_inert;
        let may_fill_bare = self.seen.operands.is_empty() && self.spec.bare.is_some();
        for (span, roles) in shifts {
            if may_fill_bare || exceeds(roles, reading.effects) {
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
