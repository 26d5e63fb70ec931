//! The audit log: a JSON record per line, in a folder that commands can't reach.

mod redact;

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{SystemTime, UNIX_EPOCH};

use self::redact::Redactor;
use crate::files::{During, make_private};
use crate::lock;
use crate::protocol::{AuditEvent, AuditRecord};

const FORMAT: u32 = 1;
const CURRENT_FILE: &str = "audit.jsonl";
/// A fuller file is set aside under the time, and kept.
const MAX_FILE_BYTES: u64 = 32 << 20;
const RECORDS_AT_HAND: usize = 1000;

pub struct Audit {
    folder: PathBuf,
    session: String,
    workspace: String,
    redactor: Redactor,
    latest: Mutex<VecDeque<AuditRecord>>,
}

impl Audit {
    /// `secret_names` are variables whose values are redacted whatever they are called.
    pub fn new(folder: &Path, session: &str, workspace: &str, secret_names: &[&str]) -> Self {
        Self {
            folder: folder.to_owned(),
            session: session.to_owned(),
            workspace: workspace.to_owned(),
            redactor: Redactor::from_env(secret_names),
            latest: Mutex::default(),
        }
    }

    pub fn record(&self, call: u64, mut event: AuditEvent) -> io::Result<()> {
        let texts = match &mut event {
            AuditEvent::Decision { tool, subject, .. } => vec![tool, subject],
            AuditEvent::Approval { subject, .. } => vec![subject],
            AuditEvent::Violation { violation: it } => {
                vec![&mut it.target, &mut it.message, &mut it.remedy]
            }
            _ => Vec::new(),
        };
        texts.into_iter().for_each(|text| *text = self.redactor.redact(text));
        let time =
            SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |it| it.as_millis() as u64);
        let (session, workspace) = (self.session.clone(), self.workspace.clone());
        let record = AuditRecord { v: FORMAT, time, session, workspace, call, event };
        let written = self
            .append(&record)
            .during(format_args!("write the audit log in {}", self.folder.display()));
        let mut latest = lock(&self.latest);
        if latest.len() == RECORDS_AT_HAND {
            latest.pop_front();
        }
        latest.push_back(record);
        written
    }

    /// `text` as the log would have it.
    pub fn redact(&self, text: &str) -> String {
        self.redactor.redact(text)
    }

    pub fn latest(&self, limit: usize) -> Vec<AuditRecord> {
        let latest = lock(&self.latest);
        latest.iter().skip(latest.len().saturating_sub(limit)).cloned().collect()
    }

    fn append(&self, record: &AuditRecord) -> io::Result<()> {
        let path = self.folder.join(CURRENT_FILE);
        let open = || File::options().read(true).append(true).create(true).mode(0o600).open(&path);
        // The user may have deleted the folder.
        let mut file = open().or_else(|_| make_private(&self.folder).and_then(|()| open()))?;
        let (size, mut last) = (file.metadata()?.len(), [b'\n']);
        file.read_at(&mut last, size.saturating_sub(1))?;
        // A full disk may have cut the last line short.
        let mut line = if last == [b'\n'] { Vec::new() } else { vec![b'\n'] };
        serde_json::to_writer(&mut line, record)?;
        line.push(b'\n');
        // One write, so that the lines of several runners don't mix.
        file.write_all(&line)?;
        if size > MAX_FILE_BYTES {
            let _ = fs::rename(
                path,
                self.folder.join(format!("audit-{}-{}.jsonl", record.time, self.session)),
            );
        }
        Ok(())
    }
}

/// The log's files, oldest first.
pub fn files() -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(crate::state::root()?)? {
        let entry = entry?;
        let is_log = |name: &str| name.starts_with("audit") && name.ends_with(".jsonl");
        paths.extend(entry.file_name().to_str().is_some_and(is_log).then(|| entry.path()));
    }
    paths.sort();
    Ok(paths)
}

/// The records of one file; `None` for a line that was cut short, or that a later release wrote.
pub fn read(
    path: &Path,
) -> io::Result<impl Iterator<Item = io::Result<Option<AuditRecord>>> + use<>> {
    let lines = BufReader::new(File::open(path).during(format_args!("read {}", path.display()))?)
        .split(b'\n');
    let lines = lines.filter(|line| !line.as_ref().is_ok_and(|line| line.trim_ascii().is_empty()));
    Ok(lines.map(|line| Ok(serde_json::from_slice(&line?).ok())))
}
