//! How a caller follows and controls one call.

use std::os::fd::OwnedFd;
use std::sync::Arc;

use shellvet_sandbox::TerminalUse;
use tokio::sync::{mpsc, oneshot, watch};

use shellvet_host::protocol::Event;

/// Ends a call early, whatever it is waiting for.
#[derive(Clone, Default)]
pub struct Cancel(Arc<watch::Sender<bool>>);

impl Cancel {
    pub fn cancel(&self) {
        self.0.send_replace(true);
    }

    pub fn is_cancelled(&self) -> bool {
        *self.0.borrow()
    }

    pub async fn cancelled(&self) {
        let _ = self.0.subscribe().wait_for(|&cancelled| cancelled).await;
    }
}

/// By default it hears no events and never cancels.
#[derive(Clone, Default)]
pub struct Client {
    events: Option<mpsc::Sender<Event>>,
    pub(crate) cancel: Cancel,
    pub(crate) input: Option<Arc<OwnedFd>>,
    pub(crate) outputs: Option<Arc<[OwnedFd; 2]>>,
    pub(crate) terminal: Option<Keyboard>,
}

/// A caller that sits at a terminal, and types into the command's itself.
#[derive(Clone)]
pub(crate) struct Keyboard {
    pub wanted: TerminalUse,
    pub events: mpsc::UnboundedSender<TerminalEvent>,
}

pub enum TerminalEvent {
    /// What is written here is typed at the command's terminal. It doesn't block.
    Opened(OwnedFd),
    /// The command goes on once this is dropped.
    Suspended(oneshot::Sender<()>),
}

impl Client {
    /// While `events` is full, the command waits.
    pub fn new(events: mpsc::Sender<Event>, cancel: Cancel) -> Self {
        Self { events: Some(events), cancel, ..Self::default() }
    }

    /// The command reads `input` as its standard input.
    #[must_use]
    pub fn passing_input(self, input: OwnedFd) -> Self {
        Self { input: Some(Arc::new(input)), ..self }
    }

    /// The command's output and errors go, byte for byte, to `outputs` and not into the result.
    #[must_use]
    pub fn passing_output(self, outputs: [OwnedFd; 2]) -> Self {
        Self { outputs: Some(Arc::new(outputs)), ..self }
    }

    /// The command gets a terminal, whose output takes the place of standard output.
    #[must_use]
    pub fn at_terminal(
        self,
        wanted: TerminalUse,
        events: mpsc::UnboundedSender<TerminalEvent>,
    ) -> Self {
        Self { terminal: Some(Keyboard { wanted, events }), ..self }
    }

    pub(crate) fn tell_terminal(&self, event: TerminalEvent) {
        self.terminal.as_ref().map(|terminal| terminal.events.send(event));
    }

    /// Whether anyone got it.
    pub(crate) async fn send(&self, event: Event) -> bool {
        let Some(events) = &self.events else { return false };
        tokio::select! {
            biased;
            sent = events.send(event) => sent.is_ok(),
            () = self.cancel.cancelled() => false,
        }
    }
}
