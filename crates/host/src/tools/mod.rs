//! The user's settings for package managers: the registries that they name, and the harmless part
//! that commands get. `tools.toml` says which settings those are.

mod addresses;
mod formats;
mod logins;
mod machine;
mod table;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::Value;
use shellvet_policy::hosts::{HostPattern, Scope};

pub use self::addresses::Address;
pub use self::logins::{Login, Scheme};
pub use self::machine::Machine;
use self::table::{Kind, Tool};

/// All but `logins` may be carried into the sandbox.
#[derive(Clone, Debug, Default)]
pub struct ToolSettings {
    pub registries: Vec<Address>,
    /// The one with the longest path first.
    pub logins: Vec<Login>,
    pub variables: BTreeMap<String, String>,
    /// Names and contents for the run folder.
    pub files: Vec<(String, Vec<u8>)>,
    /// Paths in the sandbox, and where in the run folder each leads.
    pub links: Vec<(String, String)>,
    pub certificates: Vec<PathBuf>,
    /// Files that couldn't be read, each with the reason.
    pub problems: Vec<String>,
}

impl ToolSettings {
    /// Commands will find [`Self::files`] in `run_folder`.
    pub fn read(machine: &Machine, run_folder: &str) -> Self {
        let mut settings = Self::default();
        for tool in table::tools() {
            let known = settings.registries.len();
            settings.carry_variables(tool, machine);
            let whole = settings.carry_files(tool, machine, run_folder);
            let registries = &settings.registries[known..];
            settings.logins.extend(logins::of(&tool.name, &whole, registries, machine));
        }
        settings.logins.retain(|it| it.address.host.scope() != Some(Scope::Special));
        settings.logins.sort_by_key(|it| std::cmp::Reverse(it.address.path.len()));
        if settings.logins.iter().any(|it| it.tool == "cargo") {
            // Otherwise cargo reads no token for a registry that wants one for downloads.
            let name = "CARGO_REGISTRY_GLOBAL_CREDENTIAL_PROVIDERS";
            settings.variables.insert(name.to_owned(), "cargo:token".to_owned());
        }
        settings
    }

    /// The registries as entries of a ceiling. A link-local or reserved address is never one.
    pub fn hosts(&self) -> Vec<HostPattern> {
        let mut hosts = Vec::new();
        let logins = self.logins.iter().map(|login| &login.address);
        for Address { host, .. } in self.registries.iter().chain(logins) {
            if host.scope() != Some(Scope::Special) && !hosts.contains(host) {
                hosts.push(host.clone());
            }
        }
        hosts
    }

    fn carry_variables(&mut self, tool: &Tool, machine: &Machine) {
        for (name, value) in &machine.variables {
            if let Some(value) = tool.variable(name).and_then(|kind| self.carry(tool, kind, value))
            {
                self.variables.insert(name.clone(), value);
            }
        }
    }

    /// Returns all that the files hold.
    fn carry_files(&mut self, tool: &Tool, machine: &Machine, run_folder: &str) -> Value {
        let mut whole = Value::Null;
        let mut read = |places: &[String]| {
            let mut merged = Value::Null;
            for place in places {
                match machine.settings(place, tool.format) {
                    Ok(found) => {
                        formats::merge(&mut whole, found.clone());
                        formats::merge(&mut merged, self.filter(tool, "", found));
                    }
                    Err(problem) => self.problems.push(problem),
                }
            }
            merged
        };
        let (mut own, system) = (read(&tool.files), read(&tool.system_files));
        // Commands can read the machine's files where they are.
        if own.is_null() {
            return whole;
        }
        formats::merge(&mut own, system);
        let (text, name) = (tool.format.write(&own), tool.carried_as.as_deref());
        let file = format!("{run_folder}/{}", name.unwrap_or_default());
        for (variable, value) in &tool.pointers {
            let value = value.replace("{file}", &file).replace("{folder}", run_folder);
            self.variables.insert(variable.clone(), value.replace("{text}", &text));
        }
        self.links.extend(tool.link.clone().map(|(at, to)| (at, format!("{run_folder}/{to}"))));
        self.files.extend(name.map(|name| (name.to_owned(), text.into())));
        whole
    }

    /// The listed part of `value`, which is at `path` in its file. Null if there is none.
    fn filter(&mut self, tool: &Tool, path: &str, value: Value) -> Value {
        let kept: Value = match value {
            Value::Object(entries) => entries
                .into_iter()
                .map(|(key, value)| {
                    let below = if path.is_empty() { key.clone() } else { format!("{path}/{key}") };
                    (key, self.filter(tool, &below, value))
                })
                .filter(|(_, value)| !value.is_null())
                .collect(),
            Value::Array(items) => {
                let items = items.into_iter().map(|item| self.filter(tool, path, item));
                items.filter(|item| !item.is_null()).collect()
            }
            Value::String(text) => {
                tool.setting(path).and_then(|kind| self.carry(tool, kind, &text)).into()
            }
            plain => tool.setting(path).map(|_| plain).into(),
        };
        let is_empty = kept.as_object().is_some_and(|it| it.is_empty())
            || kept.as_array().is_some_and(Vec::is_empty);
        if is_empty { Value::Null } else { kept }
    }

    fn carry(&mut self, tool: &Tool, kind: Kind, text: &str) -> Option<String> {
        // A variable that it names isn't there in the sandbox, and may be a secret.
        if text.contains("${") {
            return None;
        }
        let (text, addresses) = addresses::without_logins(text)?;
        match kind {
            Kind::Registry if addresses::has_bare_secret(&text) => return None,
            Kind::Registry => {
                for (address, login) in addresses {
                    let login = login.map(|it| Login::basic(&tool.name, address.clone(), &it));
                    self.logins.extend(login);
                    self.registries.push(address);
                }
            }
            Kind::Certificate => self.certificates.push(text.clone().into()),
            Kind::Harmless => {}
        }
        Some(text)
    }
}
