//! What stands in for the subcommands that need Linux, on any other system.

use std::ffi::OsString;
use std::process::ExitCode;

use shellvet_host::protocol::exit::RUNNER_FAILED;

#[derive(clap::Subcommand)]
pub enum Action {
    /// Needs Linux, as do history, diff, undo, redo, sessions, stop, serve, mcp and doctor
    #[command(aliases = ["history", "diff", "undo", "redo", "sessions", "stop", "serve", "mcp", "doctor"])]
    Run {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true, hide = true)]
        _arguments: Vec<OsString>,
    },
}

pub fn prepare() {}

pub fn run(_: Action) -> anyhow::Result<ExitCode> {
    eprintln!(
        "shellvet: the sandbox needs Linux, so nothing ran. check, hook, init, rules and log work here."
    );
    Ok(ExitCode::from(RUNNER_FAILED as u8))
}
