//! Starts an admitted call: its task, streams and environment, under its grant.

use std::sync::Arc;
use std::time::{Duration, Instant};

use shellvet_host::protocol::{AuditEvent, Event, Failure, RunParams};
use shellvet_policy::config::SandboxConfig;
use shellvet_policy::{Call, Decision};
use shellvet_sandbox::{Access, Environment, Launch, Task, spawn_unconfined};

use super::admission::Admitted;
use super::credentials::Given;
use super::paths::{paths_from_home, uses_git_remote};
use super::running::Running;
use super::shells::Outset;
use super::started::Started;
use super::streams::Streams;
use super::{Session, sandbox_failure, task};
use crate::client::Client;
use crate::decision::named_paths;
use crate::shell::{self, Shell};

impl Session {
    pub(super) async fn launch(
        &self,
        admitted: Admitted,
        params: &RunParams,
        client: &Client,
        access: Access,
    ) -> Result<Running, Failure> {
        let (started, site, call) = (Instant::now(), &self.0.site, &params.call);
        let mut task =
            task::task(params, &site.home, site.config.limits.inline_output.get().into())?;
        let (streams, its_streams) = Streams::open(params, client)?;
        let Outset { cwd, shell, .. } = &admitted.outset;
        let start = |(_, shell): &(_, Shell)| {
            shell::Start::new(shell.clone(), call.text(), cwd, &site.workspace)
        };
        let shell = shell.as_ref().map(start).transpose().map_err(sandbox_failure)?;
        let side_file = shell.as_ref().and_then(|it| Some(it.file.as_ref()?.try_clone()));
        let side_file = side_file.transpose().map_err(sandbox_failure)?;
        let Given { names, mut environment, secrets, trusted } = match access {
            Access::Preview => Given::default(),
            _ => self.give(&admitted, params).map_err(sandbox_failure)?,
        };
        environment.append(&mut own_environment(&admitted.decision, access));
        if let Some(shell) = &shell {
            task = shell.script().map_or(task, Task::Shell);
            environment.append(&mut shell.functions());
        }
        environment.extend(call.tty.then(|| ("TERM".into(), "xterm-256color".into())));
        environment.extend(params.env.iter().map(|(name, value)| (name.into(), value.into())));
        let has_credentials = !names.is_empty();
        if has_credentials {
            self.note(admitted.number, AuditEvent::Credentials { names });
        }
        let timeout = timeout(params, &site.config);
        let launch = Launch {
            task,
            cwd: admitted.outset.cwd.clone(),
            environment,
            streams: its_streams,
            timeout,
            terminal: streams.terminal,
            keeps_leftovers: shell.is_some()
                && access != Access::Preview
                && (call.run_in_background || self.has_room_for_job()),
            side_file: side_file.map(Into::into),
            access,
            mode: admitted.context.mode.unwrap_or_default(),
            origin: self.origin(&label(call)),
            named_paths: named_paths(call, &admitted.decision, &admitted.outset.cwd, &site.home),
            approved_paths: match admitted.approved && access == Access::Write {
                true => admitted.decision.grant.paths.clone(),
                false => Vec::new(),
            },
            credentials: secrets,
            trusted,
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
        self.note(admitted.number, AuditEvent::Started { backend: Some(self.0.site.backend) });
        if params.stream {
            client.send(Event::Started { decision: Box::new(admitted.decision.clone()) }).await;
        }
        let (admitted, is_preview) = (Arc::new(admitted), access == Access::Preview);
        let started =
            Started { admitted, at: started, timeout, is_preview, has_credentials, shell };
        Running::new(self.clone(), started, process, streams, params, client).await
    }
}

/// The call, as the history names it.
pub fn label(call: &Call) -> String {
    call.command
        .clone()
        .unwrap_or_else(|| format!("{} {}", call.tool, call.path.as_deref().unwrap_or_default()))
}

fn timeout(params: &RunParams, config: &SandboxConfig) -> Option<Duration> {
    let milliseconds = match (params.timeout, params.call.timeout.filter(|&timeout| timeout > 0)) {
        (Some(hosts), _) => Some(hosts).filter(|&timeout| timeout > 0),
        (None, Some(wanted)) => Some(wanted.min(config.longest_timeout())),
        (None, None) => (!params.call.run_in_background).then(|| config.usual_timeout()),
    };
    milliseconds.map(Duration::from_millis)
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
