//! What a supervisor does differently on each back end: mounts and namespaces, or Landlock.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixListener;
use std::path::PathBuf;
use std::sync::Arc;

use rustix::fs::OFlags;
use rustix::process::{Pid, getpid, set_child_subreaper};
use shellvet_host::files::During;

use super::covers::Covers;
use super::domains::{CommandRules, SignalScope};
use super::init::Init;
use super::landlock::{self, Calls, SignalSender};
use super::new_folders::NewFolders;
use super::processes::Processes;
use super::sight::{Hidden, Sight};
use super::{capabilities, mounts, own_proc};
use crate::sys::{self, Listener};
use crate::wire::{Sharing, Start, Terms, View};

/// What the keeper has made for the session's commands.
pub enum Confinement {
    Namespaces { init: Init, is_shared: bool },
    Landlock { rules: CommandRules, signals: SignalSender, scope: SignalScope },
}

/// A view that has been built, and waits for its grant.
pub enum Prepared {
    Mounts { covers: Covers, caches: OwnedFd },
    Landlock { hidden: Hidden, signals: SignalSender },
}

/// All that holds a command that is about to run.
pub struct Walls {
    pub hiding: Hiding,
    pub new_folders: NewFolders,
}

pub enum Hiding {
    Mounts(Covers),
    Landlock(Arc<Sight>, Arc<Calls>),
}

impl Confinement {
    /// Call it first in a new supervisor.
    pub fn for_command(self, terms: &Terms, sharing: Sharing) -> io::Result<Self> {
        Ok(match self {
            Self::Namespaces { .. } if sharing == Sharing::All => self,
            Self::Namespaces { .. } => {
                Self::Namespaces { init: Init::start(&terms.limits)?, is_shared: false }
            }
            Self::Landlock { rules, signals, .. } => {
                set_child_subreaper(Some(getpid()))?;
                rustix::process::set_parent_process_death_signal(Some(
                    rustix::process::Signal::TERM,
                ))?;
                Self::Landlock { rules, signals, scope: SignalScope::for_supervisor()? }
            }
        })
    }

    /// Forks the command's process; `None` in that.
    pub fn fork(&self) -> io::Result<Option<Pid>> {
        match self {
            Self::Namespaces { init, .. } => init.fork(),
            Self::Landlock { .. } => Ok(sys::fork(0)?),
        }
    }

    pub fn rules(&self) -> Option<&CommandRules> {
        if let Self::Landlock { rules, .. } = self { Some(rules) } else { None }
    }

    /// What can be built before the view is known.
    pub fn begin(&self, terms: &Terms) -> io::Result<()> {
        match self {
            Self::Namespaces { .. } => {
                mounts::mount_memory("/dev/shm", terms).during("mount /dev/shm")
            }
            Self::Landlock { .. } => Ok(()),
        }
    }

    /// Also returns the SSH agent's listener, if the view has one.
    pub fn prepare(
        &self,
        terms: &Terms,
        view: &View,
    ) -> io::Result<(Prepared, Option<UnixListener>)> {
        let Self::Landlock { signals, .. } = self else {
            let caches = mounts::passing_caches(terms).during("prepare the caches")?;
            let (covers, agent) = Covers::mount(view)?;
            return Ok((Prepared::Mounts { covers, caches }, agent));
        };
        landlock::provide_files(terms, view).during("write the command's settings")?;
        let agent = view.ssh_agent.as_ref().map(UnixListener::bind).transpose()?;
        let (hidden, signals) = (Hidden::new(terms, &view.masks), signals.clone());
        Ok((Prepared::Landlock { hidden, signals }, agent))
    }

    /// The processes under `filter`, and a file that tells of a cover that has gone.
    pub fn watch(&self, filter: &Arc<Listener>) -> io::Result<(Processes, Option<OwnedFd>)> {
        Ok(match self {
            Self::Namespaces { .. } => (
                Processes::in_own_namespace(filter.clone())?,
                Some(own_proc::open("self/mountinfo", OFlags::RDONLY)?),
            ),
            Self::Landlock { scope, .. } => (Processes::Descendants(Some(*scope)), None),
        })
    }

    /// Ends whatever is left that is this command's alone.
    pub fn end(&self) {
        match self {
            Self::Namespaces { init, is_shared: false } => init.kill(),
            Self::Namespaces { .. } => {}
            Self::Landlock { scope, .. } => scope.signal_all(rustix::process::Signal::KILL),
        }
    }
}

impl Prepared {
    /// Applies the grant.
    pub fn close(self, (terms, view, start): (&Terms, &View, &Start)) -> io::Result<Walls> {
        let new_folders =
            || NewFolders::withhold(terms, &start.approved_paths).during("prepare the new folder");
        Ok(match self {
            Self::Mounts { covers, caches } => {
                mounts::apply_grant(terms, start, view.layer.is_some(), caches)?;
                Walls { hiding: Hiding::Mounts(covers), new_folders: new_folders()? }
            }
            Self::Landlock { hidden, signals } => {
                let sight = Arc::new(Sight::new(terms, view, start, hidden));
                let calls = Arc::new(Calls::new(terms, sight.clone(), signals));
                Walls { hiding: Hiding::Landlock(sight, calls), new_folders: new_folders()? }
            }
        })
    }
}

impl Hiding {
    /// Hides the secrets of `view`, but for those whose inodes are `spared`.
    pub fn follow(
        &mut self,
        terms: &Terms,
        view: &View,
        is_new: bool,
        spared: &[u64],
    ) -> io::Result<()> {
        // The command may have locked a folder itself.
        let masks = view.masks.iter().filter(|mask| mask.is_secret);
        match self {
            Self::Mounts(covers) => {
                let files = if is_new { &view.files[..] } else { &[] };
                capabilities::mounting(|| covers.add(files, masks, spared))
            }
            Self::Landlock(sight, _) => {
                sight.hidden().follow(masks, spared);
                landlock::provide_files(terms, view)
            }
        }
    }

    /// The hidden files whose comments the command has got.
    pub fn commented(&self) -> Vec<PathBuf> {
        match self {
            Self::Mounts(covers) => covers.read().map(Into::into).collect(),
            Self::Landlock(_, calls) => calls.commented(),
        }
    }
}
