//! Runs, in its conversation's session, a call that a hook has decided.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Context;
use serde::{Deserialize, Serialize};
use shellvet_host::paths::is_within;
use shellvet_host::protocol::{FailureCode, Refusal, RunParams, RunResult, Violation};
use shellvet_runner::Session;

use super::attendant::Attendant;
use super::console::Console;
use crate::hook::ticket::{Consent, Ticket};
use crate::hook::with_sandbox::WISH;
use crate::report::one_line;

#[derive(Serialize, Deserialize)]
pub struct Decided {
    pub id: String,
    pub ticket: Ticket,
    /// Where the host looks for the folder in which the command ended.
    pub folder_file: Option<PathBuf>,
}

impl Decided {
    pub async fn run(&self, session: &Session, console: &mut Console) -> anyhow::Result<RunResult> {
        let Self { id, ticket, .. } = self;
        let call = ticket.proposal.calls.first().context("the ticket holds no call")?;
        // The hook has decided it as the first command of a shell, which is how hosts run it too.
        // Nobody can be asked now, and the host keeps the time.
        let mut params = RunParams {
            call: call.clone(),
            cwd: Some(ticket.proposal.cwd.clone()),
            shell: Some(id.clone()),
            mode: Some(ticket.mode),
            timeout: Some(0),
            ..RunParams::default()
        };
        let (mut attendant, client) = Attendant::new(session, console, false)?;
        if ticket.consent != Consent::Unneeded {
            let checked = session.check(call, &(&params).into())?;
            params.approval = checked.token.filter(|_| ticket.approves(&checked.decision.grant));
        }
        let (result, interruption) = attendant.attend(session.run(params, client), "", false).await;
        session.reset_shell(id);
        let mut result = result.map_err(|failure| match failure.code {
            FailureCode::Sandbox => failure.code.because(format!(
                "{failure} To go on without the sandbox, the user can run `shellvet init {} --no-sandbox`.",
                ticket.host
            )),
            _ => failure,
        })?;
        result.exit_code = interruption.map_or(result.exit_code, i32::from);
        self.report_folder(&mut result);
        result.violations.iter_mut().for_each(|violation| self.add_wish(violation));
        if result.refusal.take_if(|it| *it != Refusal::Denied).is_some() {
            result.notices.push("Nothing ran: the decision has changed since the hook made it. Send the command again.".into());
        }
        Ok(result)
    }

    fn report_folder(&self, result: &mut RunResult) {
        let proposal = &self.ticket.proposal;
        let (Some(file), Some(folder)) = (&self.folder_file, &result.cwd) else { return };
        if !is_within(&proposal.workspace, folder) {
            result.notices.push(format!("The next command starts in {}.", proposal.cwd));
        } else if *folder != proposal.cwd {
            let _ = File::create_new(file).and_then(|mut file| writeln!(file, "{folder}"));
        }
    }

    /// A remedy may point to a field of the call, which the host's tool doesn't have.
    fn add_wish(&self, Violation { target, remedy, .. }: &mut Violation) {
        let wish = if remedy.contains("\"hosts\"") {
            format!("host {target}")
        } else if remedy.contains("\"paths\"") {
            let base = if target.starts_with('~') { "" } else { &self.ticket.proposal.workspace };
            format!("path {}", Path::new(base).join(&*target).display())
        } else {
            return;
        };
        *remedy = one_line(&format!(
            "To ask the user for it, send the command again with `{WISH} {wish}` as its first line."
        ));
    }
}
