//! The first process in bubblewrap. It holds the session's root, network and scratchpad.

use std::io;
use std::os::fd::{AsFd, OwnedFd};

use rustix::net::{AddressFamily, SocketType, socket};
use rustix::process::{DumpableBehavior, set_dumpable_behavior};
use rustix::thread::{self, CapabilitySet, CapabilitySets};

use super::root::Unfinished;
use super::supervisor;
use crate::channel::Channel;
use crate::files::During;
use crate::sys;
use crate::wire::{Report, Rules, ToKeeper};

const NAMESPACES: i32 = libc::CLONE_NEWNS | libc::CLONE_NEWPID | libc::CLONE_NEWIPC;

/// Serves the runner until it goes away, which ends every process in the sandbox.
pub fn run(runner: Channel) -> io::Result<()> {
    let root = Unfinished::begin()?;
    let Some((rules, _)) = runner.receive::<Rules>()? else { return Ok(()) };
    root.finish(&rules)?;
    withhold_capabilities().during("give up capabilities")?;
    sys::reap_automatically(true);
    while let Some((request, mut fds)) = runner.receive()? {
        let Some(fd) = fds.pop() else { continue };
        let channel = Channel::new(fd.into());
        match request {
            ToKeeper::Spawn { own_network } => {
                let namespaces = NAMESPACES | if own_network { libc::CLONE_NEWNET } else { 0 };
                match sys::fork(namespaces).during("make a command's namespaces") {
                    Ok(Some(_)) => {}
                    Ok(None) => {
                        drop(runner);
                        supervisor::run(&rules, channel);
                    }
                    Err(error) => drop(channel.send(&Report::Failed(error.to_string()), &[])),
                }
            }
            ToKeeper::Sockets => {
                let open = |family| socket(family, SocketType::STREAM, None);
                let sockets: Vec<OwnedFd> = [AddressFamily::INET, AddressFamily::INET6]
                    .into_iter()
                    .flat_map(open)
                    .collect();
                let _ = channel.send(&(), &sockets.iter().map(AsFd::as_fd).collect::<Vec<_>>());
            }
        }
    }
    Ok(())
}

/// No program that is executed from here on gains a capability, not even as root.
fn withhold_capabilities() -> rustix::io::Result<()> {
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

/// Gives up every capability but those `kept`, of which only the `effective` ones count for now.
pub fn keep_only(kept: CapabilitySet, effective: CapabilitySet) -> io::Result<()> {
    let sets = CapabilitySets { effective, permitted: kept, inheritable: CapabilitySet::empty() };
    thread::set_capabilities(None, sets).during("give up capabilities")
}
