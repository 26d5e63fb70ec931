//! A preview's changes as a person reads them in a terminal.

use std::fmt::Write;

use shellvet_host::protocol::{Change, ChangeKind, FileKind};

use crate::report::{one_line, visible};

pub fn render(changes: &[Change]) -> String {
    let mut text = String::new();
    for change in changes {
        let verb = match change.kind {
            ChangeKind::Created => "created",
            ChangeKind::Changed => "changed",
            ChangeKind::Deleted => "deleted",
            ChangeKind::Renamed => "renamed",
            ChangeKind::Mode => "mode",
        };
        let from = change.from.as_ref().map(|from| format!("{from} → ")).unwrap_or_default();
        let slash = if change.file_kind == FileKind::Directory { "/" } else { "" };
        let modes = match (&change.old_mode, &change.new_mode) {
            (Some(old), Some(new)) if old != new => Some(format!("{old} → {new}")),
            _ => None,
        };
        let notes: String =
            modes.iter().chain(&change.summary).map(|note| format!(" ({note})")).collect();
        let heading = one_line(&format!("{verb:<8}{from}{}{slash}{notes}", change.path));
        let _ = writeln!(text, "{heading}");
        for line in change.diff.iter().flat_map(|diff| diff.split_terminator('\n')) {
            let _ = writeln!(text, "{}", visible(line));
        }
    }
    if changes.is_empty() { "Nothing would change.\n".to_owned() } else { text }
}
