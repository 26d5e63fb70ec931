//! One workspace's calls: decisions, approvals, commands, jobs and previews, all audited.

mod admission;
mod approvals;
mod client;
mod credentials;
mod explain;
mod flow;
mod jobs;
mod launch;
mod network;
mod output;
mod previews;
mod running;

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use shellvet_policy::config::RuleConfig;
use shellvet_policy::{Config, Context, Mode, Policy};

use self::admission::Admission;
use self::approvals::Approvals;
pub use self::client::{Cancel, Client};
use self::jobs::Jobs;
use crate::audit::Audit;
use crate::files::random_name;
use crate::protocol::{AuditEvent, AuditRecord, Failure, FailureCode, RunParams, RunResult};
use crate::sandbox::{Sandbox, Site};
use crate::setup::Setup;

/// Clones share everything. Use it within a tokio runtime.
#[derive(Clone)]
pub struct Session(Arc<Shared>);

struct Shared {
    sandbox: Sandbox,
    audit: Audit,
    /// The source of ids for calls and questions.
    counter: AtomicU64,
    current: Mutex<Current>,
}

/// What changes as the session goes on.
struct Current {
    policy: Arc<Policy>,
    context: Context,
    approvals: Approvals,
    jobs: Jobs,
    previews: HashMap<String, previews::Held>,
}

impl Session {
    /// Starts nothing yet, but puts right an `apply` that was killed half-way.
    pub fn open(setup: Setup) -> Result<Self, Failure> {
        let site = Site::open(&setup).map_err(sandbox_failure)?;
        let Site { workspace, state, config, .. } = &site;
        if !std::path::Path::new(workspace).is_dir() {
            return Err(FailureCode::BadPolicy
                .because(format!("the workspace {workspace} is not a folder")));
        }
        crate::preview::recover(workspace, state)
            .map_err(|error| FailureCode::Io.because(error))?;
        let secrets: Vec<&str> =
            config.credentials.iter().flat_map(|it| &it.env).map(String::as_str).collect();
        let name = random_name(6).map_err(sandbox_failure)?;
        let audit = Audit::new(&state.root, &name, workspace, &secrets);
        let (policy, context) = (setup.policy, Context { sandboxed: true, ..setup.context });
        let current = Current {
            policy: Arc::new(policy),
            context,
            approvals: Approvals::default(),
            jobs: Jobs::default(),
            previews: HashMap::new(),
        };
        let (sandbox, counter) = (Sandbox::new(site), AtomicU64::new(1));
        Ok(Self(Arc::new(Shared { sandbox, audit, counter, current: Mutex::new(current) })))
    }

    /// For a session of one call: starts building the sandbox, without waiting for it.
    pub async fn start_early(&self) {
        self.0.sandbox.start_early().await;
    }

    /// For a session of many calls: builds the sandbox now, and keeps one ready from then on.
    pub async fn warm(&self) -> Result<(), Failure> {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        // Each running command takes a handful of descriptors.
        let files = getrlimit(Resource::Nofile);
        let current = files.current.max(files.maximum.min(Some(1 << 16)));
        let _ = setrlimit(Resource::Nofile, Rlimit { current, ..files });
        self.0.sandbox.warm().await.map_err(sandbox_failure)
    }

    /// Decides the call, gets approval if it needs that, and runs it.
    pub async fn run(&self, params: RunParams, client: Client) -> Result<RunResult, Failure> {
        let admitted = match self.admit(&params, &client, false).await? {
            Admission::Granted(admitted) => admitted,
            Admission::Refused(result) => return Ok(*result),
        };
        if params.call.run_in_background {
            return self.start_job(*admitted, params).await;
        }
        let running = self.launch(*admitted, &params, &client, None).await?;
        running.finish(&params, &client).await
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

    /// Voids every token, since each was given under the old policy.
    pub fn add_rules(&self, rules: Vec<RuleConfig>) -> Result<(), Failure> {
        let (mut current, count) = (self.current(), rules.len());
        let mut config = current.policy.config().clone();
        config.rules.extend(rules);
        current.policy =
            Arc::new(Policy::new(config).map_err(|error| FailureCode::BadPolicy.because(error))?);
        current.approvals.void_tokens();
        self.note(0, AuditEvent::RulesAdded { count });
        Ok(())
    }

    /// The latest records of this session, oldest first.
    pub fn audit(&self, limit: usize) -> Vec<AuditRecord> {
        self.0.audit.latest(limit)
    }

    /// Ends the jobs and the sandbox, and forgets the previews.
    pub async fn close(&self) {
        self.stop_jobs().await;
        self.current().previews.clear();
        self.0.sandbox.close().await;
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

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn sandbox_failure(error: std::io::Error) -> Failure {
    FailureCode::Sandbox.because(format!(
        "can't set up the sandbox, so nothing ran: {error}. `shellvet doctor` may know the fix."
    ))
}
