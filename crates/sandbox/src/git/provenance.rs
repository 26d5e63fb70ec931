//! Where the content of a protected file comes from.
//!
//! Content is trusted at a path if a commit of the host's has it there, and no command's commit had
//! it first. So is what has been on the disk at that path. No process is trusted for anything.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::{Duration, Instant};

use sha2::{Digest, Sha256};
use shellvet_host::files::{hexadecimal, make_private};
use shellvet_policy::paths::names::{self, Kind};

use super::authors::{Author, Authors};
use super::folders::top_of;
use super::objects::{Git, without_returns};
use super::verified::{Objects, id_of};
use crate::guard::Provenance;
use crate::wire::Claim;

/// A line for each path and content that has been on the disk.
const SEEN: &str = "seen-1";
/// Content that a search of older commits hasn't found by then is not trusted.
const SEARCH_TIME: Duration = Duration::from_secs(3);

/// A path from the top of its work tree, and its content.
type TreeFile<'a> = (&'a Path, &'a [u8]);

pub struct Judge<'a> {
    pub authors: &'a Authors,
    pub git: &'a str,
    /// Of the workspace's own work tree.
    pub top: Option<&'a Path>,
    pub workspace: &'a Path,
}

impl Judge<'_> {
    /// For files that are on the disk. A checkout may bring each back from now on.
    pub fn on_disk(&self, claims: &[Claim]) -> Vec<Provenance> {
        self.remember(claims);
        self.by_repository(claims, |git, files| {
            let is_nested = git.top != self.workspace && git.top.starts_with(self.workspace);
            let in_head = git.in_head(files);
            let is_secret = |path: &Path| {
                names::protected(&path.to_string_lossy())
                    .is_some_and(|it| it.guarded.kind == Kind::Secret)
            };
            // Only for a secret does it matter who made the commit.
            let wanted = files
                .iter()
                .zip(&in_head)
                .map(|(file, &is)| (is && !is_nested && is_secret(file.0)).then_some(*file));
            let trusted = self.trusted(git, wanted.collect());
            let each = files.iter().zip(in_head).zip(trusted);
            let provenance =
                |((file, is_in_head), is_trusted): ((&TreeFile, bool), bool)| Provenance {
                    is_stored: is_in_head || git.has_blob(file.1),
                    is_in_head,
                    is_trusted,
                    is_nested,
                };
            each.map(provenance).collect()
        })
    }

    /// For files that a checkout is about to write.
    pub fn for_checkout(&self, claims: &[Claim]) -> Vec<Provenance> {
        let seen = fs::read_to_string(self.authors.folder().join(SEEN)).unwrap_or_default();
        let seen: HashSet<_> = seen.lines().collect();
        let is_seen = |claim: &Claim| seen.contains(&*fingerprint(claim));
        let unseen: Vec<_> = claims.iter().filter(|claim| !is_seen(claim)).cloned().collect();
        let mut committed = self
            .by_repository(&unseen, |git, files| {
                let mut trusted = self.trusted(git, files.iter().copied().map(Some).collect());
                // A clone of the workspace's repository may lack the host's latest commits.
                if let Some(top) = self.top.filter(|top| *top != git.top) {
                    let rest = files.iter().zip(&trusted).map(|(file, is)| (!is).then_some(*file));
                    let more = self.trusted(Git { top, ..git }, rest.collect());
                    trusted.iter_mut().zip(more).for_each(|(is, also)| *is |= also);
                }
                trusted
            })
            .into_iter();
        let trust = |claim| Provenance {
            is_trusted: is_seen(claim) || committed.next() == Some(true),
            ..Default::default()
        };
        claims.iter().map(trust).collect()
    }

    fn remember(&self, claims: &[Claim]) {
        let path = self.authors.folder().join(SEEN);
        let seen = fs::read_to_string(&path).unwrap_or_default();
        let new = claims.iter().map(fingerprint).filter(|line| !seen.contains(line));
        let lines: String = new.map(|line| format!("\n{line}")).collect();
        // Without it, a checkout is refused that could have been allowed.
        let _ = make_private(self.authors.folder()).and_then(|()| {
            File::options().append(true).create(true).open(path)?.write_all(lines.as_bytes())
        });
    }

    fn by_repository<T: Clone + Default>(
        &self,
        claims: &[Claim],
        judge: impl Fn(Git, &[TreeFile]) -> Vec<T>,
    ) -> Vec<T> {
        let mut groups = BTreeMap::<_, (Vec<_>, Vec<_>)>::new();
        for (index, Claim { path, content }) in claims.iter().enumerate() {
            let path = Path::new(path);
            if let Some(top) = path.parent().and_then(top_of)
                && let Ok(inner) = path.strip_prefix(top)
            {
                groups.entry(top).or_default().extend([(index, (inner, &content[..]))]);
            }
        }
        let mut results = vec![T::default(); claims.len()];
        for (top, (indexes, files)) in groups {
            for (index, result) in
                indexes.into_iter().zip(judge(Git { program: self.git, top }, &files))
            {
                results[index] = result;
            }
        }
        results
    }

    /// Whether a commit of the host's has each file. `None` stands for one that doesn't matter.
    fn trusted(&self, git: Git, files: Vec<Option<TreeFile>>) -> Vec<bool> {
        let mut trusted = vec![false; files.len()];
        let mut sought: Vec<_> =
            files.into_iter().enumerate().filter_map(|(at, it)| Some((at, it?))).collect();
        if !sought.is_empty()
            && let (Ok(commits), Some(mut objects)) = (self.authors.commits(), Objects::open(git))
        {
            // Nearly always a branch has it, and no history needs to be searched.
            search(&mut objects, &commits, sought.clone(), None, &mut trusted);
            sought.retain(|(at, file)| !trusted[*at] && git.has_blob(file.1));
            search(
                &mut objects,
                &commits,
                sought,
                Some(Instant::now() + SEARCH_TIME),
                &mut trusted,
            );
        }
        trusted
    }
}

/// Goes through the commits in the order of their sighting, and with a `deadline` through the
/// ancestors of the host's too. The first to have a file settles it.
fn search(
    objects: &mut Objects,
    commits: &[(Author, String)],
    mut sought: Vec<(usize, TreeFile)>,
    deadline: Option<Instant>,
    trusted: &mut [bool],
) {
    // A command's commit is in here before any commit of the host's that builds on it.
    let mut visited = HashSet::new();
    let mut blobs = BTreeMap::new();
    for (author, tip) in commits {
        let mut pending = VecDeque::from([tip.clone()]);
        while let Some(id) = pending.pop_front() {
            if sought.is_empty() || deadline.is_some_and(|deadline| Instant::now() > deadline) {
                return;
            }
            let Some(commit) = visited.insert(id.clone()).then(|| objects.commit(&id)).flatten()
            else {
                continue;
            };
            sought.retain(|&(at, (path, content))| {
                let ids = blobs.entry((at, id.len())).or_insert_with(|| {
                    [content, &without_returns(content)].map(|content| id_of("blob", content, &id))
                });
                let has_it =
                    objects.at(&commit.tree, path).is_some_and(|found| ids.contains(&found));
                trusted[at] |= has_it && *author == Author::Host;
                !has_it
            });
            pending.extend(
                commit
                    .parents
                    .into_iter()
                    .filter(|_| deadline.is_some() && *author == Author::Host),
            );
        }
    }
}

fn fingerprint(Claim { path, content }: &Claim) -> String {
    hexadecimal(
        &Sha256::new_with_prefix(path.as_bytes())
            .chain_update([0])
            .chain_update(content)
            .finalize(),
    )
}
