//! `shellvet log --suggest`: policy lines for what keeps being approved or blocked.
//!
//! Each candidate is put to the policy in force. So nothing is suggested that it already permits,
//! nor anything that one of its rules or lists stands against.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use shellvet_host::audit::is_whole;
use shellvet_host::paths::is_within;
use shellvet_host::protocol::{AuditEntry, AuditEvent, AuditRecord, ViolationKind};
use shellvet_host::setup::Setup;
use shellvet_policy::hosts::HostPattern;
use shellvet_policy::paths::{expand_home, normalize};
use shellvet_policy::{Call, Context, Decision, Mode, Source};

/// Once may be chance.
const MIN_CALLS: usize = 2;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Suggestion {
    /// The keys of a `[[rules]]` table, as TOML.
    Rule(String),
    Item {
        table: &'static str,
        key: &'static str,
        value: String,
    },
}

#[derive(Default)]
struct Tally {
    approved: usize,
    blocked: usize,
    is_rejected: bool,
}

/// A policy file that holds only the suggestions.
pub fn suggestions(
    calls: &[(AuditEntry, Vec<AuditRecord>)],
    setup: &Setup,
) -> anyhow::Result<String> {
    let mut tallies = BTreeMap::<Suggestion, Tally>::new();
    for (entry, records) in calls {
        let mut counted = BTreeSet::new();
        for record in records {
            let (candidates, approved) = match &record.event {
                AuditEvent::Approval { subject, approved } if *subject == entry.subject => {
                    (rules_for(entry, setup)?, Some(*approved))
                }
                AuditEvent::Approval { subject, approved } => {
                    (Vec::from_iter(host(subject, setup)), Some(*approved))
                }
                AuditEvent::Violation { violation } => {
                    (Vec::from_iter(lifting(violation.kind, &violation.target, setup)), None)
                }
                _ => continue,
            };
            for candidate in candidates.into_iter().filter(|it| counted.insert(it.clone())) {
                let tally = tallies.entry(candidate).or_default();
                match approved {
                    Some(true) => tally.approved += 1,
                    Some(false) => tally.is_rejected = true,
                    None => tally.blocked += 1,
                }
            }
        }
    }
    tallies.retain(|_, it| !it.is_rejected && it.approved + it.blocked >= MIN_CALLS);
    write(&tallies)
}

fn decide(call: &Call, mode: Mode, sandboxed: bool, setup: &Setup) -> Option<Decision> {
    let context = Context { mode: Some(mode), sandboxed, ..setup.context.clone() };
    setup.policy.check(call, &context).ok()
}

/// The rules that Always allow would add.
fn rules_for(entry: &AuditEntry, setup: &Setup) -> anyhow::Result<Vec<Suggestion>> {
    let is_command = entry.tool.is_none() && is_whole(&entry.subject);
    let mode = entry.mode.unwrap_or_default();
    let decision = decide(&Call::command(&entry.subject), mode, true, setup).filter(|_| is_command);
    let rules = decision.iter().flat_map(|decision| &decision.always_allow);
    rules.map(|rule| Ok(Suggestion::Rule(toml_edit::ser::to_string(rule)?))).collect()
}

fn lifting(kind: ViolationKind, target: &str, setup: &Setup) -> Option<Suggestion> {
    match kind {
        ViolationKind::Network => host(target, setup),
        ViolationKind::ReadOnly => path(target, "writeFile", "allowWrite", setup),
        ViolationKind::Hidden => path(target, "readFile", "allowRead", setup),
        _ => None,
    }
}

fn host(target: &str, setup: &Setup) -> Option<Suggestion> {
    // An answer about a path has no port.
    target.rsplit_once(':')?.1.parse::<u16>().ok()?;
    let pattern: HostPattern = target.parse().ok().filter(|_| !target.contains('*'))?;
    let is_trusted = setup.policy.config().sandbox.network.trusted_domains.contains(&pattern);
    let call = Call { hosts: vec![target.to_owned()], ..Call::command("true") };
    let (table, key) = ("sandbox.network", "trustedDomains");
    let decision = decide(&call, Mode::Default, true, setup)?;
    (!is_trusted && only_mode_objects(&decision)).then(|| Suggestion::Item {
        table,
        key,
        value: target.to_owned(),
    })
}

fn path(target: &str, tool: &str, key: &'static str, setup: &Setup) -> Option<Suggestion> {
    let (workspace, home) = (setup.context.workspace.as_ref()?, setup.context.home.as_ref()?);
    let value = normalize(workspace, &expand_home(target, home));
    let lists = &setup.policy.config().sandbox.filesystem;
    let listed = if tool == "writeFile" { &lists.allow_write } else { &lists.allow_read };
    let is_listed =
        listed.iter().any(|it| is_within(&normalize(workspace, &expand_home(it, home)), &value));
    // Within the workspace, the grant or a secret's name was the cause. Home itself is too wide.
    let is_apart = !is_within(workspace, &value) && !is_within(&value, home);
    let is_literal = is_whole(&value) && !value.contains(|c| "*?[]{}\\$".contains(c));
    let call =
        Call { content: (tool == "writeFile").then(String::new), ..Call::file(tool, &value) };
    // The sandbox would itself refuse any write outside the writable paths.
    let unsandboxed = decide(&call, Mode::Default, false, setup)?;
    (is_apart && is_literal && !is_listed && only_mode_objects(&unsandboxed))
        .then_some(Suggestion::Item { table: "sandbox.filesystem", key, value })
}

fn only_mode_objects(decision: &Decision) -> bool {
    decision.findings.iter().all(|finding| finding.source == Source::Mode)
}

fn write(tallies: &BTreeMap<Suggestion, Tally>) -> anyhow::Result<String> {
    if tallies.is_empty() {
        return Ok("# Nothing to suggest: nothing new was approved or blocked twice here.".into());
    }
    let mut text = "# Review each line, and add those that you want to your policy file.\n\
                    # A command chooses what it tries, so being blocked often proves no need.\n"
        .to_owned();
    let mut tables = BTreeMap::<_, BTreeMap<_, String>>::new();
    for (suggestion, Tally { approved, blocked, .. }) in tallies {
        let counts = [("approved", *approved), ("blocked", *blocked)].into_iter();
        let counts = counts.filter(|it| it.1 > 0).map(|(how, count)| format!("{how}: {count}"));
        let counts = Vec::from_iter(counts).join(", ");
        match suggestion {
            Suggestion::Rule(keys) => write!(text, "\n[[rules]]  # {counts}\n{keys}")?,
            Suggestion::Item { table, key, value } => {
                let list = tables.entry(table).or_default().entry(key).or_default();
                writeln!(list, "  {},  # {counts}", toml_edit::Value::from(value))?;
            }
        }
    }
    for (table, lists) in tables {
        writeln!(text, "\n[{table}]")?;
        lists.iter().try_for_each(|(key, items)| writeln!(text, "{key} = [\n{items}]"))?;
    }
    Ok(crate::report::visible(text.trim_end()))
}
