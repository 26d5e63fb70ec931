//! Text of which parts are known only at run time.
//!
//! An unknown part is a *hole*: one of Unicode's noncharacters, which exist for such internal use.
//! So partly known text is an ordinary string, and can be joined, split and compared like one.
//!
//! A hole can't be typed. Text from a call passes through [`from_outside`], and so does decoded text.

use std::borrow::Cow;

pub use crate::lists::glob_matches;
use crate::lists::wildcard;
use crate::paths::names;

/// A range of the command: bytes in Rust and in the CLI's JSON, UTF-16 units in JavaScript.
pub type Span = [usize; 2];

/// Any text at all.
pub const ANY: char = '\u{FDD0}';
pub const ANY_TEXT: &str = "\u{FDD0}";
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
/// A folder of the host's that the context doesn't name, such as home.
pub const UNNAMED: char = '\u{FDD8}';

pub fn is_hole(c: char) -> bool {
    (ANY..=UNNAMED).contains(&c)
}

/// `text` with [`ANY`], of which nothing is assumed, for each character that would pass for a hole.
pub fn from_outside(text: &str) -> Cow<'_, str> {
    if is_known(text) { text.into() } else { text.replace(is_hole, ANY_TEXT).into() }
}

/// Whether `text` is this hole and nothing else.
pub fn is_only(text: &str, hole: char) -> bool {
    text.strip_prefix(hole) == Some("")
}

/// A hole whose value the command's author or a file's name may choose freely.
pub fn is_wild(c: char) -> bool {
    is_hole(c) && !matches!(c, HOST | NUMBER | NAME | UNNAMED)
}

/// A hole that is safe inside a script, because neither author nor file chooses its value.
pub fn is_trusted(c: char) -> bool {
    matches!(c, HOST | NUMBER | UNNAMED)
}

pub fn is_known(text: &str) -> bool {
    // Every hole starts with this byte, and little else does.
    text.is_ascii() || !text.as_bytes().contains(&0xEF) || !text.contains(is_hole)
}

pub fn known(text: &str) -> Option<&str> {
    is_known(text).then_some(text)
}

pub fn has_untrusted_hole(text: &str) -> bool {
    !is_known(text) && text.contains(|c| is_hole(c) && !is_trusted(c))
}

/// Whether it is surely digits, or nothing.
pub fn is_number(text: &str) -> bool {
    text.chars().all(|c| c.is_ascii_digit() || c == NUMBER)
}

/// Whether it is digits and the host's own values.
pub fn is_plain_number(text: &str) -> bool {
    text.chars().all(|c| c.is_ascii_digit() || is_trusted(c))
}

pub fn is_identifier(text: &str) -> bool {
    !text.is_empty()
        && !text.starts_with(|c: char| c.is_ascii_digit())
        && text.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_')
}

/// Whether `text` matches one of `globs`, which stand between blanks.
pub fn listed(globs: &str, text: &str) -> bool {
    globs.split_ascii_whitespace().any(|glob| glob_matches(glob, text))
}

/// Whether `text` matches one of the globs in `word`, which stand between `|`.
pub fn matches_any(word: &str, text: &str) -> bool {
    pieces(word, b'|').any(|glob| glob_matches(glob, text))
}

/// `str::split` at an ASCII byte. That one sets up a search which pays only for long pieces.
pub fn pieces(text: &str, separator: u8) -> impl Iterator<Item = &str> {
    let mut rest = Some(text);
    std::iter::from_fn(move || {
        let text = rest?;
        let end = text.bytes().position(|byte| byte == separator).unwrap_or(text.len());
        rest = text.get(end + 1..);
        text.get(..end)
    })
}

/// `text` up to its first `=`, and what follows that.
pub fn split_value(text: &str) -> (&str, Option<&str>) {
    text.split_once('=').map_or((text, None), |(name, value)| (name, Some(value)))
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

    pub fn append(&mut self, other: &Self) {
        self.text.push_str(&other.text);
        self.downloaded |= other.downloaded;
    }

    /// Any text from the same source.
    pub fn blurred(&self) -> Self {
        self.derive(if self.may_name_secret() { SECRET } else { ANY })
    }

    /// A value that stands for both.
    pub fn join(&self, other: &Self) -> Self {
        let both = |test: fn(&str) -> bool| test(&self.text) && test(&other.text);
        let text = match &self.text {
            same if *same == other.text => same.clone(),
            _ if both(is_number) => NUMBER.into(),
            _ if both(is_plain_number) => HOST.into(),
            _ if self.may_name_secret() || other.may_name_secret() => SECRET.into(),
            _ if both(is_one_plain_word) => NAME.into(),
            _ => ANY.into(),
        };
        Self { text, downloaded: self.downloaded || other.downloaded }
    }

    fn may_name_secret(&self) -> bool {
        // Only names that start with a dot are looked for.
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

/// From the start of the first of `args` to the end of the last.
pub fn span_of(args: &[Arg]) -> Option<Span> {
    let (first, last) = args.first().zip(args.last())?;
    Some([first.span[0], last.span[1].max(first.span[1])])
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

    /// One word with this text, which was not downloaded.
    pub fn plain(text: impl Into<String>, span: Span) -> Self {
        Self::new(Value::new(text), span)
    }

    /// Another text from the same word.
    pub fn derive(&self, text: impl Into<String>) -> Self {
        Self { text: text.into(), ..*self }
    }

    pub fn counted(self, count: Count) -> Self {
        Self { count, ..self }
    }

    /// `args` as one word, with `separator` between them.
    pub fn joined(args: &[Self], separator: &str) -> Option<Self> {
        let text = args.iter().map(|arg| arg.value().text).collect::<Vec<_>>().join(separator);
        let downloaded = args.iter().any(|arg| arg.downloaded);
        Some(Self::new(Value { text, downloaded }, span_of(args)?))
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
            || self.text == word
            || (self.known().is_none() && could_be(&self.text.replace([NUMBER, NAME], ""), word))
    }
}
