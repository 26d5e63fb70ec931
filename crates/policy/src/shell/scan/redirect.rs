//! Redirects and heredocs.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::mem;
use std::rc::Rc;

use super::Scanner;
use super::word::Quoting;
use crate::shell::syntax::{Part, Redirect, Target, Word};

/// A heredoc whose body hasn't been reached.
pub struct PendingHeredoc {
    pub start: usize,
    delimiter: String,
    expands: bool,
    strips_tabs: bool,
    body: Rc<OnceCell<Word>>,
}

impl<'t> Scanner<'t, '_> {
    pub(super) fn redirects(&mut self) -> Vec<Redirect> {
        self.list(|scanner| scanner.skip_blanks().and_then(|_| scanner.redirect()))
    }

    /// The redirect that is next, if one is.
    pub(super) fn redirect(&mut self) -> Option<Redirect> {
        const OPERATORS: [&str; 12] =
            ["<<<", "<<-", "<<", "<>", "<&", "<", "&>>", "&>", ">>", ">|", ">&", ">"];
        let start = self.at;
        self.peek().filter(|byte| matches!(byte, b'0'..=b'9' | b'<' | b'>' | b'&' | b'{'))?;
        let descriptor = self.descriptor();
        let is_word = self.sees("<(") || self.sees(">(") || (self.at > start && self.sees("&"));
        let Some(operator) = OPERATORS.into_iter().find(|operator| !is_word && self.eat(operator))
        else {
            self.at = start;
            return None;
        };
        if descriptor.is_none() && !self.between(start, self.at).starts_with(['<', '>', '&']) {
            self.refuse("names its descriptor in a way that shellvet doesn't follow", start);
        }
        self.skip_blanks();
        let word_start = self.at;
        // Bash ends the word at the dash of `>&-`, whatever follows.
        let closes = operator.ends_with('&') && self.sees("-");
        let word = if closes {
            self.collect(|scanner, word| word.push_bare(scanner.take_char()))
        } else {
            self.word()
        };
        if word.parts.is_empty() {
            self.refuse("has a redirect without a target", start);
        }
        let span = self.span_from(start);
        self.reader.budget.count_nodes(1, span);
        let target = match operator {
            "<<<" => Target::HereString(word),
            "<<" | "<<-" => self.open_heredoc(&word, operator == "<<-", start, word_start),
            "<&" => Target::CopyInput(word),
            ">&" => Target::CopyOutput(word),
            "<" => Target::Read(word),
            _ => Target::Write(word),
        };
        // To a POSIX shell, words after `&>file` are another command.
        if operator.starts_with('&')
            && self.skip_blanks().is_some_and(|next| !b"\n;&|)".contains(&next))
        {
            self.reader.bash_only_forms += 1;
        }
        Some(Redirect { descriptor: descriptor.or((operator == "<>").then_some(0)), target, span })
    }

    /// Passes the digits or the `{name}` that may stand before a redirect's operator.
    fn descriptor(&mut self) -> Option<u32> {
        let named = self.eat("{");
        let mut digits = String::new();
        while self
            .peek()
            .is_some_and(|byte| byte.is_ascii_digit() || (named && !super::is_metacharacter(byte)))
        {
            digits.push_str(self.take_char());
        }
        if named
            && !(digits.ends_with('}')
                && digits.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_'))
        {
            // No operator starts like this, so the caller finds none and starts over.
            self.at = self.text.len();
        }
        digits.parse().ok().filter(|number| *number < 1 << 30)
    }

    fn open_heredoc(
        &mut self,
        word: &Word,
        strips_tabs: bool,
        start: usize,
        word_start: usize,
    ) -> Target {
        if self.between(word_start, self.at).contains(['$', '`', '\n']) {
            self.refuse("has a heredoc delimiter that shells read in different ways", start);
        }
        let mut delimiter = String::new();
        for part in &word.parts {
            if let Part::Bare(text) | Part::Quoted(text) = part {
                delimiter.push_str(text);
            }
        }
        let body = Rc::new(OnceCell::new());
        let expands = word.bare().is_some();
        self.heredocs.push(PendingHeredoc {
            start,
            delimiter,
            expands,
            strips_tabs,
            body: Rc::clone(&body),
        });
        Target::Heredoc(body)
    }

    /// Passes a newline, and the heredoc bodies that start after it.
    pub(super) fn newline(&mut self) {
        self.at += 1;
        for heredoc in mem::take(&mut self.heredocs) {
            let start = self.at;
            let (text, end) = self.heredoc_lines(&heredoc);
            self.heredoc_characters += self.between(start, end).chars().count();
            let parts = if heredoc.expands {
                self.nested(&text, start, end).heredoc_body().parts
            } else {
                vec![Part::Quoted(text)]
            };
            heredoc.body.get_or_init(|| Word { parts, span: self.origin.span(start, end) });
        }
    }

    pub(super) fn heredoc_body(&mut self) -> Word {
        self.collect(|body, word| body.expanding_text(word, Quoting::Implied, b"", b""))
    }

    /// Passes the body and its delimiter. Gives the body's text, and where it ends.
    fn heredoc_lines(&mut self, heredoc: &PendingHeredoc) -> (String, usize) {
        let mut text = String::new();
        while !self.rest().is_empty() {
            let line_start = self.at;
            let line = self.heredoc_line(heredoc.expands);
            let line = if heredoc.strips_tabs { line.trim_start_matches('\t') } else { &line };
            match line.strip_prefix(&heredoc.delimiter) {
                Some("") => return (text, line_start),
                // Bash also ends it at `EOF)`, and goes on reading after the delimiter.
                Some(after) if self.in_substitution && after.contains(')') => {
                    let raw = self.between(line_start, self.at).trim_end_matches('\n');
                    if !after.starts_with(')')
                        || !raw.ends_with(line)
                        || !self.between(heredoc.start, line_start).ends_with('\n')
                    {
                        self.refuse(
                            "has a heredoc whose end shells read in different ways",
                            line_start,
                        );
                    }
                    self.reader.bash_only_forms += 1;
                    self.at = line_start + raw.strip_suffix(after).map_or(raw.len(), str::len);
                    return (text, line_start);
                }
                _ => text.extend([line, "\n"]),
            }
        }
        self.refuse("has a heredoc that never ends", heredoc.start);
        (text, self.at)
    }

    fn heredoc_line(&mut self, joins_lines: bool) -> Cow<'t, str> {
        let mut joined = String::new();
        loop {
            let line = self.take_until(|byte| byte == b'\n');
            let has_newline = self.at < self.text.len();
            self.at += usize::from(has_newline);
            let continues = joins_lines
                && has_newline
                && line.bytes().rev().take_while(|byte| *byte == b'\\').count() % 2 == 1;
            match line.strip_suffix('\\').filter(|_| continues) {
                Some(start) => joined.push_str(start),
                None if joined.is_empty() => return line.into(),
                None => return (joined + line).into(),
            }
        }
    }
}
