//! `shellvet schema`.

use std::process::ExitCode;

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use shellvet_host::protocol::Protocol;
use shellvet_policy::Config;

#[derive(clap::Args)]
pub struct Args {
    document: Document,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Document {
    /// The policy file
    Policy,
    /// The requests and messages of `shellvet serve`
    Protocol,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let schema = match args.document {
        Document::Policy => text::<Config>(),
        Document::Protocol => text::<Protocol>(),
    };
    crate::stdout::print(schema?.as_bytes())
}

pub fn text<T: JsonSchema>() -> serde_json::Result<String> {
    let schema = SchemaSettings::draft07().into_generator().into_root_schema_for::<T>();
    Ok(serde_json::to_string_pretty(&schema)? + "\n")
}
