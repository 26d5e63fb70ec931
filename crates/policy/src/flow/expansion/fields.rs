//! Word splitting and globbing: one word's pieces to its arguments.

use std::mem;

use crate::text::{self, Arg, Count, ONE, STAR, Span, Value};

/// A part of a word, after its own expansion.
#[derive(Clone, Debug)]
pub enum Piece {
    /// Unquoted text, in which braces, tildes and globs expand.
    Bare(String),
    Quoted(Value),
    /// An unquoted expansion, which is split and globbed.
    Unquoted(Value),
    /// `"$@"`, or a long `{1..n}`.
    Words(Vec<Arg>),
    /// The end of a `$name` without braces.
    NameEnd,
}

pub struct Fields {
    field: Arg,
    /// The field exists even if it is empty.
    is_quoted: bool,
    /// Where an unquoted `[` stands that no `]` has closed.
    bracket: Option<usize>,
    /// The command has changed `IFS`, so there is no telling where a value splits.
    has_own_separators: bool,
}

impl Fields {
    pub fn new(span: Span, has_own_separators: bool) -> Self {
        Self { field: Arg::plain("", span), is_quoted: false, bracket: None, has_own_separators }
    }

    pub fn split(mut self, pieces: Vec<Piece>, args: &mut Vec<Arg>) {
        let stands_alone = pieces.len() == 1;
        let is_uncounted = |word: &Arg| {
            let is_plain = word.text.strip_prefix(text::is_trusted) == Some("");
            word.count != Count::One && !(word.is_many() && is_plain)
        };
        // After a lone `$`, bash may leave the whole word unsplit.
        let has_dollar =
            pieces.iter().any(|piece| matches!(piece, Piece::Bare(text) if text.contains('$')));
        for piece in pieces {
            match piece {
                Piece::Bare(text) => text.chars().for_each(|c| self.push_unquoted(c)),
                Piece::Quoted(value) => self.push_quoted(&value.text, value.downloaded),
                Piece::Unquoted(value) if has_dollar && value.text.contains([' ', '\t', '\n']) => {
                    self.push_split(&value.blurred(), args)
                }
                Piece::Unquoted(value) => self.push_split(&value, args),
                // Text next to them joins the first or the last, and there is no telling which that is.
                Piece::Words(words) if !stands_alone && words.iter().any(is_uncounted) => {
                    let any = Arg::joined(&words, " ").map(|it| it.value().blurred());
                    let any = any.unwrap_or_default();
                    self.push_quoted(&any.text, any.downloaded);
                    self.widen(Count::Split);
                }
                Piece::Words(words) => {
                    for (at, word) in words.into_iter().enumerate() {
                        if at > 0 {
                            self.end(args);
                        }
                        self.push_quoted(&word.text, word.downloaded);
                        self.widen(word.count);
                    }
                }
                Piece::NameEnd => {}
            }
        }
        self.end(args);
    }

    fn widen(&mut self, count: Count) {
        self.field.count = self.field.count.max(count);
    }

    fn push_quoted(&mut self, text: &str, downloaded: bool) {
        self.field.text.push_str(text);
        self.field.downloaded |= downloaded;
        self.is_quoted = true;
    }

    fn push_split(&mut self, value: &Value, args: &mut Vec<Arg>) {
        let is_plain = value.text.chars().all(text::is_trusted);
        let blurred = (self.has_own_separators && !is_plain).then(|| value.blurred());
        let escapes_glob = value.text.contains('\\') && value.text.contains(['*', '?', '[']);
        for c in blurred.as_ref().unwrap_or(value).text.chars() {
            self.field.downloaded |= value.downloaded;
            match c {
                ' ' | '\t' | '\n' => self.end(args),
                '\\' if escapes_glob => self.push_unquoted('*'),
                _ => {
                    self.push_unquoted(c);
                    self.widen(if text::is_wild(c) { Count::Split } else { Count::One });
                }
            }
        }
    }

    fn push_unquoted(&mut self, c: char) {
        let text = &mut self.field.text;
        let inside = self.bracket.and_then(|at| text.get(at + 1..));
        let closes = c == ']'
            && inside.is_some_and(|inside| {
                !matches!(inside, "" | "!" | "^") && !inside.ends_with([':', '.', '='])
            });
        let hole = match c {
            '*' => STAR,
            '?' => ONE,
            _ if closes => {
                text.truncate(self.bracket.take().unwrap_or(text.len()));
                ONE
            }
            _ => {
                self.bracket = self.bracket.or((c == '[').then_some(text.len()));
                return text.push(c);
            }
        };
        text.push(hole);
        self.widen(Count::Matches);
    }

    fn end(&mut self, args: &mut Vec<Arg>) {
        // `[a.]` and `[[:alpha:]` close a bracket too, where that was left open above.
        if let Some((from, to)) =
            self.bracket.zip(self.field.text.rfind(']')).filter(|(from, to)| from + 1 < *to)
        {
            self.field.text.replace_range(from..=to, STAR.encode_utf8(&mut [0; 4]));
            self.widen(Count::Matches);
        }
        let Self { mut field, is_quoted, .. } =
            mem::replace(self, Self::new(self.field.span, self.has_own_separators));
        if !is_quoted && field.text.chars().all(text::is_hole) {
            field.count = field.count.max(Count::AtMostOne);
        }
        if is_quoted || !field.text.is_empty() {
            args.push(field);
        }
    }
}

impl Piece {
    /// Any number of words, each of which is a number.
    pub fn numbers(span: Span) -> Self {
        Self::Words(vec![Arg::plain(text::NUMBER, span).counted(Count::Matches)])
    }

    pub fn bare(&self) -> Option<&str> {
        if let Self::Bare(text) = self { Some(text) } else { None }
    }

    /// Its bytes, and the most words that it can be split into.
    pub fn size(&self) -> (usize, usize) {
        match self {
            Self::Bare(text) | Self::Quoted(Value { text, .. }) => (text.len(), 1),
            Self::Unquoted(Value { text, .. }) => {
                (text.len(), 1 + text.bytes().filter(u8::is_ascii_whitespace).count())
            }
            Self::Words(words) => (text::size(words), words.len()),
            Self::NameEnd => (0, 0),
        }
    }
}
