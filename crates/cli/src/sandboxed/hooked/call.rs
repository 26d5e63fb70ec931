//! `shellvet call`: what a host runs in place of the model's command.

use std::convert::Infallible;
use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Context, bail};
use shellvet_host::protocol::exit::{REFUSED, RUNNER_FAILED};
use shellvet_host::protocol::{Event, RunParams, RunResult};
use shellvet_host::setup::{PolicySource, Setup};
use shellvet_host::state;
use shellvet_runner::{Cancel, Client, Session};
use tokio::sync::mpsc;

use crate::hook::shelf::Shelf;
use crate::hook::ticket::{Consent, Ticket, receipt};
use crate::hook::with_sandbox::how_to_approve;
use crate::report::visible;
use crate::sandboxed::runtime::{Interruptions, block_on};

const INSIDE_ANOTHER: &str = "nothing ran: the agent started shellvet inside a sandbox of its own. \
    Ask the user to turn that one off (sandbox.enabled in Claude Code), or to run `shellvet init` \
    for this agent again. With --no-sandbox, the agent keeps its own sandbox and gets the policy alone";

#[derive(clap::Args)]
pub struct Args {
    /// The host was to ask a person first
    #[arg(long)]
    ask: bool,
    /// The ticket's id
    id: String,
    /// Text for whoever reads the command line
    #[arg(last = true)]
    shown: Vec<String>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let status = match redeem(&args) {
        Ok(ticket) => block_on(execute(ticket)).unwrap_or_else(|error| say(&error, RUNNER_FAILED)),
        Err(error) => say(&error, REFUSED),
    };
    Ok(ExitCode::from(status as u8))
}

fn say(error: &anyhow::Error, status: i32) -> i32 {
    let _ = writeln!(io::stderr(), "shellvet: {}", visible(&format!("{error:#}")));
    status
}

/// Uses up the ticket, if its call may run.
fn redeem(Args { id, ask, .. }: &Args) -> anyhow::Result<Ticket> {
    // In another sandbox the state folder can be read at most, and `root` gives some other.
    let folders = state::usual_root().into_iter().chain(state::root().ok());
    let found =
        folders.map(|it| Shelf::in_state(&it)).find_map(|it| Some((Ticket::find(&it, id)?, it)));
    let (ticket, shelf) = found.context(
        "nothing ran: this call is used up, or was never decided. Send the command itself",
    )?;
    if *ask != matches!(ticket.consent, Consent::Awaited | Consent::Prompted) {
        bail!("nothing ran: this is not the call that was decided");
    }
    let used = Ticket::use_up(&shelf, id);
    match (ticket.consent, used) {
        (Consent::Awaited, _) => {
            let question = ticket.question.unwrap_or_default();
            bail!(
                "nothing ran: the agent showed no prompt.\n{question}\n{}",
                how_to_approve(&ticket.subject.id()?)
            )
        }
        (_, Ok(())) => Ok(ticket),
        (_, Err(error)) if error.kind() == io::ErrorKind::NotFound => {
            bail!("nothing ran: this call is used up")
        }
        (Consent::Prompted, Err(_)) => {
            bail!(
                "{}, but nothing has run yet. Send exactly the same command again: it runs with no further prompt.",
                receipt(id)
            )
        }
        (_, Err(_)) => bail!(INSIDE_ANOTHER),
    }
}

async fn execute(ticket: Ticket) -> anyhow::Result<i32> {
    let source =
        ticket.policy.clone().map_or(PolicySource::Inline(Box::default()), PolicySource::File);
    let session =
        Session::open(Setup::load(source, ticket.subject.workspace.as_ref(), Some(ticket.mode))?)?;
    let mut interruptions = Interruptions::catch()?;
    let call = ticket.subject.calls.first().context("the ticket holds no call")?.clone();
    let params = RunParams {
        call,
        cwd: Some(ticket.subject.cwd.clone()),
        ask: true,
        ..RunParams::default()
    };
    let ((events, questions), cancel) = (mpsc::channel(4), Cancel::default());
    let (console, _wires) = crate::sandboxed::console::Console::new(
        crate::sandboxed::console::own_descriptors()?,
        false,
    )?;
    let client = Client::new(events, cancel.clone())
        .passing_input(console.copy_of(0)?)
        .passing_output([console.copy_of(1)?, console.copy_of(2)?]);
    let mut work = std::pin::pin!(session.run(params, client));
    let result = tokio::select! {
        result = &mut work => result?,
        never = answer(&session, questions, &ticket) => match never {},
        status = interruptions.next() => {
            cancel.cancel();
            RunResult { exit_code: status.into(), ..work.await? }
        }
    };
    let _ = io::stderr().write_all(result.stderr.as_bytes());
    session.leave().await;
    Ok(result.exit_code)
}

async fn answer(
    session: &Session,
    mut questions: mpsc::Receiver<Event>,
    ticket: &Ticket,
) -> Infallible {
    while let Some(event) = questions.recv().await {
        if let Event::Ask { question, decision, .. } = event {
            let _ = session.answer(question, ticket.approves(&decision.grant).then_some(true));
        }
    }
    std::future::pending().await
}
