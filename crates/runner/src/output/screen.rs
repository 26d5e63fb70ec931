//! A terminal's output as a model reads it: the text on the screen, with no escape codes.

use avt::Terminal;
use avt::observer::Transcript;
use shellvet_host::protocol::TerminalSize;

/// A program that asks one of these waits for the answer.
const WHERE_IS_THE_CURSOR: &str = "\x1b[6n";
const WHAT_ARE_YOU: &str = "\x1b[c";

pub struct Screen {
    terminal: Terminal,
    scrolled: Transcript,
    /// It has been written to since it was last read.
    pub is_new: bool,
}

impl Screen {
    pub fn new(size: TerminalSize) -> Option<Self> {
        let terminal = Terminal::new(size.columns.into(), size.rows.into()).ok()?;
        Some(Self { terminal, scrolled: Transcript::new(), is_new: false })
    }

    /// Returns the lines that have scrolled off, and what a terminal would answer the program.
    pub fn feed(&mut self, output: &str) -> (String, String) {
        self.is_new = true;
        let lines = self.terminal.feed_with(output, &mut self.scrolled);
        let cursor = self.terminal.cursor();
        let position = format!("\x1b[{};{}R", cursor.row + 1, cursor.col + 1);
        let answers = [(WHERE_IS_THE_CURSOR, &*position), (WHAT_ARE_YOU, "\x1b[?62;22c")];
        let asked = answers.into_iter().filter(|(question, _)| output.contains(question));
        (joined(lines), asked.map(|(_, answer)| answer).collect())
    }

    /// Returns the lines that no longer fit.
    pub fn resize(&mut self, size: TerminalSize) -> String {
        joined(self.terminal.resize_with(size.columns.into(), size.rows.into(), &mut self.scrolled))
    }

    /// All that is on the screen, if that may have changed since the last time.
    pub fn take(&mut self) -> String {
        let mut lines = if std::mem::take(&mut self.is_new) {
            self.terminal.screen().text()
        } else {
            Vec::new()
        };
        lines.iter_mut().for_each(|line| line.truncate(line.trim_end().len()));
        lines.truncate(lines.iter().rposition(|line| !line.is_empty()).map_or(0, |last| last + 1));
        joined(lines)
    }
}

fn joined(lines: Vec<String>) -> String {
    lines.into_iter().map(|line| line + "\n").collect()
}
