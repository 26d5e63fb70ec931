//! Prints what a subcommand has to say.

use std::io::{self, Write};
use std::process::ExitCode;

pub fn print(text: &[u8]) -> anyhow::Result<ExitCode> {
    finish(io::stdout().write_all(text))
}

/// A reader that stops early, such as `head`, is no error.
pub fn finish(printed: io::Result<()>) -> anyhow::Result<ExitCode> {
    match printed {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(ExitCode::SUCCESS),
    }
}
