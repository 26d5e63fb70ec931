//! Reads the log back.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use shellvet_policy::Verdict;

use super::entries::{by_call, entry};
use crate::files::During;
use crate::protocol::{AuditEntry, AuditEvent, AuditRecord};

/// Which calls to find. Each condition that is given must hold.
#[derive(Debug, Default)]
pub struct Search {
    pub workspace: Option<String>,
    pub session: Option<String>,
    /// Any of these.
    pub verdicts: Vec<Verdict>,
    /// When the call began, in milliseconds since 1970.
    pub since: Option<u64>,
    pub until: Option<u64>,
    /// Only this many of the latest.
    pub limit: Option<usize>,
}

#[derive(Default)]
pub struct Found {
    /// Oldest first, each with its records.
    pub calls: Vec<(AuditEntry, Vec<AuditRecord>)>,
    /// Lines that were cut short, or that a later release wrote.
    pub unreadable: usize,
}

impl Search {
    /// Reads the files in `folder` from the newest on, until it has enough.
    pub fn run(&self, folder: &Path) -> io::Result<Found> {
        let (mut records, mut found) = (Vec::new(), Found::default());
        let mut files = files(folder)?;
        while let Some(file) = files.pop() {
            let older = self.read(&file, &mut found.unreadable)?;
            let is_too_old = older.first().is_some_and(|first| Some(first.time) < self.since);
            records.splice(..0, older);
            if self.limit.is_none() && !is_too_old && !files.is_empty() {
                continue;
            }
            found.calls = self.select(&records);
            // A call may have begun in the file before.
            let has_begun = |(entry, records): &(AuditEntry, Vec<AuditRecord>)| {
                entry.call == 0 || matches!(records[0].event, AuditEvent::Decision { .. })
            };
            let is_full = Some(found.calls.len()) == self.limit;
            if is_too_old || (is_full && found.calls.iter().all(has_begun)) {
                break;
            }
        }
        Ok(found)
    }

    fn select(&self, records: &[AuditRecord]) -> Vec<(AuditEntry, Vec<AuditRecord>)> {
        let is_wanted = |entry: &AuditEntry| {
            (self.since.unwrap_or(0)..=self.until.unwrap_or(u64::MAX)).contains(&entry.time)
                && (self.verdicts.is_empty()
                    || entry.verdict.is_some_and(|verdict| self.verdicts.contains(&verdict)))
        };
        let calls = by_call(records).into_iter().rev().map(|records| (entry(&records), records));
        let latest = calls.filter(|it| is_wanted(&it.0)).take(self.limit.unwrap_or(usize::MAX));
        let mut calls =
            Vec::from_iter(latest.map(|(it, all)| (it, all.into_iter().cloned().collect())));
        calls.reverse();
        calls
    }

    fn read(&self, path: &Path, unreadable: &mut usize) -> io::Result<Vec<AuditRecord>> {
        let file = File::open(path).during(format_args!("read {}", path.display()))?;
        // Most lines can be ruled out without being parsed.
        let named = self.session.as_ref().or(self.workspace.as_ref());
        let needle = named.map_or(Ok(String::new()), serde_json::to_string)?;
        let mut records = Vec::new();
        for line in BufReader::new(file).split(b'\n') {
            let line = line?;
            let line = String::from_utf8_lossy(&line);
            let line = line.trim_start_matches('\u{feff}').trim();
            if line.is_empty() || !line.contains(&needle) {
                continue;
            }
            match serde_json::from_str::<AuditRecord>(line) {
                Err(_) => *unreadable += 1,
                Ok(record) if self.workspace.as_ref().is_some_and(|it| *it != record.workspace) => {
                }
                Ok(record) if self.session.as_ref().is_some_and(|it| *it != record.session) => {}
                Ok(record) => records.push(record),
            }
        }
        Ok(records)
    }
}

/// The log's files, oldest first.
fn files(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let is_log = |name: &str| name.starts_with("audit") && name.ends_with(".jsonl");
        paths.extend(entry.file_name().to_str().is_some_and(is_log).then(|| entry.path()));
    }
    paths.sort();
    Ok(paths)
}
