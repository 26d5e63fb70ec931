//! `init --from`: other tools' rules as shellvet's. What can't be carried over is listed.

mod claude;
mod claude_patterns;
mod claude_sandbox;
mod srt;

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::{self, Path};

use anyhow::{Context, bail};
use serde::Deserialize;
use serde_json::{Value, json};
use shellvet_host::setup::read_text;
use shellvet_policy::config::RuleConfig;
use shellvet_policy::hosts::HostPattern;
use shellvet_policy::{Config, Policy};

use super::json;

/// A list in the policy: its table under `sandbox`, and its key.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct List(pub &'static str, pub &'static str);

impl List {
    const ALLOW_READ: Self = Self("filesystem", "allowRead");
    const DENY_READ: Self = Self("filesystem", "denyRead");
    const ALLOW_WRITE: Self = Self("filesystem", "allowWrite");
    const DENY_WRITE: Self = Self("filesystem", "denyWrite");
    pub const ALLOWED_DOMAINS: Self = Self("network", "allowedDomains");
    const DENIED_DOMAINS: Self = Self("network", "deniedDomains");
    const TRUSTED_DOMAINS: Self = Self("network", "trustedDomains");
}

#[derive(Default)]
pub struct Imported {
    pub rules: Vec<RuleConfig>,
    pub lists: BTreeMap<List, Vec<String>>,
    /// What was left out, or means something else here.
    pub notes: Vec<String>,
}

pub fn read(path: &Path) -> anyhow::Result<Imported> {
    let convert = || {
        let text = read_text(path)?;
        let value = json::parse(text.trim_start_matches('\u{feff}'))?.to_serde_value();
        let value = value.context("it is empty")?;
        let has = |key| value.get(key).is_some();
        let mut imported = Imported::default();
        if let Some(rules) = value.as_array() {
            plain_rules(rules, &mut imported);
        } else if has("permissions") || has("sandbox") {
            claude::convert(&value, &path::absolute(path)?, &mut imported)?;
        } else if has("network") || has("filesystem") {
            srt::convert(&value, &mut imported)?;
        } else {
            bail!(
                "it is not Claude Code settings with permissions or a sandbox, srt settings or a list of rules"
            );
        }
        Ok(imported)
    };
    convert().with_context(|| format!("can't import {}", path.display()))
}

fn plain_rules(rules: &[Value], imported: &mut Imported) {
    for source in rules {
        match RuleConfig::deserialize(source) {
            Ok(mut rule) => {
                rule.tool = rule.tool.map(|tool| claude::tool_name(&tool).to_owned());
                imported.add_rule(source, rule);
            }
            Err(error) => imported.skip(source, error),
        }
    }
}

impl Imported {
    fn add_rule(&mut self, source: impl Display, rule: RuleConfig) {
        match Policy::new(Config { rules: vec![rule.clone()], ..Config::default() }) {
            Ok(_) if self.rules.contains(&rule) => {}
            Ok(_) => self.rules.push(rule),
            Err(error) => self.skip(source, error),
        }
    }

    fn add_entry(&mut self, list: List, entry: &str) {
        let alone = json!({ "sandbox": { list.0: { list.1: [entry] } } });
        match Config::from_json(&alone.to_string()).and_then(Policy::new) {
            Ok(_) => {
                let host = entry.parse::<HostPattern>().ok().filter(|_| list.0 == "network");
                let entry = host.map_or(entry.to_owned(), |host| host.to_string());
                self.lists.entry(list).or_default().push(entry);
            }
            Err(error) => self.skip(format_args!("{} {entry:?}", list.1), error),
        }
    }

    fn skip(&mut self, source: impl Display, why: impl Display) {
        self.notes.push(format!("Not carried over: {source}: {why}"));
    }

    /// `prefix` is the way to `parent` in its file, as in `sandbox.network.`.
    fn skip_other_keys(&mut self, parent: &Value, prefix: &str, known: &[&str]) {
        for key in other_keys(parent, known) {
            self.skip(format_args!("{prefix}{key}"), "shellvet has no such setting");
        }
    }

    fn skip_tmp(&mut self, list: List, path: &str) {
        self.skip(format_args!("{} {path:?}", list.1), "commands get a private /tmp");
    }

    fn differs(&mut self, how: impl Display) {
        let note = format!("Differs: {how}");
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }
}

/// The list of strings at `key`, which may be absent.
fn strings<'a>(parent: &'a Value, key: &str) -> anyhow::Result<Vec<&'a str>> {
    let list = Option::<Vec<&str>>::deserialize(&parent[key]);
    Ok(list.with_context(|| format!("{key} is not a list of strings"))?.unwrap_or_default())
}

/// The keys of `parent` that aren't `known`.
fn other_keys<'a>(parent: &'a Value, known: &'a [&str]) -> impl Iterator<Item = &'a String> {
    let keys = parent.as_object().into_iter().flat_map(|fields| fields.keys());
    keys.filter(|key| !known.contains(&key.as_str()))
}
