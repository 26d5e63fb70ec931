//! The records of the audit log.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shellvet_policy::{Grant, Mode, Verdict};

use super::outcome::{Refusal, Status, Violation};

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
    /// A person's answer about a call or a host.
    Approval {
        subject: String,
        approved: bool,
    },
    Refusal {
        refusal: Refusal,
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
    },
    Mode {
        mode: Mode,
    },
    RulesAdded {
        count: usize,
    },
    Applied {
        preview: String,
        paths: usize,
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
