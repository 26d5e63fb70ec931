//! `shellvet run`.

use std::io::{self, Write};
use std::process::ExitCode;

use shellvet_host::protocol::exit::{REFUSED, RUNNER_FAILED};
use shellvet_host::protocol::{Failure, FailureCode, Refusal, RunParams, RunResult};
use shellvet_policy::{Call, Mode};
use shellvet_runner::Session;

use super::attendant::Attendant;
use super::console::{self, Console};
use super::decided::Decided;
use super::runtime::block_on;
use super::{changes, named, prompt};
use crate::options::PolicyOptions;
use crate::report::{self, one_line, visible};

#[derive(clap::Args, serde::Serialize, serde::Deserialize)]
pub struct Args {
    #[command(flatten)]
    pub options: PolicyOptions,
    /// Run it in this workspace's session of that name, which keeps a shell and its jobs
    #[arg(long, value_name = "NAME")]
    session: Option<String>,
    /// End the command after this long [default: the policy's timeout; none at a terminal]
    #[arg(long, value_name = "SECONDS", value_parser = milliseconds)]
    timeout: Option<u64>,
    /// Approve the command if it asks
    #[arg(long, short)]
    yes: bool,
    /// Print the result as JSON, with the output in it
    #[arg(long)]
    json: bool,
    /// Print what the command would change, and change nothing
    #[arg(long)]
    preview: bool,
    /// After the preview, make exactly those changes if you approve
    #[arg(long, requires = "preview")]
    apply: bool,
    /// Ask for a host that a script or build needs; may be repeated
    #[arg(long = "host", value_name = "HOST")]
    hosts: Vec<String>,
    /// Ask for a protected path, or a folder outside the workspace, that a script changes; may be repeated
    #[arg(long = "path", value_name = "PATH")]
    paths: Vec<String>,
    /// Ask to run outside the sandbox; needs sandbox.allowUnsandboxed
    #[arg(long, conflicts_with = "preview")]
    dangerously_disable_sandbox: bool,
    /// The bash command, as one argument
    command: String,
    /// From `shellvet call`, in place of the flags that shape a call.
    #[arg(skip)]
    decided: Option<Box<Decided>>,
}

impl From<Decided> for Args {
    fn from(decided: Decided) -> Self {
        let ticket = &decided.ticket;
        Self {
            options: PolicyOptions {
                mode: Some(ticket.mode),
                policy: ticket.policy.clone(),
                workspace: ticket.proposal.workspace.clone().into(),
            },
            session: Some(ticket.session.clone()),
            timeout: None,
            yes: false,
            json: false,
            preview: false,
            apply: false,
            hosts: Vec::new(),
            paths: Vec::new(),
            dangerously_disable_sandbox: false,
            command: ticket.command().to_owned(),
            decided: Some(Box::new(decided)),
        }
    }
}

fn milliseconds(seconds: &str) -> Result<u64, &'static str> {
    let seconds = seconds.parse::<f64>().ok().filter(|it| *it > 0.0 && it.is_finite());
    seconds.map(|it| (it * 1000.0).ceil() as u64).ok_or("it must be a number above 0")
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let outcome = block_on(async {
        if let Some(name) = args.session.clone() {
            return named::join(&name, args).await.map(i32::from);
        }
        let session = Session::open(args.options.load()?)?;
        let (mut console, wires) =
            Console::new(console::own_descriptors()?, console::is_in_front())?;
        wires.attend()?;
        let status = run_in(&session, None, &args, &mut console).await;
        session.leave().await;
        // The sandbox then ends once this process has, and doesn't hold it up.
        std::mem::forget(session);
        status
    });
    Ok(exit_status(outcome, io::stderr()).into())
}

/// Any other status could be the command's own, so the runner's failures all give 125.
pub fn exit_status(outcome: anyhow::Result<i32>, mut errors: impl Write) -> u8 {
    outcome.unwrap_or_else(|error| {
        let _ = writeln!(errors, "shellvet: {}", visible(&format!("{error:#}")));
        let code = error.downcast_ref::<Failure>().map(|failure| failure.code);
        let is_refusal = matches!(code, Some(FailureCode::Denied | FailureCode::NeedsApproval));
        if is_refusal { REFUSED } else { RUNNER_FAILED }
    }) as u8
}

/// `mode` takes the place of the session's.
pub async fn run_in(
    session: &Session,
    mode: Option<Mode>,
    args: &Args,
    console: &mut Console,
) -> anyhow::Result<i32> {
    session.set_approver(Some(&prompt::approver(args.yes)));
    if let Some(decided) = &args.decided {
        let result = decided.run(session, console).await?;
        show(&result, args, console)?;
        return Ok(result.exit_code);
    }
    let call = Call {
        hosts: args.hosts.clone(),
        paths: args.paths.clone(),
        dangerously_disable_sandbox: args.dangerously_disable_sandbox,
        ..Call::command(&args.command)
    };
    // `--yes` approves the command, not whichever hosts and paths it may try.
    let may_ask = !args.yes && console.terminal.is_some();
    let (mut attendant, client) = Attendant::new(session, console, args.json)?;
    let timeout = args.timeout.or(attendant.is_interactive().then_some(0));
    let params = RunParams {
        call: call.clone(),
        ask: true,
        ask_hosts: may_ask,
        ask_paths: may_ask,
        timeout,
        mode,
        shell: args.session.clone(),
        ..RunParams::default()
    };
    let work = async {
        if args.preview {
            session.preview(params, client).await
        } else {
            session.run(params, client).await
        }
    };
    let (result, interruption) = attendant.attend(work, &args.command, args.yes).await;
    let result = result
        .map(|it| RunResult { exit_code: interruption.map_or(it.exit_code, i32::from), ..it })?;
    show(&result, args, console)?;

    if let Some(preview) = result.preview.filter(|it| args.apply && !it.changes.is_empty()) {
        let approved = match args.yes {
            true => Some(true),
            false => match console.confirm("Apply these changes?").await {
                Ok(answer) => answer,
                Err(status) => return Ok(status.into()),
            },
        };
        // Half of a command's work is applied only for a person who has seen it.
        if approved == Some(false) || (result.exit_code != 0 && (args.yes || approved.is_none())) {
            if approved == Some(false) {
                session.reject(&call);
            }
            writeln!(&console.streams[2], "shellvet: nothing was applied")?;
            return Ok(if result.exit_code == 0 { REFUSED } else { result.exit_code });
        }
        session.apply(&preview.id, approved.is_some()).await?;
    }
    Ok(result.exit_code)
}

fn show(result: &RunResult, args: &Args, console: &Console) -> io::Result<()> {
    let [_, mut output, mut errors] = console.streams.each_ref();
    if args.json {
        return output.write_all((serde_json::to_string(result)? + "\n").as_bytes());
    }
    let mut notes = String::new();
    match result.refusal {
        Some(Refusal::Denied) => notes += &report::render(&args.command, &result.decision),
        Some(Refusal::NeedsApproval) => {
            notes += &report::render(&args.command, &result.decision);
            notes += "shellvet: not run; approve it at a terminal, or with --yes\n";
        }
        Some(_) => notes += "shellvet: not run\n",
        None => {}
    }
    for violation in &result.violations {
        let line = one_line(&format!("{} {}", violation.message, violation.remedy));
        notes += &format!("shellvet: {line}\n");
    }
    result.notices.iter().for_each(|notice| notes += &format!("shellvet: {}\n", one_line(notice)));
    for path in &result.recorded.unkept {
        notes += &format!(
            "shellvet: {} is too large to keep, so an undo won't restore it.\n",
            one_line(path)
        );
    }
    // The status is the command's, even if nobody is left to read about it.
    let _ = errors.write_all(notes.as_bytes());
    result
        .preview
        .iter()
        .try_for_each(|preview| output.write_all(changes::render(&preview.changes).as_bytes()))
}
