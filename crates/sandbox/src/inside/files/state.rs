//! What lasts from one call of a command to the next.

use std::io;
use std::path::{Path, PathBuf};

use rustix::io::Errno;
use shellvet_history::{Failure, Held, Locks, Recorder};
use shellvet_host::protocol::Recorded;

use super::errand::{Errand, Learnt, Stop};
use super::folder_contents::{Contents, Move};
use super::gate::Gate;
use super::staging::Staging;
use super::umask::Umasks;
use crate::guard::wording;
use crate::inside::new_folders::NewFolders;
use crate::inside::own_proc;
use crate::inside::resolve::{Place, Resolver};
use crate::inside::syscalls::At;
use crate::wire::Report;

/// A folder with more entries is walked without the locks.
const QUICK_WALK: usize = 1000;
/// After this many walks that names arrived during, the next one holds the locks.
const MAX_SPOILT_WALKS: u32 = 2;

pub struct Files {
    pub gate: Gate,
    pub(super) recorder: Recorder,
    pub(super) staging: Staging,
    pub(super) new_folders: NewFolders,
    pub(super) umasks: Umasks,
    pub(super) is_preview: bool,
    walks: Walks,
}

/// A walk holds for as long as no name arrives, from this command or another.
#[derive(Default)]
struct Walks {
    own_arrivals: u64,
    last: Option<(Move, u64, Result<Contents, Errno>)>,
    spoilt: u32,
}

impl Files {
    pub fn new(gate: Gate, recorder: Recorder, new_folders: NewFolders, is_preview: bool) -> Self {
        let (staging, umasks, walks) = Default::default();
        Self { gate, recorder, staging, new_folders, umasks, is_preview, walks }
    }

    pub fn has_staged(&self) -> bool {
        !self.staging.is_empty()
    }

    pub fn seal(mut self) -> io::Result<Recorded> {
        shellvet_history::seal(&mut self.recorder)
    }

    /// Later changes go to a new checkpoint, also those to the files that are open for `writing`.
    pub fn seal_and_go_on(
        &mut self,
        writing: impl Iterator<Item = PathBuf>,
    ) -> io::Result<Recorded> {
        let recorded = shellvet_history::seal(&mut self.recorder)?;
        self.recorder.restart();
        for place in writing.filter_map(|path| Place::at(&path).ok()) {
            let Ok(Some(node)) = place.node() else { continue };
            while let Err(Failure::CopyFirst(copy)) =
                self.recorder.write(place.name(), &node, false, || Ok(()))
            {
                let outcome = copy.run();
                self.recorder.add_copy(copy, outcome)?;
            }
        }
        Ok(recorded)
    }

    /// Tries `work` once, with what the last errand has `learnt`. Also returns what to tell the runner.
    pub fn attempt<T>(
        &mut self,
        locks: &Locks,
        held: &Held,
        learnt: Option<Learnt>,
        work: impl FnOnce(&mut Self) -> Result<T, Stop>,
    ) -> (Result<T, Stop>, Vec<Report>) {
        let own_arrivals = self.walks.own_arrivals;
        let arrivals = || locks.arrivals().wrapping_add(own_arrivals);
        let mut outcome = self.learn(learnt.unwrap_or(Learnt::Nothing)).and_then(|()| {
            self.walks.spoilt +=
                u32::from(self.walks.last.take_if(|last| last.1 != arrivals()).is_some());
            work(self)
        });
        if self.walks.own_arrivals != own_arrivals {
            // Without it, another command's walk could miss the name. A full disk refuses neither.
            let _ = held.count_arrival();
        }
        if let Err(Stop::Wait(errand)) = &mut outcome
            && let Errand::Walk(_, count) = &mut **errand
        {
            *count = arrivals();
        }
        (outcome, std::mem::take(&mut self.gate.reports))
    }

    fn learn(&mut self, learnt: Learnt) -> Result<(), Stop> {
        match learnt {
            Learnt::Answer(topic, answer) => self.gate.answers.learn(topic, answer),
            Learnt::Copy(copy, outcome) => {
                let path = copy.path.clone();
                self.recorder
                    .add_copy(copy, outcome)
                    .map_err(|error| self.unrecorded(&path, &error))?;
            }
            Learnt::Walk(moved, arrivals, contents) => {
                self.walks.last = Some((moved, arrivals, contents))
            }
            Learnt::Nothing => {}
        }
        Ok(())
    }

    /// What in a folder is guarded before its move, or after.
    pub(super) fn walk(&mut self, moved: Move) -> Result<Contents, Stop> {
        let Walks { last, spoilt, .. } = &self.walks;
        if let Some((.., contents)) =
            last.as_ref().filter(|(it, ..)| (&it.from, &it.to) == (&moved.from, &moved.to))
        {
            return Ok(contents.clone()?);
        }
        let limit = if *spoilt > MAX_SPOILT_WALKS { usize::MAX } else { QUICK_WALK };
        moved.walk(limit)?.ok_or(Errand::Walk(moved, 0).into())
    }

    /// Call it once `place` has got a file, by any call.
    pub(super) fn note_arrival(&mut self, place: &Place) {
        self.gate.note_written(place);
        self.walks =
            Walks { own_arrivals: self.walks.own_arrivals.wrapping_add(1), ..Walks::default() };
    }

    /// The place for something new.
    pub(super) fn new_place(&mut self, resolver: &Resolver, at: &At) -> Result<Place, Stop> {
        resolver.place(at).map_err(|error| self.missing(resolver, at, error))
    }

    pub(super) fn missing(&mut self, resolver: &Resolver, at: &At, error: Errno) -> Stop {
        if error == Errno::NOENT {
            let start = own_proc::read_link(&resolver.caller.link_to(at.fd)).unwrap_or_default();
            let path: &std::ffi::OsStr = std::os::unix::ffi::OsStrExt::from_bytes(&at.text);
            self.gate.explain_missing(&start.join(path));
        }
        error.into()
    }

    /// Passes on how a recorded step ended, and reports a failure that the sandbox caused.
    pub(super) fn outcome<T>(
        &mut self,
        place: &Place,
        outcome: Result<T, Failure>,
    ) -> Result<T, Stop> {
        outcome.map_err(|failure| match failure {
            Failure::Step(error) => {
                self.gate.explain(place, error);
                error.into()
            }
            Failure::CopyFirst(copy) => Errand::Copy(copy).into(),
            Failure::History(_) if self.recorder.restart_if_deleted() => Errand::TryAgain.into(),
            Failure::History(error) => self.unrecorded(&place.path, &error),
        })
    }

    fn unrecorded(&mut self, path: &Path, error: &io::Error) -> Stop {
        self.gate.report(path, |target| wording::unrecorded(target, error));
        Errno::from_io_error(error).unwrap_or(Errno::IO).into()
    }
}
