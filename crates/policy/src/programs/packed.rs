//! The built-in specs as `build.rs` packed them. Each program and subcommand is unpacked on first use.

use std::sync::OnceLock;

use super::spec::Spec;

/// Of bytes in `PACKED`, or of entries in `SPECS`.
pub type Range = [u32; 2];

// `SPECS` holds each one's name, aliases, JSON and subcommands, the programs first.
include!(concat!(env!("OUT_DIR"), "/specs.rs"));
static PACKED: &str = include_str!(concat!(env!("OUT_DIR"), "/specs.txt"));
static UNPACKED: [OnceLock<Option<Box<Spec>>>; SPEC_COUNT] =
    [const { OnceLock::new() }; SPEC_COUNT];

fn text([start, end]: Range) -> &'static str {
    PACKED.get(start as usize..end as usize).unwrap_or_default()
}

/// The name and aliases of each entry in the range.
pub fn names([start, end]: Range) -> impl Iterator<Item = (&'static str, &'static str)> + Clone {
    let entries = SPECS.get(start as usize..end as usize).unwrap_or_default();
    entries.iter().map(|[name, aliases, ..]| (text(*name), text(*aliases)))
}

pub fn unpack(entry: usize) -> Option<(&'static str, &'static Spec)> {
    let [name, _, json, packed_subs] = *SPECS.get(entry)?;
    // A test loads every spec. One that failed here would be unknown.
    let load = || Some(Box::new(Spec { packed_subs, ..serde_json::from_str(text(json)).ok()? }));
    Some((text(name), UNPACKED.get(entry)?.get_or_init(load).as_deref()?))
}

/// The program or shared table called `name`, with its own name.
pub fn program(name: &str) -> Option<(&'static str, &'static Spec)> {
    let exact = NAMES
        .binary_search_by(|([start, end], _)| {
            PACKED.as_bytes().get(*start as usize..*end as usize).cmp(&Some(name.as_bytes()))
        })
        .ok()
        .and_then(|at| NAMES.get(at));
    let (_, entry) =
        exact.or_else(|| PREFIXES.iter().rfind(|(range, _)| name.starts_with(text(*range))))?;
    unpack(*entry as usize)
}

/// The names of the built-in programs, without their aliases.
pub fn built_in_programs() -> impl Iterator<Item = &'static str> {
    names([0, PROGRAM_COUNT]).map(|(name, _)| name).filter(|name| !name.starts_with('_'))
}
