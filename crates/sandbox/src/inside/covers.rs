//! The files that are mounted over hidden ones, in the command's own run folder.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::{self, File, FileTimes, Permissions};
use std::io::ErrorKind::NotFound;
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::net::UnixListener;
use std::path::Path;
use std::time::UNIX_EPOCH;

use rustix::fs::{CWD, Mode, ResolveFlags, fstat, openat2};
use rustix::io::Errno;
use rustix::mount::{self, UnmountFlags, open_tree};

use shellvet_host::files::During;

use super::capabilities;
use super::mounts::{COPY, PLAIN, attach};
use super::own_proc::{self, HANDLE};
use crate::sys;
use crate::wire::{Cover, Mask, RUN_FOLDER, View};

const COMMENT: &str = "# shellvet hides this file's content from the sandbox. The user can add it \
    to sandbox.filesystem.allowRead.\n";
/// This many comments are files of their own, whose access times tell which were read.
const TELLING_COMMENTS: usize = 16;
const ATTEMPTS: usize = 10;

pub struct Covers {
    /// The run folder, through a mount that stays writable.
    writable: OwnedFd,
    pub device: u64,
    /// Names in the run folder.
    shared: HashMap<Cover, String>,
    /// Names in the run folder, and what each hides.
    telling: Vec<(String, OsString)>,
}

impl Covers {
    /// Also puts the layers of previews out of reach. Returns the SSH agent's listener, if any.
    pub fn mount(view: &View) -> io::Result<(Self, Option<UnixListener>)> {
        mount::mount("tmpfs", RUN_FOLDER, "tmpfs", PLAIN, c"mode=755").during("mount a tmpfs")?;
        let writable = open_tree(CWD, RUN_FOLDER, COPY)?;
        let device = fstat(&writable)?.st_dev;
        let mut covers = Self { writable, device, shared: HashMap::new(), telling: Vec::new() };
        let agent = view.ssh_agent.as_ref().map(UnixListener::bind).transpose()?;
        // A read-only mount would record no access. The supervisor refuses every write to these.
        covers.add(&view.files, view.masks.iter(), &[])?;
        sys::seal_mount(RUN_FOLDER, false)?;
        Ok((covers, agent))
    }

    /// A file whose inode is among the `spared` gets no cover.
    pub fn add<'a>(
        &mut self,
        files: &[(String, Vec<u8>)],
        masks: impl Iterator<Item = &'a Mask>,
        spared: &[u64],
    ) -> io::Result<()> {
        for (name, content) in files {
            self.at(name, |path| {
                fs::create_dir_all(path.parent().unwrap_or(path))?;
                fs::write(path, content)
            })?;
        }
        for mask in masks {
            // A file that is being replaced just then takes no mount.
            let is_settled =
                |it: &io::Result<()>| !it.as_ref().is_err_and(|it| it.kind() == NotFound);
            let hidden = (0..ATTEMPTS).map(|_| self.hide(mask, spared)).find(is_settled);
            hidden
                .unwrap_or(Err(NotFound.into()))
                .during(format_args!("hide {}", mask.path.display()))?;
        }
        Ok(())
    }

    /// The hidden files whose comments have been read.
    pub fn read(&self) -> impl Iterator<Item = &Path> {
        let was_read =
            |name: &str| self.at(name, |path| fs::metadata(path)).is_ok_and(|it| it.atime() != 0);
        self.telling.iter().filter(move |(name, _)| was_read(name)).map(|(_, path)| path.as_ref())
    }

    fn hide(&mut self, mask: &Mask, spared: &[u64]) -> io::Result<()> {
        let target =
            match openat2(CWD, &mask.path, HANDLE, Mode::empty(), ResolveFlags::NO_SYMLINKS) {
                // What the supervisor can't reach, the command can't either.
                Err(Errno::NOENT | Errno::NOTDIR | Errno::ACCESS) => return Ok(()),
                other => other?,
            };
        let found = fstat(&target)?;
        if found.st_dev == self.device || spared.contains(&found.st_ino) {
            return Ok(());
        }
        let mut name = format!("cover-{}", self.shared.len() + self.telling.len());
        if mask.cover == Cover::Comment && self.telling.len() < TELLING_COMMENTS {
            self.at(&name, |path| make(path, &mask.cover))?;
            self.telling.push((name.clone(), mask.path.clone()));
        } else if let Some(made) = self.shared.get(&mask.cover) {
            name.clone_from(made);
        } else {
            self.at(&name, |path| make(path, &mask.cover))?;
            self.shared.insert(mask.cover.clone(), name.clone());
        }
        attach(open_tree(CWD, Path::new(RUN_FOLDER).join(name), COPY)?, target)
    }

    /// Gives `work` a path by which it can write to `name` in the run folder.
    fn at<T>(&self, name: &str, work: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
        own_proc::working_in(&self.writable, || Ok(work(name.as_ref())))?
    }
}

/// Runs `work` on a thread for which `path` has no cover. The command never sees it uncovered.
pub fn without_cover<T: Send>(path: &Path, work: impl FnOnce() -> T + Send) -> io::Result<T> {
    let uncovered = || {
        let uncover = || {
            sys::unshare_mounts()
                .and_then(|()| mount::unmount(path, UnmountFlags::DETACH | UnmountFlags::NOFOLLOW))
        };
        capabilities::mounting(|| Ok(uncover()?)).map(|()| work())
    };
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().spawn_scoped(scope, uncovered)?;
        thread.join().map_err(|_| io::Error::other("a thread failed"))?
    })
}

fn make(path: &Path, cover: &Cover) -> io::Result<()> {
    match cover {
        Cover::TrackedFolder(files) => make_folder(path, files),
        Cover::LockedFolder => fs::create_dir(path)
            .and_then(|()| fs::set_permissions(path, Permissions::from_mode(0o000))),
        _ => fill(&File::create(path)?, cover),
    }
}

/// Turns an empty file into `cover`.
pub fn fill(mut file: &File, cover: &Cover) -> io::Result<()> {
    let (size, mode) = match *cover {
        Cover::Text(ref text) => {
            // This time tells the file tools that it is no mere stand-in.
            file.write_all(text).and_then(|()| file.set_modified(UNIX_EPOCH))?;
            return file.set_permissions(Permissions::from_mode(0o444));
        }
        Cover::LockedFile | Cover::LockedFolder | Cover::TrackedFolder(_) => (0, 0),
        Cover::Comment => (COMMENT.len() as u64, 0o444),
        Cover::Tracked { size, executable } => (size, if executable { 0o555 } else { 0o444 }),
    };
    file.write_all(format!("{COMMENT:\n<0$}", size.min(u16::MAX.into()) as usize).as_bytes())?;
    file.set_len(size)?;
    file.set_times(FileTimes::new().set_accessed(UNIX_EPOCH))?;
    file.set_permissions(Permissions::from_mode(mode))
}

fn make_folder(path: &Path, files: &[(OsString, Cover)]) -> io::Result<()> {
    files.iter().try_for_each(|(name, cover)| {
        let file = path.join(name);
        fs::create_dir_all(file.parent().unwrap_or(path)).and_then(|()| make(&file, cover))
    })?;
    fs::set_permissions(path, Permissions::from_mode(0o111))
}
