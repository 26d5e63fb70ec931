//! Reads aren't supervised, so a read of something hidden is told from the words of the call.

use std::path::Path;

use shellvet_host::files::read_regular;
use shellvet_host::paths::{is_within, real_path};
use shellvet_host::protocol::Violation;
use shellvet_policy::paths::{below, expand_home, normalize};

use crate::git::config;
use crate::guard::wording;
use crate::plan::Plan;
use crate::wire::{Cover, View};

/// The hidden ones among the `paths` that a call which failed names.
pub fn among(paths: &[String], plan: &Plan, view: &View) -> Vec<Violation> {
    let masks = || view.masks.iter().filter(|mask| !matches!(mask.cover, Cover::Text(_)));
    let is_masked = |path: &str| masks().any(|mask| Path::new(path).starts_with(&mask.path));
    let is_unmounted = |path: &str| {
        let is_own =
            ["/proc", "/dev", &plan.terms.folders.cache].iter().any(|own| is_within(own, path))
                || plan.terms.folders.is_sessions(path.as_ref());
        let leads_to_mount = plan.layout.mounts.keys().any(|mount| is_within(path, mount));
        !is_own && !leads_to_mount && real_path(path).is_some_and(|real| !plan.layout.shows(&real))
    };
    // `~/.m2` is the private one, whatever the user has of that name.
    let is_private = |path: &str| {
        let rest = below(&plan.terms.bounds.home, path);
        rest.is_some_and(|rest| plan.cache.join("home").join(rest).exists())
    };
    let shown = |path| below(&plan.terms.bounds.workspace, path).unwrap_or(path);
    let hidden =
        paths.iter().filter(|path| is_masked(path) || (is_unmounted(path) && !is_private(path)));
    hidden.map(|path| wording::hidden(shown(path))).collect()
}

/// The remotes of the workspace's repository that are folders on this machine.
pub fn local_remotes(plan: &Plan) -> Vec<String> {
    let Some(repository) = &plan.repository else { return Vec::new() };
    let text = read_regular(Path::new(&repository.common).join("config"), config::MAX_BYTES);
    let settings = text.ok().and_then(|text| config::parse(&text)).unwrap_or_default();
    let urls =
        settings.iter().filter(|it| it.key.starts_with("remote.") && it.key.ends_with("url"));
    let paths = urls.map(|it| it.value.strip_prefix("file://").unwrap_or(&it.value));
    let home = &plan.terms.bounds.home;
    paths.map(|path| normalize(&repository.top, &expand_home(path, home))).collect()
}
