//! Chooses the back end: bubblewrap wherever it works, and otherwise Landlock if that does.

use shellvet_host::protocol::BackendName;
use shellvet_policy::config::BackendChoice;

use crate::inside::check_landlock;
use crate::obstacles::Obstacles;
use crate::outside::try_bubblewrap;
use crate::plan::{Plan, toolchains};
use crate::site::Site;

/// `site` is as it would be for bubblewrap. Where neither works, that one gets to say why.
pub fn choose(site: &Site) -> BackendName {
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
