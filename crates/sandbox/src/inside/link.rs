//! What a supervisor tells and asks the runner. Sending can block, so no lock may be held.

use std::collections::HashSet;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Mutex;

use shellvet_host::lock;
use shellvet_host::protocol::Violation;

use crate::channel::Channel;
use crate::wire::{Answer, Question, Report};

/// Of violations and notices together.
const MAX_TOLD: usize = 50;

pub struct Link {
    channel: Mutex<Channel>,
    told: Mutex<HashSet<String>>,
}

impl Link {
    pub fn to(runner: &Channel) -> io::Result<Self> {
        Ok(Self {
            channel: Mutex::new(Channel::new(runner.socket.try_clone()?)),
            told: Mutex::default(),
        })
    }

    /// Tells of each violation and notice once, and of only so many.
    pub fn tell(&self, report: Report) {
        let is_news = |subject: &String| {
            let mut told = lock(&self.told);
            told.len() < MAX_TOLD && told.insert(subject.clone())
        };
        match &report {
            Report::Violation(Violation { target: subject, .. }) | Report::Notice(subject)
                if !is_news(subject) => {}
            _ => self.send(&report, &[]),
        }
    }

    pub fn send(&self, report: &Report, fds: &[BorrowedFd]) {
        let _ = lock(&self.channel).send(report, fds);
    }

    pub fn ask(&self, question: Question) -> Answer {
        let Ok((channel, far)) = Channel::blocking_pair() else { return Answer::default() };
        self.send(&Report::Question(question), &[far.as_fd()]);
        drop(far);
        channel.receive().ok().flatten().map(|(answer, _)| answer).unwrap_or_default()
    }
}
