//! Asks git what it has committed. The repository is untrusted, so git may run and fetch nothing.

use std::ffi::OsStr;
use std::io::{Read, Seek};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, PidfdFlags, pidfd_open};

use crate::files::in_memory;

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

    /// For each path and content, the id of its blob if `HEAD` has exactly that.
    pub fn in_head(self, files: &[(&Path, &[u8])]) -> Vec<Option<String>> {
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
        let mut check = |(id, size): (String, u64), content: &[u8]| {
            // Each blob stands between two newlines.
            let framed = rest.split_off(..size as usize + 2)?;
            let blob = &framed[1..=size as usize];
            (blob == content || blob == without_returns(content)).then_some(id)
        };
        blobs.into_iter().zip(files).map(|(blob, (_, content))| check(blob?, content)).collect()
    }

    pub fn head(self) -> Option<String> {
        Some(
            String::from_utf8(self.ask(&["rev-parse", "--verify", "HEAD"], b"")?)
                .ok()?
                .trim()
                .to_owned(),
        )
    }

    /// The id of `content`, if git has it.
    pub fn blob_of(self, content: &[u8]) -> Option<String> {
        let find = |content: &[u8]| {
            let id = self.ask(&["hash-object", "--no-filters", "--stdin"], content)?;
            let id = String::from_utf8(id).ok()?.trim().to_owned();
            self.ask(&["cat-file", "-e", &id], b"").map(|_| id)
        };
        find(content)
            .or_else(|| content.contains(&b'\r').then(|| find(&without_returns(content)))?)
    }

    /// Whether a commit that `counts` puts `blob` at `path`, or takes it from there.
    pub fn in_history(self, path: &Path, blob: &str, counts: impl Fn(&str) -> bool) -> bool {
        let wanted = format!("--find-object={blob}");
        let options = "log -m -s --format=%H --no-show-signature --no-ext-diff --no-textconv \
            --all --reflog --full-history --ignore-missing FETCH_HEAD";
        // The latest nearly always counts, and finding more takes a walk of all history.
        ["-1", "-100"].into_iter().any(|limit| {
            let mut args: Vec<&OsStr> = options.split_whitespace().map(OsStr::new).collect();
            args.extend([limit.as_ref(), wanted.as_ref(), "--".as_ref(), path.as_os_str()]);
            String::from_utf8_lossy(&self.ask(&args, b"").unwrap_or_default())
                .split_whitespace()
                .any(&counts)
        })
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
        let mut output = in_memory(b"").ok()?;
        let mut child = Command::new(self.program)
            .args(["--literal-pathspecs", "--no-replace-objects", "--no-pager"])
            .args(["--git-dir=.git", "-c", "core.fsmonitor=false"])
            .args(args)
            .current_dir(self.top)
            .env_clear()
            .envs([("GIT_ALLOW_PROTOCOL", ""), ("GIT_NO_LAZY_FETCH", "1")])
            .stdin(in_memory(input).ok()?)
            .stdout(output.try_clone().ok()?)
            .stderr(Stdio::null())
            .spawn()
            .ok()?;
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
}

/// What git stores for a file that it checked out with CRLF.
fn without_returns(content: &[u8]) -> Vec<u8> {
    let is_return = |at: usize| content[at..].starts_with(b"\r\n");
    (0..content.len()).filter(|&at| !is_return(at)).map(|at| content[at]).collect()
}
