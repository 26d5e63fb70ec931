//! What an awk program does besides printing: `system`, pipes, and redirects of `print` and
//! `getline`. Only its tokens are read, which is enough to tell those from strings and regexes.

use super::reading::{Access, Reading, Run};
use crate::text::{self, ANY, Arg};

const LONG_SIGNS: [&str; 10] = ["\\\n", "||", "&&", "++", "--", ">>", ">=", "<=", "==", "!="];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Token<'t> {
    Name(&'t str),
    /// A string, without its quotes.
    Text(&'t str),
    /// A number or a regex.
    Constant,
    Sign(&'t str),
    /// The `)` of `if (…)` or of a loop.
    ConditionEnd,
}

/// Where the awks disagree on what a slash means.
#[derive(Clone, Copy)]
struct Dialect {
    /// After `x++`, `length` or `getline`, it starts a regex.
    eager_regex: bool,
    /// Inside `[…]`, it doesn't end one.
    brackets: bool,
}

/// Gives `None` for a program that it can't read.
pub fn read(program: &Arg, reading: &mut Reading) -> Option<()> {
    let usual = tokenize(&program.text, Dialect { eager_regex: false, brackets: true })?;
    judge(&usual, program, reading);
    let is_socket = |file: &&Arg| file.text.starts_with("/inet") && file.span != program.span;
    if let Some(span) = reading.operands.iter().find(is_socket).map(|file| file.span) {
        reading.doubt(span, "is a network connection to gawk");
    }
    let others = [(true, true), (true, false), (false, false)].into_iter();
    for (eager_regex, brackets) in others.filter(|_| program.text.contains('/')) {
        let tokens = tokenize(&program.text, Dialect { eager_regex, brackets });
        tokens.iter().filter(|it| **it != usual).for_each(|it| judge(it, program, reading));
    }
    Some(())
}

fn tokenize(mut rest: &str, dialect: Dialect) -> Option<Vec<Token<'_>>> {
    let is_name = |c: char| c.is_alphanumeric() || c == '_' || text::is_hole(c);
    let mut tokens = Vec::new();
    let mut conditions = Vec::new();
    while let Some(c) = rest.chars().next() {
        let previous = tokens.last().copied();
        let length = match c {
            '#' => rest.find('\n').unwrap_or(rest.len()),
            '"' => closing(rest, '"', false)?,
            '/' if starts_regex(previous, dialect) => closing(rest, '/', dialect.brackets)?,
            // A name may follow a number with no gap: `1system("…")`.
            '0'..='9' | '.' => {
                rest.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(rest.len())
            }
            _ if is_name(c) => rest.find(|c| !is_name(c)).unwrap_or(rest.len()),
            _ if rest.get(..2).is_some_and(|sign| LONG_SIGNS.contains(&sign)) => 2,
            _ => c.len_utf8(),
        };
        let (text, after) = rest.split_at_checked(length)?;
        rest = after;
        tokens.push(match c {
            ' ' | '\t' | '\r' | '#' => continue,
            '\\' if length == 2 && !rest.starts_with(is_name) => continue,
            // Some awks join a name across a continued line.
            '\\' if matches!(previous, Some(Token::Name(_))) => return None,
            '\\' => continue,
            '\n' if matches!(previous, Some(Token::Sign("," | "&&" | "||" | "?" | ":"))) => {
                continue;
            }
            '"' => Token::Text(text.get(1..length - 1)?),
            '/' if length > 1 => Token::Constant,
            '0'..='9' | '.' => Token::Constant,
            '(' => {
                conditions.push(matches!(previous, Some(Token::Name("if" | "while" | "for"))));
                Token::Sign(text)
            }
            ')' if conditions.pop()? => Token::ConditionEnd,
            _ if is_name(c) => Token::Name(text),
            _ => Token::Sign(text),
        });
    }
    Some(tokens)
}

fn starts_regex(previous: Option<Token>, dialect: Dialect) -> bool {
    match previous {
        Some(Token::Name(
            "print" | "printf" | "return" | "exit" | "case" | "else" | "do" | "in",
        )) => true,
        Some(Token::Name("length" | "getline") | Token::Sign("++" | "--")) => dialect.eager_regex,
        Some(Token::Name(_) | Token::Text(_) | Token::Constant | Token::Sign(")" | "]")) => false,
        Some(Token::Sign(_) | Token::ConditionEnd) | None => true,
    }
}

/// The length of the string or regex that `text` starts with.
fn closing(text: &str, quote: char, brackets: bool) -> Option<usize> {
    let mut chars = text.char_indices().skip(1).peekable();
    let mut depth = 0;
    loop {
        match chars.next()? {
            (at, c) if c == quote && depth == 0 => return Some(at + 1),
            (_, '\\') => drop(chars.next()),
            (_, '\n') => return None,
            (_, '[') if brackets && depth == 0 => {
                depth = 1;
                chars.next_if(|(_, c)| *c == '^');
                chars.next_if(|(_, c)| *c == ']');
            }
            (_, '[') if depth > 0 && chars.next_if(|(_, c)| *c == ':').is_some() => depth += 1,
            (_, ']') if depth > 0 => depth -= 1,
            _ => {}
        }
    }
}

fn judge(tokens: &[Token], program: &Arg, reading: &mut Reading) {
    // The depth of parentheses at which the open `print` or `getline` stands.
    let (mut print, mut getline) = (None, None);
    let mut depth = 0_isize;
    for (at, token) in tokens.iter().enumerate() {
        let after = tokens.get(at + 1..).unwrap_or_default();
        let before = at.checked_sub(1).and_then(|at| tokens.get(at));
        let mut open = |access| redirect(access, after, program, reading);
        match token {
            Token::Sign("(" | "[") => depth += 1,
            Token::Sign(")" | "]") | Token::ConditionEnd => {
                depth -= 1;
                getline = getline.filter(|open| *open <= depth);
            }
            Token::Sign(";" | "\n" | "}" | "{") => (print, getline) = (None, None),
            Token::Name("print" | "printf") => print = Some(depth),
            Token::Name("getline") => getline = Some(depth),
            Token::Sign(">" | ">>") if print == Some(depth) => open(Access::Write),
            Token::Sign("<") if getline == Some(depth) => open(Access::Read),
            // `1e5system(…)` has a number before the name.
            Token::Name(name)
                if name.ends_with("system") && after.first() == Some(&Token::Sign("(")) =>
            {
                reading.doubt(program.span, "has awk run a command");
                reading.may_run_input = true;
                if let [_, Token::Text(script), Token::Sign(")"), ..] = after {
                    let script = program.derive(script.replace("\\\"", "\""));
                    reading.runs.push(Run::Shell(script, Vec::new()));
                }
            }
            Token::Name("system") | Token::Sign("|" | "@") => {
                reading.doubt(program.span, "has awk run a command or load code");
                reading.may_run_input = true;
            }
            Token::Name("ENVIRON") => {
                let name = match after {
                    [Token::Sign("["), Token::Text(name), Token::Sign("]"), ..] => name,
                    _ => text::ANY_TEXT,
                };
                reading.variables.push(program.derive(name));
            }
            // Changing it opens other files, which in gawk may be network connections.
            Token::Name("ARGV" | "SYMTAB") if before != Some(&Token::Sign("==")) => {
                reading.doubt(program.span, "has awk choose its files at run time");
            }
            _ => {}
        }
    }
}

fn redirect(access: Access, after: &[Token], program: &Arg, reading: &mut Reading) {
    let path = match after {
        [Token::Text(path)]
        | [Token::Text(path), Token::Sign(";" | "\n" | "}" | ")" | ">"), ..]
            if !path.contains('\\') =>
        {
            (*path).to_owned()
        }
        _ => ANY.to_string(),
    };
    if path.starts_with("/inet") || (access == Access::Read && text::has_untrusted_hole(&path)) {
        reading.doubt(program.span, "has awk open a file that may be a network connection");
    }
    reading.touch(access, program.derive(path));
}
