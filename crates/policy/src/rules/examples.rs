//! The examples of a policy's rules and specs. They run when it loads.

use std::cell::LazyCell;

use super::built_in::BUILT_IN;
use super::decide::decide;
use super::rule::Rule;
use super::rule_set::RuleSet;
use crate::config::{Config, ConfigError, Effects, Fact};
use crate::{Call, Context, Decision, Mode, RUN_COMMAND, Source};

/// The error lists this many failures.
const MAX_FAILURES: usize = 40;

pub fn run_examples(config: &Config, rules: &[Rule]) -> Result<(), ConfigError> {
    let mut failures = Vec::new();
    for (at, (rule, written)) in rules.iter().zip(&config.rules).enumerate() {
        let lists = [
            ("matches", &written.matches, "doesn't match"),
            ("ignores", &written.ignores, "matches"),
        ];
        for (key, examples, does) in lists {
            let failed =
                examples.iter().filter(|it| rule_matches(config, rule, it) != (key == "matches"));
            failures.extend(failed.map(|it| format!("rules[{at}].{key}: the rule {does} {it:?}")));
        }
    }
    let uncontained = LazyCell::new(|| with_host_socket(config));
    for (name, spec) in &config.programs {
        for (effects, examples) in &spec.examples {
            let problems = examples
                .iter()
                .filter_map(|it| check_spec_example(&uncontained, effects, it).err());
            failures.extend(problems.map(|it| format!("programs.{name}.examples.{effects}: {it}")));
        }
    }
    failures.truncate(MAX_FAILURES);
    let all = failures.join("\n");
    all.split_once(": ").map_or(Ok(()), |(place, rest)| Err(ConfigError::new(place, rest)))
}

/// A spec says what a program does to the machine, which only then shows in the sandbox as `system`.
fn with_host_socket(config: &Config) -> Config {
    let mut config = config.clone();
    config.sandbox.network.allow_unix_sockets = vec!["/run/example.sock".to_owned()];
    config
}

fn decide_example(config: &Config, rule: &Rule, call: &Call) -> Option<Decision> {
    let [workspace, home] = ["/app", "/home/me"].map(|path| Some(path.to_owned()));
    let (mode, sandboxed) = (Some(Mode::Workspace), rule.sandboxed.unwrap_or(true));
    let context = Context { mode, workspace, home, sandboxed, ..Context::default() };
    let rule = Rule { source: Source::Policy, ..rule.clone() };
    decide(config, &[&RuleSet::new(vec![rule])], call, &context).ok()
}

/// An example is a command, or a path for a rule about another tool.
fn rule_matches(config: &Config, rule: &Rule, example: &str) -> bool {
    let call = match &rule.tool {
        Some(tool) if !crate::text::glob_matches(tool, RUN_COMMAND) => Call::file(tool, example),
        _ => Call::command(example),
    };
    let findings = decide_example(config, rule, &call).map(|decision| decision.findings);
    findings.into_iter().flatten().any(|finding| finding.source == Source::Policy)
}

fn check_spec_example(config: &Config, effects: &str, example: &str) -> Result<(), String> {
    let wanted = Effects::try_from(effects.to_owned())?;
    let discard_rule = BUILT_IN.rules.iter().find(|rule| rule.detects == Some(Fact::Discard));
    let decision = discard_rule.and_then(|it| decide_example(config, it, &Call::command(example)));
    let Decision { findings, effects, .. } = decision.ok_or("it is not a valid call")?;
    let finding_from = |source| findings.iter().find(|finding| finding.source == source);
    let found = effects.into_iter().fold(Effects::NONE, |all, effect| all | effect.into());
    if let Some(unreadable) = finding_from(Source::Unreadable) {
        Err(format!("{example:?} {}", unreadable.message))
    } else if wanted.has(Effects::DISCARDS) {
        finding_from(Source::Policy).map(drop).ok_or(format!("{example:?} doesn't discard work"))
    } else if found.exceeds(wanted) || wanted.exceeds(found) {
        Err(format!("{example:?} has the effects: {}", String::from(found)))
    } else {
        Ok(())
    }
}
