//! The answer of `hook --sandbox`: a command is decided as sandboxed, and gets a ticket.
//!
//! The sandbox takes the place of the host's prompts, so here the policy's mode has its say.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context as _, bail};
use shellvet_host::paths::trace;
use shellvet_host::setup::Setup;
use shellvet_policy::{Call, Context, Decision, Effect, Mode, Span, Tool, Verdict};

use super::answer::{Answer, Ruling, reason};
use super::approval::Proposal;
use super::event::{Event, Request, Stage};
use super::host::{Asking, Host};
use super::policy_alone;
use super::shelf::Shelf;
use super::ticket::{Consent, Ticket, receipt};
use crate::report::one_line;

/// A line that starts so asks for more than the command's text shows.
pub const WISH: &str = "# shellvet:";

pub struct WithSandbox<'h> {
    pub host: &'h dyn Host,
    pub event: &'h Event,
    pub request: &'h Request,
    pub setup: &'h Setup,
    /// The state folder.
    pub state: &'h Path,
    /// This binary.
    pub program: &'h str,
}

impl WithSandbox<'_> {
    /// The ruling, and the text to run in place of the command.
    pub fn decide(&self) -> anyhow::Result<(Ruling, Option<String>)> {
        let Some(command) = self.request.command() else { return Ok((self.other_tool()?, None)) };
        let Setup { policy, context, file, .. } = self.setup;
        let call = with_wishes(command)?;
        let mut decision = policy.check(&call, &Context { sandboxed: true, ..context.clone() })?;
        // Looking at the machine takes longer, and matters only to a question or a refusal.
        if decision.verdict != Verdict::Allow {
            decision = crate::sandboxed::foresee(self.setup, &call)?;
        }
        let proposal = self.proposal(vec![call.clone()], Some(&decision));
        let mut ruling = Ruling::new(Answer::Allow);
        ruling.add(self.answer(&call, &decision), &decision);
        if !Path::new(&proposal.cwd).starts_with(&proposal.workspace) {
            let why = "shellvet: a command must start in the workspace. To work elsewhere, use `cd` in the command.";
            ruling.add(Answer::Deny(why.into()), &decision);
        } else if decision.verdict != Verdict::Deny
            && let Some(own) = self.host.own_rules(self.request, &decision)?
        {
            ruling.answer = match (own, ruling.answer) {
                (Answer::Ask(theirs), Answer::Ask(ours)) => {
                    Answer::Ask(format!("{theirs}\n{ours}"))
                }
                (own, ours) => own.max(ours),
            };
        }

        let mut ticket = Ticket::new(
            proposal,
            self.host.name(),
            self.event.session(self.host.name()),
            file.clone(),
            context.mode.unwrap_or_default(),
        );
        let asking = match ruling.answer {
            Answer::Ask(_) => self.host.asking(self.event, self.request),
            _ => Asking::ByAnswer,
        };
        if let Answer::Ask(reason) = &ruling.answer {
            ticket.question = Some(reason.clone());
        }
        ruling.answer = self.settle(ruling.answer, &ticket.proposal, asking)?;
        ticket.consent = match &ruling.answer {
            Answer::Deny(_) | Answer::Abstain => return Ok((ruling, None)),
            Answer::Allow if decision.verdict == Verdict::Allow => Consent::Unneeded,
            Answer::Ask(_) if asking == Asking::ByRule => Consent::Awaited,
            Answer::Allow | Answer::Ask(_) => Consent::Given,
        };
        let id = ticket.issue(&self.shelf())?;
        Ok((ruling, Some(self.host.wrap(&ticket.invocation(self.program, &id)))))
    }

    /// The answer to a later event about a command that the hook has rewritten.
    pub fn follow_up(&self) -> anyhow::Result<Option<Answer>> {
        let (shelf, text) = (self.shelf(), self.request.command().unwrap_or_default());
        let Some((id, mut ticket)) =
            Ticket::behind(&shelf, self.program, text, |it| self.host.wrap(it))
        else {
            return Ok(None);
        };
        Ok(Some(match (self.request.stage, ticket.consent) {
            (Stage::Prompt, Consent::Awaited | Consent::Prompted) => {
                ticket.consent = Consent::Prompted;
                ticket.save(&shelf, &id)?;
                Answer::Ask(ticket.question.unwrap_or_default())
            }
            (Stage::Prompt, _) => Answer::Allow,
            // It was approved, but the host ran it in its own sandbox, where nothing can be written.
            (Stage::After, Consent::Prompted)
                if self.event.tool_response.to_string().contains(&receipt(&id)) =>
            {
                Ticket::use_up(&shelf, &id)?;
                ticket.proposal.approve(&shelf)?;
                Answer::Abstain
            }
            _ => Answer::Abstain,
        }))
    }

    fn answer(&self, call: &Call, decision: &Decision) -> Answer {
        let deciding = || decision.findings.iter().filter(|it| it.verdict == decision.verdict);
        match decision.verdict {
            Verdict::Allow => Answer::Allow,
            // A host lets its model look around while it plans.
            Verdict::Ask
                if self.request.is_planning
                    && policy_alone::answer(call, decision, &[]) == Answer::Allow =>
            {
                Answer::Allow
            }
            Verdict::Ask => Answer::Ask(format!(
                "{}\n{}",
                reason(call, decision, deciding()),
                one_line(&decision.summary)
            )),
            Verdict::Deny => Answer::Deny(reason(call, decision, deciding())),
        }
    }

    /// The host carries these out itself, so they are decided as unsandboxed.
    fn other_tool(&self) -> anyhow::Result<Ruling> {
        let Setup { policy, context, .. } = self.setup;
        let judge = |call: &Call, decision: &Decision, doubts: &[Span]| match policy_alone::answer(
            call, decision, doubts,
        ) {
            Answer::Abstain if is_edit(call) && decision.effects != [Effect::Read] => {
                self.answer(call, decision)
            }
            answer => answer,
        };
        let mut ruling = match self.request.calls.iter().any(is_edit) {
            true => policy_alone::decide_each(policy, context, self.request, judge)?,
            false => policy_alone::decide(policy, context, self.request)?,
        };
        if let Some(why) = self.request.calls.iter().find_map(|call| self.off_limits(call)) {
            ruling.answer = Answer::Deny(why);
        }
        if matches!(ruling.answer, Answer::Ask(_)) {
            let asking = self.host.asking(self.event, self.request);
            ruling.answer = self.settle(
                ruling.answer,
                &self.proposal(self.request.calls.clone(), None),
                asking,
            )?;
        }
        Ok(ruling)
    }

    /// Why the host's own tool must leave a path alone, in any mode.
    fn off_limits(&self, call: &Call) -> Option<String> {
        let Setup { context, file, policy, .. } = self.setup;
        let home = context.home.as_deref().unwrap_or("/");
        let named = shellvet_policy::paths::expand_home(call.path.as_ref()?, home);
        let path = trace(&Path::new(context.cwd.as_ref()?).join(&*named)).end;
        let is_own = path == Path::new(self.program)
            || file.as_ref().is_some_and(|it| trace(it).end == path);
        let is_shared = path.starts_with(context.workspace.as_ref()?)
            || (path.starts_with(home) && home != "/")
            || policy.config().sandbox.filesystem.allow_write.iter().any(|it| path.starts_with(it));
        let why = if path.starts_with(self.state) || (is_own && is_edit(call)) {
            "is shellvet's own"
        } else if is_edit(call) && path.starts_with("/tmp") && !is_shared {
            "would be out of sight of commands, which have a /tmp of their own. Instead: write it with a command, or in the workspace"
        } else {
            return None;
        };
        Some(one_line(&format!("shellvet: `{}`: {why}.", path.display())))
    }

    /// Lets an approval that a person gave ahead answer a question, or says how to give one.
    fn settle(
        &self,
        answer: Answer,
        proposal: &Proposal,
        asking: Asking,
    ) -> anyhow::Result<Answer> {
        let Answer::Ask(reason) = answer else { return Ok(answer) };
        let lifetime = Duration::from_millis(self.setup.policy.config().sandbox.approval_timeout);
        if proposal.take_approval(&self.shelf(), lifetime)? {
            return Ok(Answer::Allow);
        }
        let id = proposal.ask(&self.shelf(), &reason, self.setup.file.clone())?;
        Ok(match asking {
            Asking::Impossible => Answer::Deny(format!("{reason}\n{}", how_to_approve(&id))),
            _ => Answer::Ask(format!(
                "{reason}\nWhere no prompt appears, `shellvet approve {id}` approves the next attempt."
            )),
        })
    }

    fn proposal(&self, calls: Vec<Call>, decision: Option<&Decision>) -> Proposal {
        let Context { workspace, cwd, .. } = self.setup.context.clone();
        Proposal {
            workspace: workspace.unwrap_or_default(),
            cwd: cwd.unwrap_or_default(),
            calls,
            grant: decision.map(|it| it.grant.clone()),
        }
    }

    fn shelf(&self) -> Shelf {
        Shelf::in_state(self.state)
    }
}

/// A policy that names no mode would ask about everything, which defeats the sandbox.
pub fn mode(chosen: Option<Mode>) -> Mode {
    chosen.unwrap_or(Mode::Workspace)
}

pub fn how_to_approve(id: &str) -> String {
    format!(
        "This needs a person's approval, which can't be asked for here. Ask the user to run \
         `shellvet approve {id}` in a terminal, and then make exactly the same call again."
    )
}

pub fn is_edit(call: &Call) -> bool {
    matches!(call.tool, Tool::WriteFile | Tool::EditFile)
}

/// A host's tool has no field for the hosts and paths that a script needs, so comments at the top name them.
fn with_wishes(command: &str) -> anyhow::Result<Call> {
    let mut call = Call::command(command);
    let comments =
        command.lines().map(str::trim).take_while(|line| line.is_empty() || line.starts_with('#'));
    for wish in comments.filter_map(|line| line.strip_prefix(WISH)) {
        let usage = || {
            format!(
                "can't read `{WISH}{wish}`; write `{WISH} host example.com` or `{WISH} path ../other`"
            )
        };
        match wish.trim().split_once(' ').with_context(usage)? {
            ("host", host) => call.hosts.push(host.trim().to_owned()),
            ("path", path) => call.paths.push(path.trim().to_owned()),
            _ => bail!(usage()),
        }
    }
    Ok(call)
}
