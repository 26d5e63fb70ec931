//! The whole engine, down to tree-sitter's C. The input is a command.

#![no_main]

use shellvet_fuzz::{confine, decide};
use shellvet_policy::{Call, Mode, Policy, Verdict};

libfuzzer_sys::fuzz_target!(init: confine(), |data: &[u8]| check(&String::from_utf8_lossy(data)));

fn check(command: &str) {
    let (policy, mode) = (Policy::default(), Mode::ALL[command.len() % Mode::ALL.len()]);
    decide(&policy, command, mode);
    // Each of these costs as much again, so they take turns.
    match command.len() % 4 {
        0 => drop(policy.fingerprint(&Call::command(command))),
        1 => {
            let decision = decide(&policy, &format!("git push --force\n{command}"), mode);
            assert_eq!(decision.verdict, Verdict::Deny, "a later line hid the first");
        }
        _ => {}
    }
}
