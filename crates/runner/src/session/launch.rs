//! Starts an admitted call: its task, streams and environment, in a supervisor.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::time::Instant;

use base64::prelude::{BASE64_STANDARD, Engine};
use rustix::fs::{FileType, fstat};
use rustix::pipe::{PipeFlags, pipe_with};
use shellvet_policy::{Decision, RUN_COMMAND};

use super::admission::Admitted;
use super::credentials::Credentials;
use super::running::Running;
use super::{Client, Session, sandbox_failure};
use crate::files::in_memory;
use crate::protocol::{AuditEvent, Encoding, Event, Failure, FailureCode, RunParams};
use crate::sandbox::{Environment, Extras, Prepared, Process};
use crate::wire::{FileTool, Start, Task};

/// The most that one `readFile` returns.
const MAX_READ_BYTES: u64 = 8 << 20;

/// Fails for a call that can't be run, before a person is asked about it.
pub fn validate(params: &RunParams, preview: bool) -> Result<(), Failure> {
    let call = &params.call;
    let is_bad = |(name, value): (&String, &String)| {
        name.is_empty() || name.contains(['=', '\0']) || value.contains('\0')
    };
    if params.env.iter().any(is_bad) {
        Err(bad("env has a name or value that no variable can have"))
    } else if call.run_in_background && (preview || call.tool != RUN_COMMAND) {
        Err(bad("only a command that isn't a preview can run in the background"))
    } else if call.dangerously_disable_sandbox && preview {
        Err(bad("a call that leaves the sandbox has no preview"))
    } else {
        task(params, "", 1).map(drop)
    }
}

impl Session {
    /// With `overlay`, it is a preview, whose changes go to that folder.
    pub(super) async fn launch(
        &self,
        admitted: Admitted,
        params: &RunParams,
        client: &Client,
        overlay: Option<String>,
    ) -> Result<Running, Failure> {
        let (started, sandbox, grant) = (Instant::now(), &self.0.sandbox, &admitted.decision.grant);
        let home = sandbox.site.home.as_deref();
        let task = task(
            params,
            home.unwrap_or("~"),
            sandbox.site.config.limits.inline_output.get().into(),
        )?;
        let input = input(params, client)?;
        let is_preview = overlay.is_some();
        let credentials = if is_preview {
            Credentials::default()
        } else {
            Credentials::of(&admitted, &params.call)
        };

        let (process, mut environment, sight, views) = if grant.unsandboxed {
            let process = Process::unconfined().await.map_err(sandbox_failure)?;
            (process, std::env::vars_os().collect::<Environment>(), None, None)
        } else {
            let extras =
                overlay.map(|overlay| Extras { overlay: Some(overlay), ..Extras::default() });
            let prepared = sandbox.prepare(extras.or_else(|| credentials.extras(home))).await;
            let Prepared { process, layout, view, views, mut environment } =
                prepared.map_err(|error| {
                    if is_preview && error.to_string().contains("overlay") {
                        FailureCode::PreviewUnavailable.because(format!("no preview here: {error}"))
                    } else {
                        sandbox_failure(error)
                    }
                })?;
            environment.extend(credentials.environment);
            (process, environment, Some((layout, view)), Some(views))
        };
        // A look at the repository would otherwise try to refresh its index.
        if !grant.write || is_preview {
            environment.insert("GIT_OPTIONAL_LOCKS".into(), "0".into());
        }
        // Husky rewrites git's hooks during an install, and fails the install if it can't.
        if !grant.unsandboxed && only_installs_packages(&admitted.decision) {
            environment.insert("HUSKY".into(), "0".into());
        }
        environment.extend(params.env.iter().map(|(name, value)| (name.into(), value.into())));
        if !credentials.names.is_empty() {
            self.note(admitted.number, AuditEvent::Credentials { names: credentials.names });
        }

        let start = Start {
            write: grant.write || is_preview,
            mode: admitted.context.mode.unwrap_or_default(),
            cwd: admitted.cwd.clone(),
            env: environment.into_iter().collect(),
            task,
        };
        let ([stdout, stderr], [to_stdout, to_stderr]) = pipes(client).map_err(sandbox_failure)?;
        if params.stream {
            client.send(Event::Started { decision: Box::new(admitted.decision.clone()) }).await;
        }
        process.start(&start, [input, to_stdout, to_stderr]).await;
        if views.is_some() {
            let session = self.clone();
            tokio::spawn(async move {
                session.0.sandbox.prepare_ahead().await;
                session.0.sandbox.keep_looking().await;
            });
        }
        let (session, agent, outputs) = (self.clone(), credentials.agent, Some([stdout, stderr]));
        Ok(Running {
            session,
            admitted,
            process,
            outputs,
            sight,
            views,
            agent,
            is_preview,
            started,
            is_recorded: false,
        })
    }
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

fn bad(message: impl ToString) -> Failure {
    FailureCode::BadRequest.because(message)
}

fn task(params: &RunParams, home: &str, usual_length: u64) -> Result<Task, Failure> {
    let call = &params.call;
    let needed = |field: &Option<String>, name: &str| {
        field.clone().ok_or_else(|| bad(format!("{} needs `{name}`", call.tool)))
    };
    let tool = match &*call.tool {
        RUN_COMMAND => {
            let command = needed(&call.command, "command")?;
            return if command.contains('\0') {
                Err(bad("the command holds a NUL"))
            } else {
                Ok(Task::Shell(command))
            };
        }
        "readFile" => FileTool::Read {
            offset: call.offset.unwrap_or(0),
            length: call.length.unwrap_or(usual_length).min(MAX_READ_BYTES),
            encoding: params.encoding,
        },
        "writeFile" => needed(&call.content, "content").map(|_| FileTool::Write)?,
        "editFile" => FileTool::Edit {
            search: needed(&call.search.clone().filter(|search| !search.is_empty()), "search")?,
            replace: needed(&call.replace, "replace")?,
            all: call.replace_all,
        },
        "listDirectory" => FileTool::List,
        other => return Err(bad(format!("the runner has no tool {other:?}"))),
    };
    let path = match needed(&call.path, "path") {
        Err(_) if matches!(tool, FileTool::List) => ".".to_owned(),
        path => path?,
    };
    // The policy reads `~` as home, so this must too.
    let in_home = path.strip_prefix('~').filter(|rest| rest.is_empty() || rest.starts_with('/'));
    Ok(Task::File { path: in_home.map_or(path.clone(), |rest| format!("{home}{rest}")), tool })
}

fn decode(text: &str, encoding: Encoding) -> Result<Vec<u8>, Failure> {
    match encoding {
        Encoding::Utf8 => Ok(text.into()),
        Encoding::Base64 => {
            BASE64_STANDARD.decode(text).map_err(|error| bad(format!("bad base64: {error}")))
        }
    }
}

fn input(params: &RunParams, client: &Client) -> Result<OwnedFd, Failure> {
    let is_folder = |fd| fstat(fd).is_ok_and(|stat| FileType::from_raw_mode(stat.st_mode).is_dir());
    let is_write = params.call.tool == "writeFile";
    match if is_write { &params.call.content } else { &params.stdin } {
        Some(text) => in_memory(&decode(text, params.encoding)?).map(Into::into),
        // A folder's descriptor would be a way out of the sandbox.
        None if client.passes_input && !is_folder(io::stdin()) => {
            io::stdin().as_fd().try_clone_to_owned()
        }
        None => File::open("/dev/null").map(Into::into),
    }
    .map_err(sandbox_failure)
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
