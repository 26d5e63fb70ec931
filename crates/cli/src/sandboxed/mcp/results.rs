//! What a call did, as text for the model and as data for the client.

use rmcp::model::{CallToolResult, ContentBlock};
use serde_json::{Value, json};
use shellvet_host::protocol::{FileResult, Job, JobOutput, Recorded, RunResult, Status, Violation};

/// The text names no more changed paths than this.
const MAX_NAMED: usize = 10;

pub fn failure(message: String) -> CallToolResult {
    CallToolResult::error(vec![ContentBlock::text(message)])
}

pub fn of_run(result: &RunResult) -> CallToolResult {
    let mut notes = match (&result.job, &result.file) {
        (Some(job), _) if result.status == Status::Running => vec![format!("Started job {job}.")],
        (_, Some(FileResult::ReadFile { size, next_offset: Some(offset) })) => {
            vec![format!("The file has {size} bytes. Read on from offset {offset}.")]
        }
        (_, Some(_)) => Vec::new(),
        _ => vec![ending(result.status, Some(result.exit_code))],
    };
    notes.extend(aftermath(&result.violations, &result.notices, &result.recorded));
    let mut data = json!(result);
    data.as_object_mut().map(|fields| fields.remove("decision"));
    respond([&result.stdout, &result.stderr], notes, data, result.exit_code != 0)
}

pub fn of_job(output: &JobOutput) -> CallToolResult {
    let mut notes = vec![ending(output.job.status, output.job.exit_code)];
    if output.dropped_bytes > 0 {
        notes.push(format!("{} bytes of older output were dropped.", output.dropped_bytes));
    }
    notes.extend(aftermath(&output.violations, &output.notices, &output.recorded));
    respond([&output.stdout, &output.stderr], notes, json!(output), false)
}

pub fn of_jobs(jobs: &[Job]) -> CallToolResult {
    CallToolResult::structured(json!({ "jobs": jobs }))
}

fn ending(status: Status, exit_code: Option<i32>) -> String {
    match status {
        Status::Exited => format!("Exit code {}.", exit_code.unwrap_or_default()),
        Status::TimedOut => "It timed out.".into(),
        Status::Cancelled => "It was stopped.".into(),
        Status::Killed => "It was killed.".into(),
        Status::Running => "It is still running.".into(),
        Status::Refused => "It was not run.".into(),
    }
}

fn changed(Recorded { checkpoint, changes, change_counts, unkept }: &Recorded) -> Option<String> {
    let paths: Vec<_> = changes.iter().take(MAX_NAMED).map(|change| &*change.path).collect();
    let more = if changes.len() > MAX_NAMED { " and more" } else { "" };
    let lost = if unkept.is_empty() {
        String::new()
    } else {
        format!(" Undo can't restore {}.", unkept.join(", "))
    };
    Some(format!(
        "Checkpoint {}: {} ({}{more}).{lost}",
        checkpoint.as_ref()?,
        (*change_counts)?,
        paths.join(", ")
    ))
}

/// What was blocked, what else the model should know, and what changed.
fn aftermath(violations: &[Violation], notices: &[String], recorded: &Recorded) -> Vec<String> {
    let blocked = violations.iter().map(|it| format!("{} {}", it.message, it.remedy));
    blocked.chain(notices.iter().cloned()).chain(changed(recorded)).collect()
}

fn respond(output: [&str; 2], notes: Vec<String>, data: Value, failed: bool) -> CallToolResult {
    let notes = notes.iter().map(|note| format!("[{note}]"));
    let mut text = String::new();
    for part in output.map(str::to_owned).into_iter().chain(notes).filter(|part| !part.is_empty()) {
        if !text.is_empty() && !text.ends_with('\n') {
            text.push('\n');
        }
        text += &part;
    }
    let mut result = CallToolResult::success(vec![ContentBlock::text(text)]);
    result.structured_content = Some(data);
    result.is_error = Some(failed);
    result
}
