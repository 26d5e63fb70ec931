//! The order of evaluation. Each step adds findings, and the strictest one is the verdict.

use super::judge::{ActiveRule, Judge, Record, ceiling_finding};
use super::modes::Modes;
use super::places::Places;
use super::{built_in, grant, tools};
use crate::effects::Effects;
use crate::flow::{self, Act};
use crate::hosts::HostPattern;
use crate::programs::Reading;
use crate::{
    Call, CallError, Context, Decision, Finding, Grant, Policy, RUN_COMMAND, Span, Verdict,
};

/// A larger call is denied without being read.
const MAX_CALL_BYTES: usize = 1 << 20;

pub fn decide(policy: &Policy, call: &Call, context: &Context) -> Result<Decision, CallError> {
    let overrides = &policy.config().overrides;
    let mut rules = Vec::with_capacity(built_in::rules().len() + policy.rules().len());
    for rule in built_in::rules() {
        let verdict = overrides.get(&*rule.id).map_or(Some(rule.behavior), |to| to.verdict());
        rules.extend(verdict.map(|verdict| ActiveRule::new(rule, verdict)));
    }
    let own = policy.rules().iter().filter(|rule| rule.applies_to(&call.tool));
    rules.extend(own.map(|rule| ActiveRule::new(rule, rule.behavior)));
    decide_by(policy, rules, call, context)
}

/// Decides by `rules`, which are for the call's tool.
pub(super) fn decide_by(
    policy: &Policy,
    mut rules: Vec<ActiveRule>,
    call: &Call,
    context: &Context,
) -> Result<Decision, CallError> {
    if call.size() > MAX_CALL_BYTES {
        return Ok(too_large());
    }
    tools::validate(call)?;
    let config = policy.config();
    let places = Places::new(context, &config.sandbox.filesystem)?;
    let modes = Modes {
        chosen: context.mode.or(config.mode).unwrap_or_default(),
        workspace: config.workspace_mode,
        sandboxed: context.sandboxed && !call.dangerously_disable_sandbox,
    };
    let is_command = call.tool == RUN_COMMAND;
    let source = [&call.command, &call.content, &call.replace]
        .into_iter()
        .flatten()
        .next()
        .map_or("", String::as_str);
    let whole = [0, call.command.as_ref().or(call.path.as_ref()).map_or(0, String::len)];

    let mut record = Record::default();
    let is_yolo = modes.is_yolo();
    rules.retain_mut(|ActiveRule { rule, verdict, matches_source }| {
        if *verdict == Verdict::Ask && is_yolo {
            return false;
        }
        let found = (*verdict != Verdict::Allow && (rule.has_content() || !rule.needs_act))
            .then(|| rule.find_content(source))
            .flatten();
        *matches_source = found.is_some();
        let Some(span) = found.filter(|_| !rule.needs_act) else { return true };
        record.add(rule.finding(*verdict, if is_command { span } else { whole }));
        false
    });
    let mut judge = Judge {
        places: &places,
        modes,
        allowed_hosts: &config.sandbox.network.allowed_domains,
        rules: &rules,
        has_allow_rules: rules.iter().any(|active| active.verdict == Verdict::Allow),
        source,
        is_command,
        record,
    };
    let problem = if is_command {
        let followed =
            flow::follow(source, places.start(), policy.catalog(), config.limits, &mut |act| {
                judge.act(act)
            });
        if let Some(problem) = followed.cut_short_by {
            judge.record.add(finding(
                "call/too-complex",
                Verdict::Deny,
                format!("can't be searched for denied commands: it {}", problem.message),
                problem.span,
                "split it into several calls, or put it in a script file",
            ));
        }
        followed.problem
    } else {
        judge.act(&tools::act(call, config, places.start(), whole));
        None
    };
    // No allow rule covers what the call as a whole asks for.
    judge.rules = &[];
    if !call.hosts.is_empty() {
        judge.act(&requested_hosts(call, whole)?);
    }
    if is_command && !judge.record.is_answered && problem.is_none() {
        judge.act(&Act { span: whole, reading: Reading::of(Effects::READ), ..Act::default() });
    }
    let mut record = judge.record;
    if let Some(problem) = &problem {
        record.effects |= Effects::EXECUTE;
        let instead =
            "write it more plainly, split it into several calls, or put it in a script file";
        record.add(finding(
            "shell/unreadable",
            Verdict::Ask,
            format!("can't be read: it {}", problem.message),
            problem.span,
            instead,
        ));
    }
    if call.dangerously_disable_sandbox {
        record.add(leaving_sandbox(config.sandbox.allow_unsandboxed, modes, whole));
    } else if strictest(&record) == Verdict::Ask {
        grant::undeliverable(&record, &config.sandbox.network, modes)
            .into_iter()
            .for_each(|finding| record.add(finding));
    }

    let verdict = strictest(&record);
    let grant =
        grant::grant(&record, &config.sandbox.network, modes, call.dangerously_disable_sandbox);
    let asks_by_mode_alone = record
        .findings
        .iter()
        .all(|finding| finding.verdict == Verdict::Allow || finding.rule.starts_with("mode/"));
    let can_always_allow =
        verdict == Verdict::Ask && asks_by_mode_alone && !record.lacks_suggestion;
    Ok(Decision {
        verdict,
        effects: record.effects.iter().collect(),
        summary: record.summary.write(
            record.effects,
            problem.is_some(),
            Some(&grant).filter(|_| context.sandboxed && verdict != Verdict::Deny),
        ),
        findings: record.findings,
        commands: record.commands,
        grant,
        writes: record.writes,
        always_allow: if can_always_allow { record.suggestions } else { Vec::new() },
    })
}

fn strictest(record: &Record) -> Verdict {
    record.findings.iter().map(|finding| finding.verdict).max().unwrap_or(Verdict::Allow)
}

fn finding(
    rule: &str,
    verdict: Verdict,
    message: impl Into<String>,
    span: Span,
    instead: &str,
) -> Finding {
    Finding {
        rule: rule.to_owned(),
        verdict,
        message: message.into(),
        span,
        instead: Some(instead.to_owned()),
    }
}

fn requested_hosts(call: &Call, span: Span) -> Result<Act<'static>, CallError> {
    let mut reading = Reading { does: Some("uses the network"), ..Reading::default() };
    for host in &call.hosts {
        let host: HostPattern =
            host.parse().map_err(|problem| CallError(format!("call.hosts: {problem}")))?;
        reading.connect(Some(host), span);
    }
    Ok(Act { span, reading, ..Act::default() })
}

fn leaving_sandbox(is_permitted: bool, modes: Modes, span: Span) -> Finding {
    const RULE: &str = "sandbox/unsandboxed";
    const INSTEAD: &str = "run it in the sandbox, and name the hosts that it needs";
    match modes.read_only() {
        Some(mode) => finding(
            RULE,
            Verdict::Deny,
            format!("asks to leave the sandbox, which {mode} mode doesn't allow"),
            span,
            INSTEAD,
        ),
        None if is_permitted => {
            finding(RULE, Verdict::Ask, "asks to leave the sandbox", span, INSTEAD)
        }
        None => ceiling_finding(
            "unsandboxed",
            "asks to leave the sandbox, which the policy doesn't allow",
            "sandbox.allowUnsandboxed",
            span,
        ),
    }
}

fn too_large() -> Decision {
    Decision {
        verdict: Verdict::Deny,
        effects: Vec::new(),
        summary: "The call is larger than 1 MiB, and was not read.".to_owned(),
        findings: vec![finding(
            "call/too-large",
            Verdict::Deny,
            "is larger than 1 MiB",
            [0, 0],
            "split it into several calls",
        )],
        commands: Vec::new(),
        grant: Grant::default(),
        writes: Vec::new(),
        always_allow: Vec::new(),
    }
}
