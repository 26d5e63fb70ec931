//! Stands between a running call and the person: questions, keys and signals.

use std::io::{self, IsTerminal};
use std::pin::pin;

use shellvet_host::protocol::Event;
use shellvet_runner::{Cancel, Client, Session, TerminalEvent};
use shellvet_sandbox::TerminalUse;
use tokio::sync::mpsc;

use super::console::{Console, News};
use super::prompt;
use super::terminal::Terminal;
use crate::report;

pub struct Attendant<'a> {
    session: &'a Session,
    console: &'a mut Console,
    cancel: Cancel,
    questions: mpsc::Receiver<Event>,
    terminal_events: mpsc::UnboundedReceiver<TerminalEvent>,
    wanted: Option<TerminalUse>,
}

impl<'a> Attendant<'a> {
    /// Also returns the client for the call. With `captures`, its output goes into the result.
    pub fn new(
        session: &'a Session,
        console: &'a mut Console,
        captures: bool,
    ) -> io::Result<(Self, Client)> {
        let ((events, questions), (tell, terminal_events)) =
            (mpsc::channel(4), mpsc::unbounded_channel());
        let cancel = Cancel::default();
        let mut client = Client::new(events, cancel.clone()).passing_input(console.copy_of(0)?);
        let terminal = console.terminal.as_ref().filter(|_| console.is_in_front && !captures);
        let wanted = terminal.map(|it| TerminalUse {
            size: it.size(),
            streams: console.streams.each_ref().map(IsTerminal::is_terminal),
        });
        if !captures {
            client = client.passing_output([console.copy_of(1)?, console.copy_of(2)?]);
        }
        if let Some(wanted) = wanted {
            client = client.at_terminal(wanted, tell);
        }
        Ok((Self { session, console, cancel, questions, terminal_events, wanted }, client))
    }

    /// Whether a person types into the command.
    pub fn is_interactive(&self) -> bool {
        self.wanted.is_some_and(|it| it.streams[0])
    }

    /// Sees `work` to its end. Also returns the exit status for a signal that cut it short.
    pub async fn attend<T>(
        &mut self,
        work: impl Future<Output = T>,
        command: &str,
        says_yes: bool,
    ) -> (T, Option<u8>) {
        let (mut work, cancel) = (pin!(work), self.cancel.clone());
        let ended = tokio::select! {
            outcome = &mut work => Ok(outcome),
            status = self.until_interrupted(command, says_yes) => Err(status),
        };
        self.console.terminal.iter_mut().for_each(Terminal::disconnect);
        match ended {
            Ok(outcome) => (outcome, None),
            Err(status) => {
                cancel.cancel();
                (work.await, Some(status))
            }
        }
    }

    async fn until_interrupted(&mut self, command: &str, says_yes: bool) -> u8 {
        // The command goes on when this is dropped.
        let mut suspension = None;
        loop {
            let Console { terminal, news, suspend, .. } = &mut *self.console;
            tokio::select! {
                Some(never) = async { Some(terminal.as_mut()?.pass_keys().await) } => match never {},
                Some(event) = self.questions.recv() => {
                    if let Err(status) = self.answer(event, command, says_yes).await {
                        return status;
                    }
                }
                Some(event) = self.terminal_events.recv() => match (event, terminal) {
                    (TerminalEvent::Opened(inner), Some(terminal)) => terminal.connect(inner),
                    (TerminalEvent::Suspended(resume), Some(terminal)) => {
                        terminal.release();
                        suspension = suspend.send(()).ok().map(|()| resume);
                    }
                    (_, None) => {}
                },
                news = news.recv() => match (news, terminal) {
                    (Some(News::Interrupted(status)), _) => return status,
                    (Some(News::Resized), Some(terminal)) => terminal.pass_size(),
                    (Some(News::Resumed), Some(terminal)) => {
                        terminal.take_keys();
                        suspension.take();
                    }
                    (Some(_), None) => {}
                    (None, _) => std::future::pending().await,
                },
            }
        }
    }

    async fn answer(&mut self, event: Event, command: &str, says_yes: bool) -> Result<(), u8> {
        let (question, text) = match event {
            Event::Ask { question, .. } if says_yes => (question, None),
            Event::Ask { question, decision, .. } => {
                (question, Some(report::render(command, &decision) + "Run it?"))
            }
            Event::HostAsk { question, host, port, request } => {
                let text = prompt::about_host(&host, port, request.as_deref());
                (question, Some(format!("shellvet: {text}")))
            }
            Event::PathAsk { question, paths, reason } => {
                (question, Some(format!("shellvet: {}", prompt::about_paths(&paths, &reason))))
            }
            _ => return Ok(()),
        };
        let approve = match text {
            Some(text) => self.console.confirm(&text).await?,
            None => Some(true),
        };
        let _ = self.session.answer(question, approve);
        Ok(())
    }
}
