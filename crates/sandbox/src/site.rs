//! What a session is opened for.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;

use shellvet_host::setup::Setup;
use shellvet_host::state::State;
use shellvet_host::tools::{Machine, ToolSettings};
use shellvet_policy::config::SandboxConfig;

use crate::wire::RUN_FOLDER;

#[derive(Clone, Debug)]
pub struct Site {
    pub workspace: String,
    pub home: String,
    /// Symlinks on the way to those two, and where they lead.
    pub links: BTreeMap<String, String>,
    /// Its ceiling names the user's registries.
    pub config: SandboxConfig,
    pub tools: ToolSettings,
    pub policy_file: Option<PathBuf>,
    pub state: State,
}

impl Site {
    pub fn open(setup: &Setup) -> io::Result<Self> {
        let workspace = setup.context.workspace.clone().unwrap_or_default();
        let mut tools = ToolSettings::read(&Machine::of(setup), RUN_FOLDER);
        crate::plan::private_home::add_npm_prefix(&mut tools);
        let mut config = setup.policy.config().sandbox.clone();
        config.network.allowed_domains = setup.ceiling_with(&tools.hosts());
        Ok(Self {
            state: State::open(&workspace)?,
            workspace,
            home: setup.context.home.clone().unwrap_or("/nonexistent".to_owned()),
            links: setup.context.links.clone(),
            config,
            tools,
            policy_file: setup.file.clone(),
        })
    }
}
