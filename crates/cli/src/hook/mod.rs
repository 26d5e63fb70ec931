//! `shellvet hook`: answers an agent's "may this tool run?" event.
//!
//! Each host's file turns its event into calls and an answer into its reply. Hosts run the tool
//! when a hook fails, unless it exits with status 2, so every failure here ends that way.

// Only Linux has the commands that use a ticket or approve a call.
#![cfg_attr(not(target_os = "linux"), allow(dead_code))]

mod answer;
pub mod approval;
#[cfg(target_os = "linux")]
mod edits;
mod event;
pub mod host;
pub mod hosts;
pub mod installed;
pub mod log;
mod own_rules;
mod patch;
mod path_facts;
mod policy_alone;
pub mod process;
pub mod shelf;
pub mod ticket;
pub mod with_sandbox;

use std::env;
use std::io::{self, Read, Write};
use std::path::{self, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, ensure};
use serde::Deserialize;
use serde_json::Value;
use shellvet_host::paths::trace;
use shellvet_host::setup::{PolicySource, Setup};
use shellvet_host::state;
use shellvet_policy::Mode;

use self::answer::{Answer, Ruling};
use self::event::{Event, Request, Stage};
use self::host::{Asking, Host};
use self::log::record;
use self::with_sandbox::WithSandbox;

/// Some events carry a whole file.
const MAX_EVENT_BYTES: u64 = 32 << 20;

#[derive(clap::Args)]
pub struct Args {
    #[arg(value_parser = hosts::by_name())]
    host: &'static dyn Host,
    /// Have the agent's commands run in the sandbox, and record its edits
    #[arg(long)]
    sandbox: bool,
    /// Without --sandbox, only plan and auto matter [default: the policy's mode]
    #[arg(long)]
    mode: Option<Mode>,
    /// The policy file [default: $SHELLVET_POLICY, else the one in your config folder]
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// The folder that the agent works in [default: the one that the event names]
    #[arg(long, value_name = "DIR")]
    workspace: Option<PathBuf>,
}

pub fn run(mut args: Args) -> anyhow::Result<ExitCode> {
    block_on_panic();
    let mut fields = read_event().context("can't read the hook's event")?;
    let guest = args.host.guest(&fields);
    let host = guest.unwrap_or(args.host);
    host.rename_fields(&mut fields);
    let read = || {
        let event = Event::deserialize(fields)?;
        anyhow::Ok((host.request(&event)?, event))
    };
    let (request, event) = read().context("can't read the hook's event")?;
    // A guest gets the policy alone, unless it has a hook of its own to answer it. A shared project's
    // settings may ask for the sandbox on a system that has none.
    args.sandbox &= guest.is_none() && cfg!(target_os = "linux");
    let is_answered = guest.is_some_and(|guest| installed::exists(guest, &request.workspace));
    let (answer, command) = match is_answered || (request.stage == Stage::After && !args.sandbox) {
        true => (Answer::Abstain, None),
        false => respond(host, &args, &event, &request)?,
    };
    if let Some(reply) = host.reply(&event, answer, command.as_deref()) {
        io::stdout().write_all(format!("{reply}\n").as_bytes())?;
    }
    Ok(ExitCode::SUCCESS)
}

/// The answer, and the text to run in place of a command.
fn respond(
    host: &dyn Host,
    args: &Args,
    event: &Event,
    request: &Request,
) -> anyhow::Result<(Answer, Option<String>)> {
    let setup = load(args, request)?;
    if !args.sandbox {
        let ruling = without_sandbox(host, &setup, event, request)?;
        // The answer holds even on a machine where no log can be kept.
        if let Err(error) = record(host, &setup, event, request, &ruling, false) {
            eprintln!("shellvet: {error}");
        }
        return Ok((ruling.answer, None));
    }
    let (state, program) = (state::root()?, env::current_exe()?);
    let program = program.to_str().context("shellvet's own path is not UTF-8")?;
    let hook = WithSandbox { host, event, request, setup: &setup, state: &state, program };
    if request.stage != Stage::Before && request.command().is_some() {
        match hook.follow_up()? {
            Some(answer) => return Ok((answer, None)),
            None if request.stage == Stage::After => return Ok((Answer::Abstain, None)),
            // It is about to run as the model wrote it, so another hook has undone the rewrite.
            None => {
                let why = "shellvet: the command would run outside the sandbox. Run `shellvet init` for this agent again.";
                let ruling = Ruling::new(Answer::Deny(why.into()));
                record(host, &setup, event, request, &ruling, true)?;
                return Ok((ruling.answer, None));
            }
        }
    }
    #[cfg(target_os = "linux")]
    if request.stage == Stage::After {
        edits::record(&setup, &state, &event.session(host.name()), request)
            .context("can't record the edit in the history")?;
        return Ok((Answer::Abstain, None));
    }
    let (ruling, command) = hook.decide()?;
    record(host, &setup, event, request, &ruling, true)?;
    #[cfg(target_os = "linux")]
    if request.stage == Stage::Before && !matches!(ruling.answer, Answer::Deny(_)) {
        edits::keep(&setup, &state, &event.session(host.name()), request)
            .context("can't keep the file for an undo")?;
    }
    Ok((ruling.answer, command))
}

fn without_sandbox(
    host: &dyn Host,
    setup: &Setup,
    event: &Event,
    request: &Request,
) -> anyhow::Result<Ruling> {
    let Setup { policy, context, .. } = setup;
    let mut ruling = policy_alone::decide(policy, context, request)?;
    if matches!(ruling.answer, Answer::Ask(_)) && host.asking(event, request) != Asking::ByAnswer {
        ruling.answer = ruling.answer.without_asking();
    }
    // An answer must not lift a denial of the host's own.
    if let (Answer::Allow | Answer::Ask(_), Some(_), [call]) =
        (&ruling.answer, request.command(), &request.calls[..])
        && host.answer_skips_rules()
        && let Some(denial @ Answer::Deny(_)) =
            host.own_rules(request, &policy.check(call, context)?)?
    {
        ruling.answer = denial;
    }
    Ok(ruling)
}

/// The policy, and a context with this request's folder and mode.
fn load(args: &Args, request: &Request) -> anyhow::Result<Setup> {
    let source = args.policy.clone().map_or(PolicySource::Discover, PolicySource::File);
    let workspace = args.workspace.as_ref().unwrap_or(&request.workspace);
    let mut setup = Setup::load(source, workspace, args.mode)?;
    let cwd = trace(&path::absolute(&request.cwd)?).end;
    setup.context.cwd =
        Some(cwd.to_str().context("the current folder's path is not UTF-8")?.into());
    if request.is_planning {
        setup.context.mode = Some(Mode::Plan);
    } else if args.sandbox {
        setup.context.mode = Some(with_sandbox::mode(args.mode.or(setup.policy.config().mode)));
    }
    Ok(setup)
}

fn block_on_panic() {
    std::panic::set_hook(Box::new(|panic| {
        let _ = writeln!(io::stderr(), "shellvet: the call is blocked, since the hook {panic}");
        std::process::exit(crate::BAD_INPUT.into());
    }));
}

fn read_event() -> anyhow::Result<Value> {
    let mut text = String::with_capacity(4096);
    let length = io::stdin().take(MAX_EVENT_BYTES + 1).read_to_string(&mut text)?;
    ensure!(length as u64 <= MAX_EVENT_BYTES, "it is larger than 32 MiB");
    Ok(serde_json::from_str(text.trim_start_matches('\u{feff}'))?)
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    /// It starts itself again, to be the hook that panics.
    #[test]
    fn a_panic_blocks_the_call() {
        if env::var_os("IS_THE_HOOK").is_some() {
            block_on_panic();
            panic!("a fault");
        }
        let mut hook = Command::new(env::current_exe().unwrap());
        hook.arg("a_panic_blocks_the_call").env("IS_THE_HOOK", "");
        let output = hook.output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(2), "{stderr}");
        assert!(stderr.contains("the call is blocked") && stderr.contains("a fault"), "{stderr}");
    }
}
