//! `shellvet init`: a starter policy, rules brought from other tools, and a host's hook.
//!
//! Every change is worked out and checked before the first file is written.

mod additions;
mod change;
mod import;
mod install;
mod json;
mod policy;

use std::fs;
use std::io::{self, Write};
use std::path::{self, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use shellvet_host::setup::usual_policy_files;

use self::change::Change;
use self::install::{Choices, Installation};
use crate::hook::host::Host;
use crate::hook::hosts;
use crate::options::path_in;
use crate::report::visible;

#[derive(clap::Args)]
pub struct Args {
    /// Also install the hook in this agent's settings
    #[arg(value_parser = hosts::by_name())]
    host: Option<&'static dyn Host>,
    /// Give the agent the policy alone, even where the sandbox works
    #[arg(long, requires = "host", conflicts_with = "undo")]
    no_sandbox: bool,
    /// Add the rules of Claude Code settings, srt settings, or a JSON array of rules
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
    /// The policy file [default: $SHELLVET_POLICY, else the one in your config folder]
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// Use the agent's settings in the current folder, instead of those in your home
    #[arg(long, requires = "host")]
    project: bool,
    /// Remove the hook. The policy stays
    #[arg(long, requires = "host", conflicts_with = "from")]
    undo: bool,
    /// Show the changes, and make none
    #[arg(long)]
    dry_run: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let chosen = args.policy.or(path_in("SHELLVET_POLICY")).map(path::absolute).transpose()?;
    let mut changes = Vec::new();
    let mut notes = Vec::new();
    let obstacle = args.host.filter(|_| !args.undo).and_then(|_| match args.no_sandbox {
        true => Some("you gave --no-sandbox".to_owned()),
        false => crate::sandboxed::obstacle(chosen.as_deref().filter(|it| it.exists())),
    });
    if !args.undo {
        let imported = args.from.as_deref().map(import::read).transpose()?.unwrap_or_default();
        changes = policy::changes(
            chosen.clone().map_or_else(usual_policy, Ok)?,
            &imported,
            obstacle.is_some(),
        )?;
        notes = imported.notes;
    }
    if let Some(host) = args.host {
        let installation = Installation::new(host, args.project)?;
        if args.undo {
            changes.extend(installation.remove()?);
        } else {
            let sandbox = obstacle.is_none();
            changes.extend(installation.add(Choices { policy: chosen.as_deref(), sandbox })?);
            notes.push(what_it_gets(host.title(), obstacle));
            notes.extend(host.notes(sandbox).into_iter().map(Into::into));
        }
    }
    let mut report = String::new();
    let outcome = changes.iter().try_for_each(|change: &Change| {
        if !args.dry_run {
            change.apply()?;
        }
        report += &change.describe(args.dry_run);
        anyhow::Ok(())
    });
    if outcome.is_ok() {
        report.extend(notes.iter().map(|note| format!("{note}\n")));
    }
    io::stdout().write_all(visible(&report).as_bytes())?;
    outcome.map(|()| ExitCode::SUCCESS)
}

fn what_it_gets(agent: &str, obstacle: Option<String>) -> String {
    match obstacle {
        None => format!(
            "{agent} gets the policy and the sandbox. `shellvet log` shows its calls, and `shellvet undo` takes one back."
        ),
        Some(why) => format!(
            "{agent} gets the policy alone: a script that it runs can reach all that you can, and there is no undo.\n\
             There is no sandbox because {why}."
        ),
    }
}

fn usual_policy() -> anyhow::Result<PathBuf> {
    let [toml, json] =
        usual_policy_files().context("there is no home folder; name a file with --policy")?;
    Ok(if !fs::exists(&toml)? && fs::exists(&json)? { json } else { toml })
}
