//! Each line of `/tests/large-commands.jsonl` is a way to make a command large. The work that a
//! decision takes is measured in allocations, which don't depend on the machine's load.

use serde::Deserialize;
use shellvet_policy::Mode::Yolo;
use shellvet_policy::Verdict::Deny;
use shellvet_policy::{Decision, Policy};

use crate::{decide, rule_ids};

const NEARLY_TOO_LARGE: usize = 1_040_000;
const MAX_MEMORY: u64 = 64 << 20;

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

/// Decides each form of this kind at three sizes, with a denied command after it, and gives the
/// forms that could not be searched to their end.
fn check(kind: &str, max_allocations: u64) -> Vec<String> {
    let lines = include_str!("../../../../tests/large-commands.jsonl").lines();
    let forms = lines.map(|line| serde_json::from_str::<Form>(line).unwrap());
    let forms: Vec<_> = forms.filter(|form| form.kind == kind).collect();
    assert!(forms.len() > 5);
    let mut cut_short = Vec::new();
    for form in forms {
        for bytes in [9_000, NEARLY_TOO_LARGE / 10, NEARLY_TOO_LARGE] {
            let command = form.command(bytes) + "\nsudo id";
            let mut decision = None::<Decision>;
            let cost = allocation_counter::measure(|| {
                decision = Some(decide(&Policy::default(), Yolo, &command));
            });
            let decision = decision.unwrap();
            let place = format!("{bytes} bytes of {form:?}: {cost:?}");
            assert_eq!(decision.verdict, Deny, "{place}");
            assert!(cost.bytes_max < MAX_MEMORY, "{place}");
            // What is spare costs the same at any size.
            let share =
                |most: u64| most * (bytes + NEARLY_TOO_LARGE / 4) as u64 / NEARLY_TOO_LARGE as u64;
            assert!(cost.count_total < share(max_allocations).max(500_000), "{place}");
            assert!(cost.bytes_total < share(400 << 20), "{place}");
            if rule_ids(&decision).contains(&"call/too-complex") {
                cut_short.push(format!("{bytes} {}{}", form.before, form.repeat));
            }
        }
    }
    cut_short
}

#[test]
fn deep_nesting_costs_little() {
    assert_eq!(check("nesting", 400_000), [""; 0]);
}

#[test]
fn explosions_cost_little() {
    check("explosion", 800_000);
}

#[test]
fn repeats_cost_little() {
    assert_eq!(check("repeats", 400_000), [""; 0]);
}

#[test]
fn heredocs_cost_little() {
    assert_eq!(check("heredoc", 400_000), [""; 0]);
}

#[test]
fn other_large_commands_cost_no_more_than_their_size() {
    check("distinct", 3_000_000);
}
