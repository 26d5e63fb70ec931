//! `shellvet check`.

use std::io::{self, BufReader, BufWriter, Write};
use std::process::ExitCode;

use shellvet_host::setup::Setup;
use shellvet_policy::{Call, Decision, Verdict};

use crate::json_lines::{self, Line};
use crate::options::PolicyOptions;
use crate::report;

/// Room for the largest call with every byte escaped.
const MAX_LINE_BYTES: u64 = 8 << 20;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    options: PolicyOptions,
    /// Decide as if the shellvet runner will execute the command
    #[arg(long)]
    sandboxed: bool,
    /// Print the decision as JSON
    #[arg(long)]
    json: bool,
    /// Read a JSON call per input line, and print a JSON decision per output line
    #[arg(long, conflicts_with = "command")]
    batch: bool,
    /// The bash command, as one argument
    #[arg(required_unless_present = "batch")]
    command: Option<String>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let mut setup = args.options.load()?;
    setup.context.sandboxed = args.sandboxed;
    let Some(command) = args.command else {
        return crate::stdout::finish(batch(&setup));
    };
    let decision = setup.policy.check(&Call::command(&command), &setup.context)?;
    let text = if args.json {
        serde_json::to_string(&decision)? + "\n"
    } else {
        report::render(&command, &decision)
    };
    io::stdout().write_all(text.as_bytes())?;
    Ok(ExitCode::from(match decision.verdict {
        Verdict::Allow => 0,
        Verdict::Ask => 3,
        Verdict::Deny => 4,
    }))
}

fn batch(setup: &Setup) -> io::Result<()> {
    let mut input = BufReader::with_capacity(1 << 16, io::stdin().lock());
    let mut output = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    let mut line = Vec::new();
    for number in 1_u64.. {
        // A caller that waits for each answer before it sends the next call must get it now.
        if !input.buffer().contains(&b'\n') {
            output.flush()?;
        }
        let answer = match json_lines::next(&mut input, MAX_LINE_BYTES, &mut line)? {
            None => break,
            Some(Line::Blank) => continue,
            Some(Line::TooLong(_)) => Err(anyhow::anyhow!("the line is longer than 8 MiB")),
            Some(Line::Json(json)) => decide(setup, json),
        };
        match answer {
            Ok(decision) => serde_json::to_writer(&mut output, &decision)?,
            Err(error) => serde_json::to_writer(
                &mut output,
                &serde_json::json!({ "verdict": Verdict::Deny, "error": format!("line {number}: {error}") }),
            )?,
        }
        output.write_all(b"\n")?;
    }
    output.flush()
}

fn decide(setup: &Setup, json: &[u8]) -> anyhow::Result<Decision> {
    Ok(setup.policy.check(&serde_json::from_slice(json)?, &setup.context)?)
}
