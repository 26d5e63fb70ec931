//! What comes of a call.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shellvet_policy::{Decision, Grant, Mode, Verdict};

/// A decision, and the means to approve it later.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Checked {
    pub decision: Decision,
    /// On an ask: give it to `run` as `approval` once a person approves. Keep it from the model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token: Option<String>,
    /// A person has rejected this call, so it has no token and should not be asked about.
    pub rejected: bool,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RunResult {
    pub status: Status,
    /// As a shell gives it: 128 + n after signal n, 124 on a timeout, 126 when refused.
    /// 0 for a background job that has started.
    pub exit_code: i32,
    /// Past the policy's limit, its two ends and the path of the whole.
    pub stdout: String,
    /// As `stdout`. For a refused call, the reason.
    pub stderr: String,
    /// Where in the scratchpad a long `stdout` is saved.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stdout_file: Option<String>,
    /// Where in the scratchpad a long `stderr` is saved.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stderr_file: Option<String>,
    /// What the sandbox blocked, even if the command exited 0.
    pub violations: Vec<Violation>,
    /// The decision in force when the call ran or was refused.
    pub decision: Decision,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refusal: Option<Refusal>,
    /// The id of the background job.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job: Option<String>,
    /// What a file tool found or did. Its text is in `stdout`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<FileResult>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub preview: Option<Preview>,
    pub duration_ms: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Status {
    /// It ended by itself, with any exit code.
    Exited,
    TimedOut,
    Cancelled,
    /// It was ended at a limit that a violation names, or its sandbox died.
    Killed,
    /// It goes on as a background job.
    Running,
    /// It never started.
    Refused,
}

/// Why a call never started.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Refusal {
    /// The verdict is deny.
    Denied,
    /// The verdict is ask, and nobody approved.
    NeedsApproval,
    /// A person rejected it, now or earlier in the session.
    Rejected,
    /// The approval is unknown, used, expired, or for another call, folder, policy or grant.
    ApprovalInvalid,
}

/// Something that the sandbox blocked.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Violation {
    pub kind: ViolationKind,
    /// The path, the `host:port`, or the name of the limit.
    pub target: String,
    /// What was blocked and why.
    pub message: String,
    /// What to do instead, or the mode or setting that would permit it.
    pub remedy: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum ViolationKind {
    /// A change to a protected name.
    Protected,
    /// A change where the grant or the policy gives no write access.
    ReadOnly,
    /// A read of a hidden path.
    Hidden,
    Network,
    Limit,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "tool", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum FileResult {
    ReadFile {
        /// Of the whole file, in bytes.
        size: u64,
        /// Where to go on reading, unless the end was reached.
        #[serde(skip_serializing_if = "Option::is_none")]
        next_offset: Option<u64>,
    },
    WriteFile {
        size: u64,
        created: bool,
    },
    EditFile {
        replacements: usize,
    },
    ListDirectory {
        entries: Vec<Entry>,
        truncated: bool,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Entry {
    pub name: String,
    pub kind: FileKind,
    /// In bytes; 0 for anything but a file.
    pub size: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum FileKind {
    File,
    Directory,
    Symlink,
    Other,
}

/// What a call would change. The content stays in the runner.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Preview {
    /// For `apply` and `discard`.
    pub id: String,
    pub changes: Vec<Change>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Change {
    pub kind: ChangeKind,
    /// From the workspace.
    pub path: String,
    pub file_kind: FileKind,
    /// The old path of a renamed file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    /// Permission bits in octal, such as `644`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub old_mode: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub new_mode: Option<String>,
    /// The hunks of a unified diff, without a file header.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
    /// In place of a diff: for a link, or a binary or huge change.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum ChangeKind {
    Created,
    Changed,
    Deleted,
    Renamed,
    /// Only its permissions changed.
    Mode,
}

/// What `apply` or `undo` did.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Changed {
    /// From the workspace.
    pub paths: Vec<String>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Job {
    pub id: String,
    pub command: String,
    pub status: Status,
    /// Once it has ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
}

/// What a background job has done since it was last asked.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct JobOutput {
    pub job: Job,
    pub stdout: String,
    pub stderr: String,
    /// Bytes of a long output that there was no room to save.
    pub dropped_bytes: u64,
    pub violations: Vec<Violation>,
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
    },
}

impl FileKind {
    pub fn of(metadata: &std::fs::Metadata) -> Self {
        match metadata.file_type() {
            kind if kind.is_file() => Self::File,
            kind if kind.is_dir() => Self::Directory,
            kind if kind.is_symlink() => Self::Symlink,
            _ => Self::Other,
        }
    }
}

impl RunResult {
    /// A result with no output.
    pub fn new(status: Status, exit_code: i32, decision: Decision) -> Self {
        Self {
            status,
            exit_code,
            stdout: String::new(),
            stderr: String::new(),
            stdout_file: None,
            stderr_file: None,
            violations: Vec::new(),
            decision,
            refusal: None,
            job: None,
            file: None,
            preview: None,
            duration_ms: 0,
        }
    }
}
