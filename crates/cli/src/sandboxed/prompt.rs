//! Questions for the person at the terminal. Standard input may be the command's, so they go to /dev/tty.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};

/// Whether somebody is watching: a program that captures our errors would never see a question.
pub fn is_possible() -> bool {
    (io::stdin().is_terminal() || io::stderr().is_terminal()) && terminal().is_ok()
}

/// `None` if nobody can be asked.
pub async fn confirm(question: String) -> Option<bool> {
    let ask = move || {
        let mut terminal = terminal().ok().filter(|_| is_possible())?;
        write!(terminal, "{question} [y/N] ").ok()?;
        // A terminal gives one line for each read.
        let mut line = [0; 256];
        let length = terminal.read(&mut line).ok()?;
        Some(matches!(&line[..length].trim_ascii().to_ascii_lowercase()[..], b"y" | b"yes"))
    };
    tokio::task::spawn_blocking(ask).await.ok().flatten()
}

/// The question about protected paths that a running command has met.
pub fn about_paths(paths: &[String], reason: &str) -> String {
    format!(
        "The running command wants to change {}: {reason}. Let it, and files of that kind in the same folder?",
        crate::report::one_line(&paths.join(", "))
    )
}

fn terminal() -> io::Result<File> {
    File::options().read(true).write(true).open("/dev/tty")
}

/// How the audit log names whoever answers at the command line.
pub fn approver(says_yes: bool) -> String {
    let user = std::env::var("USER").unwrap_or_else(|_| "the user".to_owned());
    if says_yes { format!("{user} (--yes)") } else { user }
}
