//! `shellvet approve`: a person's answer about a call that an agent couldn't ask about.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Context;
use shellvet_host::protocol::AuditEvent;
use shellvet_host::protocol::exit::REFUSED;
use shellvet_host::setup::{PolicySource, Setup};
use shellvet_host::state;
use shellvet_policy::Call;

use crate::hook::approval::Question;
use crate::hook::log::audit;
use crate::hook::shelf::Shelf;
use crate::report::visible;
use crate::sandboxed::console;
use crate::sandboxed::runtime::block_on;

#[derive(clap::Args)]
pub struct Args {
    /// The id that the agent was given
    id: String,
    /// Approve it without a question
    #[arg(long, short)]
    yes: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let state = state::root()?;
    let shelf = Shelf::in_state(&state);
    let Question { proposal, reason, policy, .. } = Question::find(&shelf, &args.id)
        .with_context(|| format!("no call with the id {:?} is waiting", args.id))?;
    let source = policy.map(PolicySource::File).unwrap_or_default();
    let setup = Setup::load(source, proposal.workspace.as_ref(), None)?;
    let describe = |call: &Call| call.command.clone().or_else(|| serde_json::to_string(call).ok());
    let text = proposal.calls.iter().filter_map(describe).collect::<Vec<_>>().join("\n");
    writeln!(io::stdout(), "{}", visible(&format!("In {}:\n{text}\n\n{reason}", proposal.cwd)))?;
    let approved = args.yes
        || block_on(async {
            let (mut console, _wires) = console::Console::new(console::own_descriptors()?, false)?;
            Ok(console.confirm("Let the agent do this once?").await.ok().flatten())
        })?
        .context("nothing was approved; run it at a terminal, or with --yes")?;
    let audit = audit(&setup, &state, "approve");
    audit.set_approver(Some(&crate::sandboxed::prompt::approver(args.yes)));
    // The log takes a file's path, and never its content.
    for call in &proposal.calls {
        audit.record(0, AuditEvent::Approval { subject: call.text().to_owned(), approved })?;
    }
    if !approved {
        return Ok(ExitCode::from(REFUSED as u8));
    }
    proposal.approve(&shelf)?;
    writeln!(io::stdout(), "Approved. Tell the agent to make the same call again.")?;
    Ok(ExitCode::SUCCESS)
}
