//! A session's named shells, and where in them a call starts.

use std::path::Path;

use shellvet_host::paths::{is_within, real_path};
use shellvet_host::protocol::{CheckParams, Failure, FailureCode, RunParams};
use shellvet_policy::{Call, Context, Mode, Policy};

use super::Session;
use crate::shell::Shell;

const MAX_SHELLS: usize = 100;
const MAX_NAME_BYTES: usize = 100;

/// What the host says of where a call runs.
#[derive(Clone, Debug, Default)]
pub struct Place {
    pub cwd: Option<String>,
    pub shell: Option<String>,
    pub mode: Option<Mode>,
}

impl From<&RunParams> for Place {
    fn from(params: &RunParams) -> Self {
        Self { cwd: params.cwd.clone(), shell: params.shell.clone(), mode: params.mode }
    }
}

impl From<&CheckParams> for Place {
    fn from(params: &CheckParams) -> Self {
        Self { cwd: params.cwd.clone(), shell: params.shell.clone(), mode: None }
    }
}

/// How a call starts.
#[derive(Clone, Default)]
pub struct Outset {
    pub cwd: String,
    /// The shell's name, and its state, if the call runs with that.
    pub shell: Option<(String, Shell)>,
    /// Where that is not as the shell was left.
    pub notices: Vec<String>,
}

impl Session {
    /// Makes the shell `name` start afresh.
    pub fn reset_shell(&self, name: &str) {
        self.current().shells.remove(name);
    }

    /// Also puts the folder and the shell's state into `context`.
    pub(super) fn outset(
        &self,
        place: &Place,
        call: &Call,
        policy: &Policy,
        context: &mut Context,
    ) -> Result<Outset, Failure> {
        let workspace = &self.0.site.workspace;
        let shell = place
            .shell
            .as_ref()
            .map(|name| self.shell(name).map(|shell| (name.clone(), shell)))
            .transpose()?;
        let mut outset = Outset { cwd: workspace.clone(), shell, notices: Vec::new() };
        let left_in = outset.shell.as_ref().and_then(|(_, shell)| shell.folder.clone());
        let folder_at = |path: &Path| {
            real_path(path).filter(|real| is_within(workspace, real) && Path::new(real).is_dir())
        };
        let credentials = &policy.config().sandbox.credentials;
        let is_trusted = call.dangerously_disable_sandbox
            || credentials
                .iter()
                .flat_map(|it| &it.command)
                .any(|it| policy.is_only(call, context, it));
        match (&place.cwd, left_in) {
            (Some(named), _) => {
                let missing = || {
                    FailureCode::BadRequest
                        .because(format!("cwd {named:?} is not a folder in the workspace"))
                };
                outset.cwd = folder_at(&Path::new(workspace).join(named)).ok_or_else(missing)?;
            }
            // The runner can't look at the sandbox's own folders.
            (_, Some(folder)) if !is_within(workspace, &folder) && !is_trusted => {
                outset.cwd = folder
            }
            (_, Some(folder)) => {
                outset.cwd =
                    Path::new(&folder).ancestors().find_map(folder_at).unwrap_or(outset.cwd);
                let notice = || {
                    format!("The call can't start in {folder}, so it started in {}.", outset.cwd)
                };
                outset.notices.extend((outset.cwd != folder).then(notice));
            }
            (None, None) => {}
        }
        if let Some((_, shell)) = outset.shell.take_if(|_| is_trusted || call.command.is_none()) {
            let notice = "A call that gets credentials or leaves the sandbox runs without the shell's variables and functions.";
            outset.notices.extend((is_trusted && !shell.is_plain()).then(|| notice.to_owned()));
        }
        context.cwd = Some(outset.cwd.clone());
        context.shell = outset.shell.as_ref().and_then(|(_, shell)| shell.for_decision(workspace));
        Ok(outset)
    }

    fn shell(&self, name: &str) -> Result<Shell, Failure> {
        let shells = &mut self.current().shells;
        if name.is_empty() || name.len() > MAX_NAME_BYTES {
            return Err(FailureCode::BadRequest
                .because(format!("a shell's name has 1 to {MAX_NAME_BYTES} bytes")));
        } else if shells.len() >= MAX_SHELLS && !shells.contains_key(name) {
            return Err(FailureCode::BadRequest
                .because(format!("there are {MAX_SHELLS} shells; reset one first")));
        }
        Ok(shells.entry(name.to_owned()).or_default().clone())
    }
}
