//! The subcommands that need Linux.

mod attendant;
mod changes;
mod console;
mod decided;
mod doctor;
mod history;
mod hooked;
mod mcp;
mod named;
mod prompt;
mod run;
mod runtime;
mod serve;
mod terminal;

use std::process::ExitCode;

pub use shellvet_runner::foresee;

pub use self::hooked::obstacle;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Action {
    /// Decide a command, and run it in the sandbox
    Run(run::Args),
    /// List the calls that changed files in the workspace, newest first
    History(history::ListArgs),
    /// Show what one of them changed
    Diff(history::DiffArgs),
    /// Take back one of them, and all after it
    Undo(history::UndoArgs),
    /// Take back the latest undo
    Redo(history::RedoArgs),
    /// List the named sessions that are running
    Sessions(named::ListArgs),
    /// End a named session, with its shell and jobs
    Stop(named::StopArgs),
    #[command(hide = true)]
    KeepSession { name: String, workspace: String },
    /// Serve a session over JSON lines on standard input and output
    Serve(serve::Args),
    /// Serve the sandboxed tools to an MCP client on standard input and output
    Mcp(mcp::Args),
    /// Check that the sandbox works on this machine
    Doctor(doctor::Args),
    /// Approve one call that an agent couldn't ask about
    Approve(hooked::approve::Args),
    /// Run a call that `hook --sandbox` has decided
    #[command(hide = true)]
    Call(hooked::call::Args),
}

/// Call it first. In a process that the runner started as one of its own, it never returns.
pub fn prepare() {
    shellvet_sandbox::take_over_if_asked();
    // Then the home folder comes from a lookup of the user.
    if crate::options::path_in("HOME").is_none() {
        shellvet_sandbox::use_built_in_resolver();
    }
}

pub fn run(action: Action) -> anyhow::Result<ExitCode> {
    match action {
        Action::Run(args) => run::run(args),
        Action::History(args) => history::list(args),
        Action::Diff(args) => history::diff(args),
        Action::Undo(args) => history::undo(args),
        Action::Redo(args) => history::redo(args),
        Action::Sessions(args) => named::list(args),
        Action::Stop(args) => named::stop(args),
        Action::KeepSession { name, workspace } => named::serve(name, workspace),
        Action::Serve(args) => serve::run(args),
        Action::Mcp(args) => mcp::run(args),
        Action::Doctor(args) => doctor::run(args),
        Action::Approve(args) => hooked::approve::run(args),
        Action::Call(args) => hooked::call::run(args),
    }
}
