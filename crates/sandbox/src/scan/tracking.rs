//! What git has of each hidden file, which decides how it is covered.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use shellvet_host::files::{Stamp, read_regular};

use super::findings::{Candidate, Reason};
use crate::git::folders::Repository;
use crate::git::objects::{Git, MAX_FILE_BYTES};
use crate::plan::Plan;
use crate::wire::Cover;

/// Git runs a filter for each stand-in whenever it looks, so a fuller folder is just locked.
const MAX_STAND_INS: usize = 100;

/// A hidden file or folder.
pub struct HiddenFile<'a> {
    path: &'a Path,
    stamp: Stamp,
    is_folder: bool,
    /// It is no secret once it is committed.
    can_unhide: bool,
}

impl<'a> HiddenFile<'a> {
    /// `None` for what git can't track.
    pub fn of(path: &'a Path, candidate: &Candidate) -> Option<Self> {
        let is_folder = candidate.metadata.is_dir() && candidate.reason == Reason::Denied;
        let (stamp, can_unhide) = (candidate.stamp(), matches!(candidate.reason, Reason::Name(_)));
        (is_folder || candidate.metadata.is_file()).then_some(Self {
            path,
            stamp,
            is_folder,
            can_unhide,
        })
    }
}

/// The tops of the work trees in the searched folders.
pub struct Tops(pub HashSet<OsString>);

impl Tops {
    pub fn above<'p>(&self, path: &'p Path) -> Option<&'p Path> {
        path.ancestors().skip(1).find(|folder| self.0.contains(folder.as_os_str()))
    }
}

/// What git has of a hidden file.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Tracking {
    #[default]
    Untracked,
    Tracked {
        size: u64,
    },
    TrackedFolder(Vec<(OsString, Cover)>),
    /// It is no secret, so it isn't hidden.
    Committed,
}

#[derive(Clone, Serialize, Deserialize)]
struct Known {
    tracking: Tracking,
    /// Of the file and of git's index, if a later change to either is sure to show.
    stamps: Option<(Stamp, Stamp)>,
}

/// Asking git costs more than a command does, so its answers are kept while they hold.
#[derive(Default, Serialize, Deserialize)]
pub struct Tracker(HashMap<OsString, Known>);

impl Tracker {
    pub fn of(&self, path: &Path) -> Tracking {
        self.0.get(path.as_os_str()).map(|known| known.tracking.clone()).unwrap_or_default()
    }

    /// Says whether git was asked something that is worth remembering.
    pub fn refresh<'a>(
        &mut self,
        plan: &Plan,
        tops: &Tops,
        files: impl Iterator<Item = HiddenFile<'a>>,
    ) -> bool {
        let (before, now) = (std::mem::take(&mut self.0), SystemTime::now());
        let (mut by_top, mut asked) = (BTreeMap::<_, Vec<_>>::new(), false);
        for file in files.filter(|it| plan.searched.iter().any(|root| it.path.starts_with(root))) {
            by_top.entry(tops.above(file.path)).or_default().push(file);
        }
        for (top, mut files) in by_top {
            let (Some(top), Some(program)) = (top, &plan.git) else { continue };
            let Some(index_path) = Repository::at(top).map(|repository| repository.index()) else {
                continue;
            };
            let Ok(index) = fs::metadata(&index_path).map(|found| Stamp::of(&found)) else {
                continue;
            };
            files.retain(|&HiddenFile { path, stamp, .. }| {
                let holds = |known: &&Known| {
                    known.stamps.is_some_and(|then| {
                        then.0 == stamp
                            && (then.1 == index || known.tracking == Tracking::Committed)
                    })
                };
                let known = before.get(path.as_os_str()).filter(holds);
                self.0.extend(known.map(|known| (path.into(), known.clone())));
                known.is_none()
            });
            if files.is_empty() {
                continue;
            }
            let trackings = ask(Git { program, top }, &index_path, &files);
            asked |= index.size > 1 << 20 || trackings.iter().any(|it| *it != Tracking::Untracked);
            for (HiddenFile { path, stamp, .. }, tracking) in files.into_iter().zip(trackings) {
                let is_settled = stamp.is_settled_at(now) && index.is_settled_at(now);
                self.0.insert(
                    path.into(),
                    Known { tracking, stamps: is_settled.then_some((stamp, index)) },
                );
            }
        }
        asked
    }
}

fn ask(git: Git, index: &Path, files: &[HiddenFile]) -> Vec<Tracking> {
    let mut trackings = vec![Tracking::Untracked; files.len()];
    if !may_name_any(index, files) {
        return trackings;
    }
    let paths: Vec<_> =
        files.iter().map(|it| it.path.strip_prefix(git.top).unwrap_or(it.path)).collect();
    let mut contents = Vec::new();
    for (at, (size, file)) in git.staged_sizes(&paths).into_iter().zip(files).enumerate() {
        if file.is_folder {
            trackings[at] =
                stand_ins(git, paths[at]).map(Tracking::TrackedFolder).unwrap_or_default();
        } else if let Some(size) = size {
            trackings[at] = Tracking::Tracked { size };
            let content = file.can_unhide.then(|| read_regular(file.path, MAX_FILE_BYTES).ok());
            contents.extend(content.flatten().map(|content| (at, content)));
        }
    }
    if !contents.is_empty() {
        let claims: Vec<_> =
            contents.iter().map(|(at, content)| (paths[*at], &content[..])).collect();
        for (is_committed, (at, _)) in git.in_head(&claims).into_iter().zip(&contents) {
            if is_committed {
                trackings[*at] = Tracking::Committed;
            }
        }
    }
    trackings
}

/// One for every tracked file in `folder`, or none: git would take a missing one for deleted.
fn stand_ins(git: Git, folder: &Path) -> Option<Vec<(OsString, Cover)>> {
    let files = git.staged_files(folder).filter(|it| (1..=MAX_STAND_INS).contains(&it.len()))?;
    let sizes = git.staged_sizes(&files.iter().map(|(path, _)| &**path).collect::<Vec<_>>());
    let stand_in = |((path, executable), size): (&(PathBuf, bool), Option<u64>)| {
        let name = path.strip_prefix(folder).ok().filter(|name| name.file_name().is_some())?;
        name.components().all(|part| matches!(part, Component::Normal(_))).then_some(())?;
        Some((name.into(), Cover::Tracked { size: size?, executable: *executable }))
    };
    files.iter().zip(sizes).map(stand_in).collect()
}

/// The usual index spells out each path, so one that lacks the names spares us starting git.
fn may_name_any(index: &Path, files: &[HiddenFile]) -> bool {
    let Ok(bytes) = read_regular(index, 1 << 30) else { return true };
    let has = |text: &[u8]| memchr::memmem::find(&bytes, text).is_some();
    let is_plain =
        matches!(bytes.get(..8), Some(b"DIRC\0\0\0\x02" | b"DIRC\0\0\0\x03")) && !has(b"link\0\0");
    let ending = |file: &HiddenFile| {
        Some(
            [file.path.file_name()?.as_bytes(), if file.is_folder { b"/" } else { b"\0" }].concat(),
        )
    };
    let endings: HashSet<_> = files.iter().filter_map(ending).collect();
    !is_plain || endings.len() > 20 || endings.iter().any(|ending| has(ending))
}
