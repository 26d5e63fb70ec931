//! Finds the workspace, home and policy files: everything that a decision needs from the machine.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use shellvet_policy::hosts::HostPattern;
use shellvet_policy::{Config, ConfigError, Context, Mode, Policy};

use crate::paths::{real_path, trace};

/// A policy file may be this large.
const MAX_POLICY_BYTES: u64 = 8 << 20;

/// Why a workspace or its policy can't be used.
#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    #[error("can't read the policy {}: {cause}", path.display())]
    Read { path: PathBuf, cause: io::Error },
    #[error("{}: {cause}", path.display())]
    Policy { path: PathBuf, cause: ConfigError },
    #[error("can't use the workspace {}: {cause}", path.display())]
    Workspace { path: PathBuf, cause: io::Error },
    #[error("can't use the home folder {}: its path is not UTF-8", .0.display())]
    Home(PathBuf),
}

/// Where the user's policy comes from.
#[derive(Clone, Debug, Default)]
pub enum PolicySource {
    /// `SHELLVET_POLICY`, else the user's config folder, else the built-in policy.
    #[default]
    Discover,
    File(PathBuf),
    Inline(Box<Config>),
}

/// A policy and the context in which it decides.
#[derive(Debug)]
pub struct Setup {
    pub policy: Policy,
    /// Its mode and workspace are set; `sandboxed` is false.
    pub context: Context,
    /// The user's policy file, which commands must not change.
    pub file: Option<PathBuf>,
    /// The user's `allowedDomains`, and the workspace's.
    ceilings: (Vec<HostPattern>, Option<Vec<HostPattern>>),
}

impl Setup {
    /// Loads the user's policy, tightened by the workspace's own `shellvet.toml`.
    pub fn load(
        source: PolicySource,
        workspace: &Path,
        mode: Option<Mode>,
    ) -> Result<Self, SetupError> {
        let named = as_typed(workspace);
        let workspace = resolve_workspace(workspace)
            .map_err(|cause| SetupError::Workspace { path: workspace.to_owned(), cause })?;
        let (path, config) = match source {
            PolicySource::Inline(config) => (PathBuf::from("policy"), *config),
            PolicySource::File(path) => (path.clone(), read_config(&path)?),
            PolicySource::Discover => {
                match env::var_os("SHELLVET_POLICY").filter(|path| !path.is_empty()) {
                    Some(path) => (PathBuf::from(&path), read_config(path.as_ref())?),
                    None => discover()?,
                }
            }
        };
        let file = path.is_file().then(|| std::path::absolute(&path).ok()).flatten();
        let mut policy = Policy::new(config).map_err(|cause| SetupError::Policy { path, cause })?;
        let path = Path::new(&workspace).join("shellvet.toml");
        let mut ceilings = (policy.config().sandbox.network.allowed_domains.clone(), None);
        if let Some(own) = read_optional_config(&path)? {
            ceilings.1 = Some(own.sandbox.network.allowed_domains.clone());
            // Checked alone first, so that an error names its place in this file.
            policy = Policy::new(own.clone())
                .and_then(|_| Policy::new(policy.config().clone().tightened_by(own)))
                .map_err(|cause| SetupError::Policy { path, cause })?;
        }
        let home = home()?;
        let context = Context {
            mode: Some(mode.or(policy.config().mode).unwrap_or_default()),
            links: links_on_the_way([Some(&*named), home.as_deref().map(Path::new)], &workspace),
            workspace: Some(workspace),
            cwd: None,
            home: home.map(|home| real_path(&home).unwrap_or(home)),
            ..Context::default()
        };
        Ok(Self { policy, context, file, ceilings })
    }

    /// `allowedDomains`, as if the user had written `registries` beside a `*` there.
    pub fn ceiling_with(&self, registries: &[HostPattern]) -> Vec<HostPattern> {
        let (mut ceiling, workspace) = self.ceilings.clone();
        let is_open = ceiling.contains(&HostPattern::ANY);
        for host in registries {
            if is_open && !ceiling.iter().any(|entry| entry.spells_out(host)) {
                ceiling.push(host.clone());
            }
        }
        workspace.map(|wanted| HostPattern::narrow(&ceiling, &wanted)).unwrap_or(ceiling)
    }
}

/// `path` as the user's shell would show it, which may be through a symlink.
fn as_typed(path: &Path) -> PathBuf {
    env::var_os("PWD").map(PathBuf::from).unwrap_or_default().join(path)
}

/// Other names of the folders above `paths`. One in the workspace could change at any time.
fn links_on_the_way(paths: [Option<&Path>; 2], workspace: &str) -> BTreeMap<String, String> {
    let links =
        paths.into_iter().flatten().filter(|it| it.is_absolute()).flat_map(|it| trace(it).links);
    links
        .filter(|(link, _)| !link.starts_with(workspace))
        .filter_map(|(link, _)| Some((link.to_str()?.to_owned(), real_path(&link)?)))
        .collect()
}

fn home() -> Result<Option<String>, SetupError> {
    let home = env::home_dir().filter(|home| home.is_absolute());
    let text = home.map(|home| home.into_os_string().into_string()).transpose();
    text.map_err(|home| SetupError::Home(home.into()))
}

/// The user's config folder for shellvet.
pub fn config_folder() -> Option<PathBuf> {
    let base = env::var_os("XDG_CONFIG_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    Some(base.or_else(|| Some(env::home_dir()?.join(".config")))?.join("shellvet"))
}

/// Where the user's policy is looked for, in order.
pub fn usual_policy_files() -> Option<[PathBuf; 2]> {
    config_folder().map(|folder| ["policy.toml", "policy.json"].map(|name| folder.join(name)))
}

/// A folder that doesn't exist keeps its name, so that `check` can decide for another machine.
fn resolve_workspace(path: &Path) -> io::Result<String> {
    let resolved = match fs::canonicalize(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => std::path::absolute(path)?,
        resolved => resolved?,
    };
    resolved.into_os_string().into_string().map_err(|_| io::Error::other("its path is not UTF-8"))
}

fn discover() -> Result<(PathBuf, Config), SetupError> {
    for path in usual_policy_files().into_iter().flatten() {
        if let Some(config) = read_optional_config(&path)? {
            return Ok((path, config));
        }
    }
    Ok(Default::default())
}

fn read_optional_config(path: &Path) -> Result<Option<Config>, SetupError> {
    match read_config(path) {
        Err(SetupError::Read { cause, .. }) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
        read => read.map(Some),
    }
}

/// Whether a policy file is JSON. Under any other name it is TOML.
pub fn is_json(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"))
}

/// Reads a policy file.
pub fn read_config(path: &Path) -> Result<Config, SetupError> {
    let text =
        read_text(path).map_err(|cause| SetupError::Read { path: path.to_owned(), cause })?;
    let config = if is_json(path) { Config::from_json(&text) } else { Config::from_toml(&text) };
    config.map_err(|cause| SetupError::Policy { path: path.to_owned(), cause })
}

/// Reads a settings file of at most 8 MiB.
pub fn read_text(path: &Path) -> io::Result<String> {
    // A workspace's file may be a pipe or a link to a device, which would never end.
    let metadata = fs::metadata(path)?;
    if !metadata.is_file() {
        Err(io::Error::other("it is not a regular file"))
    } else if metadata.len() > MAX_POLICY_BYTES {
        Err(io::Error::other("it is larger than 8 MiB"))
    } else {
        fs::read_to_string(path)
    }
}
