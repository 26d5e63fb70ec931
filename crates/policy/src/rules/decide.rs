//! The order of evaluation. Each step adds findings, and the strictest one is the verdict.

use super::judge::Judge;
use super::places::{Places, Setting};
use super::record::{Record, ceiling_finding};
use super::rule_set::RuleSet;
use super::{file_tools, grant, input};
use crate::budget::{Budget, Problem};
use crate::config::{Effects, SandboxConfig};
use crate::flow::{self, Act};
use crate::modes::{Modes, Verdict};
use crate::programs::{Catalog, Reading};
use crate::{
    Call, CallError, Config, Context, Decision, Finding, Grant, Reader, Source, Span, Tool,
};

/// A larger call is denied without being read.
const MAX_CALL_BYTES: usize = 1 << 20;

/// Decides `call` by `rule_sets`, of which only the last may have allow rules.
pub fn decide(
    config: &Config,
    rule_sets: &[&RuleSet],
    call: &Call,
    context: &Context,
) -> Result<Decision, CallError> {
    if call.size() > MAX_CALL_BYTES {
        let message = "is larger than 1 MiB".to_owned();
        let finding = Source::Unreadable.finding("call/too-large", Verdict::Deny, message, [0, 0]);
        let findings = vec![finding.instead("split it into several calls")];
        let summary = "The call is larger than 1 MiB, and was not read.".to_owned();
        return Ok(decision(Record { findings, ..Record::default() }, summary, Grant::default()));
    }
    call.validate()?;
    let SandboxConfig { filesystem, network, allow_unsandboxed, .. } = &config.sandbox;
    let places = &Places::new(context, filesystem)?;
    let sandboxed = context.sandboxed && !call.dangerously_disable_sandbox;
    let chosen = context.mode.or(config.mode).unwrap_or_default();
    let modes = Modes { chosen, workspace: config.workspace_mode, sandboxed };
    let job = context.job.as_deref().filter(|_| call.tool == Tool::JobInput);
    let typed = job.and_then(|job| input::commands(job, call.text()));
    let is_command = call.tool == Tool::RunCommand || typed.is_some();
    let texts = [&typed, &call.command, &call.input, &call.content, &call.replace];
    let source = texts.into_iter().flatten().next().map_or("", String::as_str);
    let whole = [0, call.text().len()];
    let (allowed_hosts, is_undoable) =
        (&network.allowed_domains, sandboxed && config.sandbox.history.enabled);
    let setting = Setting {
        places,
        source,
        is_command,
        sandboxed,
        is_undoable,
        allowed_hosts,
        has_host_sockets: !network.allow_unix_sockets.is_empty(),
    };
    // The rules for commands hold for what is typed into a shell.
    let tool = if is_command { crate::RUN_COMMAND } else { call.tool.name() };
    let (overrides, budget) = (&config.overrides, &Budget::new(config.limits));
    let (matching_text, is_steered, record) = Default::default();
    let mut judge = Judge {
        setting,
        modes,
        tool,
        rule_sets,
        overrides,
        budget,
        matching_text,
        is_steered,
        record,
    };
    // A shell may have been left there by an earlier call.
    let start = places.askable_folder(&places.cwd).filter(|_| sandboxed);
    judge.record.entered = start.map(|folder| (folder.to_owned(), whole));
    judge.whole_text(whole);
    if is_command {
        let catalog = Catalog(&config.programs);
        let start = places.start(context.shell.as_deref());
        flow::follow(source, start, catalog, budget, &mut |act| judge.act(act));
    } else if job.is_none() && budget.spend(0, whole[1] * 48) {
        judge.act(&file_tools::act(call, config, places, whole));
    }
    if !call.paths.is_empty() && budget.spend(0, call.size() * 48) {
        judge.act(&file_tools::requested_paths(&call.paths, places, whole));
    }
    let mut unreadable = unreadable(budget, whole);
    if let Some(job) = job.filter(|job| job.reader != Reader::Shell) {
        // It is hardly meant for the shell, so only a denied command in it counts.
        let is_denial = |it: &Finding| it.verdict == Verdict::Deny && it.source != Source::Mode;
        unreadable.retain(is_denial);
        let findings =
            judge.record.findings.extract_if(.., |it| typed.is_none() || is_denial(it)).collect();
        judge.record = Record { findings, ..Record::default() };
        (judge.tool, judge.setting.is_command) = (call.tool.name(), false);
        judge.act(&input::act(job, whole));
    }
    // No allow rule covers what the call as a whole asks for.
    judge.rule_sets = &[];
    if !call.hosts.is_empty() {
        judge.act(&requested_hosts(call, whole)?);
    }
    if is_command && !judge.record.is_answered && unreadable.is_empty() {
        judge.act(&Act::new(whole, Reading::of(Effects::READ)));
    }
    let (mut record, is_unreadable) = (judge.record, !unreadable.is_empty());
    for finding in unreadable {
        record.effects |= Effects::EXECUTE;
        record.add(finding);
    }
    if record.effects.has(Effects::NETWORK) {
        std::mem::take(&mut record.unless_offline).into_iter().for_each(|it| record.add(it));
    }
    if call.dangerously_disable_sandbox {
        record.add(leaving_sandbox(*allow_unsandboxed, modes, whole));
    } else if record.verdict() == Verdict::Ask {
        grant::deny_undeliverable(&mut record, network, modes);
    }
    if let Some(job) = job {
        record.skip_text(job.typed.len(), whole);
        input::findings(job, source, network, modes, whole)
            .into_iter()
            .for_each(|it| record.add(it));
    }
    let own_grant = || grant::grant(&record, network, modes, call.dangerously_disable_sandbox);
    let mut grant = job.map_or_else(own_grant, |job| job.grant.clone());
    if context.sandboxed && is_command && job.is_none() {
        let all = config.sandbox.all_credentials().unwrap_or_default();
        let is_only = |pattern: &str| super::is_only(config, call, context, pattern);
        grant.credentials = super::credentials::granted(&all, &record, &grant, modes, is_only);
    }
    let enforced = Some(&grant).filter(|_| context.sandboxed && record.verdict() != Verdict::Deny);
    let summary = record.summary.write(record.effects, is_unreadable, enforced, places);
    Ok(decision(record, summary, grant))
}

fn decision(record: Record, summary: String, grant: Grant) -> Decision {
    let (verdict, effects) = (record.verdict(), record.effects.iter().collect());
    let Record { findings, commands, writes, suggestions: mut always_allow, .. } = record;
    // An allow rule lifts only what the mode asks about.
    let is_liftable = |it: &Finding| it.verdict == Verdict::Allow || it.source == Source::Mode;
    if verdict != Verdict::Ask || record.lacks_suggestion || !findings.iter().all(is_liftable) {
        always_allow.clear();
    }
    Decision { verdict, effects, summary, findings, commands, grant, writes, always_allow }
}

/// The findings for a command that was past a soft limit, or past the hard budget.
fn unreadable(budget: &Budget, whole: Span) -> Vec<Finding> {
    let instead = "write it more plainly, split it into several calls, or put it in a script file";
    let finding = |rule, verdict, message, span| {
        Source::Unreadable.finding(rule, verdict, message, span).instead(instead)
    };
    let message = "is too large or too deeply nested to be searched for denied commands";
    let too_complex = || finding("call/too-complex", Verdict::Deny, message.into(), whole);
    let problem = budget.problem.get().map(|(problem, span)| {
        // The command at which a limit is passed is no more to blame than those before it.
        let span = if matches!(problem, Problem::PastLimit(..)) { whole } else { span };
        finding("shell/unreadable", Verdict::Ask, format!("can't be read: it {problem}"), span)
    });
    budget.is_spent().then(too_complex).into_iter().chain(problem).collect()
}

fn requested_hosts(call: &Call, span: Span) -> Result<Act<'static>, CallError> {
    let mut reading = Reading { does: Some("uses the network"), ..Reading::default() };
    for host in &call.hosts {
        let host = host.parse().map_err(|problem| CallError(format!("call.hosts: {problem}")))?;
        reading.connect(Some(host), span);
    }
    Ok(Act::new(span, reading))
}

fn leaving_sandbox(is_permitted: bool, modes: Modes, span: Span) -> Finding {
    let asks = "asks to leave the sandbox";
    let (verdict, message) = match modes.read_only() {
        Some(mode) => (Verdict::Deny, format!("{asks}, which {mode} mode doesn't allow")),
        None if is_permitted => (Verdict::Ask, asks.to_owned()),
        None => {
            let message = format!("{asks}, which the policy doesn't allow");
            return ceiling_finding("unsandboxed", &message, "allowUnsandboxed", span);
        }
    };
    let instead = "run it in the sandbox, and name the hosts that it needs";
    Source::Sandbox.finding("sandbox/unsandboxed", verdict, message, span).instead(instead)
}
