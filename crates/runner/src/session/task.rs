//! What a call asks the sandbox to run, and what it reads.

use std::fs::File;
use std::os::fd::OwnedFd;

use base64::prelude::{BASE64_STANDARD, Engine};
use rustix::fs::{FileType, fstat};
use shellvet_host::protocol::{Encoding, Failure, FailureCode, RunParams, TerminalSize};
use shellvet_policy::Tool;
use shellvet_policy::paths::expand_home;
use shellvet_sandbox::{FileTool, Task, in_memory};

use super::sandbox_failure;
use crate::client::Client;

/// The most that one `readFile` returns.
const MAX_READ_BYTES: u64 = 8 << 20;

/// Fails for a call that can't be run, before a person is asked about it.
pub fn validate(params: &RunParams, preview: bool) -> Result<(), Failure> {
    let call = &params.call;
    let is_bad = |(name, value): (&String, &String)| {
        name.is_empty() || name.contains(['=', '\0']) || value.contains('\0')
    };
    if params.env.iter().any(is_bad) {
        Err(bad("env has a name or value that no variable can have"))
    } else if call.run_in_background && (preview || call.tool != Tool::RunCommand) {
        Err(bad("only a command that isn't a preview can run in the background"))
    } else if call.open_input && preview {
        Err(bad("a preview takes no jobInput"))
    } else if call.open_input && params.stdin.is_some() {
        Err(bad("give stdin or openInput, not both"))
    } else if matches!(call.tool, Tool::JobInput | Tool::Undo) {
        if preview { Err(bad(format!("{} has no preview", call.tool))) } else { Ok(()) }
    } else if call.dangerously_disable_sandbox && preview {
        Err(bad("a call that leaves the sandbox has no preview"))
    } else {
        params.size.map_or(Ok(()), check_size)?;
        task(params, "", 1).map(drop)
    }
}

pub fn check_size(TerminalSize { columns, rows }: TerminalSize) -> Result<(), Failure> {
    let fits = [columns, rows].iter().all(|it| (1..=1000).contains(it));
    fits.then_some(()).ok_or_else(|| bad("a terminal has 1 to 1,000 columns and rows"))
}

fn bad(message: impl ToString) -> Failure {
    FailureCode::BadRequest.because(message)
}

pub fn task(params: &RunParams, home: &str, usual_length: u64) -> Result<Task, Failure> {
    let call = &params.call;
    let needed = |field: &Option<String>, name: &str| {
        field.clone().ok_or_else(|| bad(format!("{} needs `{name}`", call.tool)))
    };
    let tool = match &call.tool {
        Tool::RunCommand => {
            let command = needed(&call.command, "command")?;
            return if command.contains('\0') {
                Err(bad("the command holds a NUL"))
            } else {
                Ok(Task::Shell(command))
            };
        }
        Tool::ReadFile => FileTool::Read {
            offset: call.offset.unwrap_or(0),
            length: call.length.unwrap_or(usual_length).min(MAX_READ_BYTES),
            encoding: params.encoding,
        },
        Tool::WriteFile => needed(&call.content, "content").map(|_| FileTool::Write)?,
        Tool::EditFile => FileTool::Edit {
            search: needed(&call.search.clone().filter(|search| !search.is_empty()), "search")?,
            replace: needed(&call.replace, "replace")?,
            all: call.replace_all,
        },
        Tool::ListDirectory => FileTool::List,
        other => return Err(bad(format!("the runner has no tool {other:?}"))),
    };
    let path = match needed(&call.path, "path") {
        Err(_) if matches!(tool, FileTool::List) => ".".to_owned(),
        path => path?,
    };
    // The policy reads `~` as home, so this must too.
    Ok(Task::File { path: expand_home(&path, home), tool })
}

fn decode(text: &str, encoding: Encoding) -> Result<Vec<u8>, Failure> {
    match encoding {
        Encoding::Utf8 => Ok(text.into()),
        Encoding::Base64 => {
            BASE64_STANDARD.decode(text).map_err(|error| bad(format!("bad base64: {error}")))
        }
    }
}

pub fn input(params: &RunParams, client: &Client) -> Result<OwnedFd, Failure> {
    let is_folder =
        |fd: &OwnedFd| fstat(fd).is_ok_and(|stat| FileType::from_raw_mode(stat.st_mode).is_dir());
    let is_write = params.call.tool == Tool::WriteFile;
    match if is_write { &params.call.content } else { &params.stdin } {
        Some(text) => in_memory(&decode(text, params.encoding)?).map(Into::into),
        // A folder's descriptor would be a way out of the sandbox.
        None if let Some(own) = client.input.as_ref().filter(|it| !is_folder(it)) => {
            own.try_clone()
        }
        None => File::open("/dev/null").map(Into::into),
    }
    .map_err(sandbox_failure)
}
