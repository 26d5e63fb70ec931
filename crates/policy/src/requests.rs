//! Patterns for HTTP requests, as request rules and credentials list them.

use std::fmt;

use fast_glob::glob_match;
use percent_encoding::{percent_decode, percent_decode_str, percent_encode_byte};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A path that is encoded more often than this matches nothing.
const MAX_DECODINGS: usize = 3;

/// A method or `*`, and a glob of paths, as in `GET /v1/**`. For GraphQL, a third word may name
/// the operation: `query`, or `mutation:NAME`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct RequestPattern {
    method: String,
    path: String,
    operation: Option<String>,
}

/// A request, as patterns see it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Request {
    method: String,
    path: String,
    /// The path for a server that decodes all it can. `None` if that could lead to another folder.
    decoded: Option<String>,
    /// What its body asks of a GraphQL server, if that has been read.
    pub operations: Vec<String>,
}

impl Request {
    /// `path` has no query.
    pub fn new(method: &str, path: &str) -> Self {
        let path = without_dots(&with_plain_escapes(path));
        Self { method: method.to_owned(), decoded: decoded(&path), path, operations: Vec::new() }
    }

    /// The normal form of its path (RFC 3986, 6.2.2), which is what must be sent on.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// Whether `patterns` list it.
    pub fn is_in(&self, patterns: &[RequestPattern]) -> bool {
        let fitting = || patterns.iter().filter(|it| it.fits(self)).map(|it| &it.operation);
        let is_listed = |wanted: &String| fitting().flatten().any(|it| glob_match(it, wanted));
        fitting().any(Option::is_none)
            || !self.operations.is_empty() && self.operations.iter().all(is_listed)
    }

    /// Whether [`Self::is_in`] depends on its operations.
    pub fn needs_operations(&self, patterns: &[RequestPattern]) -> bool {
        !self.is_in(patterns) && patterns.iter().any(|it| it.fits(self))
    }
}

impl RequestPattern {
    /// Servers differ on whether `%2F` separates folders, so both readings must match.
    fn fits(&self, request: &Request) -> bool {
        let decoded_pattern = percent_decode_str(&self.path).decode_utf8_lossy();
        (self.method == "*" || self.method == request.method)
            && glob_match(&self.path, &request.path)
            && request.decoded.as_ref().is_some_and(|it| glob_match(&*decoded_pattern, it))
    }
}

/// Decodes what needs no escape, and escapes what isn't plain to see.
fn with_plain_escapes(path: &str) -> String {
    let (mut plain, mut rest) = (String::new(), path.as_bytes());
    while let Some((&first, after)) = rest.split_first() {
        let escaped = rest.split_at_checked(3).filter(|_| first == b'%').and_then(|(it, after)| {
            Some((percent_decode(it).next()?, after)).filter(|_| percent_decode(it).count() == 1)
        });
        let (byte, is_plain) = match escaped {
            Some((byte, _)) => (byte, byte.is_ascii_alphanumeric() || b"-._~".contains(&byte)),
            None => (first, first.is_ascii_graphic() && first != b'%'),
        };
        match is_plain {
            true => plain.push(byte.into()),
            false => plain += percent_encode_byte(byte),
        }
        rest = escaped.map_or(after, |(_, after)| after);
    }
    plain
}

fn without_dots(path: &str) -> String {
    let mut kept = Vec::new();
    for segment in path.strip_prefix('/').unwrap_or(path).split('/') {
        match segment {
            "." => {}
            ".." => drop(kept.pop()),
            _ => kept.push(segment),
        }
    }
    kept.extend((path.ends_with("/.") || path.ends_with("/..")).then_some(""));
    format!("/{}", kept.join("/"))
}

fn decoded(path: &str) -> Option<String> {
    let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let path = (0..MAX_DECODINGS).fold(path.to_owned(), |text, _| decode(&text));
    let is_odd = decode(&path) != path || path.contains(char::is_control);
    // Some servers end a path at a decoded `?`, and a folder's name at `;`.
    let parts = path.split(['?', '#']).next()?.split(['/', '\\']);
    let mut names: Vec<_> = parts.filter_map(|part| part.split(';').next()).collect();
    let is_folder = names.last() == Some(&"");
    names.retain(|name| !name.is_empty());
    let climbs = path.split(['/', '\\', ';', '?', '#']).any(|it| matches!(it.trim(), "." | ".."));
    names.extend(is_folder.then_some(""));
    (!is_odd && !climbs).then(|| format!("/{}", names.join("/")))
}

impl TryFrom<String> for RequestPattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let mut words = text.split_whitespace();
        let (method, path) = (words.next().unwrap_or_default(), words.next().unwrap_or_default());
        let operation = words.next();
        let problem = if !path.starts_with('/') || words.next().is_some() {
            "write a method and a path, as in \"GET /v1/**\""
        } else if method != "*" && !method.bytes().all(|byte| byte.is_ascii_uppercase()) {
            "the method is one word in capitals, or *"
        } else if path.contains(['?', '#']) {
            "a query isn't matched, so leave it out"
        } else if operation.is_some_and(|it| it != "query" && !it.starts_with("mutation:")) {
            "a third word is a GraphQL operation: query, or mutation:NAME"
        } else {
            let (method, path) = (method.to_owned(), with_plain_escapes(path));
            return Ok(Self { method, path, operation: operation.map(str::to_owned) });
        };
        Err(format!("{text:?} is not a request; {problem}"))
    }
}

impl From<RequestPattern> for String {
    fn from(RequestPattern { method, path, operation }: RequestPattern) -> Self {
        [method, path].into_iter().chain(operation).collect::<Vec<_>>().join(" ")
    }
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.method, self.path)?;
        self.operations.iter().try_for_each(|operation| write!(f, " {operation}"))
    }
}
