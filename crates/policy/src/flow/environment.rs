//! What the names of variables mean to bash and to the programs that it starts.

use crate::lists::List;
use crate::lists::variables::*;
use crate::text::{self, ANY, HOST, NUMBER};

/// How likely an inherited variable is to hold a secret, going by its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Secrecy {
    Plain,
    Unknown,
    Address,
    Secret,
}

pub fn secrecy(name: &str) -> Secrecy {
    // The names in an environment are in capitals, but for a few such as `https_proxy`.
    let is_capitals =
        matches!(name.as_bytes(), [b'A'..=b'Z' | b'_', next, ..] if !next.is_ascii_lowercase());
    if text::is_known(name) && !is_capitals && !name.contains('_') {
        return Secrecy::Plain;
    }
    let capitals = name.to_ascii_uppercase();
    let is_in = |list: List| list.has(&capitals);
    let is_public = [PUBLIC, PLAIN, INTEGERS, CHOSEN_BY_COMMAND].into_iter().any(is_in);
    match () {
        _ if !text::is_known(name) => Secrecy::Secret,
        _ if is_public => Secrecy::Plain,
        _ if is_in(SECRETS) => Secrecy::Secret,
        _ if is_in(ADDRESSES) => Secrecy::Address,
        _ if is_capitals => Secrecy::Unknown,
        _ => Secrecy::Plain,
    }
}

fn is_upper_case(name: &str) -> bool {
    !name.bytes().any(|byte| byte.is_ascii_lowercase())
}

pub fn is_integer(name: &str) -> bool {
    is_upper_case(name) && INTEGERS.has(name)
}

/// Whether bash itself may overwrite the variable at any time.
pub fn is_kept_by_bash(name: &str) -> bool {
    name != "IFS" && inherited_value(name) != HOST
}

/// The hole that stands for a variable which the command hasn't set.
pub fn inherited_value(name: &str) -> char {
    if matches!(name, "?" | "#" | "$" | "!") || is_integer(name) {
        NUMBER
    } else if is_upper_case(name) && CHOSEN_BY_COMMAND.has(name) {
        ANY
    } else {
        HOST
    }
}

/// Whether programs in `folder` are the machine's own.
pub fn is_system_folder(folder: &str) -> bool {
    SYSTEM_FOLDERS.has(folder)
}

/// Whether programs run the variable's value as a command.
pub fn holds_command(name: &str) -> bool {
    is_upper_case(name)
        && (PAGERS_AND_EDITORS.has(name) || matches!(name, "GIT_SSH_COMMAND" | "GIT_EXTERNAL_DIFF"))
}

/// Whether giving `name` this value changes what later commands run.
pub fn steers(name: &str, value: &str) -> bool {
    match name {
        // A lone hole here may be another, unset variable, and an empty entry is the current folder.
        "PATH" => {
            !value.split(':').all(|folder| is_system_folder(folder) || folder == INHERITED_PATH)
        }
        // Bash splits even quoted text at the bytes of a wide separator.
        "IFS" => value.contains(|c: char| !c.is_ascii() && !text::is_hole(c)),
        _ if !is_upper_case(name) => false,
        _ if PAGERS_AND_EDITORS.has(name) => !matches!(value, "" | "cat" | "true" | ":"),
        _ => STEERING.has(name),
    }
}

/// What `$PATH` holds until the command sets it.
pub const INHERITED_PATH: &str = "/\u{FDD8}\u{FDD8}";

/// Whether the exported variable `name` may make `program` do more than its spec says.
pub fn may_alter(name: &str, program: &str) -> bool {
    let is_plain = if is_upper_case(name) {
        // Setting one of the others to a value that steers is reported where it happens.
        PLAIN.has(name) || PAGERS_AND_EDITORS.has(name) || name == "PATH"
    } else {
        text::is_identifier(name)
            && name == name.to_ascii_lowercase()
            && !name.ends_with("_proxy")
            && !name.contains("_config")
    };
    !is_plain && !DEAF_PROGRAMS.has(program)
}
