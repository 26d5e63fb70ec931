//! What a hook and `init --from` read. Each input is tried as an agent's event, a patch, an agent's
//! settings, and a command for the audit log to redact.

#![no_main]

#[path = "../../crates/cli/src"]
#[allow(dead_code, reason = "the target enters below the command line")]
mod cli {
    pub mod options;
    pub mod report;

    pub mod hook {
        pub mod answer;
        pub mod approval;
        pub mod event;
        pub mod host;
        pub mod hosts;
        pub mod installed;
        pub mod own_rules;
        pub mod patch;
        pub mod path_facts;
        pub mod policy_alone;
        pub mod process;
        pub mod shelf;
        pub mod ticket;
    }

    pub mod init {
        pub mod import;
        pub mod json;
    }
}

use std::fs;
use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::{Value, json};
use shellvet_fuzz::{HOME, WORKSPACE, decide, in_linear_time, move_in, put};
use shellvet_host::audit::{self, Audit};
use shellvet_host::setup::{PolicySource, Setup};
use shellvet_policy::{Call, Config, Decision, Mode, Policy};

use self::cli::{hook, init, options, report};
use self::hook::answer::Answer;
use self::hook::event::Event;
use self::hook::{hosts, installed, patch, policy_alone, ticket};

/// Each is another name of the first.
const SETTINGS: [&str; 4] = [
    "app/.claude/settings.json",
    "app/.cursor/cli.json",
    "app/.gemini/settings.json",
    "app/.github/copilot/settings.json",
];
const COMMAND: &str = "git push && curl https://example.com";

static SETUP: LazyLock<Setup> =
    LazyLock::new(|| Setup::load(PolicySource::Inline(Box::default()), &WORKSPACE, None).unwrap());
static DECISION: LazyLock<Decision> = LazyLock::new(|| decide(&SETUP.policy, COMMAND, Mode::Auto));

libfuzzer_sys::fuzz_target!(init: prepare(), |data: &[u8]| {
    in_linear_time(data, |data| {
        let text = String::from_utf8_lossy(data);
        read_patch(&text);
        redact(&text);
    });
    let Ok(text) = str::from_utf8(data) else { return };
    read_settings(text);
    if let Ok(fields) = text.parse() {
        answer(&fields);
    } else if text.starts_with("apply_patch") {
        answer(&json!({ "tool_name": "Bash", "tool_input": { "command": text } }));
    }
});

fn prepare() {
    move_in();
    let [first, others @ ..] = SETTINGS.map(|name| HOME.join(name));
    put(&first, b"");
    for path in others {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::hard_link(&first, path).unwrap();
    }
}

fn read_patch(text: &str) {
    if let Ok(calls) = patch::patch_calls(text) {
        let longer = patch::patch_calls(&format!("{text}\n*** Delete File: last")).unwrap();
        assert_eq!(longer.len(), calls.len() + 1, "a later file was lost");
    }
}

fn redact(text: &str) {
    let logged = Audit::new(&HOME, "", "", &[]).redact(text);
    assert!(!audit::is_whole(&logged) || logged == text, "changed without a mark: {logged}");
    assert_eq!(shlex::split(&ticket::quoted(text)), Some(vec![text.to_owned()]));
}

fn answer(fields: &Value) {
    let mut decided = Vec::new();
    for host in hosts::ALL {
        let (host, mut fields) = (host.guest(fields).unwrap_or(host), fields.clone());
        host.rename_fields(&mut fields);
        let Ok(event) = Event::deserialize(fields) else { continue };
        let Ok(request) = host.request(&event) else { continue };
        host.asking(&event, &request);
        host.reply(&event, Answer::Allow, request.command());
        let denial = host.reply(&event, Answer::Deny("the reason".into()), None);
        assert!(denial.unwrap().to_string().contains("the reason"), "{}", host.name());
        if !decided.contains(&request.calls) {
            let ruling = policy_alone::decide(&SETUP.policy, &SETUP.context, &request);
            assert!(request.is_complete || !ruling.is_ok_and(|it| it.answer == Answer::Allow));
            decided.push(request.calls);
        }
    }
}

fn read_settings(text: &str) {
    let settings = HOME.join(SETTINGS[0]);
    // Gemini CLI has both formats, and an error in one ends the reading.
    let (json, toml) = if text.starts_with("[[r") { ("{}", text) } else { (text, "") };
    put(&settings, json.as_bytes());
    put(&HOME.join(".gemini/policies/a.toml"), toml.as_bytes());
    let event = Event::deserialize(json!({ "cwd": *WORKSPACE })).unwrap();
    let request = event.request(Call::command(COMMAND));
    // Codex's rules are read by Codex.
    for host in hosts::ALL.into_iter().filter(|host| host.name() != "codex") {
        let own = host.own_rules(&request, &DECISION);
        assert!(!matches!(own, Ok(Some(Answer::Allow))), "{}", host.name());
    }
    installed::find(hosts::ALL[0], &WORKSPACE);
    if let Ok(imported) = init::import::read(&settings) {
        let mut sandbox = json!({});
        imported.lists.iter().for_each(|(list, entries)| sandbox[list.0][list.1] = json!(entries));
        let config = json!({ "rules": imported.rules, "sandbox": sandbox }).to_string();
        Config::from_json(&config).and_then(Policy::new).expect("what is imported is a policy");
    }
}
