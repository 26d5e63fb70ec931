//! The policy crate's tests, as one binary. The data-driven cases are in `/tests/cases`,
//! and in the TOML files beside this folder.

mod cases;
mod config;
mod credentials;
mod decisions;
mod large;
mod limits;
mod modes;
mod properties;
mod rules;
mod scenarios;
mod shared;
mod specs;

use shellvet_policy::{Call, Config, Context, Decision, Mode, Policy, Verdict};

fn policy(toml: &str) -> Policy {
    Policy::new(Config::from_toml(toml).unwrap()).unwrap()
}

fn context(mode: Mode, sandboxed: bool) -> Context {
    let [workspace, home] = ["/app", "/home/agent"].map(|path| Some(path.to_owned()));
    Context { mode: Some(mode), workspace, home, sandboxed, ..Context::default() }
}

fn decide(policy: &Policy, mode: Mode, command: &str) -> Decision {
    policy.check(&Call::command(command), &context(mode, false)).unwrap()
}

fn verdict(policy: &Policy, mode: Mode, command: &str) -> Verdict {
    decide(policy, mode, command).verdict
}

fn rule_ids(decision: &Decision) -> Vec<&str> {
    decision.findings.iter().map(|finding| finding.rule.as_str()).collect()
}
