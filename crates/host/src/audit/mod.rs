//! The audit log: a JSON record per line, in a folder that commands can't reach.

mod entries;
mod redact;
mod search;
mod shapes;

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{SystemTime, UNIX_EPOCH};

use shellvet_policy::Config;

use self::redact::Redactor;
pub use self::redact::is_whole;
pub use self::search::{Found, Search};
use crate::files::{During, make_private};
use crate::lock;
use crate::protocol::{AuditEvent, AuditRecord};

/// In format 1, a call had a new number at each step, or none.
const FORMAT: u32 = 2;
const CURRENT_FILE: &str = "audit.jsonl";
/// A fuller file is set aside under the time, and kept.
const MAX_FILE_BYTES: u64 = 32 << 20;
const RECORDS_AT_HAND: usize = 1000;
const MAX_COMMAND_BYTES: usize = 64 << 10;
const MAX_TEXT_BYTES: usize = 4096;
/// The history has the rest.
const MAX_CHANGES: usize = 100;

pub struct Audit {
    folder: PathBuf,
    session: String,
    workspace: String,
    redactor: Redactor,
    approver: Mutex<Option<String>>,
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
            approver: Mutex::default(),
            latest: Mutex::default(),
        }
    }

    /// Also redacts the secret flags of the policy's own program specs.
    pub fn with_specs_of(mut self, config: &Config) -> Self {
        self.redactor.config.programs.clone_from(&config.programs);
        self
    }

    /// Names the person behind the answers, rules, modes and undos that are recorded from now on.
    pub fn set_approver(&self, name: Option<&str>) {
        *lock(&self.approver) = name.map(|name| self.redactor.text(name, MAX_TEXT_BYTES));
    }

    pub fn record(&self, call: u64, mut event: AuditEvent) -> io::Result<()> {
        self.redact_event(&mut event);
        let by = lock(&self.approver).clone().filter(|_| event.is_by_person());
        let time =
            SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |it| it.as_millis() as u64);
        let (session, workspace) = (self.session.clone(), self.workspace.clone());
        let record = AuditRecord { v: FORMAT, time, session, workspace, call, by, event };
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

    /// A command without its secrets, short enough for a list.
    pub fn redact(&self, command: &str) -> String {
        self.redactor.command(command, MAX_TEXT_BYTES)
    }

    fn redact_event(&self, event: &mut AuditEvent) {
        let text = |text: &mut String| *text = self.redactor.text(text, MAX_TEXT_BYTES);
        let command = |text: &mut String| *text = self.redactor.command(text, MAX_COMMAND_BYTES);
        match event {
            AuditEvent::Decision { tool, subject, .. } | AuditEvent::Hook { tool, subject, .. } => {
                text(tool);
                command(subject);
            }
            AuditEvent::Approval { subject, .. } => command(subject),
            AuditEvent::Refusal { reason: Some(reason), .. } | AuditEvent::Failed { reason } => {
                text(reason);
            }
            AuditEvent::Violation { violation: it } => {
                [&mut it.target, &mut it.message, &mut it.remedy].into_iter().for_each(text);
            }
            AuditEvent::Exit { recorded, .. } | AuditEvent::Applied { recorded, .. } => {
                recorded.changes.truncate(MAX_CHANGES);
                recorded.unkept.truncate(MAX_CHANGES);
            }
            AuditEvent::RulesAdded { rules, .. } | AuditEvent::RulesRemoved { rules } => {
                // A rule for an exact command holds that command.
                let values = rules.iter_mut().flat_map(|rule| rule.as_object_mut()).flatten();
                for (_, value) in values {
                    if let serde_json::Value::String(pattern) = value {
                        command(pattern);
                    }
                }
            }
            _ => {}
        }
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
