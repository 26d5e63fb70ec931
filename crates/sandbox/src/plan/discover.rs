//! Looks at the machine for what a session should see.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use shellvet_history::{FileId, Node, Settings};
use shellvet_host::files::make_private;
use shellvet_host::paths::{is_within, real_path, trace};
use shellvet_policy::hosts::Scope;
use shellvet_policy::paths::{PathPattern, PathRules, expand_home, normalize};

use super::layout::{Layout, NEVER_WHOLE};
use super::{devices, editors, lookups, new_folders, private_home, toolchains};
use crate::git::folders::{Repository, top_of};
use crate::git::objects::Git;
use crate::guard::{Bounds, WritableFolder};
use crate::layer::layers_folder;
use crate::site::Site;
use crate::wire::{CACHE_FOLDER, Mount, RUN_FOLDER, Terms};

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

/// A path, and the device and inode that it led to.
type Sighting = (PathBuf, Option<(u64, u64)>);

#[derive(Debug)]
pub struct Plan {
    pub terms: Terms,
    pub layout: Layout,
    /// The user's own folders, in which files to hide can appear at any time.
    pub searched: Vec<String>,
    pub repository: Option<Repository>,
    pub git: Option<String>,
    pub layers: PathBuf,
    pub cache: PathBuf,
    sightings: Vec<Sighting>,
    layers_sighting: Sighting,
}

#[derive(Default)]
struct Finder {
    layout: Layout,
    searched: Vec<String>,
    sightings: Vec<Sighting>,
}

impl Plan {
    pub fn make(site: &Site) -> io::Result<Self> {
        let Site { workspace, home, config, state, .. } = site;
        if !Path::new(workspace).is_dir() {
            return Err(io::Error::other(format!("the workspace {workspace} is not a folder")));
        } else if workspace != "/tmp" && NEVER_WHOLE.contains(&workspace.as_str()) {
            return Err(io::Error::other(format!("the workspace can't be {workspace}")));
        }
        let (cache, layers) = match site.folders.session {
            Some(_) => (site.folders.cache.clone().into(), state.own()),
            None => (state.cache(), layers_folder(state)),
        };
        state
            .make_own()
            .and_then(|()| make_private(&cache))
            .and_then(|()| make_private(&layers))?;

        let patterns = PathRules::new(&config.filesystem, workspace, home);
        let mut finder = Finder { sightings: vec![sight(&cache)], ..Finder::default() };
        finder.layout.links.extend(site.links.iter().map(|(link, to)| (link.into(), to.into())));
        // What is writable comes first: nothing else may be found through it.
        for path in
            [workspace.into()].into_iter().chain(matches_outside(workspace, &patterns.allow_write))
        {
            finder.add_own(&path, true);
        }
        let git = find_program(&finder.layout, "git");
        let repository = find_repository(site, git.as_deref());
        repository.iter().for_each(|it| finder.add_own(it.common.as_ref(), true));
        let askable = finder.add_askable(site, &patterns);
        let host_sockets = finder.add_sockets(site);
        finder.add_readable(site, &patterns, repository.as_ref());

        let Finder { layout, mut searched, sightings } = finder;
        let git_folder = repository.as_ref().map(|repository| &repository.common);
        searched.retain(|path| Some(path) != git_folder);
        let others =
            layout.mounts.iter().filter(|(path, writable)| **writable && *path != workspace);
        // The workspace comes first, in case another folder holds it.
        let roots: Vec<_> =
            [workspace].into_iter().chain(others.map(|(path, _)| path)).cloned().collect();
        let folder = |path: &String| WritableFolder {
            path: path.clone(),
            needs_approval: askable.contains(path),
            is_git_folder: path != workspace
                && (Some(path) == git_folder || path.ends_with("/.git")),
        };
        let (writable, filesystem) =
            (roots.iter().map(folder).collect(), config.filesystem.clone());
        let scratchpad =
            if layout.mounts.contains_key("/tmp") { "/run/scratchpad" } else { "/tmp" };
        let scratchpad = &site.folders.scratchpad().unwrap_or(scratchpad.to_owned());
        let own = [(RUN_FOLDER, &layers), (CACHE_FOLDER, &cache)].map(|(path, source)| {
            (path.into(), Mount::Host { source: source.into(), writable: true })
        });
        let links = site.tools.links.iter().filter_map(|(link, to)| {
            let mut places = Path::new(workspace).ancestors().map(|folder| folder.join(link));
            let place = places.find(|place| !layout.shows(&place.to_string_lossy()))?;
            Some((place.into(), Mount::Link(to.into())))
        });
        let named = config.devices.iter().flat_map(|it| matches(&PathPattern::new(it, "/", home)));
        let devices = devices::among(named.collect()).into_iter();
        let devices = devices.map(|path| (path.into(), Mount::Device));
        let own = own.into_iter().chain(links).chain(devices).chain(lookups::files(&layout));
        let own = own.chain(editors::wrappers(&site.folders.wrappers)).collect();
        let domains = config.network.allowed_domains.iter();
        let terms = Terms {
            bounds: Bounds {
                workspace: workspace.clone(),
                home: home.clone(),
                writable,
                filesystem,
            },
            scratchpad: scratchpad.to_owned(),
            folders: site.folders.clone(),
            carried: private_home::carried(&site.tools, &site.folders),
            root: layout.root(own, home, scratchpad),
            limits: config.limits,
            host_ports: domains
                .filter(|it| it.scope() == Some(Scope::Loopback))
                .map(|it| it.port())
                .collect(),
            exposed_ports: config.network.expose_ports.clone(),
            host_sockets,
            state_folder: state.root.clone().into(),
            history: Settings { roots, ..Settings::new(state, workspace, config.history) },
        };
        if private_home::is_used(&terms) {
            // A command may have put something in the way, which spoils only its own home.
            let _ = private_home::furnish(&cache, &terms, &layout);
        }
        let layers_sighting = sight(&layers);
        Ok(Self {
            terms,
            layout,
            searched,
            repository,
            git,
            layers,
            cache,
            sightings,
            layers_sighting,
        })
    }

    /// Whether every mount is still what its path leads to. Only a preview needs the layers.
    pub fn is_current(&self, for_preview: bool) -> bool {
        let mut sightings =
            self.sightings.iter().chain(for_preview.then_some(&self.layers_sighting));
        sightings.all(|then| sight(&then.0) == *then)
    }

    pub fn has_writable(&self, folder: &str) -> bool {
        self.terms.bounds.writable.iter().any(|it| it.path == folder)
    }

    /// A program on `PATH` that no command can have put there.
    pub fn find_program(&self, name: &str) -> Option<String> {
        find_program(&self.layout, name)
    }
}

impl Finder {
    /// Returns the mounts that are writable only for a call that is approved for them.
    fn add_askable(&mut self, site: &Site, patterns: &PathRules) -> Vec<String> {
        let granted: Vec<_> = self.layout.mounts.keys().cloned().collect();
        let made = new_folders::made_beside(site).into_iter().map(PathBuf::from);
        for path in matches_outside(&site.workspace, &patterns.ask_write).into_iter().chain(made) {
            // Sealing such a folder would seal what is granted inside it.
            let end = trace(&path).end;
            if !granted.iter().any(|inner| Path::new(inner).starts_with(&end)) {
                self.add_own(&path, true);
            }
        }
        self.layout.mounts.keys().filter(|path| !granted.contains(path)).cloned().collect()
    }

    /// Returns the files of the sockets that the policy names, as far as they exist.
    fn add_sockets(&mut self, site: &Site) -> Vec<FileId> {
        let mut sockets = Vec::new();
        for named in &site.config.network.allow_unix_sockets {
            let path = PathBuf::from(normalize(&site.workspace, &expand_home(named, &site.home)));
            let traced = trace(&path);
            self.sightings.push(sight(&path));
            if let Ok(Some(node)) = Node::at(rustix::fs::CWD, traced.end.as_os_str())
                && node.file_type() == rustix::fs::FileType::Socket
                && !self.layout.is_steerable(&traced)
            {
                sockets.push(node.id);
                self.layout.add(traced, true, false);
            }
        }
        sockets
    }

    fn add_readable(&mut self, site: &Site, patterns: &PathRules, repository: Option<&Repository>) {
        let Site { workspace, home, .. } = site;
        for path in matches_outside(workspace, &patterns.allow_read) {
            self.add_own(&path, false);
        }
        let is_home_shown = self.layout.shows(home);
        // Git would take the files that it can't see for deleted.
        repository.iter().for_each(|it| self.add_own(it.top.as_ref(), false));
        let others =
            toolchains::folders(home.as_ref(), |it| self.layout.is_out_of_reach(&trace(it)));
        let others: BTreeSet<_> = others.into_iter().chain(site.certificates()).collect();
        for path in SYSTEM_FOLDERS.iter().map(PathBuf::from).chain(others) {
            self.add(&path, false);
        }
        if !is_home_shown && self.layout.shows(home) && is_private_home(home) {
            self.layout.blanks.push(home.clone());
        }
        self.layout.settle();
    }

    fn add_own(&mut self, path: &Path, writable: bool) {
        if ["/", "/var", "/var/cache"].map(Path::new).contains(&path) {
            let entries =
                fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path());
            for entry in entries.filter(|entry| !entry.is_symlink() && entry != Path::new("/tmp")) {
                self.add_own(&entry, writable);
            }
        } else if path == Path::new("/tmp") {
            self.layout.mounts.entry("/tmp".to_owned()).or_insert(writable);
            self.searched.push("/tmp".to_owned());
        } else if let Some(end) = self.add(path, writable) {
            self.searched.extend((!SYSTEM_FOLDERS.contains(&end.as_str())).then_some(end));
        }
    }

    fn add(&mut self, path: &Path, writable: bool) -> Option<String> {
        let (traced, sighting) = (trace(path), sight(path));
        let exists = sighting.1.is_some();
        self.sightings.extend(self.layout.is_out_of_reach(&traced).then_some(sighting));
        self.layout.add(traced, exists, writable)
    }
}

fn find_program(layout: &Layout, name: &str) -> Option<String> {
    toolchains::search_path().into_iter().find_map(|folder| {
        let path = folder.join(name);
        fs::metadata(&path).ok().filter(|found| found.is_file() && found.mode() & 0o111 != 0)?;
        layout.is_out_of_reach(&trace(&path)).then(|| real_path(path))?
    })
}

/// The repository that the workspace is part of, rather than merely lies in.
fn find_repository(site: &Site, git: Option<&str>) -> Option<Repository> {
    let (workspace, home) = (Path::new(&site.workspace), Path::new(&site.home));
    let top = top_of(workspace)?;
    if top != workspace {
        // Anybody can put a `.git` in a shared folder, so git too goes by who owns it.
        let owner = workspace.metadata().ok()?.uid();
        let is_owned = |path: &Path| path.symlink_metadata().is_ok_and(|it| it.uid() == owner);
        let is_shared = NEVER_WHOLE.iter().chain(&["/var/tmp"]).any(|it| top == Path::new(it));
        (is_owned(top) && is_owned(&top.join(".git")) && !is_shared).then_some(())?;
        let git = Git { program: git?, top };
        // The git folder of a home that is itself a repository would show all of home.
        (top != home && !git.ignores(workspace.strip_prefix(top).ok()?)).then_some(())?;
    }
    Repository::at(top)
}

/// Service accounts have homes such as /usr/sbin, which hold nothing of theirs.
fn is_private_home(home: &str) -> bool {
    Path::new(home).is_dir() && !SYSTEM_FOLDERS.contains(&home) && !home.ends_with("bin")
}

/// While a folder is mounted, no other gets its inode.
fn sight(path: &Path) -> Sighting {
    (path.to_owned(), fs::metadata(path).ok().map(|found| (found.dev(), found.ino())))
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
