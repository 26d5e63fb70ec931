//! The user's own files and variables, as opposed to any that a workspace could have set.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, io};

use serde_json::Value;
use shellvet_policy::paths::{PathPattern, PathRules, expand_home};

use super::formats::Format;
use crate::paths::trace;
use crate::setup::{Setup, read_text};

pub struct Machine {
    pub(super) home: String,
    pub(super) variables: BTreeMap<String, String>,
    pub(super) workspace: PathBuf,
    pub(super) also_writable: Vec<PathPattern>,
}

impl Machine {
    pub fn of(setup: &Setup) -> Self {
        let home = setup.context.home.clone().unwrap_or("/nonexistent".to_owned());
        let workspace = setup.context.workspace.clone().unwrap_or_default();
        let rules = PathRules::new(&setup.policy.config().sandbox.filesystem, &workspace, &home);
        let variables = env::vars_os()
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        let variables = users_own(variables.collect());
        Self { home, variables, workspace: workspace.into(), also_writable: rules.allow_write }
    }

    /// What the file at `place` holds. Null if there is none, or if a command could change it.
    pub(super) fn settings(&self, place: &str, format: Format) -> Result<Value, String> {
        let Some((path, text)) = self.text(place)? else { return Ok(Value::Null) };
        // A parser's own message might quote a token.
        format.read(&text).ok_or_else(|| format!("{}: its syntax is not valid", path.display()))
    }

    pub(super) fn text(&self, place: &str) -> Result<Option<(PathBuf, String)>, String> {
        let path = place.split(" | ").find_map(|it| self.expand(it));
        let Some(path) = path.filter(|it| it.is_file() && self.is_out_of_reach(it)) else {
            return Ok(None);
        };
        match read_text(&path) {
            Ok(text) => Ok(Some((path, text.trim_start_matches('\u{feff}').to_owned()))),
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Ok(None),
            Err(error) => Err(format!("{}: {error}", path.display())),
        }
    }

    fn expand(&self, place: &str) -> Option<PathBuf> {
        let Some(named) = place.strip_prefix('$') else {
            return Some(expand_home(place, &self.home).into());
        };
        let (name, rest) = named.split_at(named.find('/').unwrap_or(named.len()));
        let start = self.variables.get(name).filter(|value| value.starts_with('/'))?;
        Some(format!("{start}{rest}").into())
    }

    fn is_out_of_reach(&self, path: &Path) -> bool {
        let traced = trace(path);
        let mut steps = traced.links.iter().map(|(link, _)| link).chain([&traced.end]);
        !steps.any(|step| {
            step.starts_with(&self.workspace)
                || self.also_writable.iter().any(|it| it.covers(&step.to_string_lossy()))
        })
    }
}

/// A package script is given its project's settings as variables, in lower case.
pub(super) fn users_own(mut variables: BTreeMap<String, String>) -> BTreeMap<String, String> {
    if variables.contains_key("npm_execpath") {
        variables.retain(|name, _| !name.trim_start_matches('p').starts_with("npm_config_"));
    }
    variables
}
