//! The flags that every deciding subcommand shares.

use std::path::PathBuf;

use shellvet_host::setup::{PolicySource, Setup, SetupError};
use shellvet_policy::Mode;

#[derive(clap::Args, serde::Serialize, serde::Deserialize)]
pub struct PolicyOptions {
    /// default, plan, auto, workspace or yolo [default: the policy's mode]
    #[arg(long)]
    pub mode: Option<Mode>,
    /// The policy file [default: $SHELLVET_POLICY, else the one in your config folder]
    #[arg(long, value_name = "FILE")]
    pub policy: Option<PathBuf>,
    /// The folder that the agent works in
    #[arg(long, value_name = "DIR", default_value = ".")]
    pub workspace: PathBuf,
}

impl PolicyOptions {
    pub fn source(&self) -> PolicySource {
        self.policy.clone().map_or(PolicySource::Discover, PolicySource::File)
    }

    /// Makes them mean the same in a process with another folder and environment. Returns the
    /// workspace without its symlinks.
    #[cfg(target_os = "linux")]
    pub fn anchor(&mut self) -> anyhow::Result<String> {
        use shellvet_host::paths::real_path;
        let real = real_path(&self.workspace).ok_or_else(|| {
            anyhow::anyhow!("can't use the workspace {}", self.workspace.display())
        })?;
        let typed = path_in("PWD").map(|folder| folder.join(&self.workspace));
        self.workspace = typed
            .filter(|it| it.is_absolute() && real_path(it).as_ref() == Some(&real))
            .unwrap_or(real.clone().into());
        self.policy = self
            .policy
            .take()
            .or_else(|| path_in("SHELLVET_POLICY"))
            .map(std::path::absolute)
            .transpose()?;
        Ok(real)
    }

    pub fn load(&self) -> Result<Setup, SetupError> {
        Setup::load(self.source(), &self.workspace, self.mode)
    }
}

/// The path in an environment variable, unless that is unset or empty.
pub fn path_in(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable).filter(|path| !path.is_empty()).map(PathBuf::from)
}
