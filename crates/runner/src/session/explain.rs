//! Reads aren't supervised, so a read of something hidden is told from the words of the call.

use std::path::Path;

use shellvet_policy::paths::{below, normalize};
use shellvet_policy::{Call, Decision};

use crate::files::is_within;
use crate::guard::hidden;
use crate::protocol::Violation;
use crate::sandbox::Layout;
use crate::wire::{CACHE_FOLDER, View};

const MAX_WORDS: usize = 200;

/// The hidden paths that a call which failed names.
pub fn hidden_reads(
    call: &Call,
    decision: &Decision,
    cwd: &str,
    layout: &Layout,
    view: &View,
) -> Vec<Violation> {
    let rules = &layout.rules;
    let words = decision.commands.iter().flat_map(|command| command.argv.iter().skip(1).flatten());
    let mut paths: Vec<_> = (call.path.iter().chain(words).take(MAX_WORDS))
        .map(|word| match word.strip_prefix("~/") {
            Some(rest) => normalize(&rules.home, rest),
            None => normalize(cwd, word),
        })
        .collect();
    paths.sort();
    paths.dedup();
    let is_masked =
        |path: &str| view.masks.iter().any(|mask| Path::new(path).starts_with(&mask.path));
    let is_unmounted = |path: &str| {
        let is_own = ["/proc", "/dev", CACHE_FOLDER].iter().any(|own| is_within(own, path));
        let leads_to_mount = layout.mounts.keys().any(|mount| is_within(path, mount));
        let real = crate::files::real_path(path);
        !is_own && !leads_to_mount && real.is_some_and(|real| !layout.shows(&real))
    };
    let violation = |path: &String| hidden(below(&rules.workspace, path).unwrap_or(path));
    paths.iter().filter(|path| is_masked(path) || is_unmounted(path)).map(violation).collect()
}
