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
use shellvet_host::setup::config_folder;

use self::change::Change;
use self::install::Installation;
use crate::hook::Host;
use crate::options::path_in;
use crate::report::visible;

#[derive(clap::Args)]
pub struct Args {
    /// Also install the hook in this agent's settings
    host: Option<Host>,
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
    if !args.undo {
        let imported = args.from.as_deref().map(import::read).transpose()?.unwrap_or_default();
        changes = policy::changes(chosen.clone().map_or_else(usual_policy, Ok)?, &imported)?;
        notes = imported.notes;
    }
    if let Some(host) = args.host {
        let installation = Installation::new(host, args.project)?;
        let change =
            if args.undo { installation.remove() } else { installation.add(chosen.as_deref()) }?;
        if !args.undo {
            notes.push(installation.next_step().to_owned());
        }
        changes.push(change);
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

fn usual_policy() -> anyhow::Result<PathBuf> {
    let folder = config_folder().context("there is no home folder; name a file with --policy")?;
    let [toml, json] = ["policy.toml", "policy.json"].map(|name| folder.join(name));
    Ok(if !fs::exists(&toml)? && fs::exists(&json)? { json } else { toml })
}
