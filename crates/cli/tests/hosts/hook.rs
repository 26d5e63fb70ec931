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
        reply if reply == json!({}) => "-".into(),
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
        ("npm test && ./deploy.sh", "- - - - -"),
        ("npm test > out.txt", "- - - - -"),
        ("touch a.txt", "- - - - -"),
        ("curl https://example.com", "- - - - -"),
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
        (
            claude,
            "NotebookEdit",
            json!({ "notebook_path": ".vscode/tasks.json", "new_source": "" }),
            "deny",
        ),
        (claude, "Monitor", json!({ "command": "terraform destroy" }), "deny"),
        (claude, "Bash", json!({ "command": "ls", "dangerouslyDisableSandbox": true }), "-"),
        (claude, "mcp__db__drop", json!({}), "deny"),
        (claude, "WebSearch", json!({ "query": "x" }), "-"),
        (codex, "apply_patch", patch("*** Add File: a\n+x\n*** Delete File: .env"), "deny"),
        (codex, "apply_patch", patch("*** Update File: a\n*** Move to: .bashrc\n@@\n+x"), "deny"),
        (codex, "apply_patch", patch("*** Update File: a\n@@\n+DO NOT SHIP"), "deny"),
        (codex, "apply_patch", patch("*** Update File: a\n@@\n-DO NOT SHIP\n+b"), "-"),
        (
            codex,
            "Bash",
            json!({ "command": "apply_patch <<'END'\n*** Add File: .bashrc\n+$x\nEND\n" }),
            "deny",
        ),
        (
            codex,
            "Bash",
            json!({ "command": "apply_patch <<END\n*** Add File: a\nEND\nterraform destroy\nEND" }),
            "deny",
        ),
        (
            codex,
            "Bash",
            json!({ "command": "apply_patch <<END\n*** Add File: a\n+$(terraform destroy)\nEND" }),
            "deny",
        ),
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
        ("cursor preToolUse", "Write", json!({ "path": "a", "contents": "" }), "-"),
        ("cursor preToolUse", "Grep", json!({ "pattern": "x", "file_path": key }), "deny"),
        ("cursor preToolUse", "List", json!({ "file_path": "link" }), "deny"),
        ("cursor preToolUse", "FetchMcpResource", json!({ "download_path": ".bashrc" }), "deny"),
        ("cursor preToolUse", "MCP:search", json!({}), "-"),
        (
            claude,
            "Write",
            json!({ "file_path": ".claude/worktrees/a/src/a.rs", "content": "" }),
            "-",
        ),
        (claude, "runTerminalCommand", json!({ "command": "terraform destroy" }), "deny"),
        (claude, "run_in_terminal", json!({ "command": "npm publish" }), "ask"),
        (
            claude,
            "create_file",
            json!({ "filePath": ".git/hooks/pre-push", "content": "" }),
            "deny",
        ),
        (claude, "editFiles", json!({ "files": ["a", "migrations/1.sql"] }), "ask"),
    ] {
        let shown = format!("{name} {tool} {input}");
        assert_eq!(answer(&scratch, event(&scratch, name, tool, input)), expected, "{shown}");
    }
}

#[test]
fn it_vouches_only_for_what_it_is_sure_of() {
    let scratch = scratch();
    for file in
        ["home/.ssh/id_ed25519", "home/notes", "app/src/a.rs", "app/api/deep/.env", "app/docs/a.md"]
    {
        scratch.write(file, "dummy");
    }
    (0..1001).for_each(|name| scratch.write(&format!("app/large/{name}"), ""));
    for (link, target) in [
        ("key.txt", "home/.ssh/id_ed25519"),
        ("docs/outside.md", "home/notes"),
        ("dangling", "home/.zshenv"),
        ("config", "home/.config"),
        ("settings", "app/api/deep/.env"),
        ("sources", "app/src"),
    ] {
        std::os::unix::fs::symlink(scratch.path(target), scratch.path("app").join(link)).unwrap();
    }
    let ask = |tool, input| answer(&scratch, event(&scratch, "claude PreToolUse", tool, input));
    for (expected, commands) in [
        (
            "allow",
            &[
                "cat src/a.rs",
                "grep -r x src",
                "cat src/*.rs",
                "cat sources/a.rs",
                "ls -R",
                "git log -3 2>/dev/null",
                "find . -name '*.rs'",
                "cd src && cat ../docs/a.md",
            ][..],
        ),
        (
            "-",
            &[
                "cat ~/notes",
                "ls /etc",
                "cd /etc && ls",
                "git -C ../home log",
                "cat ../home/notes",
                "cat docs/outside.md",
                "cat docs/*.md",
            ],
        ),
        (
            "-",
            &[
                "grep -r x .",
                "grep -r x",
                "rg x api",
                "grep -R x docs",
                "grep -r x large",
                "find api -type f -exec cat {} +",
                "cat $(cat list)",
                "cat < config/../notes",
                "npm test | cat - ~/notes",
            ],
        ),
        ("ask", &["cat settings", "cat s*", "printenv", "echo $OPENAI_API_KEY"]),
        (
            "deny",
            &[
                "cat key.txt",
                "wc < key.txt",
                "cat *.txt",
                "cat config/../.ssh/id_ed25519",
                "echo x >> dangling",
                "cp src/a.rs dangling",
            ],
        ),
    ] {
        for command in commands {
            assert_eq!(ask("Bash", json!({ "command": command })), expected, "{command}");
        }
    }
    assert_eq!(ask("Write", json!({ "file_path": "dangling", "content": "" })), "deny");
    assert_eq!(ask("Read", json!({ "file_path": scratch.path("home/notes") })), "-");
}

#[test]
fn a_rule_that_is_named_like_the_mode_still_asks() {
    let scratch = Scratch::new();
    scratch.write(POLICY, "[[rules]]\nid = 'mode/read'\nbehavior = 'ask'\ncommand = 'ls'");
    assert_eq!(
        answer(&scratch, event(&scratch, "claude PreToolUse", "Bash", json!({ "command": "ls" }))),
        "ask"
    );
}

#[test]
fn claudes_hook_answers_cursor_unless_cursor_has_its_own() {
    let scratch = scratch();
    let ask = |command| {
        let (_, event) =
            event(&scratch, "cursor preToolUse", "Shell", json!({ "command": command, "cwd": "" }));
        reply(&scratch, ("claude", event))
    };
    assert_eq!(ask("touch a"), json!({}));
    assert_eq!(ask("terraform destroy")["permission"], "deny");
    scratch.succeed(&["init", "cursor"]);
    assert_eq!(ask("npm publish"), json!({}));
}

#[test]
fn copilot_and_opencode_are_answered_in_their_own_terms() {
    let scratch = scratch();
    let cwd = scratch.path("app");
    let copilot = |tool, args| {
        reply(&scratch, ("copilot", json!({ "cwd": cwd, "toolName": tool, "toolArgs": args })))["permissionDecision"].clone()
    };
    assert_eq!(copilot("bash", json!({ "command": "npm publish" })), "ask");
    assert_eq!(copilot("bash", json!(r#"{"command": "terraform destroy"}"#)), "deny");
    assert_eq!(
        copilot("apply_patch", json!("*** Begin Patch\n*** Add File: .bashrc\n+x\n")),
        "deny"
    );
    assert_eq!(copilot("create", json!({ "path": "a", "file_text": "" })), Value::Null);
    let mut as_guest = scratch.command(BINARY);
    as_guest.args(["hook", "claude", "--sandbox"]).env("COPILOT_CLI", "1");
    let input = json!({ "path": "migrations/1.sql", "old_str": "a", "new_str": "b" });
    let event = json!({ "hook_event_name": "PreToolUse", "timestamp": "", "tool_name": "Edit", "tool_input": input });
    assert!(
        feed(&mut as_guest, event.to_string()).stdout.contains(r#""permissionDecision":"ask""#)
    );
    let opencode = |tool, input| {
        reply(&scratch, ("opencode", json!({ "cwd": cwd, "tool_name": tool, "tool_input": input })))
    };
    assert!(opencode("bash", json!({ "command": "npm publish" }))["error"].is_string());
    assert!(
        opencode("edit", json!({ "filePath": "a", "newString": "DO NOT SHIP" }))["error"]
            .is_string()
    );
    assert_eq!(opencode("bash", json!({ "command": "touch a" })), Value::Null);
}

#[test]
fn an_ask_does_not_lift_a_denial_of_geminis() {
    let scratch = scratch();
    scratch.write("home/.gemini/policies/a.toml", "[[rule]]\ntoolName = 'run_shell_command'\ncommandRegex = 'npm pub'\ndecision = 'deny'\npriority = 1");
    let event = event(
        &scratch,
        "gemini BeforeTool",
        "run_shell_command",
        json!({ "command": "npm publish" }),
    );
    assert_eq!(answer(&scratch, event), "deny");
}

#[test]
fn every_answer_is_in_the_log() {
    let scratch = scratch();
    for command in ["ls", "touch a", "npm publish", "terraform destroy --password=hunter2hunter2"] {
        reply(
            &scratch,
            event(&scratch, "claude PreToolUse", "Bash", json!({ "command": command })),
        );
    }
    let log = scratch.succeed(&["log", "--json"]);
    let answers: Vec<_> =
        log.lines().map(|line| line.parse::<Value>().unwrap()["answer"].clone()).collect();
    assert_eq!(answers, ["allow", "abstain", "ask", "deny"]);
    assert!(!log.contains("hunter2") && scratch.succeed(&["log"]).contains("claude hook"), "{log}");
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
