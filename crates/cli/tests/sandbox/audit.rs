//! The audit log tells what happened to each call.

use serde_json::{Value, json};

use crate::scene::{Scene, text};
use crate::serve::Serve;

fn asking(scene: &Scene) -> Serve {
    let mut serve = Serve::start(scene);
    serve.request("setMode", json!({ "mode": "default" }));
    serve.request("setApprover", json!({ "name": "ana" }));
    serve
}

/// The latest entry's outcome and steps, with `#` for each number.
fn latest(serve: &mut Serve) -> String {
    let entry = serve.request("log", json!({ "limit": 1 }))["entries"][0].take();
    let words = [&entry["outcome"]].into_iter().chain(entry["steps"].as_array().unwrap());
    let words = Vec::from_iter(words.map(|it| it.as_str().unwrap())).join(" | ");
    let number = |word: &str| word.starts_with(|c: char| c.is_ascii_digit());
    Vec::from_iter(words.split(' ').map(|word| if number(word) { "#" } else { word })).join(" ")
}

fn preview(serve: &mut Serve, call: &Value) -> Value {
    serve.request("check", json!({ "call": call }));
    let id = serve.send("preview", json!({ "call": call, "requested": true }));
    serve.result(id).0["preview"]["id"].take()
}

fn log(scene: &Scene, flags: &str) -> String {
    scene.host(&format!("shellvet log {flags} 2>&1 || true"))
}

#[test]
fn a_previewed_edit_is_one_entry_with_its_answer() {
    let scene = Scene::new(None);
    let mut serve = asking(&scene);
    let previewed = "previewed on a copy: exit # after # ms";
    let id = preview(&mut serve, &json!({ "command": "touch a" }));
    assert_eq!(latest(&mut serve), format!("previewed | {previewed}"));
    serve.request("apply", json!({ "preview": id, "approved": true }));
    let applied = "approved by ana | applied a preview to # path | created a | checkpoint";
    let entry = latest(&mut serve);
    assert!(entry.starts_with(&format!("applied | {previewed} | {applied}")), "{entry}");

    let call = json!({ "command": "touch b" });
    preview(&mut serve, &call);
    serve.request("reject", json!({ "call": call, "reason": "wrong file" }));
    let rejected = format!("rejected | {previewed} | rejected by ana | not run: wrong file");
    assert_eq!(latest(&mut serve), rejected);

    let id = preview(&mut serve, &json!({ "command": "echo 1 > a" }));
    scene.host("echo 22 > a");
    serve.request("apply", json!({ "preview": id, "approved": true }));
    let entry = latest(&mut serve);
    assert!(entry.starts_with("failed") && entry.contains("a has changed since"), "{entry}");
    assert_eq!(log(&scene, "").matches("\n  $ ").count(), 3);
}

#[test]
fn each_way_to_end_is_on_record() {
    let scene = Scene::new(None);
    let mut serve = asking(&scene);
    serve.run("echo 1 > a; exit 3");
    let entry = latest(&mut serve);
    assert!(entry.starts_with("ran | approved by ana | exit # after # ms | created a"), "{entry}");
    serve.call(json!({ "command": "sleep 999", "timeout": 50 }));
    assert_eq!(latest(&mut serve), "timed-out | approved by ana | timed out after # ms");
    let (job, _) = serve.job("echo up; sleep 999");
    assert_eq!(latest(&mut serve), "started | approved by ana");
    serve.request("stopJob", json!({ "job": job }));
    assert_eq!(latest(&mut serve), "stopped | approved by ana | stopped after # ms");
    serve.run("git push --force");
    let entry = latest(&mut serve);
    assert!(entry.starts_with("denied | not run: overwrites"), "{entry}");
    let id = serve.send("run", json!({ "call": { "command": "ls" } }));
    serve.result(id);
    assert_eq!(latest(&mut serve), "refused | not run: nobody approved it");
}

#[test]
fn rules_are_on_record_and_only_added_ones_can_be_removed() {
    let scene = Scene::new(None);
    scene.policy("[[rules]]\nbehavior = 'deny'\ncommand = 'date'");
    let mut serve = asking(&scene);
    let verdict = |serve: &mut Serve, command| {
        let mut reply = serve.request("check", json!({ "call": { "command": command } }));
        reply["checked"]["decision"]["verdict"].take()
    };
    let rules =
        json!({ "rules": [{ "behavior": "allow", "content": "redis-cli -a hunter2 ping$" }] });
    serve.request("addRules", rules.clone());
    let rule = r#"{"behavior":"allow","content":"redis-cli -a [redacted] ping$"}"#;
    assert_eq!(latest(&mut serve), format!("noted | rule added by ana: {rule}"));
    assert_eq!(verdict(&mut serve, "redis-cli -a hunter2 ping"), "allow");
    serve.request("removeRules", rules);
    assert_eq!(latest(&mut serve), format!("noted | rule removed by ana: {rule}"));
    assert_eq!(verdict(&mut serve, "redis-cli -a hunter2 ping"), "ask");
    let own = json!({ "rules": [{ "behavior": "deny", "command": "date" }] });
    assert_eq!(serve.request("removeRules", own)["error"]["code"], "notFound");
    assert_eq!(verdict(&mut serve, "date"), "deny");
    assert!(!log(&scene, "--json").contains("hunter2"));
}

#[test]
fn the_first_release_s_log_opens_and_can_be_filtered() {
    let scene = Scene::new(None);
    let old = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/first-release/audit.jsonl");
    scene.host(&format!("mkdir -pm 700 ~/.local/state/shellvet; cp {old} ~/.local/state/shellvet/audit-1-0a1b2c.jsonl"));
    scene.run_with(&[], "echo a # b\ntouch c");
    let outcomes = |flags| {
        let all = log(&scene, flags);
        Vec::from_iter(all.lines().filter_map(|it| it.split_once("Z  ")?.1.split(' ').next()))
            .join(" ")
    };
    assert_eq!(
        outcomes("--session 0a1b2c"),
        "noted ran previewed rejected denied noted applied noted"
    );
    assert_eq!(log(&scene, "--json --session 0a1b2c").lines().count(), 14);
    assert_eq!(outcomes("--workspace /app --verdict deny,ask"), "ran previewed denied");
    assert_eq!(
        outcomes("--since 2027-01-01T00:00:05 --until 2027-01-01T00:00:07"),
        "previewed rejected"
    );
    assert_eq!(outcomes("--until 2026-12-31"), "");
    assert_eq!(outcomes("-n 2"), "noted ran");
    assert!(log(&scene, "--since 1h --workspace .").contains("\n  $ echo a # b\n  > touch c\n"));
    assert!(log(&scene, "--since soon").contains("expected an age such as 2h"));
}

#[test]
fn suggestions_are_a_policy_that_stops_the_repeats() {
    let scene = Scene::new(None);
    scene.host("mkdir -p ~/notes ~/.ssh; echo a > ~/notes/todo; echo dummy > ~/.ssh/id_rsa");
    assert!(log(&scene, "--suggest").starts_with("# Nothing to suggest"));
    let mut serve = asking(&scene);
    serve.run("date");
    for _ in 0..2 {
        serve.run("git status");
        serve.run("uname");
        serve.run(&scene.opaque("cat ~/.ssh/id_rsa; echo >> ~/.bashrc; touch a.key"));
        serve.run("cat ~/notes/todo");
    }
    serve.request("reject", json!({ "call": { "command": "uname" } }));
    let suggested = text(&scene.output(&["log", "--suggest"]).stdout);
    for wanted in
        ["[[rules]]  # approved: 2", "\"git status\"", "allowRead", "notes/todo\",  # blocked: 2"]
    {
        assert!(suggested.contains(wanted), "{wanted} in {suggested}");
    }
    let lists = suggested.split_once("[sandbox").unwrap().1;
    assert!(
        !lists.contains(".ssh") && !lists.contains(".bashrc") && !lists.contains("a.key"),
        "{lists}"
    );
    assert!(!suggested.contains("date") && !suggested.contains("uname"), "{suggested}");
    scene.policy(&suggested);
    assert_eq!(scene.run_with(&["--mode", "default"], "cat ~/notes/todo").stdout(), "a\n");
    assert!(log(&scene, "--suggest").starts_with("# Nothing to suggest"));
}
