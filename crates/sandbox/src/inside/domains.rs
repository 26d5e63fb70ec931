//! The three Landlock domains, each inside the one before: the session's, a supervisor's, and a
//! command's.

use std::io;
use std::path::Path;

use landlock::{
    ABI, Access, AccessFs, AccessNet, BitFlags, CompatLevel, Compatible, PathBeneath, Ruleset,
    RulesetAttr, RulesetCreated, RulesetCreatedAttr, RulesetStatus, Scope,
};
use rustix::fs::{CWD, Mode, ResolveFlags, openat2};
use rustix::io::Errno;
use rustix::process::{Signal, getppid, test_kill_process};

use crate::claims::SHARED_FOLDERS;
use crate::inside::own_proc::HANDLE;
use crate::wire::{Mount, Terms};

/// The first that can confine signals and abstract sockets, in Linux 6.12.
const OLDEST: ABI = ABI::V6;

/// Proof that this process can signal none but itself and what it forks from now on.
#[derive(Clone, Copy)]
pub struct SignalScope(());

/// What the kernel lets a command do by itself: run programs, and use a terminal that it has made.
pub struct CommandRules(RulesetCreated);

/// Says what is missing, if this back end can't keep its promises here.
pub fn check_kernel() -> io::Result<()> {
    let needs = "it needs Linux 6.12 or later, with Landlock switched on and its calls allowed";
    scoped(Scope::from_all(OLDEST)).map_err(|_| io::Error::other(needs))?;
    let yama = std::fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
    if yama.trim().parse().is_ok_and(|level: u8| level > 1) {
        return Err(io::Error::other("it needs kernel.yama.ptrace_scope to be 0 or 1"));
    }
    Ok(())
}

impl SignalScope {
    /// Supervisors connect a command's sockets, so this keeps those to the session too.
    pub fn for_session() -> io::Result<Self> {
        Self::enter(Scope::Signal | Scope::AbstractUnixSocket)
    }

    pub fn for_supervisor() -> io::Result<Self> {
        Self::enter(Scope::Signal.into())
    }

    /// A domain holds for one thread and its later children, so the caller must have no other.
    fn enter(scopes: BitFlags<Scope>) -> io::Result<Self> {
        restrict(scoped(scopes).map_err(io::Error::other)?)?;
        // A signal to everybody must never get further than it should, so this is tried first.
        match getppid().map(test_kill_process) {
            Some(Err(Errno::PERM)) => Ok(Self(())),
            _ => Err(io::Error::other("Landlock doesn't confine signals here")),
        }
    }

    /// Reaches every other process of the domain in one step, which no fork can outrun.
    pub fn signal_all(self, signal: Signal) {
        let signal = nix::sys::signal::Signal::try_from(signal.as_raw()).ok();
        let _ = nix::sys::signal::kill(nix::unistd::Pid::from_raw(-1), signal);
    }
}

impl CommandRules {
    pub fn new(terms: &Terms) -> io::Result<Self> {
        let mounted = terms.root.iter().filter_map(|(path, mount)| match mount {
            Mount::Host { source, .. } if source == path => Some(Path::new(path)),
            _ => None,
        });
        let own = SHARED_FOLDERS.iter().copied().chain([&*terms.folders.cache]).map(Path::new);
        let running = mounted.chain(own).map(|path| (path, AccessFs::Execute | AccessFs::ReadFile));
        let terminals = (Path::new("/dev/pts"), AccessFs::ReadFile | AccessFs::WriteFile);
        let rules = running.chain([terminals]).filter_map(|(path, access)| {
            let handle = openat2(CWD, path, HANDLE, Mode::empty(), ResolveFlags::NO_SYMLINKS);
            Some(Ok::<_, landlock::RulesetError>(PathBeneath::new(handle.ok()?, access)))
        });
        let make = || {
            strict()
                .handle_access(AccessFs::from_all(OLDEST) & !AccessFs::IoctlDev)?
                .handle_access(AccessNet::from_all(OLDEST))?
                .scope(Scope::from_all(OLDEST))?
                .create()?
                .add_rules(rules)
        };
        make().map(Self).map_err(io::Error::other)
    }

    pub fn enter(&self) -> io::Result<()> {
        restrict(self.0.try_clone()?)
    }
}

fn strict() -> Ruleset {
    Ruleset::default().set_compatibility(CompatLevel::HardRequirement)
}

fn scoped(scopes: BitFlags<Scope>) -> Result<RulesetCreated, landlock::RulesetError> {
    strict().scope(scopes)?.create()
}

fn restrict(rules: RulesetCreated) -> io::Result<()> {
    match rules.restrict_self().map_err(io::Error::other)?.ruleset {
        RulesetStatus::FullyEnforced => Ok(()),
        _ => Err(io::Error::other("Landlock enforces only a part of the rules")),
    }
}
