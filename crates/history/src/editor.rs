//! Changes files on the host, step by step through a recorder, and never through a symlink.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;

use rustix::fs::{
    self, AtFlags, FileType, Gid, Mode, OFlags, RenameFlags, Timestamps, Uid, chownat, utimensat,
};
use rustix::io::Errno;

use crate::disk::{Disk, Name};
use crate::keeping;
use crate::log::{Attributes, Step};
use crate::node::Node;
use crate::recorder::{Failure, Recorder};

pub struct Editor<'a> {
    pub(crate) disk: Disk,
    pub(crate) recorder: &'a mut Recorder,
}

impl Editor<'_> {
    /// The same editor for files that the history doesn't cover, on another disk.
    pub fn on(&mut self, disk: &Disk) -> Editor<'_> {
        Editor { disk: disk.clone(), recorder: self.recorder }
    }

    /// Removes whatever is at `path`, with all that is in it.
    pub fn clear(&mut self, path: &Path) -> io::Result<()> {
        let Some(node) = self.disk.node(path)? else { return Ok(()) };
        let inside =
            if node.is_folder() { self.disk.names(path).unwrap_or_default() } else { vec![] };
        inside.iter().try_for_each(|name| self.clear(&path.join(name)))?;
        let flags = if node.is_folder() { AtFlags::REMOVEDIR } else { AtFlags::empty() };
        self.step(path, |recorder, name| {
            recorder.remove(name, &node, || fs::unlinkat(name.folder, name.last(), flags))
        })
    }

    /// Makes what `node` describes, with its mode. A file gets `content`, if there is any.
    pub fn make(&mut self, path: &Path, node: &Node, content: Option<&File>) -> io::Result<()> {
        let mode = Mode::from_raw_mode(node.mode);
        let file = self.step(path, |recorder, name| {
            recorder.create(name, false, || {
                let (folder, last) = (name.folder, name.last());
                match (node.file_type(), &node.target) {
                    (_, Some(target)) => return fs::symlinkat(target, folder, last).map(|()| None),
                    (FileType::Directory, _) => fs::mkdirat(folder, last, mode)?,
                    (FileType::RegularFile, _) => {
                        let flags =
                            OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
                        return fs::openat(folder, last, flags, Mode::RUSR).map(Some);
                    }
                    (kind, _) => fs::mknodat(folder, last, kind, mode, 0)?,
                }
                name.set_mode(node.mode).map(|()| None)
            })
        })?;
        if let Some(file) = file.map(File::from) {
            content.map_or(Ok(()), |content| fill(&file, content))?;
            fs::fchmod(file, mode)?;
        }
        self.note_left(path)
    }

    /// Makes `path` another name for `existing`.
    pub fn link(&mut self, existing: &Path, path: &Path) -> io::Result<()> {
        let folder = self.disk.parent(existing)?;
        let old = Name { folder: folder.as_fd(), path: existing };
        self.step(path, |recorder, new| {
            let link =
                || fs::linkat(old.folder, old.last(), new.folder, new.last(), AtFlags::empty());
            recorder.create(new, true, link)
        })?;
        self.note_left(path)
    }

    /// It must not be a symlink.
    pub fn set_mode(&mut self, path: &Path, mode: u32) -> io::Result<()> {
        self.change(path, false, |name, _| name.set_mode(mode))
    }

    /// With `exchange`, the two swap names. Otherwise `to` must be free.
    pub(crate) fn rename(&mut self, from: &Path, to: &Path, exchange: bool) -> io::Result<()> {
        let folder = self.disk.parent(from)?;
        let old = Name { folder: folder.as_fd(), path: from };
        self.step(to, |recorder, new| {
            let flags = if exchange { RenameFlags::EXCHANGE } else { RenameFlags::empty() };
            let rename =
                || fs::renameat_with(old.folder, old.last(), new.folder, new.last(), flags);
            match (old.node()?, new.node()?) {
                (Some(a), Some(b)) if exchange => recorder.exchange([old, new], [a, b], rename),
                (Some(node), None) => recorder.rename([old, new], &node, None, rename),
                _ => Err(Errno::EXIST.into()),
            }
        })
    }

    /// Gives a file `content` in place, so that its other names get it too.
    pub(crate) fn overwrite(&mut self, path: &Path, content: &File) -> io::Result<()> {
        let node = self.disk.node(path)?.ok_or(Errno::NOENT)?;
        let is_locked = node.mode & 0o200 == 0;
        if is_locked {
            self.set_mode(path, node.mode | 0o200)?;
        }
        let file = self.step(path, |recorder, name| {
            let node = name.node()?.ok_or(Errno::NOENT)?;
            recorder.write(name, &node, true, || name.open(OFlags::WRONLY))
        })?;
        self.forget_left(path)?;
        file.set_len(0).and_then(|()| fill(&file, content))?;
        if is_locked { self.set_mode(path, node.mode) } else { self.note_left(path) }
    }

    /// Gives `path` the owner, mode and times of `node`, and `attributes` if there are any.
    pub(crate) fn restore(
        &mut self,
        path: &Path,
        node: &Node,
        attributes: Option<&Attributes>,
    ) -> io::Result<()> {
        self.change(path, attributes.is_some(), |name, now| {
            if now.owner != node.owner {
                let (user, group) = (Uid::from_raw(node.owner.0), Gid::from_raw(node.owner.1));
                // Only root may, and a sandbox shows all other users as one.
                let flags = AtFlags::SYMLINK_NOFOLLOW;
                let _ = chownat(name.folder, name.last(), Some(user), Some(group), flags);
            }
            if let Some(attributes) = attributes.filter(|_| now.is_file() || now.is_folder()) {
                // Setting one takes the right to write.
                let _ = name.set_mode(now.mode | 0o600);
                keeping::set_attributes(&name.open(OFlags::RDONLY)?, attributes);
            }
            if now.target.is_none() && (now.mode != node.mode || attributes.is_some()) {
                name.set_mode(node.mode)?;
            }
            set_times(name, node)
        })
    }

    /// Gives the folder `path` the times of `node`, if it is the user's.
    pub(crate) fn restore_time(&mut self, path: &Path, node: &Node) -> io::Result<()> {
        let Some(now) = self.disk.node(path)?.filter(Node::is_folder) else { return Ok(()) };
        self.recorder.save_time(path, now)?;
        let _ = set_times(Name { folder: self.disk.parent(path)?.as_fd(), path }, node);
        Ok(())
    }

    fn change(
        &mut self,
        path: &Path,
        of_attributes: bool,
        change: impl Fn(Name, &Node) -> Result<(), Errno>,
    ) -> io::Result<()> {
        self.forget_left(path)?;
        self.step(path, |recorder, name| {
            let now = name.node()?.ok_or(Errno::NOENT)?;
            recorder.change(name, &now, of_attributes, || change(name, &now))
        })?;
        self.note_left(path)
    }

    /// So that a rollback after a kill can tell somebody's later work from ours.
    fn note_left(&mut self, path: &Path) -> io::Result<()> {
        self.note(path, self.disk.node(path)?)
    }

    fn forget_left(&mut self, path: &Path) -> io::Result<()> {
        self.note(path, None)
    }

    fn note(&mut self, path: &Path, node: Option<Node>) -> io::Result<()> {
        if self.recorder.store.covers(path) {
            self.recorder.append([(path, Step::Left(node))])?;
        }
        Ok(())
    }

    fn step<T>(
        &mut self,
        path: &Path,
        take: impl Fn(&mut Recorder, Name) -> Result<T, Failure>,
    ) -> io::Result<T> {
        let folder = self.parent(path)?;
        loop {
            match take(self.recorder, Name { folder: folder.as_fd(), path }) {
                Ok(taken) => return Ok(taken),
                Err(Failure::Step(error)) => return Err(error.into()),
                Err(Failure::History(error)) => return Err(error),
                Err(Failure::CopyFirst(copy)) => {
                    let outcome = copy.run();
                    self.recorder.add_copy(copy, outcome)?;
                }
            }
        }
    }

    /// The folder that holds `path`. One that is missing is made, in place of whatever is there.
    fn parent(&mut self, path: &Path) -> io::Result<OwnedFd> {
        let folder = path.parent().unwrap_or(path);
        match self.disk.folder(folder) {
            Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP)
                if self.recorder.store.covers(folder) =>
            {
                let mode = FileType::Directory.as_raw_mode() | 0o755;
                self.clear(folder)?;
                self.make(folder, &Node { mode, ..Node::default() }, None)?;
                Ok(self.disk.folder(folder)?)
            }
            found => Ok(found?),
        }
    }
}

fn fill(file: &File, content: &File) -> io::Result<()> {
    if keeping::clone(content, file) { Ok(()) } else { keeping::copy(content, file) }
}

fn set_times(name: Name, node: &Node) -> Result<(), Errno> {
    let (last_access, last_modification) = (node.accessed.into(), node.modified.into());
    let times = Timestamps { last_access, last_modification };
    utimensat(name.folder, name.last(), &times, AtFlags::SYMLINK_NOFOLLOW)
}
