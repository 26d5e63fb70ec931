//! Works out a view from the files as they are now.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;
use std::{fs, io};

use serde::{Deserialize, Serialize};
use shellvet_history::FileId;
use shellvet_host::files::{Stamp, replace};
use shellvet_host::paths::{Tracer, is_within};
use shellvet_policy::paths::names::{self, Hide, Kind};

use super::findings::{Candidate, Findings, Pin, Reason};
use super::git_view::GitView;
use super::index::{Index, LARGE, Note, Search};
use super::own_secrets::OwnSecrets;
use super::places::Places;
use super::secrets;
use super::tracking::{HiddenFile, Tops, Tracker, Tracking};
use crate::guard::{Guard, Protection};
use crate::plan::Plan;
use crate::site::Site;
use crate::wire::{Cover, Mask, View};

/// What is worth keeping between runs. It is a cache: one that doesn't fit is made again.
#[derive(Default, Serialize, Deserialize)]
struct Cache {
    /// What it was made for.
    key: String,
    index: Index,
    tracker: Tracker,
}

pub struct Scanner {
    plan: Arc<Plan>,
    guard: Guard,
    places: Places,
    roots: Vec<String>,
    git: GitView,
    /// The settings of the user's package managers, for the run folder.
    tool_files: Vec<(String, Vec<u8>)>,
    cache: Cache,
    /// Where the cache goes after the first scan.
    unsaved: Option<PathBuf>,
    own_secrets: OwnSecrets,
    /// What a look inside a file has shown it to need, if anything.
    contents: HashMap<Stamp, Option<Cover>>,
}

impl Scanner {
    pub fn new(site: &Site, plan: Arc<Plan>) -> Self {
        let (bounds, layout) = (&plan.terms.bounds, &plan.layout);
        let guard = Guard::new(bounds, Default::default());
        let mut roots = plan.searched.clone();
        for base in guard.patterns.deny_read.iter().filter(|it| !it.is_plain()).map(|it| it.base())
        {
            roots.extend(layout.shows(base).then(|| base.to_owned()));
            roots.extend(layout.mounts.keys().filter(|mount| is_within(base, mount)).cloned());
        }
        roots.sort();
        roots.dedup();
        // Another build may guard other names.
        let program = fs::metadata("/proc/self/exe").map(|it| (it.len(), it.mtime())).ok();
        let (key, file) =
            (format!("{:?}", (program, &roots, bounds)), site.state.own().join("index"));
        let stored = fs::read(&file).ok().and_then(|it| postcard::from_bytes::<Cache>(&it).ok());
        Self {
            cache: stored
                .filter(|stored| stored.key == key)
                .unwrap_or(Cache { key, ..Cache::default() }),
            git: GitView::new(&bounds.home),
            tool_files: site.tools.files.clone(),
            places: Places::find(site, layout, &guard.patterns.allow_read),
            own_secrets: OwnSecrets::load(&site.state.own()),
            contents: HashMap::new(),
            unsaved: Some(file),
            plan,
            guard,
            roots,
        }
    }

    /// A scanner for a later plan of the same session.
    pub fn for_plan(&self, site: &Site, plan: Arc<Plan>) -> Self {
        Self { own_secrets: self.own_secrets.clone(), ..Self::new(site, plan) }
    }

    pub fn note_made(&mut self, secret: FileId) {
        self.own_secrets.note_made(secret);
    }

    /// With `keep_watching`, later scans will be quicker. With `is_idle`, no command runs.
    pub fn scan(&mut self, keep_watching: bool, is_idle: bool) -> View {
        let search =
            Search { guard: &self.guard, roots: &self.roots, skipped: &self.places.hidden };
        self.cache.index.refresh(&search, keep_watching);
        let plan = self.plan.clone();
        let (mut found, tops) = self.find(&plan);
        let own_secrets = self.spare_own(&mut found, is_idle);
        let mut covers = self.look_inside(&found);
        found.candidates.retain(|path, _| covers.contains_key(path));
        found.hide_other_names(&self.roots);

        let Findings { candidates, pins, protected, .. } = found;
        let files = candidates.iter().filter_map(|(path, it)| HiddenFile::of(path.as_ref(), it));
        let asked_git = self.cache.tracker.refresh(&plan, &tops, files);
        let mask = |(path, candidate): (OsString, Candidate)| {
            let executable = candidate.metadata.mode() & 0o100 != 0;
            let cover = match (self.cache.tracker.of(path.as_ref()), covers.remove(&path)) {
                (Tracking::Committed, _) => return None,
                (_, Some(text @ Cover::Text(_))) => text,
                (Tracking::TrackedFolder(files), _) => Cover::TrackedFolder(files),
                (Tracking::Tracked { size }, _) => Cover::Tracked { size, executable },
                (Tracking::Untracked, cover) => cover.unwrap_or(Cover::LockedFile),
            };
            let is_secret = candidate.reason != Reason::Unreadable;
            Some(Mask { path, cover, stamp: candidate.stamp(), is_secret })
        };
        let masks: Vec<_> = candidates.into_iter().filter_map(mask).collect();
        let index = &self.cache.index;
        if let Some(file) =
            self.unsaved.take().filter(|_| asked_git || (index.changed && index.size() >= LARGE))
        {
            let _ = postcard::to_stdvec(&self.cache)
                .map_err(io::Error::other)
                .and_then(|it| replace(&file, &it));
        }
        let files = [self.git.files(&plan, &tops, &masks), self.tool_files.clone()].concat();
        View {
            masks,
            pins,
            protected,
            own_secrets,
            files,
            signs_commits: self.git.signs_commits,
            ..View::default()
        }
    }

    /// The git folders that the last scan found, and whether it could look everywhere.
    pub fn git_folders(&self) -> (Vec<PathBuf>, bool) {
        let index = &self.cache.index;
        let found = index.notes().filter(|(path, note)| {
            *note == Note::Repository && !path.is_symlink() && path.is_dir()
        });
        let own = self.plan.repository.iter().map(|repository| PathBuf::from(&repository.common));
        let folders: HashSet<_> = found.map(|(path, _)| path).chain(own).collect();
        (folders.into_iter().collect(), index.unreadable().next().is_none())
    }

    fn find<'p>(&self, plan: &'p Plan) -> (Findings<'p>, Tops) {
        let (mut found, mut tops) =
            (Findings::new(plan, self.places.pins.clone()), Tops(HashSet::new()));
        for (path, note) in self.cache.index.notes() {
            let text = path.to_string_lossy();
            match note {
                Note::Repository => tops.0.extend(path.parent().map(Into::into)),
                Note::Denied => found.hide(&path, Reason::Denied),
                Note::Secret => {
                    let name = path.file_name().unwrap_or_default().to_string_lossy();
                    names::hidden(&name)
                        .and_then(|it| it.hide)
                        .inspect(|&how| found.hide(&path, Reason::Name(how)));
                }
                Note::ProtectedFile => {}
                Note::ProtectedLink => {
                    let kind = self.guard.link_protection(&text, b"").and_then(Protection::kind);
                    let is_launcher =
                        kind.is_some_and(|it| !matches!(it, Kind::Secret | Kind::Policy));
                    found.pin_target(&path, if is_launcher { Pin::Launcher } else { Pin::Secret });
                }
            }
            found.protected.extend((note != Note::Repository).then(|| path.as_os_str().to_owned()));
        }
        let patterns = &self.guard.patterns;
        let denied = patterns.deny_read.iter().filter(|it| it.is_plain()).map(|it| it.base());
        let mut tracer = Tracer::default();
        for path in self.places.hidden.iter().map(String::as_str).chain(denied) {
            found.hide(&tracer.trace(path.as_ref()).end, Reason::Denied);
        }
        self.cache.index.unreadable().for_each(|path| found.hide(path, Reason::Unreadable));
        for pattern in
            patterns.deny_write.iter().chain(&patterns.deny_read).filter(|it| it.is_plain())
        {
            found.pin(pattern.base().as_ref(), Pin::Secret);
        }
        found.pin_git_launchers(self.git.hooks.as_deref());
        (found, tops)
    }

    /// Takes out the secrets that commands made, and returns their ids.
    fn spare_own(&mut self, found: &mut Findings, is_idle: bool) -> Vec<FileId> {
        let (mut ids, mut lasting) = (Vec::new(), Vec::new());
        found.candidates.retain(|path, candidate| {
            let is_named = matches!(candidate.reason, Reason::Name(_));
            let Some(node) =
                is_named.then(|| self.own_secrets.claim(path.as_ref(), is_idle)).flatten()
            else {
                return true;
            };
            ids.push(node.id);
            let path = path.to_string_lossy();
            lasting.extend(
                self.guard
                    .relative(&path)
                    .is_some_and(|it| names::is_generated(&it))
                    .then_some(node),
            );
            false
        });
        if is_idle {
            self.own_secrets.keep(lasting);
        }
        ids
    }

    /// How to cover each candidate that git doesn't track. One that holds no secret is left out.
    fn look_inside(&mut self, found: &Findings) -> HashMap<OsString, Cover> {
        let (known, now) = (std::mem::take(&mut self.contents), SystemTime::now());
        let mut cover = |path: &Path, candidate: &Candidate| {
            let how = match candidate.reason {
                _ if candidate.metadata.is_dir() => return Some(Cover::LockedFolder),
                Reason::Name(Hide::Comment) => return Some(Cover::Comment),
                Reason::Name(how @ (Hide::PrivateKey | Hide::Logins)) => how,
                _ => return Some(Cover::LockedFile),
            };
            let stamp = candidate.stamp();
            let cover =
                known.get(&stamp).cloned().unwrap_or_else(|| match secrets::start_of(path) {
                    Some(content) if how == Hide::Logins => {
                        secrets::without_logins(&content).map(Cover::Text)
                    }
                    content => content
                        .is_none_or(|it| secrets::holds_private_key(&it))
                        .then_some(Cover::LockedFile),
                });
            self.contents.extend(stamp.is_settled_at(now).then(|| (stamp, cover.clone())));
            cover
        };
        found
            .candidates
            .iter()
            .filter_map(|(path, it)| Some((path.clone(), cover(path.as_ref(), it)?)))
            .collect()
    }
}
