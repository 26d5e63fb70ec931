//! A decision as a person reads it in a terminal.

use std::fmt::Write;

use shellvet_policy::{Decision, Finding, Source, Verdict};
use unicode_width::UnicodeWidthStr;

/// As wide as a verdict and the gap after it.
const MARGIN: &str = "      ";

/// `text` with every character that a terminal would obey, hide or reorder written as an escape.
pub fn visible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\n' | '\\' | '"' | '\'' => shown.push(c),
            '\t' => shown.push_str("    "),
            _ => shown.extend(c.escape_debug()),
        }
    }
    shown
}

/// [`visible`], for text that must not start a line of its own.
pub fn one_line(text: &str) -> String {
    visible(text).replace('\n', "\\n")
}

/// The command with the words of each finding underlined, then the summary.
pub fn render(command: &str, decision: &Decision) -> String {
    let mut text = String::new();
    let mut start = 0;
    // The strictest come first. Beside a rule's denial, what the mode thinks is noise.
    let is_ruled_out = decision
        .findings
        .first()
        .is_some_and(|first| first.verdict == Verdict::Deny && first.source != Source::Mode);
    let decides = |finding: &&Finding| {
        finding.verdict == decision.verdict && !(is_ruled_out && finding.source == Source::Mode)
    };
    let findings: Vec<&Finding> = decision.findings.iter().filter(decides).collect();
    for line in command.split('\n') {
        let verdict = if start == 0 { decision.verdict.to_string() } else { String::new() };
        let _ = writeln!(text, "{verdict:<0$}{1}", MARGIN.len(), visible(line));
        let here = start..=start + line.len();
        for finding in
            findings.iter().filter(|finding| here.contains(&finding.span[0].min(command.len())))
        {
            underline(&mut text, line, start, finding);
        }
        start += line.len() + 1;
    }
    let mut alternatives: Vec<&str> = Vec::new();
    for finding in findings {
        if let Some(instead) =
            finding.instead.as_deref().filter(|instead| !alternatives.contains(instead))
        {
            alternatives.push(instead);
            let _ = writeln!(text, "{MARGIN}Instead: {}", visible(instead));
        }
    }
    let _ = writeln!(text, "{MARGIN}{}", visible(&decision.summary));
    text
}

fn underline(text: &mut String, line: &str, line_start: usize, finding: &Finding) {
    let [from, to] = finding.span.map(|at| line.floor_char_boundary(at.saturating_sub(line_start)));
    let indent = " ".repeat(visible(&line[..from]).width());
    let marks = "^".repeat(visible(&line[from..to.max(from)]).width().max(1));
    let message = one_line(&finding.message);
    let _ = writeln!(text, "{MARGIN}{indent}{marks} {message} ({})", visible(&finding.rule));
}
