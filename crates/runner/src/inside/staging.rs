//! Protected files that git must be able to write: checkouts, its settings and `.git` files.
//!
//! The writer gets a file in memory. Its content reaches the disk once it has been checked, in a
//! new file that the command has no descriptor for.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Access, AtFlags, Mode, OFlags, Stat, accessat, renameat, unlinkat};
use rustix::io::{Errno, Result};
use shellvet_policy::paths::names::Kind as Protected;

use super::changes::Warden;
use super::committed::{Claim, Purpose};
use super::resolve::{Place, by_descriptor};
use crate::files::{errno, in_memory, read_regular, trace};
use crate::git::config;
use crate::git::objects::MAX_FILE_BYTES;
use crate::guard::Reason;

const GIT_CONFIG: Reason = Reason::Name(Protected::GitConfig);
/// Each holds a descriptor.
const MAX_STAGED: usize = 256;

#[derive(Default)]
pub struct Staging {
    checkouts: Vec<(Staged, Purpose)>,
    /// Read back at once by their writers, so they are checked before each later call.
    git_files: Vec<Staged>,
    /// Protected folders that git made for a checkout. They go again if it puts nothing there.
    pub folders: Vec<PathBuf>,
}

struct Staged {
    path: PathBuf,
    reason: Reason,
    mode: u32,
    memory: File,
    /// The size at which it was last checked.
    checked: u64,
}

impl Staging {
    /// Forgets what was staged for `path`, and says whether anything was.
    pub fn withdraw(&mut self, path: &Path) -> bool {
        let before = self.checkouts.len() + self.git_files.len();
        self.checkouts.retain(|(staged, _)| staged.path != path);
        self.git_files.retain(|staged| staged.path != path);
        self.checkouts.len() + self.git_files.len() < before
    }
}

impl Warden<'_> {
    pub fn has_staged(&self) -> bool {
        let Staging { checkouts, git_files, folders } = &self.staging;
        !(checkouts.is_empty() && git_files.is_empty() && folders.is_empty())
    }

    pub(super) fn is_git_config(&self, place: &Place) -> bool {
        self.guard.reason(&place.text, false) == Some(GIT_CONFIG) && place.name != ".gitconfig"
    }

    /// The file in memory for a new protected name, if it is one that git may need.
    pub(super) fn stage(
        &mut self,
        place: &Place,
        reason: Reason,
        flags: OFlags,
        mode: Mode,
    ) -> Result<Option<OwnedFd>> {
        let is_git_file = reason == Reason::GitLink || self.is_git_config(place);
        let is_checkout = matches!(reason, Reason::Name(_))
            && flags.contains(OFlags::EXCL)
            && !self.exempt.is_released(&place.path)
            && !self.guard.is_in_git_folder(&place.text)
            && self.caller.is_git();
        if !(is_git_file || is_checkout) || place.stat()?.is_some() {
            return Ok(None);
        }
        self.explain(place, accessat(&place.folder, ".", Access::WRITE_OK, AtFlags::empty()))?;
        let mode = mode.bits() & !self.caller.umask()?.bits();
        // Git notes the mode of what it wrote, so the stand-in must have the same.
        let (staged, lent) = Staged::new(place, reason, mode)?;
        if !is_git_file {
            if self.staging.checkouts.len() == MAX_STAGED {
                self.settle_checkouts();
            }
            self.staging.checkouts.push((staged, self.purpose_of_creating(reason)));
            return Ok(Some(lent));
        }
        // Git's next step reads these, before it makes any call that we see.
        match place.name.as_encoded_bytes() {
            b".git" => Ok(()),
            b"commondir" if is_worktree_folder(place.path.parent()) => staged.write(b"../..\n"),
            b"commondir" => return Ok(None),
            _ => staged.write(b""),
        }
        .map_err(errno)?;
        self.add_git_file(staged);
        Ok(Some(lent))
    }

    /// Git rewrites a submodule's `.git` file in place.
    pub(super) fn restage(&mut self, place: &Place, flags: OFlags) -> Result<Option<OwnedFd>> {
        if place.name != ".git"
            || !flags.contains(OFlags::TRUNC)
            || self.guard.reason(&place.text, false) != Some(Reason::GitLink)
            || !self.is_harmless_git_file(&place.path)
            || !self.caller.is_git()
        {
            return Ok(None);
        }
        self.explain(place, accessat(&place.folder, ".", Access::WRITE_OK, AtFlags::empty()))?;
        let (staged, lent) = Staged::new(place, Reason::GitLink, 0o644)?;
        self.add_git_file(staged);
        Ok(Some(lent))
    }

    fn add_git_file(&mut self, staged: Staged) {
        self.staging.withdraw(&staged.path);
        if self.staging.git_files.len() == 8 {
            self.staging.git_files.remove(0);
        }
        self.staging.git_files.push(staged);
    }

    /// Git writes new settings to a lock file, and renames that.
    pub(super) fn replace_git_config(
        &mut self,
        from: &Place,
        source: &Stat,
        to: &Place,
    ) -> Result<()> {
        let content = read_regular(&from.path, config::MAX_BYTES).map_err(errno)?;
        if !keeps_launchers(&to.path, &content) || to.link_target().is_ok() {
            return Err(self.block(&to.text, GIT_CONFIG));
        }
        // The command may still have the lock file open, or linked elsewhere.
        self.explain(from, unlinkat(&from.folder, &from.name, AtFlags::empty()))?;
        write_new(&from.path, &content, source.st_mode & 0o777).map_err(errno)?;
        self.explain(to, renameat(&from.folder, &from.name, &to.folder, &to.name))?;
        self.staging.withdraw(&to.path);
        Ok(())
    }

    pub fn settle_git_files(&mut self) {
        let mut files = std::mem::take(&mut self.staging.git_files);
        for staged in &mut files {
            let size = staged.memory.metadata().map_or(0, |metadata| metadata.len());
            if size == std::mem::replace(&mut staged.checked, size) {
                continue;
            }
            let content = staged.content().unwrap_or(vec![0]);
            let is_safe = match staged.path.file_name().map(|name| name.as_encoded_bytes()) {
                Some(b".git") => self.leads_to_guarded_git_folder(&staged.path, &content),
                Some(b"commondir") if content.trim_ascii_end() == b"../.." => continue,
                Some(b"commondir") => false,
                _ => keeps_launchers(&staged.path, &content),
            };
            let replace =
                || fs::remove_file(&staged.path).or(Ok(())).and_then(|()| staged.write(&content));
            if !(is_safe && staged.is_in_place() && replace().is_ok()) {
                self.block(&staged.path.to_string_lossy(), staged.reason);
            }
        }
        self.staging.git_files = files;
    }

    pub(super) fn settle_checkouts(&mut self) {
        let checkouts = std::mem::take(&mut self.staging.checkouts);
        for group in checkouts.chunk_by(|a, b| a.1 == b.1) {
            let contents: Vec<_> =
                group.iter().map(|(staged, _)| staged.content().unwrap_or(vec![0])).collect();
            let claims = group.iter().zip(&contents);
            let claims: Vec<_> = claims
                .map(|((staged, _), content)| Claim { path: &staged.path, content })
                .collect();
            let verified = self.verify(&claims, group[0].1);
            for (((staged, _), content), is_committed) in group.iter().zip(&contents).zip(verified)
            {
                if !(is_committed && staged.is_in_place() && staged.write(content).is_ok()) {
                    self.block(&staged.path.to_string_lossy(), staged.reason);
                } else {
                    self.exempt.checked_out.insert(staged.path.clone());
                }
            }
        }
    }

    pub fn settle_all(&mut self) {
        self.settle_git_files();
        self.settle_checkouts();
        for folder in
            self.staging.folders.drain(..).rev().filter(|folder| trace(folder).1.is_empty())
        {
            let _ = fs::remove_dir(folder);
        }
    }

    /// A `.git` file may only name a folder whose settings and hooks are protected.
    fn leads_to_guarded_git_folder(&self, file: &Path, content: &[u8]) -> bool {
        let target = str::from_utf8(content).ok().and_then(|text| text.strip_prefix("gitdir: "));
        let Some(target) = target.map(|target| target.trim_end_matches(['\n', '\r'])) else {
            return false;
        };
        let (reached, links) = trace(&file.with_file_name(target));
        let settings = reached.join("config");
        // A `..` after a name could be made to climb out of a symlink later.
        let climbs_late =
            target.split('/').skip_while(|part| *part == "..").any(|part| part == "..");
        links.is_empty()
            && !climbs_late
            && !target.contains('\0')
            && self.guard.reason(&settings.to_string_lossy(), false) == Some(GIT_CONFIG)
    }
}

impl Staged {
    fn new(place: &Place, reason: Reason, mode: u32) -> Result<(Self, OwnedFd)> {
        let memory = in_memory(b"").map_err(errno)?;
        rustix::fs::fchmod(&memory, Mode::from_raw_mode(mode) | Mode::RUSR)?;
        let lent = memory.try_clone().map_err(|_| Errno::MFILE)?.into();
        Ok((Self { path: place.path.clone(), reason, mode, memory, checked: 0 }, lent))
    }

    fn content(&self) -> io::Result<Vec<u8>> {
        read_regular(by_descriptor(&self.memory), MAX_FILE_BYTES)
    }

    /// No folder on its way has become a symlink since it was staged.
    fn is_in_place(&self) -> bool {
        trace(&self.path).1.is_empty()
    }

    fn write(&self, content: &[u8]) -> io::Result<()> {
        write_new(&self.path, content, self.mode)
    }
}

fn write_new(path: &Path, content: &[u8], mode: u32) -> io::Result<()> {
    let mut file = File::options().write(true).create_new(true).mode(mode).open(path)?;
    rustix::fs::fchmod(&file, Mode::from_raw_mode(mode))?;
    file.write_all(content)
}

fn is_worktree_folder(folder: Option<&Path>) -> bool {
    folder.and_then(Path::parent).is_some_and(|parent| parent.ends_with("worktrees"))
}

/// Whether `content` runs exactly the programs that the settings at `path` already do.
fn keeps_launchers(path: &Path, content: &[u8]) -> bool {
    let before = match read_regular(path, config::MAX_BYTES) {
        Ok(text) => config::launchers(&text),
        Err(error) => (error.kind() == io::ErrorKind::NotFound).then(Vec::new),
    };
    before.is_some() && before == config::launchers(content)
}
