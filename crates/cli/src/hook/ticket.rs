//! What the hook hands to the command that it puts in the model's place.
//!
//! A ticket holds one decided call. It lies in the state folder, which no command can reach, and is
//! used up by `shellvet call`. The rewritten text holds only its id, so editing it changes nothing.

use std::fs;
use std::io;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use shellvet_host::files::random_name;
use shellvet_policy::{Grant, Mode};

use super::approval::Proposal;
use super::shelf::Shelf;
use crate::report::{one_line, visible};

const FORMAT: u32 = 1;
const ID_BYTES: usize = 10;
/// Of a command that nobody is asked about, this many bytes are shown.
const MAX_SHOWN: usize = 1000;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Ticket {
    v: u32,
    pub proposal: Proposal,
    pub host: String,
    pub session: String,
    pub policy: Option<PathBuf>,
    pub mode: Mode,
    pub consent: Consent,
    /// What the person is asked.
    pub question: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Consent {
    /// The policy allows the call.
    Unneeded,
    /// A person has approved it, or the host runs it only once they have.
    Given,
    /// A rule of the host's should prompt, but no prompt has been heard of yet.
    Awaited,
    /// That prompt has been shown.
    Prompted,
}

impl Ticket {
    pub fn new(
        proposal: Proposal,
        host: &str,
        session: String,
        policy: Option<PathBuf>,
        mode: Mode,
    ) -> Self {
        Self {
            v: FORMAT,
            proposal,
            host: host.to_owned(),
            session,
            policy,
            mode,
            consent: Consent::Unneeded,
            question: None,
        }
    }

    /// Whether the person's consent covers `grant`. The runner decides again, and knows more: it may
    /// drop a path that is the agent's own, or spell out the user's registries beside a `*`.
    pub fn approves(&self, grant: &Grant) -> bool {
        let is_within = |all: &[String], shown: &[String]| all.iter().all(|it| shown.contains(it));
        matches!(self.consent, Consent::Given | Consent::Prompted)
            && self.proposal.grant.as_ref().is_some_and(|shown| {
                (shown.write || !grant.write)
                    && !grant.unsandboxed
                    && is_within(&grant.paths, &shown.paths)
                    && (is_within(&grant.hosts, &shown.hosts)
                        || shown.hosts.iter().any(|it| it == "*"))
            })
    }

    pub fn command(&self) -> &str {
        self.proposal.calls.first().and_then(|it| it.command.as_deref()).unwrap_or_default()
    }

    /// Gives its id.
    pub fn issue(&self, shelf: &Shelf) -> io::Result<String> {
        let id = random_name(ID_BYTES)?;
        self.save(shelf, &id)?;
        Ok(id)
    }

    pub fn save(&self, shelf: &Shelf, id: &str) -> io::Result<()> {
        shelf.put(id, "ticket", self)
    }

    pub fn find(shelf: &Shelf, id: &str) -> Option<Self> {
        shelf.get::<Self>(id, "ticket").filter(|ticket| ticket.v == FORMAT)
    }

    /// Only one caller can succeed.
    pub fn use_up(shelf: &Shelf, id: &str) -> io::Result<()> {
        fs::remove_file(shelf.path(id, "ticket"))
    }

    /// The ticket that `text` would use, and its id, if `text` is exactly what `wrap` made for it.
    pub fn behind(
        shelf: &Shelf,
        program: &str,
        text: &str,
        wrap: impl Fn(&Invocation) -> String,
    ) -> Option<(String, Self)> {
        let rest = text.strip_prefix(&quoted(program))?.strip_prefix(" call ")?;
        let id = rest.trim_start_matches("--ask ").get(..ID_BYTES * 2)?;
        let ticket = Self::find(shelf, id)?;
        (wrap(&ticket.invocation(program, id)) == text).then(|| (id.to_owned(), ticket))
    }

    pub fn invocation<'i>(&'i self, program: &'i str, id: &'i str) -> Invocation<'i> {
        let is_asked_by_rule = matches!(self.consent, Consent::Awaited | Consent::Prompted);
        Invocation {
            program,
            id,
            command: self.command(),
            question: self.question.as_deref().filter(|_| is_asked_by_rule),
            is_shown_whole: self.question.is_some(),
        }
    }
}

/// What `shellvet call` prints when the host has run an approved call inside its own sandbox.
pub fn receipt(id: &str) -> String {
    format!("approval {id} was given")
}

/// The parts of the text that starts a ticket's call.
pub struct Invocation<'i> {
    program: &'i str,
    pub id: &'i str,
    command: &'i str,
    /// What a rule of the host's must ask.
    pub question: Option<&'i str>,
    is_shown_whole: bool,
}

impl Invocation<'_> {
    fn start(&self) -> String {
        let flag = if self.question.is_some() { "--ask " } else { "" };
        format!("{} call {flag}{}", quoted(self.program), self.id)
    }

    /// One command, with the model's as an argument that is only there to be read.
    pub fn quoting_command(&self) -> String {
        let length = if self.is_shown_whole { self.command.len() } else { MAX_SHOWN };
        let shown = &self.command[..self.command.floor_char_boundary(length)];
        let more = if shown.len() < self.command.len() { "..." } else { "" };
        let shown = if self.is_shown_whole { visible(shown) } else { one_line(shown) };
        let question = self.question.map(|question| format!(" {}", quoted(question)));
        format!("{} -- {}{}", self.start(), quoted(&(shown + more)), question.unwrap_or_default())
    }

    /// For a host that starts a shell for each call. The shell exits before it comes to `marker`
    /// and the model's command, whatever they hold, but the host's rules and prompt see them.
    pub fn ahead_of_command(&self, marker: &str) -> String {
        format!(
            "{}; exit; # shellvet runs this in its sandbox:\n{marker}{}",
            self.start(),
            self.command
        )
    }
}

/// `word` for a shell. Hosts' own parsers read single quotes best.
pub fn quoted(word: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "/._-".contains(c);
    if !word.is_empty() && word.chars().all(is_plain) {
        word.to_owned()
    } else {
        format!("'{}'", word.replace('\'', r#"'"'"'"#))
    }
}
