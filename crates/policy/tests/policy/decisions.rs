//! What a decision says besides its verdict.

use serde_json::json;
use shellvet_policy::Mode::{Workspace, Yolo};
use shellvet_policy::{Call, Context, Policy, Verdict};

use crate::{context, decide};

#[test]
fn the_shape_of_a_decision() {
    assert_eq!(
        serde_json::to_value(decide(&Policy::default(), Workspace, "git push")).unwrap(),
        json!({
            "verdict": "ask",
            "effects": ["write", "network"],
            "summary": "Pushes commits to a remote.",
            "findings": [{ "rule": "mode/network", "effect": "network", "source": "mode", "verdict": "ask", "message": "talks to another host", "span": [0, 8] }],
            "commands": [{ "argv": ["git", "push"], "span": [0, 8] }],
            "grant": { "write": true, "hosts": ["*"] },
            "writes": ["/app"],
            "alwaysAllow": [{ "behavior": "allow", "tool": "runCommand", "content": "git push$" }],
        })
    );
}

#[test]
fn commands_hold_the_words_that_bash_would_pass() {
    for (command, wanted) in [
        (r#"a 'b c' "d\"e" f\ g $'h\x21\n' """#, json!([["a", "b c", "d\"e", "f g", "h!\n", ""]])),
        ("a {b,c}d {1..3} {x}", json!([["a", "bd", "cd", "1", "2", "3", "{x}"]])),
        (
            "a ~/e ~ '~' f=~/g",
            json!([["a", "/home/agent/e", "/home/agent", "~", "f=/home/agent/g"]]),
        ),
        ("x='b c'; a $x \"$x\" ${x% *} $y *.rs", json!([["a", "b", "c", "b c", "b", null, null]])),
        ("ec\\\nho a\rb > out c", json!([["echo", "a\rb", "c"]])),
        ("a\n\\b", json!([["a"], ["b"]])),
        ("for f in b c; do a $f; done", json!([["a", "b"], ["a", "c"]])),
        ("a $(b `c`)", json!([["c"], ["b", null], ["a", null]])),
        (
            "time nice -n 1 sh -c 'a \"$1\"' _ b",
            json!([
                ["nice", "-n", "1", "sh", "-c", "a \"$1\"", "_", "b"],
                ["sh", "-c", "a \"$1\"", "_", "b"],
                ["a", "b"]
            ]),
        ),
        ("a <<A <<B; b\n$(c)\nA\n  `d`\nB", json!([["c"], ["d"], ["a"], ["b"]])),
    ] {
        let argvs: Vec<_> = decide(&Policy::default(), Yolo, command)
            .commands
            .into_iter()
            .map(|command| command.argv)
            .collect();
        assert_eq!(json!(argvs), wanted, "{command}");
    }
}

#[test]
fn a_finding_marks_the_words_that_it_is_about() {
    for (command, marked) in [
        ("git -C app push --force origin main", "--force"),
        ("echo é && cat ~/.ssh/id_rsa", "~/.ssh/id_rsa"),
        ("bash -c 'ls; sudo id'", "sudo"),
        ("bash <<EOF\nls\nsudo id\nEOF", "sudo"),
        ("echo `sudo id`", "sudo"),
        ("sort --made-up a", "--made-up"),
        ("echo \"open", "\"open"),
    ] {
        let [start, end] = decide(&Policy::default(), Workspace, command).findings[0].span;
        assert_eq!(&command[start..end], marked, "{command}");
    }
}

#[test]
fn without_a_workspace_only_relative_paths_are_inside() {
    let context = Context { mode: Some(Workspace), ..Context::default() };
    let verdict =
        |command| Policy::default().check(&Call::command(command), &context).unwrap().verdict;
    assert_eq!(
        ["touch src/a", "touch ../a", "touch /workspace$$/a", "cat ~/.ssh/id_rsa"].map(verdict),
        [Verdict::Allow, Verdict::Ask, Verdict::Ask, Verdict::Deny]
    );
}

#[test]
fn a_fingerprint_ignores_spelling_but_not_meaning() {
    let print = |command| Policy::default().fingerprint(&Call::command(command));
    assert_eq!(print("git push origin"), print(" 'git'  pu\\sh \\\n \"origin\"; # again"));
    assert_eq!(print("rm $a"), print("rm \"${a}\""));
    for (one, other) in [
        ("rm a b", "rm 'a b'"),
        ("rm $a", "rm $b"),
        ("ls > a", "ls > b"),
        ("cat <<<a", "cat <<<b"),
        ("A=1 x", "A=2 x"),
    ] {
        assert_ne!(print(one), print(other));
    }
}

#[test]
fn only_a_plain_command_stands_alone() {
    let is_only = |command| {
        Policy::default().is_only(&Call::command(command), &context(Workspace, true), "git push")
    };
    assert!(Policy::default().is_only(
        &Call::command("deploy now"),
        &context(Workspace, true),
        "deploy"
    ));
    assert!(is_only("git push -u origin 'main'"));
    for command in [
        "git pull",
        "git push; env",
        "git push &",
        "git push 2>&1",
        "A=1 git push",
        "env git push",
        "./git push",
        "git push $(env)",
        "git -c core.sshCommand=x push",
        "git push --receive-pack=x",
    ] {
        assert!(!is_only(command), "{command}");
    }
}

#[test]
fn the_weightiest_finding_comes_first_and_a_limit_blames_no_one_command() {
    let check = |cats| {
        let command = "cat a; ".repeat(cats) + "git push";
        let call = shellvet_policy::Call::command(&command);
        (
            shellvet_policy::Policy::default().check(&call, &Default::default()).unwrap(),
            command.len(),
        )
    };
    assert_eq!(check(40).0.findings[0].rule, "mode/network");
    let (decision, length) = check(60);
    assert_eq!(
        (&*decision.findings[0].rule, decision.findings[0].span),
        ("shell/unreadable", [0, length])
    );
}
