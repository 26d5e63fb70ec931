//! `shellvet sessions` and `shellvet stop`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use shellvet_host::paths::real_path;

use super::address::{Sockets, key};
use super::messages::{Line, ToClient, ToSession};
use crate::report::one_line;
use crate::sandboxed::runtime::block_on;
use crate::stdout::print;

#[derive(clap::Args)]
pub struct ListArgs {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct StopArgs {
    /// The session's name
    #[arg(required_unless_present = "all")]
    name: Option<String>,
    /// The folder that it works in
    #[arg(long, value_name = "DIR", default_value = ".")]
    workspace: PathBuf,
    /// End every session, in every workspace
    #[arg(long, conflicts_with_all = ["name", "workspace"])]
    all: bool,
}

pub fn list(args: ListArgs) -> anyhow::Result<ExitCode> {
    let mut sessions = block_on(async {
        let mut found = Vec::new();
        for mut line in running(&Sockets::open()?)? {
            let _ = line.send(&ToSession::Describe, &[]).await;
            if let Some((ToClient::Description(description), _)) = line.receive().await {
                found.push(description);
            }
        }
        Ok(found)
    })?;
    sessions.sort_by(|a, b| (&a.workspace, &a.name).cmp(&(&b.workspace, &b.name)));
    let mut text = String::new();
    for session in &sessions {
        text += &(one_line(&format!("{}  {}", session.name, session.workspace)) + "\n");
        session.jobs.iter().for_each(|job| text += &format!("  running: {}\n", one_line(job)));
    }
    match () {
        _ if args.json => print((serde_json::to_string(&sessions)? + "\n").as_bytes()),
        _ if sessions.is_empty() => print(b"No session is running.\n"),
        _ => print(text.as_bytes()),
    }
}

pub fn stop(args: StopArgs) -> anyhow::Result<ExitCode> {
    block_on(async {
        let sockets = Sockets::open()?;
        let lines = match &args.name {
            None => running(&sockets)?,
            Some(name) => {
                let workspace = real_path(&args.workspace).context("there is no such workspace")?;
                let line = sockets.connect(&key(&workspace, name)).ok();
                vec![line.with_context(|| {
                    format!("{workspace} has no session {name:?}; `shellvet sessions` lists them")
                })?]
            }
        };
        for mut line in lines {
            let _ = line.send(&ToSession::Stop, &[]).await;
            // It closes the line once its processes have gone.
            line.receive::<ToClient>().await;
        }
        Ok(ExitCode::SUCCESS)
    })
}

fn running(sockets: &Sockets) -> anyhow::Result<Vec<Line>> {
    let reach = |key: &String| sockets.connect(key).inspect_err(|_| sockets.tidy(key)).ok();
    Ok(sockets.keys()?.iter().filter_map(reach).collect())
}
