//! `tools.toml`, which describes its own fields.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use fast_glob::glob_match;
use serde::Deserialize;

use super::formats::Format;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Tool {
    pub name: String,
    pub format: Format,
    pub files: Vec<String>,
    pub system_files: Vec<String>,
    variable_prefixes: Vec<String>,
    registry_variables: Vec<String>,
    harmless_variables: Vec<String>,
    registries: Vec<String>,
    certificates: Vec<String>,
    harmless: Vec<String>,
    pub carried_as: Option<String>,
    pub pointers: BTreeMap<String, String>,
    pub link: Option<(String, String)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Registry,
    Certificate,
    Harmless,
}

pub fn tools() -> &'static [Tool] {
    #[derive(Deserialize)]
    struct Table {
        tool: Vec<Tool>,
    }
    static TABLE: LazyLock<Table> = LazyLock::new(|| {
        toml::from_str(include_str!("../../tools.toml")).expect("a tested constant")
    });
    &TABLE.tool
}

impl Tool {
    /// What the setting at `path` is, if it is listed.
    pub fn setting(&self, path: &str) -> Option<Kind> {
        // pip reads `index_url` as `index-url`.
        let dashed = path.replace('_', "-");
        self.find(|pattern| glob_match(pattern, path) || glob_match(pattern, &dashed))
    }

    /// What the variable `name` is, if it is listed.
    pub fn variable(&self, name: &str) -> Option<Kind> {
        let is_in = |patterns: &[String]| patterns.iter().any(|it| glob_match(it, name));
        if is_in(&self.registry_variables) {
            return Some(Kind::Registry);
        } else if is_in(&self.harmless_variables) {
            return Some(Kind::Harmless);
        }
        let rest = self.variable_prefixes.iter().find_map(|prefix| name.strip_prefix(prefix))?;
        let letters =
            |text: &'_ str| -> Vec<u8> { text.bytes().filter(|it| !b"-_".contains(it)).collect() };
        let (is_bare, rest) = (rest == name, letters(rest));
        self.find(|pattern| match is_bare {
            true => pattern == name,
            false => letters(pattern.trim_start_matches("*/")).eq_ignore_ascii_case(&rest),
        })
    }

    fn find(&self, is_match: impl Fn(&str) -> bool) -> Option<Kind> {
        let lists = [
            (Kind::Registry, &self.registries),
            (Kind::Certificate, &self.certificates),
            (Kind::Harmless, &self.harmless),
        ];
        lists.iter().find(|(_, list)| list.iter().any(|it| is_match(it))).map(|(kind, _)| *kind)
    }
}
