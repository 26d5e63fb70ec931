//! What a hook says, and the reasons that it gives.

use shellvet_policy::{Call, Decision, Finding};

use crate::report::one_line;

/// A reason quotes at most this many characters of the command.
const MAX_QUOTED: usize = 80;
const MAX_REASONS: usize = 5;

/// Later variants are stricter.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Answer {
    Allow,
    /// The host decides.
    Abstain,
    Ask(String),
    Deny(String),
}

/// An answer, and the ids of the rules behind it.
pub struct Ruling {
    pub answer: Answer,
    pub rules: Vec<String>,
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

    /// The words that most hosts use for a decision and its reason. `None` abstains.
    pub fn into_words(self) -> Option<(&'static str, String)> {
        match self {
            Self::Abstain => None,
            Self::Allow => Some(("allow", "shellvet: the policy allows it.".into())),
            Self::Ask(reason) => Some(("ask", reason)),
            Self::Deny(reason) => Some(("deny", reason)),
        }
    }
}

impl Ruling {
    pub fn new(answer: Answer) -> Self {
        Self { answer, rules: Vec::new() }
    }

    /// Takes the stricter answer.
    pub fn add(&mut self, answer: Answer, decision: &Decision) {
        self.answer = answer.max(self.answer.clone());
        for finding in &decision.findings {
            if !self.rules.contains(&finding.rule) {
                self.rules.push(finding.rule.clone());
            }
        }
    }
}

pub fn reason<'a>(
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
