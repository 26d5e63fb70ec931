//! Which files of the host's /proc a command may read.

use std::path::Path;

use crate::inside::processes::{Processes, lineage};

/// What `ps` and `pgrep` need of another command's process.
const SUMMARIES: &[&str] = &["", "cmdline", "comm", "stat", "statm", "status", "wchan"];

/// `path` is in /proc, and has no symlink.
pub fn shows(path: &Path, processes: &Processes) -> bool {
    let mut names = path.iter().skip(2).map(|name| name.to_str().unwrap_or("?"));
    let Some(Ok(id)) = names.next().map(str::parse) else { return true };
    let name = names.next().unwrap_or_default();
    processes.include(id) || (SUMMARIES.contains(&name) && is_a_commands(id))
}

/// Whether the process belongs to any command of this session. Those descend from a supervisor,
/// and supervisors are the keeper's children.
pub fn is_a_commands(id: u64) -> bool {
    let keeper = rustix::process::getppid().map(|it| it.as_raw_pid() as u64);
    lineage(id).position(|it| Some(it) == keeper).is_some_and(|steps| steps > 1)
}
