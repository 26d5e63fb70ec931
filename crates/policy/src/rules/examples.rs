//! The examples of a policy's rules and specs. They run when it loads.

use super::built_in;
use super::decide::decide_by;
use super::judge::ActiveRule;
use super::rule::Rule;
use crate::config::{Effects, Fact};
use crate::{Call, ConfigError, Context, Decision, Mode, Policy, RUN_COMMAND, Verdict};

/// The error lists this many failures.
const MAX_FAILURES: usize = 40;

pub fn run_examples(policy: &Policy) -> Result<(), ConfigError> {
    let mut failures = Vec::new();
    for (at, (rule, config)) in policy.rules().iter().zip(&policy.config().rules).enumerate() {
        for (key, examples, wanted) in
            [("matches", &config.matches, true), ("ignores", &config.ignores, false)]
        {
            let does = if wanted { "doesn't match" } else { "matches" };
            let failed =
                examples.iter().filter(|example| rule_matches(policy, rule, example) != wanted);
            failures.extend(failed.map(|example| {
                (format!("rules[{at}].{key}"), format!("the rule {does} {example:?}"))
            }));
        }
    }
    for (name, spec) in &policy.config().programs {
        for (effects, examples) in &spec.examples {
            let problems = examples
                .iter()
                .filter_map(|example| check_spec_example(policy, effects, example).err());
            failures.extend(
                problems.map(|problem| (format!("programs.{name}.examples.{effects}"), problem)),
            );
        }
    }
    let mut failures = failures.into_iter().take(MAX_FAILURES);
    failures.next().map_or(Ok(()), |(place, first)| {
        Err(ConfigError::new(
            place,
            failures.fold(first, |all, (place, problem)| format!("{all}\n{place}: {problem}")),
        ))
    })
}

fn decide_example(policy: &Policy, rule: &Rule, call: &Call) -> Option<Decision> {
    let [workspace, home] = ["/app", "/home/me"].map(|path| Some(path.to_owned()));
    let context = Context {
        mode: Some(Mode::Workspace),
        workspace,
        home,
        sandboxed: true,
        ..Context::default()
    };
    decide_by(policy, vec![ActiveRule::new(rule, rule.behavior)], call, &context).ok()
}

/// An example is a command, or a path for a rule about another tool.
fn rule_matches(policy: &Policy, rule: &Rule, example: &str) -> bool {
    let call = match rule.tool.as_deref() {
        Some(tool) if !rule.applies_to(RUN_COMMAND) => Call::file(tool, example),
        _ => Call::command(example),
    };
    decide_example(policy, rule, &call)
        .is_some_and(|decision| decision.findings.iter().any(|finding| finding.rule == rule.id))
}

fn check_spec_example(policy: &Policy, effects: &str, example: &str) -> Result<(), String> {
    let wanted = Effects::try_from(effects.to_owned())?;
    let discard_rule = built_in::rules().iter().find(|rule| rule.detects == Some(Fact::Discard));
    let decision = discard_rule
        .and_then(|rule| decide_example(policy, rule, &Call::command(example)))
        .ok_or("it is not a valid call")?;
    let finding = |test: fn(&str) -> bool| {
        decision
            .findings
            .iter()
            .find(|finding| finding.verdict == Verdict::Ask && test(&finding.rule))
    };
    let found = decision.effects.iter().fold(Effects::NONE, |all, effect| all | (*effect).into());
    if let Some(unreadable) = finding(|rule| rule == "shell/unreadable") {
        Err(format!("{example:?} {}", unreadable.message))
    } else if wanted.has(Effects::DISCARDS) {
        finding(|rule| !rule.starts_with("mode/"))
            .map(drop)
            .ok_or_else(|| format!("{example:?} doesn't discard work"))
    } else if found.exceeds(wanted) || wanted.exceeds(found) {
        Err(format!("{example:?} has the effects: {}", String::from(found)))
    } else {
        Ok(())
    }
}
