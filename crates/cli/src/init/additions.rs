//! Adds imported rules to a policy's text without disturbing the rest.

use anyhow::Context;
use serde_json::{Value, json};
use shellvet_policy::Config;
use shellvet_policy::config::RuleConfig;
use toml_edit::{Array, ArrayOfTables, DocumentMut, Item, Table};

use super::import::{Imported, List};
use super::json;

/// What the policy doesn't have yet.
pub struct Additions<'a> {
    rules: Vec<&'a RuleConfig>,
    /// The whole new value of each list that changes.
    lists: Vec<(List, Vec<String>)>,
}

impl<'a> Additions<'a> {
    pub fn new(config: &Config, imported: &'a Imported) -> anyhow::Result<Self> {
        let sandbox = serde_json::to_value(&config.sandbox)?;
        let mut lists = Vec::new();
        for (&list, added) in &imported.lists {
            let old: Vec<String> = serde_json::from_value(sandbox[list.0][list.1].clone())?;
            // An imported ceiling takes the place of the default one.
            let is_default = list == List::ALLOWED_DOMAINS && old == ["*"];
            let mut new = if is_default { Vec::new() } else { old.clone() };
            for entry in added {
                if !new.contains(entry) {
                    new.push(entry.clone());
                }
            }
            if new != old {
                lists.push((list, new));
            }
        }
        let rules = imported.rules.iter().filter(|rule| !config.rules.contains(rule)).collect();
        Ok(Self { rules, lists })
    }

    pub fn is_empty(&self) -> bool {
        self.rules.is_empty() && self.lists.is_empty()
    }

    pub fn add_to_json(&self, text: &str) -> anyhow::Result<String> {
        let root = json::parse(text)?;
        for rule in &self.rules {
            json::list(&root, &["rules"])?.append(json::input(&json!(rule)));
        }
        for (List(table, key), entries) in &self.lists {
            let list = json::list(&root, &["sandbox", table, key])?;
            list.replace_with(json::input(&Value::from(entries.clone())));
        }
        Ok(root.to_string())
    }

    pub fn add_to_toml(&self, text: &str) -> anyhow::Result<String> {
        let mut document: DocumentMut = text.parse()?;
        for (List(table, key), entries) in &self.lists {
            let mut item = document.as_item_mut();
            for name in ["sandbox", table] {
                let mut new = Table::new();
                new.set_implicit(true);
                let is_inline = item.is_inline_table();
                item = item[name].or_insert(match is_inline {
                    true => new.into_inline_table().into(),
                    false => new.into(),
                });
            }
            let list = item[key].or_insert(Array::new().into());
            let list = list.as_array_mut().with_context(|| format!("{key} is not a list"))?;
            list.retain(|old| old.as_str() != Some("*") || entries.iter().any(|new| new == "*"));
            for entry in entries {
                if !list.iter().any(|old| old.as_str() == Some(entry)) {
                    list.push(entry);
                }
            }
        }
        for rule in &self.rules {
            let rule = toml_edit::ser::to_document(rule)?.into_table();
            match document["rules"].or_insert(ArrayOfTables::new().into()) {
                Item::ArrayOfTables(rules) => rules.push(rule),
                rules => {
                    rules
                        .as_array_mut()
                        .context("rules is not a list")?
                        .push(rule.into_inline_table());
                }
            }
        }
        Ok(document.to_string())
    }
}
