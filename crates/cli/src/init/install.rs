//! Puts the hook in a host's settings, and takes it out again.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::Context;
use jsonc_parser::cst::{CstArray, CstNode, CstRootNode};
use serde_json::json;

use super::change::Change;
use super::json;
use crate::hook::host::{Format, Host, PLUGIN_WORDS};
use crate::hook::installed::{self, OR_BLOCK, hook_words, plugin_words};

pub struct Installation {
    host: &'static dyn Host,
    settings: PathBuf,
    is_shared: bool,
}

/// What the hook is to be started with.
#[derive(Clone, Copy)]
pub struct Choices<'c> {
    pub policy: Option<&'c Path>,
    pub sandbox: bool,
}

impl Installation {
    pub fn new(host: &'static dyn Host, in_project: bool) -> anyhow::Result<Self> {
        let settings = host.settings();
        let folder = if in_project {
            env::current_dir()?.join(settings.project_folder)
        } else {
            settings.own_folder.context("there is no home folder; try --project")?
        };
        Ok(Self { host, settings: folder.join(settings.file), is_shared: in_project })
    }

    pub fn add(&self, choices: Choices) -> anyhow::Result<Vec<Change>> {
        let hook = Change::new(self.settings.clone(), |text| {
            Ok(Some(match self.host.settings().format {
                Format::Plugin(script) => {
                    let words =
                        self.words(choices, &text.and_then(plugin_words).unwrap_or_default())?;
                    script.replace(
                        &format!("{PLUGIN_WORDS}[]"),
                        &format!("{PLUGIN_WORDS}{}", json!(words)),
                    )
                }
                format => self.add_to_json(text.unwrap_or("{}\n"), format, choices)?,
            }))
        })?;
        Ok([hook].into_iter().chain(self.companion(choices.sandbox)?).collect())
    }

    pub fn remove(&self) -> anyhow::Result<Vec<Change>> {
        let hook = Change::new(self.settings.clone(), |text| {
            let (Some(text), Format::Groups | Format::List { .. }) =
                (text, self.host.settings().format)
            else {
                return Ok(None);
            };
            let root = json::parse(text)?;
            self.remove_from(&root, &[]);
            let left = root.to_string();
            let is_bare = matches!(&*left.replace([' ', '\n'], ""), "{}" | r#"{"version":1}"#);
            Ok((!is_bare || left == text || self.settings.is_symlink()).then_some(left))
        })?;
        Ok([hook].into_iter().chain(self.companion(false)?).collect())
    }

    /// A hook that is already there keeps its other settings, and gets the current command.
    fn add_to_json(&self, text: &str, format: Format, choices: Choices) -> anyhow::Result<String> {
        let root = json::parse(text)?;
        let (key, ending) = match format {
            Format::List { command_key } => (command_key, ""),
            _ => ("command", OR_BLOCK),
        };
        if format != Format::Groups && json::object(&root)?.get("version").is_none() {
            json::object(&root)?.append("version", 1.into());
        }
        let command = |old: &[String]| {
            anyhow::Ok(
                shlex::try_join(self.words(choices, old)?.iter().map(String::as_str))? + ending,
            )
        };
        // A new event's hook must see the same policy and workspace as the others.
        let known = events(&root).iter().flat_map(|(_, list)| self.find(list)).next();
        let wanted = self
            .host
            .entries(&command(&known.map(|it| it.1).unwrap_or_default())?, choices.sandbox);
        self.remove_from(&root, &wanted.iter().map(|(event, _)| *event).collect::<Vec<_>>());
        for (event, entry) in &wanted {
            let entries = json::list(&root, &["hooks", event])?;
            let ours = self.find(&entries);
            for (hook, words) in &ours {
                let field = |key| hook.as_object().and_then(|hook| hook.get(key));
                if let Some(old) = field(key) {
                    old.set_value(command(words)?.into());
                }
                if let (Some(old), Some(matcher)) = (field("matcher"), entry["matcher"].as_str()) {
                    old.set_value(matcher.into());
                }
            }
            if ours.is_empty() {
                entries.append(json::input(entry));
            }
        }
        Ok(root.to_string())
    }

    fn remove_from(&self, root: &CstRootNode, except: &[&str]) {
        for (_, entries) in events(root).iter().filter(|(event, _)| !except.contains(&&**event)) {
            self.find(entries).into_iter().for_each(|(hook, _)| remove_with_emptied_parents(hook));
        }
    }

    /// It lies in the user's own folder, and stays for as long as a hook here needs it.
    fn companion(&self, is_wanted: bool) -> anyhow::Result<Option<Change>> {
        let program = env::current_exe()?;
        let (Some((file, text)), Some(folder)) =
            (self.host.companion(utf8(&program)?), self.host.settings().own_folder)
        else {
            return Ok(None);
        };
        let others = installed::find(self.host, &env::current_dir()?);
        let is_wanted = is_wanted
            || others
                .iter()
                .any(|it| it.file != self.settings && it.words.iter().any(|it| it == "--sandbox"));
        let path = folder.join(file);
        (is_wanted || path.exists())
            .then(|| Change::new(path, |_| Ok(is_wanted.then_some(text))))
            .transpose()
    }

    /// The hook's program and arguments. It keeps the flags among its `old` words.
    fn words(
        &self,
        Choices { policy, sandbox }: Choices,
        old: &[String],
    ) -> anyhow::Result<Vec<String>> {
        // Others check a project's settings out, and their shellvet lies elsewhere.
        let program = if self.is_shared { "shellvet".into() } else { env::current_exe()? };
        let mut words = vec![utf8(&program)?, "hook", self.host.name()];
        words.extend(sandbox.then_some("--sandbox"));
        words.extend(old.iter().skip(3).map(String::as_str).filter(|word| *word != "--sandbox"));
        let needed = self.host.settings().flags;
        if needed.first().is_some_and(|flag| !words.iter().any(|word| word.starts_with(flag))) {
            words.extend(needed);
        }
        if let Some(policy) = policy {
            if let Some(at) = words.iter().position(|word| *word == "--policy") {
                words.drain(at..words.len().min(at + 2));
            }
            words.extend(["--policy", utf8(policy)?]);
        }
        Ok(words.into_iter().map(Into::into).collect())
    }

    /// Our hooks among an event's entries, each with its words.
    fn find(&self, entries: &CstArray) -> Vec<(CstNode, Vec<String>)> {
        let hooks = entries.elements().into_iter().flat_map(|entry| {
            let group = entry.as_object().and_then(|entry| entry.array_value("hooks"));
            group.map_or(vec![entry], |group| group.elements())
        });
        hooks
            .filter_map(|hook| {
                Some((hook.clone(), hook_words(self.host, &hook.to_serde_value()?)?))
            })
            .collect()
    }
}

/// Each event that has hooks, and its entries.
fn events(root: &CstRootNode) -> Vec<(String, CstArray)> {
    let hooks = root.object_value().and_then(|settings| settings.object_value("hooks"));
    let properties = hooks.iter().flat_map(|hooks| hooks.properties());
    properties
        .filter_map(|it| Some((it.name()?.decoded_value().ok()?, it.array_value()?)))
        .collect()
}

fn utf8(path: &Path) -> anyhow::Result<&str> {
    path.to_str().with_context(|| format!("the path {} is not UTF-8", path.display()))
}

/// A group, an event and `hooks` itself mean nothing once their last hook is gone.
fn remove_with_emptied_parents(hook: CstNode) {
    let mut doomed = hook.clone();
    for parent in hook.ancestors() {
        let is_settings = parent.parent().is_none_or(|above| above.is_root());
        let is_group = parent.is_object() && parent.parent().is_some_and(|above| above.is_array());
        let has_more = parent.children_exclude_trivia_and_tokens().len() > 1
            && !parent.is_object_prop()
            && !is_group;
        if is_settings || has_more {
            break;
        }
        doomed = parent.into();
    }
    doomed.remove();
}
