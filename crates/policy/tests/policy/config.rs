//! Policy files, and bad calls.

use shellvet_policy::Mode::{Workspace, Yolo};
use shellvet_policy::Verdict::{Allow, Ask, Deny};
use shellvet_policy::{Call, Config, Context, Policy};

use crate::{context, verdict};

#[test]
fn a_bad_policy_names_the_place() {
    for (toml, wanted) in [
        ("mode = 'auto'\n\nmdoe = 1", "line 3: unknown field `mdoe`"),
        ("[sandbox.network]\nalowedDomains = []", "line 2: unknown field `alowedDomains`"),
        ("[sandbox.network]\nallowedDomains = ['https://example.com']", "is not a host"),
        ("mode = 'fast'", "line 1: unknown variant `fast`"),
        ("[[rules]]\ncontent = 'x'", "missing field `behavior`"),
        (
            "rules = [{ behavior = 'deny' }, { behavior = 'deny', content = '(' }]",
            "rules[1].content: found open group",
        ),
        (
            "rules = [{ behavior = 'deny', command = 'a | b' }]",
            "rules[0].command: a pattern describes one simple command",
        ),
        (
            "rules = [{ behavior = 'deny', command = 'a b', matches = ['a c'] }]",
            "rules[0].matches: the rule doesn't match \"a c\"",
        ),
        (
            "rules = [{ behavior = 'allow', command = 'a', ignores = ['a c'] }]",
            "rules[0].ignores: the rule matches \"a c\"",
        ),
        ("rules = [{ behavior = 'allow', writes = 'a' }]", "rules[0].behavior"),
        (
            "overrides = { 'delete/typo' = 'off' }",
            "overrides.\"delete/typo\": there is no built-in rule",
        ),
        ("tools = { writeFile = 'read' }", "tools.writeFile"),
        ("[programs.a]\nflags = '-v'", "programs.a: it needs an effect"),
        (
            "[programs.a]\neffect = 'read'\nprints = ['numbr']",
            "programs.a: unknown variant `numbr`",
        ),
        ("[programs.a]\neffect = 'raed'", "line 2: unknown effect \"raed\""),
        ("[programs.a]\neffect = 'read'\nflags = 'v'", "programs.a: v is not a flag form"),
        (
            "[programs.a]\neffect = 'read'\nexamples.read = ['a -x']",
            "programs.a.examples.read: \"a -x\" has the effects: execute",
        ),
    ] {
        let error = Config::from_toml(toml).and_then(Policy::new).unwrap_err().to_string();
        assert!(error.contains(wanted), "{toml}: {error}");
    }
    let error =
        Config::from_json(r#"{"rules": [{"behavior": "deny", "contnet": "x"}]}"#).unwrap_err();
    assert!(error.to_string().starts_with("rules[0].contnet: unknown field"), "{error}");
}

#[test]
fn toml_and_json_read_alike_as_people_save_them() {
    let toml = "mode = \"auto\"\n\n[[rules]]\nbehavior = \"deny\"\ncontent = \"größe\"\n";
    let json = "{\n\"mode\": \"auto\",\n\"rules\": [{\"behavior\": \"deny\", \"content\": \"größe\", \"path\": null}]\n}\n";
    let clean = Config::from_toml(toml).unwrap();
    let saved = |text: &str| format!("\u{feff}\r\n{}\r\n", text.replace('\n', "\r\n"));
    for config in
        [Config::from_json(json), Config::from_json(&saved(json)), Config::from_toml(&saved(toml))]
    {
        assert_eq!(config.unwrap(), clean);
    }
    assert_eq!(verdict(&Policy::new(clean).unwrap(), Yolo, "echo GRÖßE"), Deny);
}

#[test]
fn a_workspace_policy_can_tighten() {
    let user = Config::from_toml("overrides = { 'work/discard' = 'off' }").unwrap();
    let tightened =
        |toml| Policy::new(user.clone().tightened_by(Config::from_toml(toml).unwrap())).unwrap();
    assert_eq!(verdict(&tightened(""), Workspace, "git reset --hard"), Allow);
    assert_eq!(
        verdict(
            &tightened("overrides = { 'work/discard' = 'ask' }"),
            Workspace,
            "git reset --hard"
        ),
        Ask
    );
    assert_eq!(
        verdict(&tightened("rules = [{ behavior = 'deny', command = 'ls' }]"), Yolo, "ls"),
        Deny
    );
    assert_eq!(verdict(&tightened("mode = 'plan'"), Yolo, "touch a"), Deny);
    assert_eq!(verdict(&tightened("sandbox.filesystem.denyWrite = ['a']"), Yolo, "touch a"), Deny);
}

#[test]
fn a_bad_call_or_context_is_an_error() {
    let check = |json: &str| {
        let call: Call = serde_json::from_str(json).map_err(|error| error.to_string())?;
        Policy::default().check(&call, &context(Yolo, false)).map_err(|error| error.to_string())
    };
    for (json, wanted) in [
        (r#"{"command": "ls", "mode": "yolo"}"#, "unknown field `mode`"),
        ("{}", "call.command is missing"),
        (r#"{"tool": "Bash", "command": "ls"}"#, "call.command is a field of runCommand"),
        (r#"{"tool": "readFile"}"#, "call.path is missing"),
        (
            r#"{"tool": "readFile", "path": "a", "content": ""}"#,
            "call.content is a field of writeFile",
        ),
        (r#"{"command": "ls", "hosts": ["https://example.com/"]}"#, "call.hosts"),
    ] {
        assert!(check(json).unwrap_err().contains(wanted), "{json}");
    }
    let relative = Context { workspace: Some("app".to_owned()), ..Context::default() };
    assert!(
        Policy::default()
            .check(&Call::command("ls"), &relative)
            .unwrap_err()
            .to_string()
            .contains("context.workspace")
    );
}

#[test]
fn output_is_known_by_the_spec_and_not_by_the_name() {
    let spec = "effect = 'read'\nflags = '-l -v'\nargs = 'read...'";
    let own = crate::policy(&format!(
        "[programs.count]\n{spec}\nprints = ['number -l [WORD]']\n[programs.wc]\n{spec}"
    ));
    for (program, wanted) in [
        ("count -l", Allow),
        ("count -l a", Allow),
        ("count a", Ask),
        ("count -lv a", Ask),
        ("count -l a b", Ask),
        ("wc -l", Ask),
    ] {
        let command = format!("sed -n \"$({program})p\" a");
        assert_eq!(verdict(&own, shellvet_policy::Mode::Auto, &command), wanted, "{program}");
    }
}
