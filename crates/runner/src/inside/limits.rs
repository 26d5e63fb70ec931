//! Limits on a command's processes and memory.
//!
//! An unprivileged runner has no cgroup, and a limit on address space breaks Node, Go and Java.
//! So the supervisor measures the whole tree a few times a second.

use std::{fs, io};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use shellvet_policy::config::ResourceLimits;

use crate::protocol::{Violation, ViolationKind};

/// The kernel doesn't reuse process ids below this.
const RESERVED_IDS: u64 = 300;
/// `RLIMIT_NPROC` counts the whole session, and must leave room for its other commands.
const SESSION_ROOM: u64 = 4096;

/// Stops a fork bomb between two measurements, even one of root's, whom `RLIMIT_NPROC` exempts.
pub fn cap_process_ids(limits: &ResourceLimits) {
    // Before this version, the setting was the whole machine's.
    if crate::kernel::version() >= (6, 14) {
        let ids = u64::from(limits.processes.get()) + 2 * RESERVED_IDS;
        let _ = fs::write("/proc/sys/kernel/pid_max", ids.to_string());
    }
}

pub fn set_own(limits: &ResourceLimits) -> io::Result<()> {
    let processes = u64::from(limits.processes.get()) + SESSION_ROOM;
    // A core dump would be a file made past the supervisor.
    for (resource, value) in [(Resource::Nproc, processes), (Resource::Core, 0)] {
        let value = Some(getrlimit(resource).maximum.map_or(value, |most| most.min(value)));
        setrlimit(resource, Rlimit { current: value, maximum: value })?;
    }
    Ok(())
}

/// The limit that the processes of this namespace are past, if any.
pub fn exceeded(limits: &ResourceLimits) -> Option<Violation> {
    let entries = fs::read_dir("/proc").ok()?.flatten();
    let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    let pids: Vec<i32> = pids.filter(|&pid| pid != 1).collect();
    let sizes = pids.iter().filter_map(|&pid| stat_fields(pid, [20, 24]));
    let [threads, pages] = sizes.fold([0, 0], |sum, own| [sum[0] + own[0], sum[1] + own[1]]);
    let memory = u64::from(limits.memory_mb.get()) << 20;
    if threads > u64::from(limits.processes.get()) {
        Some(ended_at("processes", format!("{} processes and threads", limits.processes)))
    } else if pages * rustix::param::page_size() as u64 > memory
        && pids.iter().map(|&pid| own_share(pid)).sum::<u64>() > memory
    {
        Some(ended_at("memoryMb", format!("{} MiB of memory", limits.memory_mb)))
    } else {
        None
    }
}

/// Writes aren't supervised, so this is checked at the end.
pub fn full_scratchpad(path: &str) -> Option<Violation> {
    rustix::fs::statvfs(path).ok().filter(|disk| disk.f_bavail == 0).map(|_| Violation {
        kind: ViolationKind::Limit,
        target: "scratchpadMb".to_owned(),
        message: format!("The scratchpad, {path}, is full."),
        remedy: "Delete files there, or the user can raise sandbox.limits.scratchpadMb.".to_owned(),
    })
}

pub fn ended_at(setting: &str, amount: String) -> Violation {
    Violation {
        kind: ViolationKind::Limit,
        target: setting.to_owned(),
        message: format!("The sandbox ended the command: it passed {amount}."),
        remedy: format!("Do less at once, or the user can raise sandbox.limits.{setting}."),
    }
}

/// Slower to read than the resident size, but counts a shared page once and a cached file not at all.
fn own_share(pid: i32) -> u64 {
    let text = fs::read_to_string(format!("/proc/{pid}/smaps_rollup")).unwrap_or_default();
    let sizes = text.lines().filter_map(|line| {
        let size = line.strip_prefix("Pss_Anon:").or(line.strip_prefix("Pss_Shmem:"))?;
        size.trim_end_matches("kB").trim().parse::<u64>().ok()
    });
    sizes.sum::<u64>() << 10
}

/// A field of /proc/PID/stat, numbered as in its manual page.
pub fn stat_field(pid: i32, number: usize) -> Option<u64> {
    stat_fields(pid, [number]).map(|[value]| value)
}

fn stat_fields<const N: usize>(pid: i32, numbers: [usize; N]) -> Option<[u64; N]> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The second field is the program's name, in brackets, and may hold anything.
    let rest = str::from_utf8(&stat[memchr::memrchr(b')', &stat)? + 1..]).ok()?;
    let field = |number: usize| rest.split_whitespace().nth(number - 3)?.parse().ok();
    Some(numbers.map(|number| field(number).unwrap_or(0)))
}
