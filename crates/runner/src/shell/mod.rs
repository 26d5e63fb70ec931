//! A named shell: what one call leaves for the next.
//!
//! No bash stays alive, because each call has its own grant. The state goes in and comes back
//! through a side file, as fields that end in NUL. The command can write anything there, so it is
//! kept as data, and the policy judges the next call by it.

mod restore;
mod saved;

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::path::Path;

use shellvet_host::paths::{is_within, real_path};
use shellvet_policy::ShellState;

pub use self::restore::Start;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Shell {
    /// Without symlinks. `None` for the workspace.
    pub folder: Option<String>,
    /// The exit status of its last call.
    pub status: u8,
    state: ShellState,
    exported_functions: BTreeSet<String>,
    /// `None` for the runner's own.
    umask: Option<String>,
    /// The folders of its `PATH` that a new shell lacks.
    added_folders: Vec<String>,
}

/// With more programs than this in the added folders, any name may be among them.
const MAX_ADDED_PROGRAMS: usize = 5000;

impl Shell {
    /// The state as a decision needs it, with the programs that `PATH` has gained by now.
    pub fn for_decision(&self, workspace: &str) -> Option<Box<ShellState>> {
        let added_programs = || {
            let mut names = BTreeSet::new();
            for folder in &self.added_folders {
                names.extend(programs_in(folder, workspace)?);
            }
            (names.len() <= MAX_ADDED_PROGRAMS).then_some(names)
        };
        let added_programs =
            self.state.variables.contains_key("PATH").then(added_programs).flatten();
        let state = ShellState { added_programs, ..self.state.clone() };
        (state != ShellState::default()).then(|| Box::new(state))
    }

    /// Whether a call would start as in a new shell, apart from its folder.
    pub fn is_plain(&self) -> bool {
        self.state == ShellState::default()
    }

    /// Takes over what a call has made of the state that it `started` with. A call that changed
    /// nothing leaves alone what a parallel one did.
    pub fn follow(&mut self, started: &Self, ended: Self) {
        self.status = ended.status;
        if *started != (Self { status: started.status, ..ended.clone() }) {
            *self = ended;
        }
    }
}

/// `None` where the runner doesn't see what a command does, as in the scratchpad.
fn programs_in(folder: &str, workspace: &str) -> Option<Vec<String>> {
    let real = real_path(folder).filter(|_| folder.starts_with('/'))?;
    let is_shared = |path: &str| [workspace, "/usr", "/opt"].iter().any(|it| is_within(it, path));
    (is_shared(folder) && is_shared(&real)).then_some(())?;
    let entries = fs::read_dir(Path::new(&real)).ok()?.take(MAX_ADDED_PROGRAMS + 1);
    entries
        .map(|entry| Some(OsStr::to_string_lossy(&entry.ok()?.file_name()).into_owned()))
        .collect()
}
