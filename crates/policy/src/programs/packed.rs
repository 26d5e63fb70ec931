//! The built-in specs as `build.rs` packed them. Each program and subcommand is unpacked on first use.

use std::sync::OnceLock;

use super::spec::Spec;
use crate::text::glob_matches;

/// Of bytes in `TEXT`, or of entries.
type Range = [u32; 2];
/// A program's name: its start in `TEXT`, its length, and its entry.
type Name = (u32, u16, u16);

// An entry has a name and aliases in `TEXT`, and the rest in `SPECS`. The programs come first.
include!(concat!(env!("OUT_DIR"), "/specs.rs"));
static TEXT: &str = include_str!(concat!(env!("OUT_DIR"), "/names.txt"));
static SPECS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/specs.bin"));
static UNPACKED: [OnceLock<Option<Box<Spec>>>; SPEC_COUNT] =
    [const { OnceLock::new() }; SPEC_COUNT];

fn text([start, end]: Range) -> &'static str {
    TEXT.get(start as usize..end as usize).unwrap_or_default()
}

/// An entry's name and aliases.
fn names_of(entry: usize) -> Option<(&'static str, &'static str)> {
    let &[start, middle, end] = NAME_STARTS.get(entry * 2..)?.first_chunk()?;
    Some((text([start, middle]), text([middle, end])))
}

/// The name and aliases of each entry in the range.
fn names([start, end]: Range) -> impl Iterator<Item = (&'static str, &'static str)> + Clone {
    (start as usize..end as usize).filter_map(names_of)
}

fn unpack(entry: usize) -> Option<(&'static str, &'static Spec)> {
    // A test loads every spec. One that failed here would be unknown.
    let load = || {
        let &[start, end] = SPEC_STARTS.get(entry..)?.first_chunk()?;
        let spec = postcard::from_bytes(SPECS.get(start as usize..end as usize)?).ok()?;
        let packed_subs = FIRST_SUBS.get(entry..)?.first_chunk()?.map(u32::from);
        Some(Box::new(Spec { packed_subs, ..spec }))
    };
    Some((names_of(entry)?.0, UNPACKED.get(entry)?.get_or_init(load).as_deref()?))
}

/// The program or shared table called `name`, with its own name.
pub fn program(name: &str) -> Option<(&'static str, &'static Spec)> {
    let bytes = |&(start, length, _): &Name| {
        TEXT.as_bytes().get(start as usize..start as usize + length as usize).unwrap_or_default()
    };
    let exact =
        NAMES.binary_search_by_key(&name.as_bytes(), bytes).ok().and_then(|at| NAMES.get(at));
    let (.., entry) =
        exact.or_else(|| PREFIXES.iter().rfind(|it| name.as_bytes().starts_with(bytes(it))))?;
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
