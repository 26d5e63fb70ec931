//! `shellvet history`, `diff`, `undo` and `redo`.

use std::fmt::Write;
use std::process::ExitCode;
use std::time::{Duration, UNIX_EPOCH};

use shellvet_host::protocol::{Changed, Checkpoint, Failure};
use shellvet_runner::{Requester, Session};

use super::changes;
use super::runtime::block_on;
use crate::options::PolicyOptions;
use crate::report::one_line;
use crate::stdout::print;

/// A longer command is cut short in a list.
const MAX_COMMAND_CHARACTERS: usize = 100;
/// Past this many, the paths that came back are only counted.
const MAX_PATHS: usize = 20;

#[derive(clap::Args)]
struct Common {
    #[command(flatten)]
    options: PolicyOptions,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct ListArgs {
    #[command(flatten)]
    common: Common,
    /// List those that are undone too
    #[arg(long)]
    all: bool,
}

#[derive(clap::Args)]
pub struct DiffArgs {
    #[command(flatten)]
    common: Common,
    /// The checkpoint [default: the latest]
    id: Option<String>,
}

#[derive(clap::Args)]
pub struct UndoArgs {
    #[command(flatten)]
    common: Common,
    /// Go on even if a file has changed since; that version is kept for redo
    #[arg(long, short)]
    force: bool,
    /// Leave the checkpoints after it, if they changed other files
    #[arg(long)]
    only: bool,
    /// The checkpoint [default: the latest]
    id: Option<String>,
}

#[derive(clap::Args)]
pub struct RedoArgs {
    #[command(flatten)]
    common: Common,
    /// Go on even if a file has changed since; that version is kept for undo
    #[arg(long, short)]
    force: bool,
}

pub fn list(ListArgs { common, all }: ListArgs) -> anyhow::Result<ExitCode> {
    common.show(
        async |session| session.history(all).await,
        |checkpoints| {
            let lines: String = checkpoints.iter().map(describe).collect();
            if lines.is_empty() {
                "No call has changed a file in this workspace.\n".to_owned()
            } else {
                lines
            }
        },
    )
}

pub fn diff(DiffArgs { common, id }: DiffArgs) -> anyhow::Result<ExitCode> {
    common.show(
        async |session| session.diff(id).await,
        |diff| describe(&diff.checkpoint) + &changes::render(&diff.changes),
    )
}

pub fn undo(UndoArgs { common, force, only, id }: UndoArgs) -> anyhow::Result<ExitCode> {
    common.show(
        async |session| session.undo(id, only, force, Requester::Person).await,
        |it| report("undid", "reverted", it),
    )
}

pub fn redo(RedoArgs { common, force }: RedoArgs) -> anyhow::Result<ExitCode> {
    common.show(
        async |session| session.redo(force, Requester::Person).await,
        |it| report("redid", "changed", it),
    )
}

impl Common {
    fn show<T: serde::Serialize>(
        &self,
        work: impl AsyncFnOnce(&Session) -> Result<T, Failure>,
        render: impl FnOnce(&T) -> String,
    ) -> anyhow::Result<ExitCode> {
        let outcome = block_on(async { Ok(work(&Session::open(self.options.load()?)?).await?) })?;
        print(
            if self.json { serde_json::to_string(&outcome)? + "\n" } else { render(&outcome) }
                .as_bytes(),
        )
    }
}

fn describe(Checkpoint { id, time, command, counts, unkept, undone }: &Checkpoint) -> String {
    let time = humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_millis(*time));
    let state = if *undone { "; undone" } else { "" };
    let mut text = format!("{id}  {time}  {}  ({counts}{state})\n", shortened(command));
    if !unkept.is_empty() {
        let _ = writeln!(text, "          not kept: {}", one_line(&unkept.join(", ")));
    }
    text
}

fn report(verb: &str, label: &str, Changed { paths, checkpoints, unkept, .. }: &Changed) -> String {
    let mut text = String::new();
    for Checkpoint { id, command, .. } in checkpoints.iter().rev() {
        let _ = writeln!(text, "{verb} {id}  {}", shortened(command));
    }
    let changed: Vec<_> = paths.iter().filter(|path| !unkept.contains(path)).collect();
    for (label, paths) in [(label, changed), ("not kept", unkept.iter().collect())] {
        paths
            .iter()
            .take(MAX_PATHS)
            .for_each(|path| text += &format!("{label} {}\n", one_line(path)));
        if paths.len() > MAX_PATHS {
            let _ = writeln!(text, "and {} more", paths.len() - MAX_PATHS);
        }
    }
    text
}

fn shortened(command: &str) -> String {
    let start: String = command.chars().take(MAX_COMMAND_CHARACTERS).collect();
    one_line(&start) + if start.len() < command.len() { "…" } else { "" }
}
