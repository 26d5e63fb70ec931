//! The entries of `sandbox.credentials`, with their presets spelt out.

use std::sync::LazyLock;

use serde::Deserialize;

use crate::config::{CredentialConfig, SandboxConfig};
use crate::hosts::HostPattern;
use crate::requests::RequestPattern;
use crate::{Config, ConfigError, GrantedCredential};

/// One secret, and where it may go.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Credential {
    /// It has no preset, and all its variables stand for the one value.
    pub entry: CredentialConfig,
    /// The first of these to have a value gives it.
    pub sources: Vec<ValueSource>,
}

/// Where the runner finds a credential's value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ValueSource {
    /// In this variable of its own.
    Variable(String),
    /// In this file.
    File(String),
    /// In what this program prints.
    Command(Vec<String>),
    /// In the user's settings for a package manager.
    Login,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Preset {
    env: Vec<String>,
    value_command: Vec<String>,
    extends: Option<String>,
    hosts: Vec<PresetHost>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
struct PresetHost {
    host: HostPattern,
    username: Option<String>,
    requests: Vec<RequestPattern>,
}

/// Read as a JSON policy is, so that the wasm holds no second reader. A test finds a broken file.
static PRESETS: LazyLock<Vec<(String, Preset)>> = LazyLock::new(|| {
    let tree = Config::read_toml::<serde_json::Value>(include_str!("../presets.toml"));
    let entries = tree.iter().filter_map(|tree| tree.as_object()).flatten();
    let read = |it: &serde_json::Value| {
        let json = it.to_string();
        serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(&json)).ok()
    };
    entries.filter_map(|(name, it)| Some((name.clone(), read(it)?))).collect()
});

impl SandboxConfig {
    /// Every credential. Only a config that no [`crate::Policy`] has checked can give an error.
    pub fn all_credentials(&self) -> Result<Vec<Credential>, ConfigError> {
        let mut all = Vec::new();
        for (at, entry) in self.credentials.iter().enumerate() {
            let place = || format!("sandbox.credentials[{at}]");
            all.extend(spell_out(entry).map_err(|problem| ConfigError::new(place(), problem))?);
        }
        Ok(all)
    }
}

fn spell_out(entry: &CredentialConfig) -> Result<Vec<Credential>, String> {
    if let Some(problem) = entry.problem() {
        return Err(problem.to_owned());
    }
    let command =
        |words: &[String]| (!words.is_empty()).then(|| ValueSource::Command(words.into()));
    let stated = (entry.value_file.clone().map(ValueSource::File))
        .or(command(&entry.value_command))
        .or(entry.login_of.as_ref().map(|_| ValueSource::Login));
    let Some(name) = &entry.preset else {
        let own = |name: &String| Credential {
            entry: CredentialConfig { env: vec![name.clone()], ..entry.clone() },
            sources: vec![ValueSource::Variable(name.clone())],
        };
        let agent = entry.ssh_agent.then(|| CredentialConfig { env: Vec::new(), ..entry.clone() });
        return Ok(match stated {
            Some(source) => vec![Credential { entry: entry.clone(), sources: vec![source] }],
            None => (entry.env.iter().map(own))
                .chain(agent.map(|entry| Credential { entry, sources: Vec::new() }))
                .collect(),
        });
    };
    let preset = preset(name).ok_or_else(|| {
        let known: Vec<_> = PRESETS.iter().map(|(name, _)| name.as_str()).collect();
        format!("there is no preset {name:?}; use {}", known.join(", "))
    })?;
    let env = [entry.env.clone(), preset.env].concat();
    let usual =
        env.iter().cloned().map(ValueSource::Variable).chain(command(&preset.value_command));
    let sources = stated.map_or_else(|| usual.collect(), |source| vec![source]);
    let at_host = |PresetHost { host, username, requests }| {
        let (host, env) = (Some(host), env.clone());
        let entry =
            CredentialConfig { preset: None, host, env, username, requests, ..entry.clone() };
        Credential { entry, sources: sources.clone() }
    };
    Ok(preset.hosts.into_iter().map(at_host).collect())
}

/// A preset that extends another adds requests to that one's hosts, in their order.
fn preset(name: &str) -> Option<Preset> {
    let named = |name: &str| Some(PRESETS.iter().find(|it| it.0 == name)?.1.clone());
    let own = named(name)?;
    let Some(base) = &own.extends else { return Some(own) };
    let mut whole = named(base)?;
    whole.hosts.iter_mut().zip(own.hosts).for_each(|(to, more)| to.requests.extend(more.requests));
    Some(whole)
}

impl Credential {
    /// What people know it by.
    pub fn name(&self) -> String {
        let CredentialConfig { env, login_of, username, .. } = &self.entry;
        match (login_of.as_ref(), env.first(), username) {
            (Some(tool), ..) => format!("your {tool} login"),
            (_, Some(variable), _) => variable.clone(),
            (.., Some(user)) => format!("the password of {user}"),
            _ => "SSH agent".to_owned(),
        }
    }

    /// As a grant lists it.
    pub fn granted(&self) -> GrantedCredential {
        GrantedCredential {
            name: self.name(),
            host: self.entry.host.clone().map(String::from),
            requests: self.entry.requests.iter().cloned().map(String::from).collect(),
            command: self.entry.command.clone(),
        }
    }
}
