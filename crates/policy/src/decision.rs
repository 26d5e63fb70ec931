//! The answer to a call.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::config::RuleConfig;
use crate::effects::Effect;
use crate::modes::Verdict;
use crate::text::Span;

/// The verdict on a call, its reasons, and what the sandbox will give it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Decision {
    /// Whether the call may run.
    pub verdict: Verdict,
    /// Everything that the call does.
    pub effects: Vec<Effect>,
    /// One plain line for the person approving.
    pub summary: String,
    /// The reasons: the strictest first, and among those the weightiest.
    pub findings: Vec<Finding>,
    /// The simple commands, with those inside substitutions and wrappers.
    pub commands: Vec<Command>,
    /// What the sandbox gives the call.
    pub grant: Grant,
    /// The paths that the call is known to change, absolute; null where known only at run time.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub writes: Vec<Option<String>>,
    /// On an ask: the narrowest rules that would allow this call from now on, if there are any.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub always_allow: Vec<RuleConfig>,
}

/// One reason for a verdict.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    /// The id of the rule. A policy may choose any, so only `source` tells where it comes from.
    pub rule: String,
    /// Where it comes from.
    pub source: Source,
    /// What this reason alone would answer.
    pub verdict: Verdict,
    /// What the marked words do, as in "changes files". From the policy, it is a text of its own.
    pub message: String,
    /// The words that it is about.
    pub span: Span,
    /// From the mode: the effect that it answers for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub effect: Option<Effect>,
    /// What to do instead.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub instead: Option<String>,
}

/// Where a finding comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Source {
    /// A built-in rule.
    BuiltIn,
    /// One of the policy's own `rules`.
    Policy,
    /// The mode's answer for an effect.
    Mode,
    /// The call is too large to read, or its syntax can't be read.
    Unreadable,
    /// The `sandbox` settings.
    Sandbox,
}

impl Source {
    pub(crate) fn finding(
        self,
        rule: &str,
        verdict: Verdict,
        message: String,
        span: Span,
    ) -> Finding {
        let rule = rule.to_owned();
        Finding { rule, source: self, verdict, message, span, effect: None, instead: None }
    }
}

impl Finding {
    pub(crate) fn instead(self, instead: impl Into<String>) -> Self {
        Self { instead: Some(instead.into()), ..self }
    }
}

/// A simple command.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Command {
    /// Its words; null stands for a word known only at run time.
    pub argv: Vec<Option<String>>,
    /// Where it stands in the text.
    pub span: Span,
}

/// What the sandbox gives a call, and no more.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Grant {
    /// The writable paths are writable.
    pub write: bool,
    /// The host patterns that it may reach; `*` is any public address.
    pub hosts: Vec<String>,
    /// The protected paths, and the folders outside the workspace, that it may change. Absolute.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub paths: Vec<String>,
    /// The host's Unix sockets that it may connect to.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sockets: Vec<String>,
    /// It runs outside the sandbox.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unsandboxed: bool,
    /// The credentials that it can use.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub credentials: Vec<GrantedCredential>,
}

/// A credential that a call can use.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct GrantedCredential {
    /// Its variable, or another name for people.
    pub name: String,
    /// The proxy sends it to this host. Without one, the command is handed the secret itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    /// The requests that carry it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub requests: Vec<String>,
    /// It is tied to this command, and given only if a person approves.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
}
