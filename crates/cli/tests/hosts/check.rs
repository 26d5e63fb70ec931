use serde_json::Value;

use crate::{BINARY, POLICY, Scratch, feed};

#[test]
fn check_underlines_the_words_and_exits_by_the_verdict() {
    let scratch = Scratch::new();
    let denied = scratch.run(&["check", "git -C app push --force origin main"]);
    let wanted = "\
deny  git -C app push --force origin main
                      ^^^^^^^ overwrites the remote's history (git/force-push)
      Instead: git push --force-with-lease
";
    assert!(denied.stdout.starts_with(wanted), "{}", denied.stdout);
    assert_eq!(denied.status, 4);
    assert_eq!(scratch.run(&["check", "ls"]).status, 3);
    assert_eq!(scratch.run(&["check", "--mode", "auto", "ls"]).status, 0);
    assert_eq!(scratch.run(&["check", "--mode", "fast", "ls"]).status, 2);
}

#[test]
fn a_report_lines_up_under_wide_text_and_shows_control_characters() {
    let report =
        Scratch::new().run(&["check", "--mode=yolo", "ls\necho 完\x1b[2J\u{202e}; sudo id"]).stdout;
    let lines: Vec<&str> = report.lines().collect();
    assert_eq!(lines[1], r"      echo 完\u{1b}[2J\u{202e}; sudo id");
    assert_eq!(lines[2].find('^'), Some(32));
}

#[test]
fn a_batch_answers_every_line_even_after_a_bad_one() {
    let scratch = Scratch::new();
    let input = b"\xef\xbb\xbf{\"command\": \"ls\"}\r\n\r\n{\"comand\": 1}\n\xff\n{\"tool\": \"writeFile\", \"path\": \"a\"}";
    let output = feed(scratch.command(BINARY).args(["check", "--batch", "--mode", "auto"]), input);
    let answers: Vec<Value> =
        output.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let verdicts: Vec<_> =
        answers.iter().map(|answer| answer["verdict"].as_str().unwrap()).collect();
    assert_eq!((output.status, verdicts), (0, vec!["allow", "deny", "deny", "deny"]));
    assert!(answers[1]["error"].as_str().unwrap().starts_with("line 3: unknown field `comand`"));
}

#[test]
fn the_policy_comes_from_the_flag_then_the_environment_then_the_config_folder() {
    let scratch = Scratch::new();
    scratch.write(POLICY, "mode = 'workspace'");
    scratch.write("plan.json", r#"{"mode": "plan"}"#);
    scratch.write("default.toml", "");
    let status = |environment: bool, args: &[&str]| {
        let mut command = scratch.command(BINARY);
        command.envs(environment.then(|| ("SHELLVET_POLICY", scratch.path("plan.json"))));
        feed(command.arg("check").args(args).arg("touch a"), "").status
    };
    assert_eq!(
        [status(false, &[]), status(true, &[]), status(true, &["--policy", "../default.toml"])],
        [0, 4, 3]
    );
    assert_eq!(status(false, &["--policy", "missing.toml"]), 2);

    scratch.write("app/shellvet.toml", "rules = [{ behavior = 'ask', command = 'touch' }]");
    assert_eq!(status(false, &[]), 3);
    scratch.write("app/shellvet.toml", "\nrulez = []");
    let output = scratch.run(&["check", "ls"]);
    assert!(
        output.status == 2
            && output.stderr.contains("shellvet.toml: line 2, column 1: unknown field `rulez`"),
        "{}",
        output.stderr
    );
}

#[test]
fn rules_lists_explains_and_tests() {
    let scratch = Scratch::new();
    let policy = |example| {
        format!(
            "overrides = {{ 'git/force-push' = 'off' }}\nrules = [{{ id = 'mine', behavior = 'ask', command = 'a b', matches = ['{example}'] }}]"
        )
    };
    scratch.write(POLICY, policy("a b c"));
    let list = scratch.succeed(&["rules"]);
    assert!(list.contains("off   git/force-push") && list.contains("ask   mine"), "{list}");
    assert!(scratch.succeed(&["rules", "privilege/sudo"]).contains("matches   sudo ls"));
    assert!(scratch.succeed(&["rules", "programs"]).contains("\ngit\n"));
    assert!(scratch.succeed(&["rules", "test"]).contains("1 examples pass"));
    assert_eq!(scratch.run(&["rules", "no/such-rule"]).status, 2);
    scratch.write(POLICY, policy("a c"));
    assert!(scratch.run(&["rules", "test"]).stderr.contains("rules[0].matches"));
}

#[test]
fn the_rule_reference_is_current() {
    let generated = Scratch::new().succeed(&["rules", "--markdown"]);
    assert!(
        generated == include_str!("../../../../docs/rules.md"),
        "run: cargo run -- rules --markdown > docs/rules.md"
    );
}
