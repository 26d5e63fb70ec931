//! The built-in rules, and the ways in which rules are found quickly.

use shellvet_policy::Mode::{self, Workspace};
use shellvet_policy::Verdict::{Allow, Deny};
use shellvet_policy::config::RuleConfig;
use shellvet_policy::{Call, Config, Policy, built_in_rules};

use crate::{context, decide, policy, rule_ids, verdict};

#[test]
fn built_in_rules_explain_themselves_and_pass_their_examples() {
    let rules = built_in_rules();
    assert!(rules.iter().filter(|rule| rule.behavior == Deny).count() >= 45);
    let built_in = Policy::default();
    for rule in &rules {
        let id = rule.id.as_deref().unwrap();
        assert_eq!(rules.iter().filter(|other| other.id == rule.id).count(), 1, "{id}");
        assert!(rule.message.is_some() && rule.instead.is_some(), "{id}");
        let place = context(Workspace, rule.sandboxed == Some(true));
        let decision = built_in.check(&Call::command(&rule.matches[0]), &place).unwrap();
        assert!(rule_ids(&decision).contains(&id), "{id}");
    }
    if let Err(error) = Policy::new(Config { rules, ..Config::default() }) {
        panic!("{error}");
    }
}

#[test]
fn no_rule_is_offered_that_would_allow_arbitrary_commands_or_not_help() {
    for command in ["python", "cat x | sh", "$tool build", "npm test > /etc/x", "git reset --hard"]
    {
        assert_eq!(decide(&Policy::default(), Workspace, command).always_allow, [], "{command}");
    }
}

#[test]
fn looking_for_the_literal_of_a_regex_first_changes_no_answer() {
    let (mut rng, mut matches) = (fastrand::Rng::with_seed(1), 0);
    let mut join = |pieces: &str| -> String {
        (0..rng.usize(..7))
            .map(|_| rng.choice(Vec::from_iter(pieces.split(','))).unwrap())
            .collect()
    };
    for _ in 0..20_000 {
        let source = join(r"a,a,B, ,^,\b,|,(,),?,*,+,{0},[,],\,(?i),(?x),.,#,\x61");
        let Ok(regex) = regex_lite::RegexBuilder::new(&source).case_insensitive(true).build()
        else {
            continue;
        };
        let rules = vec![RuleConfig { content: Some(source.clone()), ..RuleConfig::new(Deny) }];
        let call = Call { content: Some(join("a,b, ,(,|")), ..Call::file("writeFile", "x") };
        let policy = Policy::new(Config { rules, ..Config::default() }).unwrap();
        let is_denied = policy.check(&call, &context(Workspace, false)).unwrap().verdict == Deny;
        assert_eq!(
            is_denied,
            regex.is_match(call.content.as_ref().unwrap()),
            "{source:?} {call:?}"
        );
        matches += usize::from(is_denied && source.contains('a'));
    }
    assert!(matches > 100);
}

#[test]
fn a_program_is_found_however_its_pattern_is_written() {
    let patterns = [
        "tool", " tool", "x|tool", "t*", "to*", "*ol", "*", "x|t*l|y", "bin/tool", "*/tool",
        "b*/to*",
    ];
    for pattern in patterns {
        let rule =
            |behavior| format!("rules = [{{ behavior = '{behavior}', command = '{pattern} a' }}]");
        for command in ["tool a", "/opt/bin/tool a"] {
            let verdict = verdict(&policy(&rule("deny")), Mode::Yolo, command);
            assert_eq!(verdict, Deny, "{pattern} {command}");
        }
        let command = if pattern.contains('/') { "bin/tool a" } else { "tool a" };
        assert_eq!(verdict(&policy(&rule("allow")), Mode::Default, command), Allow, "{pattern}");
    }
}

#[test]
fn a_value_that_depends_on_the_shell_is_not_taken_for_known() {
    let policy = Policy::new(Config::default()).unwrap();
    for (command, word) in [
        ("bash -c 'x=b; x+=a; echo \"$x\"'", Some("ba")),
        ("sh -c 'x=b; x+=a; echo \"$x\"'", None),
        ("export x=a; y=([0]=$(bash -c 'echo \"$x\"'))", Some("a")),
        ("export x=a; x=([0]=$(bash -c 'echo \"$x\"'))", None),
    ] {
        let decision = policy.check(&Call::command(command), &context(Workspace, false)).unwrap();
        assert_eq!(decision.commands.last().unwrap().argv[1].as_deref(), word, "{command}");
    }
}
