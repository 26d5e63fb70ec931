//! What stands in for the subcommands that need Linux, on any other system.

use std::ffi::OsString;
use std::process::ExitCode;

use shellvet_host::protocol::exit::RUNNER_FAILED;
use shellvet_host::setup::Setup;
use shellvet_policy::{Call, Decision};

#[derive(clap::Subcommand)]
pub enum Action {
    /// Needs Linux, as do history, diff, undo, redo, sessions, stop, serve, mcp, doctor and approve
    #[command(aliases = ["history", "diff", "undo", "redo", "sessions", "stop", "serve", "mcp", "doctor", "approve"])]
    Run {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true, hide = true)]
        _arguments: Vec<OsString>,
    },
}

pub fn prepare() {}

/// Why the sandbox can't be used.
pub fn obstacle(_policy: Option<&std::path::Path>) -> Option<String> {
    Some("it needs Linux".to_owned())
}

pub fn foresee(_: &Setup, _: &Call) -> anyhow::Result<Decision> {
    anyhow::bail!("the sandbox needs Linux")
}

pub fn run(_: Action) -> anyhow::Result<ExitCode> {
    eprintln!(
        "shellvet: the sandbox needs Linux, so nothing ran. check, hook, init, rules and log work here."
    );
    Ok(ExitCode::from(RUNNER_FAILED as u8))
}
