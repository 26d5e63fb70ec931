//! Works out, before each command, what its view must hide and protect.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::OsString;
use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirEntryExt, FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::git_view::GitView;
use super::index::{Index, LARGE, Note, Search};
use super::layout::{Layout, Site};
use super::places::Places;
use super::standings::{Standing, Standings, Subject, Tops};
use crate::files::{Stamp, is_within, random_name, read_regular, trace};
use crate::git::config;
use crate::guard::Guard;
use crate::state::make_private;
use crate::wire::{Cover, Mask, View};

/// What is worth keeping between runs. It is a cache: one that doesn't fit is made again.
#[derive(Default, Serialize, Deserialize)]
struct Memory {
    /// What it was made for.
    key: String,
    index: Index,
    standings: Standings,
}

pub struct Surveyor {
    layout: Arc<Layout>,
    guard: Guard,
    places: Places,
    roots: Vec<String>,
    git: GitView,
    memory: Memory,
    file: PathBuf,
    surveys: u64,
    /// The inodes of Unix sockets that the session's own commands made.
    pub own_sockets: HashSet<u64>,
}

struct Hidden {
    note: Note,
    metadata: Metadata,
}

impl Hidden {
    /// A folder's mask holds whatever happens inside it.
    fn stamp(&self) -> Stamp {
        match self.metadata.is_dir() {
            true => Stamp { inode: self.metadata.ino(), ..Stamp::default() },
            false => Stamp::of(&self.metadata),
        }
    }

    fn subject<'p>(&self, path: &'p Path) -> Option<Subject<'p>> {
        let is_folder = self.metadata.is_dir() && self.note == Note::Denied;
        let (stamp, can_unhide) = (self.stamp(), self.note == Note::EnvSecret);
        (is_folder || self.metadata.is_file()).then_some(Subject {
            path,
            stamp,
            is_folder,
            can_unhide,
        })
    }

    fn cover(&self, standing: Standing) -> Option<Cover> {
        Some(match standing {
            Standing::Committed => return None,
            Standing::TrackedFolder(files) => Cover::TrackedFolder(files),
            Standing::Tracked { size } => {
                Cover::Tracked { size, executable: self.metadata.mode() & 0o100 != 0 }
            }
            Standing::Untracked if self.metadata.is_dir() => Cover::LockedFolder,
            Standing::Untracked if self.note == Note::EnvSecret => Cover::Notice,
            Standing::Untracked => Cover::LockedFile,
        })
    }
}

impl Surveyor {
    pub fn new(site: &Site, layout: Arc<Layout>) -> Self {
        let guard = Guard::new(&layout.rules);
        let mut roots = layout.searched.clone();
        for base in guard.patterns.deny_read.iter().filter(|it| !it.is_plain()).map(|it| it.base())
        {
            roots.extend(layout.shows(base).then(|| base.to_owned()));
            roots.extend(layout.mounts.keys().filter(|mount| is_within(base, mount)).cloned());
        }
        roots.sort();
        roots.dedup();
        let rules = &layout.rules;
        // Another build may guard other names.
        let program = fs::metadata("/proc/self/exe").map(|it| (it.len(), it.mtime())).ok();
        let key =
            format!("{:?}", (program, &roots, &rules.filesystem, &rules.writable, &rules.home));
        let file = site.state.own().join("index");
        let stored =
            fs::read(&file).ok().and_then(|bytes| postcard::from_bytes::<Memory>(&bytes).ok());
        let memory = stored
            .filter(|stored| stored.key == key)
            .unwrap_or(Memory { key, ..Memory::default() });
        let git = GitView::new(&layout);
        let places = Places::find(site, &layout, &guard.patterns.allow_read);
        Self {
            layout,
            guard,
            places,
            roots,
            git,
            memory,
            file,
            surveys: 0,
            own_sockets: HashSet::new(),
        }
    }

    /// With `keep_watching`, later surveys will be quicker.
    pub fn survey(&mut self, keep_watching: bool) -> View {
        let search =
            Search { guard: &self.guard, roots: &self.roots, skipped: &self.places.hidden };
        self.memory.index.refresh(&search, keep_watching);
        let mut found =
            Findings { layout: &self.layout, hidden: BTreeMap::new(), view: View::default() };
        found.view.pinned = self.places.pinned.clone();

        let mut tops = Tops(HashSet::new());
        for (path, note) in self.memory.index.notes() {
            match note {
                Note::Repository => tops.0.extend(path.parent().map(Into::into)),
                Note::ProtectedFile => found.view.protected.push(path.into()),
                Note::ProtectedLink => found.pin_target(&path),
                _ => found.hide(&path, note),
            }
        }
        found.hidden.retain(|_, it| {
            !(it.note == Note::Socket && self.own_sockets.contains(&it.metadata.ino()))
        });
        let patterns = &self.guard.patterns;
        let denied = patterns.deny_read.iter().filter(|it| it.is_plain()).map(|it| it.base());
        let fixed = self.places.hidden.iter().map(String::as_str).chain(denied).map(Path::new);
        self.memory.index.unreadable().for_each(|path| found.hide(path, Note::Unreadable));
        fixed.for_each(|path| found.hide(&trace(path).0, Note::Denied));
        for pattern in
            patterns.deny_write.iter().chain(&patterns.deny_read).filter(|it| it.is_plain())
        {
            found.pin(pattern.base().as_ref());
        }
        found.pin_git_launchers(self.git.hooks.as_deref());
        found.hide_other_names(&self.roots);

        let Findings { hidden, mut view, .. } = found;
        let subjects = hidden.iter().filter_map(|(path, it)| it.subject(path.as_ref()));
        let asked_git = self.memory.standings.refresh(&self.layout, &tops, subjects);
        view.masks.extend(hidden.into_iter().filter_map(|(path, it)| {
            let cover = it.cover(self.memory.standings.of(path.as_ref()))?;
            let is_secret = matches!(it.note, Note::EnvSecret | Note::Denied);
            Some(Mask { path, cover, stamp: it.stamp(), is_secret })
        }));
        view.files = self.git.files(&self.layout, &tops, &view.masks);

        let index = &self.memory.index;
        if self.surveys == 0 && (asked_git || (index.changed && index.size() >= LARGE)) {
            let _ = self.save();
        }
        self.surveys += 1;
        view
    }

    fn save(&self) -> io::Result<()> {
        make_private(self.file.parent().unwrap_or(&self.file))?;
        let draft = self.file.with_extension(random_name(4)?);
        fs::write(&draft, postcard::to_stdvec(&self.memory).map_err(io::Error::other)?)
            .and_then(|()| fs::rename(&draft, &self.file))
            .inspect_err(|_| drop(fs::remove_file(&draft)))
    }
}

struct Findings<'a> {
    layout: &'a Layout,
    hidden: BTreeMap<OsString, Hidden>,
    view: View,
}

impl Findings<'_> {
    fn hide(&mut self, path: &Path, note: Note) {
        match fs::symlink_metadata(path) {
            Ok(metadata) if metadata.is_symlink() => {
                self.pin_target(path);
                let (target, _) = trace(path);
                if !target.is_symlink() && self.layout.shows(&target.to_string_lossy()) {
                    self.hide(&target, note);
                }
            }
            // A folder called `.env` is a Python environment.
            Ok(metadata) if note == Note::EnvSecret && metadata.is_dir() => {}
            Ok(metadata) if metadata.file_type().is_char_device() => {}
            Ok(metadata) => drop(self.hidden.insert(path.into(), Hidden { note, metadata })),
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {}
            // A command could unlock the folder that keeps us out, so that is hidden instead.
            Err(_) => {
                if let Some(parent) =
                    path.parent().filter(|it| self.layout.is_writable(&it.to_string_lossy()))
                {
                    self.hide(parent, Note::Unreadable);
                }
            }
        }
    }

    /// For a link that is protected by its own name.
    fn pin_target(&mut self, link: &Path) {
        if let Ok(target) = fs::read_link(link) {
            self.pin(&link.with_file_name(target));
        }
    }

    /// Protects what `path` leads to, and the links on the way.
    fn pin(&mut self, path: &Path) {
        let (target, links) = trace(path);
        if target.is_file() {
            self.view.protected.push(target.clone().into());
        }
        let workspace = Path::new(&self.layout.rules.workspace);
        // A link on the way is protected as the start of the path that goes through it.
        let ways = links.into_iter().map(|(link, _)| link.join("*"));
        for path in ways.chain([target]).filter(|path| !workspace.starts_with(path)) {
            let path = path.to_string_lossy();
            self.view.pinned.extend(self.layout.is_writable(&path).then(|| path.into_owned()));
        }
    }

    /// Hooks and settings that the workspace's repository keeps under other names.
    fn pin_git_launchers(&mut self, users_hooks: Option<&Path>) {
        let Some(repository) = &self.layout.repository else { return };
        let (top, common) = (Path::new(&repository.top), Path::new(&repository.common));
        let (hooks, settings) = (common.join("hooks"), common.join("config"));
        let entries =
            fs::read_dir(&hooks).into_iter().flatten().flatten().map(|entry| entry.path());
        for hook in entries.filter(|path| path.extension().is_none_or(|end| end != "sample")) {
            self.pin(&hook);
        }
        for link in [&hooks, &settings].into_iter().filter(|path| path.is_symlink()) {
            self.pin(link);
        }
        users_hooks.inspect(|folder| self.pin(&top.join(folder)));
        self.view.protected.push(settings.clone().into());
        let text = read_regular(&settings, config::MAX_BYTES).unwrap_or_default();
        for setting in config::parse(&text).unwrap_or_default() {
            if setting.key == "core.hookspath" {
                let folder = top.join(&setting.value);
                // Husky's hooks run the scripts in the folder above them.
                self.pin(folder.parent().filter(|_| folder.ends_with("_")).unwrap_or(&folder));
            } else if setting.key.starts_with("include") && setting.key.ends_with(".path") {
                self.pin(&common.join(&setting.value));
            }
        }
    }

    /// A hidden file with several hard links is rare enough to be worth a whole walk.
    fn hide_other_names(&mut self, roots: &[String]) {
        let is_searched =
            |path: &OsString| roots.iter().any(|root| Path::new(path).starts_with(root));
        let linked: HashMap<_, _> = (self.hidden.iter())
            .filter(|(path, it)| {
                it.metadata.is_file() && it.metadata.nlink() > 1 && is_searched(path)
            })
            .map(|(_, it)| (it.metadata.ino(), (it.metadata.dev(), it.note)))
            .collect();
        let mut folders: Vec<PathBuf> =
            roots.iter().filter(|_| !linked.is_empty()).map(Into::into).collect();
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    folders.push(entry.path());
                } else if let Some(&(device, note)) = linked.get(&entry.ino())
                    && entry.metadata().is_ok_and(|found| found.dev() == device)
                {
                    self.hide(&entry.path(), note);
                    self.pin(&entry.path());
                }
            }
        }
    }
}
