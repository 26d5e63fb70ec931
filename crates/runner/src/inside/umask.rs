//! Gives the supervisor the mask of the caller for whom it creates a file.
//!
//! Asking /proc for a mask costs as much as the creation does, so that is done rarely.

use std::time::{Duration, Instant};

use rustix::fs::Mode;
use rustix::io::Result;
use rustix::process::umask;

use super::caller::Caller;

/// Short enough that a thread id is not reused within it.
const LIFETIME: Duration = Duration::from_millis(10);

pub struct Umasks {
    own: Mode,
    /// Some process of the command has set a mask other than the one that it inherited.
    vary: bool,
    known: Vec<(Caller, Mode)>,
    since: Instant,
}

impl Umasks {
    pub fn inherited() -> Self {
        let own = umask(Mode::empty());
        umask(own);
        Self { own, vary: false, known: Vec::new(), since: Instant::now() }
    }

    /// A caller is about to set `mask`.
    pub fn note(&mut self, mask: Mode) {
        self.vary |= mask != self.own;
        self.known.clear();
    }

    pub fn adopt(&mut self, caller: Caller) -> Result<()> {
        if !self.vary {
            return Ok(());
        }
        if self.since.elapsed() > LIFETIME {
            self.known.clear();
            self.since = Instant::now();
        }
        let mask = match self.known.iter().find(|(thread, _)| *thread == caller) {
            Some(&(_, mask)) => mask,
            None => caller.umask().inspect(|&mask| self.known.push((caller, mask)))?,
        };
        if std::mem::replace(&mut self.own, mask) != mask {
            umask(mask);
        }
        Ok(())
    }
}
