//! The capabilities that the runner's own processes keep, in the sandbox's user namespace alone.

use std::io;

use rustix::process::{DumpableBehavior, geteuid, set_dumpable_behavior};
use rustix::thread::{self, CapabilitySet, CapabilitySets};
use shellvet_host::files::During;

/// No program that is executed from here on gains a capability, not even as root.
pub fn withhold_from_programs() -> rustix::io::Result<()> {
    for bit in 0..u64::BITS {
        match thread::remove_capability_from_bounding_set(CapabilitySet::from_bits_retain(1 << bit))
        {
            Err(rustix::io::Errno::INVAL) => break,
            other => other?,
        }
    }
    let held = thread::capabilities(None)?;
    thread::set_capabilities(None, CapabilitySets { inheritable: CapabilitySet::empty(), ..held })?;
    thread::set_no_new_privs(true)?;
    set_dumpable_behavior(DumpableBehavior::NotDumpable)
}

/// Outside a namespace. Root keeps only the right to change its own read-only files.
pub fn drop_all_but_file_rights() -> io::Result<()> {
    match withhold_from_programs() {
        // Emptying the bounding set takes a capability. With no new privileges, it gives none.
        Err(rustix::io::Errno::PERM) => thread::set_no_new_privs(true)?,
        other => other?,
    }
    let kept =
        if geteuid().is_root() { CapabilitySet::DAC_OVERRIDE } else { CapabilitySet::empty() };
    set(kept, kept)
}

pub fn drop_all() -> io::Result<()> {
    set(CapabilitySet::empty(), CapabilitySet::empty())
}

/// Leaves this thread what it needs to perform a command's calls.
pub fn supervise() -> io::Result<()> {
    // The first is to read the memory of a process that has made itself undumpable. With the
    // second, root can change its own read-only files, as it can outside.
    let as_root =
        if geteuid().is_root() { CapabilitySet::DAC_OVERRIDE } else { CapabilitySet::empty() };
    set(RESERVE, CapabilitySet::SYS_PTRACE | as_root)
}

/// Runs `work` with the power to mount, even in a folder that a command has locked.
pub fn mounting<T>(work: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    set(RESERVE, RESERVE)?;
    let outcome = work();
    supervise().and(outcome)
}

const RESERVE: CapabilitySet =
    CapabilitySet::SYS_PTRACE.union(CapabilitySet::SYS_ADMIN).union(CapabilitySet::DAC_OVERRIDE);

fn set(permitted: CapabilitySet, effective: CapabilitySet) -> io::Result<()> {
    let held = thread::capabilities(None)?.permitted;
    let (effective, permitted) = (effective & held, permitted & held);
    let sets = CapabilitySets { effective, permitted, inheritable: CapabilitySet::empty() };
    thread::set_capabilities(None, sets).during("give up capabilities")
}
