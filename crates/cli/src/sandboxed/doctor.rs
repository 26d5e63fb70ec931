//! `shellvet doctor`.

use std::io::{self, Write};
use std::process::ExitCode;

use shellvet_sandbox::doctor::examine;

use crate::options::PolicyOptions;
use crate::report::visible;
use crate::sandboxed::runtime::block_on;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    options: PolicyOptions,
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let probes = block_on(async {
        let setup = args.options.load()?;
        let registries = shellvet_runner::examine_registries(&setup).await?;
        let mut probes = examine(setup).await?;
        probes.push(registries);
        probes.extend(super::hooked::probes(&std::path::absolute(&args.options.workspace)?));
        Ok(probes)
    })?;
    let mut output = io::stdout().lock();
    if args.json {
        writeln!(output, "{}", serde_json::to_string(&probes)?)?;
    }
    for probe in probes.iter().filter(|_| !args.json) {
        let mark = match (probe.ok, probe.required) {
            (true, _) => "ok",
            (false, true) => "FAIL",
            (false, false) => "warn",
        };
        writeln!(output, "{mark:<6}{:<12}{}", probe.name, visible(&probe.found))?;
        for line in probe.fix.iter().flat_map(|fix| fix.lines()) {
            writeln!(output, "      Fix: {line}")?;
        }
    }
    let can_run = probes.iter().all(|probe| probe.ok || !probe.required);
    Ok(if can_run { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
