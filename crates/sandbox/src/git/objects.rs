//! Asks git what it has committed. The repository is untrusted, so git may run and fetch nothing.

use std::ffi::OsStr;
use std::io::{Read, Seek};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, PidfdFlags, pidfd_open};

use crate::memory::in_memory;

/// A larger file is never taken for committed.
pub const MAX_FILE_BYTES: u64 = 8 << 20;
const PATIENCE: Timespec = Timespec { tv_sec: 10, tv_nsec: 0 };

/// Git, in the top folder of a work tree. Paths start there.
#[derive(Clone, Copy)]
pub struct Git<'a> {
    pub program: &'a str,
    pub top: &'a Path,
}

impl Git<'_> {
    pub fn ignores(self, path: &Path) -> bool {
        let input = [b"./", path.as_os_str().as_bytes(), b"\0"].concat();
        self.ask(&["--no-literal-pathspecs", "check-ignore", "--no-index", "--stdin", "-z"], &input)
            .is_some()
    }

    /// The size that the index has for each path.
    pub fn staged_sizes(self, paths: &[&Path]) -> Vec<Option<u64>> {
        self.blobs(":0:", paths).into_iter().map(|blob| Some(blob?.1)).collect()
    }

    /// What the index has below `folder`, and whether each is executable. `None` unless all are
    /// regular files.
    pub fn staged_files(self, folder: &Path) -> Option<Vec<(PathBuf, bool)>> {
        let args = ["ls-files", "--stage", "-z", "--"].map(OsStr::new);
        let listing = self.ask(&[&args[..], &[folder.as_os_str()]].concat(), b"")?;
        let file = |entry: &[u8]| {
            let path = OsStr::from_bytes(&entry[memchr::memchr(b'\t', entry)? + 1..]);
            entry.starts_with(b"100").then(|| (path.into(), entry.starts_with(b"100755")))
        };
        listing.split(|&byte| byte == 0).filter(|entry| !entry.is_empty()).map(file).collect()
    }

    /// For each path and content, whether `HEAD` has exactly that.
    pub fn in_head(self, files: &[(&Path, &[u8])]) -> Vec<bool> {
        let paths: Vec<_> = files.iter().map(|(path, _)| *path).collect();
        let mut blobs = self.blobs("HEAD:", &paths);
        // A blob is never larger than its checkout, and only those need to be loaded.
        for (blob, (_, content)) in blobs.iter_mut().zip(files) {
            blob.take_if(|(_, size)| *size > content.len() as u64);
        }
        let ids: String = blobs.iter().flatten().map(|(id, _)| format!("{id}\n")).collect();
        let output = (!ids.is_empty()).then(|| self.ask(&["cat-file", "--batch="], ids.as_bytes()));
        let output = output.flatten().unwrap_or_default();
        let mut rest = &output[..];
        let mut check = |size: u64, content: &[u8]| {
            // Each blob stands between two newlines.
            let framed = rest.split_off(..size as usize + 2);
            let blob = framed.map(|framed| &framed[1..=size as usize]);
            blob.is_some_and(|blob| blob == content || blob == without_returns(content))
        };
        blobs
            .into_iter()
            .zip(files)
            .map(|(blob, file)| blob.is_some_and(|it| check(it.1, file.1)))
            .collect()
    }

    pub fn has_blob(self, content: &[u8]) -> bool {
        let has = |content: &[u8]| {
            let id = self.ask(&["hash-object", "--no-filters", "--stdin"], content);
            id.is_some_and(|id| {
                self.ask(&["cat-file", "-e", String::from_utf8_lossy(&id).trim()], b"").is_some()
            })
        };
        has(content) || (content.contains(&b'\r') && has(&without_returns(content)))
    }

    pub fn command(self) -> Command {
        command(self.program, self.top, ".git")
    }

    fn blobs(self, revision: &str, paths: &[&Path]) -> Vec<Option<(String, u64)>> {
        let mut input = Vec::new();
        for path in paths.iter().map(|path| path.as_os_str().as_bytes()) {
            let fits_a_line = !path.contains(&b'\n') && !path.ends_with(b"\r");
            input.extend(
                [revision.as_bytes(), if fits_a_line { path } else { b"" }, b"\n"].concat(),
            );
        }
        let output = self.ask(&["cat-file", "--batch-check"], &input).unwrap_or_default();
        let blob = |line: &[u8]| {
            let (id, size) = str::from_utf8(line).ok()?.split_once(" blob ")?;
            Some((id.to_owned(), size.parse().ok()?))
        };
        let mut lines = output.split(|&byte| byte == b'\n');
        paths.iter().map(|_| blob(lines.next()?)).collect()
    }

    fn ask(self, args: &[impl AsRef<OsStr>], input: &[u8]) -> Option<Vec<u8>> {
        output(self.command().args(args), input)
    }
}

/// For a git folder that may have no work tree.
pub fn ask_in_git_folder(program: &str, folder: &Path, args: &[&str]) -> Option<Vec<u8>> {
    output(command(program, folder, ".").args(args), b"")
}

fn command(program: &str, folder: &Path, git_folder: &str) -> Command {
    let mut command = Command::new(program);
    command
        .args(["--literal-pathspecs", "--no-replace-objects", "--no-pager"])
        .args(["--git-dir", git_folder, "-c", "core.fsmonitor=false"])
        .current_dir(folder)
        .env_clear()
        .envs([("GIT_ALLOW_PROTOCOL", ""), ("GIT_NO_LAZY_FETCH", "1")])
        .stderr(Stdio::null());
    command
}

/// `None` unless it succeeds in time.
fn output(command: &mut Command, input: &[u8]) -> Option<Vec<u8>> {
    let mut output = in_memory(b"").ok()?;
    let mut child =
        command.stdin(in_memory(input).ok()?).stdout(output.try_clone().ok()?).spawn().ok()?;
    let ended = pidfd_open(Pid::from_child(&child), PidfdFlags::empty()).and_then(|pidfd| {
        rustix::io::retry_on_intr(|| {
            poll(&mut [PollFd::new(&pidfd, PollFlags::IN)], Some(&PATIENCE))
        })
    });
    if ended != Ok(1) {
        let _ = child.kill();
    }
    child.wait().ok().filter(|status| status.success())?;
    let mut bytes = Vec::new();
    output.rewind().and_then(|()| output.read_to_end(&mut bytes)).ok()?;
    Some(bytes)
}

/// What git stores for a file that it checked out with CRLF.
pub fn without_returns(content: &[u8]) -> Vec<u8> {
    let is_return = |at: usize| content[at..].starts_with(b"\r\n");
    (0..content.len()).filter(|&at| !is_return(at)).map(|at| content[at]).collect()
}
