//! What comes of a call.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shellvet_policy::{Context, Decision};

use super::changes::{Change, ChangeCounts, FileKind, Preview};

/// What the sandbox of a session can do.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Capabilities {
    pub backend: BackendName,
    /// It can run a call on a copy-on-write view.
    pub previews: bool,
    /// How it differs from the bubblewrap back end, in words for a person.
    #[serde(default)]
    pub differences: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum BackendName {
    Bubblewrap,
    Landlock,
}

/// A decision, and the means to approve it later.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Checked {
    pub decision: Decision,
    /// What it was decided in. With this, a card decides as the runner did.
    pub context: Context,
    /// On an ask: give it to `run` as `approval` once a person approves. Keep it from the model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token: Option<String>,
    /// When the token expires, in milliseconds since 1970.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<u64>,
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
    /// Where else the call fared differently than it would outside, and what to do about that.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notices: Vec<String>,
    /// What it changed in the workspace and the other writable paths.
    #[serde(flatten)]
    pub recorded: Recorded,
    /// The decision in force when the call ran or was refused.
    pub decision: Decision,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refusal: Option<Refusal>,
    /// In a named shell: the folder in which it ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cwd: Option<String>,
    /// The id of the background job, or of the job that holds what the call left running.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job: Option<String>,
    /// What a file tool found or did. Its text is in `stdout`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<FileResult>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub preview: Option<Preview>,
    pub duration_ms: u64,
}

/// What the history has of a call. All of it is absent if the call changed nothing.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Recorded {
    /// The id by which to undo the call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checkpoint: Option<String>,
    /// Without diffs. Past 1,000, summarised by folder.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<Change>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub change_counts: Option<ChangeCounts>,
    /// Files that were changed in place, and are too large for an undo to bring back.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unkept: Vec<String>,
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

impl Violation {
    /// For a command that was ended at `sandbox.limits.SETTING`.
    pub fn of_limit(setting: &str, amount: String) -> Self {
        let message = format!("The sandbox ended the command: it passed {amount}.");
        let remedy = format!("Do less at once, or the user can raise sandbox.limits.{setting}.");
        Self::new(ViolationKind::Limit, setting, message, remedy)
    }
    pub fn new(
        kind: ViolationKind,
        target: impl ToString,
        message: impl ToString,
        remedy: impl ToString,
    ) -> Self {
        Self {
            kind,
            target: target.to_string(),
            message: message.to_string(),
            remedy: remedy.to_string(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum ViolationKind {
    /// A change to a protected name.
    Protected,
    /// A change where the grant or the policy gives no write access.
    ReadOnly,
    /// A read of a hidden path.
    Hidden,
    Network,
    /// Something sent to a granted host that its rules or credentials don't allow.
    Request,
    Limit,
    /// Something that no command can do in the sandbox.
    Unsupported,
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
        entries: Vec<DirectoryEntry>,
        truncated: bool,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Entry")]
pub struct DirectoryEntry {
    pub name: String,
    pub kind: FileKind,
    /// In bytes; 0 for anything but a file.
    pub size: u64,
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
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notices: Vec<String>,
    /// Once the job has ended.
    #[serde(flatten)]
    pub recorded: Recorded,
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
            notices: Vec::new(),
            recorded: Recorded::default(),
            decision,
            refusal: None,
            cwd: None,
            job: None,
            file: None,
            preview: None,
            duration_ms: 0,
        }
    }
}
