//! What follows a `$`, and the other substitutions.

use std::mem;
use std::rc::Rc;

use super::word::Quoting;
use super::{Repeats, Scanner};
use crate::shell::syntax::{Expansion, Node, Operator, Parameter, Word};

/// `((` may open arithmetic or two subshells. Reading it twice is rationed, as it can nest.
const MAX_RESCANS: usize = 4;

const AMBIGUOUS: &str = "has quoting that shells read in different ways";

impl Scanner<'_, '_> {
    pub(super) fn dollar(&mut self, word: &mut Word, quoting: Quoting) {
        let start = self.at;
        self.at += 1;
        let expansion = match self.peek() {
            Some(b'(' | b'{' | b'[') => {
                self.deeper(start, |scanner| scanner.bracketed(start, quoting))
            }
            _ => match self.parameter_name(false) {
                Some(name) => self.parameter(name, None, Operator::Unbraced, start),
                None if quoting == Quoting::None => return word.push_bare("$"),
                None => return word.push_quoted("$"),
            },
        };
        self.add(word, expansion, quoting != Quoting::None, start);
    }

    fn add(&mut self, word: &mut Word, expansion: Expansion, quoted: bool, start: usize) {
        let span = self.span_from(start);
        // The search has to hold many, and each is twice the size of a word.
        self.reader.budget.count_nodes(1 + usize::from(self.reader.budget.is_search()), span);
        word.push_expansion(expansion, quoted);
    }

    fn deeper(&mut self, start: usize, read: impl FnOnce(&mut Self) -> Expansion) -> Expansion {
        if !self.reader.descend(self.span_from(start)) {
            return Expansion::Unknown;
        }
        let expansion = read(self);
        self.reader.ascend();
        expansion
    }

    fn bracketed(&mut self, start: usize, quoting: Quoting) -> Expansion {
        if self.eat("{") {
            let expansion = self.braced_parameter(start, quoting);
            self.expect("}", "a ${", start);
            expansion
        } else if self.eat("[") {
            self.reader.bash_only_forms += 1;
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
        if !self.heredocs.is_empty() && self.between(from, self.at).contains('\n') {
            self.refuse("starts a heredoc inside or before a substitution of several lines", start);
        }
        self.expect(")", "a parenthesis", start);
        node
    }

    /// Reads `<(…)` or `>(…)` into `word`, if that is next.
    pub(super) fn process_substitution(&mut self, word: &mut Word) -> bool {
        let start = self.at;
        let expansion = if self.eat("<(") {
            self.deeper(start, |scanner| Expansion::ProcessInput(scanner.substitution(start)))
        } else if self.eat(">(") {
            self.deeper(start, |scanner| {
                Expansion::ProcessOutput(Rc::new(scanner.substitution(start)))
            })
        } else {
            return false;
        };
        self.add(word, expansion, true, start);
        true
    }

    pub(super) fn backticks(&mut self, word: &mut Word, quoting: Quoting) {
        let start = self.at;
        self.at += 1;
        let mut script = String::new();
        while self.peek().is_some_and(|byte| byte != b'`') {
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
        self.expect("`", "a backtick", start);
        if quoting == Quoting::Double
            && !self.is_refused()
            && exposes_braces(self.between(start, end))
        {
            self.refuse(AMBIGUOUS, start);
        }
        let expansion = self.deeper(start, |scanner| {
            Expansion::Command(scanner.nested(&script, start + 1, end).script())
        });
        self.add(word, expansion, quoting != Quoting::None, start);
    }

    /// The expression of `((…))`, if that is next.
    pub(super) fn arithmetic_command(&mut self) -> Option<Word> {
        let start = self.at;
        if self.reader.rescans > MAX_RESCANS || !self.eat("((") {
            return None;
        }
        let (was_refused, commands) = (self.is_refused(), self.reader.budget.commands);
        let expression = self.arithmetic(b'(', b')');
        if self.eat("))") || self.reader.budget.is_spent() {
            return Some(expression);
        }
        // The ration went on what it holds, so the command is already unreadable.
        if self.reader.rescans > MAX_RESCANS {
            return Some(expression);
        }
        self.reader.budget.problem.take_if(|_| !was_refused);
        self.reader.budget.commands = commands;
        self.reader.rescans += 1;
        // Bash finds the end of such a subshell by counting parentheses, without reading it.
        let has_trap = || ["#", "<<", "case"].iter().any(|form| self.rest_of(start).contains(form));
        if !self.is_refused() && (self.reader.rescans > MAX_RESCANS || has_trap()) {
            self.refuse("has (( where two subshells may be meant; put a space between them", start);
        }
        self.at = start;
        None
    }

    fn rest_of(&self, start: usize) -> &str {
        self.between(start, self.text.len())
    }

    /// The expression after a `[`, and its `]`.
    pub(super) fn subscript(&mut self, start: usize) -> Word {
        let expression = self.arithmetic(b'[', b']');
        self.expect("]", "a bracket", start);
        expression
    }

    /// Text up to the `close` that matches, expanded as if it were quoted.
    fn arithmetic(&mut self, open: u8, close: u8) -> Word {
        self.collect(|scanner, word| {
            let start = scanner.at;
            let (mut depth, mut repeats) = (0, Repeats::default());
            while scanner.next_turn_inside(&mut repeats, &mut depth).is_some() {
                scanner.reader.budget.count_token(scanner.span_from(start));
                scanner.expanding_text(
                    word,
                    Quoting::Implied,
                    &[open, close, b'"', b'\'', b'}'],
                    b"",
                );
                match scanner.peek() {
                    Some(b'"') => scanner.double_quoted(word, Quoting::Implied),
                    Some(b'\'') => scanner.inert_single_quotes(word),
                    Some(byte) if byte == open || (byte == close && depth > 0) => {
                        depth = if byte == open { depth + 1 } else { depth - 1 };
                        word.push_quoted(scanner.take_char());
                    }
                    _ => break,
                }
            }
        })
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

    fn parameter(
        &self,
        name: String,
        subscript: Option<Word>,
        operator: Operator,
        start: usize,
    ) -> Expansion {
        Expansion::Parameter(Parameter { name, subscript, operator, span: self.span_from(start) })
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
            Some((name, operator)) => self.parameter(name, subscript, operator, start),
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
            b'-' | b'=' => {
                Operator::Default { word: self.operand(quoting, false), assigns: sign == b'=' }
            }
            b'+' => Operator::Alternative(self.operand(quoting, false)),
            b'?' => Operator::Required(self.operand(quoting, false)),
            b'#' | b'%' => {
                let longest = self.eat(sign_text);
                Operator::Trim {
                    pattern: self.operand(quoting, true),
                    from_end: sign == b'%',
                    longest,
                }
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
            self.collect(|scanner, word| {
                let mut repeats = Repeats::default();
                while scanner.next_turn(&mut repeats).is_some() {
                    scanner.expanding_text(word, Quoting::Implied, b"}\"'", b"}\"");
                    match scanner.peek() {
                        Some(b'"') => scanner.double_quoted(word, Quoting::Implied),
                        Some(b'\'') => scanner.inert_single_quotes(word),
                        _ => break,
                    }
                }
            })
        };
        let text = self.between(start, self.at);
        if self.is_refused() || !self.reader.budget.spend(0, text.len() * 8, word.span) {
            return word;
        }
        if quoting != Quoting::None && text.contains('\'') {
            self.reader.bash_only_forms += 1;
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
