use serde_json::{Value, json};
use shellvet_policy::Config;

use super::*;

/// Imports twice, which must change nothing the second time.
fn import(scratch: &Scratch, file: &str, content: &Value) -> String {
    scratch.write(file, format!("\u{feff}{content:#}").replace('\n', "\r\n"));
    let path = scratch.path(file);
    let args = ["init", "--from", path.to_str().unwrap()];
    let report = scratch.succeed(&args);
    assert!(!scratch.succeed(&args).contains("Changed"));
    report
}

/// Each line is a verdict, then a command or a file tool and its path.
fn assert_verdicts(scratch: &Scratch, mode: &str, cases: &str) {
    for case in cases.trim().lines() {
        let (verdict, subject) = case.trim().split_once(' ').unwrap();
        let call = match subject.split_once(' ').filter(|(tool, _)| tool.ends_with("File")) {
            Some(("writeFile", path)) => {
                json!({ "tool": "writeFile", "path": path, "content": "" })
            }
            Some((tool, path)) => json!({ "tool": tool, "path": path }),
            None => json!({ "command": subject }),
        };
        let mut check = scratch.command(BINARY);
        let output = feed(check.args(["check", "--batch", "--mode", mode]), call.to_string());
        let decision: Value = output.stdout.parse().unwrap();
        assert!(
            decision["verdict"] == verdict && decision["error"].is_null(),
            "{case}: {decision}"
        );
    }
}

#[test]
fn claude_permissions_keep_their_meaning() {
    let scratch = Scratch::new();
    let permissions = json!({
        "allow": [
            "Bash(npm run *)", "Bash(make test:*)", "Bash(cargo build)", "Bash(git * main)",
            "Edit(/docs/**)", "Bash(a && b)", "WebFetch(domain:example.com)",
        ],
        "ask": ["Bash(git commit:*)", "Edit(./db/*.sql)", "Read(notes.md)"],
        "deny": [
            "Bash(docker *)", "Bash(echo \"é b\")", "Bash(cat * | wc)", "Read(./secrets/**)",
            "Read(~/diary)", "Edit(*.lock)", "mcp__db",
        ],
        "defaultMode": "plan",
    });
    let report =
        import(&scratch, "app/.claude/settings.json", &json!({ "permissions": permissions }));
    for left_out in ["allow Bash(a && b)", "allow WebFetch", "permissions.defaultMode"] {
        assert!(report.contains(&format!("Not carried over: {left_out}")), "{report}");
    }
    assert_eq!(report.matches("Not carried over").count(), 3, "{report}");
    assert!(scratch.read(POLICY).contains(r#"tool = "mcp__db__*""#));
    assert_verdicts(
        &scratch,
        "default",
        "allow npm run build
         allow npm run
         ask npm runx
         ask npm run build && ./other
         allow make test -j2
         allow cargo build
         ask cargo build --release
         allow git merge main
         allow writeFile docs/a/b.md
         ask writeFile src/docs/b.md
         ask writeFile docs/../a.md",
    );
    assert_verdicts(
        &scratch,
        "workspace",
        "ask git commit -m x
         ask writeFile db/1.sql
         ask touch db/1.sql
         allow cat db/1.sql
         allow writeFile db/1.txt
         ask readFile src/notes.md
         deny ls; docker ps
         deny ls && echo 'é b'
         deny ls; cat a | wc
         deny readFile secrets/a/b
         deny cat secrets/a
         deny cat ~/diary/today
         deny writeFile src/yarn.lock
         allow readFile src/yarn.lock",
    );
}

#[test]
fn a_users_relative_allow_rules_stay_inside_the_workspace() {
    let scratch = Scratch::new();
    let settings = json!({ "permissions": { "allow": ["Edit(src/**)", "Read(**/*.md)"] } });
    import(&scratch, "home/.claude/settings.json", &settings);
    assert_verdicts(
        &scratch,
        "default",
        "allow writeFile src/a.rs
         ask writeFile ~/src/a.rs
         allow readFile a/b.md
         ask readFile ../b.md",
    );
}

#[test]
fn no_claude_rule_changes_its_meaning_without_a_note() {
    let scratch = Scratch::new();
    let permissions = json!({
        "allow": ["Write(/docs/**)", "WebFetch(domain:example.com)"],
        "ask": ["Bash(dangerouslyDisableSandbox:true)", "Read(offset:*)"],
        "deny": ["Bash(run_in_background:true)", "Bash(timeout:*)", "Write(/dist/**)", "Read(/private)", "WebFetch(domain:bad.example.com)"],
    });
    let report = import(&scratch, "team/rules.json", &json!({ "permissions": permissions }));
    for note in [
        "Not carried over: allow Write(/docs/**)",
        "Not carried over: allow WebFetch(domain:example.com)",
        "Not carried over: ask Bash(dangerouslyDisableSandbox:true)",
        "Not carried over: ask Read(offset:*)",
        "Not carried over: deny Bash(run_in_background:true)",
        "Differs: deny Bash(timeout:*)",
        "Differs: deny Write(/dist/**)",
        "Differs: deny WebFetch(domain:bad.example.com)",
    ] {
        assert!(report.contains(note), "{note}: {report}");
    }
    assert_verdicts(
        &scratch,
        "default",
        "ask writeFile docs/a\ndeny readFile ../team/private\nask readFile private",
    );
}

#[test]
fn claudes_sandbox_settings_are_read_as_claude_reads_them() {
    let scratch = Scratch::new();
    let sandbox = json!({
        "network": { "allowedDomains": ["example.com"] },
        "filesystem": { "allowWrite": ["./out", "//var/cache/a"] },
        "credentials": {
            "files": [{ "path": "token", "mode": "mask" }, { "path": "~/.vault", "mode": "deny" }],
            "envVars": [{ "name": "API_TOKEN", "mode": "deny" }],
        },
    });
    let report = import(&scratch, "home/.claude/settings.json", &json!({ "sandbox": sandbox }));
    assert!(
        report.contains("masked file token") && report.contains("credential API_TOKEN"),
        "{report}"
    );
    let sandbox = json!(Config::from_toml(&scratch.read(POLICY)).unwrap().sandbox);
    assert_eq!(sandbox["network"]["allowedDomains"], json!(["*"]));
    assert_eq!(sandbox["network"]["trustedDomains"], json!(["example.com"]));
    assert_eq!(
        sandbox["filesystem"]["allowWrite"],
        json!([scratch.path("home/.claude/out"), "/var/cache/a"])
    );
    assert_eq!(
        sandbox["filesystem"]["denyRead"],
        json!([scratch.path("home/.claude/token"), "~/.vault"])
    );
}

#[test]
fn srt_settings_become_the_ceiling() {
    let scratch = Scratch::new();
    let settings = json!({
        "network": {
            "allowedDomains": ["*.Example.com", "no host"], "deniedDomains": ["bad.example.com"],
            "allowUnixSockets": ["/run/a.sock"],
        },
        "filesystem": { "denyRead": ["~/diary"], "allowWrite": ["out", "/tmp"], "denyWrite": ["dist"] },
    });
    let report = import(&scratch, "srt.json", &settings);
    for note in ["no host", "network.allowUnixSockets", "private /tmp", "leaves out the workspace"]
    {
        assert!(report.contains(note), "{report}");
    }
    let sandbox = json!(Config::from_toml(&scratch.read(POLICY)).unwrap().sandbox);
    assert_eq!(sandbox["network"]["allowedDomains"], json!(["*.example.com"]));
    assert_eq!(sandbox["network"]["deniedDomains"], json!(["bad.example.com"]));
    assert_eq!(sandbox["filesystem"]["allowWrite"], json!(["./out"]));
    assert_eq!(sandbox["filesystem"]["denyRead"], json!(["~/diary"]));
}

#[test]
fn domains_that_are_listed_before_a_star_join_a_policy_that_has_only_the_star() {
    let scratch = Scratch::new();
    scratch.write(POLICY, "sandbox.network.allowedDomains = ['*']");
    let settings = json!({ "network": { "allowedDomains": ["localhost:5432", "*"] } });
    scratch.write("app/srt.json", settings.to_string());
    scratch.succeed(&["init", "--from", "srt.json"]);
    let sandbox = json!(Config::from_toml(&scratch.read(POLICY)).unwrap().sandbox);
    assert_eq!(sandbox["network"]["allowedDomains"], json!(["*", "localhost:5432"]));
}

#[test]
fn plain_rules_join_a_policy_of_any_shape() {
    let rules = json!([
        { "tool": "Bash", "behavior": "deny", "path": null, "content": "terraform\\s+destroy" },
        { "tool": "runCommand", "behavior": "deny", "content": "(?<!x)y" },
        { "tool": "runCommand", "behavior": "allow", "except": "z" },
    ]);
    let json_policy = POLICY.replace("toml", "json");
    for (file, before) in [
        (POLICY, "# mine\n[[rules]]\nbehavior = 'deny'\ncommand = 'ls'\n"),
        (
            POLICY,
            "rules = [{ behavior = 'deny', command = 'ls' }] # mine\nsandbox = { timeout = 5 }",
        ),
        (&json_policy, r#"{"rules": [{"id": "mine", "behavior": "deny", "command": "ls"}]}"#),
    ] {
        let scratch = Scratch::new();
        scratch.write(file, before);
        assert_eq!(import(&scratch, "rules.json", &rules).matches("Not carried over").count(), 2);
        import(&scratch, "srt.json", &json!({ "filesystem": { "denyRead": ["diary"] } }));
        assert!(scratch.read(file).contains("mine"));
        assert_verdicts(
            &scratch,
            "yolo",
            "deny ls\ndeny terraform  destroy\ndeny cat diary\nallow pwd",
        );
    }
}

#[test]
fn an_unknown_file_changes_nothing() {
    let scratch = Scratch::new();
    for content in ["", "{}", "mode = 1", r#"{"permissions": {"deny": "Bash"}}"#] {
        scratch.write("app/other.json", content);
        let output = scratch.run(&["init", "--from", "other.json"]);
        assert!(output.status == 2 && output.stderr.contains("other.json"), "{content}");
        assert!(!scratch.path(POLICY).exists());
    }
}
