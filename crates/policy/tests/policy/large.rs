//! Each line of `/tests/large-commands.jsonl` is a way to make a command large. The work that a
//! decision takes is measured in allocations, which don't depend on the machine's load.

use serde::Deserialize;
use shellvet_policy::Mode::Yolo;
use shellvet_policy::Policy;

use crate::{decide, rule_ids};

const NEARLY_TOO_LARGE: usize = 1_040_000;
const MAX_MEMORY: u64 = 40 << 20;
const MAX_ALLOCATIONS: u64 = 500_000;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Form {
    kind: String,
    before: String,
    /// `%N` stands for a count, here and in `close`.
    repeat: String,
    middle: String,
    close: String,
    after: String,
}

impl Form {
    fn command(&self, bytes: usize) -> String {
        let (mut text, mut closes) = (self.before.clone(), Vec::new());
        let mut length = self.middle.len() + self.after.len();
        while text.len() + length < bytes {
            let count = |part: &str| match self.repeat.contains("%N") || self.close.contains("%N") {
                true => part.replace("%N", &closes.len().to_string()),
                false => part.to_owned(),
            };
            text += &count(&self.repeat);
            let close = count(&self.close);
            length += close.len();
            closes.push(close);
        }
        closes.reverse();
        text + &self.middle + &closes.concat() + &self.after
    }
}

/// Each form is decided at three sizes, with a denied command after it.
#[test]
fn no_large_command_costs_much() {
    let lines = include_str!("../../../../tests/large-commands.jsonl").lines();
    for form in lines.map(|line| serde_json::from_str::<Form>(line).unwrap()) {
        for bytes in [9_000, NEARLY_TOO_LARGE / 10, NEARLY_TOO_LARGE] {
            let (command, mut rules) = (form.command(bytes) + "\nsudo id", String::new());
            let cost = allocation_counter::measure(|| {
                rules = rule_ids(&decide(&Policy::default(), Yolo, &command)).join(" ");
            });
            let place = format!("{bytes} bytes of {form:?}: {rules} {cost:?}");
            // A heredoc costs only its length, so what follows it is still read.
            let may_stop = form.kind != "heredoc" && rules.contains("call/too-complex");
            assert!(may_stop || rules.contains("privilege/sudo"), "{place}");
            assert!(cost.bytes_max < MAX_MEMORY && cost.count_total < MAX_ALLOCATIONS, "{place}");
        }
    }
}
