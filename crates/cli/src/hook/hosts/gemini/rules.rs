//! The rules for shell commands that Gemini CLI's user or administrator has written.
//!
//! The rule with the highest priority decides. A restriction that can't be told to apply is taken
//! to, and a permission is not.

use std::path::{Path, PathBuf};

use anyhow::Context;
use regex::Regex;
use serde::Deserialize;
use serde_json::Value;
use shellvet_host::setup::read_text;
use shellvet_policy::config::OneOrMany;

use crate::hook::own_rules::{files_in, read_json, starts_with_words, strings};
use crate::hook::process::Process;
use crate::options::path_in;

pub const COMPANION: &str = "policies/shellvet.toml";
const SYSTEM_FOLDER: &str = if cfg!(target_os = "macos") {
    "/Library/Application Support/GeminiCli"
} else {
    "/etc/gemini-cli"
};
/// What an administrator's rule adds to its priority.
const ADMIN_TIER: u32 = 1000;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Rule {
    tool_name: OneOrMany,
    command_prefix: OneOrMany,
    command_regex: Option<String>,
    args_pattern: Option<String>,
    decision: String,
    priority: u32,
    mcp_name: Option<String>,
    modes: Option<Vec<String>>,
    subagent: Option<String>,
    interactive: Option<bool>,
}

#[derive(Deserialize)]
struct File {
    #[serde(default)]
    rule: Vec<Rule>,
}

pub fn read(own_folder: Option<PathBuf>, workspace: &Path) -> anyhow::Result<Vec<Rule>> {
    let (system, mut rules) = (Path::new(SYSTEM_FOLDER), Vec::new());
    let mut sources = vec![(system.join("policies"), ADMIN_TIER)];
    sources.extend(own_folder.iter().map(|folder| (folder.join("policies"), 0)));
    let settings = [
        own_folder.map(|folder| folder.join("settings.json")),
        Some(workspace.join(".gemini/settings.json")),
        path_in("GEMINI_CLI_SYSTEM_SETTINGS_PATH").or(Some(system.join("settings.json"))),
    ];
    let process = Process::of_host("gemini");
    for (flag, tier) in [("--policy", 0), ("--admin-policy", ADMIN_TIER)] {
        sources.extend(process.iter().flat_map(|it| it.values(flag)).map(|it| (it.into(), tier)));
    }
    for path in settings.iter().flatten() {
        let settings = read_json(path)?;
        for (key, tier) in [("policyPaths", 0), ("adminPolicyPaths", ADMIN_TIER)] {
            sources.extend(strings(&settings[key]).map(|path| (path.into(), tier)));
        }
        rules.extend(from_settings(&settings["tools"]));
    }
    for (source, tier) in sources {
        let files = if source.is_file() { vec![source] } else { files_in(&source, "toml") };
        for path in files.iter().filter(|path| !path.ends_with(COMPANION)) {
            let parse = || anyhow::Ok(toml_edit::de::from_str::<File>(&read_text(path)?)?);
            let file = parse().with_context(|| format!("can't read {}", path.display()))?;
            rules.extend(
                file.rule
                    .into_iter()
                    .map(|it| Rule { priority: it.priority.saturating_add(tier), ..it }),
            );
        }
    }
    rules.retain(Rule::may_apply);
    Ok(rules)
}

/// Lists of entries such as `run_shell_command(git)`, with the priorities that Gemini CLI gives them.
fn from_settings(tools: &Value) -> Vec<Rule> {
    let lists = [
        ("exclude", "deny", 400),
        ("confirmationRequired", "ask_user", 350),
        ("allowed", "allow", 300),
        ("core", "allow", 250),
    ];
    let rule = |entry: &str, decision: &str, priority| {
        let (tool, prefix) = entry.trim_end_matches(')').split_once('(').unwrap_or((entry, ""));
        let tool = if tool == "ShellTool" { "run_shell_command" } else { tool };
        Rule {
            tool_name: OneOrMany::One(tool.into()),
            command_prefix: OneOrMany::Many(
                (!prefix.is_empty()).then(|| prefix.into()).into_iter().collect(),
            ),
            decision: decision.into(),
            priority,
            ..Rule::default()
        }
    };
    let listed = lists.into_iter().flat_map(|(key, decision, priority)| {
        strings(&tools[key]).map(move |entry| rule(entry, decision, priority))
    });
    listed.chain(tools["core"].is_array().then(|| rule("*", "deny", 240))).collect()
}

/// What the rules say about one command.
pub fn decision<'r>(rules: &'r [Rule], command: &str) -> Option<&'r str> {
    let matching = rules.iter().filter(|rule| rule.matches(command));
    let strictness = |rule: &Rule| (rule.decision == "deny", rule.decision != "allow");
    matching.max_by_key(|rule| (rule.priority, strictness(rule))).map(|rule| &*rule.decision)
}

/// Whether a rule about particular commands matches `command`.
pub fn names(rules: &[Rule], command: &str) -> bool {
    rules.iter().any(|rule| rule.is_particular() && rule.matches(command))
}

impl Rule {
    fn may_apply(&self) -> bool {
        let tools = self.tool_name.as_slice();
        let is_for_shell =
            tools.is_empty() || tools.iter().any(|it| matches!(&**it, "run_shell_command" | "*"));
        // A hook isn't told the mode. Most work is done in the default one.
        let has_mode = |wanted: fn(&str) -> bool| {
            self.modes.as_ref().is_none_or(|all| all.iter().any(|it| wanted(it)))
        };
        let applies = match &*self.decision {
            "allow" => {
                has_mode(|mode| mode == "default")
                    && self.subagent.is_none()
                    && self.interactive != Some(false)
            }
            _ => has_mode(|mode| mode != "plan"),
        };
        is_for_shell && self.mcp_name.is_none() && applies
    }

    fn is_particular(&self) -> bool {
        !self.command_prefix.is_empty()
            || self.command_regex.is_some()
            || self.args_pattern.is_some()
    }

    fn matches(&self, command: &str) -> bool {
        if !self.command_prefix.is_empty() {
            return self.command_prefix.as_slice().iter().any(|it| starts_with_words(command, it));
        }
        let by_command =
            self.command_regex.as_ref().map(|it| format!(r#"\x00"command":"(?:{it})"#));
        let Some(pattern) = by_command.or(self.args_pattern.clone()) else { return true };
        // Its patterns see the arguments as JSON, with a NUL around each field.
        let arguments = format!("{{\0\"command\":{}\0}}", Value::from(command));
        Regex::new(&pattern).map_or(self.decision != "allow", |regex| regex.is_match(&arguments))
    }
}
