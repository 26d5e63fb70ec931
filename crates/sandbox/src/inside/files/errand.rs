//! What a call must wait for, without holding any lock.

use std::io;
use std::path::PathBuf;

use rustix::io::Errno;
use shellvet_history::{FileId, LongCopy, Node};

use super::folder_contents::{Contents, Move};
use crate::inside::link::Link;
use crate::wire::{Answer, Claim, Question};

/// Why an attempt at a call didn't succeed.
pub enum Stop {
    Failed(Errno),
    Wait(Box<Errand>),
}

pub enum Errand {
    Ask(Topic),
    Copy(LongCopy),
    /// With the count of arrivals from before it.
    Walk(Move, u64),
    /// Something changed under the attempt.
    TryAgain,
}

pub enum Topic {
    ChangeGit,
    OnDisk(Vec<(Version, Claim)>),
    Checkout(Vec<Claim>),
    /// An answer holds for the groups that the paths are in.
    Approval {
        paths: Vec<String>,
        reason: &'static str,
        groups: Vec<Group>,
    },
}

/// A protected file in one state, wherever it is moved.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Version(FileId, u64, i64, u32);

/// The protected paths in one folder that have one reason.
pub type Group = (PathBuf, &'static str);

pub enum Learnt {
    Answer(Topic, Answer),
    Copy(LongCopy, io::Result<()>),
    Walk(Move, u64, Result<Contents, Errno>),
    Nothing,
}

impl From<Errno> for Stop {
    fn from(error: Errno) -> Self {
        Self::Failed(error)
    }
}

impl From<Errand> for Stop {
    fn from(errand: Errand) -> Self {
        Self::Wait(Box::new(errand))
    }
}

impl Version {
    pub fn of(node: &Node) -> Self {
        Self(node.id, node.size, node.modified.0, node.modified.1)
    }
}

impl Errand {
    pub fn run(self, link: &Link) -> Learnt {
        match self {
            Self::Ask(topic) => {
                let answer = link.ask(match &topic {
                    Topic::ChangeGit => Question::ChangeGit,
                    Topic::OnDisk(files) => {
                        Question::OnDisk(files.iter().map(|(_, it)| it.clone()).collect())
                    }
                    Topic::Checkout(claims) => Question::Checkout(claims.clone()),
                    Topic::Approval { paths, reason, .. } => {
                        Question::Approval { paths: paths.clone(), reason: (*reason).to_owned() }
                    }
                });
                Learnt::Answer(topic, answer)
            }
            Self::Copy(copy) => {
                let outcome = copy.run();
                Learnt::Copy(copy, outcome)
            }
            Self::Walk(moved, arrivals) => {
                let contents = moved.walk(usize::MAX).map(Option::unwrap_or_default);
                Learnt::Walk(moved, arrivals, contents)
            }
            Self::TryAgain => Learnt::Nothing,
        }
    }
}
