//! `shellvet rules`.

use std::fmt::Write as _;
use std::process::ExitCode;

use anyhow::Context as _;
use shellvet_policy::config::{Override, RuleConfig};
use shellvet_policy::{Config, built_in_programs, built_in_rules};

use crate::options::PolicyOptions;
use crate::report::visible;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    options: PolicyOptions,
    /// Print the rules as JSON
    #[arg(long, conflicts_with = "markdown")]
    json: bool,
    /// Print the reference page of the built-in rules
    #[arg(long, conflicts_with = "topic")]
    markdown: bool,
    /// A rule's id to explain it, `test` to run the policy's examples, or `programs` to list the known programs
    #[arg(value_name = "ID|test|programs")]
    topic: Option<String>,
    /// The rule's id, after `explain`
    #[arg(hide = true)]
    id: Option<String>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    // Loading a policy runs its examples, and fails if one does.
    let setup = args.options.load()?;
    let config = setup.policy.config();
    let mut rules = rules_in_force(config);
    let text = match args.id.as_deref().or(args.topic.as_deref()) {
        _ if args.markdown => reference(),
        Some("test") => {
            let of_rules: usize =
                config.rules.iter().map(|rule| rule.matches.len() + rule.ignores.len()).sum();
            let of_specs: usize = config
                .programs
                .values()
                .flat_map(|spec| spec.examples.values())
                .map(Vec::len)
                .sum();
            format!("The policy is valid, and its {} examples pass.\n", of_rules + of_specs)
        }
        Some("programs") => {
            let own =
                config.programs.keys().map(String::as_str).filter(|name| !name.starts_with('_'));
            let mut names: Vec<&str> =
                built_in_programs().map(|name| -> &str { name }).chain(own).collect();
            names.sort_unstable();
            names.dedup();
            names.join("\n") + "\n"
        }
        None | Some("list") if args.json => {
            serde_json::to_string(
                &rules.iter().filter(|(_, is_on)| *is_on).map(|(rule, _)| rule).collect::<Vec<_>>(),
            )? + "\n"
        }
        None | Some("list") => list(&rules),
        Some(id) => {
            let at = rules.iter().position(|(rule, _)| rule.id.as_deref() == Some(id));
            let rule = rules.swap_remove(at.with_context(|| {
                format!("there is no rule {id:?}; `shellvet rules` lists them")
            })?);
            if args.json { serde_json::to_string(&rule.0)? + "\n" } else { explain(&rule) }
        }
    };
    crate::stdout::print(if args.json { text } else { visible(&text) }.as_bytes())
}

/// A rule with its id and its behavior after overrides, and whether it is on.
type InForce = (RuleConfig, bool);

fn rules_in_force(config: &Config) -> Vec<InForce> {
    let built_in = built_in_rules().into_iter().map(|rule| {
        let verdict = rule
            .id
            .as_ref()
            .and_then(|id| config.overrides.get(id))
            .map_or(Some(rule.behavior), |to| Override::verdict(*to));
        (RuleConfig { behavior: verdict.unwrap_or(rule.behavior), ..rule }, verdict.is_some())
    });
    let own = config
        .rules
        .iter()
        .enumerate()
        .map(|(at, rule)| (RuleConfig { id: Some(rule.name(at)), ..rule.clone() }, true));
    built_in.chain(own).collect()
}

fn behavior((rule, is_on): &InForce) -> String {
    if *is_on { rule.behavior.to_string() } else { "off".to_owned() }
}

fn list(rules: &[InForce]) -> String {
    let width =
        rules.iter().filter_map(|(rule, _)| rule.id.as_ref()).map(String::len).max().unwrap_or(0);
    rules.iter().fold(String::new(), |mut text, entry @ (rule, _)| {
        let about = rule.message.clone().unwrap_or_else(|| {
            conditions(rule)
                .iter()
                .map(|(key, value)| format!("{key} {value}"))
                .collect::<Vec<_>>()
                .join(", ")
        });
        let _ = writeln!(
            text,
            "{:<5} {:<width$}  {about}",
            behavior(entry),
            rule.id.as_deref().unwrap_or_default()
        );
        text
    })
}

fn conditions(rule: &RuleConfig) -> Vec<(&'static str, String)> {
    let texts = [("tool", &rule.tool), ("content", &rule.content), ("path", &rule.path)];
    let lists = [
        ("command", &rule.command),
        ("unless", &rule.unless),
        ("sets", &rule.sets),
        ("reads", &rule.reads),
        ("writes", &rule.writes),
    ];
    let texts = texts.into_iter().filter_map(|(key, text)| Some((key, text.clone()?)));
    let lists = lists
        .into_iter()
        .flat_map(|(key, list)| list.as_slice().iter().map(move |item| (key, item.clone())));
    let detects = rule
        .detects
        .and_then(|fact| Some(("detects", serde_json::to_value(fact).ok()?.as_str()?.to_owned())));
    let sandboxed = rule.sandboxed.map(|only| ("sandboxed", only.to_string()));
    texts.chain(lists).chain(detects).chain(sandboxed).collect()
}

fn explain(entry @ (rule, _): &InForce) -> String {
    let mut text = format!("{} {}\n", behavior(entry), rule.id.as_deref().unwrap_or_default());
    let prose = [
        ("why", rule.message.as_slice()),
        ("instead", rule.instead.as_slice()),
        ("matches", &rule.matches),
        ("ignores", &rule.ignores),
    ];
    let prose = prose
        .into_iter()
        .flat_map(|(key, lines)| lines.iter().map(move |line| (key, line.clone())));
    for (key, value) in conditions(rule).into_iter().chain(prose) {
        let _ = writeln!(text, "  {key:<9} {value}");
    }
    text
}

fn reference() -> String {
    let mut text = "# Built-in rules\n\n\
        <!-- Generated by `shellvet rules --markdown` from crates/policy/rules. -->\n\n\
        `shellvet rules ID` shows a rule's patterns and all its examples. The policy's\n\
        [`overrides`](policy.md#overrides) can change what each one answers.\n\n\
        | id | answer | example | why | instead |\n|---|---|---|---|---|\n"
        .to_owned();
    for rule in built_in_rules() {
        let [id, why, instead, example] =
            [rule.id, rule.message, rule.instead, rule.matches.into_iter().next()]
                .map(|cell| cell.unwrap_or_default().replace('|', "\\|"));
        let only = if rule.sandboxed == Some(false) { ", without the sandbox" } else { "" };
        let answer = format!("{}{only}", rule.behavior);
        let _ = writeln!(text, "| `{id}` | {answer} | `{example}` | {why} | {instead} |");
    }
    text
}
