//! Settings files, read into one kind of tree and written back from it.

use configparser::ini::{Ini, IniDefault};
use serde::Deserialize;
use serde_json::{Map, Value};

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Format {
    /// With sections, and values that go on in indented lines.
    Ini,
    Npmrc,
    Yarnrc,
    #[default]
    Properties,
    /// Read as properties, and written as `-Dkey=value` options.
    JavaOptions,
    Toml,
    Yaml,
    Xml,
}

impl Format {
    pub fn read(self, text: &str) -> Option<Value> {
        match self {
            Self::Toml => toml::from_str(text).ok(),
            Self::Yaml => serde_yaml_ng::from_str(text).ok(),
            Self::Xml => Some(read_xml(roxmltree::Document::parse(text).ok()?.root())),
            Self::Ini => self.read_lines(text, &['=', ':']),
            Self::Yarnrc => self.read_lines(text, &[' ']),
            Self::Npmrc | Self::Properties | Self::JavaOptions => self.read_lines(text, &['=']),
        }
    }

    fn read_lines(self, text: &str, delimiters: &[char]) -> Option<Value> {
        let mut rules = IniDefault::default();
        (rules.default_section, rules.delimiters) = (String::new(), delimiters.into());
        (rules.case_sensitive, rules.multiline) = (true, self == Self::Ini);
        rules.enable_inline_comments = self == Self::Npmrc;
        let unquoted = |text: &str| match self {
            Self::Npmrc | Self::Yarnrc => text.trim_matches(['"', '\'']).to_owned(),
            _ => text.to_owned(),
        };
        let mut tree = Map::new();
        for (section, entries) in Ini::new_from_defaults(rules).read(text.to_owned()).ok()? {
            let entries = entries.into_iter().map(|(key, it)| {
                (unquoted(&key), unquoted(it.as_deref().unwrap_or("true")).into())
            });
            if section.is_empty() {
                tree.extend(entries);
            } else {
                tree.insert(section, Value::Object(entries.collect()));
            }
        }
        Some(tree.into())
    }

    pub fn write(self, tree: &Value) -> String {
        let lines = |line: &dyn Fn(&str, &str) -> String| -> String {
            entries(tree).filter_map(|(key, value)| Some(line(key, value.as_str()?))).collect()
        };
        match self {
            Self::Toml => toml::to_string(tree).unwrap_or_default(),
            Self::Yaml => serde_yaml_ng::to_string(tree).unwrap_or_default(),
            Self::Xml => write_xml(tree),
            Self::Ini => entries(tree)
                .map(|(section, it)| format!("[{section}]\n{}", Self::Properties.write(it)))
                .collect(),
            Self::Yarnrc => lines(&|key, value| match value {
                "true" | "false" => format!("{key:?} {value}\n"),
                _ => format!("{key:?} {value:?}\n"),
            }),
            Self::Npmrc | Self::Properties => {
                lines(&|key, value| format!("{key}={}\n", value.replace('\n', "\n  ")))
            }
            // Gradle's start script splits them as a shell would.
            Self::JavaOptions => {
                lines(&|key, value| match value.chars().all(char::is_alphanumeric) {
                    true => format!("-D{key}={value} "),
                    false => String::new(),
                })
            }
        }
    }
}

/// Adds to `strong` what only `weak` has. Lists are joined.
pub fn merge(strong: &mut Value, weak: Value) {
    match (strong, weak) {
        (Value::Object(strong), Value::Object(weak)) => {
            for (key, value) in weak {
                merge(strong.entry(key).or_insert(Value::Null), value);
            }
        }
        (Value::Array(strong), Value::Array(weak)) => strong.extend(weak),
        (strong @ Value::Null, weak) => *strong = weak,
        _ => {}
    }
}

pub fn entries(tree: &Value) -> impl Iterator<Item = (&String, &Value)> {
    tree.as_object().into_iter().flatten()
}

fn read_xml(node: roxmltree::Node) -> Value {
    let mut tree = Value::Null;
    for child in node.children().filter(roxmltree::Node::is_element) {
        let (name, value) = (child.tag_name().name(), read_xml(child));
        // `<mirrors>` lists each `<mirror>`, and `<repositories>` each `<repository>`.
        let is_item = node.tag_name().name().starts_with(name.trim_end_matches('y'));
        let value = if is_item { Value::Array(vec![value]) } else { value };
        merge(&mut tree, Value::from_iter([(name, value)]));
    }
    let text = node.text().map(str::trim).filter(|text| !text.is_empty());
    if tree.is_null() { text.into() } else { tree }
}

fn write_xml(tree: &Value) -> String {
    if let Value::String(text) = tree {
        return text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    }
    let mut xml = String::new();
    for (name, value) in entries(tree) {
        for item in value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice) {
            xml += &format!("<{name}>{}</{name}>\n", write_xml(item));
        }
    }
    xml
}
