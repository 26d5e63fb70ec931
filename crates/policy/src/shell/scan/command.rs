//! Operators, keywords and simple commands, to an outline.

use std::iter;

use super::scanner::{Scanner, is_metacharacter};
use crate::budget::Counted;
use crate::shell::grammar::{self, NOT_BASH};
use crate::shell::outline::{ARM_END, KEYWORDS, Token};
use crate::shell::syntax::{Link, Loop, Node, Simple, Word};

/// The builtins whose `NAME=value` arguments are assignments.
const DECLARING: [&str; 5] = ["export", "declare", "typeset", "local", "readonly"];

impl Scanner<'_> {
    /// Reads to the end of the text, or to the `)` of the substitution.
    pub(super) fn script(&mut self) -> Node {
        let start = self.at;
        let (mut outline, mut levels) = (Vec::new(), Vec::new());
        let (mut parentheses, mut first_heredoc) = (0_usize, None);
        while let Some(byte) = self.skip_blanks().and(self.next_turn()) {
            if !self.heredocs.is_empty() {
                first_heredoc.get_or_insert(outline.len());
            }
            if byte == b')' && parentheses == 0 && self.in_substitution {
                break;
            }
            let token_start = self.at;
            let Some(token) = self.token(byte, outline.last()) else { continue };
            self.budget.spend(2, 0);
            match token {
                Token::Sign(b'(') => parentheses += 1,
                Token::Sign(b')') => parentheses = parentheses.saturating_sub(1),
                Token::Sign(b'\n') => drop(outline.pop_if(|last| last.symbol() == b';')),
                _ => {}
            }
            let mut follower = None;
            if token.opens_compound() {
                levels.extend(self.descend(token_start));
            } else if token.closes_compound() {
                levels.pop();
                follower = Some(self.redirects()).filter(|it| !it.is_empty()).map(Token::Redirects);
            }
            if matches!(token, Token::CaseHead(_) | Token::Sign(ARM_END)) {
                follower = self.case_patterns().map(Token::Patterns);
            }
            outline.push(token);
            outline.extend(follower);
        }
        if let Some(heredoc) = self.heredocs.pop() {
            self.refuse("has a heredoc without a body", heredoc.start);
        }
        let after_heredoc = first_heredoc.and_then(|at| outline.get(at..)).unwrap_or_default();
        if self.in_substitution && has_inner_separator(after_heredoc) {
            let message =
                "has more commands after a heredoc in a substitution, which bash may join";
            self.refuse(message, start);
        }
        grammar::arrange(outline, self.span_from(start), self.budget)
    }

    /// What starts with `byte`. Some newlines and keywords leave no token.
    fn token(&mut self, byte: u8, last: Option<&Token>) -> Option<Token> {
        let (start, follows_command) = (self.at, last.is_some_and(Token::ends_command));
        match byte {
            b'\n' => {
                self.newline();
                let ends_line = follows_command || matches!(last, Some(Token::Sign(b';' | b'&')));
                return ends_line.then_some(Token::Sign(byte));
            }
            b';' if self.eat(";;&") || self.eat(";;") || self.eat(";&") => {
                return Some(Token::Sign(ARM_END));
            }
            b';' | b'&' | b'|' if !self.sees("&>") => {}
            b'(' | b')' => {
                let Some(expression) = self.arithmetic_command() else {
                    self.at += 1;
                    return Some(Token::Sign(byte));
                };
                return Some(self.conditional_command(Node::Arithmetic(expression)));
            }
            _ => return self.command(matches!(last, Some(Token::Sign(b'|')))),
        }
        let operator = ["&&", "||", "|&", "|", "&", ";"].into_iter().find(|sign| self.eat(sign));
        if !follows_command {
            self.refuse("has no command before this operator", start);
        }
        Some(match operator {
            Some("&&") => Token::Link(Link::And),
            Some("||") => Token::Link(Link::Or),
            _ => Token::Sign(byte),
        })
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

    fn command(&mut self, is_piped: bool) -> Option<Token> {
        let (start, first) = (self.at, self.peek());
        let mut is_next = |word: &str| word.bytes().next() == first && self.eat_keyword(word);
        if let Some((_, sign)) = KEYWORDS.into_iter().find(|(keyword, _)| is_next(keyword)) {
            if sign == b'!' && self.sees("(") {
                self.refuse("has a !( that may be a pattern", start);
            }
            return Some(Token::Sign(sign));
        }
        let others = ["for", "case", "function", "[[", "time", "select", "coproc", "in"];
        match others.into_iter().find(|keyword| is_next(keyword)) {
            Some("for") => return Some(Token::ForHead(self.loop_head(start))),
            Some("case") => return Some(Token::CaseHead(self.case_head(start))),
            Some("function") => {
                let name = self.next_word().unwrap_or_default();
                return Some(self.function_head(name));
            }
            Some("[[") => {
                let words = self.test_words(start);
                return Some(self.conditional_command(Node::Test(words, self.span_from(start))));
            }
            Some("time") if !is_piped && self.time_options() => {}
            Some("in") => self.refuse(NOT_BASH, start),
            Some("select" | "coproc") => {
                self.refuse("uses a keyword that shellvet doesn't follow", start)
            }
            _ => {
                self.at = start;
                return Some(self.simple_command());
            }
        }
        None
    }

    /// Passes the options of the `time` keyword. With others, the program of that name is meant.
    fn time_options(&mut self) -> bool {
        self.skip_blanks();
        self.eat_keyword("-p");
        self.skip_blanks().is_some_and(|next| !b"-\n;".contains(&next))
    }

    fn simple_command(&mut self) -> Token {
        let start = self.at;
        let mut end = start;
        let mut simple = Simple::default();
        let mut declares = false;
        while let Some(byte) = self.skip_blanks().and(self.next_turn()) {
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
            return self.function_head(name);
        }
        simple.span = self.origin.span(start, end);
        self.budget.count(Counted::Commands, 1, simple.span);
        Token::Command(Node::Simple(simple.into()))
    }

    /// `[[ … ]]` or `(( … ))`, with any redirects after it.
    fn conditional_command(&mut self, node: Node) -> Token {
        self.is_bash_only = true;
        let all = self.redirects();
        Token::Command(if all.is_empty() { node } else { Node::Redirected(node.into(), all) })
    }

    fn function_head(&mut self, name: Word) -> Token {
        self.skip_blanks();
        let start = self.at;
        let is_open = self.eat("(") && !(self.skip_blanks().is_some() && self.eat(")"));
        if is_open || name.bare().is_none() {
            self.refuse(NOT_BASH, start);
        }
        Token::FunctionHead(name)
    }

    fn loop_head(&mut self, start: usize) -> Loop {
        self.skip_blanks();
        let head = self.arithmetic_command().map(Loop::Arithmetic).unwrap_or_else(|| {
            let name = self.word();
            self.skip_lines();
            let words =
                self.eat_keyword("in").then(|| iter::from_fn(|| self.next_word()).collect());
            Loop::Each(name, words)
        });
        self.skip_blanks();
        self.eat(";");
        self.skip_lines();
        if !self.sees("do") {
            self.refuse(NOT_BASH, start);
        }
        head
    }

    fn case_head(&mut self, start: usize) -> Word {
        let subject = self.next_word();
        self.skip_lines();
        if !self.eat_keyword("in") || subject.is_none() {
            self.refuse(NOT_BASH, start);
        }
        subject.unwrap_or_default()
    }

    /// The patterns of the next arm, unless the `case` ends here.
    fn case_patterns(&mut self) -> Option<Vec<Word>> {
        self.skip_lines();
        let start = self.at;
        if !self.eat_keyword("esac") {
            self.eat("(");
            let mut patterns = vec![self.next_word().unwrap_or_default()];
            while self.skip_blanks().is_some() && self.eat("|") {
                patterns.push(self.next_word().unwrap_or_default());
            }
            if self.eat(")") && patterns.iter().all(|pattern| !pattern.parts.is_empty()) {
                return Some(patterns);
            }
            // They may be a command after a stray `;;`, so they are read again.
            self.budget.spend(0, (self.at - start) * 8);
            self.refuse(NOT_BASH, start);
        }
        self.at = start;
        None
    }

    /// The words between `[[` and `]]`, without the operators that aren't words.
    fn test_words(&mut self, start: usize) -> Vec<Word> {
        let mut words: Vec<Word> = Vec::new();
        while self.skip_lines().is_some() {
            if self.eat_keyword("]]") {
                return words;
            }
            match words.last().and_then(Word::bare) {
                Some("=~") => words.push(self.pattern_word(true)),
                Some("==" | "!=" | "=") => words.push(self.pattern_word(false)),
                _ => match self.next_word() {
                    Some(word) => words.push(word),
                    None if ["&&", "||", "(", ")", "<", ">"].iter().any(|it| self.eat(it)) => {}
                    None => break,
                },
            }
        }
        self.refuse("has a [[ that is never closed", start);
        words
    }
}

/// Bash 5.2 prints a substitution and reads it again, and after a heredoc may lose a `;`.
fn has_inner_separator(tokens: &[Token]) -> bool {
    tokens.windows(2).any(|pair| match pair {
        [_, next] if next.continues_compound() => true,
        [Token::Sign(b';' | b'\n' | ARM_END), next] => !next.closes_compound(),
        _ => false,
    })
}
