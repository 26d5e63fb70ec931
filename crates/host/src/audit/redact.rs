//! Takes secrets out of text that is about to be logged.

use std::env;
use std::sync::LazyLock;

use regex::Regex;

const MARK: &str = "[redacted]";
const MAX_LOGGED_BYTES: usize = 4096;
/// A shorter value would match ordinary words.
const MIN_SECRET_BYTES: usize = 8;
const SECRET_WORDS: &[&str] =
    &["token", "secret", "passw", "passphrase", "key", "auth", "credential", "cookie"];

/// Each shape's first group is kept and the rest goes. A shape is compiled only once the text has
/// one of its hints, because that takes longer than most commands do.
macro_rules! shapes {
    ($($hints:expr => $pattern:expr,)*) => {
        [$(($hints, LazyLock::new(|| Regex::new($pattern).expect("a tested constant")))),*]
    };
}

static SHAPES: [(&[&str], LazyLock<Regex>); 7] = shapes![
    &["private key"] => r"(?s)(-----BEGIN [A-Z ]*PRIVATE KEY-----).*?(?:-----END [A-Z ]*-----|$)",
    &["@"] => r"(://)[^/ \t\n'\x22]+(?<keep>@)",
    &["bearer ", "basic ", "token "] => r"((?i-u:bearer|basic|: *token) +)[A-Za-z0-9._~+/=-]{6,}",
    SECRET_WORDS => r#"((?i-u:token|secret|passw|passphrase|key|auth|credential|cookie)[A-Za-z0-9_-]*["']? *[=:] *)(?:"[^"]*"|'[^']*'|[^ \t\n"'&;]+)"#,
    SECRET_WORDS => r#"(--[a-z-]*(?:token|secret|password|passphrase|key) +)(?:"[^"]*"|'[^']*'|[^ \t\n]+)"#,
    &["curl", "mysql", "sshpass"] => r"((?:-u|--user)[ =]*['\x22]?[^ :]+:|mysql[^\n|;]* -p|sshpass +-p *)[^ \t\n'\x22]+",
    &["ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "glpat-", "sk-", "_live_", "xox", "akia", "asia", "aiza", "npm_", "pypi-", "hf_", "eyj"]
        => r"(^|[^A-Za-z0-9])(?:gh[pousr]_|github_pat_|glpat-|sk-|[sr]k_live_|xox[a-z]-|AKIA|ASIA|AIza|npm_|pypi-|hf_|eyJ)[A-Za-z0-9_.-]{16,}",
];

pub struct Redactor {
    /// The values of the runner's own secret variables.
    values: Vec<String>,
}

impl Redactor {
    pub fn from_env(secret_names: &[&str]) -> Self {
        let variables = env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        });
        let is_secret = |name: &str, value: &str| {
            let lower = name.to_ascii_lowercase();
            let is_named_so =
                SECRET_WORDS.iter().any(|word| lower.contains(word)) && !lower.contains("author");
            value.len() >= MIN_SECRET_BYTES && (is_named_so || secret_names.contains(&name))
        };
        Self {
            values: variables
                .filter(|(name, value)| is_secret(name, value))
                .map(|(_, value)| value)
                .collect(),
        }
    }

    pub fn redact(&self, text: &str) -> String {
        // Cut late, so that half a secret is never left unrecognised.
        let mut kept = text[..text.floor_char_boundary(4 * MAX_LOGGED_BYTES)].to_owned();
        for value in &self.values {
            kept = kept.replace(value, MARK);
        }
        let lower = kept.to_ascii_lowercase();
        for (hints, shape) in &SHAPES {
            if hints.iter().any(|hint| lower.contains(hint)) {
                kept = shape.replace_all(&kept, format!("${{1}}{MARK}${{keep}}")).into_owned();
            }
        }
        if text.len().max(kept.len()) > MAX_LOGGED_BYTES {
            kept.truncate(kept.floor_char_boundary(MAX_LOGGED_BYTES));
            kept += &format!(" [{} bytes in all]", text.len());
        }
        kept
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn takes_out_secrets_and_keeps_the_rest() {
        let redactor = Redactor { values: vec!["from-the-environment".into()] };
        for (text, expected) in [
            ("git commit -m 'fix the key order'", "git commit -m 'fix the key order'"),
            ("echo from-the-environment", "echo [redacted]"),
            ("API_KEY=abc npm test", "API_KEY=[redacted] npm test"),
            ("DB_PASSWORD='a b' make", "DB_PASSWORD=[redacted] make"),
            ("git clone https://me:pw@example.com/a", "git clone https://[redacted]@example.com/a"),
            (
                "curl -H 'X: Bearer abcdef.1' example.com",
                "curl -H 'X: Bearer [redacted]' example.com",
            ),
            ("curl -u me:pw example.com", "curl -u me:[redacted] example.com"),
            ("curl 'example.com?token=abc&b=1'", "curl 'example.com?token=[redacted]&b=1'"),
            ("login --password abc now", "login --password [redacted] now"),
            ("mysql -u root -pabc db", "mysql -u root -p[redacted] db"),
            ("echo ghp_0123456789abcdefghij", "echo [redacted]"),
            ("-----BEGIN PRIVATE KEY-----\nabc", "-----BEGIN PRIVATE KEY-----[redacted]"),
        ] {
            assert_eq!(redactor.redact(text), expected);
        }
        assert!(redactor.redact(&"é".repeat(50_000)).ends_with("é [100000 bytes in all]"));
    }
}
