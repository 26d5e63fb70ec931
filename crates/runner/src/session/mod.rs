//! One workspace's calls: decisions, approvals, commands, jobs and previews, all audited.

mod admission;
mod approvals;
mod credentials;
mod job_input;
mod jobs;
mod launch;
mod network;
mod paths;
mod previews;
mod rules;
mod running;
mod shells;
mod started;
mod streams;
mod task;
mod terminal;
mod trail;
mod undo;
mod vault;

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use shellvet_history::{History, Origin};
use shellvet_host::audit::Audit;
use shellvet_host::files::random_name;
use shellvet_host::lock;
use shellvet_host::protocol::{
    AuditEvent, AuditRecord, Capabilities, Failure, FailureCode, RunParams, RunResult,
};
use shellvet_host::setup::Setup;
use shellvet_policy::config::SandboxConfig;
use shellvet_policy::{Config, Context, Mode, Policy, Tool};
use shellvet_sandbox::{Access, Backend, Error, Site};
use tokio::task::{JoinHandle, JoinSet, spawn_blocking};

use self::admission::Admission;
use self::approvals::Approvals;
use self::jobs::Jobs;
pub use self::shells::Place;
pub use self::undo::Requester;
use crate::client::Client;
use crate::decision::with_registries;
use crate::output::SavedOutputs;

/// How long a session's end waits for old files to be deleted. The next one goes on with the rest.
const TIDYING_PATIENCE: Duration = Duration::from_millis(500);

/// Clones share everything. Use it within a tokio runtime.
#[derive(Clone)]
pub struct Session(Arc<Shared>);

struct Shared {
    name: String,
    /// The policy's sandbox settings, before the site added the user's registries.
    written: SandboxConfig,
    site: Site,
    backend: Box<dyn Backend>,
    history: History,
    audit: Audit,
    vault: vault::Vault,
    saved_outputs: SavedOutputs,
    /// Held by each file tool that writes, so that each has a checkpoint to itself.
    editing: tokio::sync::Mutex<()>,
    /// More calls are expected.
    is_warm: AtomicBool,
    /// The source of ids for calls and questions.
    counter: AtomicU64,
    current: Mutex<Current>,
}

/// What changes as the session goes on.
struct Current {
    policy: Arc<Policy>,
    /// How many of the policy's rules, at its end, were added to the session.
    added_rules: usize,
    context: Context,
    approvals: Approvals,
    pending: trail::Pending,
    jobs: Jobs,
    shells: HashMap<String, crate::shell::Shell>,
    previews: HashMap<String, previews::Held>,
    tidying: Option<JoinHandle<()>>,
    pruning: JoinSet<std::io::Result<()>>,
}

impl Session {
    /// Starts no sandbox yet, but puts right what runners that were killed have left.
    pub fn open(setup: Setup) -> Result<Self, Failure> {
        let site = Site::open(&setup).map_err(sandbox_failure)?;
        let Site { workspace, state, config, .. } = &site;
        if !std::path::Path::new(workspace).is_dir() {
            return Err(FailureCode::BadPolicy
                .because(format!("the workspace {workspace} is not a folder")));
        }
        let history = History::open(state, workspace, config.history).map_err(sandbox_failure)?;
        history.recover().map_err(|error| {
            FailureCode::Io.because(format!("can't recover the history: {error}"))
        })?;
        let secrets: Vec<&str> =
            site.credentials.iter().flat_map(|it| &it.entry.env).map(String::as_str).collect();
        let (name, untidy) = (random_name(6).map_err(sandbox_failure)?, site.clone());
        let written = setup.policy.config().sandbox.clone();
        let policy = with_registries(&setup.policy, &site)?.unwrap_or(setup.policy);
        let audit =
            Audit::new(&state.root, &name, workspace, &secrets).with_specs_of(policy.config());
        let current = Current {
            added_rules: 0,
            pending: Default::default(),
            policy: Arc::new(policy),
            context: Context { sandboxed: true, ..setup.context },
            approvals: Approvals::default(),
            jobs: Jobs::default(),
            shells: HashMap::new(),
            previews: HashMap::new(),
            tidying: Some(spawn_blocking(move || shellvet_sandbox::tidy::tidy(&untidy))),
            pruning: JoinSet::new(),
        };
        Ok(Self(Arc::new(Shared {
            audit,
            vault: vault::Vault::new(&site).map_err(sandbox_failure)?,
            backend: shellvet_sandbox::open(site.clone()),
            name,
            written,
            site,
            history,
            saved_outputs: SavedOutputs::default(),
            editing: Default::default(),
            is_warm: false.into(),
            counter: AtomicU64::new(1),
            current: Mutex::new(current),
        })))
    }

    /// For a session of many calls: builds the sandbox now, and keeps one ready from then on.
    pub async fn warm(&self) -> Result<(), Failure> {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        // Each running command takes a handful of descriptors.
        let files = getrlimit(Resource::Nofile);
        let current = files.current.max(files.maximum.min(Some(1 << 16)));
        let _ = setrlimit(Resource::Nofile, Rlimit { current, ..files });
        self.0.is_warm.store(true, Ordering::Relaxed);
        self.0.backend.warm().await.map_err(sandbox_failure)
    }

    /// Decides the call, gets approval if it needs that, and runs it.
    pub async fn run(&self, params: RunParams, client: Client) -> Result<RunResult, Failure> {
        let admitted = match self.admit(&params, &client, false).await? {
            Admission::Granted(admitted) => admitted,
            Admission::Refused(result) => return Ok(*result),
        };
        match params.call.tool {
            Tool::JobInput => return self.give_input(*admitted, &params.call).await,
            Tool::Undo => return self.undo_own(*admitted, &params.call).await,
            _ if params.call.run_in_background => return self.start_job(*admitted, params).await,
            _ if params.call.open_input => {
                return self.run_with_input(*admitted, params, client).await;
            }
            _ => {}
        }
        let is_edit = params.call.command.is_none() && admitted.decision.grant.write;
        let _alone = if is_edit { Some(self.0.editing.lock().await) } else { None };
        let access = Access::granted(&admitted.decision.grant);
        self.launch(*admitted, &params, &client, access).await?.finish(&params, &client).await
    }

    pub fn capabilities(&self) -> Capabilities {
        self.0.backend.capabilities()
    }

    pub fn context(&self) -> Context {
        self.current().context.clone()
    }

    pub fn config(&self) -> Config {
        self.current().policy.config().clone()
    }

    /// A command that is already running keeps its grant.
    pub fn set_mode(&self, mode: Mode) {
        if self.current().context.mode.replace(mode) != Some(mode) {
            self.note(0, AuditEvent::Mode { mode });
        }
    }

    /// Decides by `policy` from now on. Its `sandbox` settings must be those of the session.
    pub fn set_policy(&self, policy: Policy) -> Result<(), Failure> {
        let policy = with_registries(&policy, &self.0.site)?.unwrap_or(policy);
        let mut current = self.current();
        current.policy = Arc::new(policy);
        current.approvals.void_tokens();
        Ok(())
    }

    /// Whether the session was opened with the sandbox settings of `policy`.
    pub fn fits(&self, policy: &Policy) -> bool {
        self.0.written == policy.config().sandbox
    }

    /// The latest records of this session, oldest first.
    pub fn audit(&self, limit: usize) -> Vec<AuditRecord> {
        self.0.audit.latest(limit)
    }

    /// Ends the jobs and the sandbox, and forgets the previews.
    pub async fn close(&self) {
        self.leave().await;
        self.0.backend.close().await;
    }

    /// As [`Self::close`] for a process that is about to end. The sandbox then ends by itself.
    pub async fn leave(&self) {
        self.stop_jobs().await;
        let (tidying, pruning) = {
            let mut current = self.current();
            current.previews.clear();
            (current.tidying.take(), std::mem::take(&mut current.pruning))
        };
        pruning.join_all().await;
        if let Some(tidying) = tidying {
            let _ = tokio::time::timeout(TIDYING_PATIENCE, tidying).await;
        }
    }

    /// What the history says of a call.
    fn origin(&self, text: &str) -> Origin {
        Origin {
            command: self.0.audit.redact(text),
            session: self.0.name.clone(),
            runner: std::process::id(),
        }
    }

    /// Call it after each new checkpoint.
    fn prune_history(&self) {
        if !self.0.history.needs_pruning() {
            return;
        }
        let (history, pruning) = (self.0.history.clone(), &mut self.current().pruning);
        while pruning.try_join_next().is_some() {}
        pruning.spawn_blocking(move || history.prune());
    }

    fn current(&self) -> MutexGuard<'_, Current> {
        lock(&self.0.current)
    }

    fn next_id(&self) -> u64 {
        self.0.counter.fetch_add(1, Ordering::Relaxed)
    }

    /// Records what has already happened, which a failure to write can't prevent.
    fn note(&self, call: u64, event: AuditEvent) {
        let _ = self.0.audit.record(call, event);
    }
}

fn sandbox_failure(error: impl Into<Error>) -> Failure {
    match error.into() {
        Error::NoPreview(why) => {
            FailureCode::PreviewUnavailable.because(format!("no preview here: {why}"))
        }
        Error::Unavailable(why) => FailureCode::Sandbox.because(format!(
            "can't set up the sandbox, so nothing ran: {why}. `shellvet doctor` may know the fix."
        )),
    }
}

async fn in_background<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Failure> + Send + 'static,
) -> Result<T, Failure> {
    spawn_blocking(work).await.map_err(|error| FailureCode::Io.because(error))?
}
