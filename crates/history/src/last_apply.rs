//! Migrates undo record 1, in which the first release kept its last applied preview.
//!
//! That is a folder with `plan.json`, and both versions of each file as `N.old` and `N.new`. It is
//! called `last` once the apply is whole, and `pending` while the workspace is owed its old state.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::FileType;
use serde::Deserialize;
use shellvet_host::files::remove_all;
use shellvet_host::protocol::{ChangeCounts, FileKind};
use shellvet_host::state::State;

use crate::disk::same_content;
use crate::index::{self, Row};
use crate::log::{Content, Header, Log, Origin, Step, Writer};
use crate::net::Net;
use crate::node::{Node, Time};
use crate::seal;
use crate::store::Store;

/// Each folder, and the name of the log that it becomes.
const RECORDS: [(&str, &str); 2] = [("last", "00000001"), ("pending", "00000002")];
/// Each new file was written under this name and then renamed.
const DRAFT: &str = ".shellvet-draft";

#[derive(Deserialize)]
struct Plan {
    v: u32,
    /// A folder comes before what is in it.
    steps: Vec<PlannedStep>,
}

#[derive(Deserialize)]
struct PlannedStep {
    path: OsString,
    before: Option<PlannedNode>,
    after: Option<PlannedNode>,
}

#[derive(Deserialize)]
struct PlannedNode {
    kind: FileKind,
    mode: u32,
    target: Option<OsString>,
}

pub fn is_present(state: &State) -> bool {
    RECORDS.iter().any(|(folder, _)| state.own().join(folder).exists())
}

/// The caller holds the locks, and recovers afterwards, which rolls back a pending apply.
pub fn migrate(store: &Store, state: &State) -> io::Result<()> {
    for (folder, log) in RECORDS {
        let (is_pending, folder) = (folder == "pending", state.own().join(folder));
        let Ok(text) = fs::read(folder.join("plan.json")) else { continue };
        let plan: Plan = serde_json::from_slice(&text)?;
        if plan.v != 1 {
            return Err(io::Error::other(format!("{} is from a later shellvet", folder.display())));
        }
        // A kill may have come between the two.
        if index::read(store)?.iter().all(|row| row.id != log) {
            store.delete_log(log);
            Migration { store, folder: &folder, log, is_pending }.run(&plan.steps)?;
        }
        fs::remove_file(folder.join("plan.json")).and_then(|()| remove_all(&folder))?;
    }
    Ok(())
}

struct Migration<'a> {
    store: &'a Store,
    folder: &'a Path,
    log: &'a str,
    is_pending: bool,
}

impl Migration<'_> {
    fn run(&self, planned: &[PlannedStep]) -> io::Result<()> {
        let Self { store, log: name, is_pending, .. } = *self;
        let (mut removals, mut creations) = (Vec::new(), Vec::new());
        for (index, step) in planned.iter().enumerate() {
            let path = Path::new(&store.settings.workspace).join(&step.path);
            let (removal, creation) = self.steps(index, step, &path)?;
            removals.extend(removal.map(|step| (path.clone(), step)));
            creations.extend(creation.into_iter().map(|step| (path.clone(), step)));
            if is_pending && let Some(draft) = self.draft_beside(&path) {
                creations.push((draft, Step::Created { is_link: false }));
            }
        }
        let origin = Origin { command: "an applied preview".to_owned(), ..Origin::default() };
        let roots = store.settings.roots.clone();
        let header = Header { origin, roots, is_transaction: is_pending, reverses: None };
        let mut writer = Writer::create(store, name, &header)?;
        let applied = Time(fs::metadata(self.folder.join("plan.json"))?.mtime(), 0);
        let steps = removals.iter().rev().chain(&creations);
        writer.append(steps.map(|(path, step)| (&**path, step.clone())), applied)?;
        if is_pending {
            return Ok(());
        }
        let log = Log::read(store, name)?;
        let differences = Net::of_one(&log).differences();
        let counts = ChangeCounts::of(differences.iter().map(|difference| difference.kind));
        let row = Row { counts, time: applied.milliseconds(), ..Row::new(&log, &writer) };
        index::append(store, vec![row]).map(|()| seal::close(store, name))
    }

    fn draft_beside(&self, path: &Path) -> Option<PathBuf> {
        let draft = path.with_file_name(DRAFT);
        self.store.disk.node(&draft).ok()?.map(|_| draft)
    }

    /// What takes the old version away, and what makes the new one.
    fn steps(
        &self,
        index: usize,
        step: &PlannedStep,
        path: &Path,
    ) -> io::Result<(Option<Step>, Vec<Step>)> {
        let [old, new] = ["old", "new"].map(|side| self.folder.join(format!("{index}.{side}")));
        let before = step.before.as_ref().map(|planned| node(planned, &old));
        let after = step.after.as_ref().map(|planned| node(planned, &new));
        let now = self.store.disk.node(path).ok().flatten();
        let holds = |wanted: &Option<Node>, content: &Path| match (wanted, &now) {
            (Some(wanted), Some(now)) if wanted.is_folder() => now.is_folder(),
            (Some(wanted), Some(now)) if wanted.is_like(now) => {
                let is_same = || same_content(self.store.disk.read(path)?, File::open(content)?);
                !wanted.is_file() || is_same().unwrap_or(true)
            }
            (wanted, now) => wanted.is_none() && now.is_none(),
        };
        let is_applied = holds(&after, &new);
        if let (Some(before), Some(after)) = (&before, &after)
            && before.is_folder()
            && after.is_folder()
        {
            let left = if self.is_pending { None } else { Some(after.clone()) };
            return Ok((None, vec![Step::Changed(before.clone(), None), Step::Left(left)]));
        } else if self.is_pending && !is_applied && now.is_some() {
            // It hadn't been reached, or is somebody's later work.
            return Ok((None, Vec::new()));
        }
        let number = index as u32;
        if before.as_ref().is_some_and(Node::is_file) {
            self.store.disk.private_folder(&self.store.kept_folder(self.log, number))?;
            fs::hard_link(&old, self.store.kept_file(self.log, number))?;
        }
        let content =
            |node: &Node| if node.is_file() { Content::Copied(number) } else { Content::Unneeded };
        let removal = before.map(|node| Step::Removed(node.clone(), content(&node), Vec::new()));
        let changed = after.map(|node| Node { modified: Time::IMPOSSIBLE, ..node });
        let left = if is_applied || self.is_pending { now } else { changed };
        let creation =
            left.map(|left| vec![Step::Created { is_link: false }, Step::Left(Some(left))]);
        Ok((removal, creation.unwrap_or_default()))
    }
}

fn node(planned: &PlannedNode, content: &Path) -> Node {
    let kind = match planned.kind {
        FileKind::File => FileType::RegularFile,
        FileKind::Directory => FileType::Directory,
        FileKind::Symlink => FileType::Symlink,
        FileKind::Other => FileType::Fifo,
    };
    let kept = Node::at(rustix::fs::CWD, content.as_os_str()).ok().flatten();
    let owner = (rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw());
    let made_now = Node { owner, accessed: Time::now(), modified: Time::now(), ..Node::default() };
    let (mode, target) = (kind.as_raw_mode() | planned.mode, planned.target.clone());
    Node { mode, target, links: 1, ..kept.unwrap_or(made_now) }
}
