//! `shellvet log`.

mod suggest;

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use shellvet_host::audit::{Found, Search};
use shellvet_host::protocol::AuditEntry;
use shellvet_host::setup::{PolicySource, Setup};
use shellvet_policy::Verdict;

use crate::report::{one_line, visible};

/// The formatter stops at the year 9999.
const LAST_TIME: u64 = 253_402_300_799_000;

#[derive(clap::Args)]
pub struct Args {
    /// Only this workspace's calls [default: every workspace's; with --suggest, this folder's]
    #[arg(long, value_name = "DIR")]
    workspace: Option<PathBuf>,
    /// Only this session's calls
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// Only calls with these verdicts: allow, ask or deny
    #[arg(long, value_delimiter = ',', value_parser = parse_verdict)]
    verdict: Vec<Verdict>,
    /// Only calls from this time on: an age such as 2h, or a date or time in UTC
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    since: Option<u64>,
    /// Only calls up to this time
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    until: Option<u64>,
    /// How many of the latest calls to print; with --json, how many records
    #[arg(long, short = 'n', default_value_t = 100)]
    limit: usize,
    /// Print the calls' records, a JSON object per line
    #[arg(long)]
    json: bool,
    /// Print policy lines for what was approved or blocked again and again
    #[arg(long, conflicts_with_all = ["json", "limit", "verdict"])]
    suggest: bool,
    /// With --suggest: the policy file [default: $SHELLVET_POLICY, else the one in your config folder]
    #[arg(long, value_name = "FILE", requires = "suggest")]
    policy: Option<PathBuf>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let Args { workspace, session, verdict: verdicts, since, until, limit, .. } = args;
    let workspace = workspace.or(args.suggest.then(|| ".".into()));
    let workspace = workspace
        .map(|path| path.canonicalize().or_else(|_| std::path::absolute(path)))
        .transpose()?;
    let search = Search {
        workspace: workspace.as_ref().map(|path| path.to_string_lossy().into_owned()),
        limit: (!args.suggest).then_some(limit),
        session,
        verdicts,
        since,
        until,
    };
    let Found { calls, unreadable } = search.run(shellvet_host::state::root()?.as_ref())?;
    let texts = if let Some(workspace) = workspace.filter(|_| args.suggest) {
        let source = args.policy.map_or(PolicySource::Discover, PolicySource::File);
        vec![suggest::suggestions(&calls, &Setup::load(source, &workspace, None)?)?]
    } else if args.json {
        let mut records = Vec::from_iter(calls.iter().flat_map(|(_, records)| records));
        records.sort_by_key(|record| record.time);
        let latest = &records[records.len().saturating_sub(limit)..];
        latest.iter().map(serde_json::to_string).collect::<Result<_, _>>()?
    } else {
        calls.iter().map(|(entry, _)| describe(entry)).collect()
    };
    let mut output = BufWriter::new(io::stdout().lock());
    let printed = texts.iter().try_for_each(|text| writeln!(output, "{text}"));
    match printed.and_then(|()| output.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => return Err(error.into()),
        _ if unreadable > 0 => eprintln!("shellvet: skipped {unreadable} lines that can't be read"),
        _ if texts.is_empty() && !args.json => eprintln!("shellvet: the log has no such call"),
        _ => {}
    }
    Ok(ExitCode::SUCCESS)
}

/// Each line of a command has a sign before it, so that none can pass for a line of the log.
fn describe(entry: &AuditEntry) -> String {
    let AuditEntry { session, call, workspace, outcome, subject, .. } = entry;
    let time = UNIX_EPOCH + Duration::from_millis(entry.time.min(LAST_TIME));
    let time = humantime::format_rfc3339_seconds(time);
    let mut lines = vec![format!("{time}  {outcome}  {session}/{call}  {workspace}")];
    match &entry.tool {
        Some(tool) => lines.push(format!("  @ {tool} {subject}")),
        None if subject.is_empty() => {}
        None => lines.extend(visible_lines(subject)),
    }
    if let Some((verdict, mode)) = entry.verdict.zip(entry.mode) {
        let rules = String::from_iter(entry.rules.iter().map(|rule| format!(", {rule}")));
        lines.push(format!("    {verdict} in {mode} mode{rules}"));
    }
    lines.extend(entry.steps.iter().map(|step| format!("    {step}")));
    Vec::from_iter(lines.iter().map(|line| one_line(line))).join("\n")
}

fn visible_lines(command: &str) -> Vec<String> {
    let signed = |(at, line)| format!("  {} {line}", if at == 0 { '$' } else { '>' });
    visible(command).split('\n').enumerate().map(signed).collect()
}

fn parse_verdict(text: &str) -> Result<Verdict, String> {
    serde_json::from_value(text.into()).map_err(|_| "expected allow, ask or deny".to_owned())
}

/// In milliseconds since 1970.
fn parse_time(text: &str) -> Result<u64, String> {
    let age = humantime::parse_duration(text).ok();
    let time =
        age.map(|age| SystemTime::now().checked_sub(age).unwrap_or(UNIX_EPOCH)).or_else(|| {
            let mut forms = ["", ":00", " 00:00:00"].into_iter();
            forms.find_map(|rest| humantime::parse_rfc3339_weak(&format!("{text}{rest}")).ok())
        });
    let time = time.ok_or("expected an age such as 2h, or a time such as 2027-01-31T09:30")?;
    Ok(time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as u64))
}
