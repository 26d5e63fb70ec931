//! Claude Code's `permissions`. Where a rule can't be matched exactly, a deny or ask is widened
//! and an allow is narrowed.

use std::env;
use std::path::Path;

use anyhow::{Context, ensure};
use regex::escape;
use serde_json::Value;
use shellvet_policy::config::{OneOrMany, RuleConfig};
use shellvet_policy::{RUN_COMMAND, Verdict};

use super::claude_patterns::{command_rule, glob_regex};
use super::{Imported, List, claude_sandbox, other_keys, strings};
use crate::hook::hosts::claude_folder;

/// The fields of a tool's input that a rule can name, as in `Bash(run_in_background:true)`.
const PARAMETERS: &[&str] = &[
    "command",
    "timeout",
    "description",
    "run_in_background",
    "dangerouslyDisableSandbox",
    "allowed_domains",
    "file_path",
    "offset",
    "limit",
    "pages",
    "content",
    "old_string",
    "new_string",
    "replace_all",
];

const READ_TOOLS: &[&str] = &["readFile", "listDirectory"];
const WRITE_TOOLS: &[&str] = &["writeFile", "editFile"];

/// shellvet's name for one of Claude Code's tools.
pub fn tool_name(tool: &str) -> &str {
    match tool {
        "Bash" => RUN_COMMAND,
        "Read" | "Grep" => "readFile",
        "Glob" | "LS" => "listDirectory",
        "Write" => "writeFile",
        "Edit" | "MultiEdit" | "NotebookEdit" => "editFile",
        _ => tool,
    }
}

pub fn convert(settings: &Value, file: &Path, imported: &mut Imported) -> anyhow::Result<()> {
    let permissions = &settings["permissions"];
    ensure!(permissions.is_object() || permissions.is_null(), "permissions is not an object");
    let folder = file.parent().unwrap_or(file);
    let is_users = claude_folder().as_deref() == Some(folder);
    // Paths start from the project of a project's settings, and otherwise from the file's folder.
    let (project, root) = match folder.parent() {
        Some(project) if folder.ends_with(".claude") && !is_users => (project.to_owned(), project),
        _ => (env::current_dir()?, folder),
    };
    let text = |path: &Path| path.to_str().map(str::to_owned).context("a path is not UTF-8");
    let mut converter = Converter {
        project: text(&project)?,
        root: text(root)?,
        home: text(&env::home_dir().context("there is no home folder")?)?,
        is_users,
        imported,
    };
    for behavior in [Verdict::Deny, Verdict::Ask, Verdict::Allow] {
        for source in strings(permissions, &behavior.to_string())? {
            if let Err(why) = converter.convert(behavior, source.trim()) {
                converter.imported.skip(format_args!("{behavior} {source}"), why);
            }
        }
    }
    if !is_users && imported.rules.iter().any(|rule| rule.behavior == Verdict::Allow) {
        imported.differs("the allow rules now hold in every project that uses this policy.");
    }
    for key in other_keys(permissions, &["allow", "ask", "deny"]) {
        let why = match key.as_str() {
            "defaultMode" => "the policy's own mode applies",
            "additionalDirectories" => {
                "list them in sandbox.filesystem.allowWrite if you want them"
            }
            _ => "shellvet has no such setting",
        };
        imported.skip(format_args!("permissions.{key}"), why);
    }
    claude_sandbox::convert(&settings["sandbox"], &text(root)?, imported)
}

struct Converter<'a> {
    /// What an allow rule's `./path` is pinned to.
    project: String,
    /// What `/path` starts from: the project, or the folder of any other settings.
    root: String,
    home: String,
    is_users: bool,
    imported: &'a mut Imported,
}

impl Converter<'_> {
    fn convert(&mut self, behavior: Verdict, source: &str) -> Result<(), &'static str> {
        let (tool, pattern) = match source.split_once('(') {
            Some((tool, rest)) => (tool, rest.strip_suffix(')').ok_or("it has no closing )")?),
            None => (source, "*"),
        };
        let pattern = pattern.replace("\\(", "(").replace("\\)", ")");
        let is_whole_tool = matches!(&*pattern, "*" | "");
        let rule = RuleConfig::new(behavior);
        if let Some((name, value)) = pattern.split_once(':')
            && PARAMETERS.contains(&name.trim())
        {
            // `timeout` and `command` are programs too.
            if !(tool == "Bash" && value == "*" && matches!(name, "timeout" | "command")) {
                return Err("shellvet has no rules about a tool's parameters");
            }
            self.imported.differs(format_args!(
                "{behavior} {source} is taken to mean the program {name}, and not the parameter."
            ));
        }
        if tool == "Write" && !is_whole_tool {
            if behavior == Verdict::Allow {
                return Err(
                    "Claude Code doesn't apply it either; its rules for paths are Read and Edit",
                );
            }
            self.imported.differs(format_args!("{behavior} {source} holds for every change to that path. Claude Code applies only Edit(...)."));
        }
        let (tools, rule): (&[&str], _) = match (tool, tool_name(tool)) {
            (_, RUN_COMMAND) if is_whole_tool => (&[RUN_COMMAND], rule),
            (_, RUN_COMMAND) => (&[RUN_COMMAND], command_rule(rule, &pattern)?),
            ("Read", _) if is_whole_tool && !source.contains("(*") => (READ_TOOLS, rule),
            ("Edit", _) if is_whole_tool && !source.contains("(*") => (WRITE_TOOLS, rule),
            ("Read" | "Edit" | "Write", _) if tool != source => {
                return self.path_rule(rule, source, tool, &pattern);
            }
            ("WebFetch", _) if behavior == Verdict::Deny && pattern.starts_with("domain:") => {
                self.imported.add_entry(List::DENIED_DOMAINS, &pattern["domain:".len()..]);
                self.imported.differs(format_args!("deny {source} closes the host to commands in the sandbox, and not to WebFetch. Keep the rule in Claude Code."));
                return Ok(());
            }
            ("WebFetch", _) if !is_whole_tool => {
                return Err(
                    "shellvet doesn't see WebFetch's domain; sandbox.network.trustedDomains opens one to commands",
                );
            }
            _ if !is_whole_tool => return Err("shellvet sees only the name of this tool"),
            _ if tool.starts_with("mcp__")
                && tool.matches("__").count() == 1
                && !tool.contains('*') =>
            {
                (&[&format!("{tool}__*")], rule)
            }
            _ if behavior == Verdict::Allow
                && tool.contains('*')
                && tool.matches("__").count() < 2 =>
            {
                return Err("a wildcard may allow only the tools of one MCP server");
            }
            ("Grep" | "Glob" | "LS" | "MultiEdit" | "NotebookEdit", _)
                if behavior == Verdict::Allow =>
            {
                return Err("it would allow every file tool of its kind");
            }
            ("Write", _) if behavior == Verdict::Allow => {
                self.imported.differs("allow Write covers any path that no rule protects, also outside the workspace.");
                (&WRITE_TOOLS[..1], rule)
            }
            (_, name) => (&[name], rule),
        };
        self.add(source, tools, &rule);
        Ok(())
    }

    fn add(&mut self, source: &str, tools: &[&str], rule: &RuleConfig) {
        for &tool in tools {
            let tool = rule.command.is_empty().then(|| tool.to_owned());
            let source = format!("{} {source}", rule.behavior);
            self.imported.add_rule(source, RuleConfig { tool, ..rule.clone() });
        }
    }

    /// The pattern is as in .gitignore, after `//` for the root of the disk and `~/` for home.
    fn path_rule(
        &mut self,
        rule: RuleConfig,
        source: &str,
        tool: &str,
        pattern: &str,
    ) -> Result<(), &'static str> {
        if pattern.starts_with('!') {
            return Err("shellvet's rules have no exceptions");
        }
        let anchors = [("//", ""), ("~/", &*self.home), ("/", &*self.root)];
        let anchored =
            anchors.iter().find_map(|(mark, base)| Some((*base, pattern.strip_prefix(mark)?)));
        let relative = pattern.trim_start_matches("./");
        let (list, tools) = match tool {
            "Read" => (List::DENY_READ, READ_TOOLS),
            _ => (List::DENY_WRITE, WRITE_TOOLS),
        };
        let glob = anchored.map_or(relative, |(_, rest)| rest);
        match rule.behavior {
            // These lists bind the sandbox too.
            Verdict::Deny => {
                let entry = match anchored {
                    Some(_) if pattern.starts_with('~') => pattern.to_owned(),
                    Some((base, _)) => format!("{base}/{glob}"),
                    None if glob.contains('/') && !glob.starts_with("**/") => format!("**/{glob}"),
                    None => glob.to_owned(),
                };
                let folder = entry.strip_suffix("/**").filter(|folder| !folder.is_empty());
                self.imported.add_entry(list, folder.unwrap_or(&entry));
            }
            _ if glob.contains(['[', '\\']) => {
                return Err("brackets and escapes in a path are not converted");
            }
            Verdict::Ask => {
                let base = anchored.map_or("*", |(base, _)| base);
                let glob = glob.trim_end_matches("/**").trim_end_matches('/');
                let path = format!("{base}/{}", glob.replace("**/", "*").replace('?', "*"));
                let globs = OneOrMany::Many(vec![path.clone(), path + "/*"]);
                let rule = match tool {
                    "Read" => RuleConfig { reads: globs, ..rule },
                    _ => RuleConfig { writes: globs, ..rule },
                };
                self.imported.add_rule(format_args!("ask {source}"), rule);
            }
            Verdict::Allow => {
                let start = match anchored {
                    Some((base, _)) => format!("{}/", escape(base)),
                    // This meets a path only as it is spelt from the workspace.
                    None if self.is_users && !glob.starts_with(['*', '?', '~', '/']) => {
                        String::new()
                    }
                    None => {
                        let project = &self.project;
                        if self.is_users {
                            self.imported
                                .differs(format_args!("allow {source} holds only in {project}."));
                        }
                        escape(project) + if pattern.contains('/') { "/" } else { "/(.*/)?" }
                    }
                };
                let path = Some(format!("^{start}{}", glob_regex(glob)));
                self.add(source, tools, &RuleConfig { path, ..rule });
            }
        }
        Ok(())
    }
}
