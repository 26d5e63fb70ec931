//! Secrets that can be told by their look, in any text.
//!
//! No match holds a character that a shell would act on. There is no regex here, because compiling
//! one takes longer than the rest of a hook.

use shellvet_policy::Span;
use shellvet_policy::secret_words::{is_inert, is_secret_name};

const TOKEN_PREFIXES: &str = "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- sk- sk_live_ rk_live_ \
    xoxa- xoxb- xoxp- xoxr- xoxs- AKIA ASIA AIza npm_ pypi- hf_ eyJ";
const MIN_TOKEN_BYTES: usize = 16;
const SCHEMES: [&str; 3] = ["bearer ", "basic ", "token "];
const MAX_NAME_BYTES: usize = 64;

/// A value that is secret because of what stands before it.
pub struct Labelled {
    /// Where that label starts.
    pub label: usize,
    pub value: Span,
}

/// The tokens of well-known services.
pub fn tokens(text: &str) -> Vec<Span> {
    let is_part = |c: char| c.is_ascii_alphanumeric() || "_.-".contains(c);
    let (mut found, mut searched) = (Vec::new(), 0);
    for (at, _) in text.match_indices(|c| "gsrxAnphe".contains(c)) {
        if at < searched || text[..at].ends_with(|c: char| c.is_ascii_alphanumeric()) {
            continue;
        }
        let mut prefixes = TOKEN_PREFIXES.split_ascii_whitespace();
        if let Some(prefix) = prefixes.find(|prefix| text[at..].starts_with(prefix)) {
            let [start, end] = run(text, at + prefix.len(), is_part);
            // `npm_config_update_notifier` is a name.
            let is_random =
                text[start..end].contains(|c: char| !c.is_ascii_lowercase() && c != '_');
            found.extend((end - start >= MIN_TOKEN_BYTES && is_random).then_some([at, end]));
            searched = end;
        }
    }
    found
}

/// `token=…`, `"password": "…"`, `Bearer …`, the login in a URL, and the lines of a private key.
pub fn labelled(text: &str) -> Vec<Labelled> {
    let (mut found, mut searched) = (Vec::new(), 0);
    for (at, _) in text.match_indices(['=', ':']) {
        if let Some(next) = (at >= searched).then(|| login(text, at).or(named(text, at))).flatten()
        {
            searched = next.value[1];
            found.push(next);
        }
    }
    for (label, scheme) in text.to_ascii_lowercase().match_indices(SCHEMES[0]) {
        let value = run(text, label + scheme.len(), is_inert);
        found.extend((value[1] - value[0] >= 6).then_some(Labelled { label, value }));
    }
    let is_start =
        |at: usize| text[..at].rsplit('-').next().is_some_and(|it| it.starts_with("BEGIN"));
    for (label, heading) in text.match_indices("PRIVATE KEY-----").filter(|it| is_start(it.0)) {
        found.extend(key_lines(text, label + heading.len()).map(|value| Labelled { label, value }));
    }
    found
}

fn login(text: &str, colon: usize) -> Option<Labelled> {
    text[colon..].starts_with("://").then_some(())?;
    let [start, end] = run(text, colon + 3, |c| c != '/' && is_inert(c));
    Some(Labelled { label: colon, value: [start, start + text[start..end].rfind('@')?] })
}

/// The value after the `=` or `:` at `sign`.
fn named(text: &str, sign: usize) -> Option<Labelled> {
    let is_padding = |c| matches!(c, ' ' | '"' | '\'' | '\\');
    let window = text.floor_char_boundary(sign.saturating_sub(MAX_NAME_BYTES));
    let before = text[window..sign].trim_end_matches(is_padding);
    let label = before.trim_end_matches(|c: char| c.is_ascii_alphanumeric() || "_-".contains(c));
    is_secret_name(&before[label.len()..]).then_some(())?;
    let [_, mut start] = run(text, sign + 1, is_padding);
    let is_scheme =
        |it: &&str| text.get(start..start + it.len()).is_some_and(|at| at.eq_ignore_ascii_case(it));
    start += SCHEMES.into_iter().find(is_scheme).map_or(0, str::len);
    let value = run(text, start, is_inert);
    (value[0] < value[1]).then_some(Labelled { label: window + label.len(), value })
}

/// The lines of base64 from `start` on. They may end in a newline or in `\n`.
fn key_lines(text: &str, mut start: usize) -> impl Iterator<Item = Span> {
    std::iter::from_fn(move || {
        let rest = text[start..].trim_start_matches("\\n").trim_start_matches(['\r', '\n']);
        let is_base64 = |c: char| c.is_ascii_alphanumeric() || "+/=".contains(c);
        let line = run(text, text.len() - rest.len(), is_base64);
        start = line[1];
        (line[0] < line[1] && !text[start..].starts_with(' ')).then_some(line)
    })
}

/// The characters from `start` on that pass `test`.
fn run(text: &str, start: usize, test: impl Fn(char) -> bool) -> Span {
    [start, text.len() - text[start..].trim_start_matches(test).len()]
}
