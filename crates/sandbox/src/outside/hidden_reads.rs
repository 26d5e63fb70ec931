//! Reads aren't supervised, so a read of something hidden is told from the words of the call.

use std::path::Path;

use shellvet_host::paths::{is_within, real_path};
use shellvet_host::protocol::Violation;
use shellvet_policy::paths::below;

use crate::guard::wording;
use crate::plan::Plan;
use crate::wire::{CACHE_FOLDER, Cover, View};

/// The hidden ones among the `paths` that a call which failed names.
pub fn among(paths: &[String], plan: &Plan, view: &View) -> Vec<Violation> {
    let masks = || view.masks.iter().filter(|mask| !matches!(mask.cover, Cover::Text(_)));
    let is_masked = |path: &str| masks().any(|mask| Path::new(path).starts_with(&mask.path));
    let is_unmounted = |path: &str| {
        let is_own = ["/proc", "/dev", CACHE_FOLDER].iter().any(|own| is_within(own, path));
        let leads_to_mount = plan.layout.mounts.keys().any(|mount| is_within(path, mount));
        !is_own && !leads_to_mount && real_path(path).is_some_and(|real| !plan.layout.shows(&real))
    };
    let shown = |path| below(&plan.terms.bounds.workspace, path).unwrap_or(path);
    let hidden = paths.iter().filter(|path| is_masked(path) || is_unmounted(path));
    hidden.map(|path| wording::hidden(shown(path))).collect()
}
