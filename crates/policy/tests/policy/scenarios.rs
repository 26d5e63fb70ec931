//! Each table of `tests/scenarios/*.toml` is a policy and a context, with calls and their results.

use std::collections::BTreeMap;
use std::fs;

use serde::Deserialize;
use serde_json::{Value, json};
use shellvet_policy::{Call, Config, Context, Mode, Policy, Verdict};

/// A call is a command, or a table of its fields.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct Scenario {
    policy: String,
    workspace_policy: Option<String>,
    /// Fields that replace those of workspace mode in `/app`, without the sandbox.
    context: serde_json::Map<String, Value>,
    allow: Vec<Value>,
    ask: Vec<Value>,
    deny: Vec<Value>,
    /// Calls, under a text that their decision or their error must hold.
    says: BTreeMap<String, Vec<Value>>,
    /// Policies, in TOML or JSON, each with the start of its error.
    bad_policies: Vec<[String; 2]>,
    /// Commands, each followed by others that its Always allow rules must not allow.
    always_allow_not: Vec<Vec<String>>,
}

impl Scenario {
    fn failures(&self) -> Vec<String> {
        let mut config = Config::from_toml(&self.policy).unwrap();
        if let Some(text) = &self.workspace_policy {
            config = config.tightened_by(Config::from_toml(text).unwrap());
        }
        let policy = Policy::new(config).unwrap();
        let mut context = json!(crate::context(Mode::Workspace, false));
        context.as_object_mut().unwrap().extend(self.context.clone());
        let context: Context = serde_json::from_value(context).unwrap();
        let check = |call: &Value| {
            let call = if call.is_string() { json!({ "command": call }) } else { call.clone() };
            let call: Call = serde_json::from_value(call).map_err(|error| error.to_string())?;
            policy.check(&call, &context).map_err(|error| error.to_string())
        };
        let mut failures = Vec::new();
        let verdicts = [Verdict::Allow, Verdict::Ask, Verdict::Deny].into_iter();
        for (wanted, calls) in verdicts.zip([&self.allow, &self.ask, &self.deny]) {
            let wrong = calls.iter().filter(|call| check(call).unwrap().verdict != wanted);
            failures.extend(wrong.map(|call| format!("{call} is not {wanted}")));
        }
        for (text, calls) in &self.says {
            let said =
                calls.iter().map(|it| check(it).map_or_else(|it| it, |it| json!(it).to_string()));
            failures.extend(
                said.filter(|it| !it.contains(text)).map(|it| format!("no {text} in {it}")),
            );
        }
        for [text, wanted] in &self.bad_policies {
            let read = if text.starts_with(['{', '[']) && !text.contains('=') {
                Config::from_json
            } else {
                Config::from_toml
            };
            let error = read(text).and_then(Policy::new).unwrap_err().to_string();
            failures.extend((!error.starts_with(wanted)).then(|| format!("{text}: {error}")));
        }
        for commands in &self.always_allow_not {
            let rules = check(&json!(commands[0])).unwrap().always_allow;
            let policy = Policy::new(Config { rules, ..Config::default() }).unwrap();
            let is_allowed = |it: &&String| {
                policy.check(&Call::command(*it), &context).unwrap().verdict == Verdict::Allow
            };
            let allowed: Vec<_> = commands.iter().filter(is_allowed).collect();
            failures.extend(
                (allowed != [&commands[0]]).then(|| format!("{commands:?} allows {allowed:?}")),
            );
        }
        failures
    }
}

#[test]
fn every_scenario_holds() {
    let (mut count, mut failures) = (0, Vec::new());
    for entry in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/scenarios")).unwrap() {
        let text = fs::read_to_string(entry.unwrap().path()).unwrap();
        for (name, scenario) in toml::from_str::<BTreeMap<String, Scenario>>(&text).unwrap() {
            failures.extend(scenario.failures().iter().map(|it| format!("{name}: {it}")));
            count += 1;
        }
    }
    assert!(count > 40 && failures.is_empty(), "{}", failures.join("\n"));
}
