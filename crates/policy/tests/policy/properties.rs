//! Seeded properties, over the cases and mutations of them.

use fastrand::Rng;
use shellvet_policy::hosts::HostPattern;
use shellvet_policy::{Call, Config, Mode, Policy, Verdict};

use crate::{cases, context, decide, rule_ids, verdict};

/// What a mutation inserts, between commas.
const SCRAPS: &str =
    "',\",`,\\,\\\n,\n,$(,),${,},{,((,[,],<<,<(,>,|,;,&,#, ,\r,\0,é,\u{e0100},\u{fdd0},$'\\,=,..";

fn commands() -> Vec<String> {
    cases::all().into_iter().map(|case| case.command).collect()
}

fn mutate(rng: &mut Rng, command: &str) -> String {
    let mut text = command.to_owned();
    for _ in 0..rng.usize(1..4) {
        let from = text.floor_char_boundary(rng.usize(..=text.len()));
        let to = text.floor_char_boundary(from + rng.usize(..3));
        text.replace_range(from..to, rng.choice(Vec::from_iter(SCRAPS.split(','))).unwrap());
    }
    text
}

#[test]
fn printf_ends_when_a_nul_cuts_its_format_short() {
    let decision = decide(&Policy::default(), Mode::Auto, "$(printf 'l\0%s' s)");
    assert_ne!(decision.verdict, Verdict::Allow);
}

#[test]
fn any_text_gets_a_decision_whose_spans_lie_in_it() {
    let (mut rng, commands, policy) = (Rng::with_seed(1), commands(), Policy::default());
    for _ in 0..20_000 {
        let original = rng.choice(&commands).unwrap();
        let command = mutate(&mut rng, original);
        let decision = decide(&policy, Mode::Default, &command);
        let spans = decision
            .findings
            .iter()
            .map(|finding| finding.span)
            .chain(decision.commands.iter().map(|command| command.span));
        for [start, end] in spans {
            assert!(command.get(start..end).is_some(), "{command:?} {start}..{end}");
        }
        assert_ne!(decision.verdict, Verdict::Allow, "{command:?}");
        assert!(!decision.summary.contains(char::is_control), "{command:?}");
        assert!(
            decision
                .findings
                .iter()
                .all(|finding| finding.verdict != Verdict::Deny || finding.instead.is_some())
        );
    }
}

#[test]
fn adding_a_command_never_loosens_the_verdict() {
    let (mut rng, commands, policy) = (Rng::with_seed(2), commands(), Policy::default());
    for _ in 0..4_000 {
        let (first, second) = (rng.choice(&commands).unwrap(), rng.choice(&commands).unwrap());
        let mode = rng.choice(Mode::ALL).unwrap();
        let alone = decide(&policy, mode, first);
        // Later text can complete a command that is cut short, or call a function with safe words.
        if !rule_ids(&alone).contains(&"shell/unreadable") && !first.contains("()") {
            assert!(
                verdict(&policy, mode, &format!("{first}\n{second}")) >= alone.verdict,
                "{first:?} {second:?} in {mode}"
            );
        }
    }
}

#[test]
fn padding_past_the_limits_never_loosens_the_verdict() {
    let (mut rng, policy) = (Rng::with_seed(5), Policy::default());
    let distinct: String = (0..400).map(|n| format!("echo {n}\n")).collect();
    let paddings = ["true\n".repeat(60), "true && ls | wc\n".repeat(300), distinct];
    let mut denied = 0;
    for command in commands() {
        let (mode, padding) = (rng.choice(Mode::ALL).unwrap(), rng.choice(&paddings).unwrap());
        if verdict(&policy, mode, &command) == Verdict::Deny {
            for padded in [format!("{padding}{command}"), format!("{command}\n{padding}")] {
                let decision = decide(&policy, mode, &padded);
                assert_eq!(decision.verdict, Verdict::Deny, "{command:?} in {mode}");
                assert!(!rule_ids(&decision).contains(&"call/too-complex"), "{command:?}");
            }
            denied += 1;
        }
    }
    assert!(denied > 100);
}

#[test]
fn requoting_never_changes_the_verdict() {
    let (mut rng, policy) = (Rng::with_seed(3), Policy::default());
    let mut tried = 0;
    for command in commands() {
        for argv in decide(&policy, Mode::Yolo, &command)
            .commands
            .into_iter()
            .filter_map(|command| command.argv.into_iter().collect::<Option<Vec<_>>>())
        {
            let spell = |quote: &mut dyn FnMut(char) -> String| {
                argv.iter()
                    .map(|word| format!("''{}", word.chars().map(&mut *quote).collect::<String>()))
                    .collect::<Vec<_>>()
                    .join(" ")
            };
            let plain = spell(&mut |c| if c == '\'' { "\\'".to_owned() } else { format!("'{c}'") });
            let mixed = spell(&mut |c| match rng.u8(..3) {
                0 if c != '\n' => format!("\\{c}"),
                1 if !"$`\"\\".contains(c) => format!("\"{c}\"\\\n"),
                _ => format!("$'\\U{:08x}'", u32::from(c)),
            });
            let bare = spell(&mut |c| match c {
                'a'..='z' | '0'..='9' | '-' | '/' | '.' => c.to_string(),
                '\'' => "\\'".to_owned(),
                _ => format!("'{c}'"),
            });
            let mode = rng.choice(Mode::ALL).unwrap();
            let verdicts = [plain, mixed, bare].map(|command| verdict(&policy, mode, &command));
            assert_eq!(verdicts, [verdicts[0]; 3], "{argv:?} in {mode}");
            tried += 1;
        }
    }
    assert!(tried > 500);
}

#[test]
fn a_workspace_policy_never_loosens_a_verdict_or_a_grant() {
    let loosest = "
        rules = [{ behavior = 'allow' }]
        overrides = { 'delete/forced' = 'off', 'privilege/sudo' = 'ask', 'secret/read-env' = 'off' }
        programs.touch = { effect = 'read', args = 'text...' }
        limits = { commands = 1000, characters = 1 }
        sandbox.allowUnsandboxed = true
        sandbox.filesystem = { allowRead = ['~/.ssh'], allowWrite = ['/', '.env'] }
        sandbox.network = { allowedDomains = ['*'], trustedDomains = ['*'] }";
    let user = Config::from_toml("sandbox.network.allowedDomains = ['example.com']").unwrap();
    let (mut rng, plain) = (Rng::with_seed(4), Policy::new(user.clone()).unwrap());
    for workspace_mode in Mode::ALL {
        let workspace =
            Config { mode: Some(workspace_mode), ..Config::from_toml(loosest).unwrap() };
        let tightened = Policy::new(user.clone().tightened_by(workspace)).unwrap();
        for command in commands() {
            let context = context(rng.choice(Mode::ALL).unwrap(), rng.bool());
            let [before, after] = [&plain, &tightened]
                .map(|policy| policy.check(&Call::command(&command), &context).unwrap());
            let host = |text: &String| text.parse::<HostPattern>().unwrap();
            let was_granted =
                |new| before.grant.hosts.iter().any(|old| host(old).covers(&host(new)));
            assert!(after.verdict >= before.verdict, "{command:?} {context:?}");
            assert!(
                after.grant.write <= before.grant.write
                    && after.grant.hosts.iter().all(was_granted),
                "{command:?} {context:?}"
            );
        }
    }
}

#[test]
fn the_suggested_rules_allow_the_command_and_no_interpreter() {
    let mut suggested = 0;
    for command in commands() {
        let rules = decide(&Policy::default(), Mode::Default, &command).always_allow;
        if !rules.is_empty() {
            let policy = Policy::new(Config { rules: rules.clone(), ..Config::default() }).unwrap();
            assert_eq!(
                verdict(&policy, Mode::Default, &command),
                Verdict::Allow,
                "{command:?} {rules:?}"
            );
            for arbitrary in [
                "python3 -c x",
                "python3 other.py",
                "node other.js",
                "sh other.sh",
                "env ./other",
                "uv run ./other",
                "npx other",
            ] {
                assert_eq!(
                    verdict(&policy, Mode::Default, arbitrary),
                    Verdict::Ask,
                    "{command:?} {rules:?}"
                );
            }
            suggested += 1;
        }
    }
    assert!(suggested > 100);
}
