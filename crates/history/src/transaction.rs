//! Changes that count only once they are complete, and what is done about writers that died.
//!
//! The caller holds the [`crate::Locks`].

use std::collections::HashSet;
use std::fs::File;
use std::io;
use std::path::Path;

use rustix::fs::{AtFlags, OFlags};

use crate::index::{self, Row};
use crate::log::{Header, Log, Origin, Record, Step, Writer, interleave};
use crate::net::Net;
use crate::node::{Node, Time};
use crate::recorder::Recorder;
use crate::revert::revert;
use crate::seal;
use crate::store::{OPEN, Store};

/// Lists logs that cancel each other out, and so must go all at once.
const ROLLED_BACK: &str = "rolled-back";
/// How long after its last record a command that died may still have been writing to a file.
const LAST_WRITES_SECONDS: i64 = 2;

/// A recorder whose steps are rolled back unless its log gets into the index.
pub fn begin(store: &Store, origin: Origin, reverses: Option<String>) -> Recorder {
    Recorder::with_header(
        store.clone(),
        Header { origin, is_transaction: true, reverses, roots: Vec::new() },
    )
}

/// Takes back the logs of `rows`, and gives each row the log of that in their place.
pub fn flip(store: &Store, mut rows: Vec<Row>, logs: &[Log]) -> io::Result<Vec<Row>> {
    let begin = |row: &Row| begin(store, row.origin.clone(), Some(row.log.clone()));
    let mut recorders: Vec<_> = rows.iter().map(begin).collect();
    revert(store, logs, &mut recorders, &Default::default())?;
    let mut together = None;
    for (row, recorder) in rows.iter_mut().zip(&mut recorders) {
        let writer = recorder.writer()?;
        let Row { log, ended, bytes, .. } = Row::new(&Log::read(store, &writer.name)?, writer);
        let name = together.get_or_insert_with(|| log.clone());
        row.undone_with = (!row.is_undone()).then(|| name.clone());
        (row.log, row.ended, row.bytes) = (log, ended, bytes);
    }
    index::append(store, rows.clone())?;
    for (row, old) in rows.iter().zip(logs) {
        store.delete_log(&old.name);
        seal::close(store, &row.log);
    }
    Ok(rows)
}

/// The open logs whose writers have died, each locked, and the names of the others.
pub fn open_logs(store: &Store) -> (Vec<(String, File)>, Vec<String>) {
    let (mut dead, mut live) = (Vec::new(), Vec::new());
    for name in store.names(OPEN) {
        let Ok(file) = store.disk.open(&store.path(OPEN).join(&name), OFlags::WRONLY) else {
            continue;
        };
        if file.try_lock().is_ok() { dead.push((name, file)) } else { live.push(name) }
    }
    (dead, live)
}

/// Makes a checkpoint of each command that died, and rolls back each transaction that did.
pub fn recover(store: &Store) -> io::Result<()> {
    delete_rolled_back(store);
    let (dead, _) = open_logs(store);
    if dead.is_empty() {
        return Ok(());
    }
    let listed: HashSet<_> = index::read(store)?.into_iter().map(|row| row.log).collect();
    let (mut commands, mut transactions) = (Vec::new(), Vec::new());
    for (name, file) in dead {
        // Its writer may have finished just before we took the lock.
        let Ok(mut log) = Log::read(store, &name) else { continue };
        if listed.contains(&name) {
            log.header.reverses.inspect(|old| store.delete_log(old));
            seal::close(store, &name);
            continue;
        }
        while log.records.last().is_some_and(|last| was_never_taken(store, last)) {
            log.records.pop();
        }
        let writer = Writer::resume(file, &log)?;
        if log.header.is_transaction { &mut transactions } else { &mut commands }
            .push((log, writer));
    }
    commands.sort_by_key(|(log, _)| log.records.last().map(|record| record.time));
    for (log, writer) in commands {
        let last = log.records.last().map(|record| record.time).unwrap_or_default();
        let died = Time(last.0 + LAST_WRITES_SECONDS, last.1);
        seal::publish(store, seal::finish(store, writer, Some(died))?)?;
    }
    let (logs, _locked): (Vec<_>, Vec<_>) = transactions.into_iter().unzip();
    roll_back(store, &logs)
}

/// If this is killed in its turn, its own logs are rolled back along with `logs`.
fn roll_back(store: &Store, logs: &[Log]) -> io::Result<()> {
    if logs.is_empty() {
        return Ok(());
    }
    let store = &store.covering(logs.iter().flat_map(|log| &log.header.roots));
    let later_work = Net::of(interleave(logs)).conflicts(&store.disk, Time::now());
    let begin = |log: &Log| begin(store, log.header.origin.clone(), None);
    let mut recorders: Vec<_> = logs.iter().map(begin).collect();
    revert(store, logs, &mut recorders, &later_work)?;
    let own = recorders.iter().filter_map(|recorder| Some(&recorder.log.as_ref()?.name));
    let names: Vec<_> = logs.iter().map(|log| &log.name).chain(own).collect();
    store.replace(ROLLED_BACK, &serde_json::to_vec(&names)?)?;
    delete_rolled_back(store);
    Ok(())
}

fn delete_rolled_back(store: &Store) {
    let list = store.path(ROLLED_BACK);
    if let Ok(file) = store.disk.read(&list) {
        let names: Vec<String> = serde_json::from_reader(file).unwrap_or_default();
        names.iter().for_each(|name| store.delete_log(name));
        store.delete(&list, AtFlags::empty());
    }
}

/// A step is written down first, so a kill can come between the two.
fn was_never_taken(store: &Store, Record { path, step, .. }: &Record) -> bool {
    let now = store.disk.node(Path::new(path)).ok().flatten();
    let is_still = |node: &Node| now.as_ref().is_some_and(|now| now.id == node.id);
    match step {
        Step::Created { .. } => now.is_none(),
        Step::Removed(node, ..) | Step::Renamed { node, .. } => is_still(node),
        Step::Exchanged { nodes, .. } => is_still(&nodes[0]),
        _ => false,
    }
}
