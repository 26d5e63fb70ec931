//! Whether SQL only queries. Dialects differ on quoting, so this looks at every word, inside
//! strings too: a false alarm costs a prompt, and nothing can hide.

use std::collections::HashSet;

use super::reading::Reading;
use crate::budget::Budget;
use crate::effects::Effects;
use crate::fact::Fact;
use crate::lists::sql;
use crate::text::{self, Arg};

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

fn is_plain_statement(statement: &str) -> bool {
    let mut words = words(statement);
    match (words.next(), words.next()) {
        (None, _) => true,
        (Some("pragma"), Some(name)) => {
            sql::PLAIN_PRAGMAS.has(name)
                && !statement.contains('=')
                && !(name == "user_version" && statement.contains('('))
        }
        (Some(first), _) => {
            (sql::QUERIES.has(first) || sql::CHANGES.has(first))
                && !statement.trim_start().starts_with(['-', '/'])
        }
    }
}

pub fn read(sql: &Arg, reading: &mut Reading, budget: &Budget) {
    if !budget.spend(0, sql.text.len() * 20) {
        return;
    }
    let text = sql.text.replace(text::is_trusted, "").to_ascii_lowercase();
    let used: HashSet<&str> = words(&text).collect();
    let (commands, statements): (Vec<&str>, Vec<&str>) =
        text.lines().partition(|line| line.trim_start().starts_with(['.', '\\']));
    let is_plain_command = |line: &&str| {
        let (name, rest) = line.trim().split_once(' ').unwrap_or((line.trim(), ""));
        sql::PLAIN_COMMANDS.has(name) && !rest.contains(['\\', '`', ';', '\'', '"'])
    };
    let statements = statements.join("\n");
    let is_readable = text::is_known(&text)
        && commands.iter().all(is_plain_command)
        && !statements.contains('\\')
        && !sql::ESCAPES.0.iter().any(|word| used.contains(word))
        && statements.split(';').all(is_plain_statement);
    if !is_readable {
        reading.doubt(sql.span, "is SQL that may reach files or run a program");
    }
    // `replace(…)` is also a function; `replace into` is caught by its second word.
    let changes = sql::CHANGES.0.iter().copied().filter(|word| *word != "replace");
    if changes.chain(["into"]).any(|word| used.contains(word)) {
        reading.effects |= Effects::WRITE;
        reading.writes_unnamed = true;
    }
    let drops = |statement| matches!(words(statement).next(), Some("drop" | "truncate"));
    if statements.split(';').any(drops) {
        reading.facts.push((Fact::Discard, sql.span));
    }
}
