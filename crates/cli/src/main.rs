//! The `shellvet` binary: arguments and wire formats.

mod check;
mod hook;
mod init;
mod json_lines;
mod log;
mod manual;
mod options;
mod report;
mod rules;
#[cfg_attr(not(target_os = "linux"), path = "sandboxed/elsewhere.rs")]
mod sandboxed;
mod schema;
mod stdout;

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
    #[command(flatten)]
    Sandboxed(sandboxed::Action),
    /// Print the audit log
    Log(log::Args),
    /// Print a JSON Schema
    Schema(schema::Args),
}

/// The status for a bad call or policy.
const BAD_INPUT: u8 = 2;

fn main() -> ExitCode {
    sandboxed::prepare();
    let outcome = match Cli::try_parse().unwrap_or_else(|error| with_tip(error).exit()).action {
        Action::Check(args) => check::run(args),
        Action::Rules(args) => rules::run(args),
        Action::Hook(args) => hook::run(args),
        Action::Init(args) => init::run(args),
        Action::Completions(args) => manual::completions(args),
        Action::Man(args) => manual::man(args),
        Action::Sandboxed(action) => sandboxed::run(action),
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
