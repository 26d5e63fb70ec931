//! What a command has produced and nobody has taken yet.

use std::sync::Mutex;

use shellvet_host::lock;
use shellvet_host::protocol::{TerminalSize, Violation};
use tokio::sync::watch;

use super::capture::{Capture, Captured};
use super::screen::Screen;

pub struct Produced {
    outputs: [Mutex<Capture>; 2],
    /// Stands before the first of the outputs, if the command has a terminal.
    screen: Option<Mutex<Screen>>,
    pub violations: Mutex<Vec<Violation>>,
    pub notices: Mutex<Vec<String>>,
    /// Touched whenever there is more.
    pub news: watch::Sender<()>,
}

impl Produced {
    pub fn new(outputs: [Capture; 2], terminal: Option<TerminalSize>) -> Self {
        let (violations, notices, news) = Default::default();
        let screen = terminal.and_then(Screen::new).map(Mutex::new);
        Self { outputs: outputs.map(Mutex::new), screen, violations, notices, news }
    }

    /// Takes whole characters. Returns what a terminal would answer to them.
    pub fn push(&self, stream: usize, bytes: &[u8]) -> String {
        let screen = self.screen.as_ref().filter(|_| stream == 0);
        let (lines, answer) =
            screen.map(|it| lock(it).feed(&String::from_utf8_lossy(bytes))).unzip();
        lock(&self.outputs[stream]).push(lines.as_ref().map_or(bytes, String::as_bytes));
        self.news.send_replace(());
        answer.unwrap_or_default()
    }

    pub fn resize(&self, size: TerminalSize) {
        let lines = self.screen.as_ref().map(|screen| lock(screen).resize(size));
        lock(&self.outputs[0]).push(lines.unwrap_or_default().as_bytes());
    }

    pub fn has_output(&self) -> bool {
        self.outputs.iter().any(|it| !lock(it).is_empty())
            || self.screen.iter().any(|it| lock(it).is_new)
    }

    /// Standard output and error so far.
    pub fn take_output(&self) -> [Captured; 2] {
        self.screen.iter().for_each(|it| lock(&self.outputs[0]).push(lock(it).take().as_bytes()));
        self.outputs.each_ref().map(|capture| lock(capture).take())
    }

    pub fn notice(&self, text: String) {
        lock(&self.notices).push(text);
    }
}
