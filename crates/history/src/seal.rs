//! Ends a log: notes how it left each path, and lists it as a checkpoint.

use std::collections::HashMap;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use rustix::fs::AtFlags;
use shellvet_host::protocol::{ChangeCounts, Recorded};

use crate::describe::list;
use crate::disk::same_content;
use crate::index::{self, Row};
use crate::log::{Content, Log, Record, Step, Writer};
use crate::net::{Difference, Net};
use crate::node::{Node, Time};
use crate::recorder::Recorder;
use crate::store::{LOGS, OPEN, Store};

/// A row names no more files than this.
pub const MAX_UNKEPT: usize = 20;

/// A log that is complete, but not yet in the index.
pub struct Finished {
    pub row: Row,
    pub differences: Vec<Difference>,
    /// Still locked.
    pub writer: Writer,
}

/// Makes a checkpoint, unless nothing has changed in the end.
pub fn seal(recorder: &mut Recorder) -> io::Result<Recorded> {
    recorder.restart_if_deleted();
    let Some(writer) = recorder.log.take() else { return Ok(Recorded::default()) };
    publish(&recorder.store, finish(&recorder.store, writer, None)?)
}

pub fn publish(store: &Store, finished: Finished) -> io::Result<Recorded> {
    let Finished { row, differences, writer: _locked } = finished;
    if differences.is_empty() {
        store.delete_log(&row.log);
        return Ok(Recorded::default());
    }
    index::append(store, vec![row.clone()])?;
    close(store, &row.log);
    let changes = list(&differences, |path| store.shown(path));
    Ok(Recorded {
        checkpoint: Some(row.id),
        changes,
        change_counts: Some(row.counts),
        unkept: row.unkept,
    })
}

/// For a log that is in the index. If this fails, the next recovery tries again.
pub fn close(store: &Store, log: &str) {
    let _ = store.rename(&format!("{OPEN}/{log}"), &format!("{LOGS}/{log}"));
}

/// For a writer that died, `died` is when: what changed after that is somebody else's work.
pub fn finish(store: &Store, mut writer: Writer, died: Option<Time>) -> io::Result<Finished> {
    let mut log = Log::read(store, &writer.name)?;
    let mut net = Net::of_one(&log);
    let found = store.disk.nodes(net.present());
    let mut left: HashMap<OsString, _> = found.map(|(path, node)| (path.into(), node)).collect();
    let unwritten = unwritten(store, &log, &left);
    let mut unneeded = Vec::new();
    for &index in &unwritten {
        unneeded.extend(log.records[index].destroyed().and_then(|(_, content)| content.number()));
        log.records[index].step = Step::Void(index);
    }
    if !unwritten.is_empty() {
        net = Net::of_one(&log);
    }
    let mut steps: Vec<_> = unwritten.iter().map(|&it| (PathBuf::new(), Step::Void(it))).collect();
    for path in net.present().map(Path::to_owned).collect::<Vec<_>>() {
        let mut node = left.remove(path.as_os_str()).flatten();
        if let Some(node) = node.as_mut().filter(|it| died.is_some_and(|died| it.changed > died)) {
            (node.modified, node.staged) = (Time::IMPOSSIBLE, None);
        }
        net.note_left(&path, node.clone());
        steps.push((path, Step::Left(node)));
    }

    // Checkpoints that came after a writer's death must stay after it.
    let time = if died.is_some() { Time::default() } else { Time::now() };
    writer.append(steps.iter().map(|(path, step)| (&**path, step.clone())), time)?;
    for number in unneeded {
        store.delete(&store.kept_file(&log.name, number), AtFlags::empty());
    }
    let differences = net.differences();
    let is_unkept = |it: &&Difference| matches!(it.content, Some((_, Content::TooLarge)));
    let unkept = differences.iter().filter(is_unkept).take(MAX_UNKEPT);
    let row = Row {
        counts: ChangeCounts::of(differences.iter().map(|difference| difference.kind)),
        unkept: unkept.map(|difference| store.shown(&difference.path)).collect(),
        ..Row::new(&log, &writer)
    };
    Ok(Finished { row, differences, writer })
}

/// The records of files that were opened for writing, and are still as they were.
fn unwritten(store: &Store, log: &Log, left: &HashMap<OsString, Option<Node>>) -> Vec<usize> {
    let is_unwritten = |record: &Record| {
        let (path, Step::Written(before, content)) = (Path::new(&record.path), &record.step) else {
            return false;
        };
        let Some(Some(now)) = left.get(&record.path) else { return false };
        let is_same = |number| {
            let kept = store.disk.read(&store.kept_file(&log.name, number))?;
            same_content(kept, store.disk.read(path)?)
        };
        // A write through `mmap`, or within one tick of the clock, may leave the times alone.
        (now.id, now.size, now.changed) == (before.id, before.size, before.changed)
            && content.number().is_none_or(|number| is_same(number).unwrap_or(false))
    };
    (0..log.records.len()).filter(|&index| is_unwritten(&log.records[index])).collect()
}
