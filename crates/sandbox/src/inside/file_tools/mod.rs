//! `readFile`, `writeFile`, `editFile` and `listDirectory`. They run confined, as a command does.

mod edit;
mod text;

use std::fs::{self, File, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use rustix::fs::{Access, FallocateFlags, access, fallocate};
use rustix::io::Errno;
use shellvet_host::files::read_whole;
use shellvet_host::paths::trace;
use shellvet_host::protocol::{DirectoryEntry, Encoding, FileKind, FileResult};

use self::text::Form;
use crate::wire::{FileTool, RUN_FOLDER};

const MAX_ENTRIES: usize = 1000;
/// Another file tool holds its lock for a moment. A program that holds one for longer isn't one.
const LOCK_PATIENCE: Duration = Duration::from_secs(5);

type Outcome = io::Result<(String, FileResult)>;

/// Returns the exit status.
pub fn run(path: &str, tool: FileTool) -> i32 {
    let outcome = refuse_hidden(path).and_then(|()| match tool {
        FileTool::Read { offset, length, encoding } => read(path, offset, length, encoding),
        FileTool::Write => write(path),
        FileTool::Edit { search, replace, all } => edit(path, &search, &replace, all),
        FileTool::List => list(path),
    });
    let printed = outcome.and_then(|(text, result)| {
        io::stdout().write_all(text.as_bytes()).and_then(|()| io::stdout().flush())?;
        io::stderr().write_all(&serde_json::to_vec(&result)?)
    });
    printed.map_or_else(|error| (eprintln!("{path}: {error}"), 1).1, |()| 0)
}

/// A file that is shown without its secrets can be read. Its cover has a time of its own.
fn refuse_hidden(path: &str) -> io::Result<()> {
    let Ok(named) = fs::metadata(path) else { return Ok(()) };
    let is_mounted = fs::metadata(RUN_FOLDER).is_ok_and(|covers| covers.dev() == named.dev());
    // With Landlock, a cover is what opening the file gives, and it is on another device.
    let is_handed_out = || match File::open(path).and_then(|it| it.metadata()) {
        Ok(opened) => opened.nlink() == 0 && opened.dev() != named.dev() && opened.mtime() != 0,
        Err(_) => access(path, Access::READ_OK).is_ok(),
    };
    if (is_mounted && named.mtime() != 0) || (named.is_file() && is_handed_out()) {
        return Err(io::Error::other("the sandbox hides it"));
    }
    Ok(())
}

/// Opens a regular file, and doesn't wait if it is a pipe.
fn open(path: impl AsRef<Path>, options: &mut OpenOptions) -> io::Result<File> {
    let file = options.custom_flags(libc::O_NONBLOCK).open(path)?;
    match file.metadata()?.file_type() {
        kind if kind.is_file() => Ok(file),
        kind if kind.is_dir() => Err(io::Error::other("Is a directory; use listDirectory")),
        _ => Err(io::Error::other("it is not a regular file")),
    }
}

/// Opens a file to read, once no other file tool is changing it. With `is_exclusive`, none starts to.
fn open_locked(path: &str, is_exclusive: bool) -> io::Result<File> {
    let (file, start) = (open(path, File::options().read(true))?, Instant::now());
    let try_lock = || if is_exclusive { file.try_lock() } else { file.try_lock_shared() };
    while matches!(try_lock(), Err(fs::TryLockError::WouldBlock)) && start.elapsed() < LOCK_PATIENCE
    {
        std::thread::sleep(Duration::from_millis(1));
    }
    Ok(file)
}

fn read(path: &str, offset: u64, length: u64, encoding: Encoding) -> Outcome {
    let mut file = open_locked(path, false)?;
    let (size, mut start) = (file.metadata()?.len(), [0; 2]);
    file.read_at(&mut start, 0)?;
    let form = Form::of(&start);
    let offset = if encoding == Encoding::Utf8 { form.align(offset) } else { offset };
    file.seek(SeekFrom::Start(offset.min(size)))?;
    // Enough past the end to see a character that it would split.
    let mut bytes = Vec::new();
    file.take(length + 4).read_to_end(&mut bytes)?;
    let mut end = bytes.len().min(length as usize);
    let text = match encoding {
        Encoding::Base64 => BASE64_STANDARD.encode(&bytes[..end]),
        Encoding::Utf8 => {
            end = form.boundary(&bytes, end);
            form.decode(&bytes[..end])
        }
    };
    if text.contains('\0') {
        return Err(io::Error::other(format!("it is binary ({size} bytes), not text")));
    }
    let next_offset = (end < bytes.len()).then(|| offset + end as u64);
    Ok((text, FileResult::ReadFile { size, next_offset }))
}

fn write(path: &str) -> Outcome {
    let mut content = Vec::new();
    io::stdin().read_to_end(&mut content)?;
    if path.ends_with('/') {
        return Err(io::ErrorKind::IsADirectory.into());
    }
    let locked = open_locked(path, true);
    let created = locked.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::NotFound);
    if created {
        let end = trace(&std::path::absolute(path)?).end;
        fs::create_dir_all(end.parent().unwrap_or(&end))?;
    }
    let file = open(path, File::options().write(true).create(true))?;
    overwrite(&file, &content).inspect_err(|_| drop(created.then(|| fs::remove_file(path))))?;
    let size = content.len() as u64;
    let text = format!("{} {path} ({size} bytes).\n", if created { "Created" } else { "Wrote" });
    Ok((text, FileResult::WriteFile { size, created }))
}

fn edit(path: &str, search: &str, replacement: &str, all: bool) -> Outcome {
    let locked = open_locked(path, true)?;
    let old = read_whole(&locked, edit::MAX_BYTES)?;
    let (new, replacements) =
        edit::replace(&old, search, replacement, all).map_err(io::Error::other)?;
    overwrite(&open(path, File::options().write(true))?, &new)?;
    Ok((format!("Replaced {replacements} in {path}.\n"), FileResult::EditFile { replacements }))
}

/// In place, so that the file keeps its other names, its owner and its attributes.
fn overwrite(file: &File, content: &[u8]) -> io::Result<()> {
    // A full disk must fail the write before it begins.
    match fallocate(file, FallocateFlags::KEEP_SIZE, 0, content.len().max(1) as u64) {
        Err(error @ (Errno::NOSPC | Errno::DQUOT | Errno::FBIG)) => Err(error.into()),
        _ => file.write_all_at(content, 0).and_then(|()| file.set_len(content.len() as u64)),
    }
}

fn list(path: &str) -> Outcome {
    let mut found = fs::read_dir(path)?.collect::<io::Result<Vec<_>>>()?;
    found.sort_by_cached_key(fs::DirEntry::file_name);
    let (mut text, mut entries) = (String::new(), Vec::new());
    for entry in found.iter().take(MAX_ENTRIES) {
        let Ok(metadata) = entry.metadata() else { continue };
        let (name, kind) =
            (entry.file_name().to_string_lossy().into_owned(), FileKind::of(&metadata));
        let shown =
            if name.contains(char::is_control) { format!("{name:?}") } else { name.clone() };
        text += &format!("{shown}{}\n", if kind == FileKind::Directory { "/" } else { "" });
        entries.push(DirectoryEntry {
            name,
            kind,
            size: if metadata.is_file() { metadata.len() } else { 0 },
        });
    }
    let truncated = found.len() > MAX_ENTRIES;
    if truncated {
        text += &format!("[and {} more]\n", found.len() - MAX_ENTRIES);
    }
    Ok((text, FileResult::ListDirectory { entries, truncated }))
}
