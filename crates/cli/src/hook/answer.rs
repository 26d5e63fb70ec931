//! From decisions to what a hook says.
//!
//! The host has modes and prompts of its own, so what merely asks because of shellvet's mode is
//! left to it. A hook speaks only for a rule, for what can't be read, and for what is safe.

use std::fs;
use std::path::{Path, PathBuf};

use shellvet_host::setup::Setup;
use shellvet_policy::{Call, Context, Decision, Effect, Finding, Mode, Source, Verdict};

use super::event::Request;
use crate::report::one_line;

/// A reason quotes at most this many characters of the command.
const MAX_QUOTED: usize = 80;
const MAX_REASONS: usize = 5;

/// Later variants are stricter.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Answer {
    Allow,
    /// The host decides.
    Abstain,
    Ask(String),
    Deny(String),
}

impl Answer {
    /// For a host that can't ask, and would run the call.
    pub fn without_asking(self) -> Self {
        match self {
            Self::Ask(reason) => Self::Deny(format!(
                "{reason}\nThis needs a person's approval, which can't be asked for here. \
                 Find another way, or ask the user to do it."
            )),
            answer => answer,
        }
    }
}

pub fn decide(setup: Setup, request: &Request) -> anyhow::Result<Answer> {
    let Setup { policy, context, .. } = setup;
    let cwd = resolve(&request.cwd)?;
    let own_mode = context.mode.unwrap_or_default();
    // In the default mode every effect leaves a finding, unless an allow rule covers it.
    let mode = match own_mode {
        _ if request.is_planning => Mode::Plan,
        Mode::Plan | Mode::Auto => own_mode,
        _ => Mode::Default,
    };
    let context = Context { mode: Some(mode), cwd: cwd.to_str().map(Into::into), ..context };
    let can_vouch = request.is_complete && !request.calls.is_empty();
    let mut strictest = if can_vouch { Answer::Allow } else { Answer::Abstain };
    for call in &request.calls {
        for call in [Some(call), behind_links(call, &cwd).as_ref()].into_iter().flatten() {
            let mut answer = answer(call, &policy.check(call, &context)?);
            if answer == Answer::Abstain && request.needs_verdict && mode == Mode::Default {
                let own =
                    policy.check(call, &Context { mode: Some(own_mode), ..context.clone() })?;
                answer = if own.verdict == Verdict::Allow { Answer::Allow } else { answer };
            }
            strictest = strictest.max(answer);
        }
    }
    Ok(strictest)
}

fn answer(call: &Call, decision: &Decision) -> Answer {
    let with = |verdict| decision.findings.iter().filter(move |it| it.verdict == verdict);
    let by_rule = |finding: &&Finding| finding.source != Source::Mode;
    if decision.verdict == Verdict::Deny {
        return Answer::Deny(reason(call, decision, with(Verdict::Deny)));
    }
    if with(Verdict::Ask).any(|finding| by_rule(&finding)) {
        return Answer::Ask(reason(call, decision, with(Verdict::Ask).filter(by_rule)));
    }
    let only_reads = decision.effects == [Effect::Read];
    let is_rule_allowed = with(Verdict::Allow).any(|finding| by_rule(&finding))
        && with(Verdict::Ask).all(|finding| finding.rule == "mode/read");
    if only_reads || is_rule_allowed { Answer::Allow } else { Answer::Abstain }
}

fn reason<'a>(
    call: &Call,
    decision: &Decision,
    findings: impl Iterator<Item = &'a Finding>,
) -> String {
    let lines = findings.take(MAX_REASONS).map(|finding| {
        let spans = decision.commands.iter().map(|command| command.span);
        let around = spans.filter(|[from, to]| *from <= finding.span[0] && finding.span[1] <= *to);
        let [from, to] = around.min_by_key(|[from, to]| to - from).unwrap_or(finding.span);
        let words = match &call.command {
            Some(command) => command.get(from..to).unwrap_or_default(),
            None => call.path.as_deref().unwrap_or(call.tool.name()),
        };
        let quoted = &words[..words.floor_char_boundary(MAX_QUOTED)];
        let more = if quoted.len() < words.len() { "..." } else { "" };
        let instead = finding.instead.as_ref().map(|instead| format!(" Instead: {instead}"));
        let line = format!(
            "shellvet: `{quoted}{more}`: {} ({}).{}",
            finding.message,
            finding.rule,
            instead.unwrap_or_default()
        );
        one_line(&line)
    });
    lines.collect::<Vec<_>>().join("\n")
}

/// No sandbox stands behind a hook to judge what a file tool's path leads to.
fn behind_links(call: &Call, cwd: &Path) -> Option<Call> {
    let named = cwd.join(call.path.as_ref()?);
    let real = resolve(&named).ok().filter(|real| *real != named)?;
    Some(Call { path: Some(real.to_str()?.into()), ..call.clone() })
}

/// `path` with the links followed in as much of it as exists.
fn resolve(path: &Path) -> std::io::Result<PathBuf> {
    let path = std::path::absolute(path)?;
    let real = path.ancestors().find_map(|existing| {
        let mut real = fs::canonicalize(existing).ok()?;
        real.extend(path.strip_prefix(existing).ok()?);
        Some(real)
    });
    Ok(real.unwrap_or(path))
}
