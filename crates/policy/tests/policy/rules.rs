//! The policy's own rules, overrides and path settings.

use shellvet_policy::Mode::{Auto, Default, Workspace, Yolo};
use shellvet_policy::Verdict::{self, Allow, Ask, Deny};
use shellvet_policy::{Call, Config, Mode, Policy, built_in_rules};

use crate::{context, decide, policy, rule_ids, verdict};

fn assert_all(policy: &Policy, mode: Mode, wanted: Verdict, commands: &[&str]) {
    for command in commands {
        assert_eq!(verdict(policy, mode, command), wanted, "{command}");
    }
}

#[test]
fn built_in_rules_explain_themselves_and_pass_their_examples() {
    let rules = built_in_rules();
    assert!(rules.iter().filter(|rule| rule.behavior == Deny).count() >= 45);
    let built_in = Policy::default();
    for rule in &rules {
        let id = rule.id.as_deref().unwrap();
        assert_eq!(rules.iter().filter(|other| other.id == rule.id).count(), 1, "{id}");
        assert!(rule.message.is_some() && rule.instead.is_some(), "{id}");
        assert!(rule_ids(&decide(&built_in, Workspace, &rule.matches[0])).contains(&id), "{id}");
    }
    if let Err(error) = Policy::new(Config { rules, ..Config::default() }) {
        panic!("{error}");
    }
}

#[test]
fn a_plain_deny_ignores_case_and_sees_the_whole_text_and_each_command() {
    let policy = policy(
        r"rules = [{ tool = 'runCommand', behavior = 'deny', content = '^terraform\s+destroy|a \| b' }]",
    );
    assert_all(
        &policy,
        Yolo,
        Deny,
        &[
            "TERRAFORM  destroy",
            "ls; terra'form' \"destroy\"",
            "sh -c '/opt/terraform destroy'",
            "a | b",
            "terraform destroy '",
        ],
    );
    assert_all(&policy, Yolo, Allow, &["terraform plan", "echo terraform destroy"]);
}

#[test]
fn a_plain_allow_covers_one_command_from_its_start() {
    let policy = policy("rules = [{ behavior = 'allow', content = 'npm test' }]");
    assert_all(
        &policy,
        Default,
        Allow,
        &["npm test", "'npm' test -- -u 2>&1", "timeout 5 npm test", "CI=1 npm test"],
    );
    assert_all(
        &policy,
        Default,
        Ask,
        &[
            "NPM test",
            "echo npm test",
            "npm test; ls",
            "npm test > out",
            "npm test $(./x)",
            "./npm test",
            "PATH=. npm test",
            "NODE_OPTIONS=-r./x npm test",
            "npm_config_script_shell=./x npm test",
        ],
    );
}

#[test]
fn a_structured_rule_sees_through_quoting_order_paths_and_wrappers() {
    let policy = policy(
        "rules = [{ behavior = 'deny', command = ['npm publish', 'deploy prod --force|-f'] }]",
    );
    assert_all(
        &policy,
        Yolo,
        Deny,
        &[
            "npm --tag next publish",
            "npm --made-up value publish",
            "\"npm\" pub'lish'",
            "/usr/local/bin/npm publish",
            "env A=1 nohup sh -c 'npm publish'",
            "./deploy -vf eu prod",
        ],
    );
    assert_all(
        &policy,
        Yolo,
        Allow,
        &[
            "npm run publish",
            "npm view publish",
            "echo npm publish",
            "deploy prod",
            "deploy -f test",
        ],
    );
}

#[test]
fn a_structured_allow_covers_only_what_it_names() {
    let policy = policy(
        "rules = [{ behavior = 'allow', command = ['git log', 'python fix.py', 'uv run pytest', 'rg', 'xargs', 'node scripts/*'] }]",
    );
    assert_all(
        &policy,
        Default,
        Allow,
        &[
            "git -C sub log -5",
            "python fix.py a",
            "uv run pytest -x",
            "rg x",
            "/usr/bin/git log",
            "node scripts/a.js",
        ],
    );
    assert_all(
        &policy,
        Default,
        Ask,
        &[
            "git -c core.pager=./x log",
            "./git log",
            "python -c x fix.py",
            "python x.py fix.py",
            "uv run ./x pytest",
            "rg --pre ./x y",
            "xargs ./x",
            "node scripts/../x.js",
        ],
    );
}

#[test]
fn path_rules_meet_file_tools_and_commands() {
    let policy = policy(
        "rules = [
          { behavior = 'deny', path = '^private/' },
          { behavior = 'allow', tool = 'editFile', path = '^src/' },
          { behavior = 'deny', tool = 'writeFile', content = 'password' },
        ]",
    );
    let file = |tool, path| {
        policy.check(&Call::file(tool, path), &context(Default, false)).unwrap().verdict
    };
    assert_eq!(
        [
            file("readFile", "./private/a"),
            file("editFile", "/app/src/a"),
            file("editFile", "src/../a"),
            file("writeFile", "src/a")
        ],
        [Deny, Allow, Ask, Ask]
    );
    assert_all(
        &policy,
        Yolo,
        Deny,
        &["cat private/a", "cd private && cat a", "wc < /app/private/a"],
    );
    let write = Call { content: Some("PASSWORD=1".to_owned()), ..Call::file("writeFile", "a") };
    assert_eq!(policy.check(&write, &context(Yolo, false)).unwrap().verdict, Deny);
}

#[test]
fn file_tools_meet_the_built_in_path_rules() {
    for (tool, path, wanted) in [
        ("readFile", "~/.ssh/id_rsa", Deny),
        ("readFile", "../home/agent/.aws/credentials", Deny),
        ("listDirectory", "/home/agent/.ssh", Deny),
        ("readFile", "api/.env", Ask),
        ("readFile", ".env.example", Allow),
        ("writeFile", ".env", Deny),
        ("editFile", "src/../.git/hooks/pre-push", Deny),
        ("writeFile", "../other/a", Ask),
        ("writeFile", "/app-other/a", Ask),
        ("writeFile", "src/*.rs", Allow),
    ] {
        let decision =
            Policy::default().check(&Call::file(tool, path), &context(Workspace, false)).unwrap();
        assert_eq!(decision.verdict, wanted, "{tool} {path}");
    }
}

#[test]
fn overrides_change_one_built_in_rule() {
    let policy = policy(
        "[overrides]\n'delete/in-workspace' = 'ask'\n'secret/read-env' = 'off'\n'work/discard' = 'deny'",
    );
    assert_all(
        &policy,
        Workspace,
        Ask,
        &["rm -rf build", "cd src && rm -f *.o", "rm -r /app/a ./b/c"],
    );
    assert_all(&policy, Workspace, Allow, &["cat .env"]);
    assert_all(
        &policy,
        Workspace,
        Deny,
        &[
            "git reset --hard",
            "rm -rf .",
            "rm -rf ./*",
            "rm -rf .git",
            "rm -rf .*",
            "rm -rf a/../..",
            "rm -rf $dir/a",
            "rm -rf ./$dir",
            "cd ..; rm -rf a",
            "cd /other; cd /app; rm -rf a",
            "rm -rf $(cat list)",
        ],
    );
}

#[test]
fn the_filesystem_settings_deny_and_reopen() {
    let policy = policy(
        "[sandbox.filesystem]
        denyRead = ['*.sqlite', '~/notes']
        denyWrite = ['docs/api']
        allowRead = ['~', '~/.ssh/known_hosts', 'api/.env']
        allowWrite = ['.vscode', '.', 'certs/*.pem', 'docs']",
    );
    assert_all(
        &policy,
        Yolo,
        Deny,
        &[
            "cat a/b.sqlite",
            "ls ~/notes/x",
            "touch docs/api/a.md",
            "cat ~/.ssh/id_rsa",
            "touch .env",
            "touch a.pem",
            "touch .vscode/../.envrc",
        ],
    );
    assert_all(
        &policy,
        Workspace,
        Allow,
        &["cat ~/.ssh/known_hosts api/.env docs/api/a.md", "touch .vscode/a.json certs/a.pem"],
    );
}

#[test]
fn a_policy_can_add_and_replace_specs() {
    let policy = policy(
        "[programs.report]\neffect = 'read'\nflags = '-v'\nargs = 'read...'\n[programs.ls]\neffect = 'system'",
    );
    assert_all(&policy, Auto, Allow, &["report -v a.csv"]);
    assert_all(&policy, Auto, Ask, &["report -x", "report .env"]);
    assert_all(&policy, Auto, Deny, &["ls"]);
}

#[test]
fn an_ask_suggests_the_narrowest_sensible_rule() {
    for (command, wanted) in [
        ("npm test -- -u", Some("npm test")),
        ("npm run build", Some("npm run build")),
        ("git push origin main", Some("git push origin")),
        ("timeout 60 pytest -x tests/", Some("pytest")),
        ("python fix.py --all", Some("python fix.py")),
        ("./scripts/check.sh", Some("./scripts/check.sh")),
        ("bash build.sh", Some("bash build.sh")),
        ("python -c 'print(1)'", Some(r"python \-c print\(1\)$")),
        ("sed -i s/a/b/ ../x", Some(r"sed \-i s/a/b/ \.\./x$")),
        ("curl example.com", Some(r"curl example\.com$")),
        ("frobnicate", Some("frobnicate$")),
        ("python", None),
        ("cat x | sh", None),
        ("$tool build", None),
        ("npm test > /etc/x", None),
        ("git reset --hard", None),
    ] {
        let rules = decide(&Policy::default(), Workspace, command).always_allow;
        let first = rules
            .first()
            .and_then(|rule| rule.command.as_slice().first().or(rule.content.as_ref()));
        assert_eq!(first.map(String::as_str), wanted, "{command}");
    }
}

#[test]
fn a_suggestion_for_a_write_stays_in_the_workspace() {
    let rules =
        decide(&Policy::default(), Default, "mkdir -p a/b && git add -A && sed -i s/a/b/ c")
            .always_allow;
    let policy = Policy::new(Config { rules, ..Config::default() }).unwrap();
    assert_all(&policy, Default, Allow, &["mkdir other", "git add src", "sed -i s/a/b/ c"]);
    assert_all(
        &policy,
        Default,
        Ask,
        &["mkdir ../other", "mkdir ~/other", "git -C /other add -A", "sed -i s/a/id/e c"],
    );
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
    let by_folder = policy("rules = [{ behavior = 'allow', command = 'scripts*' }]");
    assert_eq!(verdict(&by_folder, Mode::Default, "scripts/x"), Allow);
}
