//! Puts the edits of the host's own file tools in the history.
//!
//! One event comes before the tool and another after it, so the file is copied at the first and
//! compared at the second.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use shellvet_history::{Earlier, History, Origin};
use shellvet_host::paths::trace;
use shellvet_host::setup::Setup;
use shellvet_host::state::{State, key_of};
use shellvet_policy::paths::expand_home;

use super::event::Request;
use super::log::audit;
use super::shelf::Shelf;
use super::with_sandbox::is_edit;

const FORMAT: u32 = 1;

/// Call it before the tool runs.
pub fn keep(setup: &Setup, state: &Path, session: &str, request: &Request) -> anyhow::Result<()> {
    let shelf = Shelf::in_state(state);
    for (id, path) in edited(setup, session, request) {
        let earlier = Earlier::at(&path)?;
        shelf.put(&id, "earlier", &(FORMAT, &earlier))?;
        if earlier.has_content() {
            io::copy(&mut File::open(&path)?, &mut File::create(shelf.path(&id, "content"))?)?;
        }
    }
    Ok(())
}

/// Call it after the tool has run.
pub fn record(setup: &Setup, state: &Path, session: &str, request: &Request) -> anyhow::Result<()> {
    let (shelf, mut files) = (Shelf::in_state(state), Vec::new());
    for (id, _) in edited(setup, session, request) {
        if let Some((FORMAT, earlier)) = shelf.get::<(u32, Earlier)>(&id, "earlier") {
            files.push((earlier, File::open(shelf.path(&id, "content")).ok()));
        }
        for kind in ["earlier", "content"] {
            let _ = fs::remove_file(shelf.path(&id, kind));
        }
    }
    let (Some(workspace), Some(first)) = (&setup.context.workspace, request.calls.first()) else {
        return Ok(());
    };
    if !files.is_empty() {
        let paths = request.calls.iter().filter_map(|call| call.path.as_deref());
        let names: Vec<_> =
            paths.map(|it| shellvet_policy::paths::below(workspace, it).unwrap_or(it)).collect();
        let command =
            audit(setup, state, session).redact(&format!("{} {}", first.tool, names.join(" ")));
        let history = History::open(
            &State::open(workspace)?,
            workspace,
            setup.policy.config().sandbox.history,
        )?;
        history.record_edits(
            Origin { command, session: session.to_owned(), runner: std::process::id() },
            files,
        )?;
        if history.needs_pruning() {
            history.prune()?;
        }
    }
    Ok(())
}

/// The files in the workspace that the request changes, each with its id on the shelf.
fn edited(setup: &Setup, session: &str, request: &Request) -> Vec<(String, PathBuf)> {
    let context = &setup.context;
    let [workspace, cwd, home] =
        [&context.workspace, &context.cwd, &context.home].map(|it| it.as_deref().unwrap_or("/"));
    let calls = request
        .calls
        .iter()
        .filter(|call| is_edit(call) && setup.policy.config().sandbox.history.enabled);
    let paths = calls
        .filter_map(|call| call.path.as_ref())
        .map(|path| trace(&Path::new(cwd).join(&*expand_home(path, home))).end);
    let inside = paths.filter(|path| path.starts_with(workspace));
    inside.map(|path| (key_of(&format!("{session} {}", path.display())), path)).collect()
}
