//! How a caller follows and controls one call.

use std::sync::Arc;

use tokio::sync::{mpsc, watch};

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
    pub(crate) passes_input: bool,
    pub(crate) passes_output: bool,
}

impl Client {
    /// While `events` is full, the command waits.
    pub fn new(events: mpsc::Sender<Event>, cancel: Cancel) -> Self {
        Self { events: Some(events), cancel, ..Self::default() }
    }

    /// The command reads this process's standard input.
    #[must_use]
    pub fn passing_input(self) -> Self {
        Self { passes_input: true, ..self }
    }

    /// The command's output goes, byte for byte, to this process's own and not into the result.
    #[must_use]
    pub fn passing_output(self) -> Self {
        Self { passes_output: true, ..self }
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
