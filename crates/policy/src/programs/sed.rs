//! What a sed script does besides printing: `w`, `r` and `e`, as commands and as flags of `s`.

use std::iter::Peekable;
use std::str::Chars;

use super::reading::{Access, Reading, Run};
use crate::text::{self, Arg};

/// Gives `None` for a script that it can't read.
pub fn read(script: &Arg, reading: &mut Reading) -> Option<()> {
    let mut sed = Script(script.text.chars().peekable());
    loop {
        sed.skip(|c| c.is_whitespace() || c == ';');
        sed.addresses()?;
        let Some(command) = sed.0.next() else { return Some(()) };
        let command = if command == 's' { sed.substitution()? } else { command };
        match command {
            'w' | 'W' => reading.touch(Access::Write, script.derive(sed.line().trim_start())),
            'r' | 'R' => reading.touch(Access::Read, script.derive(sed.line().trim_start())),
            'e' => {
                reading.doubt(script.span, "has sed run a command");
                reading.may_run_input = true;
                reading.runs.push(Run::Shell(script.derive(sed.line()), Vec::new()));
            }
            '#' => drop(sed.line()),
            'a' | 'i' | 'c' => sed.text(),
            'y' => {
                let delimiter = sed.delimiter()?;
                sed.delimited(delimiter, false).and_then(|()| sed.delimited(delimiter, false))?;
            }
            // GNU sed ends a label at a blank or semicolon; reading on from there misses nothing.
            ':' | 'b' | 't' | 'T' => {
                sed.skip(|c| c == ' ' || c == '\t');
                sed.skip(|c| !c.is_whitespace() && !";}#".contains(c) && !text::is_hole(c));
                // Versions differ on whether this starts a comment.
                sed.0.peek().is_none_or(|next| *next != '#').then_some(())?;
            }
            'q' | 'Q' | 'l' | 'L' => sed.skip(|c| c == ' ' || is_number(c)),
            '{' | '}' | '=' | 'd' | 'D' | 'g' | 'G' | 'h' | 'H' | 'n' | 'N' | 'p' | 'P' | 'x'
            | 'z' | 'F' => {}
            _ => return None,
        }
    }
}

fn is_number(c: char) -> bool {
    c.is_ascii_digit() || text::is_trusted(c)
}

struct Script<'t>(Peekable<Chars<'t>>);

impl Script<'_> {
    fn skip(&mut self, test: impl Fn(char) -> bool) {
        while self.0.next_if(|c| test(*c)).is_some() {}
    }

    fn line(&mut self) -> String {
        self.0.by_ref().take_while(|c| *c != '\n').collect()
    }

    /// The text of `a`, `i` or `c`: to the first newline that isn't escaped.
    fn text(&mut self) {
        while let Some(c) = self.0.next().filter(|c| *c != '\n') {
            if c == '\\' {
                self.0.next();
            }
        }
    }

    fn addresses(&mut self) -> Option<()> {
        loop {
            self.skip(|c| is_number(c) || " \t\n,~+$!".contains(c));
            match self.0.next_if(|c| matches!(c, '/' | '\\')) {
                Some('/') => self.delimited('/', true)?,
                Some(_) => {
                    self.delimiter().and_then(|delimiter| self.delimited(delimiter, true))?
                }
                None => return Some(()),
            }
            self.skip(|c| matches!(c, 'I' | 'M'));
        }
    }

    fn delimiter(&mut self) -> Option<char> {
        self.0.next().filter(|c| c.is_ascii() && !"\n\\[]".contains(*c))
    }

    /// Passes the text up to `delimiter`, and that too.
    fn delimited(&mut self, delimiter: char, is_regex: bool) -> Option<()> {
        loop {
            match self.0.next()? {
                c if c == delimiter => return Some(()),
                '\\' => drop(self.0.next()?),
                '[' if is_regex => self.bracket()?,
                '\n' if is_regex => return None,
                _ => {}
            }
        }
    }

    /// The rest of `[…]`, in which the delimiter and the backslash are ordinary characters.
    fn bracket(&mut self) -> Option<()> {
        self.0.next_if_eq(&'^');
        self.0.next_if_eq(&']');
        loop {
            match self.0.next().filter(|c| *c != '\n')? {
                ']' => return Some(()),
                '[' => {
                    if let Some(kind) = self.0.next_if(|c| ":.=".contains(*c)) {
                        self.skip(char::is_alphanumeric);
                        self.0.next_if_eq(&kind).and_then(|_| self.0.next_if_eq(&']'))?;
                    }
                }
                _ => {}
            }
        }
    }

    /// Passes an `s` command, and gives the command that its flags amount to.
    fn substitution(&mut self) -> Option<char> {
        let delimiter = self.delimiter()?;
        self.delimited(delimiter, true)?;
        self.delimited(delimiter, false)?;
        self.skip(|c| is_number(c) || "gpiImM \t".contains(c));
        match self.0.next_if(|c| !"\n;}#".contains(*c)) {
            None => Some('p'),
            flag => flag.filter(|flag| matches!(flag, 'w' | 'e')),
        }
    }
}
