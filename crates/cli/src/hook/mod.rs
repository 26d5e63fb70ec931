//! `shellvet hook`: answers an agent's "may this tool run?" event.
//!
//! Each host's module turns its event into calls and an answer into its reply. Hosts run the tool
//! when a hook fails, unless it exits with status 2, so every failure here ends that way.

mod answer;
mod claude;
mod codex;
mod cursor;
mod event;
mod gemini;

use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::process::{self, ExitCode};

use anyhow::{Context, ensure};
use serde_json::Value;
use shellvet_host::setup::{PolicySource, Setup};
use shellvet_policy::Mode;

use self::answer::Answer;
pub use self::claude::config_folder as claude_folder;
use self::event::{Event, Request};

/// Some events carry a whole file.
const MAX_EVENT_BYTES: u64 = 32 << 20;

/// An agent that shellvet has a hook for.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Host {
    /// Claude Code and the Claude Agent SDK
    Claude,
    /// Codex
    Codex,
    /// Gemini CLI
    Gemini,
    /// Cursor
    Cursor,
}

#[derive(clap::Args)]
pub struct Args {
    host: Host,
    /// plan and auto also deny changes [default: the policy's mode]
    #[arg(long)]
    mode: Option<Mode>,
    /// The policy file [default: $SHELLVET_POLICY, else the one in your config folder]
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// The folder that the agent works in [default: the one that the event names]
    #[arg(long, value_name = "DIR")]
    workspace: Option<PathBuf>,
}

type Reader = fn(&Event) -> anyhow::Result<Request>;
type Writer = fn(&Event, Answer) -> Option<Value>;

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    match args.host {
        Host::Claude => respond(args, claude::request, claude::reply),
        Host::Codex => respond(args, codex::request, codex::reply),
        Host::Gemini => respond(args, gemini::request, gemini::reply),
        Host::Cursor => respond(args, cursor::request, cursor::reply),
    }
}

fn respond(args: Args, read: Reader, write: Writer) -> anyhow::Result<ExitCode> {
    std::panic::set_hook(Box::new(|panic| {
        let _ = writeln!(io::stderr(), "shellvet: the call is blocked, since the hook {panic}");
        process::exit(crate::BAD_INPUT.into());
    }));
    let event = read_event().context("can't read the hook's event")?;
    let request = read(&event).context("can't read the hook's event")?;
    let source = args.policy.map_or(PolicySource::Discover, PolicySource::File);
    let workspace = args.workspace.as_ref().unwrap_or(&request.workspace);
    let setup = Setup::load(source, workspace, args.mode)?;
    if let Some(reply) = write(&event, answer::decide(setup, &request)?) {
        io::stdout().write_all(format!("{reply}\n").as_bytes())?;
    }
    Ok(ExitCode::SUCCESS)
}

fn read_event() -> anyhow::Result<Event> {
    let mut text = String::with_capacity(4096);
    let length = io::stdin().take(MAX_EVENT_BYTES + 1).read_to_string(&mut text)?;
    ensure!(length as u64 <= MAX_EVENT_BYTES, "it is larger than 32 MiB");
    Ok(serde_json::from_str(text.trim_start_matches('\u{feff}'))?)
}

#[cfg(test)]
mod tests {
    use std::env;
    use std::io::Seek;
    use std::process::Command;

    use super::*;

    /// It starts itself again, to be the hook that panics.
    #[test]
    fn a_panic_blocks_the_call() {
        if env::var_os("IS_THE_HOOK").is_some() {
            let args = Args { host: Host::Claude, mode: None, policy: None, workspace: None };
            let _ = respond(args, |_| panic!("a fault"), claude::reply);
            return;
        }
        let mut event = tempfile::tempfile().unwrap();
        event.write_all(b"{}").and_then(|()| event.rewind()).unwrap();
        let mut hook = Command::new(env::current_exe().unwrap());
        hook.arg("a_panic_blocks_the_call").env("IS_THE_HOOK", "").stdin(event);
        let output = hook.output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(2), "{stderr}");
        assert!(stderr.contains("the call is blocked") && stderr.contains("a fault"), "{stderr}");
    }
}
