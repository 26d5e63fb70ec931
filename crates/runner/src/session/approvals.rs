//! Tokens, open questions and remembered rejections.

use std::collections::{HashMap, HashSet, VecDeque};
use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};

use shellvet_policy::{Call, Grant};
use tokio::sync::oneshot;

use super::Session;
use crate::client::Client;
use shellvet_host::protocol::{AuditEvent, Event, Failure, FailureCode, Refusal};

/// Past this many unused tokens, the oldest are void.
const MAX_TOKENS: usize = 10_000;

#[derive(Default)]
pub struct Approvals {
    /// Oldest first.
    tokens: VecDeque<Token>,
    questions: HashMap<u64, oneshot::Sender<Option<bool>>>,
    /// Digests of the fingerprints of rejected calls.
    rejected: HashSet<Digest>,
    pub rejected_hosts: HashSet<String>,
    pub rejected_paths: HashSet<String>,
    /// Secret keys, so that nobody can make two calls with one digest.
    keys: [RandomState; 2],
}

/// Stands for a text that may be a megabyte long.
type Digest = [u64; 2];

struct Token {
    secret: String,
    issued: Instant,
    call: Digest,
    fingerprint: Digest,
    grant: Grant,
}

impl Approvals {
    pub fn issue(
        &mut self,
        secret: String,
        call: &Call,
        circumstances: &str,
        fingerprint: &str,
        grant: &Grant,
    ) {
        if self.tokens.len() == MAX_TOKENS {
            self.tokens.pop_front();
        }
        let (call, fingerprint) = (self.exactly(call, circumstances), self.digest(fingerprint));
        self.tokens.push_back(Token {
            secret,
            issued: Instant::now(),
            call,
            fingerprint,
            grant: grant.clone(),
        });
    }

    /// Uses up the token. Returns the grant that it was for, if it is fresh and for this very call.
    pub fn redeem(
        &mut self,
        secret: &str,
        call: &Call,
        circumstances: &str,
        lifetime: Duration,
    ) -> Option<Grant> {
        let token =
            self.tokens.remove(self.tokens.iter().rposition(|token| token.secret == secret)?)?;
        (token.issued.elapsed() <= lifetime && token.call == self.exactly(call, circumstances))
            .then_some(token.grant)
    }

    pub fn void_tokens(&mut self) {
        self.tokens.clear();
    }

    pub fn is_rejected(&self, fingerprint: &str) -> bool {
        self.rejected.contains(&self.digest(fingerprint))
    }

    fn exactly(&self, call: &Call, circumstances: &str) -> Digest {
        self.digest(&serde_json::json!([call, circumstances]).to_string())
    }

    fn digest(&self, text: &str) -> Digest {
        self.keys.each_ref().map(|key| key.hash_one(text))
    }
}

impl Session {
    /// Answers an `Ask`, `HostAsk` or `PathAsk`. `None` says that nobody could be asked.
    pub fn answer(&self, question: u64, approve: Option<bool>) -> Result<(), Failure> {
        let waiting = self.current().approvals.questions.remove(&question);
        let sent = waiting.and_then(|waiting| waiting.send(approve).ok());
        sent.ok_or_else(|| {
            FailureCode::NotFound.because(format!("question {question} is not open"))
        })
    }

    /// Records that a person rejected `call`.
    pub fn reject(&self, call: &Call) {
        self.reject_because(call, None);
    }

    /// As [`Self::reject`], with what the person said.
    pub fn reject_because(&self, call: &Call, reason: Option<String>) {
        let number = self.take_number(call).unwrap_or_else(|| self.next_id());
        self.reject_as(number, call);
        if reason.is_some() {
            self.note(number, AuditEvent::Refusal { refusal: Refusal::Rejected, reason });
        }
    }

    pub(super) fn reject_as(&self, number: u64, call: &Call) {
        let mut current = self.current();
        let fingerprint = current.approvals.digest(&current.policy.fingerprint(call));
        current.approvals.tokens.retain(|token| token.fingerprint != fingerprint);
        current.approvals.rejected.insert(fingerprint);
        self.note(
            number,
            AuditEvent::Approval { subject: super::admission::subject(call), approved: false },
        );
    }

    /// Lets `call`, or every call, host and path, be asked about again.
    pub fn clear_rejections(&self, call: Option<&Call>) {
        let mut current = self.current();
        if let Some(call) = call {
            let fingerprint = current.approvals.digest(&current.policy.fingerprint(call));
            current.approvals.rejected.remove(&fingerprint);
        } else {
            current.approvals.rejected.clear();
            current.approvals.rejected_hosts.clear();
            current.approvals.rejected_paths.clear();
        }
    }

    /// Puts a question to the client. `None` if nobody answers before it is cancelled or expires.
    pub(super) async fn ask(
        &self,
        client: &Client,
        event: impl FnOnce(u64) -> Event,
    ) -> Option<bool> {
        let (question, (answer, answered)) = (self.next_id(), oneshot::channel());
        {
            let questions = &mut self.current().approvals.questions;
            questions.retain(|_, waiting| !waiting.is_closed());
            questions.insert(question, answer);
        }
        client.send(event(question)).await.then_some(())?;
        tokio::select! {
            answer = answered => answer.ok().flatten(),
            () = client.cancel.cancelled() => None,
            () = tokio::time::sleep(self.approval_lifetime()) => None,
        }
    }

    pub(super) fn approval_lifetime(&self) -> Duration {
        Duration::from_millis(self.0.site.config.approval_timeout)
    }
}
