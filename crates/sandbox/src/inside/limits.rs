//! Limits on a command's processes and memory.
//!
//! An unprivileged runner has no cgroup, and a limit on address space breaks Node, Go and Java.
//! So the supervisor measures the whole tree a few times a second.

use std::{fs, io};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use shellvet_host::protocol::{Violation, ViolationKind};
use shellvet_policy::config::ResourceLimits;

use super::processes::{Process, Processes};

/// The kernel's own limits count the whole session, and must leave room for its other commands.
const SESSION_ROOM: u64 = 4096;

/// Stops a fork bomb between two measurements, even one of root's, whom `RLIMIT_NPROC` exempts.
pub fn cap_process_ids(limits: &ResourceLimits) {
    // Before this version, the setting was the whole machine's.
    if crate::kernel::version() >= (6, 14) {
        let _ = fs::write("/proc/sys/kernel/pid_max", for_session(limits).to_string());
    }
}

/// Outside a user namespace, the kernel's limit counts the user's other threads too.
pub fn threads_on_machine() -> u64 {
    let load = fs::read_to_string("/proc/loadavg").unwrap_or_default();
    load.split(['/', ' ']).nth(4).and_then(|count| count.parse().ok()).unwrap_or(0)
}

pub fn set_own(limits: &ResourceLimits, others: u64) -> io::Result<()> {
    // A core dump would be a file made past the supervisor.
    for (resource, value) in [(Resource::Nproc, for_session(limits) + others), (Resource::Core, 0)]
    {
        let value = Some(getrlimit(resource).maximum.map_or(value, |most| most.min(value)));
        setrlimit(resource, Rlimit { current: value, maximum: value })?;
    }
    Ok(())
}

/// The limit that `processes` are past, if any.
pub fn exceeded(limits: &ResourceLimits, processes: &Processes) -> Option<Violation> {
    let sizes = processes.each().filter_map(|process| process.stat([20, 24]));
    let [threads, pages] = sizes.fold([0, 0], |sum, own| [sum[0] + own[0], sum[1] + own[1]]);
    let memory = u64::from(limits.memory_mb.get()) << 20;
    if threads > u64::from(limits.processes.get()) {
        Some(Violation::of_limit(
            "processes",
            format!("{} processes and threads", limits.processes),
        ))
    } else if pages * rustix::param::page_size() as u64 > memory
        && processes.each().map(own_share).sum::<u64>() > memory
    {
        Some(Violation::of_limit("memoryMb", format!("{} MiB of memory", limits.memory_mb)))
    } else {
        None
    }
}

/// Writes aren't supervised, so this is checked at the end.
pub fn full_scratchpad(path: &str) -> Option<Violation> {
    rustix::fs::statvfs(path).ok().filter(|disk| disk.f_bavail == 0).map(|_| {
        Violation::new(
            ViolationKind::Limit,
            "scratchpadMb",
            format!("The scratchpad, {path}, is full."),
            "Delete files there, or the user can raise sandbox.limits.scratchpadMb.",
        )
    })
}

fn for_session(limits: &ResourceLimits) -> u64 {
    u64::from(limits.processes.get()) + SESSION_ROOM
}

/// Slower to read than the resident size, but counts a shared page once and a cached file not at all.
fn own_share(process: Process) -> u64 {
    let text = process.read("smaps_rollup").unwrap_or_default();
    let size = |line: &str| {
        let size = line.strip_prefix("Pss_Anon:").or(line.strip_prefix("Pss_Shmem:"))?;
        size.trim_end_matches("kB").trim().parse::<u64>().ok()
    };
    String::from_utf8_lossy(&text).lines().filter_map(size).sum::<u64>() << 10
}
