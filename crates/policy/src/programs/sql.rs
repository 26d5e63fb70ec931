//! Whether SQL only queries. Dialects differ on quoting, so this looks at every word, inside
//! strings too: a false alarm costs a prompt, and nothing can hide.

use std::collections::HashSet;

use super::reading::Reading;
use crate::config::Fact;
use crate::effects::Effects;
use crate::text::{self, Arg, listed};

const QUERIES: &str =
    "select with values explain show describe desc summarize from begin commit end rollback";
const CHANGES: &str =
    "insert update delete create alter drop truncate replace merge reindex analyze grant revoke";
/// Words that reach files, programs or the network.
const ESCAPES: &str = "writefile readfile edit load_extension fts3_tokenizer fsdir zipfile attach vacuum copy install load \
    outfile dumpfile load_file program lo_export lo_import http https s3 gs hf checkpoint query json_execute_serialized_sql";
const PLAIN_COMMANDS: &str = ".tables .schema .fullschema .indexes .indices .databases .dbinfo .dump .headers .header .mode \
    .width .separator .nullvalue .timer .show .quit .exit \\d \\d+ \\dt \\dt+ \\di \\dn \\du \\df \\dv \\dx \\l \\x \\q";
const PLAIN_PRAGMAS: &str = "table_info table_xinfo table_list index_list index_info index_xinfo foreign_key_list \
    foreign_key_check integrity_check quick_check database_list page_count compile_options user_version";

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

fn is_plain_statement(statement: &str) -> bool {
    let mut words = words(statement);
    match (words.next(), words.next()) {
        (None, _) => true,
        (Some("pragma"), Some(name)) => {
            listed(PLAIN_PRAGMAS, name)
                && !statement.contains('=')
                && !(name == "user_version" && statement.contains('('))
        }
        (Some(first), _) => {
            (listed(QUERIES, first) || listed(CHANGES, first))
                && !statement.trim_start().starts_with(['-', '/'])
        }
    }
}

pub fn read(sql: &Arg, reading: &mut Reading) {
    let text = sql.text.replace(text::is_trusted, "").to_ascii_lowercase();
    let used: HashSet<&str> = words(&text).collect();
    let (commands, statements): (Vec<&str>, Vec<&str>) =
        text.lines().partition(|line| line.trim_start().starts_with(['.', '\\']));
    let is_plain_command = |line: &&str| {
        let (name, rest) = line.trim().split_once(' ').unwrap_or((line.trim(), ""));
        listed(PLAIN_COMMANDS, name) && !rest.contains(['\\', '`', ';', '\'', '"'])
    };
    let statements = statements.join("\n");
    let is_readable = text::is_known(&text)
        && commands.iter().all(is_plain_command)
        && !statements.contains('\\')
        && !ESCAPES.split_ascii_whitespace().any(|word| used.contains(word))
        && statements.split(';').all(is_plain_statement);
    if !is_readable {
        reading.doubt(sql.span, "is SQL that may reach files or run a program");
    }
    // `replace(…)` is also a function; `replace into` is caught by its second word.
    let changes = CHANGES.split_ascii_whitespace().filter(|word| *word != "replace");
    if changes.chain(["into"]).any(|word| used.contains(word)) {
        reading.effects |= Effects::WRITE;
        reading.writes_unnamed = true;
    }
    if statements.split(';').any(|statement| {
        words(statement).next().is_some_and(|first| listed("drop truncate", first))
    }) {
        reading.facts.push((Fact::Discard, sql.span));
    }
}
