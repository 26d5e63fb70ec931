//! The functions that the sandbox and the proxy share. Their cases are in `tests/shared.toml`.

use std::collections::BTreeMap;

use shellvet_policy::hosts::{HostPattern, Scope};
use shellvet_policy::paths::{git, names};

fn host(text: &str) -> HostPattern {
    text.parse().unwrap()
}

fn result(function: &str, input: &str) -> String {
    let (key, value) = input.split_once(['=', ' ']).map_or((input, None), |(a, b)| (a, Some(b)));
    let (changing, hidden) = (names::protected(input), names::hidden(input));
    match function {
        "guarded" => {
            format!("{:?} {:?}", changing.map(|it| it.guarded.kind), hidden.and_then(|it| it.hide))
        }
        "guarded-start" => changing.unwrap().start_of(&format!("/top/{input}"))[5..].to_owned(),
        "harmless" => git::is_harmless_setting(key, value).to_string(),
        "host" => input.parse::<HostPattern>().map_or("no host".into(), String::from),
        "admits" => host(key).admits(&host(value.unwrap())).to_string(),
        "scope" => format!("{:?}", Scope::of(input.parse().unwrap())),
        other => panic!("unknown function {other}"),
    }
}

#[test]
fn every_input_gives_its_result() {
    type Results = BTreeMap<String, Vec<String>>;
    let tables: BTreeMap<String, Results> = toml::from_str(include_str!("../shared.toml")).unwrap();
    assert_eq!(tables.len(), 6);
    for (function, results) in tables {
        for (wanted, inputs) in results {
            inputs.iter().for_each(|it| assert_eq!(result(&function, it), wanted, "{it:?}"));
        }
    }
}

#[test]
fn narrowing_a_ceiling_opens_nothing() {
    let wanted = ["localhost:22", "10.0.0.1", "wiki.example.com", "git.example.com"].map(host);
    let narrowed = HostPattern::narrow(&["*", "git.example.com"].map(host), &wanted);
    let seen: Vec<_> = narrowed.iter().map(|it| (it.to_string(), it.spells_out(it))).collect();
    assert_eq!(seen, [("wiki.example.com".into(), false), ("git.example.com".into(), true)]);
}
