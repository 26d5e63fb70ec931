//! Whose a file is, where that decides whether anybody can approve a change to it.

use std::path::Path;

use shellvet_history::Node;
use shellvet_policy::Owner;
use shellvet_policy::paths::names::{self, Hide, Kind};
use shellvet_policy::paths::{below, folder_beside};

use crate::plan::new_folders::{is_unmade, made_beside};
use crate::site::Site;
use crate::wire::View;

/// As far as can be told without a session.
pub fn owner(site: &Site, path: &str) -> Option<Owner> {
    owner_in(site, None, path)
}

/// `view` is the latest, if the files have been scanned.
pub(super) fn owner_in(site: &Site, view: Option<&View>, path: &str) -> Option<Owner> {
    let node = || Node::at(rustix::fs::CWD, path.as_ref()).ok().flatten();
    if folder_beside(&site.workspace, &site.home, path) == Some(path) {
        let is_agents = || made_beside(site).iter().any(|made| made == path);
        return node()
            .filter(|_| !is_unmade(path))
            .map(|_| if is_agents() { Owner::Agent } else { Owner::User });
    }
    let guarded = names::hidden(below(&site.workspace, path).unwrap_or(path))?;
    let node = node()?;
    let is_hidden = || match view {
        Some(view) => view.masks.iter().any(|mask| Path::new(path) == mask.path),
        None => guarded.hide != Some(Hide::Logins),
    };
    let is_python_environment = node.is_folder() && path.ends_with("/.env");
    if is_python_environment || view.is_some_and(|view| view.own_secrets.contains(&node.id)) {
        return Some(Owner::Agent);
    }
    (guarded.kind == Kind::Secret || is_hidden()).then_some(Owner::User)
}
