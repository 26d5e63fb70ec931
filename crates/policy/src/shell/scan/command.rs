//! Operators, keywords and simple commands, to an outline.

use super::{Repeats, Scanner, is_metacharacter};
use crate::shell::outline::{Item, Outline};
use crate::shell::syntax::{Loop, Node, Simple, Word};
use crate::shell::{NOT_BASH, grammar};

/// The builtins whose `NAME=value` arguments are assignments.
const DECLARING: [&str; 5] = ["export", "declare", "typeset", "local", "readonly"];

/// The outline so far, and what is open in it.
#[derive(Default)]
struct Progress {
    outline: Outline,
    parentheses: usize,
    cases: usize,
}

impl Scanner<'_, '_> {
    /// Reads to the end of the text, or to the `)` of the substitution.
    pub(super) fn script(&mut self) -> Node {
        let start = self.at;
        let mut progress = Progress::default();
        let mut first_heredoc = None;
        let mut repeats = Repeats::default();
        while let Some(byte) = self
            .skip_blanks()
            .and_then(|_| self.next_turn_inside(&mut repeats, &mut progress.parentheses))
        {
            self.reader.budget.count_token(self.span_from(start));
            let outline = &mut progress.outline;
            if !self.heredocs.is_empty() {
                first_heredoc.get_or_insert(outline.text.len());
            }
            match byte {
                b')' if progress.parentheses == 0 && self.in_substitution => break,
                b'\n' => {
                    self.newline();
                    outline.separate();
                    outline.line_breaks.push(outline.text.len());
                }
                b';' if self.eat(";;&") || self.eat(";;") || self.eat(";&") => {
                    outline.token(";;");
                    self.case_arm(&mut progress);
                }
                b';' | b'&' | b'|' if !self.sees("&>") => self.operator(outline),
                b'(' => match self.arithmetic_command() {
                    Some(expression) => {
                        self.conditional_command(Node::Arithmetic(expression), outline)
                    }
                    None => {
                        self.at += 1;
                        outline.token("(");
                        progress.parentheses += 1;
                    }
                },
                b')' => {
                    self.at += 1;
                    progress.parentheses = progress.parentheses.saturating_sub(1);
                    outline.close(")", self.redirects());
                }
                _ => self.command(&mut progress),
            }
        }
        if let Some(heredoc) = self.heredocs.pop() {
            self.refuse("has a heredoc without a body", heredoc.start);
        }
        // Bash 5.2 prints a substitution and reads it again, and after a heredoc may lose a `;`.
        let after_heredoc =
            first_heredoc.and_then(|at| progress.outline.text.get(at..)).unwrap_or_default();
        if self.in_substitution
            && after_heredoc
                .split("; ")
                .skip(1)
                .any(|next| !["done", "fi", "}", ")"].iter().any(|closer| next.starts_with(closer)))
        {
            self.refuse(
                "has more commands after a heredoc in a substitution, which bash may join",
                start,
            );
        }
        grammar::arrange(progress.outline, self.span_from(start), &mut self.reader.budget)
    }

    fn operator(&mut self, outline: &mut Outline) {
        let (start, follows_command) = (self.at, outline.after_command);
        let operator =
            ["&&", "||", "|&", "|", "&", ";"].into_iter().find(|operator| self.eat(operator));
        if !follows_command {
            self.refuse("has no command before this operator", start);
        }
        outline.token(operator.filter(|operator| *operator != "|&").unwrap_or("|"));
    }

    /// Passes `word` if it is next and stands alone.
    fn eat_keyword(&mut self, word: &str) -> bool {
        let start = self.at;
        let found = self.eat(word)
            && self.peek().is_none_or(is_metacharacter)
            && !self.sees("<(")
            && !self.sees(">(");
        if !found {
            self.at = start;
        }
        found
    }

    fn command(&mut self, progress: &mut Progress) {
        const KEYWORDS: [&str; 21] = [
            "if", "then", "elif", "else", "fi", "while", "until", "do", "done", "{", "}", "!",
            "for", "case", "esac", "function", "[[", "time", "select", "coproc", "in",
        ];
        let start = self.at;
        let first = self.peek();
        let keyword = KEYWORDS
            .into_iter()
            .find(|word| word.bytes().next() == first && self.eat_keyword(word));
        let outline = &mut progress.outline;
        match keyword {
            Some("!") if self.sees("(") => self.refuse("has a !( that may be a pattern", start),
            Some(opener @ ("if" | "while" | "until" | "{" | "!")) => outline.token(opener),
            Some(middle @ ("then" | "elif" | "else" | "do")) => {
                outline.separate();
                outline.token(middle);
            }
            Some(closer @ ("fi" | "done" | "}" | "esac")) => {
                progress.cases = progress.cases.saturating_sub(usize::from(closer == "esac"));
                outline.separate();
                outline.close(closer, self.redirects());
            }
            Some("for") => self.loop_head(outline, start),
            Some("case") => self.case_head(progress, start),
            Some("function") => {
                self.skip_blanks();
                let name = self.word();
                self.function_head(name, outline);
            }
            Some("[[") => {
                let words = self.test_words(start);
                self.conditional_command(Node::Test(words, self.span_from(start)), outline);
            }
            Some("time") if !outline.text.ends_with('|') && self.time_options() => {}
            Some("select" | "coproc") => {
                self.refuse("uses a keyword that shellvet doesn't follow", start)
            }
            Some("in") => self.refuse(NOT_BASH, start),
            _ => {
                self.at = start;
                self.simple_command(outline);
            }
        }
    }

    /// Passes the options of the `time` keyword. With others, the program of that name is meant.
    fn time_options(&mut self) -> bool {
        self.skip_blanks();
        self.eat_keyword("-p");
        self.skip_blanks().is_some_and(|next| !b"-\n;".contains(&next))
    }

    fn simple_command(&mut self, outline: &mut Outline) {
        let start = self.at;
        let mut end = start;
        let mut simple = Simple::default();
        let mut declares = false;
        let mut repeats = Repeats::default();
        while let Some(byte) = self.skip_blanks().and_then(|_| self.next_turn(&mut repeats)) {
            if let Some(redirect) = self.redirect() {
                simple.redirects.push(redirect);
            } else if is_metacharacter(byte) && !matches!(byte, b'<' | b'>') {
                break;
            } else if let Some(assignment) =
                (simple.words.is_empty() || declares).then(|| self.assignment()).flatten()
            {
                if declares { &mut simple.declarations } else { &mut simple.assignments }
                    .push(assignment);
            } else {
                let word = self.word();
                declares |= simple.words.is_empty()
                    && word.bare().is_some_and(|name| DECLARING.contains(&name));
                simple.words.push(word);
            }
            end = self.at;
        }
        let is_one_word =
            simple.words.len() == 1 && simple.assignments.is_empty() && simple.redirects.is_empty();
        if let Some(name) = simple.words.pop_if(|_| is_one_word && self.sees("(")) {
            return self.function_head(name, outline);
        }
        simple.span = self.origin.span(start, end);
        self.reader.budget.count_command(simple.span);
        if self.reader.budget.is_search() {
            simple.words.shrink_to_fit();
            simple.assignments.shrink_to_fit();
            simple.declarations.shrink_to_fit();
            simple.redirects.shrink_to_fit();
        }
        outline.stand_in(Item::Command(Node::Simple(simple)));
    }

    /// `[[ … ]]` or `(( … ))`, with any redirects after it.
    fn conditional_command(&mut self, node: Node, outline: &mut Outline) {
        self.reader.bash_only_forms += 1;
        self.reader.budget.count_nodes(2, self.span_from(self.at));
        let redirects = self.redirects();
        let node =
            if redirects.is_empty() { node } else { Node::Redirected(node.into(), redirects) };
        outline.stand_in(Item::Command(node));
    }

    fn function_head(&mut self, name: Word, outline: &mut Outline) {
        self.skip_blanks();
        let start = self.at;
        if self.eat("(") && !(self.skip_blanks().is_some() && self.eat(")"))
            || name.bare().is_none()
        {
            self.refuse(NOT_BASH, start);
        } else {
            outline.has_function = true;
        }
        outline.stand_in(Item::Word(name));
        outline.text.push_str("()");
    }

    fn loop_head(&mut self, outline: &mut Outline, start: usize) {
        self.skip_blanks();
        let head = match self.arithmetic_command() {
            Some(expression) => Loop::Arithmetic(expression),
            None => {
                let name = self.word();
                self.skip_lines();
                let words = self.eat_keyword("in").then(|| self.list(Self::next_word));
                Loop::Each { name, words }
            }
        };
        self.skip_blanks();
        self.eat(";");
        self.skip_lines();
        if !self.sees("do") {
            self.refuse(NOT_BASH, start);
        }
        outline.token("for");
        outline.stand_in(Item::Loop(head));
        outline.token(";");
    }

    fn case_head(&mut self, progress: &mut Progress, start: usize) {
        let subject = self.next_word();
        self.skip_lines();
        if !self.eat_keyword("in") || subject.is_none() {
            self.refuse(NOT_BASH, start);
        }
        progress.outline.token("case");
        progress.outline.stand_in(Item::Word(subject.unwrap_or_default()));
        progress.outline.token("in");
        progress.cases += 1;
        self.case_arm(progress);
    }

    /// The patterns of the next arm, unless the `case` ends here.
    fn case_arm(&mut self, progress: &mut Progress) {
        if progress.cases == 0 {
            return self.refuse("has ;; outside a case", self.at.saturating_sub(2));
        }
        self.skip_lines();
        let start = self.at;
        if self.eat_keyword("esac") {
            self.at = start;
            return;
        }
        self.eat("(");
        let mut patterns = Vec::new();
        let mut repeats = Repeats::default();
        while let Some(pattern) = self.next_turn(&mut repeats).and_then(|_| self.next_word()) {
            patterns.push(pattern);
            self.skip_blanks();
            if !self.eat("|") {
                break;
            }
        }
        if !self.eat(")") || patterns.is_empty() {
            self.refuse(NOT_BASH, start);
        }
        progress.outline.stand_in(Item::Patterns(patterns));
        progress.outline.text.push(')');
    }

    /// The words between `[[` and `]]`, without the operators that aren't words.
    fn test_words(&mut self, start: usize) -> Vec<Word> {
        let mut words: Vec<Word> = Vec::new();
        let mut repeats = Repeats::default();
        while self.skip_lines().and_then(|_| self.next_turn(&mut repeats)).is_some() {
            if self.eat_keyword("]]") {
                return words;
            }
            match words.last().and_then(Word::bare) {
                Some("=~") => words.push(self.pattern_word(true)),
                Some("==" | "!=" | "=") => words.push(self.pattern_word(false)),
                _ => match self.next_word() {
                    Some(word) => words.push(word),
                    None if ["&&", "||", "(", ")", "<", ">"]
                        .iter()
                        .any(|operator| self.eat(operator)) => {}
                    None => break,
                },
            }
        }
        self.refuse("has a [[ that is never closed", start);
        words
    }
}
