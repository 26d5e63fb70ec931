//! What the runner sends.

use schemars::JsonSchema;
use serde::Serialize;
use shellvet_policy::{Call, Config, Context, Decision};

use super::audit::{AuditEntry, AuditRecord};
use super::changes::{Changed, Checkpoint, Diff};
use super::outcome::{Capabilities, Checked, Job, JobOutput, RunResult, Violation};

/// One line of output.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Message {
    /// The request that it is about. Null for `hello`, and for an error in a line with no id.
    pub id: Option<u64>,
    #[serde(flatten)]
    pub body: Body,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Body {
    Event(Event),
    Reply(Reply),
}

/// A message after which its request goes on.
#[derive(Debug, Serialize, JsonSchema)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum Event {
    /// The first line.
    Hello { protocol: u32, version: String },
    /// The call needs a person's approval. Send `answer`.
    Ask { question: u64, call: Box<Call>, decision: Box<Decision>, context: Box<Context> },
    /// The running command wants a host outside its grant. Send `answer`.
    HostAsk {
        question: u64,
        host: String,
        port: u16,
        /// If set, the question is about this method and path alone, which no request rule lists.
        #[serde(skip_serializing_if = "Option::is_none")]
        request: Option<String>,
    },
    /// The running command wants to change protected paths, which are given from the workspace.
    /// The answer also holds for the others in their folder that have this `reason`. Send `answer`.
    PathAsk { question: u64, paths: Vec<String>, reason: String },
    /// The call starts, under this decision. Only with `stream`.
    Started { decision: Box<Decision> },
    /// A call with `openInput` that runs in the foreground takes `jobInput` under this id.
    InputOpen { job: String },
    /// Whole characters only. Bytes that aren't UTF-8 become U+FFFD.
    Stdout { data: String },
    /// As `stdout`.
    Stderr { data: String },
    /// The sandbox blocked something. Only with `stream`; the result lists it again.
    Violation { violation: Violation },
}

/// The last message of a request.
#[derive(Debug, Serialize, JsonSchema)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum Reply {
    Ok,
    /// With these two, a client decides exactly as the runner does.
    Opened {
        context: Context,
        policy: Box<Config>,
        capabilities: Capabilities,
    },
    Checked {
        checked: Box<Checked>,
    },
    Result {
        result: Box<RunResult>,
    },
    Changed {
        changed: Changed,
    },
    History {
        checkpoints: Vec<Checkpoint>,
    },
    Diff {
        diff: Diff,
    },
    Jobs {
        jobs: Vec<Job>,
    },
    JobOutput {
        output: JobOutput,
    },
    Audit {
        records: Vec<AuditRecord>,
    },
    Log {
        entries: Vec<AuditEntry>,
    },
    Error {
        error: Failure,
    },
}

/// Why a request couldn't be carried out. A call that is refused or fails is a result instead.
#[derive(Clone, Debug, Serialize, JsonSchema, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub code: FailureCode,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum FailureCode {
    /// The line or its call is malformed.
    BadRequest,
    /// The policy or the workspace can't be used.
    BadPolicy,
    /// There is no such job, preview, checkpoint or question, or nothing to undo.
    NotFound,
    /// The sandbox or the audit log can't be set up, so nothing ran; or the sandbox died.
    Sandbox,
    /// Previews don't work on this machine or workspace.
    PreviewUnavailable,
    /// `apply`, `undo`, `redo`: the mode or a rule denies a change.
    Denied,
    /// `apply`, `undo`, `redo`: it needs `approved`.
    NeedsApproval,
    /// `apply`, `undo`, `redo`: a file has changed since, so nothing was touched.
    Conflict,
    /// `apply`, `undo`, `redo`: the filesystem failed, and the workspace was put back.
    Io,
}

impl FailureCode {
    /// A failure of this kind.
    pub fn because(self, message: impl ToString) -> Failure {
        Failure { code: self, message: message.to_string() }
    }
}
