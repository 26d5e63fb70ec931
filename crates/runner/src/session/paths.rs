//! The paths that a call names, and questions about the protected ones that it meets as it runs.

use shellvet_host::protocol::{AuditEvent, Event};
use shellvet_policy::paths::{below, normalize};
use shellvet_policy::{Call, Decision};

use super::Session;
use crate::client::Client;
use crate::decision::MAX_NAMED_PATHS;

/// The operands that the command may have spelt with `~` or `$HOME`, other than those that a
/// link serves as well.
pub fn paths_from_home(call: &Call, decision: &Decision, home: &str) -> Vec<String> {
    if !call.command.as_ref().is_some_and(|text| text.contains('~') || text.contains("HOME")) {
        return Vec::new();
    }
    let commands = decision.commands.iter().filter_map(|command| command.argv.split_first());
    let follows_links = |name| matches!(name, Some("cd" | "pushd" | "echo" | "printf" | "ls"));
    let commands = commands.filter(|(name, _)| !follows_links(name.as_deref()));
    let words = commands.flat_map(|(_, words)| words.iter().flatten());
    let paths = words.filter(|word| below(home, word).is_some()).take(MAX_NAMED_PATHS);
    paths.map(|path| normalize("/", path)).collect()
}

/// A remote may be a path, which the call then uses without naming it.
pub fn uses_git_remote(decision: &Decision) -> bool {
    decision.commands.iter().any(|command| {
        let mut words = command.argv.iter().flatten().map(String::as_str);
        words.next() == Some("git")
            && words.any(|word| matches!(word, "fetch" | "pull" | "push" | "ls-remote" | "remote"))
    })
}

impl Session {
    /// Whether a person approves. A rejection holds for the session.
    pub(super) async fn ask_about_paths(
        &self,
        client: &Client,
        call: u64,
        paths: Vec<String>,
        reason: String,
    ) -> bool {
        let shown = |path: &String| below(&self.0.site.workspace, path).unwrap_or(path).to_owned();
        let paths: Vec<_> = paths.iter().map(shown).collect();
        if paths.iter().any(|path| self.current().approvals.rejected_paths.contains(path)) {
            return false;
        }
        let event = |question| Event::PathAsk { question, paths: paths.clone(), reason };
        let Some(approved) = self.ask(client, event).await else { return false };
        for subject in &paths {
            self.note(call, AuditEvent::Approval { subject: subject.clone(), approved });
        }
        if !approved {
            self.current().approvals.rejected_paths.extend(paths);
        }
        approved
    }
}
