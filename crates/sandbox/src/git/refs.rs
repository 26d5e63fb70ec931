//! The commits that a git folder's branches, tags and heads name.
//!
//! The files are read as plain text. Git would pass over a ref that a command has left broken, and
//! might mend later.

use std::fs;
use std::io;
use std::path::Path;

use shellvet_host::files::{Stamp, read_regular};

use super::objects::ask_in_git_folder;

const MAX_FILE_BYTES: u64 = 256 << 20;
/// These are large, and hold no refs.
const SKIPPED: &[&str] = &["objects", "logs", "lfs", "hooks", "rr-cache"];

/// Adds the ids in the files that have changed since `time`, in submodules and worktrees too.
pub fn changed_since(git: &str, folder: &Path, time: i64, ids: &mut Vec<String>) -> io::Result<()> {
    let mut pending = vec![(folder.to_owned(), false)];
    while let Some((folder, is_in_refs)) = pending.pop() {
        for entry in fs::read_dir(&folder)? {
            let entry = entry?;
            let (name, path, kind) = (entry.file_name(), entry.path(), entry.file_type()?);
            let name = name.to_string_lossy();
            let is_table = name == "tables.list";
            let is_new = || Stamp::at(&path).is_some_and(|stamp| stamp.changed >= time);
            if kind.is_dir() && (is_in_refs || !SKIPPED.contains(&&*name)) {
                pending.push((path, is_in_refs || name == "refs"));
            } else if kind.is_file()
                && (is_in_refs || is_table || name == "packed-refs" || name.ends_with("HEAD"))
                && is_new()
            {
                let text = match folder.parent().filter(|_| is_table) {
                    // This format is binary.
                    Some(own) => ask_in_git_folder(git, own, &["show-ref", "--head", "--hash"]),
                    None => Some(read_regular(&path, MAX_FILE_BYTES)?),
                };
                ids.extend(
                    text.iter()
                        .flat_map(|text| text.split(|&byte| byte == b'\n'))
                        .filter_map(leading_id),
                );
            }
        }
    }
    Ok(())
}

fn leading_id(line: &[u8]) -> Option<String> {
    let length = line.iter().take_while(|byte| byte.is_ascii_hexdigit()).count();
    matches!(length, 40 | 64).then(|| String::from_utf8_lossy(&line[..length]).to_ascii_lowercase())
}
