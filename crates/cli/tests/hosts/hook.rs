use serde_json::{Value, json};

use super::*;

const RULES: &str = r#"
mode = "workspace"

[[rules]]
behavior = "deny"
command = "terraform destroy"
message = "détruit la prod"
instead = "terraform plan"

[[rules]]
behavior = "ask"
command = "npm publish"

[[rules]]
behavior = "allow"
command = "npm test"

[[rules]]
behavior = "ask"
path = 'migrations/'

[[rules]]
behavior = "deny"
tool = "editFile"
content = 'DO NOT SHIP'

[[rules]]
behavior = "deny"
tool = "mcp__db__drop"
"#;

fn scratch() -> Scratch {
    let scratch = Scratch::new();
    scratch.write(POLICY, RULES);
    scratch
}

/// An event as the host documents it.
fn event(scratch: &Scratch, name: &str, tool: &str, input: Value) -> (&'static str, Value) {
    let cwd = scratch.path("app");
    let (host, name) = name.split_once(' ').unwrap();
    let mut event = json!({
        "session_id": "s", "transcript_path": null, "hook_event_name": name, "cwd": cwd,
        "tool_name": tool, "tool_input": input,
    });
    match name {
        "BeforeTool" => event["timestamp"] = "2027-01-02T00:00:00Z".into(),
        "PreToolUse" | "PermissionRequest" => event["permission_mode"] = "default".into(),
        "preToolUse" => event["workspace_roots"] = json!([cwd]),
        _ => {
            event = json!({
                "conversation_id": "c", "hook_event_name": name, "cwd": "", "workspace_roots": [cwd],
            });
            event.as_object_mut().unwrap().extend(input.as_object().unwrap().clone());
        }
    }
    (["claude", "codex", "gemini", "cursor"].into_iter().find(|it| *it == host).unwrap(), event)
}

fn reply(scratch: &Scratch, (host, event): (&str, Value)) -> Value {
    let output = feed(scratch.command(BINARY).args(["hook", host]), event.to_string());
    assert_eq!((output.status, &*output.stderr), (0, ""), "{event}");
    if output.stdout.is_empty() { Value::Null } else { output.stdout.parse().unwrap() }
}

/// The answer where that host looks for it, or `-` for silence.
fn answer(scratch: &Scratch, event: (&str, Value)) -> String {
    let place = match (event.0, event.1["hook_event_name"].as_str().unwrap()) {
        (_, "PreToolUse") => "/hookSpecificOutput/permissionDecision",
        (_, "PermissionRequest") => "/hookSpecificOutput/decision/behavior",
        ("gemini", _) => "/decision",
        _ => "/permission",
    };
    match reply(scratch, event) {
        Value::Null => "-".into(),
        reply => reply.pointer(place).unwrap().as_str().unwrap().into(),
    }
}

const SHELLS: [(&str, &str); 5] = [
    ("claude PreToolUse", "Bash"),
    ("codex PreToolUse", "Bash"),
    ("codex PermissionRequest", "Bash"),
    ("gemini BeforeTool", "run_shell_command"),
    ("cursor beforeShellExecution", ""),
];

#[test]
fn each_host_gets_the_answer_that_it_can_act_on() {
    let scratch = scratch();
    for (command, expected) in [
        ("terraform destroy", "deny deny deny deny deny"),
        ("ls && cat ~/.ssh/id_rsa", "deny deny deny deny deny"),
        ("npm publish", "ask deny - ask ask"),
        ("cat .env", "ask deny - ask ask"),
        ("git reset --hard", "ask deny - ask ask"),
        ("echo 'unclosed", "ask deny - ask ask"),
        ("ls | grep 'é'", "allow - allow allow allow"),
        ("npm test", "allow - allow allow allow"),
        ("npm test | tail -5", "allow - allow allow allow"),
        ("npm test && ./deploy.sh", "- - - - ask"),
        ("npm test > out.txt", "- - - - allow"),
        ("touch a.txt", "- - - - allow"),
        ("curl https://example.com", "- - - - ask"),
    ] {
        let answers = SHELLS.map(|(name, tool)| {
            answer(&scratch, event(&scratch, name, tool, json!({ "command": command })))
        });
        assert_eq!(answers.join(" "), expected, "{command}");
    }
}

#[test]
fn a_denial_gives_its_reason_and_alternative() {
    let scratch = scratch();
    for (name, tool) in SHELLS {
        let event = event(&scratch, name, tool, json!({ "command": "terraform destroy" }));
        let reply = reply(&scratch, event).to_string();
        assert!(reply.contains("détruit la prod") && reply.contains("Instead: terraform plan"));
    }
}

#[test]
fn file_tools_meet_the_path_rules() {
    let scratch = scratch();
    scratch.write("home/.ssh/id_ed25519", "dummy");
    std::os::unix::fs::symlink(scratch.path("home/.ssh"), scratch.path("app/link")).unwrap();
    let key = scratch.path("home/.ssh/id_ed25519");
    let patch = |body| json!({ "command": format!("*** Begin Patch\n{body}\n*** End Patch") });
    let (claude, codex, gemini) = ("claude PreToolUse", "codex PreToolUse", "gemini BeforeTool");
    for (name, tool, input, expected) in [
        (claude, "Read", json!({ "file_path": key }), "deny"),
        (claude, "Read", json!({ "file_path": "link/id_ed25519" }), "deny"),
        (claude, "Read", json!({ "file_path": ".env" }), "ask"),
        (claude, "Read", json!({ "file_path": "src/a.rs" }), "allow"),
        (claude, "Grep", json!({ "pattern": "x", "glob": ".env" }), "ask"),
        (claude, "Grep", json!({ "pattern": "x" }), "-"),
        (claude, "Write", json!({ "file_path": ".git/hooks/pre-commit", "content": "" }), "deny"),
        (claude, "Write", json!({ "file_path": "src/a.rs", "content": "" }), "-"),
        (claude, "Edit", json!({ "file_path": "migrations/1.sql", "old_string": "a" }), "ask"),
        (claude, "Edit", json!({ "file_path": "a", "new_string": "DO NOT SHIP" }), "deny"),
        (claude, "NotebookEdit", json!({ "notebook_path": ".vscode/a", "new_source": "" }), "deny"),
        (claude, "Monitor", json!({ "command": "terraform destroy" }), "deny"),
        (claude, "Bash", json!({ "command": "ls", "dangerouslyDisableSandbox": true }), "-"),
        (claude, "mcp__db__drop", json!({}), "deny"),
        (claude, "WebSearch", json!({ "query": "x" }), "-"),
        (codex, "apply_patch", patch("*** Add File: a\n+x\n*** Delete File: .env"), "deny"),
        (codex, "apply_patch", patch("*** Update File: a\n*** Move to: .bashrc\n@@\n+x"), "deny"),
        (codex, "apply_patch", patch("*** Update File: a\n@@\n+DO NOT SHIP"), "deny"),
        (codex, "apply_patch", patch("*** Update File: a\n@@\n-DO NOT SHIP\n+b"), "-"),
        (gemini, "read_many_files", json!({ "include": ["a", key] }), "deny"),
        (gemini, "replace", json!({ "file_path": "shellvet.toml", "old_string": "a" }), "deny"),
        (
            gemini,
            "run_shell_command",
            json!({ "command": "cat id_ed25519", "dir_path": "link" }),
            "deny",
        ),
        ("cursor beforeReadFile", "", json!({ "file_path": ".env", "content": "A=1" }), "deny"),
        ("cursor beforeReadFile", "", json!({ "file_path": "a", "content": "" }), "allow"),
        ("cursor preToolUse", "Write", json!({ "file_path": "migrations/1.sql" }), "deny"),
        ("cursor preToolUse", "Write", json!({ "path": "a", "contents": "" }), "allow"),
    ] {
        let shown = format!("{name} {tool} {input}");
        assert_eq!(answer(&scratch, event(&scratch, name, tool, input)), expected, "{shown}");
    }
}

#[test]
fn plan_mode_denies_changes_but_not_the_plan() {
    let scratch = scratch();
    let write = |path| json!({ "file_path": scratch.path(path), "content": "" });
    for (tool, input, expected) in [
        ("Bash", json!({ "command": "touch a" }), "deny"),
        ("Bash", json!({ "command": "ls -la" }), "allow"),
        ("Write", write("app/a"), "deny"),
        ("Write", write("home/.claude/plans/one.md"), "-"),
        ("Write", write("home/.claude/projects/app/memory/MEMORY.md"), "-"),
        ("Write", write("home/.claude/plans/../CLAUDE.md"), "deny"),
        ("ExitPlanMode", json!({}), "-"),
    ] {
        let mut event = event(&scratch, "claude PreToolUse", tool, input.clone());
        event.1["permission_mode"] = "plan".into();
        assert_eq!(answer(&scratch, event), expected, "{input}");
    }
}

#[test]
fn the_projects_policy_holds_after_a_cd() {
    let scratch = scratch();
    scratch.write("app/shellvet.toml", "[[rules]]\nbehavior = 'deny'\ncommand = 'ls'");
    let (_, mut event) = event(&scratch, "claude PreToolUse", "Bash", json!({ "command": "ls" }));
    event["cwd"] = json!(scratch.path("app/src"));
    let mut hook = scratch.command(BINARY);
    hook.args(["hook", "claude"]).env("CLAUDE_PROJECT_DIR", scratch.path("app"));
    assert!(feed(&mut hook, event.to_string()).stdout.contains(r#""deny""#));
}

#[test]
fn a_bom_crlf_and_escaped_text_change_nothing() {
    let json_rules =
        json!({ "rules": [{ "behavior": "deny", "command": "déploie 本番", "message": "🚫" }] });
    let toml_rules =
        "# règles\n[[rules]]\nbehavior = 'deny'\ncommand = 'déploie 本番'\nmessage = '''\n🚫'''\n";
    let saved = |text: &str| format!("\u{feff}\n{text}\n\n").replace('\n', "\r\n");
    for (file, rules) in [
        (POLICY, toml_rules),
        ("app/shellvet.toml", toml_rules),
        ("home/.config/shellvet/policy.json", &format!("{json_rules:#}")),
    ] {
        let scratch = Scratch::new();
        for (name, tool) in SHELLS {
            let (host, event) =
                event(&scratch, name, tool, json!({ "command": "déploie 本番 # 😀" }));
            scratch.write(file, rules);
            let clean = reply(&scratch, (host, event.clone()));
            assert!(clean.to_string().contains("`déploie 本番`: 🚫"), "{file} {name}: {clean}");
            scratch.write(file, saved(rules));
            let escaped =
                format!("{event:#}").replace('é', r"\u00e9").replace('😀', r"\ud83d\ude00");
            let output = feed(scratch.command(BINARY).args(["hook", host]), saved(&escaped));
            assert_eq!(output.stdout.parse::<Value>().unwrap(), clean, "{file} {name}");
        }
    }
}

#[test]
fn bad_input_or_a_bad_policy_blocks() {
    let scratch = scratch();
    for (name, tool) in SHELLS {
        let with = |input| event(&scratch, name, tool, input).1.to_string().into_bytes();
        let (host, good) = event(&scratch, name, tool, json!({ "command": "ls" }));
        let blocks = |input: &[u8], cause: &str| {
            let output = feed(scratch.command(BINARY).args(["hook", host]), input);
            assert_eq!((output.status, &*output.stdout), (2, ""), "{name}: {cause}");
            assert!(output.stderr.contains(cause), "{name}: {}", output.stderr);
        };
        blocks(b"", "EOF");
        blocks(b"{}", "has no");
        blocks(b"\xff", "UTF-8");
        blocks(br#"{"hook_event_name": "Stop"}"#, "Stop");
        blocks(&with(json!({})), "command");
        blocks(&with(json!({ "command": ["ls"] })), "string");
        scratch.write(POLICY, "mdoe = 'yolo'");
        blocks(good.to_string().as_bytes(), "mdoe");
        scratch.write(POLICY, RULES);
    }
}
