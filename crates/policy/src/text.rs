//! Text of which parts are known only at run time.
//!
//! An unknown part is a *hole*: one of Unicode's noncharacters, which exist for such internal use.
//! So partly known text is an ordinary string, and can be joined, split and compared like one. A
//! command that really holds such a character only makes itself less known.

use crate::Span;
use crate::paths::names;

/// Any text at all.
pub const ANY: char = '\u{FDD0}';
/// Any text, and one of its possible values names a secret.
pub const SECRET: char = '\u{FDD1}';
/// A variable that the command didn't set: a plain value, or nothing.
pub const HOST: char = '\u{FDD2}';
/// Digits, or nothing.
pub const NUMBER: char = '\u{FDD3}';
/// At most one word, which is no flag and no glob.
pub const NAME: char = '\u{FDD4}';
/// What a glob's `*` matched.
pub const STAR: char = '\u{FDD5}';
/// What a glob's `?` or `[…]` matched.
pub const ONE: char = '\u{FDD6}';
/// A path below a folder, as `find` prints it.
pub const BELOW: char = '\u{FDD7}';

pub fn is_hole(c: char) -> bool {
    (ANY..=BELOW).contains(&c)
}

/// A hole whose value the command's author or a file's name may choose freely.
pub fn is_wild(c: char) -> bool {
    is_hole(c) && !matches!(c, HOST | NUMBER | NAME)
}

/// A hole that is safe inside a script, because neither author nor file chooses its value.
pub fn is_trusted(c: char) -> bool {
    matches!(c, HOST | NUMBER)
}

pub fn is_known(text: &str) -> bool {
    // Every hole starts with this byte, and little else does.
    text.is_ascii() || !text.as_bytes().contains(&0xEF) || !text.contains(is_hole)
}

pub fn known(text: &str) -> Option<&str> {
    is_known(text).then_some(text)
}

pub fn has_untrusted_hole(text: &str) -> bool {
    text.contains(|c| is_hole(c) && !is_trusted(c))
}

pub fn is_identifier(text: &str) -> bool {
    !text.is_empty()
        && !text.starts_with(|c: char| c.is_ascii_digit())
        && text.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_')
}

/// Whether `text` matches `glob`, in which `*` stands for any text. Holes match only a `*`.
pub fn glob_matches(glob: &str, text: &str) -> bool {
    let mut bytes = text.bytes();
    for wanted in glob.bytes() {
        if wanted == b'*' {
            return wildcard(glob, text, |c| c == '*', |_| false);
        } else if bytes.next() != Some(wanted) {
            return false;
        }
    }
    bytes.next().is_none()
}

/// Whether `text` matches one of `globs`, which stand between blanks.
pub fn listed(globs: &str, text: &str) -> bool {
    globs.split_ascii_whitespace().any(|glob| glob_matches(glob, text))
}

/// What follows the last slash.
pub fn base_name(path: &str) -> &str {
    let start = path.bytes().rposition(|byte| byte == b'/').map_or(0, |slash| slash + 1);
    path.get(start..).unwrap_or(path)
}

/// Whether some value of `text` is `value`. A host's variable is taken to be unset.
pub fn could_be(text: &str, value: &str) -> bool {
    if is_known(text) {
        return text == value;
    }
    let text = text.replace(HOST, "");
    wildcard(&text, value, |c| is_hole(c) && c != ONE, |c| c == ONE)
}

fn wildcard(pattern: &str, text: &str, is_run: fn(char) -> bool, is_one: fn(char) -> bool) -> bool {
    let (mut pattern, mut text) = (pattern.chars(), text.chars());
    let mut retry = None;
    loop {
        match pattern.next() {
            Some(c) if is_run(c) => {
                retry = Some((pattern.clone(), text.clone()));
                continue;
            }
            Some(c) if text.next().is_some_and(|next| next == c || is_one(c)) => continue,
            None if text.as_str().is_empty() => return true,
            _ => {}
        }
        let Some((after_run, rest)) = &mut retry else { return false };
        if rest.next().is_none() {
            return false;
        }
        (pattern, text) = (after_run.clone(), rest.clone());
    }
}

/// `text` for people, with `*` for each hole.
pub fn display(text: &str) -> String {
    text.replace(is_hole, "*")
}

/// A value, and whether any of it came from the network.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Value {
    pub text: String,
    pub downloaded: bool,
}

impl Value {
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), downloaded: false }
    }

    /// Another text from the same source.
    pub fn derive(&self, text: impl Into<String>) -> Self {
        Self { text: text.into(), downloaded: self.downloaded }
    }

    /// Any text from the same source.
    pub fn blurred(&self) -> Self {
        self.derive(if self.may_name_secret() { SECRET } else { ANY })
    }

    /// A value that stands for both.
    pub fn join(&self, other: &Self) -> Self {
        let both = |test: fn(&str) -> bool| test(&self.text) && test(&other.text);
        let text = if self.text == other.text {
            self.text.clone()
        } else if both(|text| text.chars().all(|c| c.is_ascii_digit() || c == NUMBER)) {
            NUMBER.into()
        } else if both(|text| text.chars().all(|c| c.is_ascii_digit() || is_trusted(c))) {
            HOST.into()
        } else if self.may_name_secret() || other.may_name_secret() {
            SECRET.into()
        } else if both(is_one_plain_word) {
            NAME.into()
        } else {
            ANY.into()
        };
        Self { text, downloaded: self.downloaded || other.downloaded }
    }

    fn may_name_secret(&self) -> bool {
        // Each such name that has no slash in it starts with a dot.
        let names_secret = |(at, _): (usize, &str)| {
            let (before, from) = self.text.split_at(at);
            let is_break = |c| matches!(c, '/' | ' ' | '\n');
            let name = || from.split(is_break).next().unwrap_or_default();
            before.chars().next_back().is_none_or(is_break)
                && (names::hidden(name()).is_some() || names::HOME_CREDENTIALS.contains(&name()))
        };
        match self.text.chars().next() {
            Some(hole @ (ANY | SECRET)) if self.text.len() == hole.len_utf8() => hole == SECRET,
            _ => self.text.contains(SECRET) || self.text.match_indices('.').any(names_secret),
        }
    }
}

fn is_one_plain_word(text: &str) -> bool {
    !text.trim_start_matches(is_hole).starts_with('-')
        && !text.contains(|c: char| is_wild(c) || c.is_whitespace() || "*?[".contains(c))
}

/// The bytes of text in `args`.
pub fn size(args: &[Arg]) -> usize {
    args.iter().map(|arg| arg.text.len()).sum()
}

/// How many words an argument turns into.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Count {
    One,
    /// An unquoted variable that may be empty.
    AtMostOne,
    /// Several, each of which matches the text.
    Matches,
    /// Any words at all.
    Split,
}

/// An expanded word of a command.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Arg {
    pub text: String,
    pub downloaded: bool,
    pub count: Count,
    pub span: Span,
}

impl Arg {
    pub fn new(value: Value, span: Span) -> Self {
        Self { text: value.text, downloaded: value.downloaded, count: Count::One, span }
    }

    /// Another text from the same word.
    pub fn derive(&self, text: impl Into<String>) -> Self {
        Self { text: text.into(), ..*self }
    }

    /// `args` as one word, with `separator` between them.
    pub fn joined(args: &[Self], separator: &str) -> Option<Self> {
        let (first, last) = args.first().zip(args.last())?;
        let texts: Vec<String> = args.iter().map(|arg| arg.value().text).collect();
        let value = Value {
            text: texts.join(separator),
            downloaded: args.iter().any(|arg| arg.downloaded),
        };
        Some(Self::new(value, [first.span[0], last.span[1].max(first.span[1])]))
    }

    /// What a variable that is given this argument holds.
    pub fn value(&self) -> Value {
        let value = Value { text: self.text.clone(), downloaded: self.downloaded };
        if self.count == Count::Split { value.blurred() } else { value }
    }

    pub fn known(&self) -> Option<&str> {
        known(&self.text)
    }

    /// Its text, if it is surely one word with that text.
    pub fn fixed(&self) -> Option<&str> {
        self.known().filter(|_| self.count == Count::One)
    }

    pub fn is_many(&self) -> bool {
        self.count >= Count::Matches
    }

    /// Whether it may turn out to be a flag that its text doesn't show.
    pub fn hides_flag(&self) -> bool {
        let after_plain = self.text.trim_start_matches([HOST, NUMBER, NAME]);
        self.count == Count::Split
            || after_plain.starts_with(is_wild)
            || (after_plain.len() < self.text.len() && after_plain.starts_with('-'))
    }

    /// Whether one of its words may be `word`, which is a flag or an operator.
    pub fn could_be(&self, word: &str) -> bool {
        self.count == Count::Split
            || self.known().map_or_else(
                || could_be(&self.text.replace([NUMBER, NAME], ""), word),
                |known| known == word,
            )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn globs_match_across_slashes_and_backtrack() {
        assert!(glob_matches("*/b*c", "a/x/bbcc"));
        assert!(glob_matches("*", ""));
        assert!(!glob_matches("a*b", "ab c"));
        assert!(!glob_matches("a", "ab"));
    }

    #[test]
    fn holes_stand_for_their_values() {
        assert!(could_be(&format!(".{ONE}n{STAR}"), ".env"));
        assert!(could_be(&format!("-{HOST}v"), "-v"));
        assert!(!could_be(&format!("{STAR}.rs"), "-delete"));
        assert!(!could_be(&format!("{ONE}"), ""));
    }
}
