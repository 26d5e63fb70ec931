//! `shellvet log`.

use std::collections::VecDeque;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, UNIX_EPOCH};

use shellvet_host::audit;
use shellvet_host::protocol::{AuditEvent, AuditRecord};

use crate::report::one_line;

#[derive(clap::Args)]
pub struct Args {
    /// Only this workspace's records [default: every workspace's]
    #[arg(long, value_name = "DIR")]
    workspace: Option<PathBuf>,
    /// How many of the latest records to print
    #[arg(long, short = 'n', default_value_t = 100)]
    limit: usize,
    /// Print a JSON record per line
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let workspace = args
        .workspace
        .map(|path| path.canonicalize().or_else(|_| std::path::absolute(path)))
        .transpose()?;
    let (mut latest, mut damaged) = (VecDeque::new(), 0);
    for file in audit::files()?.iter().rev() {
        let (room, mut found) = (args.limit - latest.len(), VecDeque::new());
        if room == 0 {
            break;
        }
        for record in audit::read(file)? {
            match record? {
                None => damaged += 1,
                Some(record)
                    if workspace
                        .as_ref()
                        .is_none_or(|path| path.as_os_str() == &*record.workspace) =>
                {
                    found.push_back(record);
                    found.drain(..found.len().saturating_sub(room));
                }
                Some(_) => {}
            }
        }
        found.append(&mut latest);
        latest = found;
    }
    let mut output = BufWriter::new(io::stdout().lock());
    let printed = latest.iter().try_for_each(|record| {
        let line = if args.json { serde_json::to_string(record)? } else { describe(record) };
        writeln!(output, "{line}")
    });
    match printed.and_then(|()| output.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => return Err(error.into()),
        _ if damaged > 0 => eprintln!("shellvet: skipped {damaged} lines that can't be read"),
        _ => {}
    }
    Ok(ExitCode::SUCCESS)
}

fn describe(record: &AuditRecord) -> String {
    let what = match &record.event {
        AuditEvent::Decision { tool, subject, mode, verdict, preview, .. } => {
            let kind = if *preview { "preview of " } else { "" };
            format!("{verdict:<9} {subject}  ({kind}{tool}, {mode} mode, in {})", record.workspace)
        }
        AuditEvent::Approval { subject, approved: true } => format!("approved  {subject}"),
        AuditEvent::Approval { subject, approved: false } => format!("rejected  {subject}"),
        AuditEvent::Refusal { refusal } => format!("refused   {refusal:?}"),
        AuditEvent::Credentials { names } => format!("given     {}", names.join(", ")),
        AuditEvent::Violation { violation } => format!("blocked   {}", violation.message),
        AuditEvent::Exit { status, exit_code, duration_ms } => {
            format!("exit      {exit_code} ({status:?}, {duration_ms} ms)")
        }
        AuditEvent::Mode { mode } => format!("mode      {mode}"),
        AuditEvent::RulesAdded { count } => format!("rules     {count} added"),
        AuditEvent::Applied { paths, .. } => format!("applied   {paths} paths"),
        AuditEvent::Undone { paths, .. } => format!("undone    {paths} paths"),
        AuditEvent::Redone { paths, .. } => format!("redone    {paths} paths"),
    };
    // The formatter stops at the year 9999.
    let time = humantime::format_rfc3339_seconds(
        UNIX_EPOCH + Duration::from_millis(record.time.min(253_402_300_799_000)),
    );
    one_line(&format!("{time} {}/{:<3} {what}", record.session, record.call))
}
