//! A person's approval of one call, given ahead of the model's next attempt at it.

use std::path::PathBuf;
use std::time::Duration;
use std::{fs, io};

use serde::{Deserialize, Serialize};
use shellvet_host::state::key_of;
use shellvet_policy::{Call, Grant};

use super::shelf::Shelf;

const FORMAT: u32 = 1;

/// Exactly what is approved.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Proposal {
    pub workspace: String,
    pub cwd: String,
    pub calls: Vec<Call>,
    /// A command's grant. The host carries out its other tools itself.
    pub grant: Option<Grant>,
}

/// What `shellvet approve` shows.
#[derive(Serialize, Deserialize)]
pub struct Question {
    v: u32,
    pub proposal: Proposal,
    pub reason: String,
    /// The hook's policy file, which says what the log must leave out.
    pub policy: Option<PathBuf>,
}

impl Proposal {
    /// Short enough to type. Two calls may share one, so an approval holds the whole proposal.
    pub fn id(&self) -> io::Result<String> {
        Ok(key_of(&serde_json::to_string(self)?)[24..].to_owned())
    }

    /// Leaves the question for `shellvet approve`, and gives its id.
    pub fn ask(&self, shelf: &Shelf, reason: &str, policy: Option<PathBuf>) -> io::Result<String> {
        let id = self.id()?;
        let question =
            Question { v: FORMAT, proposal: self.clone(), reason: reason.into(), policy };
        shelf.put(&id, "question", &question)?;
        Ok(id)
    }

    pub fn approve(&self, shelf: &Shelf) -> io::Result<()> {
        let id = self.id()?;
        let _ = fs::remove_file(shelf.path(&id, "question"));
        shelf.put(&id, "approval", &(FORMAT, self))
    }

    /// Uses up its approval, if there is one.
    pub fn take_approval(&self, shelf: &Shelf, lifetime: Duration) -> io::Result<bool> {
        let id = self.id()?;
        let found = shelf.get_within::<(u32, Self)>(&id, "approval", lifetime);
        Ok(found.is_some_and(|(v, proposal)| v == FORMAT && proposal == *self)
            && fs::remove_file(shelf.path(&id, "approval")).is_ok())
    }
}

impl Question {
    pub fn find(shelf: &Shelf, id: &str) -> Option<Self> {
        shelf.get::<Self>(id, "question").filter(|question| question.v == FORMAT)
    }
}
