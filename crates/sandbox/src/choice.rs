//! Chooses the back end: bubblewrap wherever it works, and otherwise Landlock if that does.

use std::io;

use shellvet_host::paths::is_within;
use shellvet_host::protocol::BackendName;
use shellvet_host::setup::Setup;
use shellvet_host::state::State;
use shellvet_policy::Context;
use shellvet_policy::config::BackendChoice;
use shellvet_policy::paths::PathRules;

use crate::inside::check_landlock;
use crate::obstacles::Obstacles;
use crate::outside::try_bubblewrap;
use crate::plan::{Plan, toolchains};
use crate::roots_files::RootsFiles;
use crate::session_folder::OwnFolders;
use crate::site::Site;

impl Site {
    pub fn open(setup: &Setup) -> io::Result<Self> {
        let roots_files = RootsFiles::default();
        roots_files.find_ahead();
        let site = match setup.policy.config().sandbox.backend {
            BackendChoice::Landlock => Self::for_landlock(setup)?,
            BackendChoice::Bubblewrap => Self::for_deciding(setup)?,
            BackendChoice::Auto => match Self::for_deciding(setup)? {
                // Where neither works, bubblewrap gets to say why.
                site if suits_bubblewrap(&site) || check_landlock().is_err() => site,
                _ => Self::for_landlock(setup)?,
            },
        };
        Ok(Self { roots_files, ..site })
    }

    fn for_landlock(setup: &Setup) -> io::Result<Self> {
        let Context { workspace, home, .. } = &setup.context;
        let [workspace, home] = [workspace, home].map(|it| it.as_deref().unwrap_or("/nonexistent"));
        let rules = PathRules::new(&setup.policy.config().sandbox.filesystem, workspace, home);
        // The caches must not lie among the files whose changes are guarded and recorded.
        let is_apart = |path: &str| {
            let mut writable = rules.allow_write.iter().chain(&rules.ask_write);
            !is_within(workspace, path) && !writable.any(|it| it.covers(path))
        };
        let cache = State::open(workspace)?.cache();
        let cache = cache.to_str().is_some_and(is_apart).then_some(cache.as_path());
        Self::with(setup, BackendName::Landlock, OwnFolders::on_host(workspace, cache)?)
    }
}
fn suits_bubblewrap(site: &Site) -> bool {
    // Trying it takes as long as a whole command, so that is done only where there is a doubt.
    toolchains::on_path("bwrap").is_some()
        && (!Obstacles::read().has_any() || Plan::make(site).is_ok_and(|it| try_bubblewrap(&it)))
}
