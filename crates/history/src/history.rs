//! One workspace's history, as the host uses it: list, compare, undo, redo and apply.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use rustix::io::Errno;
use rustix::process::{Pid, test_kill_process};
use shellvet_host::protocol::{Change, Recorded};
use shellvet_host::state::State;
use shellvet_policy::config::HistoryConfig;

use crate::describe::{Side, describe};
use crate::disk::Disk;
use crate::editor::Editor;
use crate::error::Error;
use crate::foreign::{self, Earlier};
use crate::index::{self, Row};
use crate::locks::Locks;
use crate::log::{Log, Origin, interleave};
use crate::net::{Difference, Net};
use crate::node::Node;
use crate::plan::{self, Plan};
use crate::recorder::Recorder;
use crate::seal;
use crate::store::{Settings, Store};
use crate::{last_apply, prune, transaction};

/// How long the command of a runner that has died may take to end its log.
const ENDING_PATIENCE: Duration = Duration::from_secs(5);

/// Which of the checkpoints from the chosen one on an undo takes back.
#[derive(Clone, Debug)]
pub enum Reach {
    All,
    OnlyFirst,
    /// Those that this session made. The chosen one must be among them.
    Session(String),
}

#[derive(Clone)]
pub struct History {
    store: Store,
    state: State,
}

impl Settings {
    pub fn new(state: &State, workspace: &str, config: HistoryConfig) -> Self {
        let folder = state.own().join("history").to_string_lossy().into_owned();
        Self { folder, workspace: workspace.to_owned(), roots: vec![workspace.to_owned()], config }
    }
}

impl History {
    pub fn open(state: &State, workspace: &str, config: HistoryConfig) -> io::Result<Self> {
        let store =
            Store { disk: Disk::at("/")?, settings: Settings::new(state, workspace, config) };
        Ok(Self { store, state: state.clone() })
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    /// Puts right what runners that were killed have left.
    pub fn recover(&self) -> io::Result<()> {
        self.await_orphans();
        let has_dead = !transaction::open_logs(&self.store).0.is_empty();
        if has_dead || last_apply::is_present(&self.state) {
            self.locked(|| Ok(()))
        } else {
            Ok(())
        }
    }

    /// Oldest first, with those that are undone.
    pub fn rows(&self) -> io::Result<Vec<Row>> {
        self.recover()?;
        index::read(&self.store)
    }

    /// Whether anything may be past the limits of size and age. It never waits.
    pub fn needs_pruning(&self) -> bool {
        prune::is_due(&self.store)
    }

    /// Drops what is past those limits.
    pub fn prune(&self) -> io::Result<()> {
        prune::run(&self.store)
    }

    /// What a checkpoint changed; by default, the latest. No secret's content is shown.
    pub fn diff(
        &self,
        id: Option<&str>,
        is_secret: impl Fn(&Path) -> bool,
    ) -> Result<(Row, Vec<Change>), Error> {
        let rows = self.rows()?;
        let since = done_since(&rows, id, "show")?;
        let logs = self.logs(&since)?;
        let differences = Net::of(interleave(&logs[..1])).differences();
        // A later checkpoint may have kept the version that this one left.
        let mut kept_later = BTreeMap::new();
        for (log, record) in interleave(&logs[1..]).into_iter().rev() {
            if let Some((node, number)) =
                record.destroyed().and_then(|(a, b)| Some((a, b.number()?)))
            {
                let file = self.store.kept_file(&logs[log + 1].name, number);
                kept_later.insert((Path::new(&record.path), node.size, node.modified), file);
            }
        }
        let content = |difference: &Difference, side| {
            let Difference { path, from, after, content, .. } = difference;
            let as_left = |after: &Node| match self.store.disk.node(path) {
                Ok(Some(now)) if now.size == after.size && now.modified == after.modified => {
                    Some(path)
                }
                _ => kept_later.get(&(&**path, after.size, after.modified)),
            };
            let file = match (side, content) {
                _ if from.iter().chain([path]).any(|path| is_secret(path)) => {
                    Err("a protected file")
                }
                (Side::Before, Some((_, content))) => content
                    .number()
                    .map(|it| self.store.kept_file(&logs[0].name, it))
                    .ok_or("not kept"),
                _ => after.as_ref().and_then(as_left).cloned().ok_or("changed since"),
            };
            self.store.disk.read(&file?).or(Err("not kept"))
        };
        Ok((since[0].clone(), describe(&differences, |path| self.store.shown(path), content)))
    }

    /// Takes back `id` or the latest, and those after it within `reach`, if `permit` agrees.
    pub fn undo<E: From<Error>>(
        &self,
        id: Option<&str>,
        reach: &Reach,
        force: bool,
        permit: impl FnOnce(&Plan) -> Result<(), E>,
    ) -> Result<Plan, E> {
        let choose = |rows: &[Row]| match reach {
            Reach::All => done_since(rows, id, "undo"),
            Reach::OnlyFirst => Ok(done_since(rows, id, "undo")?.into_iter().take(1).collect()),
            Reach::Session(name) => {
                let (own, others): (Vec<_>, Vec<_>) =
                    rows.iter().cloned().partition(|row| row.origin.session == *name);
                match others.iter().find(|row| id == Some(&row.id)) {
                    Some(row) => {
                        Err(Error::NotFound(format!("checkpoint {} is another session's", row.id)))
                    }
                    None => done_since(&own, id, "undo"),
                }
            }
        };
        self.flip(choose, force, permit)
    }

    /// Takes back the latest undo, if `permit` agrees to the plan.
    pub fn redo<E: From<Error>>(
        &self,
        force: bool,
        permit: impl FnOnce(&Plan) -> Result<(), E>,
    ) -> Result<Plan, E> {
        let latest_undo = |rows: &[Row]| {
            let latest = rows.iter().rev().find(|row| row.is_undone());
            let latest = latest.ok_or(Error::NotFound("there is nothing to redo".to_owned()))?;
            Ok(rows.iter().filter(|row| row.undone_with == latest.undone_with).cloned().collect())
        };
        self.flip(latest_undo, force, permit)
    }

    /// Makes all the changes of `edit` as one checkpoint, or none of them.
    pub fn apply<E: From<Error>>(
        &self,
        origin: Origin,
        edit: impl FnOnce(&mut Editor) -> Result<(), E>,
    ) -> Result<Recorded, E> {
        let applied = self.locked(|| {
            let mut recorder = transaction::begin(&self.store, origin, None);
            match edit(&mut Editor { disk: self.store.disk.clone(), recorder: &mut recorder }) {
                Ok(()) => seal::seal(&mut recorder).map(Ok),
                Err(error) => Ok(Err(error)),
            }
        });
        applied.map_err(Error::Io)?
    }

    /// Makes a checkpoint of what another program has done to some files, each with its old content.
    pub fn record_edits(
        &self,
        origin: Origin,
        files: Vec<(Earlier, Option<File>)>,
    ) -> io::Result<Recorded> {
        self.locked(|| {
            let mut recorder = Recorder::new(self.store.clone(), origin);
            foreign::record(&mut recorder, files)?;
            seal::seal(&mut recorder)
        })
    }

    fn flip<E: From<Error>>(
        &self,
        choose: impl FnOnce(&[Row]) -> Result<Vec<Row>, Error>,
        force: bool,
        permit: impl FnOnce(&Plan) -> Result<(), E>,
    ) -> Result<Plan, E> {
        let flip = || {
            let all = index::read(&self.store).map_err(Error::Io)?;
            let rows = choose(&all)?;
            let logs = self.logs(&rows).map_err(Error::Io)?;
            let mut plan = plan::make(&self.store, rows, &logs, &all, force)?;
            permit(&plan)?;
            plan.rows.iter_mut().for_each(|row| row.was_forced |= !plan.overwritten.is_empty());
            let store = self.store.covering(logs.iter().flat_map(|log| &log.header.roots));
            let rows = transaction::flip(&store, plan.rows, &logs).map_err(Error::Io)?;
            Ok(Plan { rows, ..plan })
        };
        self.await_orphans();
        let flipped = prune::hold_off(&self.store).and_then(|_held| self.locked(|| Ok(flip())));
        flipped.map_err(Error::Io)?
    }

    fn logs(&self, rows: &[Row]) -> io::Result<Vec<Log>> {
        rows.iter().map(|row| Log::read(&self.store, &row.log)).collect()
    }

    /// No command can change a name meanwhile. What `work` leaves unfinished is rolled back.
    fn locked<T>(&self, work: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
        self.state.make_own()?;
        let locks = Locks::open(&self.store.disk, &self.state.root, &self.store.settings.roots)?;
        let held = locks.hold(|| ())?;
        held.count_arrival()?;
        last_apply::migrate(&self.store, &self.state)?;
        transaction::recover(&self.store)?;
        let outcome = work();
        transaction::recover(&self.store).and(outcome)
    }

    /// A command whose runner has just died is ending its log, and must be seen to have.
    fn await_orphans(&self) {
        let deadline = Instant::now() + ENDING_PATIENCE;
        let is_orphan = |name: &String| {
            let runner = Log::read(&self.store, name).map(|log| log.header.origin.runner);
            let runner = runner.ok().and_then(|id| Pid::from_raw(id as i32));
            runner.is_some_and(|runner| test_kill_process(runner) == Err(Errno::SRCH))
        };
        let orphans: Vec<_> =
            transaction::open_logs(&self.store).1.into_iter().filter(is_orphan).collect();
        let is_ending = |(_, live): (Vec<(String, File)>, Vec<String>)| {
            live.iter().any(|it| orphans.contains(it))
        };
        while !orphans.is_empty()
            && is_ending(transaction::open_logs(&self.store))
            && Instant::now() < deadline
        {
            std::thread::sleep(Duration::from_millis(2));
        }
    }
}

/// The checkpoint `id`, or the latest, and all after it that aren't undone.
fn done_since(rows: &[Row], id: Option<&str>, verb: &str) -> Result<Vec<Row>, Error> {
    let done: Vec<_> = rows.iter().filter(|row| !row.is_undone()).collect();
    let first = done.iter().rposition(|row| id.is_none_or(|id| row.id == id));
    let first = first.ok_or_else(|| {
        Error::NotFound(match id {
            Some(id) if rows.iter().any(|row| row.id == id) => format!("checkpoint {id} is undone"),
            Some(id) => format!("this workspace has no checkpoint {id:?}"),
            None => format!("there is nothing to {verb}"),
        })
    })?;
    Ok(done[first..].iter().copied().cloned().collect())
}
