//! Finds shellvet's hook in a host's settings.

use std::path::{Path, PathBuf};

use serde_json::Value;
use shellvet_host::setup::read_text;

use super::host::{Format, Host, PLUGIN_WORDS};
use super::own_rules::read_json;

/// Hosts of [`Format::Groups`] run the tool after any other failure, such as a missing program.
pub const OR_BLOCK: &str = " || exit 2";

pub struct Installed {
    pub file: PathBuf,
    /// The hook's program and arguments.
    pub words: Vec<String>,
}

/// The user's own hook for `host`, and that of the project.
pub fn find(host: &dyn Host, project: &Path) -> Vec<Installed> {
    let settings = host.settings();
    let mut folders: Vec<_> =
        settings.own_folder.into_iter().chain([project.join(settings.project_folder)]).collect();
    folders.dedup();
    let in_file = |file: PathBuf| {
        let words = match settings.format {
            Format::Plugin(_) => plugin_words(&read_text(&file).ok()?),
            _ => {
                let settings = read_json(&file).ok()?;
                let entries =
                    settings["hooks"].as_object()?.values().filter_map(Value::as_array).flatten();
                let mut hooks = entries.flat_map(|it| {
                    it["hooks"].as_array().map_or(std::slice::from_ref(it), Vec::as_slice)
                });
                hooks.find_map(|hook| hook_words(host, hook))
            }
        }?;
        Some(Installed { file, words })
    };
    folders.iter().filter_map(|folder| in_file(folder.join(settings.file))).collect()
}

pub fn exists(host: &dyn Host, project: &Path) -> bool {
    !find(host, project).is_empty()
}

/// The words of one of the host's hooks, if it is ours.
pub fn hook_words(host: &dyn Host, hook: &Value) -> Option<Vec<String>> {
    let command = hook["command"].as_str().or(hook["bash"].as_str())?;
    let words = shlex::split(command.trim_end_matches(OR_BLOCK))?;
    let [program, action, name, ..] = &words[..] else { return None };
    (Path::new(program).ends_with("shellvet") && action == "hook" && name == host.name())
        .then_some(words)
}

pub fn plugin_words(script: &str) -> Option<Vec<String>> {
    let list = script.lines().find_map(|line| line.strip_prefix(PLUGIN_WORDS))?;
    serde_json::from_str(list.trim_end_matches([';', '\r']))
        .ok()
        .filter(|words: &Vec<_>| words.len() >= 3)
}
