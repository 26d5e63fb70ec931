//! Redirects and heredocs.

use std::borrow::Cow;
use std::rc::Rc;
use std::{iter, mem};

use super::scanner::{PendingHeredoc, Scanner, is_metacharacter};
use super::word::Quoting;
use crate::shell::syntax::{Part, Redirect, Target, Word};
use crate::text;

impl<'t> Scanner<'t> {
    pub(super) fn redirects(&mut self) -> Vec<Redirect> {
        iter::from_fn(|| self.skip_blanks().and(self.next_turn()).and(self.redirect())).collect()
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
        let (span, typed) = (self.span_from(start), self.between(word_start, self.at));
        let target = match operator {
            "<<<" => Target::HereString(word),
            "<<" | "<<-" => self.open_heredoc(&word, typed, operator, start),
            "<&" => Target::CopyInput(word),
            ">&" => Target::CopyOutput(word),
            "<" => Target::Read(word),
            _ => Target::Write(word),
        };
        // To a POSIX shell, words after `&>file` are another command.
        if operator.starts_with('&')
            && self.skip_blanks().is_some_and(|next| !b"\n;&|)".contains(&next))
        {
            self.is_bash_only = true;
        }
        Some(Redirect { descriptor: descriptor.or((operator == "<>").then_some(0)), target, span })
    }

    /// Passes the digits or the `{name}` that may stand before a redirect's operator.
    fn descriptor(&mut self) -> Option<u32> {
        let named = self.eat("{");
        let mut digits = String::new();
        let continues = |byte: u8| byte.is_ascii_digit() || (named && !is_metacharacter(byte));
        while self.peek().is_some_and(continues) {
            digits.push_str(self.take_char());
        }
        if named
            && !(digits.ends_with('}')
                && digits.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_'))
        {
            // No operator starts like this, so the caller finds none and starts over.
            self.at = self.text.len();
        }
        self.budget.spend(0, digits.len() * 32);
        digits.parse().ok().filter(|number| *number < 1 << 30)
    }

    /// `typed` is the delimiter `word` as it stands in the text.
    fn open_heredoc(&mut self, word: &Word, typed: &str, operator: &str, start: usize) -> Target {
        if typed.contains(['$', '`', '\n']) || !text::is_known(typed) {
            self.refuse("has a heredoc delimiter that shells read in different ways", start);
        }
        let delimiter = word.parts.iter().filter_map(Part::text).collect();
        let (expands, strips_tabs, body) =
            (word.bare().is_some(), operator == "<<-", Rc::default());
        let target = Target::Heredoc(Rc::clone(&body));
        self.heredocs.push(PendingHeredoc { start, delimiter, expands, strips_tabs, body });
        target
    }

    /// Passes blanks and newlines, with the heredoc bodies that follow them.
    pub(super) fn skip_lines(&mut self) -> Option<u8> {
        while self.skip_blanks().and(self.next_turn())? == b'\n' {
            self.newline();
        }
        self.peek()
    }

    /// Passes a newline, and the heredoc bodies that start after it.
    pub(super) fn newline(&mut self) {
        self.at += 1;
        for heredoc in mem::take(&mut self.heredocs) {
            let start = self.at;
            let (text, end) = self.heredoc_lines(&heredoc);
            self.heredoc_characters += self.between(start, end).chars().count();
            let parts = if heredoc.expands {
                self.nested(&text, [start, end], |body| body.heredoc_body().parts)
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
        while !self.rest().is_empty() && self.budget.spend(0, 24) {
            let line_start = self.at;
            let line = self.heredoc_line(heredoc.expands);
            let line = if heredoc.strips_tabs { line.trim_start_matches('\t') } else { &line };
            match line.strip_prefix(&heredoc.delimiter) {
                Some("") => return (text, line_start),
                // Bash also ends it at `EOF)`, and goes on reading after the delimiter.
                Some(after) if self.in_substitution && after.contains(')') => {
                    let raw = self.between(line_start, self.at).trim_end_matches('\n');
                    let starts_line = self.between(0, line_start).ends_with('\n');
                    if !after.starts_with(')') || !raw.ends_with(line) || !starts_line {
                        let message = "has a heredoc whose end shells read in different ways";
                        self.refuse(message, line_start);
                    }
                    self.is_bash_only = true;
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
