//! `hook --sandbox`, with these tests in the place of the agent.

use std::os::unix::fs::PermissionsExt;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::*;

/// It ends its sessions when it is dropped.
struct Agent(Scratch);

impl Drop for Agent {
    fn drop(&mut self) {
        self.0.run(&["stop", "--all"]);
    }
}

impl Agent {
    fn new() -> Self {
        let scratch = Scratch::new();
        scratch.write(POLICY, "[[rules]]\nbehavior = 'ask'\ncommand = 'touch asked'");
        Self(scratch)
    }

    fn command(&self, program: &str) -> Command {
        let mut command = self.0.command(program);
        command.env("PATH", std::env::var_os("PATH").unwrap());
        command
    }

    fn shellvet(&self, args: &[&str]) -> Output {
        feed(self.command(BINARY).args(args), "")
    }

    /// `more` has the event's other fields.
    fn hook(&self, host: &str, name: &str, tool: &str, input: Value, more: Value) -> Value {
        let cwd = self.0.path("app");
        let mut event = json!({ "session_id": "one", "cwd": cwd, "hook_event_name": name, "tool_name": tool, "tool_input": input });
        event.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        let output =
            feed(self.command(BINARY).args(["hook", host, "--sandbox"]), event.to_string());
        assert_eq!((output.status, &*output.stderr), (0, ""), "{event}");
        output.stdout.parse().unwrap_or_default()
    }

    /// The answer, and the rewritten command or else the reason.
    fn decide(&self, host: &str, command: &str, more: Value) -> (String, String) {
        let reply = self.hook(host, "PreToolUse", "Bash", json!({ "command": command }), more);
        let reply = &reply["hookSpecificOutput"];
        let text = reply["updatedInput"]["command"]
            .as_str()
            .or(reply["permissionDecisionReason"].as_str());
        (reply["permissionDecision"].as_str().unwrap().into(), text.unwrap().into())
    }

    fn shell(&self, text: &str) -> Output {
        feed(self.command("bash").args(["-c", text]), "")
    }

    fn run(&self, command: &str) -> Output {
        let (answer, text) = self.decide("claude", command, json!({}));
        assert_eq!(answer, "allow", "{text}");
        self.shell(&text)
    }

    fn has(&self, name: &str) -> bool {
        self.0.path(name).exists()
    }
}

fn approval_id(reason: &str) -> &str {
    &reason.split_once("`shellvet approve ").unwrap().1[..8]
}

#[test]
fn output_and_status_are_the_commands_own() {
    let output = Agent::new().run("printf 'é\\n\\0'; echo oops >&2; exit 7");
    assert_eq!((output.status, &*output.stdout, &*output.stderr), (7, "é\n\0", "oops\n"));
}

#[test]
fn the_hosts_shell_never_runs_the_models_text() {
    let agent = Agent::new();
    let mark = format!("touch {}", agent.0.path("home/escaped").display());
    agent.0.write("app/mark.sh", mark);
    for command in [
        "sh mark.sh",
        "}; sh mark.sh; {",
        "'; sh mark.sh; '",
        "\"$(sh mark.sh)\"",
        "\\\nsh mark.sh",
        "fi\r\nsh mark.sh &",
    ] {
        for host in ["claude", "codex"] {
            for shell in ["bash", "sh"] {
                let (answer, text) = agent.decide(host, command, json!({}));
                assert_ne!(answer, "deny", "{text}");
                feed(agent.command(shell).args(["-c", &text]), "");
                assert!(!agent.has("home/escaped"), "{text}");
            }
        }
    }
}

#[test]
fn nobody_is_asked_about_what_an_approval_would_not_change() {
    let agent = Agent::new();
    agent.0.write("other/a", "");
    agent.0.write("app/.env", "A=1");
    assert_eq!(agent.decide("claude", "touch ../other/a", json!({})).0, "deny");
    assert_eq!(agent.run("echo A=2 > .env").status, 126);
    assert_eq!(agent.0.read("app/.env"), "A=1");

    let (answer, text) = agent.decide("claude", "echo A=1 > .env.local", json!({}));
    assert_eq!((&*answer, agent.shell(&text).status), ("ask", 0));
    assert_eq!(agent.run("echo B=2 >> .env.local").status, 0);
}

#[test]
fn an_approved_call_runs_once_and_as_it_was_decided() {
    let agent = Agent::new();
    let (answer, text) = agent.decide("claude", "touch asked", json!({}));
    assert_eq!(answer, "ask");
    // The model has seen the text, and sends it as a command of its own.
    let (_, replayed) = agent.decide("claude", &text.replace("touch asked", ""), json!({}));
    assert_ne!(agent.shell(&replayed).status, 0);
    assert!(!agent.has("app/asked"));

    assert_eq!(agent.shell(&text.replace("touch asked", "touch edited")).status, 0);
    assert!(agent.has("app/asked") && !agent.has("app/edited"));
    let again = agent.shell(&text);
    assert!(again.status == 126 && again.stderr.contains("used up"), "{}", again.stderr);

    for path in ["home/.local/state/shellvet/calls/1.ticket", POLICY] {
        let input = json!({ "file_path": agent.0.path(path), "content": "" });
        let reply = agent.hook("claude", "PreToolUse", "Write", input, json!({}));
        assert_eq!(reply["hookSpecificOutput"]["permissionDecision"], "deny", "{path}");
    }
}

#[test]
fn a_call_that_the_policy_has_since_come_to_ask_about_does_not_run() {
    let agent = Agent::new();
    let (_, text) = agent.decide("claude", "touch later", json!({}));
    agent.0.write(POLICY, "[[rules]]\nbehavior = 'ask'\ncommand = 'touch'");
    assert_eq!(agent.shell(&text).status, 126);
    assert!(!agent.has("app/later"));
}

#[test]
fn where_nobody_can_be_asked_a_person_approves_one_call_ahead() {
    let agent = Agent::new();
    let attempt =
        |command| agent.decide("codex", command, json!({ "permission_mode": "bypassPermissions" }));
    let (answer, reason) = attempt("touch asked");
    assert_eq!(answer, "deny");
    let id = approval_id(&reason);
    assert_eq!(agent.shellvet(&["approve", id]).status, 2);
    assert_eq!(attempt("touch asked").0, "deny");
    assert!(agent.shellvet(&["approve", id, "--yes"]).stdout.contains("touch asked"));
    assert_eq!(attempt("touch asked more").0, "deny");
    assert_eq!(agent.shell(&attempt("touch asked").1).status, 0);
    assert!(agent.has("app/asked"));
    assert_eq!(attempt("touch asked").0, "deny");
}

#[test]
fn an_approval_is_logged_without_the_secrets_that_the_policy_names() {
    let agent = Agent::new();
    agent.0.write(POLICY, "[programs.report]\neffect = 'network'\nflags = '-k='\nsecrets = '-k='");
    let (_, reason) =
        agent.decide("claude", "report -k plain", json!({ "permission_mode": "dontAsk" }));
    assert_eq!(agent.shellvet(&["approve", approval_id(&reason), "--yes"]).status, 0);
    let log = agent.0.read("home/.local/state/shellvet/audit.jsonl");
    assert!(log.contains("approval") && !log.contains("plain"), "{log}");
}

#[test]
fn a_call_whose_prompt_never_came_does_not_run() {
    let agent = Agent::new();
    let (_, text) = agent.decide("codex", "touch asked", json!({}));
    assert_eq!(agent.shell(&text.replace("--ask ", "")).status, 126);
    let output = agent.shell(&text);
    assert!(
        output.stderr.contains("shellvet approve") && !agent.has("app/asked"),
        "{}",
        output.stderr
    );
}

#[test]
fn cursor_prompts_at_its_second_event() {
    let agent = Agent::new();
    let rewrite = |command| {
        agent.hook(
            "cursor",
            "preToolUse",
            "Shell",
            json!({ "command": command, "cwd": "" }),
            json!({}),
        )
    };
    let before_shell = |text: &Value| {
        agent.hook("cursor", "beforeShellExecution", "", json!({}), json!({ "command": text }))["permission"].clone()
    };
    assert_eq!(before_shell(&rewrite("touch a")["updated_input"]["command"]), "allow");
    assert_eq!(before_shell(&json!("touch a")), "deny");
    let text = &rewrite("touch asked")["updated_input"]["command"];
    assert_eq!(before_shell(text), "ask");
    assert!(agent.shell(text.as_str().unwrap()).status == 0 && agent.has("app/asked"));
    agent.0.write("app/.cursor/cli.json", r#"{"permissions": {"deny": ["Shell(mkdir)"]}}"#);
    assert_eq!(rewrite("true && mkdir b")["permission"], "deny");
}

#[test]
fn claudes_rule_about_a_whole_compound_command_holds() {
    let agent = Agent::new();
    let permissions = json!({ "deny": ["Bash(ls && pwd)"], "ask": ["Bash(ls | wc)"] });
    agent.0.write(
        "app/.claude/settings.local.json",
        json!({ "permissions": permissions }).to_string(),
    );
    let answers =
        ["ls && pwd", "ls | wc", "ls; pwd"].map(|it| agent.decide("claude", it, json!({})).0);
    assert_eq!(answers, ["deny", "ask", "allow"]);
}

#[test]
fn inside_the_hosts_own_sandbox_it_says_what_to_change() {
    let agent = Agent::new();
    let (_, text) = agent.decide("claude", "true", json!({}));
    let read_only = ["--ro-bind", "/", "/", "sh", "-c", &text];
    let output = feed(agent.command("bwrap").args(read_only), "");
    assert!(
        output.status == 126 && output.stderr.contains("turn that one off"),
        "{}",
        output.stderr
    );
}

#[test]
fn geminis_rules_hold_by_their_priority() {
    let agent = Agent::new();
    let rule = |condition, decision, priority| {
        format!(
            "[[rule]]\ntoolName = 'run_shell_command'\n{condition}\ndecision = '{decision}'\npriority = {priority}\n"
        )
    };
    let rules = [
        rule("", "deny", 1),
        rule("commandPrefix = ['git', 'ls']", "allow", 2),
        rule("commandRegex = 'git (commit|tag)'", "ask_user", 3),
    ];
    agent.0.write("home/.gemini/policies/mine.toml", rules.concat());
    agent.0.write(
        "app/.gemini/settings.json",
        r#"{"tools": {"exclude": ["run_shell_command(git add)"]}}"#,
    );
    for (command, expected) in [
        ("ls && git status", "allow"),
        ("ls; git tag a", "ask"),
        ("ls | wc", "deny"),
        ("lsof", "deny"),
        ("git add .", "deny"),
    ] {
        let reply = agent.hook(
            "gemini",
            "BeforeTool",
            "run_shell_command",
            json!({ "command": command }),
            json!({}),
        );
        assert_eq!(reply["decision"], expected, "{command}");
    }
}

#[test]
fn a_blocked_script_is_told_how_to_ask_for_a_path() {
    let agent = Agent::new();
    agent.0.write("app/setup.sh", "mkdir -p .vscode && echo {} > .vscode/tasks.json");
    let blocked = agent.run("sh setup.sh").stderr;
    let wish =
        blocked.split('`').find(|part| part.starts_with("# shellvet: path")).expect(&blocked);
    let (answer, text) = agent.decide("claude", &format!("{wish}\nsh setup.sh"), json!({}));
    assert_eq!((&*answer, agent.shell(&text).status), ("ask", 0));
    assert!(agent.has("app/.vscode/tasks.json"));
}

#[test]
fn the_hosts_own_edits_can_be_undone() {
    let agent = Agent::new();
    let edit = |name: &str, change: &dyn Fn(PathBuf)| {
        let input = json!({ "file_path": name, "content": "" });
        let reply = agent.hook("claude", "PreToolUse", "Write", input.clone(), json!({}));
        assert_eq!(reply["hookSpecificOutput"]["permissionDecision"], "allow");
        change(agent.0.path("app").join(name));
        assert_eq!(agent.hook("claude", "PostToolUse", "Write", input, json!({})), Value::Null);
    };
    agent.0.write("app/a", "first");
    fs::set_permissions(agent.0.path("app/a"), fs::Permissions::from_mode(0o751)).unwrap();
    edit("a", &|path| fs::write(path, "other").unwrap());
    agent.run("echo more >> a");
    edit("a", &|path| {
        agent.0.write("app/draft", "replaced");
        fs::rename(agent.0.path("app/draft"), path).unwrap();
    });
    edit("a", &|_| ());
    edit("new/deep/b", &|_| agent.0.write("app/new/deep/b", "new"));
    edit("a", &|path| fs::remove_file(path).unwrap());
    assert!(agent.shellvet(&["history"]).stdout.contains("writeFile new/deep/b"));

    for expected in ["replaced", "replaced", "othermore\n", "other", "first"] {
        let undo = agent.shellvet(&["undo"]);
        assert_eq!((undo.status, &*agent.0.read("app/a")), (0, expected), "{}", undo.stderr);
    }
    assert!(!agent.has("app/new"));
    assert_eq!(fs::metadata(agent.0.path("app/a")).unwrap().permissions().mode() & 0o777, 0o751);
    assert_eq!((agent.shellvet(&["redo"]).status, &*agent.0.read("app/a")), (0, "other"));
}

#[test]
fn a_killed_call_takes_its_command_with_it() {
    let agent = Agent::new();
    let (_, text) = agent.decide("codex", "touch began; sleep 600", json!({}));
    let mut call = agent.command("bash").args(["-c", &format!("exec {text}")]).spawn().unwrap();
    let wait_for = |is_done: &dyn Fn() -> bool| {
        let deadline = Instant::now() + Duration::from_secs(60);
        while !is_done() {
            assert!(Instant::now() < deadline);
            std::thread::sleep(Duration::from_millis(20));
        }
    };
    wait_for(&|| agent.has("app/began"));
    call.kill().and_then(|()| call.wait()).unwrap();
    wait_for(&|| agent.shellvet(&["log"]).stdout.contains("stopped after"));
}

#[test]
fn in_plan_mode_reads_run_and_nothing_changes() {
    let agent = Agent::new();
    let plan = |command| agent.decide("claude", command, json!({ "permission_mode": "plan" }));
    let (answer, text) = plan("ls");
    assert_eq!((&*answer, &*agent.shell(&text).stdout), ("allow", "src\n"));
    assert_eq!(plan("touch a").0, "deny");
}

#[test]
fn without_a_sandbox_nothing_runs_and_the_way_out_is_named() {
    let agent = Agent::new();
    agent.0.write(POLICY, "sandbox.backend = 'bubblewrap'");
    let (_, text) = agent.decide("claude", "touch a", json!({}));
    let output = feed(agent.0.command("/bin/sh").args(["-c", &text]).env("PATH", "/nowhere"), "");
    assert!(output.status == 125 && output.stderr.contains("--no-sandbox"), "{}", output.stderr);
    assert!(!agent.has("app/a"));
    let init = feed(agent.0.command(BINARY).args(["init", "claude"]).env("PATH", "/nowhere"), "");
    assert!(
        init.stdout.contains("the policy alone") && init.stdout.contains("bubblewrap"),
        "{}",
        init.stdout
    );
    assert!(!agent.0.read("home/.claude/settings.json").contains("--sandbox"));
}

#[test]
fn init_switches_the_sandbox_on_and_off_and_doctor_tells_which() {
    let agent = Agent::new();
    let doctor = || agent.shellvet(&["doctor"]).stdout;
    let hosts = ["claude", "codex", "copilot", "cursor", "gemini", "opencode"];
    let init = |flags: &[&str]| {
        hosts.map(|host| agent.shellvet(&[&["init", host], flags].concat()).stdout)
    };
    init(&["--no-sandbox"]);
    let alone = agent.0.read("home/.claude/settings.json");
    assert_eq!(doctor().matches("the policy alone").count(), hosts.len());
    assert!(init(&[]).iter().all(|report| report.contains("the policy and the sandbox")));
    assert_eq!(doctor().matches(": with the sandbox (").count(), hosts.len());
    init(&["--no-sandbox"]);
    assert_eq!(agent.0.read("home/.claude/settings.json"), alone);
    init(&[]);
    init(&["--undo"]);
    let left = agent.shell("cd; find . -type f -not -path '*/shellvet/*' -not -path './.npm/*'");
    assert_eq!((left.status, &*left.stdout), (0, ""));
}
