//! Packs the built-in specs and rules, so that start-up parses none that it doesn't need.
//!
//! Each program and subcommand becomes a piece of compact JSON, found through a sorted index of
//! names. The index holds offsets, not pointers, so loading the binary doesn't relocate it. The rules
//! are all needed at once, and become constants.

use std::collections::BTreeMap;
use std::error::Error;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

use serde_json::Value;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    pack_specs(&out)?;
    pack_guarded_names(&out)?;
    pack_rules(&out)
}

/// The value of `key` in each TOML file of `folder`, in the order of their names.
fn read_folder(folder: &str, key: &str) -> Result<Vec<Value>> {
    println!("cargo::rerun-if-changed={folder}");
    let mut paths =
        fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "toml"));
    paths.sort();
    let read = |path: &Path| -> Result<Value> {
        Ok(toml::from_str::<Value>(&fs::read_to_string(path)?)?[key].take())
    };
    paths
        .iter()
        .map(|path| read(path).map_err(|error| format!("{}: {error}", path.display()).into()))
        .collect()
}

fn pack_specs(out: &Path) -> Result<()> {
    let mut specs = Vec::new();
    for file in read_folder("specs", "programs")? {
        let Value::Object(programs) = file else {
            return Err("a spec file has no programs".into());
        };
        specs.extend(programs);
    }
    let program_count = specs.len();
    let mut packed = String::new();
    let mut entries = Vec::new();
    let mut names = BTreeMap::new();
    // Subcommands join the end of the list, and are packed in their turn.
    while let Some((name, spec)) = specs.get_mut(entries.len()) {
        let (name, mut spec) = (name.clone(), spec.take());
        fold_blanks(&mut spec);
        let fields = spec.as_object_mut().ok_or("a spec is not a table")?;
        fields.remove("examples");
        let aliases = fields.remove("aliases").unwrap_or_default();
        let aliases = aliases.as_str().unwrap_or_default();
        for alias in aliases.split_whitespace().chain([name.as_str()]) {
            if entries.len() < program_count
                && names.insert(alias.to_owned(), entries.len()).is_some()
            {
                return Err(format!("the program {alias} has two specs").into());
            }
        }
        let first_sub = specs.len();
        if let Some(Value::Object(subs)) = fields.remove("sub") {
            specs.extend(subs);
        }
        let [name, aliases] = [&name, aliases].map(|text| append(&mut packed, text));
        entries.push([
            name,
            aliases,
            append(&mut packed, &spec.to_string()),
            [first_sub, specs.len()],
        ]);
    }
    let mut index = |is_prefix: bool| -> Vec<([usize; 2], usize)> {
        let names = names.iter().filter(|(name, _)| name.ends_with('*') == is_prefix);
        names.map(|(name, spec)| (append(&mut packed, name.trim_end_matches('*')), *spec)).collect()
    };
    let mut code = String::new();
    for (table, entries) in [("NAMES", index(false)), ("PREFIXES", index(true))] {
        writeln!(code, "static {table}: [(Range, u32); {}] = {entries:?};", entries.len())?;
    }
    writeln!(code, "const PROGRAM_COUNT: u32 = {program_count};")?;
    writeln!(code, "const SPEC_COUNT: usize = {};", entries.len())?;
    writeln!(code, "static SPECS: [[Range; 4]; SPEC_COUNT] = {entries:?};")?;
    fs::write(out.join("specs.txt"), packed)?;
    Ok(fs::write(out.join("specs.rs"), code)?)
}

fn append(packed: &mut String, text: &str) -> [usize; 2] {
    packed.push_str(text);
    [packed.len() - text.len(), packed.len()]
}

fn fold_blanks(value: &mut Value) {
    match value {
        Value::String(text) => *text = text.split_whitespace().collect::<Vec<_>>().join(" "),
        Value::Array(items) => items.iter_mut().for_each(fold_blanks),
        Value::Object(fields) => fields.values_mut().for_each(fold_blanks),
        _ => {}
    }
}

/// The rules twice: as JSON for `shellvet rules`, and as Rust for deciding.
fn pack_rules(out: &Path) -> Result<()> {
    let files = read_folder("rules", "rules")?;
    let rules: Vec<&Value> = files.iter().filter_map(Value::as_array).flatten().collect();
    fs::write(out.join("rules-documented.json"), serde_json::to_string(&rules)?)?;
    let constants = rules.iter().map(|rule| write_rule(rule)).collect::<Result<String>>()?;
    let code = format!("static RULES: [Rule; {}] = [{constants}];", rules.len());
    Ok(fs::write(out.join("rules.rs"), code)?)
}

/// The name of the enum variant that a data file writes as `some-name`.
fn variant_of(name: &str) -> String {
    name.split('-').map(|word| word[..1].to_uppercase() + &word[1..]).collect()
}

fn pack_guarded_names(out: &Path) -> Result<()> {
    println!("cargo::rerun-if-changed=guarded.toml");
    let file: Value = toml::from_str(&fs::read_to_string("guarded.toml")?)?;
    let (mut code, mut patterns, mut wildcards) = (String::new(), Vec::new(), Vec::new());
    let (mut home_credentials, mut home_launchers, mut system) = (vec![], vec![], vec![]);
    for (index, entry) in file["guarded"].as_array().into_iter().flatten().enumerate() {
        let list = |key| entry[key].as_array().into_iter().flatten().filter_map(Value::as_str);
        let kind = variant_of(entry["kind"].as_str().ok_or("a guarded name needs a kind")?);
        let reason = entry["reason"].as_str().ok_or("a guarded name needs a reason")?;
        let hide = entry["hide"].as_str().map(|how| format!("Some(Hide::{})", variant_of(how)));
        let (name, hide) = (format!("GUARDED_{index}"), hide.unwrap_or("None".into()));
        let is_credential = kind == "Credential";
        if !is_credential {
            let fields = format!("kind: Kind::{kind}, hide: {hide}, reason: {reason:?}");
            writeln!(code, "static {name}: Guarded = Guarded {{ {fields} }};")?;
        }
        for pattern in list("names") {
            let (path, is_folder) = (pattern.trim_end_matches('/'), pattern.ends_with('/'));
            let (first, second) = path.split_once('/').unwrap_or((path, ""));
            match first.split_once('*') {
                _ if second.contains('/') => return Err(format!("{pattern} is too deep").into()),
                Some((start, end)) => wildcards.push(format!("({start:?}, {end:?}, &{name})")),
                None => {
                    patterns.push((first, format!("({first:?}, {second:?}, {is_folder}, &{name})")))
                }
            }
        }
        match is_credential {
            true => home_credentials.extend(list("home")),
            false => home_launchers.extend(list("home").map(|it| format!("({it:?}, &{name})"))),
        }
        system.extend(list("system"));
    }
    patterns.sort();
    let patterns: Vec<_> = patterns.into_iter().map(|(_, code)| code).collect();
    let [patterns, wildcards, home_launchers] =
        [patterns, wildcards, home_launchers].map(|items| items.join(","));
    write!(
        code,
        "static PATTERNS: &[Pattern] = &[{patterns}];
        static WILDCARDS: &[(&str, &str, &Guarded)] = &[{wildcards}];
        /// Credentials, from a home folder. Each covers everything below it.
        pub static HOME_CREDENTIALS: &[&str] = &{home_credentials:?};
        /// Credentials of the machine.
        pub static SYSTEM_CREDENTIALS: &[&str] = &{system:?};
        /// What launches something only in a home folder. Each covers everything below it.
        pub static HOME_LAUNCHERS: &[(&str, &Guarded)] = &[{home_launchers}];"
    )?;
    Ok(fs::write(out.join("guarded.rs"), code)?)
}

/// A test loads the rules as a policy, which checks them.
fn write_rule(rule: &Value) -> Result<String> {
    if let Some(key) = ["tool", "content", "path"].iter().find(|key| !rule[key].is_null()) {
        return Err(format!("a built-in rule can't have {key}").into());
    }
    let list = |key: &str| -> Vec<&str> {
        let many = rule[key].as_array().into_iter().flatten();
        many.chain([&rule[key]]).filter_map(Value::as_str).collect()
    };
    let variant = |key: &str| rule[key].as_str().map(variant_of);
    let [id, behavior] = [rule["id"].as_str().map(str::to_owned), variant("behavior")]
        .map(|text| text.ok_or("a built-in rule needs an id and a behavior"));
    let mut code = format!("Rule {{ id: Borrowed({:?}), behavior: Verdict::{},", id?, behavior?);
    code += "tool: None, content: None, path: None, needs_act: true,";
    let mut traits = String::from("0");
    for key in ["command", "unless", "sets", "reads", "writes"] {
        let items: String = list(key).iter().map(|item| format!("Borrowed({item:?}),")).collect();
        write!(code, "{key}: Borrowed(const {{ &[{items}] }}),")?;
        if !items.is_empty() && !matches!(key, "command" | "unless") {
            write!(traits, " | {}", key.to_uppercase())?;
        }
    }
    for key in ["message", "instead"] {
        let text = rule[key].as_str().map(|text| format!("Some(Borrowed({text:?}))"));
        write!(code, "{key}: {},", text.as_deref().unwrap_or("None"))?;
    }
    let fact = variant("detects").map(|name| format!("Fact::{name}"));
    traits.extend(fact.iter().map(|fact| format!(" | fact_bit({fact})")));
    write!(code, "detects: {},", fact.map_or("None".to_owned(), |fact| format!("Some({fact})")))?;
    write!(code, "sieve: Sieve::new({})", traits.trim_start_matches("0 | "))?;
    code.extend(list("command").iter().map(|pattern| format!(".with_pattern({pattern:?})")));
    Ok(code + "},\n")
}
