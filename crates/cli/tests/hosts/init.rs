use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::Value;

use super::*;

const HOSTS: [(&str, &str); 5] = [
    ("claude", "home/.claude/settings.json"),
    ("codex", "home/.codex/hooks.json"),
    ("gemini", "home/.gemini/settings.json"),
    ("cursor", "home/.cursor/hooks.json"),
    ("copilot", "home/.copilot/hooks/shellvet.json"),
];

#[test]
fn the_starter_policy_is_found_and_never_overwritten() {
    let scratch = Scratch::new();
    scratch.succeed(&["init", "--dry-run"]);
    assert!(!scratch.path("home/.config").exists());
    scratch.succeed(&["init"]);
    assert_eq!(scratch.run(&["check", "touch a"]).status, 0);
    assert_eq!(scratch.run(&["check", "--sandboxed", "rm -rf build"]).status, 0);
    scratch.write(POLICY, "mode = 'plan' # mine");
    assert!(scratch.succeed(&["init"]).contains("needs no change"));
    assert_eq!(scratch.read(POLICY), "mode = 'plan' # mine");
}

#[test]
fn an_agent_without_the_sandbox_is_asked_about_deleting_a_folder() {
    for name in ["policy.toml", "policy.json"] {
        let scratch = Scratch::new();
        scratch.succeed(&["init", "claude", "--no-sandbox", "--policy", name]);
        assert_eq!(scratch.run(&["check", "--policy", name, "rm -rf build"]).status, 3);
    }
}

#[test]
fn the_published_schema_is_current() {
    let scratch = Scratch::new();
    let schema = scratch.succeed(&["schema", "policy"]);
    scratch.succeed(&["init"]);
    assert!(scratch.read("home/.config/shellvet/policy.schema.json") == schema);
    assert!(
        include_str!("../../../../docs/policy.schema.json") == schema,
        "run: cargo run -- schema policy > docs/policy.schema.json"
    );
}

#[test]
fn a_hook_is_installed_once_and_undone_without_a_trace() {
    let mine = "{\n    \"version\": 1,\n    // é\n    \"token\": \"s3cret\",\n    \"hooks\": {\n        \
                \"PreToolUse\": [\n            { \"hooks\": [{ \"command\": \"lint\" }] }\n        ]\n    }\n}\n";
    let windows = format!("\u{feff}{}", mine.replace('\n', "\r\n"));
    for (host, file) in HOSTS {
        for before in
            [None, Some(mine), Some(&windows), Some("{\n  \"version\": 1,\n  \"a\": 2\n}\n")]
        {
            let scratch = Scratch::new();
            before.inspect(|text| scratch.write(file, text));
            let report = scratch.succeed(&["init", host]);
            assert!(report.contains(&format!("hook {host}")) && !report.contains("s3cret"));
            let installed = scratch.read(file);
            scratch.succeed(&["init", host]);
            assert_eq!(scratch.read(file), installed);
            scratch.succeed(&["init", host, "--undo"]);
            assert_eq!(fs::read_to_string(scratch.path(file)).ok().as_deref(), before, "{host}");
        }
    }
}

#[test]
fn the_installed_command_quotes_its_paths_and_blocks_when_shellvet_is_gone() {
    let scratch = Scratch::new();
    let binary = scratch.path("it's $(here)/shellvet");
    fs::create_dir(binary.parent().unwrap()).unwrap();
    fs::hard_link(BINARY, &binary).unwrap();
    scratch.write("app/my policy.toml", "[[rules]]\nbehavior = 'deny'\ncommand = 'ls'");
    let mut init = scratch.command(binary.to_str().unwrap());
    feed(init.args(["init", "claude", "--policy", "my policy.toml"]), "");
    let settings: Value = scratch.read(HOSTS[0].1).parse().unwrap();
    let command = settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"].as_str().unwrap();
    let event = r#"{"tool_name": "Bash", "tool_input": {"command": "ls"}}"#;
    let hook = || feed(scratch.command("sh").args(["-c", command]), event);
    assert!(hook().stdout.contains(r#""deny""#));
    fs::remove_file(binary).unwrap();
    assert_eq!(hook().status, 2);
    scratch.succeed(&["init", "claude"]);
    let repaired = scratch.read(HOSTS[0].1);
    assert!(repaired.contains("my policy.toml") && !repaired.contains("$(here)"), "{repaired}");
}

#[test]
fn a_linked_private_settings_file_stays_linked_and_private() {
    let scratch = Scratch::new();
    scratch.write("dotfiles/claude.json", "{}");
    let real = scratch.path("dotfiles/claude.json");
    fs::set_permissions(&real, fs::Permissions::from_mode(0o600)).unwrap();
    fs::create_dir(scratch.path("app/.claude")).unwrap();
    symlink(&real, scratch.path("app/.claude/settings.json")).unwrap();
    scratch.succeed(&["init", "claude", "--project"]);
    assert!(scratch.read("dotfiles/claude.json").contains("\"shellvet hook claude"));
    assert_eq!(fs::metadata(real).unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn broken_settings_stop_everything() {
    for broken in
        ["{\"a\": 1 \"b\": 2}", "[]", "{\"hooks\": []}", "{\"hooks\": {\"PreToolUse\": 1}}"]
    {
        let scratch = Scratch::new();
        scratch.write(HOSTS[0].1, broken);
        let output = scratch.run(&["init", "claude"]);
        assert!(output.status == 2 && output.stderr.contains("settings.json"), "{broken}");
        assert_eq!(scratch.read(HOSTS[0].1), broken);
        assert!(!scratch.path(POLICY).exists());
    }
}
