//! The files that are mounted over hidden ones, in the command's own run folder.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::{self, File, FileTimes, Permissions};
use std::io::ErrorKind::NotFound;
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, fstat, openat2};
use rustix::io::Errno;
use rustix::mount::{self, open_tree};

use super::mounts::{COPY, PLAIN, attach};
use super::resolve::by_descriptor;
use crate::files::During;
use crate::sys;
use crate::wire::{AGENT_SOCKET, Cover, Mask, RUN_FOLDER, View};

const NOTICE: &str = "# shellvet hides this file's content from the sandbox. The user can add it \
    to sandbox.filesystem.allowRead.\n";
/// This many notices are files of their own, whose access times tell which were read.
const TELLING_NOTICES: usize = 16;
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
    /// Also puts the runner's work folder out of reach. Returns the SSH agent's listener, if any.
    pub fn mount(view: &View) -> io::Result<(Self, Option<UnixListener>)> {
        mount::mount("tmpfs", RUN_FOLDER, "tmpfs", PLAIN, c"mode=755").during("mount a tmpfs")?;
        let writable = open_tree(CWD, RUN_FOLDER, COPY)?;
        let device = fstat(&writable)?.st_dev;
        let mut covers = Self { writable, device, shared: HashMap::new(), telling: Vec::new() };
        let socket = Path::new(RUN_FOLDER).join(AGENT_SOCKET);
        let agent = view.ssh_agent.then(|| UnixListener::bind(socket)).transpose()?;
        // A read-only mount would record no access. The supervisor refuses every write to these.
        covers.add(&view.files, view.masks.iter())?;
        sys::seal_mount(RUN_FOLDER, false)?;
        Ok((covers, agent))
    }

    pub fn add<'a>(
        &mut self,
        files: &[(String, Vec<u8>)],
        masks: impl Iterator<Item = &'a Mask>,
    ) -> io::Result<()> {
        for (name, content) in files {
            fs::write(self.path(name), content)?;
        }
        for mask in masks {
            // A file that is being replaced just then takes no mount.
            let is_settled =
                |it: &io::Result<()>| !it.as_ref().is_err_and(|it| it.kind() == NotFound);
            let hidden = (0..ATTEMPTS).map(|_| self.hide(mask)).find(is_settled);
            hidden
                .unwrap_or(Err(NotFound.into()))
                .during(format_args!("hide {}", mask.path.display()))?;
        }
        Ok(())
    }

    /// The hidden files whose notices have been read.
    pub fn read(&self) -> impl Iterator<Item = &Path> {
        let was_read = |name: &str| fs::metadata(self.path(name)).is_ok_and(|it| it.atime() != 0);
        self.telling.iter().filter(move |(name, _)| was_read(name)).map(|(_, path)| path.as_ref())
    }

    fn hide(&mut self, mask: &Mask) -> io::Result<()> {
        let flags = OFlags::PATH | OFlags::CLOEXEC;
        let target = match openat2(CWD, &mask.path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)
        {
            // What the supervisor can't reach, the command can't either.
            Err(Errno::NOENT | Errno::NOTDIR | Errno::ACCESS) => return Ok(()),
            other => other?,
        };
        if fstat(&target)?.st_dev == self.device {
            return Ok(());
        }
        let mut name = format!("cover-{}", self.shared.len() + self.telling.len());
        if mask.cover == Cover::Notice && self.telling.len() < TELLING_NOTICES {
            make(&self.path(&name), &mask.cover)?;
            self.telling.push((name.clone(), mask.path.clone()));
        } else if let Some(made) = self.shared.get(&mask.cover) {
            name.clone_from(made);
        } else {
            make(&self.path(&name), &mask.cover)?;
            self.shared.insert(mask.cover.clone(), name.clone());
        }
        attach(open_tree(CWD, Path::new(RUN_FOLDER).join(name), COPY)?, target)
    }

    fn path(&self, name: &str) -> PathBuf {
        Path::new(&by_descriptor(&self.writable)).join(name)
    }
}

fn make(path: &Path, cover: &Cover) -> io::Result<()> {
    let (size, mode) = match *cover {
        Cover::TrackedFolder(ref files) => return make_folder(path, files),
        Cover::LockedFolder => {
            return fs::create_dir(path)
                .and_then(|()| fs::set_permissions(path, Permissions::from_mode(0o000)));
        }
        Cover::LockedFile => (0, 0),
        Cover::Notice => (NOTICE.len() as u64, 0o444),
        Cover::Tracked { size, executable } => (size, if executable { 0o555 } else { 0o444 }),
    };
    let mut file = File::create(path)?;
    file.write_all(format!("{NOTICE:\n<0$}", size.min(u16::MAX.into()) as usize).as_bytes())?;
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
