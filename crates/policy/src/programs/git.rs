//! What git's spec can't state: its settings, and the paths of `git checkout`.

use super::reading::{Reading, Run};
use crate::effects::Effects;
use crate::fact::Fact;
use crate::lists::git;
use crate::paths::git::is_harmless_setting;
use crate::text::{self, Arg, listed};

pub fn refine(reading: &mut Reading) {
    match (reading.subcommand(), reading.operands.get(1)) {
        (Some("config"), _) => config(reading),
        // `git checkout REVISION PATH` overwrites the path. The spec can tell only how a word looks.
        (Some("checkout"), Some(path)) if !reading.has_flag(&["-b", "-B", "--orphan"]) => {
            reading.facts.push((Fact::Discard, path.span))
        }
        _ => {}
    }
}

/// `git config KEY VALUE` may install a program.
fn config(reading: &mut Reading) {
    // The spec counts operands by taking the key as a subcommand.
    let typed = reading.subcommands.iter().map(|(_, typed)| typed);
    let mut words = typed.filter(|typed| typed.text.contains('.')).chain(&reading.operands);
    let has = |flags: &str| reading.flags.iter().any(|flag| flag.is_named(flags));
    // A harmless setting may not be so in another section.
    let renames =
        has("--rename-section") || reading.subcommands.iter().any(|it| it.0 == "rename-section");
    if let (Some(key), Some(value)) = (words.next(), words.next())
        && reading.effects.exceeds(Effects::READ)
        // Git takes no program from `.gitmodules`.
        && !has("--unset*|-f=.gitmodules|--file=.gitmodules")
        && (renames || !is_harmless_setting(&key.text, value.known()))
    {
        let name = key.text.to_ascii_lowercase();
        let is_trust = !renames && key.known().is_some() && git::TRUST_SETTINGS.has(&name);
        reading.facts.push((if is_trust { Fact::GitTrust } else { Fact::GitProgram }, key.span));
    }
}

/// The value of `git -c`.
pub fn passing_setting(arg: &Arg, reading: &mut Reading) {
    let (key, value) = arg.text.split_once('=').unwrap_or((&arg.text, "true"));
    let key = key.to_ascii_lowercase();
    let is_harmless =
        is_harmless_setting(&key, text::known(value)) || git::PASSING_SETTINGS.has(&key);
    // An address may be harmless to store, but takes this command to a host that it doesn't name.
    let redirects = listed("alias.* remote.* branch.*remote submodule.*url", &key);
    if !is_harmless || !text::is_known(&key) || redirects {
        reading.doubt(arg.span, "is a git setting that may run a program");
    }
    let script = match value.strip_prefix('!') {
        Some(script) => script.to_owned(),
        None if key.starts_with("alias.") => format!("git {value}"),
        None if !is_harmless && git::COMMAND_SETTINGS.has(&key) => value.to_owned(),
        None => return,
    };
    reading.runs.push(Run::Shell(arg.derive(script), Vec::new()));
}
