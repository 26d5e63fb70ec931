//! The changes to a policy file: the starter, imported rules, and the schema beside it.

use std::path::PathBuf;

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
  "overrides": { "delete/in-workspace": "ask" }
}
"#;

pub fn changes(path: PathBuf, imported: &Imported) -> anyhow::Result<Vec<Change>> {
    let is_json = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"));
    let load = |text: &str| {
        Policy::new(if is_json { Config::from_json(text) } else { Config::from_toml(text) }?)
    };
    let schema_path = path.with_file_name(SCHEMA_FILE);
    let mut wants_schema = false;
    let mut changes = vec![Change::new(path, |text| {
        let text = text.unwrap_or(if is_json { STARTER_JSON } else { STARTER_TOML });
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
