//! The git settings that a command may make: those known to make git run nothing, and to point it
//! at no other folder. Git on the host obeys them later, outside any sandbox.
//! They are listed in `lists.toml`.

use fast_glob::glob_match;

use crate::lists::List;
use crate::lists::git::{ALIAS_COMMANDS, ALIAS_FLAGS, ANY_VALUE, PROGRAMS, REMOTES};

/// Whether setting `key` to `value` is known to be harmless. `None` stands for any value.
pub fn is_harmless_setting(key: &str, value: Option<&str>) -> bool {
    let key = key.to_ascii_lowercase();
    let (Some((section, _)), Some((_, name))) = (key.split_once('.'), key.rsplit_once('.')) else {
        return false;
    };
    let short = format!("{section}.{name}");
    let is_in = |globs: List| globs.0.iter().any(|glob| glob_match(glob, &short));
    is_in(ANY_VALUE)
        || value.is_some_and(|value| match (section, name) {
            // `alias.NAME.command` is another way to write `alias.NAME`.
            ("alias", _) => is_harmless_alias(value),
            ("submodule", "update") => matches!(value, "checkout" | "rebase" | "merge" | "none"),
            ("extensions", "refstorage") => matches!(value, "files" | "reftable"),
            _ if is_in(PROGRAMS) => matches!(value, "" | "cat" | "true" | "false" | ":"),
            _ => is_in(REMOTES) && needs_no_helper(value),
        })
}

/// Git hands any other kind of address to a program of that name.
fn needs_no_helper(address: &str) -> bool {
    let scheme = address.split_once("://").map(|(scheme, _)| scheme);
    let is_word = |text: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c));
    scheme.is_none_or(|scheme| matches!(scheme, "https" | "http" | "ssh" | "git" | "file"))
        && address.split_once("::").is_none_or(|(helper, _)| !is_word(helper))
        && !address.starts_with('-')
}

fn is_harmless_alias(value: &str) -> bool {
    let is_plain = |word: &String| {
        let flag = word.split('=').next().unwrap_or_default();
        flag.strip_prefix('-').is_none_or(|count| count.chars().all(|c| c.is_ascii_digit()))
            || ALIAS_FLAGS.has(flag)
    };
    let words = alias_words(value).unwrap_or_default();
    // For a merge, `-s` names a strategy, which is a program.
    let names_strategy = |command: &str| {
        matches!(command, "merge" | "pull" | "rebase")
            && words.iter().any(|word| word.starts_with("-s"))
    };
    words.split_first().is_some_and(|(command, rest)| {
        ALIAS_COMMANDS.has(command) && rest.iter().all(is_plain) && !names_strategy(command)
    })
}

/// `None` for a backslash, which no harmless alias needs.
fn alias_words(value: &str) -> Option<Vec<String>> {
    let (mut words, mut word, mut quote) = (Vec::new(), String::new(), None);
    for c in value.chars() {
        match c {
            '\\' => return None,
            '\'' | '"' if quote.is_none() => quote = Some(c),
            _ if quote == Some(c) => quote = None,
            _ if quote.is_none() && c.is_whitespace() => words.push(std::mem::take(&mut word)),
            _ => word.push(c),
        }
    }
    words.push(word);
    Some(words)
}
