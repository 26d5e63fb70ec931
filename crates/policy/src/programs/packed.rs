//! The built-in specs as `build.rs` packed them. Each program and subcommand is unpacked on first use.

use std::sync::OnceLock;

use super::spec::Spec;
use crate::own_data::read_own_json;
use crate::text::glob_matches;

/// Of bytes in `PACKED`, or of entries.
type Range = [u32; 2];
/// A program's name: its start in `PACKED`, its length, and its entry.
type Name = (u32, u16, u16);

// Each entry of `PACKED` is a name, aliases and JSON. The programs come first.
include!(concat!(env!("OUT_DIR"), "/specs.rs"));
static PACKED: &str = include_str!(concat!(env!("OUT_DIR"), "/specs.txt"));
static UNPACKED: [OnceLock<Option<Box<Spec>>>; SPEC_COUNT] =
    [const { OnceLock::new() }; SPEC_COUNT];

fn text([start, end]: Range) -> &'static str {
    PACKED.get(start as usize..end as usize).unwrap_or_default()
}

/// Where an entry's name, aliases and JSON are.
fn parts(entry: usize) -> Option<[Range; 3]> {
    let (start, [name, aliases]) = (*STARTS.get(entry)?, NAME_LENGTHS.get(entry)?.map(u32::from));
    let json = start + name + aliases;
    Some([[start, start + name], [start + name, json], [json, *STARTS.get(entry + 1)?]])
}

/// The name and aliases of each entry in the range.
fn names([start, end]: Range) -> impl Iterator<Item = (&'static str, &'static str)> + Clone {
    (start as usize..end as usize)
        .filter_map(parts)
        .map(|[name, aliases, _]| (text(name), text(aliases)))
}

fn unpack(entry: usize) -> Option<(&'static str, &'static Spec)> {
    let [name, _, json] = parts(entry)?;
    let packed_subs = FIRST_SUBS.get(entry..)?.first_chunk()?.map(u32::from);
    // A test loads every spec. One that failed here would be unknown.
    let load = || Some(Box::new(Spec { packed_subs, ..read_own_json(text(json))? }));
    Some((text(name), UNPACKED.get(entry)?.get_or_init(load).as_deref()?))
}

/// The program or shared table called `name`, with its own name.
pub fn program(name: &str) -> Option<(&'static str, &'static Spec)> {
    let bytes = |&(start, length, _): &Name| {
        PACKED.as_bytes().get(start as usize..start as usize + length as usize).unwrap_or_default()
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
