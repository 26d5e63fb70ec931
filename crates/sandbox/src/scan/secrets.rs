//! Looks inside the files whose names only say that they may hold a secret.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use memchr::memmem;

/// A bundle of certificates may have its key last.
const MAX_BYTES: u64 = 1 << 20;
const KEY_MARKS: &[&str] =
    &["PRIVATE KEY", "AGE-SECRET-KEY-", "PuTTY-User-Key-File", "OpenVPN Static key", "secret key"];
const LOGIN_WORDS: &[&str] = &[
    "auth",
    "token",
    "passw",
    "passphrase",
    "secret",
    "key",
    "cert",
    "otp",
    "username",
    "credential",
];

/// Each costs a search of its line. A line with more is taken for a login.
const MAX_LOGIN_WORDS: usize = 16;

/// The start of the file. `None` if it can't be read.
pub fn start_of(path: &Path) -> Option<Vec<u8>> {
    let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path).ok()?;
    let mut content = Vec::new();
    file.take(MAX_BYTES).read_to_end(&mut content).ok().map(|_| content)
}

pub fn holds_private_key(content: &[u8]) -> bool {
    // In DER, a key is a sequence that starts with a version of 0 or 1. A certificate's doesn't.
    let after_length = match content {
        [0x30, 0x82, _, _, rest @ ..]
        | [0x30, 0x81, _, rest @ ..]
        | [0x30, 0..=0x7f, rest @ ..] => rest,
        _ => &[],
    };
    matches!(after_length, [2, 1, 0 | 1, ..])
        || KEY_MARKS.iter().any(|mark| memmem::find(content, mark.as_bytes()).is_some())
}

/// A package manager's settings without their logins; `None` if they have none.
pub fn without_logins(content: &[u8]) -> Option<Vec<u8>> {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let (text, mut kept, mut dropped_at) = (String::from_utf8_lossy(content), String::new(), None);
    for line in text.split_inclusive('\n') {
        // A value may go on over lines that are further in.
        if dropped_at.is_some_and(|depth| indent(line) > depth) {
            continue;
        }
        dropped_at = sets_login(line).then(|| indent(line));
        kept.extend(dropped_at.is_none().then(|| without_user(line)));
    }
    (kept != text).then(|| kept.into_bytes())
}

fn sets_login(line: &str) -> bool {
    let line = line.to_ascii_lowercase();
    let is_comment = line.trim_start().starts_with(['#', ';']);
    let ends = line.match_indices(['=', ':', ' ']).map(|(at, _)| line.split_at(at));
    let mut values = ends.filter(|(before, _)| {
        let name = before.rsplit(['/', ':', ' ', '=', '{', ',', '?', '&']).next();
        name.is_some_and(|it| !it.starts_with('@') && LOGIN_WORDS.iter().any(|w| it.contains(w)))
    });
    let is_login = |(_, after): (&str, &str)| {
        let value = after.trim_start_matches(['=', ':', ' ']).trim().trim_matches(['"', '\'']);
        let is_variable =
            value.starts_with("${") && value.find(['}', '-']) == Some(value.len() - 1);
        // In a comment, a word followed by a space sets nothing.
        let is_prose = is_comment && !after.trim_start().starts_with(['=', ':']);
        !(is_variable || is_prose || matches!(value, "true" | "false"))
    };
    values.by_ref().take(MAX_LOGIN_WORDS).any(is_login) || values.next().is_some()
}

/// `https://me:password@example.com` becomes `https://example.com`.
fn without_user(line: &str) -> String {
    let parts = line.split("://").enumerate().map(|(index, part)| {
        let authority = part.split(['/', ' ', '"', '\'']).next().filter(|_| index > 0);
        &part[authority.and_then(|it| it.rfind('@')).map_or(0, |at| at + 1)..]
    });
    parts.collect::<Vec<_>>().join("://")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn logins_go_and_settings_stay() {
        for (text, expected) in [
            ("a=1\r\n//example.com/:_authToken=abc\r\nb=2", Some("a=1\r\nb=2")),
            (
                "# _password = abc\nregistry=https://me:pw@example.com/",
                Some("registry=https://example.com/"),
            ),
            (
                "npmScopes:\n  a:\n    npmAuthToken: >-\n      abc\n    x: 1\n",
                Some("npmScopes:\n  a:\n    x: 1\n"),
            ),
            ("\"//example.com/:_auth\" \"abc\"\n", Some("")),
            ("registry = { url = \"a\", token = \"abc\" }\n", Some("")),
            ("npmAuthToken: ${TOKEN:-abc}\n", Some("")),
            ("always-auth=true\n//example.com/:_authToken=${TOKEN}\n# the token is in CI\n", None),
            ("@auth0:registry=https://example.com/\nsave-exact=true\n", None),
        ] {
            assert_eq!(
                without_logins(text.as_bytes()).as_deref(),
                expected.map(str::as_bytes),
                "{text}"
            );
        }
    }

    #[test]
    fn a_long_line_is_not_searched_once_for_each_word() {
        let start = std::time::Instant::now();
        for (padding, is_kept) in [(" ", true), ("=", true), ("a=", true), ("key ", false)] {
            let line = format!("# {}", padding.repeat(200_000));
            assert_eq!(without_logins(line.as_bytes()).is_none(), is_kept, "{padding:?}");
        }
        assert!(start.elapsed().as_secs() < 30);
    }

    #[test]
    fn a_key_is_told_from_a_certificate() {
        assert!(holds_private_key(b"-----BEGIN CERTIFICATE-----\n-----BEGIN EC PRIVATE KEY-----"));
        assert!(holds_private_key(&[0x30, 0x82, 4, 0xbd, 2, 1, 0, 0x30]));
        assert!(!holds_private_key(b"-----BEGIN CERTIFICATE-----"));
        assert!(!holds_private_key(&[0x30, 0x82, 3, 0x21, 0x30, 0x82]));
    }
}
