//! Which of the host's folders a session sees: the plan that the keeper carries out.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use shellvet_policy::config::SandboxConfig;
use shellvet_policy::hosts::Scope;
use shellvet_policy::paths::{PathPattern, PathRules};

use super::{environment, toolchains};
use crate::files::{is_within, real_path, trace};
use crate::git::folders::{Repository, top_of};
use crate::git::objects::Git;
use crate::setup::Setup;
use crate::state::State;
use crate::wire::{CACHE_FOLDER, Entry, LAYERS, RUN_FOLDER, Root, Rules};

const SYSTEM_FOLDERS: &[&str] = &[
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/libx32",
    "/etc",
    "/opt",
    "/sys",
    "/nix/store",
    "/gnu/store",
];
/// The sandbox has its own of each.
const NEVER_WHOLE: &[&str] =
    &["/", "/proc", "/dev", "/dev/shm", "/run", "/tmp", "/var", "/var/cache"];
/// What a session is opened for.
#[derive(Clone, Debug)]
pub struct Site {
    pub workspace: String,
    pub home: Option<String>,
    /// Symlinks on the way to those two, and where they lead.
    pub links: BTreeMap<String, String>,
    pub config: SandboxConfig,
    pub policy_file: Option<PathBuf>,
    pub state: State,
}

impl Site {
    pub fn open(setup: &Setup) -> io::Result<Self> {
        let workspace = setup.context.workspace.clone().unwrap_or_default();
        Ok(Self {
            state: State::open(&workspace)?,
            workspace,
            home: setup.context.home.clone(),
            links: setup.context.links.clone(),
            config: setup.policy.config().sandbox.clone(),
            policy_file: setup.file.clone(),
        })
    }
}

#[derive(Debug)]
pub struct Layout {
    pub rules: Rules,
    /// Each path is mounted at itself, parents first; `true` if a grant can make it writable.
    pub mounts: BTreeMap<String, bool>,
    /// Hidden folders inside those mounts.
    blanks: Vec<String>,
    /// Symlinks on the way to a mount, with their targets.
    pub links: BTreeMap<PathBuf, PathBuf>,
    /// The user's own folders, in which files to hide can appear at any time.
    pub searched: Vec<String>,
    pub repository: Option<Repository>,
    /// What each path led to when this was planned.
    seen: Vec<(PathBuf, Option<(u64, u64)>)>,
}

impl Layout {
    /// The first half of a plan, which is enough to find programs that no command can change.
    pub fn of_writable(site: &Site) -> io::Result<Self> {
        let Site { workspace, config, .. } = site;
        if !Path::new(workspace).is_dir() {
            return Err(io::Error::other(format!("the workspace {workspace} is not a folder")));
        } else if workspace != "/tmp" && NEVER_WHOLE.contains(&workspace.as_str()) {
            return Err(io::Error::other(format!("the workspace can't be {workspace}")));
        }
        let home = site.home.as_deref().unwrap_or("/nonexistent").to_owned();
        let patterns = PathRules::new(&config.filesystem, workspace, &home);
        let loopback = config
            .network
            .allowed_domains
            .iter()
            .filter(|host| host.scope() == Some(Scope::Loopback));
        let mut layout = Self {
            rules: Rules {
                workspace: workspace.clone(),
                home: home.clone(),
                scratchpad: "/tmp".to_owned(),
                writable: Vec::new(),
                root: Vec::new(),
                filesystem: config.filesystem.clone(),
                limits: config.limits,
                host_ports: loopback.map(|host| host.port()).collect(),
                exposed_ports: config.network.expose_ports.clone(),
                git: None,
                ledger: site.state.ledger(),
            },
            mounts: BTreeMap::new(),
            blanks: Vec::new(),
            links: site.links.iter().map(|(link, to)| (link.into(), to.into())).collect(),
            searched: Vec::new(),
            repository: None,
            seen: Vec::new(),
        };

        layout.add_own(workspace.as_ref(), true);
        for path in matches_outside(workspace, &patterns.allow_write) {
            layout.add_own(&path, true);
        }
        layout.rules.git = layout.find_program("git");
        layout.repository = layout.find_repository();
        if let Some(repository) = layout.repository.clone() {
            layout.add_own(repository.common.as_ref(), true);
        }
        Ok(layout)
    }

    /// Completes the plan.
    pub fn with_readable(mut self, site: &Site) -> Self {
        let home = self.rules.home.clone();
        let patterns = PathRules::new(&site.config.filesystem, &site.workspace, &home);
        for path in matches_outside(&site.workspace, &patterns.allow_read) {
            self.add_own(&path, false);
        }
        let is_home_shown = self.shows(&home);
        // Git would take the files that it can't see for deleted.
        if let Some(repository) = self.repository.clone() {
            self.add_own(repository.top.as_ref(), false);
        }
        let others = toolchains::folders(home.as_ref(), |path| self.is_out_of_reach(path));
        let others: BTreeSet<_> = others.into_iter().chain(environment::certificates()).collect();
        for path in SYSTEM_FOLDERS.iter().map(PathBuf::from).chain(others) {
            self.add(&path, false);
        }
        if !is_home_shown && self.shows(&home) && is_private_home(&home) {
            self.blanks.push(home);
        }
        self.settle();
        self.rules.root = self.root(&site.state);
        self
    }

    /// Whether every mount is still what its path leads to.
    pub fn is_current(&self) -> bool {
        self.seen.iter().all(|(path, then)| identity(path) == *then)
    }

    pub fn shows(&self, path: &str) -> bool {
        let nearest = Path::new(path).ancestors().filter_map(Path::to_str).find_map(|folder| {
            let is_blank = || self.blanks.iter().any(|blank| blank == folder).then_some(false);
            self.mounts.contains_key(folder).then_some(true).or_else(is_blank)
        });
        nearest == Some(true)
    }

    pub fn is_writable(&self, path: &str) -> bool {
        let mut folders = Path::new(path).ancestors().filter_map(Path::to_str);
        folders.any(|folder| self.mounts.get(folder) == Some(&true))
    }

    /// A program on `PATH` that no command can have put there.
    pub fn find_program(&self, name: &str) -> Option<String> {
        toolchains::search_path().into_iter().find_map(|folder| {
            let path = folder.join(name);
            fs::metadata(&path)
                .ok()
                .filter(|found| found.is_file() && found.mode() & 0o111 != 0)?;
            self.is_out_of_reach(&path).then(|| real_path(path))?
        })
    }

    /// No command can change `path`, or where it leads.
    fn is_out_of_reach(&self, path: &Path) -> bool {
        let (real, links) = trace(path);
        !links
            .iter()
            .map(|(link, _)| link)
            .chain([&real])
            .any(|it| self.is_writable(&it.to_string_lossy()))
    }

    /// The repository that the workspace is part of, rather than merely lies in.
    fn find_repository(&self) -> Option<Repository> {
        let (workspace, home) = (Path::new(&self.rules.workspace), Path::new(&self.rules.home));
        let top = top_of(workspace)?;
        if top != workspace {
            // Anybody can put a `.git` in a shared folder, so git too goes by who owns it.
            let owner = workspace.metadata().ok()?.uid();
            let is_owned = |path: &Path| path.symlink_metadata().is_ok_and(|it| it.uid() == owner);
            let is_shared = NEVER_WHOLE.iter().chain(&["/var/tmp"]).any(|it| top == Path::new(it));
            (is_owned(top) && is_owned(&top.join(".git")) && !is_shared).then_some(())?;
            let git = Git { program: self.rules.git.as_ref()?, top };
            // The git folder of a home that is itself a repository would show all of home.
            (top != home && !git.ignores(workspace.strip_prefix(top).ok()?)).then_some(())?;
        }
        Repository::at(top)
    }

    fn add_own(&mut self, path: &Path, writable: bool) {
        if ["/", "/var", "/var/cache"].map(Path::new).contains(&path) {
            let entries =
                fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path());
            for entry in entries.filter(|entry| !entry.is_symlink() && entry != Path::new("/tmp")) {
                self.add_own(&entry, writable);
            }
        } else if path == Path::new("/tmp") {
            self.rules.scratchpad = "/run/scratchpad".to_owned();
            self.mounts.entry("/tmp".to_owned()).or_insert(writable);
            self.searched.push("/tmp".to_owned());
        } else if let Some(real) = self.add(path, writable) {
            self.searched.extend((!SYSTEM_FOLDERS.contains(&real.as_str())).then_some(real));
        }
    }

    fn add(&mut self, path: &Path, writable: bool) -> Option<String> {
        let (real, links) = trace(path);
        // A command may have made such a link, to choose what the next sandbox shows.
        if links.iter().any(|(link, _)| self.is_writable(&link.to_string_lossy())) {
            return None;
        }
        let real = real.into_os_string().into_string().ok()?;
        if self.is_writable(&real) || NEVER_WHOLE.contains(&real.as_str()) {
            self.links.extend(links);
            return None;
        }
        let found = identity(path);
        self.seen.push((path.to_owned(), found));
        found?;
        self.links.extend(links);
        self.mounts.entry(real.clone()).or_insert(writable);
        Some(real)
    }

    /// Drops what another mount already gives, and lists what is writable.
    fn settle(&mut self) {
        for (path, writable) in std::mem::take(&mut self.mounts) {
            if !self.is_writable(&path) && (writable || !self.shows(&path)) {
                self.mounts.insert(path, writable);
            }
        }
        let links = std::mem::take(&mut self.links).into_iter();
        self.links = links.filter(|(link, _)| !self.shows(&link.to_string_lossy())).collect();

        let git_folder = self.repository.as_ref().map(|repository| &repository.common);
        for (path, _) in self.mounts.iter().filter(|(_, writable)| **writable) {
            let is_git_folder = Some(path) == git_folder || path.ends_with("/.git");
            self.rules.writable.push(Root { path: path.clone(), is_git_folder });
        }
        // The workspace comes first, in case another root holds it.
        self.rules.writable.retain(|root| root.path != self.rules.workspace);
        self.rules
            .writable
            .insert(0, Root { path: self.rules.workspace.clone(), is_git_folder: false });
        self.searched.retain(|path| Some(path) != git_folder);
    }

    fn root(&self, state: &State) -> Vec<(OsString, Entry)> {
        let Rules { home, scratchpad, .. } = &self.rules;
        let host = |source: &OsStr, writable| Entry::Host { source: source.into(), writable };
        let mut root = vec![
            (RUN_FOLDER.into(), host(state.work().as_ref(), true)),
            (CACHE_FOLDER.into(), host(state.cache().as_ref(), true)),
        ];
        if !state.layers.starts_with(state.work()) {
            root.push((
                Path::new(RUN_FOLDER).join(LAYERS).into(),
                host(state.layers.as_ref(), true),
            ));
        }
        root.extend(self.blanks.iter().map(|path| (path.into(), Entry::Blank)));
        let mounts = self.mounts.iter();
        root.extend(mounts.map(|(path, &writable)| (path.into(), host(path.as_ref(), writable))));
        root.sort_by(|a: &(OsString, _), b| a.0.cmp(&b.0));
        root.extend(self.links.iter().map(|(link, to)| (link.into(), Entry::Link(to.into()))));
        root.extend((!self.shows(home)).then(|| (home.into(), Entry::Folder)));
        root.push((scratchpad.into(), Entry::Folder));
        if !root.iter().any(|(path, _)| Path::new(path).starts_with("/var/tmp")) {
            root.push(("/var/tmp".into(), Entry::Link(scratchpad.into())));
        }
        root
    }
}

/// Service accounts have homes such as /usr/sbin, which hold nothing of theirs.
fn is_private_home(home: &str) -> bool {
    Path::new(home).is_dir() && !SYSTEM_FOLDERS.contains(&home) && !home.ends_with("bin")
}

fn identity(path: &Path) -> Option<(u64, u64)> {
    fs::metadata(path).ok().map(|found| (found.dev(), found.ino()))
}

fn matches_outside(workspace: &str, patterns: &[PathPattern]) -> Vec<PathBuf> {
    patterns.iter().filter(|it| !is_within(workspace, it.base())).flat_map(matches).collect()
}

/// The paths that `pattern` names now.
fn matches(pattern: &PathPattern) -> Vec<PathBuf> {
    if pattern.is_plain() {
        return vec![pattern.base().into()];
    }
    let (mut found, mut folders) = (Vec::new(), vec![(PathBuf::from(pattern.base()), 1)]);
    while let Some((folder, depth)) = folders.pop() {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let path = entry.path();
            if path.to_str().is_some_and(|path| pattern.covers(path)) {
                found.push(path);
            } else if pattern.depth().is_none_or(|most| depth < most)
                && entry.file_type().is_ok_and(|kind| kind.is_dir())
            {
                folders.push((path, depth + 1));
            }
        }
    }
    found
}
