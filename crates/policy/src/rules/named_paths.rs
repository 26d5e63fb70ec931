//! The paths that a call names, for a host that can look at what they lead to.

use super::file_tools;
use super::places::Places;
use crate::budget::Budget;
use crate::flow::{self, Act};
use crate::programs::{Access, Catalog};
use crate::text::{self, BELOW, ONE, STAR, Span};
use crate::{Call, Config, Context};

/// No more than this many are listed.
const MAX_LISTED: usize = 1024;

/// A path that a call names. Parts of it may be known only at run time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NamedPath {
    /// What the call does there.
    pub usage: Usage,
    /// The words that name it.
    pub span: Span,
    place: String,
}

/// What a call does with a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Usage {
    /// It lists a folder, or looks at a file's size or times.
    Looks,
    /// It reads or runs a file.
    Reads,
    /// It reads every file below a folder.
    Searches,
    /// It writes a file.
    Writes,
    /// It removes a name.
    Removes,
}

/// One of the names between the slashes of a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part<'p> {
    /// This very name.
    Name(&'p str),
    /// The names that a glob matches.
    Glob(Glob<'p>),
    /// Any path below the parts before it.
    Below,
    /// Anything at all.
    Unknown,
}

/// A glob within one name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Glob<'p>(&'p str);

impl Glob<'_> {
    /// Whether the shell may match it with `name`.
    pub fn matches(self, name: &str) -> bool {
        super::globs::matches(self.0, name)
    }
}

impl NamedPath {
    /// Its names, from the root.
    pub fn parts(&self) -> impl Iterator<Item = Part<'_>> {
        let start = (!self.place.starts_with('/')).then_some(Part::Unknown);
        let names = self.place.split('/').filter(|name| !name.is_empty());
        start.into_iter().chain(names.map(|name| {
            let has_only =
                |holes: &[char]| name.chars().all(|c| !text::is_hole(c) || holes.contains(&c));
            match name {
                _ if has_only(&[]) => Part::Name(name),
                _ if has_only(&[STAR, ONE]) => Part::Glob(Glob(name)),
                _ if name.starts_with(BELOW) && has_only(&[STAR, ONE, BELOW]) => Part::Below,
                _ => Part::Unknown,
            }
        }))
    }
}

/// `None` if they can't all be told.
pub fn named_paths(config: &Config, call: &Call, context: &Context) -> Option<Vec<NamedPath>> {
    let places = Places::new(context, &config.sandbox.filesystem).ok()?;
    let (budget, mut paths) = (Budget::new(config.limits), Vec::new());
    let mut note = |act: &Act| {
        for path in &act.paths {
            let usage = match path.access {
                Access::Stat => Usage::Looks,
                Access::Read | Access::Run => Usage::Reads,
                Access::Tree => Usage::Searches,
                Access::Write | Access::MaybeWrite => Usage::Writes,
                Access::Delete => Usage::Removes,
            };
            let named = |place: &String| NamedPath { usage, span: path.span, place: place.clone() };
            paths.extend(path.places.iter().map(named).take(MAX_LISTED + 1 - paths.len()));
        }
    };
    match &call.command {
        Some(command) => {
            flow::follow(
                command,
                places.start(context.shell.as_deref()),
                Catalog(&config.programs),
                &budget,
                &mut note,
            );
        }
        None => note(&file_tools::act(
            call,
            config,
            &places,
            [0, call.path.as_ref().map_or(0, String::len)],
        )),
    }
    (paths.len() <= MAX_LISTED && !budget.is_spent()).then_some(paths)
}
