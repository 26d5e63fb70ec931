//! `shellvet run`.

use std::io::{self, Write};
use std::process::ExitCode;

use shellvet_host::protocol::exit::{REFUSED, RUNNER_FAILED};
use shellvet_host::protocol::{Event, Failure, FailureCode, Refusal, RunParams, RunResult, Status};
use shellvet_policy::Call;
use shellvet_runner::{Cancel, Client, Session};
use tokio::sync::mpsc;

use super::{changes, prompt};
use crate::options::PolicyOptions;
use crate::report::{self, one_line, visible};
use crate::sandboxed::runtime::{Interruptions, block_on};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    options: PolicyOptions,
    /// End the command after this long [default and most: the policy's timeout]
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
}

fn milliseconds(seconds: &str) -> Result<u64, &'static str> {
    let seconds = seconds.parse::<f64>().ok().filter(|it| *it > 0.0 && it.is_finite());
    seconds.map(|it| (it * 1000.0).ceil() as u64).ok_or("it must be a number above 0")
}

/// Any other status could be the command's own, so the runner's failures all give 125.
pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let status = block_on(execute(args)).unwrap_or_else(|error| {
        let _ = writeln!(io::stderr(), "shellvet: {}", visible(&format!("{error:#}")));
        let code = error.downcast_ref::<Failure>().map(|failure| failure.code);
        let is_refusal = matches!(code, Some(FailureCode::Denied | FailureCode::NeedsApproval));
        if is_refusal { REFUSED } else { RUNNER_FAILED }
    });
    Ok(ExitCode::from(status as u8))
}

async fn execute(args: Args) -> anyhow::Result<i32> {
    let session = Session::open(args.options.load()?)?;
    session.set_approver(Some(&prompt::approver(args.yes)));
    let status = run_in(&session, &args).await;
    session.leave().await;
    // The sandbox then ends once this process has, and doesn't hold it up.
    std::mem::forget(session);
    status
}

async fn run_in(session: &Session, args: &Args) -> anyhow::Result<i32> {
    let mut interruptions = Interruptions::catch()?;
    let call = Call {
        timeout: args.timeout,
        hosts: args.hosts.clone(),
        paths: args.paths.clone(),
        dangerously_disable_sandbox: args.dangerously_disable_sandbox,
        ..Call::command(&args.command)
    };
    let previewed = call.clone();
    // `--yes` approves the command, not whichever hosts and paths it may try.
    let (ask_hosts, ask_paths) = (!args.yes, !args.yes);
    let params = RunParams { call, ask: true, ask_hosts, ask_paths, ..RunParams::default() };
    let ((events, questions), cancel) = (mpsc::channel(4), Cancel::default());
    let client = Client::new(events, cancel.clone()).passing_input();
    let client = if args.json { client } else { client.passing_output() };

    let mut work = std::pin::pin!(async {
        if args.preview {
            session.preview(params, client).await
        } else {
            session.run(params, client).await
        }
    });
    let result = tokio::select! {
        result = &mut work => result?,
        never = answer(session, questions, args) => match never {},
        status = interruptions.next() => {
            cancel.cancel();
            RunResult { exit_code: status.into(), ..work.await? }
        }
    };
    show(&result, args)?;
    if let Some(preview) = result.preview.filter(|it| args.apply && !it.changes.is_empty()) {
        let approved = tokio::select! {
            answer = prompt::confirm("Apply these changes?".to_owned()), if !args.yes => answer,
            () = async {}, if args.yes => Some(true),
            status = interruptions.next() => return Ok(status.into()),
        };
        // Half of a command's work is applied only for a person who has seen it.
        if approved == Some(false) || (result.exit_code != 0 && (args.yes || approved.is_none())) {
            if approved == Some(false) {
                session.reject(&previewed);
            }
            writeln!(io::stderr(), "shellvet: nothing was applied")?;
            return Ok(if result.exit_code == 0 { REFUSED } else { result.exit_code });
        }
        session.apply(&preview.id, approved.is_some()).await?;
    }
    Ok(result.exit_code)
}

async fn answer(
    session: &Session,
    mut questions: mpsc::Receiver<Event>,
    args: &Args,
) -> std::convert::Infallible {
    while let Some(event) = questions.recv().await {
        let (question, approve) = match event {
            Event::Ask { question, .. } if args.yes => (question, Some(true)),
            Event::Ask { question, decision, .. } => (
                question,
                prompt::confirm(report::render(&args.command, &decision) + "Run it?").await,
            ),
            Event::HostAsk { question, host, port } => (
                question,
                prompt::confirm(format!("shellvet: let the command reach {host}:{port}?")).await,
            ),
            Event::PathAsk { question, paths, reason } => {
                let text = prompt::about_paths(&paths, &reason);
                (question, prompt::confirm(format!("shellvet: {text}")).await)
            }
            _ => continue,
        };
        let _ = session.answer(question, approve);
    }
    std::future::pending().await
}

fn show(result: &RunResult, args: &Args) -> io::Result<()> {
    if args.json {
        return io::stdout().write_all((serde_json::to_string(result)? + "\n").as_bytes());
    }
    let mut notes = String::new();
    match result.refusal {
        Some(Refusal::Denied) => notes += &report::render(&args.command, &result.decision),
        Some(Refusal::NeedsApproval) => {
            notes += &report::render(&args.command, &result.decision);
            notes += "shellvet: not run; approve it at a terminal, or with --yes\n";
        }
        Some(_) => notes += "shellvet: not run\n",
        None if result.status == Status::TimedOut => notes += "shellvet: the command timed out\n",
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
    let _ = io::stderr().write_all(notes.as_bytes());
    result.preview.iter().try_for_each(|preview| {
        io::stdout().write_all(changes::render(&preview.changes).as_bytes())
    })
}
