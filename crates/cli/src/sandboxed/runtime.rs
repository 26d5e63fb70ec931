//! What the subcommands that run things share: a runtime, and the signals that end them.

use std::io;

use tokio::signal::unix::{Signal, SignalKind, signal};

/// Runs `work` on this thread, and doesn't wait for threads that are blocked on a stream.
#[inline(never)] // Its large frame would cost every other subcommand page faults.
pub fn block_on<T>(work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    shellvet_sandbox::use_built_in_resolver();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(work);
    runtime.shutdown_background();
    outcome
}

pub struct Interruptions([Signal; 3]);

impl Interruptions {
    const KINDS: [SignalKind; 3] =
        [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()];

    pub fn catch() -> io::Result<Self> {
        let [a, b, c] = Self::KINDS.map(signal);
        Ok(Self([a?, b?, c?]))
    }

    /// The exit status that stands for the next signal.
    pub async fn next(&mut self) -> u8 {
        let [a, b, c] = &mut self.0;
        let index = tokio::select! {
            _ = a.recv() => 0,
            _ = b.recv() => 1,
            _ = c.recv() => 2,
        };
        128 + Self::KINDS[index].as_raw_value() as u8
    }
}
