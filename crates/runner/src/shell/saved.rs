//! Reads the state that `save.bash` has saved. Only what is safe to restore is kept.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::sync::LazyLock;

use shellvet_policy::{ShellState, ShellVariable};
use shellvet_sandbox::Environment;

use super::Shell;

/// Bash sets these itself, and evaluates what is assigned to some of them.
const KEPT_BY_BASH: &[&str] = &[
    "_",
    "COMP_WORDBREAKS",
    "EPOCHREALTIME",
    "EPOCHSECONDS",
    "EUID",
    "FUNCNAME",
    "GROUPS",
    "HISTCMD",
    "HOSTNAME",
    "HOSTTYPE",
    "LINENO",
    "MACHTYPE",
    "MAILCHECK",
    "OPTERR",
    "OPTIND",
    "OSTYPE",
    "PIPESTATUS",
    "PPID",
    "PWD",
    "RANDOM",
    "SECONDS",
    "SHELLOPTS",
    "SHLVL",
    "SRANDOM",
    "UID",
];
/// What bash sets where it inherits nothing.
const DEFAULTS: &[(&str, &str)] = &[("IFS", " \t\n"), ("PS4", "+ "), ("TERM", "dumb")];
/// With one of these, a later call would do nothing, or print what isn't its own.
const PASSING_OPTIONS: &[&str] = &["noexec", "onecmd", "verbose", "extdebug"];
/// Linux takes no longer variable, and that is how a function is restored.
const MAX_FUNCTION_BYTES: usize = 120 << 10;

/// What each command inherits.
static USUAL_UMASK: LazyLock<Option<String>> = LazyLock::new(|| {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    status.lines().find_map(|line| Some(line.strip_prefix("Umask:")?.trim().to_owned()))
});

pub fn read(bytes: &[u8], inherited: &Environment) -> Option<Shell> {
    let text = String::from_utf8_lossy(bytes);
    let mut fields = text.split('\0');
    let options = options(fields.next()?, fields.next()?);
    let mut variables = variables(&mut fields)?;
    let folder = fields.next()?.strip_suffix('\n').filter(|it| it.starts_with('/')).map(Into::into);
    let (umask, declared) = fields.next()?.split_once('\n')?;
    let (functions, exported_functions) = functions(fields.next()?, fields.next()?, inherited);
    // Bash lists a variable that has no value, or an empty array, nowhere else.
    for (kind, name) in
        declared.lines().filter_map(|line| line.strip_prefix("declare -")?.split_once(' '))
    {
        let name = name.strip_suffix("=()").unwrap_or(name);
        let empty =
            || ShellVariable { attributes: attributes(name, kind), ..ShellVariable::default() };
        variables
            .extend((is_carried(name) && name != "OLDPWD").then(|| (name.to_owned(), empty())));
    }
    let names = inherited.keys().filter_map(|name| name.to_str());
    let unset =
        names.filter(|it| is_carried(it) && !variables.contains_key(*it)).map(Into::into).collect();
    variables.retain(|name, variable| is_new(name, variable, inherited));
    let usual_path =
        inherited.get(OsStr::new("PATH")).and_then(|it| it.to_str()).unwrap_or_default();
    let path =
        variables.get("PATH").into_iter().flat_map(|it| &it.values).flat_map(|it| it.split(':'));
    let added_folders = path
        .filter(|folder| usual_path.split(':').all(|it| it != *folder))
        .map(Into::into)
        .collect();
    let umask = u16::from_str_radix(umask, 8).ok().map(|mask| format!("{mask:04o}"));
    let umask = umask.filter(|mask| Some(mask) != USUAL_UMASK.as_ref());
    let state = ShellState { variables, unset, functions, options, added_programs: None };
    Some(Shell { folder, status: 0, state, exported_functions, umask, added_folders })
}

fn is_carried(name: &str) -> bool {
    let is_identifier = name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let is_bashs = name.starts_with("BASH") && !matches!(name, "BASH_ENV" | "BASH_ALIASES");
    is_identifier && !is_bashs && !name.starts_with("__shellvet_") && !KEPT_BY_BASH.contains(&name)
}

fn is_new(
    name: &str,
    ShellVariable { attributes, values, .. }: &ShellVariable,
    inherited: &Environment,
) -> bool {
    match (name, inherited.get(OsStr::new(name)), &values[..]) {
        ("@" | "DIRSTACK" | "BASH_ALIASES", _, []) => false,
        (_, Some(old), [value]) if attributes == "x" => old.to_string_lossy() != **value,
        (_, None, [value]) if attributes.is_empty() => !DEFAULTS.contains(&(name, value)),
        _ => true,
    }
}

/// Each is its name, its attributes, a count, the values, and for an array as many keys.
fn variables<'f>(
    fields: &mut impl Iterator<Item = &'f str>,
) -> Option<BTreeMap<String, ShellVariable>> {
    let mut variables = BTreeMap::new();
    while let Some(name) = fields.next().filter(|name| !name.is_empty()) {
        let (attributes, count) = (fields.next()?, fields.next()?.parse().ok()?);
        let mut take = || fields.take(count).map(str::to_owned).collect::<Vec<_>>();
        let mut values = take();
        let mut keys = match name {
            "@" => (0..values.len()).map(|at| at.to_string()).collect(),
            _ if attributes.contains(['a', 'A']) => take(),
            _ => Vec::new(),
        };
        if name == "DIRSTACK" {
            // The first is the current folder.
            values.drain(..values.len().min(1));
            keys.truncate(values.len());
        }
        // Bash would evaluate any other subscript.
        let has_safe_keys = keys.iter().all(|key| key.parse::<u32>().is_ok())
            || attributes.contains('A') && !attributes.contains('a');
        let attributes = self::attributes(name, attributes);
        if has_safe_keys && (name == "@" || is_carried(name)) {
            variables.insert(name.to_owned(), ShellVariable { attributes, values, keys });
        }
    }
    Some(variables)
}

/// The restoring itself sets `IFS`, so that can't be read-only.
fn attributes(name: &str, letters: &str) -> String {
    letters.matches(|it| "aAilux".contains(it) || it == 'r' && name != "IFS").collect()
}

fn options(usual: &str, now: &str) -> BTreeMap<String, bool> {
    let [usual, now] = [usual, now].map(|list| list.split(':').collect::<BTreeSet<_>>());
    let is_name = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    let changed = usual.symmetric_difference(&now).filter(|it| is_name(it) && !it.starts_with('-'));
    let carried = changed.filter(|name| !name.is_empty() && !PASSING_OPTIONS.contains(name));
    carried.map(|name| ((*name).to_owned(), now.contains(name))).collect()
}

/// `listed` has a line for each function, and `texts` defines them in the same order.
fn functions(
    listed: &str,
    mut texts: &str,
    inherited: &Environment,
) -> (BTreeMap<String, String>, BTreeSet<String>) {
    let (mut functions, mut exported) = (BTreeMap::new(), BTreeSet::new());
    for (flags, name) in
        listed.lines().rev().filter_map(|it| it.strip_prefix("declare -")?.split_once(' '))
    {
        let header = format!("{name} () \n");
        let start = texts.rfind(&format!("\n{header}")).map_or(0, |at| at + 1);
        let Some(text) = texts[start..].strip_prefix(&header) else { continue };
        let text =
            text.strip_suffix(&format!("declare -{flags} {name}\n")).unwrap_or(text).trim_end();
        texts = &texts[..start];
        // `save.bash` could no longer trust its own commands under a function called `builtin`.
        let is_plain = name != "builtin"
            && !name.starts_with('-')
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-:.+@".contains(c));
        let is_inherited = inherited.contains_key(OsStr::new(&format!("BASH_FUNC_{name}%%")));
        if is_plain && !is_inherited && text.len() < MAX_FUNCTION_BYTES {
            functions.insert(name.to_owned(), format!("() {text}"));
            exported.extend(flags.contains('x').then(|| name.to_owned()));
        }
    }
    (functions, exported)
}
