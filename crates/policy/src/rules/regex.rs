//! The regexes of `content` and `path`.

use std::borrow::Cow;

use crate::Span;

#[derive(Clone, Debug)]
pub struct Regex {
    regex: regex_lite::Regex,
    /// The regex engine folds only ASCII, so other letters are lowered on both sides.
    lowers: bool,
    /// Every match holds this text. Looking for it first is far quicker than the regex.
    literal: Vec<u8>,
}

impl Regex {
    pub fn new(source: &str, ignores_case: bool) -> Result<Self, regex_lite::Error> {
        let lowers = ignores_case && !source.is_ascii();
        let source = if lowers { lowered(source) } else { source.into() };
        let regex =
            regex_lite::RegexBuilder::new(&source).case_insensitive(ignores_case).build()?;
        Ok(Self { regex, lowers, literal: opening_text(&source).into() })
    }

    pub fn find(&self, text: &str) -> Option<Span> {
        let mut windows = text.as_bytes().windows(self.literal.len().max(1));
        if !self.literal.is_empty() && !windows.any(|it| it.eq_ignore_ascii_case(&self.literal)) {
            return None;
        }
        let text = if self.lowers { lowered(text) } else { text.into() };
        self.regex.find(&text).map(|found| [found.start(), found.end()])
    }

    pub fn is_match(&self, text: &str) -> bool {
        self.find(text).is_some()
    }

    /// The length of a match at the start of `text`.
    pub fn match_start(&self, text: &str) -> Option<usize> {
        self.find(text).filter(|[start, _]| *start == 0).map(|[_, end]| end)
    }
}

/// The plain text with which every match of `source` starts.
fn opening_text(source: &str) -> &str {
    let source = if may_start_otherwise(source) { "" } else { source };
    let source = source.trim_start_matches('^').trim_start_matches(r"\b");
    let rest =
        source.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || " -_/=".contains(c));
    // What follows may make the last character optional.
    source.get(..(source.len() - rest.len()).saturating_sub(1)).unwrap_or_default()
}

/// Whether `source` may have a `|` outside every group. A class or a comment could hide a bracket.
fn may_start_otherwise(source: &str) -> bool {
    let (mut depth, mut is_sure, mut characters) = (0, true, source.chars());
    while let Some(character) = characters.next() {
        match character {
            '\\' => drop(characters.next()),
            '[' | '#' => is_sure = false,
            '(' => depth += 1,
            ')' => depth -= 1,
            '|' if depth == 0 || !is_sure => return true,
            _ => {}
        }
    }
    false
}

/// Every character keeps its length, so spans hold for the original too.
fn lowered(text: &str) -> Cow<'_, str> {
    let lower = |c: char| {
        c.to_lowercase().next().filter(|low| !c.is_ascii() && low.len_utf8() == c.len_utf8())
    };
    if text.is_ascii() {
        text.into()
    } else {
        text.chars().map(|c| lower(c).unwrap_or(c)).collect()
    }
}
