//! What an undo or a redo would change, and what stands in its way.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use shellvet_policy::paths::names::is_generated;

use crate::disk::Disk;
use crate::error::Error;
use crate::index::Row;
use crate::log::{Content, Log, interleave};
use crate::net::{Difference, Net};
use crate::node::Time;
use crate::store::Store;
use crate::transaction;

/// A message names no more paths than this.
const MAX_NAMED: usize = 5;

pub struct Plan {
    /// Oldest first.
    pub rows: Vec<Row>,
    /// What it takes back.
    pub differences: Vec<Difference>,
    /// What somebody has changed since. Only a forced plan has any.
    pub overwritten: BTreeSet<PathBuf>,
    /// Files whose old content is not in the history.
    pub lost: Vec<PathBuf>,
    pub(crate) began: Time,
}

impl Plan {
    /// Whether `path` is among what it takes back.
    pub fn changes(&self, path: &Path) -> bool {
        self.differences.binary_search_by(|difference| (*difference.path).cmp(path)).is_ok()
    }

    /// Whether the file at `path` may have got there after the first step that this takes back.
    pub fn is_newer(&self, disk: &Disk, path: &Path) -> bool {
        !self.changes(path)
            && disk.node(path).ok().flatten().is_none_or(|node| node.changed >= self.began)
    }
}

pub(crate) fn make(
    store: &Store,
    rows: Vec<Row>,
    logs: &[Log],
    all: &[Row],
    force: bool,
) -> Result<Plan, Error> {
    let net = Net::of(interleave(logs));
    let (differences, overwritten) =
        (net.differences(), net.conflicts(&store.disk, store.last_touched()));
    let is_lost = |(log, content): (usize, Content)| match content.number() {
        Some(number) => store.disk.node(&store.kept_file(&logs[log].name, number)) == Ok(None),
        None => content == Content::TooLarge,
    };
    let lost = differences.iter().filter(|difference| difference.content.is_some_and(is_lost));
    let lost: Vec<_> = lost.map(|difference| difference.path.clone()).collect();
    let missed = named(store, lost.iter().filter(|path| !is_generated(&store.shown(path))));
    let obstacle = if force {
        None
    } else if let Some(overlap) = overlap(store, &rows, logs, all) {
        Some(overlap)
    } else if let Some(paths) = named(store, overwritten.iter()) {
        Some(format!(
            "{paths} changed since. With --force it goes on, and the history keeps what it replaces"
        ))
    } else {
        missed.map(|paths| {
                format!("the old content of {paths} is not in the history. With --force the rest is restored")
            })
    };
    match obstacle {
        Some(why) => Err(Error::Conflict(format!("nothing was touched: {why}"))),
        None => {
            let began = logs.iter().filter_map(|log| log.records.first()).map(|it| it.time).min();
            // File times lag behind the clock.
            let began = Time(began.unwrap_or_default().0 - 1, 0);
            Ok(Plan { rows, differences, overwritten, lost, began })
        }
    }
}

/// Says so if a call that stays changed one of the same paths after a call that goes.
fn overlap(store: &Store, rows: &[Row], logs: &[Log], all: &[Row]) -> Option<String> {
    let mut first_steps = BTreeMap::new();
    for (_, record) in interleave(logs).into_iter().rev() {
        first_steps.extend(record.paths().map(|path| (path, record.time)));
    }
    let start = first_steps.values().min().copied()?;
    let stays = |row: &&Row| !row.is_undone() && rows.iter().all(|going| going.id != row.id);
    let ended = all.iter().filter(|row| !rows[0].is_undone() && row.ended >= start).filter(stays);
    let running = transaction::open_logs(store).1;
    let others = ended.map(|row| (&row.log, Some(&row.id)));
    others.chain(running.iter().map(|log| (log, None))).find_map(|(log, id)| {
        let log = Log::read(store, log).ok()?;
        let is_later = |path: &Path, time| {
            path.ancestors().any(|it| first_steps.get(it).is_some_and(|first| *first < time))
        };
        let path =
            log.records.iter().find_map(|it| it.paths().find(|path| is_later(path, it.time)))?;
        let (path, command) = (store.shown(path), &log.header.origin.command);
        Some(match id {
            Some(id) => format!(
                "checkpoint {id} has changed {path} since. Undo {id} first, or both together"
            ),
            None => {
                format!("`{command}` is still running and has changed {path} too. Stop it first")
            }
        })
    })
}

fn named<'p>(store: &Store, paths: impl Iterator<Item = &'p PathBuf>) -> Option<String> {
    let mut shown: Vec<_> = paths.map(|path| store.shown(path)).collect();
    let more = shown.drain(shown.len().min(MAX_NAMED)..).count();
    let rest = if more > 0 { format!(" and {more} more") } else { String::new() };
    (!shown.is_empty()).then(|| shown.join(", ") + &rest)
}
