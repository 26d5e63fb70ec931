//! The `shellvet` binary: arguments and wire formats.

mod changes;
mod check;
mod doctor;
mod hook;
mod init;
mod json_lines;
mod log;
mod manual;
mod mcp;
mod options;
mod prompt;
mod report;
mod rules;
mod run;
mod runtime;
mod schema;
mod serve;

use std::process::ExitCode;

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{Parser, Subcommand};

/// Lets an AI agent run shell commands safely.
#[derive(Parser)]
#[command(name = "shellvet", version)]
struct Cli {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
#[command(defer = true)]
enum Action {
    /// Decide a command without running it
    Check(check::Args),
    /// List and explain the rules, and test a policy's examples
    Rules(rules::Args),
    /// Answer an agent's hook event, read from standard input
    Hook(hook::Args),
    /// Write a starter policy, bring rules from another tool, or install a hook
    Init(init::Args),
    /// Print a shell's completion script
    Completions(manual::CompletionsArgs),
    /// Print the man page
    Man(manual::ManArgs),
    /// Decide a command, and run it in the sandbox
    Run(run::Args),
    /// Take back the last preview that was applied in the workspace
    Undo(run::UndoArgs),
    /// Serve a session over JSON lines on standard input and output
    Serve(serve::Args),
    /// Serve the sandboxed tools to an MCP client on standard input and output
    Mcp(mcp::Args),
    /// Check that the sandbox works on this machine
    Doctor(doctor::Args),
    /// Print the audit log
    Log(log::Args),
    /// Print a JSON Schema
    Schema(schema::Args),
}

/// The status for a bad call or policy.
const BAD_INPUT: u8 = 2;

fn main() -> ExitCode {
    shellvet_runner::inside::take_over_if_asked();
    // Then the home folder comes from a lookup of the user.
    if options::path_in("HOME").is_none() {
        shellvet_runner::use_built_in_resolver();
    }
    let outcome = match Cli::try_parse().unwrap_or_else(|error| with_tip(error).exit()).action {
        Action::Check(args) => check::run(args),
        Action::Rules(args) => rules::run(args),
        Action::Hook(args) => hook::run(args),
        Action::Init(args) => init::run(args),
        Action::Completions(args) => manual::completions(args),
        Action::Man(args) => manual::man(args),
        Action::Run(args) => run::run(args),
        Action::Undo(args) => run::undo(args),
        Action::Serve(args) => serve::run(args),
        Action::Mcp(args) => mcp::run(args),
        Action::Doctor(args) => doctor::run(args),
        Action::Log(args) => log::run(args),
        Action::Schema(args) => schema::run(args),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("shellvet: {}", report::visible(&format!("{error:#}")));
        ExitCode::from(BAD_INPUT)
    })
}

/// The usual mistake is a command that isn't quoted.
fn with_tip(mut error: clap::Error) -> clap::Error {
    let takes_command = std::env::args_os().nth(1).is_some_and(|it| it == "check" || it == "run");
    if takes_command && error.kind() == ErrorKind::UnknownArgument {
        let tip = "quote the whole command as one argument, as in 'git status -s'";
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
    }
    error
}
