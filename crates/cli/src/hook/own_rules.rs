//! What several hosts need to hold a command against their own rules.

use std::path::{Path, PathBuf};

use anyhow::Context;
use serde_json::Value;
use shellvet_policy::Decision;

use super::answer::Answer;
use super::host::Host;

/// The files in `folder` whose names end in `.extension`.
pub fn files_in(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let paths = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    paths.filter(|path| path.extension().is_some_and(|it| it == extension)).collect()
}

/// The simple commands of a call, each with its words joined by spaces.
pub fn simple_commands(decision: &Decision) -> Vec<String> {
    let words = |argv: &[Option<String>]| {
        argv.iter().map(|word| word.as_deref().unwrap_or("$?")).collect::<Vec<_>>().join(" ")
    };
    decision.commands.iter().map(|command| words(&command.argv)).collect()
}

/// Whether `command` is `prefix`, or starts with its words.
pub fn starts_with_words(command: &str, prefix: &str) -> bool {
    command
        .strip_prefix(prefix.trim_end())
        .is_some_and(|rest| rest.is_empty() || rest.starts_with(' '))
}

pub fn denied_by(host: &dyn Host, command: &str) -> Answer {
    Answer::Deny(reason(host, "denies", command))
}

pub fn asked_by(host: &dyn Host, command: &str) -> Answer {
    Answer::Ask(reason(host, "asks about", command))
}

fn reason(host: &dyn Host, verb: &str, command: &str) -> String {
    crate::report::one_line(&format!(
        "shellvet: `{command}`: a rule of {}'s own {verb} it.",
        host.title()
    ))
}

/// A settings file, which may have comments. One that is missing is null.
pub fn read_json(path: &Path) -> anyhow::Result<Value> {
    let read = || match shellvet_host::setup::read_text(path) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => anyhow::Ok(Value::Null),
        text => {
            let root = jsonc_parser::cst::CstRootNode::parse(
                text?.trim_start_matches('\u{feff}'),
                &Default::default(),
            )?;
            Ok(root.to_serde_value().unwrap_or_default())
        }
    };
    read().with_context(|| format!("can't read {}", path.display()))
}

/// The strings in a JSON list.
pub fn strings(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str)
}
