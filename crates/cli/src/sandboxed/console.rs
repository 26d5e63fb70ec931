//! The streams, terminal and signals of whoever typed `shellvet run`.
//!
//! In a named session another process runs the command, so it gets all of these handed over.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::OpenOptionsExt;

use rustix::process::{Signal, getpgrp, kill_current_process_group};
use rustix::termios::tcgetpgrp;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};

use super::runtime::Interruptions;
use super::terminal::Terminal;

/// What happens to the process that the person started.
#[derive(Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum News {
    /// With the exit status that stands for the signal.
    Interrupted(u8),
    Resized,
    /// It was suspended as asked, and runs again.
    Resumed,
}

pub struct Console {
    /// Standard input, output and error.
    pub streams: [File; 3],
    /// Where questions go, if somebody is watching.
    pub terminal: Option<Terminal>,
    /// The output goes to that terminal, and nothing else is reading its keys.
    pub is_in_front: bool,
    pub news: UnboundedReceiver<News>,
    /// Asks for that process to be suspended.
    pub suspend: UnboundedSender<()>,
}

/// The other ends of a console's channels.
pub struct Wires {
    pub news: UnboundedSender<News>,
    pub suspend: UnboundedReceiver<()>,
}

impl Console {
    /// `descriptors` are as [`own_descriptors`] gives them.
    pub fn new(mut descriptors: Vec<OwnedFd>, is_in_front: bool) -> io::Result<(Self, Wires)> {
        let terminal =
            descriptors.split_off(descriptors.len().min(3)).pop().map(Terminal::new).transpose()?;
        let streams = <[OwnedFd; 3]>::try_from(descriptors)
            .map_err(|_| io::Error::other("the streams were lost"))?;
        let ((tell, news), (suspend, asked)) =
            (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        let console =
            Self { streams: streams.map(File::from), terminal, is_in_front, news, suspend };
        Ok((console, Wires { news: tell, suspend: asked }))
    }

    /// `None` if nobody can be asked. It fails with an exit status if a signal comes first.
    pub async fn confirm(&mut self, question: &str) -> Result<Option<bool>, u8> {
        let Some(terminal) = &mut self.terminal else { return Ok(None) };
        let mut answer = std::pin::pin!(terminal.confirm(question));
        loop {
            tokio::select! {
                answer = &mut answer => return Ok(answer),
                Some(news) = self.news.recv() => if let News::Interrupted(status) = news {
                    return Err(status);
                },
            }
        }
    }

    pub fn copy_of(&self, stream: usize) -> io::Result<OwnedFd> {
        self.streams[stream].try_clone().map(Into::into)
    }
}

/// This process's standard streams, and its terminal if somebody is watching: a program that
/// captures our errors would never see a question.
pub fn own_descriptors() -> io::Result<Vec<OwnedFd>> {
    let is_watched = io::stdin().is_terminal() || io::stderr().is_terminal();
    let at_once = rustix::fs::OFlags::NONBLOCK.bits() as i32;
    let open =
        || File::options().read(true).write(true).custom_flags(at_once).open("/dev/tty").ok();
    let streams = [io::stdin().as_fd(), io::stdout().as_fd(), io::stderr().as_fd()]
        .map(|it| it.try_clone_to_owned());
    streams.into_iter().chain(is_watched.then(open).flatten().map(|it| Ok(it.into()))).collect()
}

pub fn is_in_front() -> bool {
    tcgetpgrp(io::stdout()) == Ok(getpgrp())
}

impl Wires {
    /// Connects them to this process's own signals.
    pub fn attend(mut self) -> io::Result<()> {
        let (mut interruptions, mut resizes) =
            (Interruptions::catch()?, signal(SignalKind::window_change())?);
        tokio::spawn(async move {
            loop {
                let _ = self.news.send(tokio::select! {
                    status = interruptions.next() => News::Interrupted(status),
                    _ = resizes.recv() => News::Resized,
                    Some(()) = self.suspend.recv() => {
                        // As the terminal would. It returns when the shell continues this job.
                        let _ = kill_current_process_group(Signal::TSTP);
                        News::Resumed
                    }
                });
            }
        });
        Ok(())
    }
}
