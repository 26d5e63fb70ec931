//! A checked policy, ready to decide calls.

use crate::programs::Catalog;
use crate::rules::{self, BUILT_IN, Rule, RuleSet};
use crate::{Call, CallError, Config, ConfigError, Context, Decision, Tool};

/// A checked policy.
#[derive(Debug, Default)]
pub struct Policy {
    config: Config,
    /// The policy's own rules. The built-in ones are shared.
    rules: RuleSet,
}

impl Policy {
    /// Checks `config`, and runs the examples of its rules and specs.
    pub fn new(config: Config) -> Result<Self, ConfigError> {
        Catalog(&config.programs).validate().map_err(|[place, it]| ConfigError::new(place, it))?;
        check_names(&config)?;
        check_paths(&config)?;
        config.sandbox.all_credentials()?;
        let rules = config.rules.iter().enumerate().map(|(at, rule)| Rule::new(rule, at));
        let rules = rules.collect::<Result<Vec<_>, _>>()?;
        rules::run_examples(&config, &rules)?;
        Ok(Self { config, rules: RuleSet::new(rules) })
    }

    /// The settings that this policy was made from.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// Decides `call`.
    pub fn check(&self, call: &Call, context: &Context) -> Result<Decision, CallError> {
        rules::decide(&self.config, &[&BUILT_IN, &self.rules], call, context)
    }

    /// The paths that `call` names, or `None` if they can't all be told.
    pub fn named_paths(&self, call: &Call, context: &Context) -> Option<Vec<rules::NamedPath>> {
        rules::named_paths(&self.config, call, context)
    }

    /// A text that is equal for calls which differ only in spacing, quoting or description.
    pub fn fingerprint(&self, call: &Call) -> String {
        rules::fingerprint(&self.config, call)
    }

    /// Whether `call` is one plain command that `pattern` covers as an allow rule would, with no
    /// redirect, expansion, assignment or wrapper.
    pub fn is_only(&self, call: &Call, context: &Context, pattern: &str) -> bool {
        rules::is_only(&self.config, call, context, pattern)
    }
}

fn check_names(config: &Config) -> Result<(), ConfigError> {
    if let Some(id) =
        config.overrides.keys().find(|id| !BUILT_IN.rules.iter().any(|it| it.id == **id))
    {
        let problem = "there is no built-in rule with this id; `shellvet rules` lists them";
        return Err(ConfigError::new(format!("overrides.{id:?}"), problem));
    }
    // A host may have had tools of its own under the names that the runner's jobs and history use.
    let is_free =
        |name: &String| matches!(Tool::from(name), Tool::Other(_) | Tool::JobInput | Tool::Undo);
    let own = config.tools.keys().find(|name| !is_free(name));
    own.map_or(Ok(()), |it| {
        Err(ConfigError::new(format!("tools.{it}"), "a built-in tool keeps its class"))
    })
}

/// A path with `$PWD` in it would guard nothing. One such as `routes/$id.tsx` is a real name.
fn check_paths(config: &Config) -> Result<(), ConfigError> {
    let is_variable =
        |rest: &str| rest.starts_with(|c: char| c.is_ascii_uppercase() || "{(".contains(c));
    let is_odd = |path: &str| path.contains('$') || path.split('/').any(|name| name == "..");
    let is_device = |path: &&String| path.starts_with("/dev/") && !is_odd(path);
    if let Some(path) = config.sandbox.devices.iter().find(|path| !is_device(path)) {
        return Err(ConfigError::new("sandbox.devices", format!("{path:?} is not a path in /dev")));
    }
    let mut sockets = config.sandbox.network.allow_unix_sockets.iter();
    if let Some(path) = sockets.find(|path| is_odd(path) || path.contains('*')) {
        let problem = format!("{path:?}: give the plain path of one socket");
        return Err(ConfigError::new("sandbox.network.allowUnixSockets", problem));
    }
    let filesystem = &config.sandbox.filesystem;
    let allows = [("allowRead", &filesystem.allow_read), ("allowWrite", &filesystem.allow_write)];
    let denies = [("denyRead", &filesystem.deny_read), ("denyWrite", &filesystem.deny_write)];
    let asks = [("askWrite", &filesystem.ask_write)];
    let settings =
        allows.into_iter().chain(denies).chain(asks).map(|(key, paths)| (None, key, &**paths));
    let rules = config.rules.iter().enumerate().flat_map(|(at, rule)| {
        [(Some(at), "reads", rule.reads.as_slice()), (Some(at), "writes", rule.writes.as_slice())]
    });
    for (rule, key, paths) in settings.chain(rules) {
        if let Some(path) = paths.iter().find(|path| path.split('$').skip(1).any(is_variable)) {
            let table = rule.map_or("sandbox.filesystem".into(), |at| format!("rules[{at}]"));
            let hint = "variables don't expand here; start a path from the workspace, or with ~";
            return Err(ConfigError::new(format!("{table}.{key}"), format!("{path:?}: {hint}")));
        }
    }
    Ok(())
}
