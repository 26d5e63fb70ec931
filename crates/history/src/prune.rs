//! Keeps the history within its limits of size and age.
//!
//! The newest checkpoint is never touched, and doesn't count. What a command can make at will goes
//! before anything that it can't, so that churning files flushes nothing of value.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io;
use std::path::PathBuf;

use rustix::fs::{AtFlags, OFlags};
use shellvet_host::protocol::ChangeKind;
use shellvet_policy::paths::names::is_generated;

use crate::index::{self, Row};
use crate::log::Log;
use crate::net::Net;
use crate::node::Time;
use crate::seal::MAX_UNKEPT;
use crate::store::Store;
use crate::twins::SUCCESSORS;

/// Locked while pruning. Its time is that of the last one.
const LOCK: &str = "pruning";
const INTERVAL_SECONDS: i64 = 3600;
const DAY_SECONDS: i64 = 24 * 3600;

/// Least first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Worth {
    /// In a build or dependency folder.
    Generated,
    /// An earlier command wrote it.
    Made,
    Original,
}

struct KeptFile {
    row: usize,
    worth: Worth,
    bytes: u64,
    file: PathBuf,
    shown: String,
}

/// Nothing is pruned while the result is open.
pub fn hold_off(store: &Store) -> io::Result<File> {
    let lock = store.create(LOCK, OFlags::WRONLY)?;
    lock.lock().map(|()| lock)
}

pub fn is_due(store: &Store) -> bool {
    let growth = index::growth(store);
    let last = store.disk.node(&store.path(LOCK)).ok().flatten().map(|lock| lock.modified.0);
    let is_late = last.map_or(growth > 0, |last| last + INTERVAL_SECONDS < Time::now().0);
    is_late || growth >= limit(store) / 32
}

fn limit(store: &Store) -> u64 {
    u64::from(store.settings.config.max_mb.get()) << 20
}

pub fn run(store: &Store) -> io::Result<()> {
    let limit = limit(store);
    let lock = store.create(LOCK, OFlags::WRONLY)?;
    if lock.try_lock().is_err() {
        return Ok(());
    }
    let mut rows = index::read(store)?;
    let spared = rows.pop().map_or(0, |newest| newest.bytes);
    let oldest = Time::now().0 - i64::from(store.settings.config.max_days.get()) * DAY_SECONDS;
    let (mut dropped, mut rows): (Vec<_>, Vec<_>) =
        rows.into_iter().partition(|it| it.ended.0 < oldest);
    drop_content(store, &mut rows, limit);
    rows.sort_by_key(|row| row.bytes);
    while total(&rows) > limit {
        dropped.extend(rows.pop());
    }
    let is_over = total(&rows) + spared > limit;
    let changed: HashMap<_, _> = rows.into_iter().map(|row| (row.id.clone(), row)).collect();
    let gone: HashSet<_> = dropped.iter().map(|row| &row.id).collect();
    // The newest one's turn comes with the next checkpoint.
    index::rewrite(store, if is_over { limit } else { 0 }, |rows| {
        rows.retain(|row| !gone.contains(&row.id));
        for row in rows {
            changed.get(&row.id).inspect(|it| row.clone_from(it));
        }
    })?;
    dropped.iter().for_each(|row| store.delete_log(&row.log));
    if changed.is_empty() && !dropped.is_empty() {
        store.delete(&store.path(SUCCESSORS), AtFlags::empty());
    }
    lock.set_modified(std::time::SystemTime::now())
}

fn total(rows: &[Row]) -> u64 {
    rows.iter().map(|row| row.bytes).sum()
}

fn drop_content(store: &Store, rows: &mut [Row], limit: u64) {
    let mut size = total(rows);
    if size <= limit {
        return;
    }
    let mut files = kept_files(store, rows);
    let mut shares = HashMap::<_, u64>::new();
    files.iter().for_each(|file| *shares.entry((file.row, file.worth)).or_default() += file.bytes);
    // Of what a command made, the checkpoint with the most goes first. Of the rest, the oldest
    // does, after any that would crowd out all others.
    files.sort_by_key(|file| {
        let share = shares[&(file.row, file.worth)];
        let is_by_size = file.worth == Worth::Made || share > limit / 2;
        (file.worth, Reverse(if is_by_size { share } else { 0 }), file.row, Reverse(file.bytes))
    });
    let mut made: u64 = files.iter().filter(|it| it.worth == Worth::Made).map(|it| it.bytes).sum();
    for KeptFile { row, worth, bytes, file, shown } in files {
        if size <= limit - limit / 8 {
            break;
        } else if worth == Worth::Made {
            // These are the agent's own edits too, so some room is always theirs.
            if made <= limit / 4 {
                continue;
            }
            made -= bytes;
        }
        store.delete(&file, AtFlags::empty());
        let row = &mut rows[row];
        (size, row.bytes) = (size.saturating_sub(bytes), row.bytes.saturating_sub(bytes));
        row.unkept.extend((row.unkept.len() < MAX_UNKEPT).then_some(shown));
    }
}

fn kept_files(store: &Store, rows: &[Row]) -> Vec<KeptFile> {
    let (mut files, mut made) = (Vec::new(), HashSet::new());
    for (index, row) in rows.iter().enumerate() {
        let Ok(log) = Log::read(store, &row.log) else { continue };
        for record in &log.records {
            let Some((node, content)) = record.destroyed() else { continue };
            let file = content.number().map(|number| store.kept_file(&log.name, number));
            let Some(file) = file.filter(|file| store.disk.node(file) != Ok(None)) else {
                continue;
            };
            let shown = store.shown(record.path.as_ref());
            let is_made = row.is_undone() || made.contains(&(node.size, node.modified));
            let worth = match is_made && !row.was_forced {
                _ if is_generated(&shown) => Worth::Generated,
                true => Worth::Made,
                false => Worth::Original,
            };
            files.push(KeptFile { row: index, worth, bytes: record.kept_bytes(), file, shown });
        }
        let differences = Net::of_one(&log).differences();
        let written = differences
            .into_iter()
            .filter(|it| it.kind == ChangeKind::Created || it.content.is_some());
        made.extend(written.filter_map(|it| it.after).map(|node| (node.size, node.modified)));
    }
    files
}
