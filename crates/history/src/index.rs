//! The list of checkpoints. A line is only ever added, which is what makes a change count.
//!
//! A later row for a checkpoint replaces the earlier one, and moves it to the end.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::FileExt;

use rustix::fs::OFlags;
use rustix::io::Errno;
use serde::{Deserialize, Serialize};
use shellvet_host::protocol::{ChangeCounts, Checkpoint};

use crate::log::{Log, Origin, Record, Writer};
use crate::node::Time;
use crate::store::Store;

const FORMAT: u32 = 1;
const FILE: &str = "index.jsonl";
/// Locked to add a line or to rewrite the index. Its length is the bytes kept since the last pruning.
const LOCK: &str = "lock";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    pub id: String,
    /// When the call ended, in milliseconds since 1970.
    pub time: u64,
    pub origin: Origin,
    pub counts: ChangeCounts,
    /// Files whose old content is not in the history.
    pub unkept: Vec<String>,
    /// The log to take back: of the call itself, or of its last undo or redo.
    pub(crate) log: String,
    /// Of that log's last record.
    pub(crate) ended: Time,
    /// Of that log and what it kept.
    pub(crate) bytes: u64,
    /// Checkpoints that were undone together have the same name here.
    pub(crate) undone_with: Option<String>,
    /// Its log may have kept a person's own work.
    pub(crate) was_forced: bool,
}

#[derive(Serialize, Deserialize)]
struct Line {
    v: u32,
    rows: Vec<Row>,
}

impl Row {
    /// For a log that is complete, with no changes counted yet.
    pub(crate) fn new(log: &Log, writer: &Writer) -> Self {
        Self {
            id: log.name.clone(),
            time: writer.last_time().milliseconds(),
            origin: log.header.origin.clone(),
            counts: ChangeCounts::default(),
            unkept: Vec::new(),
            log: log.name.clone(),
            ended: writer.last_time(),
            bytes: writer.length() + log.records.iter().map(Record::kept_bytes).sum::<u64>(),
            undone_with: None,
            was_forced: false,
        }
    }
    pub fn is_undone(&self) -> bool {
        self.undone_with.is_some()
    }

    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint {
            id: self.id.clone(),
            time: self.time,
            command: self.origin.command.clone(),
            counts: self.counts,
            unkept: self.unkept.clone(),
            undone: self.is_undone(),
        }
    }
}

/// Oldest first.
pub fn read(store: &Store) -> io::Result<Vec<Row>> {
    let mut bytes = Vec::new();
    match store.disk.open(&store.path(FILE), OFlags::RDONLY) {
        Err(Errno::NOENT) => {}
        file => drop(file?.read_to_end(&mut bytes)?),
    }
    let (mut rows, mut seen) = (Vec::new(), HashSet::new());
    for line in bytes.rsplit(|&byte| byte == b'\n') {
        // A kill or a full disk may have cut a line short, which then never counted.
        let Ok(line) = serde_json::from_slice::<serde_json::Value>(line) else { continue };
        if line["v"] != FORMAT {
            return Err(io::Error::other("the history is from a later shellvet"));
        }
        let Line { rows: added, .. } = serde_json::from_value(line)?;
        rows.extend(added.into_iter().rev().filter(|row| seen.insert(row.id.clone())));
    }
    rows.reverse();
    Ok(rows)
}

/// Adds all of `rows` or none.
pub fn append(store: &Store, rows: Vec<Row>) -> io::Result<()> {
    let lock = lock(store)?;
    let mut file = store.create(FILE, OFlags::RDWR | OFlags::APPEND)?;
    let (length, mut last) = (file.metadata()?.len(), [b'\n']);
    file.read_at(&mut last, length.saturating_sub(1))?;
    let added: u64 = rows.iter().map(|row| row.bytes).sum();
    let start = if last == [b'\n'] { Vec::new() } else { vec![b'\n'] };
    file.write_all(&encode(start, rows)?).inspect_err(|_| drop(file.set_len(length)))?;
    let _ = lock.metadata().and_then(|it| lock.set_len(it.len().saturating_add(added)));
    Ok(())
}

/// Replaces the index by what `change` makes of it, and starts its [`growth`] again.
pub fn rewrite(store: &Store, growth: u64, change: impl FnOnce(&mut Vec<Row>)) -> io::Result<()> {
    let (lock, mut rows) = (lock(store)?, read(store)?);
    change(&mut rows);
    let text = rows.into_iter().try_fold(Vec::new(), |text, row| encode(text, vec![row]))?;
    store.replace(FILE, &text)?;
    lock.set_len(growth)
}

/// The bytes that have been kept since the index was last rewritten.
pub fn growth(store: &Store) -> u64 {
    store.disk.node(&store.path(LOCK)).ok().flatten().map_or(0, |lock| lock.size)
}

fn lock(store: &Store) -> io::Result<File> {
    let file = store.create(LOCK, OFlags::WRONLY)?;
    file.lock().map(|()| file)
}

fn encode(mut text: Vec<u8>, rows: Vec<Row>) -> io::Result<Vec<u8>> {
    serde_json::to_writer(&mut text, &Line { v: FORMAT, rows })?;
    text.push(b'\n');
    Ok(text)
}
