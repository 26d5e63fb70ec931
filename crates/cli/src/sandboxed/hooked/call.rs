//! `shellvet call`: what a host runs in place of the model's command.

use std::io::{self, Write};
use std::iter;
use std::process::ExitCode;

use anyhow::{Context, bail};
use shellvet_host::protocol::exit::REFUSED;
use shellvet_host::state;

use crate::hook::hosts;
use crate::hook::shelf::Shelf;
use crate::hook::ticket::{Consent, Ticket, receipt};
use crate::hook::with_sandbox::how_to_approve;
use crate::report::visible;
use crate::sandboxed::decided::Decided;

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
    match redeem(&args) {
        Ok(ticket) => {
            let host = hosts::ALL.into_iter().find(|host| host.name() == ticket.host);
            let folder_file = host.and_then(|host| host.folder_file());
            crate::sandboxed::run::run(Decided { id: args.id, ticket, folder_file }.into())
        }
        Err(error) => {
            let _ = writeln!(io::stderr(), "shellvet: {}", visible(&format!("{error:#}")));
            Ok(ExitCode::from(REFUSED as u8))
        }
    }
}

/// Uses up the ticket, if its call may run.
fn redeem(Args { id, ask, .. }: &Args) -> anyhow::Result<Ticket> {
    // In another sandbox the state folder can be read at most, and `root` gives some other.
    let folders = state::usual_root().into_iter().chain(iter::once_with(state::root).flatten());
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
                how_to_approve(&ticket.proposal.id()?)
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
