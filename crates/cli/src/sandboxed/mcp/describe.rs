//! A call and its decision, as the person who approves it reads them.

use std::fmt::Write;

use shellvet_policy::{Call, Decision, Verdict};

use crate::report::{one_line, visible};

/// How much of a file's new text the person is shown.
const MAX_SHOWN_BYTES: usize = 2000;

/// The model's text is indented, so that none of it passes for ours.
pub fn describe(call: &Call, decision: &Decision) -> String {
    let indented = |text: &str| format!("    {}", visible(text).replace('\n', "\n    "));
    let mut text = match &call.command {
        Some(command) => format!("Run this command?\n\n{}\n", indented(command)),
        None => {
            let job =
                call.job.as_ref().map(|job| format!(" for {}", one_line(job))).unwrap_or_default();
            format!("Allow {}{job}?\n\n{}\n", call.tool, indented(call.text()))
        }
    };
    for (label, part) in
        [("Content", &call.content), ("Find", &call.search), ("Replace with", &call.replace)]
    {
        let Some(part) = part else { continue };
        let shown = &part[..part.floor_char_boundary(MAX_SHOWN_BYTES)];
        let _ = writeln!(text, "\n{label}:\n{}", indented(shown));
        if shown.len() < part.len() {
            let _ = writeln!(text, "and {} more bytes.", part.len() - shown.len());
        }
    }
    let _ = write!(text, "\n{}", one_line(&decision.summary));
    for finding in decision.findings.iter().filter(|finding| finding.verdict == Verdict::Ask) {
        let _ = write!(text, "\n- {} ({})", one_line(&finding.message), one_line(&finding.rule));
    }
    text
}
