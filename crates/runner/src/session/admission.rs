//! Whether a call may start: the decision in force now, and the approval that it needs.

use std::path::Path;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use shellvet_policy::{Call, Context, Decision, Policy, Tool, Verdict};

use shellvet_host::files::random_name;

use super::shells::{Outset, Place};
use super::{Session, task};
use crate::client::Client;
use crate::decision::decide;
use shellvet_host::protocol::exit::{CANCELLED, REFUSED};
use shellvet_host::protocol::{
    AuditEvent, Checked, Event, Failure, FailureCode, Refusal, RunParams, RunResult, Status,
};

pub enum Admission {
    Granted(Box<Admitted>),
    Refused(Box<RunResult>),
}

/// A decision, and what it was made under.
pub struct Admitted {
    /// Numbers the call in the audit log.
    pub number: u64,
    pub decision: Decision,
    pub policy: Arc<Policy>,
    pub context: Context,
    pub outset: Outset,
    /// A person approved this very call.
    pub approved: bool,
}

impl Admitted {
    /// What an approval holds for, besides the call: the folder, the shell's state, a job's line.
    fn circumstances(&self) -> String {
        let Context { cwd, shell, job, .. } = &self.context;
        serde_json::json!([cwd, shell, job.as_ref().map(|job| &job.typed)]).to_string()
    }
}

impl Session {
    /// Decides `call`. An ask comes with a token that `run` takes as its approval.
    pub fn check(&self, call: &Call, place: &Place) -> Result<Checked, Failure> {
        let number = self.take_number(call).unwrap_or_else(|| self.next_id());
        let decided = self.decide(number, call, place)?;
        self.record(&decided, call, false)?;
        let circumstances = decided.circumstances();
        let Admitted { decision, policy, context, .. } = decided;
        self.current().pending.add(call, number);
        let fingerprint = policy.fingerprint(call);
        let approvals = &mut self.current().approvals;
        let rejected = decision.verdict == Verdict::Ask && approvals.is_rejected(&fingerprint);
        let mut token = None;
        if decision.verdict == Verdict::Ask && !rejected {
            let secret = token.insert(random_name(16).map_err(super::sandbox_failure)?);
            approvals.issue(secret.clone(), call, &circumstances, &fingerprint, &decision.grant);
        }
        let expiry = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()
            + self.approval_lifetime();
        let expires_at = token.as_ref().and(u64::try_from(expiry.as_millis()).ok());
        Ok(Checked { decision, context, token, expires_at, rejected })
    }

    pub(super) async fn admit(
        &self,
        params: &RunParams,
        client: &Client,
        preview: bool,
    ) -> Result<Admission, Failure> {
        let call = &params.call;
        let number = self.take_number(call).unwrap_or_else(|| self.next_id());
        let mut now = self.decide(number, call, &params.into())?;
        self.record(&now, call, preview)?;
        if now.decision.verdict != Verdict::Deny {
            task::validate(params, preview).inspect_err(|it| self.note_failure(number, it))?;
        }
        let is_rejected =
            |now: &Admitted| self.current().approvals.is_rejected(&now.policy.fingerprint(call));

        // The grant that a person saw and approved.
        let mut approved = None;
        if let Some(token) = &params.approval {
            approved = self.current().approvals.redeem(
                token,
                call,
                &now.circumstances(),
                self.approval_lifetime(),
            );
        } else if now.decision.verdict == Verdict::Ask
            && params.ask
            && !(preview && params.requested)
            && !is_rejected(&now)
        {
            let (asked, decision) = (Box::new(call.clone()), Box::new(now.decision.clone()));
            let context = Box::new(now.context.clone());
            match self
                .ask(client, |question| Event::Ask { question, call: asked, decision, context })
                .await
            {
                Some(true) => {
                    let shown = now;
                    now = self.decide(shown.number, call, &params.into())?;
                    if now.decision != shown.decision {
                        self.record(&now, call, preview)?;
                    }
                    approved = (now.circumstances() == shown.circumstances())
                        .then_some(shown.decision.grant);
                }
                Some(false) => self.reject_as(now.number, call),
                None => {}
            }
        }
        now.approved = approved.as_ref() == Some(&now.decision.grant);
        if approved.is_some() {
            self.note(now.number, AuditEvent::Approval { subject: subject(call), approved: true });
        }
        let refusal = match now.decision.verdict {
            Verdict::Deny => Refusal::Denied,
            _ if client.cancel.is_cancelled() => {
                let reason = Some("it was stopped before it started".to_owned());
                self.note(number, AuditEvent::Refusal { refusal: Refusal::NeedsApproval, reason });
                return Ok(Admission::Refused(Box::new(RunResult::new(
                    Status::Cancelled,
                    CANCELLED,
                    now.decision,
                ))));
            }
            Verdict::Ask if is_rejected(&now) => Refusal::Rejected,
            _ if params.approval.is_some() && approved.is_none() => Refusal::ApprovalInvalid,
            Verdict::Ask if approved.is_some() && !now.approved => Refusal::ApprovalInvalid,
            Verdict::Ask if !(now.approved || preview && params.requested) => {
                Refusal::NeedsApproval
            }
            Verdict::Ask | Verdict::Allow => {
                // Its answer is still to come.
                if preview {
                    self.current().pending.add(call, number);
                }
                return Ok(Admission::Granted(Box::new(now)));
            }
        };
        let strictest = now.decision.findings.first().filter(|_| refusal == Refusal::Denied);
        let reason = strictest.map(|finding| finding.message.clone());
        self.note(number, AuditEvent::Refusal { refusal, reason });
        let stderr = reasons(refusal, call, &now.decision);
        let result = RunResult::new(Status::Refused, REFUSED, now.decision);
        Ok(Admission::Refused(Box::new(RunResult { stderr, refusal: Some(refusal), ..result })))
    }

    pub(super) fn decide(
        &self,
        number: u64,
        call: &Call,
        place: &Place,
    ) -> Result<Admitted, Failure> {
        let (policy, mut context) = {
            let current = self.current();
            (current.policy.clone(), current.context.clone())
        };
        context.mode = place.mode.or(context.mode);
        let outset = self.outset(place, call, &policy, &mut context)?;
        if call.tool == Tool::JobInput {
            context.job = Some(Box::new(self.job_state(call)?));
        }
        let owner = |path: &str| self.0.backend.owner(path);
        let decision = decide(&policy, call, &mut context, &self.0.site, owner)?;
        Ok(Admitted { number, decision, policy, context, outset, approved: false })
    }

    /// For a change that the runner makes itself: it needs what `writeFile` would.
    pub(super) fn permit_write(&self, path: &Path, approved: bool) -> Result<(), Failure> {
        let call = Call {
            content: Some(String::new()),
            ..Call::file("writeFile", path.to_string_lossy())
        };
        self.permit(&call, &Place::default(), approved)
    }

    pub(super) fn permit(&self, call: &Call, place: &Place, approved: bool) -> Result<(), Failure> {
        let decision = self.decide(0, call, place)?.decision;
        let (code, what) = match decision.verdict {
            Verdict::Deny => (FailureCode::Denied, "is denied"),
            Verdict::Ask if !approved => (FailureCode::NeedsApproval, "needs a person's approval"),
            _ => return Ok(()),
        };
        let subject =
            call.path.as_ref().map_or("the call".to_owned(), |path| format!("changing {path}"));
        let why = decision.findings.first().map_or(&decision.summary, |finding| &finding.message);
        Err(code.because(format!("{subject} {what}: {why}")))
    }

    /// Nothing runs whose decision isn't on record.
    fn record(&self, decided: &Admitted, call: &Call, preview: bool) -> Result<(), Failure> {
        let decision = &decided.decision;
        let event = AuditEvent::Decision {
            tool: call.tool.to_string(),
            subject: subject(call),
            mode: decided.context.mode.unwrap_or_default(),
            verdict: decision.verdict,
            rules: decision.findings.iter().map(|finding| finding.rule.clone()).collect(),
            grant: decision.grant.clone(),
            preview,
        };
        let recorded = self.0.audit.record(decided.number, event);
        recorded.map_err(|error| FailureCode::Sandbox.because(format!("nothing ran: {error}")))
    }
}

/// A refusal quotes the words that it is about, up to this many bytes.
const MAX_QUOTED: usize = 200;

pub fn subject(call: &Call) -> String {
    call.text().to_owned()
}

/// What the model is told.
fn reasons(refusal: Refusal, call: &Call, decision: &Decision) -> String {
    let mut text = match refusal {
        Refusal::Denied => "Denied by the policy.\n",
        Refusal::NeedsApproval => "Not run: it needs a person's approval.\n",
        Refusal::Rejected => {
            return "The user rejected this call. Don't try it again.\n".to_owned();
        }
        Refusal::ApprovalInvalid => {
            return "Not run: its approval is used, expired, or for another call or grant.\n"
                .to_owned();
        }
    }
    .to_owned();
    for finding in decision.findings.iter().filter(|finding| finding.verdict == decision.verdict) {
        let words = call
            .command
            .as_ref()
            .map_or(call.path.as_deref(), |command| command.get(finding.span[0]..finding.span[1]));
        let words = words.filter(|it| (1..=MAX_QUOTED).contains(&it.len()) && !it.contains('\n'));
        let quoted = words.map(|words| format!("`{words}`: ")).unwrap_or_default();
        text += &format!("- {quoted}{} ({})\n", finding.message, finding.rule);
        text.extend(finding.instead.iter().map(|instead| format!("  Instead: {instead}\n")));
    }
    text
}
