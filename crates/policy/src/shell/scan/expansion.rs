//! What follows a `$`, and the other substitutions.

use std::mem;
use std::rc::Rc;

use super::scanner::Scanner;
use super::word::Quoting;
use crate::shell::syntax::{Expansion, Node, Operator, Parameter, Word};

const AMBIGUOUS: &str = "has quoting that shells read in different ways";

impl Scanner<'_> {
    pub(super) fn dollar(&mut self, word: &mut Word, quoting: Quoting) {
        let start = self.at;
        self.at += 1;
        self.budget.spend(1, 0);
        let expansion = match self.peek() {
            Some(b'(' | b'{' | b'[') => {
                self.deeper(start, |scanner| scanner.bracketed(start, quoting))
            }
            _ => match self.parameter_name(false) {
                Some(name) => {
                    let (operator, span) = (Operator::Unbraced, self.span_from(start));
                    Expansion::Parameter(Parameter { name, subscript: None, operator, span })
                }
                None if quoting == Quoting::None => return word.push_bare("$"),
                None => return word.push_quoted("$"),
            },
        };
        word.push_expansion(expansion, quoting != Quoting::None);
    }

    fn deeper(&mut self, start: usize, read: impl FnOnce(&mut Self) -> Expansion) -> Expansion {
        self.descend(start).map_or(Expansion::Unknown, |_level| read(self))
    }

    fn bracketed(&mut self, start: usize, quoting: Quoting) -> Expansion {
        if self.eat("{") {
            let expansion = self.braced_parameter(start, quoting);
            self.expect("}", start);
            expansion
        } else if self.eat("[") {
            self.is_bash_only = true;
            Expansion::Arithmetic(self.subscript(start))
        } else if let Some(expression) = self.arithmetic_command() {
            Expansion::Arithmetic(expression)
        } else {
            self.eat("(");
            Expansion::Command(self.substitution(start))
        }
    }

    /// The script after an opening parenthesis.
    fn substitution(&mut self, start: usize) -> Node {
        let from = self.at;
        let outer = (mem::take(&mut self.heredocs), mem::replace(&mut self.in_substitution, true));
        let node = self.script();
        (self.heredocs, self.in_substitution) = outer;
        if !self.heredocs.is_empty() && self.look_through(from, self.at).contains('\n') {
            self.refuse("starts a heredoc inside or before a substitution of several lines", start);
        }
        self.expect(")", start);
        node
    }

    /// Reads `<(…)` or `>(…)` into `word`, if that is next.
    pub(super) fn process_substitution(&mut self, word: &mut Word) -> bool {
        let start = self.at;
        let is_input = self.eat("<(");
        if !is_input && !self.eat(">(") {
            return false;
        }
        let expansion = self.deeper(start, |scanner| match scanner.substitution(start) {
            script if is_input => Expansion::ProcessInput(script),
            script => Expansion::ProcessOutput(Rc::new(script)),
        });
        word.push_expansion(expansion, true);
        true
    }

    pub(super) fn backticks(&mut self, word: &mut Word, quoting: Quoting) {
        let start = self.at;
        self.at += 1;
        let mut script = String::new();
        while self.next_turn().is_some_and(|byte| byte != b'`') {
            script.push_str(self.take_until(|byte| matches!(byte, b'`' | b'\\')));
            if self.peek() == Some(b'\\') {
                self.at += 1;
                match self.take_char() {
                    escaped @ ("$" | "`" | "\\") => script.push_str(escaped),
                    "\"" if quoting == Quoting::Double => script.push('"'),
                    other => {
                        if other == "\"" && quoting == Quoting::Implied {
                            self.refuse(AMBIGUOUS, start);
                        }
                        script.extend(["\\", other]);
                    }
                }
            }
        }
        let end = self.at;
        self.expect("`", start);
        if quoting == Quoting::Double && exposes_braces(self.between(start, end)) {
            self.refuse(AMBIGUOUS, start);
        }
        let expansion = self.deeper(start, |scanner| {
            Expansion::Command(scanner.nested(&script, [start + 1, end], |inner| inner.script()))
        });
        word.push_expansion(expansion, quoting != Quoting::None);
    }

    /// The expression of `((…))`, if that is next. Otherwise `((` opens two subshells.
    pub(super) fn arithmetic_command(&mut self) -> Option<Word> {
        let (start, tally, problem) = (self.at, self.budget.tally.get(), self.budget.problem.get());
        let expression = self.eat("((").then(|| self.arithmetic(b'(', b')'))?;
        if self.eat("))") || !self.budget.spend(0, (self.at - start) * 8) {
            return Some(expression);
        }
        self.budget.tally.set(tally);
        self.budget.problem.set(problem);
        // Bash finds the end of such a subshell by counting parentheses, without reading it.
        let is_ahead = |form| self.look_through(start, self.text.len()).contains(form);
        if problem.is_none() && ["#", "<<", "case"].into_iter().any(is_ahead) {
            self.refuse("has (( where two subshells may be meant; put a space between them", start);
        }
        self.at = start;
        None
    }

    /// The expression after a `[`, and its `]`.
    pub(super) fn subscript(&mut self, start: usize) -> Word {
        let expression = self.arithmetic(b'[', b']');
        self.expect("]", start);
        expression
    }

    /// Text up to the `close` that matches, expanded as if it were quoted.
    fn arithmetic(&mut self, open: u8, close: u8) -> Word {
        self.collect(|scanner, word| {
            let (mut depth, ends) = (0, [open, close, b'"', b'\'', b'}']);
            while let Some(byte) = scanner.as_if_quoted(word, &ends, b"")
                && (byte == open || (byte == close && depth > 0))
            {
                depth = if byte == open { depth + 1 } else { depth - 1 };
                word.push_quoted(scanner.take_char());
            }
        })
    }

    /// Passes text and inner quotes, and gives the one of `ends` that follows and is no quote.
    fn as_if_quoted(&mut self, word: &mut Word, ends: &[u8], escapable: &[u8]) -> Option<u8> {
        loop {
            self.expanding_text(word, Quoting::Implied, ends, escapable);
            match self.peek()? {
                b'"' => self.double_quoted(word, Quoting::Implied),
                b'\'' => self.inert_single_quotes(word),
                byte => return Some(byte),
            }
        }
    }

    /// Single quotes that hide a closing bracket from bash, but don't stop expansions.
    fn inert_single_quotes(&mut self, word: &mut Word) {
        let start = self.at;
        if self.single_quoted().contains(['$', '`', '"', '\\', '}', ']', '(', ')']) {
            self.refuse(AMBIGUOUS, start);
        }
        word.push_quoted(self.between(start, self.at));
    }

    /// A variable's name, a position or a special parameter. Only in braces can a position have
    /// several digits.
    pub(super) fn parameter_name(&mut self, braced: bool) -> Option<String> {
        let first = self.peek()?;
        let continues: fn(&u8) -> bool = match first {
            b'0'..=b'9' if braced => u8::is_ascii_digit,
            b'0'..=b'9' | b'@' | b'*' | b'#' | b'?' | b'-' | b'$' | b'!' => {
                return Some(self.take_char().to_owned());
            }
            b'a'..=b'z' | b'A'..=b'Z' | b'_' => {
                |byte| byte.is_ascii_alphanumeric() || *byte == b'_'
            }
            _ => return None,
        };
        let mut name = String::new();
        while self.peek().as_ref().is_some_and(continues) {
            name.push_str(self.take_until(|byte| !continues(&byte)));
        }
        Some(name)
    }

    /// What stands between `${` and `}`.
    fn braced_parameter(&mut self, start: usize, quoting: Quoting) -> Expansion {
        let length = !self.sees("#}") && self.eat("#");
        let indirect = !length && !self.sees("!}") && self.eat("!");
        let name = self.parameter_name(true);
        let subscript = self.eat("[").then(|| self.subscript(start));
        let all = subscript.is_some()
            && ["[@]", "[*]"].iter().any(|end| self.between(start, self.at).ends_with(end));
        let operator =
            if indirect && ((all && self.sees("}")) || self.sees("*}") || self.sees("@}")) {
                self.take_until(|byte| byte == b'}');
                Some(Operator::Names)
            } else if indirect {
                Some(Operator::Evaluate(self.operand(quoting, false)))
            } else if self.sees("}") {
                Some(if length { Operator::Length } else { Operator::Plain })
            } else {
                self.parameter_operator(quoting).filter(|_| !length)
            };
        match name.zip(operator) {
            Some((name, operator)) => Expansion::Parameter(Parameter {
                name,
                subscript,
                operator,
                span: self.span_from(start),
            }),
            None => {
                self.refuse("has a ${…} that bash doesn't know", start);
                Expansion::Arithmetic(self.operand(quoting, false))
            }
        }
    }

    fn parameter_operator(&mut self, quoting: Quoting) -> Option<Operator> {
        let colon = self.eat(":");
        let sign = self.peek()?;
        if colon && !b"-=+?".contains(&sign) {
            return Some(Operator::Slice(self.arithmetic(b'{', b'}')));
        }
        if !b"-=+?#%/^,@".contains(&sign) {
            return None;
        }
        let sign_text = self.take_char();
        Some(match sign {
            b'-' => Operator::Default(self.operand(quoting, false)),
            b'=' => Operator::Assign(self.operand(quoting, false)),
            b'+' => Operator::Alternative(self.operand(quoting, false)),
            b'?' => Operator::Required(self.operand(quoting, false)),
            b'#' | b'%' => {
                let longest = self.eat(sign_text);
                let pattern = self.operand(quoting, true);
                Operator::Trim { pattern, from_end: sign == b'%', longest }
            }
            b'@' if self.sees("P") => Operator::Evaluate(self.operand(quoting, true)),
            _ => Operator::Rewrite(self.operand(quoting, true)),
        })
    }

    /// The word before the `}`. In a pattern, quotes keep their meaning even inside double quotes.
    fn operand(&mut self, quoting: Quoting, is_pattern: bool) -> Word {
        let start = self.at;
        let word = if quoting == Quoting::None || is_pattern {
            self.word_until(|byte| byte == b'}')
        } else {
            self.collect(|scanner, word| _ = scanner.as_if_quoted(word, b"}\"'", b"}\""))
        };
        let text = self.between(start, self.at);
        if !self.budget.spend(2, text.len() * 32) {
            return word;
        }
        if quoting != Quoting::None && text.contains('\'') {
            self.is_bash_only = true;
        }
        // Brace expansion finds the end of a `${` by its own, simpler rules.
        let has_brace = || text.split("${").any(|between| between.contains('{'));
        if (quoting == Quoting::None && has_brace())
            || (quoting != Quoting::None && exposes_braces(text))
        {
            self.refuse("has a brace inside ${…}, which bash reads in two ways", start);
        }
        // Inside double quotes, bash strips the inner ones before it looks for a `$(`.
        let forms: &[&str] =
            if is_pattern { &["<(", ">("] } else { &["<(", ">(", "$\"", "$'", "\"\\"] };
        if quoting != Quoting::None
            && (forms.iter().any(|form| text.contains(form))
                || (text.contains('`') && text.contains("\\\"")))
        {
            self.refuse(AMBIGUOUS, start);
        }
        word
    }
}

/// Inside double quotes, brace expansion takes a nested `"` for their end. This says whether that
/// makes a difference for `text`.
fn exposes_braces(text: &str) -> bool {
    let unescaped = text.replace("\\\\", "").replace("\\\"", "");
    let has_items = text.contains(',') || text.contains("..");
    let may_expand =
        |inner: &str| has_items && inner.split("${").any(|between| between.contains('{'));
    unescaped.matches('"').count() % 2 == 1
        || unescaped.split('"').skip(1).step_by(2).any(may_expand)
}
