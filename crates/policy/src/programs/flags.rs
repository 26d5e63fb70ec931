//! Looking a flag up in a spec.

use super::spec::{Arity, FlagForm, OptionSpec, Spec};
use crate::sorted::sorted;

/// Splits `--output=` into its name and arity.
pub fn parse_form(form: &str) -> (&str, Arity) {
    let name = |suffix| form.strip_suffix(suffix).filter(|name| *name != "-");
    let suffixes = [("=?", Arity::Optional), ("==", Arity::Two), ("=", Arity::One)];
    let found = suffixes.into_iter().find_map(|(suffix, arity)| Some((name(suffix)?, arity)));
    found.unwrap_or((form, if form.ends_with('*') { Arity::Optional } else { Arity::None }))
}

/// A flag as a spec describes it.
#[derive(Clone, Copy)]
pub struct Described<'s> {
    spec: &'s Spec,
    forms: &'s [FlagForm],
    pub name: &'s str,
    pub arity: Arity,
}

impl<'s> Described<'s> {
    pub fn options(self) -> impl Iterator<Item = &'s OptionSpec> {
        self.forms.iter().filter_map(move |form| self.spec.options.get(form.option?))
    }
}

impl Spec {
    /// Each flag form, with its place in `options`.
    pub(super) fn flag_forms(&self) -> impl Iterator<Item = (&str, Option<usize>)> {
        let described = self.options.iter().enumerate().map(|(at, it)| (&it.flags, Some(at)));
        let lists = [(&self.flags, None)].into_iter().chain(described);
        lists.flat_map(|(forms, option)| forms.split_whitespace().map(move |form| (form, option)))
    }

    fn forms_from(&self, name: &str) -> &[FlagForm] {
        let forms = self.index.0.get_or_init(|| {
            let parse = |(form, option)| {
                let (name, arity) = parse_form(form);
                FlagForm { name: name.into(), option, arity }
            };
            sorted(self.flag_forms().map(parse).collect())
        });
        forms.get(forms.partition_point(|form| *form.name < *name)..).unwrap_or_default()
    }

    /// The flags whose names start with `start`, in order.
    pub(super) fn flags_starting(&self, start: &str) -> impl Iterator<Item = Described<'_>> {
        self.forms_from(start).chunk_by(|a, b| a.name == b.name).map_while(move |forms| {
            let last = forms.last().filter(|form| form.name.starts_with(start))?;
            Some(Described { spec: self, forms, name: &last.name, arity: last.arity })
        })
    }

    pub(super) fn flag(&self, name: &str) -> Option<Described<'_>> {
        self.flags_starting(name).next().filter(|flag| flag.name == name)
    }

    /// The longest `--start-*` form that covers `name`.
    pub(super) fn flag_family(&self, name: &str) -> Option<Described<'_>> {
        let covers = |flag: &Described| {
            flag.name.strip_suffix('*').is_some_and(|start| name.starts_with(start))
        };
        self.flags_starting(name.get(..2)?).filter(covers).last()
    }
}
