//! Programs and builtins that show environment variables.

use super::reading::{Reading, Run};
use crate::text::{self, ANY, Arg};

/// Adds the variables that the program shows to its reading.
pub fn refine(reading: &mut Reading, args: &[Arg]) {
    let (operands, has) = (&reading.operands, |flags: &[&str]| reading.has_flag(flags));
    let may_be_none = |words: &[Arg]| words.iter().all(|word| word.count != text::Count::One);
    let mut named: &[Arg] = &[];
    let shows_all = match reading.program {
        "printenv" | "export" | "declare" if has(&["-f", "-F", "--help", "--version"]) => false,
        "printenv" | "export" | "declare" => {
            named = if reading.program == "printenv" || has(&["-p"]) { operands } else { named };
            may_be_none(operands)
        }
        "set" => may_be_none(args),
        "env" => {
            let starts_empty = has(&["-i", "--ignore-environment", "--help", "--version"]);
            !starts_empty && reading.runs.iter().all(Run::only_assigns)
        }
        // An `e` among BSD's flags, which have no dash.
        "ps" => operands
            .iter()
            .any(|word| word.text.contains('e') || text::has_untrusted_hole(&word.text)),
        "envsubst" => !has(&["-v", "--variables", "--help", "--version"]),
        "yq" | "mlr" => args.iter().any(|arg| names_environment(&arg.text)),
        "jq" => operands.first().is_some_and(|query| names_environment(&query.text)),
        _ => false,
    };
    let all = shows_all.then(|| Arg::plain(ANY, [0, 0]));
    reading.variables.extend(named.iter().cloned().chain(all));
}

/// Whether a query has `env`, `$ENV` or their kind as a word of its own, and not as a field or file.
fn names_environment(query: &str) -> bool {
    let in_word = |c: char| c.is_alphanumeric() || "_.$".contains(c);
    let names = |word: &str| {
        let name = word.trim_start_matches(|c: char| c.is_ascii_digit()).split('.').next();
        matches!(name, Some("env" | "ENV" | "$ENV" | "strenv" | "envsubst"))
    };
    let is_file = text::listed("*.json *.jsonl *.yaml *.yml *.toml *.csv", query)
        && !query.contains(['|', '#', ',']);
    !is_file && query.split(|c| !in_word(c)).any(names)
}
