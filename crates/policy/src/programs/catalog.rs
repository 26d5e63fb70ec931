//! Finding a program's spec: the policy's own first, then the built-in ones.

use std::collections::BTreeMap;

use super::flags::parse_form;
use super::spec::{OPERANDS, SETTINGS, Spec};
use super::{output, packed};
use crate::text::listed;

/// Every spec that a policy knows.
#[derive(Clone, Copy)]
pub struct Catalog<'p>(pub &'p BTreeMap<String, Spec>);

impl<'p> Catalog<'p> {
    /// The spec of the program called `name`, with its own name.
    pub fn program(self, name: &str) -> Option<(&'p str, &'p Spec)> {
        let by_alias = || self.0.iter().find(|(_, spec)| listed(&spec.aliases, name));
        let own =
            self.0.get_key_value(name).or_else(by_alias).map(|(name, spec)| (name.as_str(), spec));
        own.or_else(|| packed::program(name)).filter(|_| !name.starts_with('_'))
    }

    fn shared(self, name: &str) -> Option<&'p Spec> {
        self.0.get(name).or_else(|| Some(packed::program(name)?.1))
    }

    /// Adds `spec` to `tables`, and then the shared tables that it uses.
    pub(super) fn collect_tables(self, spec: &'p Spec, tables: &mut Vec<&'p Spec>) {
        let mut next = tables.len();
        tables.push(spec);
        while let Some(table) = tables.get(next).copied() {
            for shared in table.shared.split_whitespace().filter_map(|name| self.shared(name)) {
                if !tables.iter().any(|listed| std::ptr::eq(*listed, shared)) {
                    tables.push(shared);
                }
            }
            next += 1;
        }
    }

    /// Checks what deserializing the policy's own specs can't. An error is a place and a problem.
    pub fn validate(self) -> Result<(), [String; 2]> {
        self.0.iter().try_for_each(|(name, spec)| {
            self.validate_spec(&format!("programs.{name}"), spec, name.starts_with('_'))
        })
    }

    fn validate_spec(self, place: &str, spec: &Spec, is_shared: bool) -> Result<(), [String; 2]> {
        let fail = |problem: String| Err([place.to_owned(), problem]);
        if spec.effect.is_none() && !is_shared {
            return fail("it needs an effect".to_owned());
        }
        let is_missing = |name: &&str| !name.starts_with('_') || self.shared(name).is_none();
        if let Some(name) = spec.shared.split_whitespace().find(is_missing) {
            return fail(format!("there is no shared table {name}"));
        }
        if let Some(problem) = spec.prints.iter().find_map(|line| output::parse(line).err()) {
            return fail(problem);
        }
        let is_secret_form = |form: &&str| {
            [OPERANDS, SETTINGS].contains(form) || (form.starts_with('-') && form.contains('='))
        };
        if let Some(form) = spec.secrets.split_whitespace().find(|form| !is_secret_form(form)) {
            return fail(format!(
                "secrets: {form} is not {OPERANDS}, {SETTINGS} or a flag with a value"
            ));
        }
        for (form, _) in spec.flag_forms() {
            let (name, arity) = parse_form(form);
            if !(name.starts_with('-') || name == "+*")
                || matches!(name, "-" | "-*" | "--*")
                || name.get(2..).is_some_and(|rest| rest.contains('='))
            {
                return fail(format!("{form} is not a flag form"));
            }
            if spec.flag(name).is_some_and(|flag| flag.arity != arity) {
                return fail(format!("{name} is listed both with and without a value"));
            }
        }
        spec.sub.iter().try_for_each(|(name, sub)| {
            self.validate_spec(&format!("{place}.sub.{name}"), sub, false)
        })
    }
}
