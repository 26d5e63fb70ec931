//! Protected files that git must be able to write: checkouts, its settings and `.git` files.
//!
//! The writer gets a file in memory. Its content reaches the disk once it has been checked, in a
//! new file that the command has no descriptor for.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, Mode, OFlags, fchmod, openat, unlinkat};
use rustix::io::Errno;
use shellvet_history::{Failure, Node, Recorder};
use shellvet_host::files::{read_regular, read_whole};
use shellvet_host::paths::trace;
use shellvet_policy::paths::names::Kind;

use super::errand::Stop;
use super::gate::Gate;
use crate::git::config;
use crate::git::objects::MAX_FILE_BYTES;
use crate::guard::{Facts, Protection, Staged, can_approve, wording};
use crate::inside::own_proc;
use crate::inside::resolve::Place;
use crate::memory::in_memory;
use crate::sys;
use crate::wire::Claim;

/// Each holds a descriptor.
const MAX_CHECKOUTS: usize = 256;
const MAX_GIT_FILES: usize = 8;

#[derive(Default)]
pub struct Staging {
    checkouts: Vec<Draft>,
    git_files: Vec<Draft>,
    /// Protected files that the command has removed, to put back if what replaces one is refused.
    removed: HashMap<PathBuf, (Vec<u8>, Mode)>,
}

struct Draft {
    path: PathBuf,
    protection: Protection,
    mode: Mode,
    memory: File,
    /// The size at which it was last checked.
    checked: u64,
}

impl Staging {
    pub fn is_empty(&self) -> bool {
        self.checkouts.is_empty() && self.git_files.is_empty() && self.removed.is_empty()
    }

    /// Returns the file that the command gets in place of a real one.
    pub fn stage(
        &mut self,
        gate: &mut Gate,
        recorder: &mut Recorder,
        place: &Place,
        staged: Staged,
        protection: Protection,
        mode: Mode,
    ) -> Result<OwnedFd, Stop> {
        if self.checkouts.len() == MAX_CHECKOUTS {
            self.settle_checkouts(gate, recorder)?;
        }
        let memory = in_memory(b"").or(Err(Errno::NFILE))?;
        // Git notes the mode of what it wrote, so the stand-in must have the same.
        fchmod(&memory, mode | Mode::RUSR)?;
        let lent = memory.try_clone().or(Err(Errno::NFILE))?.into();
        let draft = Draft { path: place.path.clone(), protection, mode, memory, checked: 0 };
        self.withdraw(&place.path);
        if staged == Staged::Checkout {
            self.checkouts.push(draft);
            return Ok(lent);
        }
        // Git's next step reads these, before it makes any call that we see.
        let is_worktrees =
            place.path.ancestors().nth(2).is_some_and(|it| it.ends_with("worktrees"));
        match place.last.as_encoded_bytes() {
            b".git" => Ok(()),
            b"commondir" if is_worktrees => {
                write(recorder, &place.path, b"../..\n", mode).map(drop)
            }
            b"commondir" => return Err(gate.refuse(&place.path, protection)),
            _ => write(recorder, &place.path, b"", mode).map(drop),
        }?;
        self.git_files.drain(..self.git_files.len().saturating_sub(MAX_GIT_FILES));
        self.git_files.push(draft);
        Ok(lent)
    }

    /// Forgets what was staged for `path`, and says whether anything was.
    pub fn withdraw(&mut self, path: &Path) -> bool {
        let drafts = [&mut self.checkouts, &mut self.git_files].into_iter();
        drafts.flat_map(|drafts| drafts.extract_if(.., |draft| draft.path == path)).count() > 0
    }

    pub fn before_removing(&mut self, gate: &Gate, place: &Place, node: &Node) {
        let is_named =
            |protection| !matches!(protection, Protection::GitSettings | Protection::GitLink);
        if node.is_file()
            && gate.guard.protection(&place.text).is_some_and(is_named)
            && let Ok(content) = read_regular(&place.path, MAX_FILE_BYTES)
        {
            self.removed.insert(place.path.clone(), (content, Mode::from_raw_mode(node.mode)));
        }
    }

    /// Git writes new settings to a lock file, and renames that. If they pass, `from` is made anew:
    /// the command may still have it open, or linked elsewhere.
    pub fn check_new_settings(
        &mut self,
        gate: &mut Gate,
        recorder: &mut Recorder,
        from: &Place,
        node: &Node,
        to: &Place,
    ) -> Result<(), Stop> {
        let content =
            node.is_file().then(|| read_regular(&from.path, config::MAX_BYTES).ok()).flatten();
        match content.filter(|content| adds_nothing_doubtful(&to.path, content)) {
            Some(content) => {
                Ok(write(recorder, &from.path, &content, Mode::from_raw_mode(node.mode & 0o777))
                    .map(drop)?)
            }
            None => {
                gate.seek_approval(&[(&to.path, Protection::GitSettings)])?;
                Err(gate.refuse_unapproved(&to.path, Protection::GitSettings))
            }
        }
    }

    pub fn settle_git_files(&mut self, gate: &mut Gate, recorder: &mut Recorder) {
        for draft in &mut self.git_files {
            let size = draft.memory.metadata().map_or(0, |metadata| metadata.len());
            if size == std::mem::replace(&mut draft.checked, size) {
                continue;
            }
            let content = draft.content().unwrap_or(vec![0]);
            let is_safe = match draft.path.file_name().map(|name| name.as_encoded_bytes()) {
                Some(b".git") => leads_to_guarded_git_folder(gate, &draft.path, &content),
                Some(b"commondir") if content.trim_ascii_end() == b"../.." => continue,
                Some(b"commondir") => false,
                _ => adds_nothing_doubtful(&draft.path, &content),
            };
            match is_safe.then(|| write(recorder, &draft.path, &content, draft.mode)) {
                Some(Ok(place)) => gate.note_written(&place),
                _ => drop(gate.refuse(&draft.path, draft.protection)),
            }
        }
    }

    pub fn settle_checkouts(
        &mut self,
        gate: &mut Gate,
        recorder: &mut Recorder,
    ) -> Result<(), Stop> {
        let claim = |it: &Draft| Claim {
            path: it.path.clone().into(),
            content: it.content().unwrap_or(vec![0]),
        };
        let claims: Vec<_> = self.checkouts.iter().map(claim).collect();
        let trusted = gate.answers.are_trusted(&claims)?;
        let is_approvable = |draft: &Draft| {
            can_approve(
                draft.protection,
                &Facts { exists: self.removed.contains_key(&draft.path), ..Facts::default() },
            )
        };
        let doubted =
            self.checkouts.iter().zip(&trusted).filter(|(draft, is)| !**is && is_approvable(draft));
        let doubted: Vec<_> = doubted.map(|(draft, _)| (&*draft.path, draft.protection)).collect();
        gate.seek_approval(&doubted)?;
        let approved: Vec<_> = doubted
            .iter()
            .filter(|it| gate.is_approved(it.0, it.1))
            .map(|it| it.0.to_owned())
            .collect();
        for ((draft, claim), is_trusted) in
            std::mem::take(&mut self.checkouts).into_iter().zip(claims).zip(trusted)
        {
            let is_allowed =
                (is_trusted || approved.contains(&draft.path)) && draft.content().is_ok();
            let earlier = self.removed.remove(&draft.path);
            let (content, mode) =
                if is_allowed { Some((claim.content, draft.mode)) } else { earlier }.unzip();
            let written = content
                .zip(mode)
                .map(|(content, mode)| write(recorder, &draft.path, &content, mode));
            if let Some(Ok(place)) = &written {
                gate.note_written(place);
                gate.files.note_path(draft.path.clone());
            }
            if written.is_none() {
                remove_empty_folders(gate, recorder, &draft.path);
            }
            if !is_allowed || !matches!(written, Some(Ok(_))) {
                gate.report(&draft.path, |target| {
                    wording::not_checked_out(target, draft.protection)
                });
            }
        }
        Ok(())
    }

    /// A checkout may replace the workspace's own policy, but not leave it without one.
    pub fn put_back_policy(&mut self, gate: &mut Gate, recorder: &mut Recorder) {
        for (path, (content, mode)) in std::mem::take(&mut self.removed) {
            let text = path.to_string_lossy();
            let protection =
                gate.guard.protection(&text).filter(|it| it.kind() == Some(Kind::Policy));
            if let Some(protection) =
                protection.filter(|_| !gate.guard.shown(&text).contains('/') && !path.exists())
            {
                let _ = write(recorder, &path, &content, mode);
                let _ = gate.refuse(&path, protection);
            }
        }
    }
}

impl Draft {
    fn content(&self) -> io::Result<Vec<u8>> {
        read_whole(
            &own_proc::open(&own_proc::path_to(&self.memory), OFlags::RDONLY)?.into(),
            MAX_FILE_BYTES,
        )
    }
}

/// Puts a new file at `path`, unless a folder on the way has become a symlink.
fn write(recorder: &mut Recorder, path: &Path, content: &[u8], mode: Mode) -> Result<Place, Errno> {
    let errno = |failure| if let Failure::Step(error) = failure { error } else { Errno::IO };
    let place = Place::at(path)?;
    if let Some(node) = place.node()? {
        let unlink = || unlinkat(&place.folder, &place.last, AtFlags::empty());
        recorder.remove(place.name(), &node, unlink).map_err(errno)?;
    }
    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
    let file =
        recorder.create(place.name(), false, || openat(&place.folder, &place.last, flags, mode));
    let mut file = File::from(file.map_err(errno)?);
    fchmod(&file, mode)?;
    file.write_all(content).map_err(sys::errno)?;
    Ok(place)
}

/// As git does for a file that it removes.
fn remove_empty_folders(gate: &Gate, recorder: &mut Recorder, file: &Path) {
    let is_inside = |path: &&Path| {
        gate.guard.relative(&path.to_string_lossy()).is_some_and(|it| !it.is_empty())
    };
    let remove = |path| {
        let place = Place::at(path).ok()?;
        let rmdir = || unlinkat(&place.folder, &place.last, AtFlags::REMOVEDIR);
        recorder.remove(place.name(), &place.node().ok()?.filter(Node::is_folder)?, rmdir).ok()
    };
    file.ancestors().skip(1).take_while(is_inside).try_for_each(remove);
}

/// A `.git` file may only name a folder whose settings and hooks are protected.
fn leads_to_guarded_git_folder(gate: &Gate, file: &Path, content: &[u8]) -> bool {
    let target = str::from_utf8(content).ok().and_then(|text| text.strip_prefix("gitdir: "));
    let Some(target) = target.map(|target| target.trim_end_matches(['\n', '\r'])) else {
        return false;
    };
    let traced = trace(&file.with_file_name(target));
    traced.links.is_empty()
        && !config::climbs_late(target)
        && !target.contains('\0')
        && gate.guard.protection(&traced.end.join("config").to_string_lossy())
            == Some(Protection::GitSettings)
}

/// Whether `content` differs from the settings at `path` only in what is known to be harmless.
fn adds_nothing_doubtful(path: &Path, content: &[u8]) -> bool {
    let before = match read_regular(path, config::MAX_BYTES) {
        Ok(text) => config::doubtful(path, &text),
        Err(error) => (error.kind() == io::ErrorKind::NotFound).then(Vec::new),
    };
    before.is_some() && before == config::doubtful(path, content)
}
