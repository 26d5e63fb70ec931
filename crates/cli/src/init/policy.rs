//! The changes to a policy file: the starter, imported rules, and the schema beside it.

use std::path::PathBuf;

use shellvet_host::setup;
use shellvet_policy::{Config, Policy};

use super::additions::Additions;
use super::change::Change;
use super::import::Imported;
use crate::schema;

/// Written beside the policy, where its first line tells editors to look.
pub const SCHEMA_FILE: &str = "policy.schema.json";

const STARTER_TOML: &str = include_str!("starter.toml");
const STARTER_JSON: &str = r#"{
  "$schema": "./policy.schema.json",
  "mode": "workspace",
  "overrides": {}
}
"#;

/// In the sandbox `rm -rf build` runs. An agent without it gets a question in place of the denial.
fn starter(is_json: bool, lacks_sandbox: bool) -> String {
    match (is_json, lacks_sandbox) {
        (true, true) => STARTER_JSON.replace("{}", r#"{ "delete/in-workspace": "ask" }"#),
        (true, false) => STARTER_JSON.into(),
        (false, true) => {
            STARTER_TOML.replace("[overrides]", "[overrides]\n\"delete/in-workspace\" = \"ask\"")
        }
        (false, false) => STARTER_TOML.into(),
    }
}

pub fn changes(
    path: PathBuf,
    imported: &Imported,
    lacks_sandbox: bool,
) -> anyhow::Result<Vec<Change>> {
    let is_json = setup::is_json(&path);
    let load = |text: &str| {
        Policy::new(if is_json { Config::from_json(text) } else { Config::from_toml(text) }?)
    };
    let schema_path = path.with_file_name(SCHEMA_FILE);
    let (starter, mut wants_schema) = (starter(is_json, lacks_sandbox), false);
    let mut changes = vec![Change::new(path, |text| {
        let text = text.unwrap_or(&starter);
        wants_schema = text.contains(&format!("./{SCHEMA_FILE}"));
        let additions = Additions::new(load(text)?.config(), imported)?;
        if additions.is_empty() {
            return Ok(Some(text.to_owned()));
        }
        let text = if is_json { additions.add_to_json(text) } else { additions.add_to_toml(text) }?;
        load(&text)?;
        Ok(Some(text))
    })?];
    if wants_schema {
        changes.push(Change::new(schema_path, |_| Ok(Some(schema::text::<Config>()?)))?);
    }
    Ok(changes)
}
