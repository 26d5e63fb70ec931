//! Starts an admitted call: its task, streams and environment, under its grant.

use std::io;
use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use rustix::fs::fstat;
use rustix::pipe::{PipeFlags, pipe_with};
use shellvet_host::protocol::{AuditEvent, Event, Failure, RunParams};
use shellvet_policy::{Call, Decision};
use shellvet_sandbox::{Access, Credentials, Environment, Launch, spawn_unconfined};

use super::admission::Admitted;
use super::credentials::Given;
use super::paths::{named_paths, paths_from_home, uses_git_remote};
use super::running::Running;
use super::{Session, sandbox_failure, task};
use crate::client::Client;

impl Session {
    pub(super) async fn launch(
        &self,
        admitted: Admitted,
        params: &RunParams,
        client: &Client,
        access: Access,
    ) -> Result<Running, Failure> {
        let (started, site, call) = (Instant::now(), &self.0.site, &params.call);
        let task = task::task(params, &site.home, site.config.limits.inline_output.get().into())?;
        let input = task::input(params, client)?;
        let (outputs, [to_stdout, to_stderr]) = pipes(client).map_err(sandbox_failure)?;
        let Given { names, mut environment, ssh_agent } =
            if access == Access::Preview { Given::default() } else { Given::to(&admitted, call) };
        environment.append(&mut own_environment(&admitted.decision, access));
        environment.extend(params.env.iter().map(|(name, value)| (name.into(), value.into())));
        let credentials = (!names.is_empty()).then_some(Credentials { ssh_agent });
        if !names.is_empty() {
            self.note(admitted.number, AuditEvent::Credentials { names });
        }
        let launch = Launch {
            task,
            cwd: admitted.cwd.clone(),
            environment,
            streams: [input, to_stdout, to_stderr],
            timeout: timeout(call, site.config.timeout),
            access,
            mode: admitted.context.mode.unwrap_or_default(),
            origin: self.origin(&label(call)),
            named_paths: named_paths(call, &admitted.decision, &admitted.cwd, &site.home),
            approved_paths: match admitted.approved && access == Access::Write {
                true => admitted.decision.grant.paths.clone(),
                false => Vec::new(),
            },
            credentials,
            can_ask: params.ask_paths,
            host_sockets: access != Access::Preview && !admitted.decision.grant.sockets.is_empty(),
            uses_git_remote: uses_git_remote(&admitted.decision),
            paths_from_home: paths_from_home(call, &admitted.decision, &site.home),
        };
        let process = match admitted.decision.grant.unsandboxed {
            true => spawn_unconfined(launch).await,
            false => self.0.backend.spawn(launch).await,
        };
        let process = process.map_err(sandbox_failure);
        let process = process.inspect_err(|it| self.note_failure(admitted.number, it))?;
        self.note(admitted.number, AuditEvent::Started);
        if params.stream {
            client.send(Event::Started { decision: Box::new(admitted.decision.clone()) }).await;
        }
        let (session, is_preview) = (self.clone(), access == Access::Preview);
        Ok(Running {
            session,
            admitted,
            process,
            outputs: Some(outputs),
            is_preview,
            started,
            is_recorded: false,
        })
    }
}

/// The call, as the history names it.
pub fn label(call: &Call) -> String {
    call.command
        .clone()
        .unwrap_or_else(|| format!("{} {}", call.tool, call.path.as_deref().unwrap_or_default()))
}

fn timeout(call: &Call, longest: u64) -> Option<Duration> {
    match call.timeout.filter(|&timeout| timeout > 0) {
        None if call.run_in_background => None,
        wanted => Some(Duration::from_millis(wanted.unwrap_or(longest).min(longest))),
    }
}

fn own_environment(decision: &Decision, access: Access) -> Environment {
    let mut environment = Environment::new();
    // A look at the repository would otherwise try to refresh its index.
    if access != Access::Write {
        environment.insert("GIT_OPTIONAL_LOCKS".into(), "0".into());
    }
    // Husky rewrites git's hooks during an install, and fails the install if it can't.
    if !decision.grant.unsandboxed && only_installs_packages(decision) {
        environment.insert("HUSKY".into(), "0".into());
    }
    environment
}

fn only_installs_packages(decision: &Decision) -> bool {
    let words = || decision.commands.iter().map(|it| [0, 1].map(|at| it.argv.get(at)?.as_deref()));
    let installs = |words: [Option<&str>; 2]| {
        matches!(
            words,
            [Some("npm" | "pnpm" | "yarn" | "bun"), None | Some("install" | "i" | "ci" | "add")]
        )
    };
    words().any(installs) && !words().any(|[program, _]| program == Some("git"))
}

/// The reading and the writing ends, for standard output and standard error.
fn pipes(client: &Client) -> io::Result<([OwnedFd; 2], [OwnedFd; 2])> {
    let ((stdout, to_stdout), (stderr, mut to_stderr)) =
        (pipe_with(PipeFlags::CLOEXEC)?, pipe_with(PipeFlags::CLOEXEC)?);
    // Two pipes into one place would lose the order of their lines.
    if client.passes_output {
        let [ours, errors] =
            [fstat(io::stdout())?, fstat(io::stderr())?].map(|it| (it.st_dev, it.st_ino));
        if ours == errors {
            to_stderr = to_stdout.try_clone()?;
        }
    }
    Ok(([stdout, stderr], [to_stdout, to_stderr]))
}
