//! The built-in specs as `build.rs` packed them. Each program and subcommand is unpacked on first use.

use std::sync::OnceLock;

use super::spec::Spec;
use crate::text::glob_matches;

/// Of bytes in `PACKED`, or of entries in `SPECS`.
type Range = [u32; 2];

// `SPECS` holds each one's name, aliases, JSON and subcommands, the programs first.
include!(concat!(env!("OUT_DIR"), "/specs.rs"));
static PACKED: &str = include_str!(concat!(env!("OUT_DIR"), "/specs.txt"));
static UNPACKED: [OnceLock<Option<Box<Spec>>>; SPEC_COUNT] =
    [const { OnceLock::new() }; SPEC_COUNT];

fn text([start, end]: Range) -> &'static str {
    PACKED.get(start as usize..end as usize).unwrap_or_default()
}

/// The name and aliases of each entry in the range.
fn names([start, end]: Range) -> impl Iterator<Item = (&'static str, &'static str)> + Clone {
    let entries = SPECS.get(start as usize..end as usize).unwrap_or_default();
    entries.iter().map(|[name, aliases, ..]| (text(*name), text(*aliases)))
}

fn unpack(entry: usize) -> Option<(&'static str, &'static Spec)> {
    let [name, _, json, packed_subs] = *SPECS.get(entry)?;
    // A test loads every spec. One that failed here would be unknown.
    let load = || Some(Box::new(Spec { packed_subs, ..serde_json::from_str(text(json)).ok()? }));
    Some((text(name), UNPACKED.get(entry)?.get_or_init(load).as_deref()?))
}

/// The program or shared table called `name`, with its own name.
pub fn program(name: &str) -> Option<(&'static str, &'static Spec)> {
    let bytes = |[start, end]: Range| PACKED.as_bytes().get(start as usize..end as usize);
    let found = NAMES.binary_search_by_key(&Some(name.as_bytes()), |(range, _)| bytes(*range));
    let exact = found.ok().and_then(|at| NAMES.get(at));
    let (_, entry) =
        exact.or_else(|| PREFIXES.iter().rfind(|(range, _)| name.starts_with(text(*range))))?;
    unpack(*entry as usize)
}

/// The names of the built-in programs, without their aliases.
pub fn built_in_programs() -> impl Iterator<Item = &'static str> {
    names([0, PROGRAM_COUNT]).map(|(name, _)| name).filter(|name| !name.starts_with('_'))
}

impl Spec {
    /// The name and aliases of each subcommand.
    pub(super) fn subcommands(&self) -> impl Iterator<Item = (&str, &str)> + Clone {
        let own = self.sub.iter().map(|(name, sub)| (name.as_str(), sub.aliases.as_str()));
        own.chain(names(self.packed_subs).map(|(name, aliases)| (name as &str, aliases as &str)))
    }

    /// The subcommand called `word`, with its own name.
    pub(super) fn subcommand(&self, word: &str) -> Option<(&str, &Self)> {
        let by_alias = |is_glob: bool| {
            let is_named = |it: &str| it.contains('*') == is_glob && glob_matches(it, word);
            self.subcommands().position(|(_, aliases)| aliases.split_whitespace().any(is_named))
        };
        let by_name = self.subcommands().position(|(name, _)| name == word);
        let at = by_name.or_else(|| by_alias(false)).or_else(|| by_alias(true))?;
        let own = self.sub.iter().nth(at).map(|(name, sub)| (name.as_str(), sub));
        own.or_else(|| unpack(self.packed_subs[0] as usize + at))
    }
}
