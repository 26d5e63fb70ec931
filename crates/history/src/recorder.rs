//! Writes down each step before it is taken, and keeps what it would destroy.
//!
//! The caller holds the [`crate::Locks`]. Each method takes the step itself as a closure, and
//! leaves no trace of one that fails.

use std::collections::{HashMap, HashSet};
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;

use rustix::fs::{Access, AtFlags, OFlags, accessat, linkat, renameat};
use rustix::io::Errno;
use shellvet_host::files::random_name;

use crate::disk::{Disk, Name};
use crate::keeping::{self, LongCopy};
use crate::log::{Content, Header, Origin, Step, Writer};
use crate::node::{FileId, Node, Time};
use crate::store::{KEPT_PER_FOLDER, OPEN, Store};

/// A larger file is not copied while the caller holds its locks.
const QUICK_COPY_BYTES: u64 = 1 << 20;

/// Why a step wasn't taken.
pub enum Failure {
    /// It fails in itself.
    Step(Errno),
    /// It couldn't be recorded.
    History(io::Error),
    /// Run this without any lock, give it to [`Recorder::add_copy`], and try again.
    CopyFirst(LongCopy),
}

type Outcome<T = ()> = Result<T, Failure>;

impl From<Errno> for Failure {
    fn from(error: Errno) -> Self {
        Self::Step(error)
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::History(error)
    }
}

pub struct Recorder {
    pub(crate) store: Store,
    header: Header,
    /// Most calls change nothing, so this is made at the first step.
    pub(crate) log: Option<Writer>,
    /// The folder of the last file that was kept.
    kept: Option<Disk>,
    next_number: u32,
    /// Made under this log, so taking it back needs nothing of them.
    fresh: HashSet<FileId>,
    /// Files whose content, and folders whose time, the log already has.
    saved: HashSet<FileId>,
    copies: HashMap<FileId, u32>,
    /// The folder of the last step, as the host has it mounted.
    last_folder: Option<(FileId, OwnedFd)>,
}

impl Recorder {
    pub fn new(store: Store, origin: Origin) -> Self {
        Self::with_header(store, Header { origin, ..Header::default() })
    }

    pub(crate) fn with_header(store: Store, header: Header) -> Self {
        Self {
            header: Header { roots: store.settings.roots.clone(), ..header },
            store,
            log: None,
            kept: None,
            next_number: 0,
            fresh: HashSet::new(),
            saved: HashSet::new(),
            copies: HashMap::new(),
            last_folder: None,
        }
    }

    /// A name where there is none. With `is_link`, it is another name for a file that exists.
    pub fn create<T>(
        &mut self,
        name: Name,
        is_link: bool,
        make: impl FnOnce() -> Result<T, Errno>,
    ) -> Outcome<T> {
        if !self.store.covers(name.path) {
            return Ok(make()?);
        }
        self.enter(name)?;
        let made = self.take([(name.path, Step::Created { is_link })], make)?;
        self.fresh.extend(name.node().ok().flatten().filter(|_| !is_link).map(|node| node.id));
        Ok(made)
    }

    /// A file is moved into the history where it can be, and then `remove` isn't called.
    pub fn remove(
        &mut self,
        name: Name,
        node: &Node,
        remove: impl FnOnce() -> Result<(), Errno>,
    ) -> Outcome {
        if !self.store.covers(name.path) {
            return Ok(remove()?);
        }
        let folder = self.enter(name)?;
        if self.keeps_itself(node) {
            let (kept, number) = self.next_kept()?;
            let step = Step::Removed(self.described(name, node), Content::Moved(number), vec![]);
            let host = self.on_host(name, folder)?;
            let moving = || renameat(&host, name.last(), &kept, number.to_string());
            let moved = self.take([(name.path, step)], moving);
            self.last_folder = Some((folder, host));
            match moved {
                // The second is what a history that was deleted gives.
                Err(Failure::Step(Errno::XDEV | Errno::NOENT)) => {}
                moved => return moved,
            }
        }
        let step = self.removal_by_copy(name, node)?;
        self.take([(name.path, step)], remove)
    }

    /// `replaced` is what has the name `to` now.
    pub fn rename(
        &mut self,
        [from, to]: [Name; 2],
        node: &Node,
        replaced: Option<&Node>,
        rename: impl FnOnce() -> Result<(), Errno>,
    ) -> Outcome {
        if !self.covers_both(from, to)? || replaced.is_some_and(|other| other.id == node.id) {
            return Ok(rename()?);
        }
        let folder = self.enter(from).and_then(|_| self.enter(to))?;
        let removal = replaced.map(|old| self.removal_by_link(to, old, folder)).transpose()?;
        let step = Step::Renamed { to: to.path.into(), node: self.described(from, node) };
        self.take(removal.map(|it| (to.path, it)).into_iter().chain([(from.path, step)]), rename)
    }

    pub fn exchange(
        &mut self,
        [left, right]: [Name; 2],
        nodes: [Node; 2],
        exchange: impl FnOnce() -> Result<(), Errno>,
    ) -> Outcome {
        if !self.covers_both(left, right)? || nodes[0].id == nodes[1].id {
            return Ok(exchange()?);
        }
        self.enter(left).and_then(|_| self.enter(right))?;
        let step = Step::Exchanged { with: right.path.into(), nodes: Box::new(nodes) };
        self.take([(left.path, step)], exchange)
    }

    /// Lets a file be written to. What `is_emptied` is as good as deleted, so no size is too large.
    pub fn write<T>(
        &mut self,
        name: Name,
        node: &Node,
        is_emptied: bool,
        open: impl FnOnce() -> Result<T, Errno>,
    ) -> Outcome<T> {
        let is_saved = self.saved.contains(&node.id);
        if !self.store.covers(name.path) || !self.needs_content(node) || is_saved {
            return Ok(open()?);
        }
        accessat(name.folder, name.last(), Access::WRITE_OK, AtFlags::EACCESS)?;
        let limit = u64::from(self.store.settings.config.max_file_mb) << 20;
        let content = self.copy(name, node, if is_emptied { u64::MAX } else { limit })?;
        let step = Step::Written(self.described(name, node), content);
        let opened = self.take([(name.path, step)], open)?;
        self.saved.insert(node.id);
        Ok(opened)
    }

    /// A change of mode, owner or times, or with `of_attributes` of extended attributes.
    pub fn change<T>(
        &mut self,
        name: Name,
        node: &Node,
        of_attributes: bool,
        change: impl FnOnce() -> Result<T, Errno>,
    ) -> Outcome<T> {
        // The steps in a new folder can be taken back only under the mode that it had then.
        if !self.store.covers(name.path) || (self.fresh.contains(&node.id) && !node.is_folder()) {
            return Ok(change()?);
        }
        let attributes = of_attributes.then(|| keeping::attributes(name, node));
        self.take([(name.path, Step::Changed(self.described(name, node), attributes))], change)
    }

    pub fn add_copy(&mut self, copy: LongCopy, outcome: io::Result<()>) -> io::Result<()> {
        outcome.inspect_err(|_| self.drop_kept(copy.number))?;
        if let Some(earlier) = self.copies.insert(copy.id, copy.number) {
            self.drop_kept(earlier);
        }
        Ok(())
    }

    /// Starts again if the user has deleted the history. Says whether that was so.
    pub fn restart_if_deleted(&mut self) -> bool {
        let is_gone =
            |log: &Writer| self.store.disk.node(&self.store.path(OPEN).join(&log.name)) == Ok(None);
        let is_deleted = self.log.as_ref().is_some_and(is_gone);
        if is_deleted {
            self.restart();
        }
        is_deleted
    }

    /// Forgets its log and what that has, so that the next step begins another.
    pub fn restart(&mut self) {
        *self = Self::with_header(self.store.clone(), self.header.clone());
    }

    pub(crate) fn append<'p>(
        &mut self,
        steps: impl IntoIterator<Item = (&'p Path, Step)>,
    ) -> io::Result<u64> {
        self.writer()?.append(steps, Time::now())
    }

    /// Records the time of `folder`, unless the log has it.
    pub(crate) fn save_time(&mut self, folder: &Path, node: Node) -> io::Result<()> {
        let id = node.id;
        if !self.saved.contains(&id) && !self.fresh.contains(&id) && self.store.covers(folder) {
            self.append([(folder, Step::Entered(node))])?;
            self.saved.insert(id);
        }
        Ok(())
    }

    fn take<'p, T>(
        &mut self,
        steps: impl IntoIterator<Item = (&'p Path, Step)>,
        step: impl FnOnce() -> Result<T, Errno>,
    ) -> Outcome<T> {
        let mut number = None;
        let steps = steps.into_iter().inspect(|(_, step)| {
            if let Step::Removed(_, content, _) | Step::Written(_, content) = step {
                number = content.number();
            }
        });
        let outcome = self.append(steps).map_err(Failure::History).and_then(|length| {
            Ok(step().inspect_err(|_| self.log.iter_mut().for_each(|log| log.cut(length)))?)
        });
        number.filter(|_| outcome.is_err()).inspect(|&number| self.drop_kept(number));
        outcome
    }

    pub(crate) fn writer(&mut self) -> io::Result<&mut Writer> {
        let writer = match self.log.take() {
            Some(writer) => writer,
            None => Writer::create(&self.store, &random_name(4)?, &self.header)?,
        };
        Ok(self.log.insert(writer))
    }

    /// Half of a move could never be taken back.
    fn covers_both(&self, from: Name, to: Name) -> Outcome<bool> {
        let is_covered = self.store.covers(from.path);
        (is_covered == self.store.covers(to.path)).then_some(is_covered).ok_or(Errno::XDEV.into())
    }

    /// Records the time of the folder that holds `name`, and returns its id.
    fn enter(&mut self, name: Name) -> Outcome<FileId> {
        let node = Node::of(name.folder)?;
        let id = node.id;
        self.save_time(name.path.parent().unwrap_or(name.path), node)?;
        Ok(id)
    }

    fn on_host(&mut self, name: Name, id: FileId) -> Outcome<OwnedFd> {
        if let Some((_, folder)) = self.last_folder.take().filter(|(last, _)| *last == id) {
            return Ok(folder);
        }
        let folder = self.store.disk.parent(name.path)?;
        if Node::of(&folder)?.id == id { Ok(folder) } else { Err(Errno::BUSY.into()) }
    }

    fn needs_content(&self, node: &Node) -> bool {
        node.is_file() && !self.fresh.contains(&node.id)
    }

    /// Whether a description won't do. A symlink or pipe with several names must stay one file.
    fn keeps_itself(&self, node: &Node) -> bool {
        let is_shared = !node.is_folder() && node.links > 1;
        self.needs_content(node) || (is_shared && !self.fresh.contains(&node.id))
    }

    fn described(&self, name: Name, node: &Node) -> Node {
        let staged = self.needs_content(node).then(|| self.store.disk.staged(name.path));
        Node { staged: staged.flatten(), ..node.clone() }
    }

    /// For a file that must keep its name until another takes it.
    fn removal_by_link(&mut self, name: Name, node: &Node, folder: FileId) -> Outcome<Step> {
        if self.keeps_itself(node) {
            let ((kept, number), host) = (self.next_kept()?, self.on_host(name, folder)?);
            if linkat(host, name.last(), kept, number.to_string(), AtFlags::empty()).is_ok() {
                let node = self.described(name, node);
                return Ok(Step::Removed(node, Content::Moved(number), Vec::new()));
            }
        }
        self.removal_by_copy(name, node)
    }

    fn removal_by_copy(&mut self, name: Name, node: &Node) -> Outcome<Step> {
        let needs_content = self.needs_content(node);
        let content =
            if needs_content { self.copy(name, node, u64::MAX)? } else { Content::Unneeded };
        let is_fresh = self.fresh.contains(&node.id);
        let attributes = if is_fresh { Vec::new() } else { keeping::attributes(name, node) };
        Ok(Step::Removed(self.described(name, node), content, attributes))
    }

    fn copy(&mut self, name: Name, node: &Node, limit: u64) -> Outcome<Content> {
        if let Some(number) = self.copies.remove(&node.id) {
            return Ok(Content::Copied(number));
        }
        // In the sandbox, another file may be mounted over this one.
        let host = self.on_host(name, Node::of(name.folder)?.id)?;
        let source = Name { folder: host.as_fd(), ..name }.open(OFlags::RDONLY);
        let (source, (kept, number)) = (source.map_err(io::Error::from)?, self.next_kept()?);
        let target = kept.open(number.to_string().as_ref(), OFlags::WRONLY | OFlags::CREATE);
        let copy = LongCopy {
            path: name.path.to_owned(),
            source,
            target: target.map_err(io::Error::from)?,
            id: node.id,
            number,
        };
        if node.size <= QUICK_COPY_BYTES.min(limit) {
            copy.run().inspect_err(|_| self.drop_kept(number))?;
        } else if !keeping::clone(&copy.source, &copy.target) {
            if node.size <= limit {
                return Err(Failure::CopyFirst(copy));
            }
            self.drop_kept(number);
            return Ok(Content::TooLarge);
        }
        Ok(Content::Copied(number))
    }

    /// A number for a file to keep, and the folder for that.
    pub(crate) fn next_kept(&mut self) -> io::Result<(Disk, u32)> {
        let number = self.next_number + 1;
        let kept = match self.kept.take().filter(|_| !number.is_multiple_of(KEPT_PER_FOLDER)) {
            Some(kept) => kept,
            None => {
                let log = self.writer()?.name.clone();
                self.store.disk.private_folder(&self.store.kept_folder(&log, number))?.into()
            }
        };
        self.next_number = number;
        Ok((self.kept.insert(kept).clone(), number))
    }

    fn drop_kept(&self, number: u32) {
        if let Some(log) = &self.log {
            self.store.delete(&self.store.kept_file(&log.name, number), AtFlags::empty());
            self.store.note_touched();
        }
    }
}
