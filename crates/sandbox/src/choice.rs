//! Chooses the back end: bubblewrap wherever it works, and otherwise Landlock if that does.

use std::io;

use shellvet_host::protocol::BackendName;
use shellvet_host::setup::Setup;
use shellvet_policy::config::BackendChoice;

use crate::inside::check_landlock;
use crate::obstacles::Obstacles;
use crate::outside::try_bubblewrap;
use crate::plan::{Plan, toolchains};
use crate::session_folder::OwnFolders;
use crate::site::Site;

impl Site {
    pub fn open(setup: &Setup) -> io::Result<Self> {
        let site = Self::for_deciding(setup)?;
        match choose(&site) {
            BackendName::Bubblewrap => Ok(site),
            BackendName::Landlock => {
                let folders = OwnFolders::on_host(&site.workspace, site.cache_apart().as_deref())?;
                Self::with(setup, BackendName::Landlock, folders)
            }
        }
    }
}

/// `site` is as it would be for bubblewrap. Where neither works, that one gets to say why.
fn choose(site: &Site) -> BackendName {
    // Trying it takes as long as a whole command, so that is done only where there is a doubt.
    let bubblewrap_works = || {
        toolchains::on_path("bwrap").is_some()
            && (!Obstacles::read().has_any()
                || Plan::make(site).is_ok_and(|plan| try_bubblewrap(&plan)))
    };
    match site.config.backend {
        BackendChoice::Landlock => BackendName::Landlock,
        BackendChoice::Auto if !bubblewrap_works() && check_landlock().is_ok() => {
            BackendName::Landlock
        }
        BackendChoice::Auto | BackendChoice::Bubblewrap => BackendName::Bubblewrap,
    }
}
