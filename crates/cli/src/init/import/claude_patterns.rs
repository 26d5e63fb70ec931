//! Claude Code's wildcards, on commands and on paths, as shellvet's patterns and regexes.

use regex::escape;
use shellvet_policy::Verdict;
use shellvet_policy::config::{OneOrMany, RuleConfig};

/// `*` stands for any text. A final ` *` or `:*` also matches the bare command.
pub fn command_rule(rule: RuleConfig, pattern: &str) -> Result<RuleConfig, &'static str> {
    let prefix = pattern.strip_suffix(":*").or(pattern.strip_suffix(" *"));
    let body = prefix.unwrap_or(pattern);
    let is_allow = rule.behavior == Verdict::Allow;
    let is_plain = |word: &str| {
        word.starts_with(char::is_alphanumeric)
            && word.chars().all(|c| c.is_alphanumeric() || "-_".contains(c))
    };
    if !is_allow && prefix.is_some() && body.split(' ').all(is_plain) {
        let (command, matches) = (OneOrMany::One(body.to_owned()), vec![body.to_owned()]);
        return Ok(RuleConfig { command, matches, ..rule });
    }
    let is_compound = body.contains(['|', '&', ';', '<', '>', '`']) || body.contains("$(");
    if is_allow && is_compound {
        return Err("an allow rule covers one simple command, without redirects");
    }
    let mut regex = String::from(if is_compound { r"(?s)(^|[\s;&|(])" } else { "(?s)^" });
    for c in body.chars() {
        match c {
            '*' => regex += ".*",
            ' ' if !is_allow => regex += r"\s+",
            // Commands are also tried with their quotes taken off.
            '"' | '\'' if !is_allow => regex += r#"["']?"#,
            '-' | ' ' => regex.push(c),
            _ => regex += &escape(c.encode_utf8(&mut [0; 4])),
        }
    }
    regex += if prefix.is_some() || is_compound { r"(\s|$)" } else { "$" };
    let regex = if body.contains('*') { &regex } else { &regex["(?s)".len()..] };
    Ok(RuleConfig { content: Some(regex.to_owned()), ..rule })
}

/// A regex for the paths that `glob` matches, and for what lies below them.
pub fn glob_regex(glob: &str) -> String {
    let part = |name: &str| match name {
        "**" => "(.*/)?".to_owned(),
        _ => escape(name).replace(r"\*", "[^/]*").replace(r"\?", "[^/]") + "/",
    };
    let parts: String =
        glob.trim_end_matches("/**").trim_end_matches('/').split('/').map(part).collect();
    match parts.strip_suffix('/') {
        Some(parts) if !parts.is_empty() => format!("{parts}(/|$)"),
        _ => parts.trim_end_matches('/').to_owned(),
    }
}
