//! What a session is opened for.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;

use shellvet_host::protocol::BackendName;
use shellvet_host::setup::Setup;
use shellvet_host::state::State;
use shellvet_host::tools::{Machine, ToolSettings};
use shellvet_policy::config::SandboxConfig;
use shellvet_policy::credentials::Credential;

use crate::roots_files::RootsFiles;
use crate::session_folder::OwnFolders;

/// Each names trusted certificates, which are mounted too.
pub(crate) const CERTIFICATES: &[&str] = &[
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "NODE_EXTRA_CA_CERTS",
    "PIP_CERT",
    "REQUESTS_CA_BUNDLE",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
];

#[derive(Clone, Debug)]
pub struct Site {
    pub workspace: String,
    pub home: String,
    /// Symlinks on the way to those two, and where they lead.
    pub links: BTreeMap<String, String>,
    /// It also names the user's registries, and their logins.
    pub config: SandboxConfig,
    /// Those of `config`, with their presets spelt out.
    pub credentials: Vec<Credential>,
    pub tools: ToolSettings,
    pub policy_file: Option<PathBuf>,
    pub state: State,
    pub backend: BackendName,
    pub(crate) folders: OwnFolders,
    pub(crate) roots_files: RootsFiles,
}

impl Site {
    /// For work that runs no command, and so needn't find out which back end works.
    pub fn for_deciding(setup: &Setup) -> io::Result<Self> {
        Self::with(setup, BackendName::Bubblewrap, OwnFolders::mounted())
    }

    pub(crate) fn with(
        setup: &Setup,
        backend: BackendName,
        folders: OwnFolders,
    ) -> io::Result<Self> {
        let workspace = setup.context.workspace.clone().unwrap_or_default();
        let mut tools = ToolSettings::read(&Machine::of(setup), &folders.run);
        crate::plan::private_home::add_npm_prefix(&mut tools, &folders);
        let mut config = setup.policy.config().sandbox.clone();
        config.network.allowed_domains = setup.ceiling_with(&tools.hosts());
        for entry in tools.logins.iter().map(|login| login.entry()) {
            config.credentials.extend((!config.credentials.contains(&entry)).then_some(entry));
        }
        Ok(Self {
            credentials: config.all_credentials().map_err(io::Error::other)?,
            state: State::open(&workspace)?,
            workspace,
            home: setup.context.home.clone().unwrap_or("/nonexistent".to_owned()),
            links: setup.context.links.clone(),
            config,
            tools,
            policy_file: setup.file.clone(),
            backend,
            folders,
            roots_files: RootsFiles::default(),
        })
    }

    /// The variables in which a command gets a stand-in, and never the runner's value.
    pub fn proxied_variables(&self) -> impl Iterator<Item = &String> {
        self.credentials.iter().filter(|it| it.entry.host.is_some()).flat_map(|it| &it.entry.env)
    }

    /// The files and folders of certificates that the user's variables and settings trust.
    pub fn certificates(&self) -> impl Iterator<Item = PathBuf> {
        let in_variables = CERTIFICATES.iter().filter_map(std::env::var_os).map(PathBuf::from);
        let in_settings = self.tools.certificates.iter().filter(|it| it.is_file()).cloned();
        in_variables.chain(in_settings).filter(|path| path.is_absolute())
    }
}
