//! The records of the audit log.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shellvet_policy::{Grant, Mode, Verdict};

use super::outcome::{BackendName, Recorded, Refusal, Status, Violation};

/// `abstain` leaves the call to the agent's own rules and prompts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum HookAnswer {
    Allow,
    Abstain,
    Ask,
    Deny,
}

/// One line of the audit log. Secrets are redacted.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct AuditRecord {
    /// The version of this format.
    pub v: u32,
    /// Milliseconds since 1970.
    pub time: u64,
    pub session: String,
    pub workspace: String,
    /// Numbers the calls of a session; 0 for a record about the session itself.
    pub call: u64,
    /// The person behind an answer, a rule, a mode or an undo, as the host names them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
    #[serde(flatten)]
    pub event: AuditEvent,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "event", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum AuditEvent {
    Decision {
        tool: String,
        /// The command, or a file tool's path.
        subject: String,
        mode: Mode,
        verdict: Verdict,
        rules: Vec<String>,
        grant: Grant,
        preview: bool,
    },
    /// What an agent's hook answered.
    Hook {
        host: String,
        tool: String,
        /// The command, or a file tool's paths.
        subject: String,
        answer: HookAnswer,
        rules: Vec<String>,
        /// The hook has the agent's commands run in the sandbox.
        sandbox: bool,
    },
    /// A person's answer about a call or a host.
    Approval {
        subject: String,
        approved: bool,
    },
    Refusal {
        refusal: Refusal,
        /// The findings behind a denial, or what the person said.
        #[serde(skip_serializing_if = "Option::is_none")]
        reason: Option<String>,
    },
    /// The call, or its preview, began to run.
    Started {
        /// The session's sandbox.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        backend: Option<BackendName>,
    },
    /// The sandbox couldn't run the call, or its preview couldn't be applied.
    Failed {
        reason: String,
    },
    /// The names of the credentials that the call was given.
    Credentials {
        names: Vec<String>,
    },
    Violation {
        violation: Violation,
    },
    Exit {
        status: Status,
        exit_code: i32,
        duration_ms: u64,
        #[serde(flatten)]
        recorded: Recorded,
    },
    Mode {
        mode: Mode,
    },
    RulesAdded {
        count: usize,
        /// As a policy writes them.
        #[serde(default)]
        rules: Vec<serde_json::Value>,
    },
    RulesRemoved {
        rules: Vec<serde_json::Value>,
    },
    Applied {
        preview: String,
        paths: usize,
        #[serde(flatten)]
        recorded: Recorded,
    },
    Undone {
        paths: usize,
        #[serde(default)]
        checkpoints: Vec<String>,
    },
    Redone {
        paths: usize,
        checkpoints: Vec<String>,
    },
}

impl AuditEvent {
    pub(crate) fn is_by_person(&self) -> bool {
        use AuditEvent::{Approval, Mode, Redone, RulesAdded, RulesRemoved, Undone};
        matches!(
            self,
            Approval { .. }
                | Mode { .. }
                | RulesAdded { .. }
                | RulesRemoved { .. }
                | Undone { .. }
                | Redone { .. }
        )
    }
}

/// All that the log has of one call, or of one change to a session.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct AuditEntry {
    /// When it began, in milliseconds since 1970.
    pub time: u64,
    pub session: String,
    pub workspace: String,
    pub call: u64,
    /// Absent for a command.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    /// The command, or a file tool's path. Empty for a change to the session.
    pub subject: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<Mode>,
    /// The latest, if the call was decided more than once.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verdict: Option<Verdict>,
    /// The rules behind the verdict.
    pub rules: Vec<String>,
    pub outcome: Outcome,
    /// What happened, in order and in words.
    pub steps: Vec<String>,
}

/// How a call ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    /// No run is on record: it waits for an answer, or a host runs it.
    Decided,
    Denied,
    Rejected,
    /// It lacked a valid approval.
    Refused,
    /// It ran only on a copy.
    Previewed,
    Applied,
    /// It is still running, or its runner was killed.
    Started,
    /// It ended by itself, with any exit code.
    Ran,
    TimedOut,
    Stopped,
    Killed,
    Failed,
    /// It is a change to the session, not a call.
    Noted,
}

impl std::fmt::Display for Outcome {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}
