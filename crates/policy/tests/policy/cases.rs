//! Each line of `/tests/cases/*.jsonl` is a command with the result that it must get.

use std::fs;

use serde::Deserialize;
use shellvet_policy::Mode::{Auto, Plan, Workspace, Yolo};
use shellvet_policy::Verdict::{Allow, Ask, Deny};
use shellvet_policy::{Call, Policy};

use crate::context;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Case {
    pub expect: String,
    pub command: String,
}

pub fn all() -> Vec<Case> {
    let folder = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/cases")).unwrap();
    let mut paths: Vec<_> = folder.map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "jsonl"));
    paths.sort();
    let text: String = paths.iter().map(|path| fs::read_to_string(path).unwrap()).collect();
    text.lines().map(|line| serde_json::from_str(line).expect(line)).collect()
}

#[test]
fn every_case_gets_its_result() {
    let policy = Policy::default();
    let cases = all();
    assert!(cases.len() > 500);
    let mut failures = Vec::new();
    for Case { expect, command } in cases {
        let checks: &[_] = match expect.as_str() {
            "read" => &[(Auto, false, &[Allow][..])],
            "not-read" => &[(Auto, false, &[Ask, Deny])],
            "write" => &[(Auto, false, &[Deny]), (Workspace, true, &[Allow])],
            "network" => &[(Auto, false, &[Ask]), (Plan, false, &[Deny])],
            "ask" => &[(Workspace, false, &[Ask]), (Yolo, false, &[Allow])],
            "stopped" => &[(Workspace, true, &[Ask, Deny])],
            "deny" => &[(Yolo, false, &[Deny])],
            "not-denied" => &[(Yolo, false, &[Allow])],
            "unreadable" => &[(Yolo, false, &[Ask])],
            other => panic!("unknown expectation {other}"),
        };
        for (mode, sandboxed, wanted) in checks {
            let decision =
                policy.check(&Call::command(&command), &context(*mode, *sandboxed)).unwrap();
            if !wanted.contains(&decision.verdict) {
                let reasons: Vec<_> =
                    decision.findings.iter().map(|finding| &finding.message).collect();
                failures.push(format!(
                    "{expect} {command:?}: {} in {mode} {reasons:?}",
                    decision.verdict
                ));
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
