//! Packs the built-in specs and rules, so that start-up parses none that it doesn't need.
//!
//! Each program and subcommand is written with postcard, and found through a sorted index of names.
//! The index holds offsets, not pointers, so loading the binary doesn't relocate it. The rules and
//! the other lists become constants.

#[allow(dead_code, reason = "only the types are needed here")]
#[path = "src/effects.rs"]
mod effects;
#[allow(dead_code, reason = "only the types are needed here")]
#[path = "src/programs/spec.rs"]
mod spec;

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
    pack_lists(&out)?;
    pack_wipes(&out)?;
    pack_rules(&out)
}

/// The value of `key` in each TOML file of `folder`, in the order of their names.
fn read_folder(folder: &str, key: &str) -> Result<Vec<Value>> {
    println!("cargo::rerun-if-changed={folder}");
    let mut paths =
        fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "toml"));
    paths.sort();
    paths.iter().map(|path| Ok(read_file(path)?[key].take())).collect()
}

fn read_file(path: &Path) -> Result<Value> {
    println!("cargo::rerun-if-changed={}", path.display());
    let value = toml::from_str(&fs::read_to_string(path)?);
    value.map_err(|error| format!("{}: {error}", path.display()).into())
}

/// One string, or each of a list.
fn texts(value: &Value) -> Vec<&str> {
    value.as_array().into_iter().flatten().chain([value]).filter_map(Value::as_str).collect()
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
    let (mut text, mut packed) = (String::new(), Vec::new());
    let (mut name_starts, mut spec_starts, mut subs) = (vec![0], vec![0], Vec::new());
    let mut names = BTreeMap::new();
    // Subcommands join the end of the list, and are packed in their turn.
    while let Some((name, spec)) = specs.get_mut(subs.len()) {
        let (name, mut spec) = (name.clone(), spec.take());
        fold_blanks(&mut spec);
        let fields = spec.as_object_mut().ok_or("a spec is not a table")?;
        fields.remove("examples");
        let aliases = fields.remove("aliases").unwrap_or_default();
        let aliases = aliases.as_str().unwrap_or_default();
        for alias in aliases.split_whitespace().chain([name.as_str()]) {
            if subs.len() < program_count && names.insert(alias.to_owned(), subs.len()).is_some() {
                return Err(format!("the program {alias} has two specs").into());
            }
        }
        subs.push(specs.len());
        if let Some(Value::Object(own)) = fields.remove("sub") {
            specs.extend(own);
        }
        for part in [&name, aliases] {
            text.push_str(part);
            name_starts.push(text.len());
        }
        let spec: spec::Spec =
            serde_json::from_value(spec).map_err(|error| format!("the spec {name}: {error}"))?;
        packed.extend(postcard::to_stdvec(&spec)?);
        spec_starts.push(packed.len());
    }
    subs.push(specs.len());
    let mut index = |is_prefix: bool| -> Vec<(usize, usize, usize)> {
        let names = names.iter().filter(|(name, _)| name.ends_with('*') == is_prefix);
        let append = |(name, spec): (&String, &usize)| {
            let (start, name) = (text.len(), name.trim_end_matches('*'));
            text.push_str(name);
            (start, name.len(), *spec)
        };
        names.map(append).collect()
    };
    let mut code = String::new();
    for (table, entries) in [("NAMES", index(false)), ("PREFIXES", index(true))] {
        writeln!(code, "static {table}: [Name; {}] = {entries:?};", entries.len())?;
    }
    writeln!(code, "const PROGRAM_COUNT: u32 = {program_count};")?;
    writeln!(code, "const SPEC_COUNT: usize = {};", specs.len())?;
    writeln!(code, "static SPEC_STARTS: [u32; SPEC_COUNT + 1] = {spec_starts:?};")?;
    writeln!(code, "static NAME_STARTS: [u32; SPEC_COUNT * 2 + 1] = {name_starts:?};")?;
    writeln!(code, "static FIRST_SUBS: [u16; SPEC_COUNT + 1] = {subs:?};")?;
    fs::write(out.join("names.txt"), text)?;
    fs::write(out.join("specs.bin"), packed)?;
    Ok(fs::write(out.join("specs.rs"), code)?)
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
    fs::write(out.join("rules.json"), serde_json::to_string(&rules)?)?;
    let constants = rules.iter().map(|rule| write_rule(rule)).collect::<Result<String>>()?;
    let code = format!("static RULES: [Rule; {}] = [{constants}];", rules.len());
    Ok(fs::write(out.join("rules.rs"), code)?)
}

/// The name of the enum variant that a data file writes as `some-name`.
fn variant_of(name: &str) -> String {
    name.split('-').map(|word| word[..1].to_uppercase() + &word[1..]).collect()
}

fn pack_guarded_names(out: &Path) -> Result<()> {
    let file = read_file("guarded.toml".as_ref())?;
    let (mut code, mut patterns, mut wildcards) = (String::new(), Vec::new(), Vec::new());
    let (mut home, mut launchers, mut system) = (vec![], vec![], vec![]);
    for (index, entry) in file["guarded"].as_array().into_iter().flatten().enumerate() {
        let list = |key| texts(&entry[key]).into_iter();
        let kind = variant_of(entry["kind"].as_str().ok_or("a guarded name needs a kind")?);
        let reason = entry["reason"].as_str().ok_or("a guarded name needs a reason")?;
        let hide = entry["hide"].as_str().map(|how| format!("Some(Hide::{})", variant_of(how)));
        let (name, hide) = (format!("GUARDED_{index}"), hide.unwrap_or("None".into()));
        let is_credential = kind == "Credential";
        let fields = format!("kind: Kind::{kind}, hide: {hide}, reason: {reason:?}");
        writeln!(code, "static {name}: Guarded = Guarded {{ {fields} }};")?;
        for pattern in list("names") {
            let (path, is_folder) = (pattern.trim_end_matches('/'), pattern.ends_with('/'));
            let (first, second) = path.split_once('/').unwrap_or((path, ""));
            match first.split_once('*') {
                _ if second.contains('/') => return Err(format!("{pattern} is too deep").into()),
                Some((start, end)) => {
                    wildcards.push(format!("({first:?}, {start:?}, {end:?}, &{name})"))
                }
                None => {
                    patterns.push((first, format!("({first:?}, {second:?}, {is_folder}, &{name})")))
                }
            }
        }
        let in_home = if is_credential { &mut home } else { &mut launchers };
        in_home.extend(list("home").map(|path| (path, name.clone())));
        system.extend(list("system").map(|path| (path, name.clone())));
    }
    patterns.sort();
    let patterns: Vec<_> = patterns.into_iter().map(|(_, code)| code).collect();
    let [patterns, wildcards] = [patterns, wildcards].map(|items| items.join(","));
    let [home_paths, system_paths] =
        [&home, &system].map(|it| Vec::from_iter(it.iter().map(|it| it.0)));
    let [home, launchers, system] = [home, launchers, system].map(|list| {
        list.iter().fold(String::new(), |all, (path, name)| format!("{all}({path:?}, &{name}),"))
    });
    write!(
        code,
        "static PATTERNS: &[Pattern] = &[{patterns}];
        static WILDCARDS: &[(&str, &str, &str, &Guarded)] = &[{wildcards}];
        /// Credentials, from a home folder. Each covers everything below it.
        pub static HOME_CREDENTIALS: &[&str] = &{home_paths:?};
        /// Credentials of the machine.
        pub static SYSTEM_CREDENTIALS: &[&str] = &{system_paths:?};
        pub(crate) static HOME_LOGINS: &[(&str, &Guarded)] = &[{home}];
        pub(crate) static SYSTEM_LOGINS: &[(&str, &Guarded)] = &[{system}];
        /// What launches something only in a home folder. Each covers everything below it.
        pub static HOME_LAUNCHERS: &[(&str, &Guarded)] = &[{launchers}];"
    )?;
    Ok(fs::write(out.join("guarded.rs"), code)?)
}

fn pack_lists(out: &Path) -> Result<()> {
    let mut code = String::new();
    for (table, lists) in read_file("lists.toml".as_ref())?.as_object().into_iter().flatten() {
        write!(code, "pub mod {table} {{")?;
        for (name, list) in lists.as_object().into_iter().flatten() {
            let words = Vec::from_iter(list.as_str().ok_or("a list is text")?.split_whitespace());
            let name = name.to_uppercase().replace('-', "_");
            write!(code, "pub const {name}: super::List = super::List(&{words:?});")?;
        }
        code.push('}');
    }
    Ok(fs::write(out.join("lists.rs"), code)?)
}

fn pack_wipes(out: &Path) -> Result<()> {
    let (file, mut wipes) = (read_file("wipes.toml".as_ref())?, BTreeMap::new());
    for (tools, tasks) in file.as_object().into_iter().flatten() {
        wipes.extend(
            tools.split(' ').map(|tool| (tool, format!("({tool:?}, &{:?}),", texts(tasks)))),
        );
    }
    let code = format!(
        "static WIPES: &[(&str, &[&str])] = &[{}];",
        String::from_iter(wipes.into_values())
    );
    Ok(fs::write(out.join("wipes.rs"), code)?)
}

/// A test loads the rules as a policy, which checks them.
fn write_rule(rule: &Value) -> Result<String> {
    if let Some(key) = ["tool", "content", "path"].iter().find(|key| !rule[key].is_null()) {
        return Err(format!("a built-in rule can't have {key}").into());
    }
    let text = |key| rule[key].as_str().ok_or(format!("a built-in rule needs {key}"));
    let detects =
        text("detects").map_or("None".into(), |it| format!("Some(Fact::{})", variant_of(it)));
    let (behavior, sandboxed) = (variant_of(text("behavior")?), rule["sandboxed"].as_bool());
    let (id, message, instead) = (text("id")?, text("message")?, text("instead")?);
    let mut code = format!(
        "Rule {{ id: Borrowed({id:?}), source: Source::BuiltIn, behavior: Verdict::{behavior},
        tool: None, sandboxed: {sandboxed:?}, content: None, path: None, detects: {detects},
        message: Some(Borrowed({message:?})), instead: Some(Borrowed({instead:?})),"
    );
    for key in ["command", "unless", "sets", "reads", "writes"] {
        let items: String =
            texts(&rule[key]).iter().map(|it| format!("Borrowed({it:?}),")).collect();
        write!(code, "{key}: Borrowed(const {{ &[{items}] }}),")?;
    }
    Ok(code + "},\n")
}
