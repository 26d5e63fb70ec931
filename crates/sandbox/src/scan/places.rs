//! What is hidden or protected because of where it is, rather than what it is called.

use std::env;
use std::path::{Path, PathBuf};

use shellvet_host::paths::Tracer;
use shellvet_host::setup::config_folder;
use shellvet_policy::paths::names::{HOME_CREDENTIALS, HOME_LAUNCHERS, SYSTEM_CREDENTIALS};
use shellvet_policy::paths::{PathPattern, PathRules, expand_home};

use crate::guard::Pins;
use crate::plan::Layout;
use crate::site::Site;

pub struct Places {
    /// Credentials and the runner's own files, wherever a mount would show them.
    pub hidden: Vec<String>,
    pub pins: Pins,
}

impl Places {
    pub fn find(site: &Site, layout: &Layout, allow_read: &[PathPattern]) -> Self {
        let home = Path::new(&site.home);
        let mut secret = credentials(home);
        secret.extend_from_slice(site.roots_files.get());
        secret.retain(|path| {
            path.to_str().is_some_and(|path| !PathRules::reopens(allow_read, path, path))
        });
        secret.extend([site.state.root.clone(), site.state.caches.clone()]);
        let values = site.credentials.iter().filter_map(|it| it.entry.value_file.as_ref());
        secret.extend(values.map(|path| expand_home(path, &site.home).into()));
        let hidden = spellings(secret, |path| layout.shows(path));

        let own = [config_folder(), site.policy_file.clone(), env::current_exe().ok()];
        let mut fixed: Vec<_> =
            own.into_iter().flatten().chain(hidden.iter().map(PathBuf::from)).collect();
        // Once `.git` is spoilt, git takes a folder with a `HEAD` for the repository, settings and all.
        fixed.extend(Some(Path::new(&site.workspace).join("HEAD")).filter(|head| !head.exists()));
        let launchers = HOME_LAUNCHERS.iter().map(|(name, _)| home.join(name)).collect();
        let [secrets, launchers] =
            [fixed, launchers].map(|it| spellings(it, |path| layout.is_writable(path)));
        Self { hidden, pins: Pins { secrets, launchers } }
    }
}

fn credentials(home: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> = SYSTEM_CREDENTIALS.iter().map(PathBuf::from).collect();
    paths.extend(HOME_CREDENTIALS.iter().map(|name| home.join(name)));
    if let Some(cargo) = env::var_os("CARGO_HOME").map(PathBuf::from) {
        paths.extend(["credentials", "credentials.toml"].map(|name| cargo.join(name)));
    }
    paths
}

/// Each path as written and where it leads, as far as either `matters`.
fn spellings(paths: Vec<PathBuf>, matters: impl Fn(&str) -> bool) -> Vec<String> {
    let mut tracer = Tracer::default();
    let both = paths.into_iter().flat_map(|path| [tracer.trace(&path).end, path]);
    let texts = both.filter_map(|path| path.into_os_string().into_string().ok());
    let mut kept: Vec<_> = texts.filter(|path| matters(path)).collect();
    kept.sort();
    kept.dedup();
    kept
}
