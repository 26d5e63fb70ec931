//! Gathers the records of each call into one entry, in words for a person.

use std::collections::HashMap;

use shellvet_policy::{RUN_COMMAND, Verdict};

use crate::protocol::{
    AuditEntry, AuditEvent, AuditRecord, ChangeKind, HookAnswer, Outcome, Recorded, Refusal, Status,
};

/// The records of each call, in the order in which the calls began.
pub fn by_call(records: &[AuditRecord]) -> Vec<Vec<&AuditRecord>> {
    let (mut calls, mut places) = (Vec::<Vec<_>>::new(), HashMap::new());
    for record in records {
        let place = match record.call {
            0 => calls.len(),
            call => *places.entry((&record.session, call)).or_insert(calls.len()),
        };
        calls.resize_with(calls.len().max(place + 1), Vec::new);
        calls[place].push(record);
    }
    calls
}

/// `records` are those of one call. There is at least one.
pub fn entry(records: &[&AuditRecord]) -> AuditEntry {
    let AuditRecord { time, session, workspace, call, .. } = records[0];
    let entry = AuditEntry {
        time: *time,
        session: session.clone(),
        workspace: workspace.clone(),
        call: *call,
        tool: None,
        subject: String::new(),
        mode: None,
        verdict: None,
        rules: Vec::new(),
        outcome: Outcome::Noted,
        steps: Vec::new(),
    };
    let mut story = Story { entry, is_preview: false };
    records.iter().for_each(|record| story.add(record));
    story.entry
}

struct Story {
    entry: AuditEntry,
    /// The latest decision was about a preview, so what follows changed no real file.
    is_preview: bool,
}

impl Story {
    fn add(&mut self, AuditRecord { event, by, .. }: &AuditRecord) {
        let by = by.as_ref().map_or(String::new(), |name| format!(" by {name}"));
        match event {
            AuditEvent::Decision { tool, subject, mode, verdict, rules, preview, .. } => {
                if let Some(earlier) = self.entry.verdict.filter(|earlier| earlier != verdict) {
                    self.step(format!("decided again in {mode} mode: {verdict}, after {earlier}"));
                }
                let entry = &mut self.entry;
                entry.tool = (tool != RUN_COMMAND).then(|| tool.clone());
                (entry.mode, entry.verdict) = (Some(*mode), Some(*verdict));
                (entry.subject, entry.rules) = (subject.clone(), Vec::new());
                for rule in rules {
                    entry.rules.extend((!entry.rules.contains(rule)).then(|| rule.clone()));
                }
                entry.outcome =
                    if *verdict == Verdict::Deny { Outcome::Denied } else { Outcome::Decided };
                self.is_preview = *preview;
            }
            AuditEvent::Hook { host, tool, subject, answer, rules, .. } => {
                let (verdict, words) = match answer {
                    HookAnswer::Allow => (Some(Verdict::Allow), "allows it"),
                    HookAnswer::Abstain => (None, "leaves it to the agent's own rules"),
                    HookAnswer::Ask => (Some(Verdict::Ask), "asks"),
                    HookAnswer::Deny => (Some(Verdict::Deny), "denies it"),
                };
                let entry = &mut self.entry;
                entry.tool = (tool != RUN_COMMAND).then(|| tool.clone());
                (entry.subject, entry.verdict, entry.rules) =
                    (subject.clone(), verdict, rules.clone());
                let outcome =
                    if verdict == Some(Verdict::Deny) { Outcome::Denied } else { Outcome::Decided };
                let is_ruled = matches!(answer, HookAnswer::Ask | HookAnswer::Deny);
                let rules = String::from_iter(
                    rules.iter().filter(|_| is_ruled).map(|it| format!(", {it}")),
                );
                self.end(outcome, format!("the {host} hook {words}{rules}"));
            }
            AuditEvent::Approval { subject, approved } => {
                let answer = if *approved { "approved" } else { "rejected" };
                if self.entry.verdict.is_none() {
                    self.entry.subject.clone_from(subject);
                }
                if *subject != self.entry.subject {
                    return self.step(format!("{subject} {answer}{by}"));
                }
                self.step(format!("{answer}{by}"));
                if !approved {
                    self.entry.outcome = Outcome::Rejected;
                }
            }
            AuditEvent::Refusal { refusal, reason } => self.refusal(*refusal, reason.as_deref()),
            AuditEvent::Credentials { names } => self.step(format!("given {}", names.join(", "))),
            AuditEvent::Started { .. } => self.entry.outcome = Outcome::Started,
            AuditEvent::Violation { violation } => self.step(violation.message.clone()),
            AuditEvent::Exit { status, exit_code, duration_ms, recorded } => {
                self.exit(*status, *exit_code, *duration_ms);
                self.changes(recorded);
            }
            AuditEvent::Failed { reason } => self.end(Outcome::Failed, format!("failed: {reason}")),
            AuditEvent::Applied { paths, recorded, .. } => {
                self.end(Outcome::Applied, format!("applied a preview to {}", count_paths(*paths)));
                self.changes(recorded);
            }
            AuditEvent::Mode { mode } => self.step(format!("mode set to {mode}{by}")),
            AuditEvent::RulesAdded { count, rules } if rules.is_empty() => {
                self.step(format!("rules added{by}: {count}"));
            }
            AuditEvent::RulesAdded { rules, .. } => self.rules(&format!("added{by}"), rules),
            AuditEvent::RulesRemoved { rules } => self.rules(&format!("removed{by}"), rules),
            AuditEvent::Undone { paths, checkpoints } => {
                self.flip(&format!("undone{by}"), *paths, checkpoints);
            }
            AuditEvent::Redone { paths, checkpoints } => {
                self.flip(&format!("redone{by}"), *paths, checkpoints);
            }
        }
    }

    fn step(&mut self, words: String) {
        self.entry.steps.push(words);
    }

    fn end(&mut self, outcome: Outcome, words: String) {
        self.entry.outcome = outcome;
        self.step(words);
    }

    fn refusal(&mut self, refusal: Refusal, reason: Option<&str>) {
        let (outcome, usual) = match refusal {
            Refusal::Denied => (Outcome::Denied, "the policy denies it"),
            Refusal::NeedsApproval => (Outcome::Refused, "nobody approved it"),
            Refusal::Rejected => (Outcome::Rejected, "a person rejected it"),
            Refusal::ApprovalInvalid => {
                (Outcome::Refused, "its approval was used, expired, or for another call or grant")
            }
        };
        self.end(outcome, format!("not run: {}", reason.unwrap_or(usual)));
    }

    fn exit(&mut self, status: Status, exit_code: i32, duration_ms: u64) {
        let (outcome, how) = match status {
            Status::TimedOut => (Outcome::TimedOut, "timed out".to_owned()),
            Status::Cancelled => (Outcome::Stopped, "stopped".to_owned()),
            Status::Killed => (Outcome::Killed, "killed".to_owned()),
            _ => (Outcome::Ran, format!("exit {exit_code}")),
        };
        if !self.is_preview {
            return self.end(outcome, format!("{how} after {duration_ms} ms"));
        }
        self.step(format!("previewed on a copy: {how} after {duration_ms} ms"));
        // A person may answer while the preview is still being made.
        if self.entry.outcome != Outcome::Rejected {
            self.entry.outcome = Outcome::Previewed;
        }
    }

    fn changes(&mut self, Recorded { checkpoint, changes, change_counts, .. }: &Recorded) {
        for change in changes {
            let path = &change.path;
            self.step(match change.kind {
                ChangeKind::Created => format!("created {path}"),
                ChangeKind::Changed => format!("changed {path}"),
                ChangeKind::Deleted => format!("deleted {path}"),
                ChangeKind::Mode => format!("changed the permissions of {path}"),
                ChangeKind::Renamed => {
                    format!("renamed {} to {path}", change.from.as_deref().unwrap_or("a file"))
                }
            });
        }
        if let Some(id) = checkpoint {
            let counts = change_counts.map_or(String::new(), |counts| format!(": {counts}"));
            self.step(format!("checkpoint {id}{counts}"));
        }
    }

    fn rules(&mut self, how: &str, rules: &[serde_json::Value]) {
        rules.iter().for_each(|rule| self.step(format!("rule {how}: {rule}")));
    }

    fn flip(&mut self, how: &str, paths: usize, checkpoints: &[String]) {
        let ids = String::from_iter(checkpoints.iter().map(|id| format!(", checkpoint {id}")));
        self.step(format!("{how}: {}{ids}", count_paths(paths)));
    }
}

fn count_paths(count: usize) -> String {
    format!("{count} {}", if count == 1 { "path" } else { "paths" })
}
