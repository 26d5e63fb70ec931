//! Which of a workspace's commits the host made, and which a command.
//!
//! Before a session first changes a git folder, each ref that has changed since the last such
//! session names a commit of the host's. When its last command has ended, each ref that has
//! changed names one of the sandbox's. The first word on a commit stands.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rustix::fs::{Timespec, Timestamps, UTIME_NOW, futimens};
use shellvet_host::files::{Stamp, make_private, random_name};
use shellvet_host::state::State;

use super::refs;

/// A line for each commit, in the order of sighting. Locked by whoever uses this folder.
const COMMITS: &str = "commits-1";
/// Its time is when a session last finished changing a git folder.
const FINISHED: &str = "finished";
/// A locked file for each session that may be changing one now.
const CHANGING: &str = "changing";
/// Longer than a tick of the clock of file times.
const TICK: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Author {
    Host,
    Sandbox,
}

pub struct Authors {
    folder: PathBuf,
    git: String,
    /// The git folders in the workspace.
    repositories: Vec<PathBuf>,
    /// No folder was closed to the search for them.
    is_complete: bool,
}

/// While it lasts, no new commit counts as the host's. One that is dropped ends as after a crash.
pub struct Changing {
    marker: PathBuf,
    _locked: File,
}

impl Authors {
    pub fn new(state: &State, git: &str, repositories: Vec<PathBuf>, is_complete: bool) -> Self {
        Self { folder: state.own().join("git"), git: git.to_owned(), repositories, is_complete }
    }

    /// Call it before a command changes a git folder.
    pub fn begin(&self) -> io::Result<Changing> {
        let mut commits = self.lock()?;
        self.catch_up(&mut commits)?;
        let marker = self.folder.join(CHANGING).join(random_name(6)?);
        let file = File::create_new(&marker)?;
        file.lock().map(|()| Changing { marker, _locked: file })
    }

    /// Call it once no command of the session is left.
    pub fn finish(&self, changing: Changing) -> io::Result<()> {
        self.note(&mut self.lock()?, Author::Sandbox)?;
        fs::remove_file(&changing.marker)
    }

    /// Each commit that a ref has named, in the order of sighting.
    pub fn commits(&self) -> io::Result<Vec<(Author, String)>> {
        let mut commits = self.lock()?;
        self.catch_up(&mut commits)?;
        read(&self.folder.join(COMMITS))
    }

    /// For other records about git in this workspace.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    fn lock(&self) -> io::Result<File> {
        make_private(&self.folder.join(CHANGING))?;
        let file = File::options().append(true).create(true).open(self.folder.join(COMMITS))?;
        file.lock().map(|()| file)
    }

    fn catch_up(&self, commits: &mut File) -> io::Result<()> {
        let mut is_changing = false;
        for marker in fs::read_dir(self.folder.join(CHANGING))? {
            let marker = marker?.path();
            if File::open(&marker)?.try_lock().is_ok() {
                self.note(commits, Author::Sandbox).and_then(|()| fs::remove_file(marker))?;
            } else {
                is_changing = true;
            }
        }
        if is_changing { Ok(()) } else { self.note(commits, Author::Host) }
    }

    fn note(&self, commits: &mut File, author: Author) -> io::Result<()> {
        let finished = self.folder.join(FINISHED);
        let modified = fs::metadata(&finished).and_then(|it| it.modified()).ok();
        let since = modified
            .and_then(|it| it.duration_since(SystemTime::UNIX_EPOCH).ok())
            .unwrap_or_default();
        let (mut ids, mut is_complete) = (Vec::new(), self.is_complete);
        for folder in self.repositories.iter().filter(|folder| Stamp::at(folder).is_some()) {
            is_complete &=
                refs::changed_since(&self.git, folder, since.as_nanos() as i64, &mut ids).is_ok();
        }
        if !ids.is_empty() {
            let mut known: HashSet<_> =
                read(&self.folder.join(COMMITS))?.into_iter().map(|it| it.1).collect();
            let word = if author == Author::Host { "host" } else { "sandbox" };
            let new = ids.into_iter().filter(|id| known.insert(id.clone()));
            commits
                .write_all(new.map(|id| format!("\n{word} {id}")).collect::<String>().as_bytes())?;
        }
        if author == Author::Sandbox {
            let (file, now) = (File::create(finished)?, Timespec { tv_sec: 0, tv_nsec: UTIME_NOW });
            futimens(&file, &Timestamps { last_access: now, last_modification: now })?;
            // A ref that we couldn't see may be as new as this moment.
            if !is_complete {
                file.set_modified(SystemTime::now() + TICK)?;
            }
        }
        Ok(())
    }
}

fn read(path: &Path) -> io::Result<Vec<(Author, String)>> {
    let mut text = String::new();
    File::open(path)?.read_to_string(&mut text)?;
    let author = |word| if word == "host" { Author::Host } else { Author::Sandbox };
    let lines = text.lines().filter_map(|line| line.split_once(' '));
    Ok(lines.map(|(word, id)| (author(word), id.to_owned())).collect())
}
