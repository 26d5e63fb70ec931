//! The answer to a call that the host carries out itself, with no sandbox behind it.
//!
//! The host has modes and prompts of its own, so what merely asks because of shellvet's mode is
//! left to it. A hook speaks only for a rule, for what can't be read, and for what is surely safe.

use shellvet_policy::{
    Call, Context, Decision, Effect, Finding, Mode, Policy, Source, Span, Verdict,
};

use super::answer::{Answer, Ruling, reason};
use super::event::Request;
use super::path_facts::PathFacts;

pub fn decide(policy: &Policy, context: &Context, request: &Request) -> anyhow::Result<Ruling> {
    // In the default mode every effect leaves a finding, unless an allow rule covers it.
    let mode = context.mode.filter(|mode| matches!(mode, Mode::Plan | Mode::Auto));
    let context = Context { mode: Some(mode.unwrap_or(Mode::Default)), ..context.clone() };
    decide_each(policy, &context, request, answer)
}

/// Judges each call as written and with its symlinks followed. `judge` also gets the words of a
/// call about which there is doubt.
pub fn decide_each(
    policy: &Policy,
    context: &Context,
    request: &Request,
    judge: impl Fn(&Call, &Decision, &[Span]) -> Answer,
) -> anyhow::Result<Ruling> {
    let can_vouch = request.is_complete && !request.calls.is_empty();
    let mut ruling = Ruling::new(if can_vouch { Answer::Allow } else { Answer::Abstain });
    for call in &request.calls {
        let mut decision = policy.check(call, context)?;
        let mut facts = PathFacts::default();
        if decision.verdict != Verdict::Deny {
            facts = PathFacts::of(policy, call, context, &decision);
        }
        if !facts.links.is_empty() {
            let mut context = context.clone();
            context.links.append(&mut facts.links);
            decision = policy.check(call, &context)?;
        }
        ruling.add(judge(call, &decision, &facts.doubts), &decision);
        for behind in facts.behind_links {
            // A file tool's content is judged at the far end too.
            let behind = match call.path {
                Some(_) => Call { path: behind.path, ..call.clone() },
                None => behind,
            };
            let decision = policy.check(&behind, context)?;
            if let answer @ (Answer::Ask(_) | Answer::Deny(_)) = judge(&behind, &decision, &[]) {
                ruling.add(answer, &decision);
            }
        }
    }
    Ok(ruling)
}

pub fn answer(call: &Call, decision: &Decision, doubts: &[Span]) -> Answer {
    let with = |verdict| decision.findings.iter().filter(move |it| it.verdict == verdict);
    let by_rule = |finding: &&Finding| finding.source != Source::Mode;
    if decision.verdict == Verdict::Deny {
        return Answer::Deny(reason(call, decision, with(Verdict::Deny)));
    }
    if with(Verdict::Ask).any(|finding| by_rule(&finding)) {
        return Answer::Ask(reason(call, decision, with(Verdict::Ask).filter(by_rule)));
    }
    let allowed = || with(Verdict::Allow).filter(by_rule);
    let only_reads = decision.effects == [Effect::Read];
    let is_rule_allowed =
        allowed().next().is_some() && with(Verdict::Ask).all(|finding| finding.rule == "mode/read");
    let is_settled =
        |[from, to]: &Span| allowed().any(|rule| rule.span[0] <= *from && *to <= rule.span[1]);
    if (only_reads || is_rule_allowed) && doubts.iter().all(is_settled) {
        Answer::Allow
    } else {
        Answer::Abstain
    }
}
