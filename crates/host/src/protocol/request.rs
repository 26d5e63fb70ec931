//! What a client sends.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use shellvet_policy::config::RuleConfig;
use shellvet_policy::{Call, Config, Mode, Tool};

/// One line of input.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct Request {
    /// Repeated in every message about this request. Unique among those in progress.
    pub id: u64,
    #[serde(flatten)]
    pub method: Method,
}

/// What a request asks for. Each names the message that ends it; any may end with `error`.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(tag = "method", content = "params", rename_all = "camelCase")]
pub enum Method {
    /// Sets up the session; only as the first request. Ends with `opened`.
    Open(Box<OpenParams>),
    /// Decides a call without running it. Ends with `checked`.
    Check(Box<CheckParams>),
    /// Decides a call and runs it. Ends with `result`.
    Run(Box<RunParams>),
    /// Runs a call on a copy-on-write view of the workspace, with no network. Ends with `result`.
    Preview(Box<RunParams>),
    /// Makes the changes of a preview. Ends with `changed`.
    Apply(ApplyParams),
    /// Forgets a preview. Ends with `ok`.
    Discard(DiscardParams),
    /// Lists the workspace's checkpoints, newest first. Ends with `history`.
    History(HistoryParams),
    /// Shows what a checkpoint changed. Ends with `diff`.
    Diff(DiffParams),
    /// Takes back a checkpoint and all after it. Ends with `changed`.
    Undo(UndoParams),
    /// Takes back the latest undo. Ends with `changed`.
    Redo(RedoParams),
    /// Answers an `ask`, `hostAsk` or `pathAsk`. Ends with `ok`.
    Answer(AnswerParams),
    /// Records that a person rejected a call, and voids its tokens. Ends with `ok`.
    Reject(Box<RejectParams>),
    /// Lets rejected calls be asked about again. Ends with `ok`.
    ClearRejections(Box<ClearRejectionsParams>),
    /// Ends a `run` or `preview` early. Ends with `ok`, also when it had already ended.
    Cancel(CancelParams),
    /// Makes room in the `window` of a `run`. Ends with `ok`.
    Ack(AckParams),
    /// Ends with `ok`.
    SetMode(SetModeParams),
    /// Adds rules to the session's policy, such as a decision's `alwaysAllow`. Ends with `ok`.
    AddRules(AddRulesParams),
    /// Takes back rules that `addRules` added. Ends with `ok`.
    RemoveRules(AddRulesParams),
    /// Names the person who answers from now on, for the audit log. Ends with `ok`.
    SetApprover(SetApproverParams),
    /// Lists the background jobs. Ends with `jobs`.
    Jobs(NoParams),
    /// Takes what a background job has printed since the last time. Ends with `jobOutput`.
    JobOutput(JobOutputParams),
    /// Decides a `jobInput` call, and writes to the job. Ends with `result`.
    JobInput(JobInputParams),
    /// Changes the size of a job's terminal. Ends with `ok`.
    ResizeJob(ResizeJobParams),
    /// Makes a named shell start afresh. Ends with `ok`.
    ResetShell(ResetShellParams),
    /// Ends a background job. Ends with `jobOutput`.
    StopJob(StopJobParams),
    /// The latest records of this session's audit trail. Ends with `audit`.
    Audit(AuditParams),
    /// The latest calls in this workspace, of every session, newest first. Ends with `log`.
    Log(LogParams),
    /// Ends every command and then the runner, as the end of input does. Ends with `ok`.
    Close(NoParams),
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NoParams {}

/// Each field that is absent comes from the flags of `shellvet serve`.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct OpenParams {
    /// The version that the client speaks. Any other than the runner's is an error.
    pub protocol: Option<u32>,
    pub workspace: Option<String>,
    pub mode: Option<Mode>,
    /// The policy itself.
    pub policy: Option<Config>,
    /// The path of a policy file, instead of `policy`.
    pub policy_file: Option<String>,
    /// Send `stdout` and `stderr` as a line with `bytes` in place of `data`, and then those bytes.
    pub raw_output: bool,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct CheckParams {
    pub call: Call,
    /// The folder to run in, from the workspace.
    pub cwd: Option<String>,
    /// The shell whose folder, variables, functions and options the call starts with.
    pub shell: Option<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RejectParams {
    pub call: Call,
    /// As in `check`. A rejection holds in every folder.
    pub cwd: Option<String>,
    /// What the person said, for the audit log.
    pub reason: Option<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SetApproverParams {
    pub name: Option<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LogParams {
    /// At most this many entries; by default, 100.
    pub limit: Option<usize>,
}

/// Only `call` may come from the model.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct RunParams {
    pub call: Call,
    /// The folder to run in, from the workspace.
    pub cwd: Option<String>,
    /// The shell whose folder, variables, functions and options the call starts with.
    pub shell: Option<String>,
    /// The token that `check` gave for this call. Sending it says that a person approved.
    pub approval: Option<String>,
    /// The client answers `ask`. Otherwise a call that asks and has no `approval` is refused.
    #[serde(default)]
    pub ask: bool,
    /// The client answers `hostAsk`. Otherwise a host outside the grant is blocked.
    #[serde(default)]
    pub ask_hosts: bool,
    /// The client answers `pathAsk`. Otherwise a protected path outside the grant is blocked.
    #[serde(default)]
    pub ask_paths: bool,
    /// `preview` only: the person or the host wants this preview even though the call asks.
    #[serde(default)]
    pub requested: bool,
    /// Send `stdout` and `stderr` messages as the output comes.
    #[serde(default)]
    pub stream: bool,
    /// Pause the command while this many output messages await an `ack`.
    pub window: Option<u32>,
    /// The command's standard input. Empty by default.
    pub stdin: Option<String>,
    /// More environment variables for the command.
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    /// How `stdin`, streamed output, `writeFile`'s content and `readFile`'s output are written.
    #[serde(default)]
    pub encoding: Encoding,
    /// In milliseconds, in place of the call's. The policy doesn't cap it, and 0 is no limit.
    pub timeout: Option<u64>,
    /// The size of the terminal of a call with `tty`.
    pub size: Option<TerminalSize>,
    /// In place of the session's, for one client of a named session.
    #[serde(skip)]
    pub mode: Option<Mode>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TerminalSize {
    pub columns: u16,
    pub rows: u16,
}

impl Default for TerminalSize {
    fn default() -> Self {
        Self { columns: 120, rows: 30 }
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct JobInputParams {
    pub job: String,
    /// What to type, with any control characters.
    #[serde(default)]
    pub input: String,
    /// End the input after that.
    #[serde(default)]
    pub end_input: bool,
    /// As for `run`.
    pub approval: Option<String>,
    /// As for `run`.
    #[serde(default)]
    pub ask: bool,
}

impl From<JobInputParams> for RunParams {
    fn from(JobInputParams { job, input, end_input, approval, ask }: JobInputParams) -> Self {
        let call = Call {
            tool: Tool::JobInput,
            job: Some(job),
            input: Some(input),
            end_input,
            ..Call::default()
        };
        Self { call, approval, ask, ..Self::default() }
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ResizeJobParams {
    pub job: String,
    pub size: TerminalSize,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ResetShellParams {
    pub shell: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Encoding {
    #[default]
    Utf8,
    Base64,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ApplyParams {
    /// The id of the preview.
    pub preview: String,
    /// A person approved these changes. Needed where the call or a write asks.
    #[serde(default)]
    pub approved: bool,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DiscardParams {
    /// The id of the preview.
    pub preview: String,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HistoryParams {
    /// List those that are undone too.
    #[serde(default)]
    pub all: bool,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DiffParams {
    /// By default, the latest.
    pub checkpoint: Option<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct UndoParams {
    /// By default, the latest.
    pub checkpoint: Option<String>,
    /// Leave the checkpoints after it. It is refused if one of them changed the same files.
    #[serde(default)]
    pub only: bool,
    /// Go on even if somebody has changed a file since. That version is kept for `redo`.
    #[serde(default)]
    pub force: bool,
    /// A person approved. Needed where a write asks.
    #[serde(default)]
    pub approved: bool,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RedoParams {
    /// Go on even if somebody has changed a file since. That version is kept for `undo`.
    #[serde(default)]
    pub force: bool,
    /// A person approved. Needed where a write asks.
    #[serde(default)]
    pub approved: bool,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AnswerParams {
    /// The `question` of the `ask`, `hostAsk` or `pathAsk`.
    pub question: u64,
    /// True approves. False rejects, which is remembered. Null says that nobody could be asked.
    pub approve: Option<bool>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ClearRejectionsParams {
    /// Only this call. By default, every call, host and path.
    pub call: Option<Call>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CancelParams {
    /// The id of the request.
    pub request: u64,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AckParams {
    /// The id of the request.
    pub request: u64,
    /// How many more of its output messages have been consumed.
    pub count: u32,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SetModeParams {
    pub mode: Mode,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AddRulesParams {
    pub rules: Vec<RuleConfig>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct JobOutputParams {
    pub job: String,
    /// Wait up to this many milliseconds for output, or for the job to end.
    #[serde(default)]
    pub wait: u64,
    /// Then go on waiting, until it has printed nothing for this many milliseconds.
    #[serde(default)]
    pub quiet: u64,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StopJobParams {
    pub job: String,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AuditParams {
    /// At most this many records. The session keeps its last 1,000 at hand.
    pub limit: Option<usize>,
}
