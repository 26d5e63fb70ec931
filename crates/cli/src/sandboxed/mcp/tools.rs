//! The tools that the model sees. Those that are calls take their fields from `Call`'s schema.

use anyhow::{Context as _, ensure};
use rmcp::model::{JsonObject, Tool, ToolAnnotations};
use schemars::generate::SchemaSettings;
use serde::Deserialize;
use serde_json::{Value, json};
use shellvet_policy::{Call, Config, Context};

pub enum Action {
    Run(Box<Call>),
    ListJobs,
    JobOutput { job: String, wait: u64, quiet: u64 },
    StopJob { job: String },
}

#[derive(Deserialize, schemars::JsonSchema)]
struct JobArguments {
    /// The id that `runCommand` returned.
    job: String,
    /// Wait up to this many milliseconds for output, or for the job to end.
    #[serde(default)]
    wait: u64,
    /// Then go on waiting, until it has printed nothing for this many milliseconds.
    #[serde(default)]
    quiet: u64,
}

/// The name, the required fields, the optional ones, whether it only reads, and the description.
const TOOLS: [(&str, &str, &str, bool, &str); 10] = [
    (
        "runCommand",
        "command",
        "description timeout runInBackground tty hosts paths dangerouslyDisableSandbox",
        false,
        "Runs a bash command in a sandbox. The shell keeps its folder, variables and functions between calls, and a \
         process left running with & becomes a job. For a REPL, an editor or a prompt, set tty and \
         runInBackground, then use jobInput. A script or build reaches only the hosts in `hosts`.",
    ),
    ("readFile", "path", "offset length", true, "Reads a text file, or a part of it."),
    ("writeFile", "path content", "", false, "Creates or replaces a file."),
    ("editFile", "path search replace", "replaceAll", false, "Replaces exact text in a file."),
    ("listDirectory", "path", "", true, "Lists a folder. `.` is the workspace."),
    ("listJobs", "", "", true, "Lists the commands that were started with `runInBackground`."),
    (
        "jobOutput",
        "job",
        "wait quiet",
        true,
        "Returns what a job has printed since last time. With a terminal, that ends with its screen.",
    ),
    ("jobInput", "job input", "endInput", false, "Types into a job that has a terminal."),
    (
        "undo",
        "",
        "checkpoint",
        false,
        "Takes back the file changes of your latest call, or of all your calls from `checkpoint` on.",
    ),
    ("stopJob", "job", "", false, "Ends a background job, and returns the rest of its output."),
];

pub fn instructions(context: &Context) -> String {
    format!(
        "These tools work in {}, in shellvet's {} mode. A policy decides each call, and the user \
         may be asked. When a call is refused or blocked, the result says why and what to do.",
        context.workspace.as_deref().unwrap_or("."),
        context.mode.unwrap_or_default(),
    )
}

pub fn list(config: &Config) -> Vec<Tool> {
    let mut generator = SchemaSettings::draft2020_12().into_generator();
    let schemas =
        [generator.root_schema_for::<JobArguments>(), generator.root_schema_for::<Call>()];
    let field = |name: &str| {
        let found = schemas.iter().find_map(|schema| schema.get("properties")?.get(name))?;
        // Some models' APIs take neither a list of types nor a format such as uint64.
        let kind = found["type"].get(0).unwrap_or(&found["type"]);
        let mut plain = json!({ "type": kind, "description": found["description"] });
        if name == "path" {
            plain["description"] = "Relative to the workspace, or absolute.".into();
        }
        if let Some(items) = found.get("items") {
            plain["items"] = items.clone();
        }
        Some((name.to_owned(), plain))
    };
    let is_offered =
        |name: &&str| *name != "dangerouslyDisableSandbox" || config.sandbox.allow_unsandboxed;
    let tools = TOOLS.map(|(name, required, optional, only_reads, description)| {
        let required: Vec<_> = required.split_whitespace().collect();
        let names = required.iter().copied().chain(optional.split_whitespace().filter(is_offered));
        let schema = JsonObject::from_iter([
            ("type".into(), "object".into()),
            ("properties".into(), names.filter_map(field).collect()),
            ("required".into(), required.into()),
            ("additionalProperties".into(), false.into()),
        ]);
        Tool::new(name, description, schema).annotate(ToolAnnotations::new().read_only(only_reads))
    });
    tools.into()
}

pub fn read(tool: &Tool, mut arguments: JsonObject) -> anyhow::Result<Action> {
    let (name, schema) = (&*tool.name, &tool.input_schema);
    arguments.retain(|_, value| !value.is_null());
    for given in arguments.keys() {
        ensure!(schema["properties"].get(given).is_some(), "{name} takes no {given:?}");
    }
    for needed in schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str) {
        ensure!(arguments.contains_key(needed), "{name} needs {needed:?}");
    }
    let arguments = Value::Object(arguments);
    Ok(match name {
        "listJobs" => Action::ListJobs,
        "jobOutput" => parse(arguments)
            .map(|JobArguments { job, wait, quiet }| Action::JobOutput { job, wait, quiet })?,
        "stopJob" => Action::StopJob { job: parse::<JobArguments>(arguments)?.job },
        _ => Action::Run(Box::new(Call { tool: name.into(), ..parse(arguments)? })),
    })
}

fn parse<T: serde::de::DeserializeOwned>(arguments: Value) -> anyhow::Result<T> {
    serde_path_to_error::deserialize(arguments).context("bad argument")
}
