//! Which arguments of a program are passwords or tokens.

use super::catalog::Catalog;
use super::flags::parse_form;
use super::reading::Reading;
use super::spec::{Arity, OPERANDS, SETTINGS};
use crate::text::{Arg, listed, split_value};

const SECRET_WORDS: &str = "*token *secret secrets *password *passwd *passphrase pass sshpass pw \
    pat credential credentials cookie key apikey accesskey secretkey auth authorization";
/// A name that ends so says where a secret is, or what kind it is.
const ABOUT_A_SECRET: &str = "file path dir stdin url name type sock";

/// Whether a variable, flag or setting of this name holds a secret: `DB_PASS`, `--apiKey`.
pub fn is_secret_name(name: &str) -> bool {
    let mut spaced = String::new();
    let mut follows_lowercase = false;
    for c in name.chars() {
        spaced.extend((follows_lowercase && c.is_ascii_uppercase()).then_some(' '));
        spaced.push(if c.is_ascii_alphabetic() { c.to_ascii_lowercase() } else { ' ' });
        follows_lowercase = c.is_ascii_lowercase();
    }
    match Vec::from_iter(spaced.split_ascii_whitespace()).as_slice() {
        ["no", ..] => false,
        // `sort --key`, or the file of a TLS key.
        ["key"] => !name.starts_with('-'),
        [_, .., "pwd"] => true,
        [.., last] if listed(ABOUT_A_SECRET, last) => false,
        words => words.iter().any(|word| listed(SECRET_WORDS, word)),
    }
}

/// The secret arguments among `argv`. One that is attached to its flag has the span of both.
pub fn secret_values(catalog: Catalog, argv: &[Arg], reading: &Reading) -> Vec<Arg> {
    let mut spec = catalog.program(reading.program).map(|(_, spec)| spec);
    let mut forms = Vec::from_iter(spec.iter().flat_map(|it| it.secrets.split_whitespace()));
    for (name, _) in &reading.subcommands {
        spec = spec.and_then(|spec| Some(spec.subcommand(name)?.1));
        forms.extend(spec.iter().flat_map(|it| it.secrets.split_whitespace()));
    }
    let mut values = Vec::new();
    // What follows a wrapper's own flags is read by the spec of the program that it runs.
    let is_own = |word: &&Arg| {
        reading.runs.is_empty() || reading.flags.iter().any(|flag| flag.span == word.span)
    };
    for (at, word) in argv.iter().enumerate().filter(|(_, word)| is_own(word)) {
        let next = argv.get(at + 1).filter(|next| !next.text.starts_with('-'));
        let by_spec = forms.iter().find_map(|form| value_of(form, word, next, reading));
        values.extend(by_spec.or_else(|| match split_value(&word.text) {
            (name, _) if !name.starts_with("--") || !is_secret_name(name) => None,
            (_, Some(value)) => Some(word.derive(value)),
            (_, None) => next.cloned(),
        }));
    }
    if forms.contains(&OPERANDS) {
        values.extend_from_slice(&reading.operands);
    } else if forms.contains(&SETTINGS) {
        let pairs = reading.operands.iter().zip(reading.operands.iter().skip(1));
        values.extend(pairs.filter(|(name, _)| is_secret_name(&name.text)).map(|it| it.1.clone()));
    }
    values
}

/// The value that `word` gives the flag `form`.
fn value_of(form: &str, word: &Arg, next: Option<&Arg>, reading: &Reading) -> Option<Arg> {
    let (name, arity) = parse_form(form);
    let rest = match name.strip_prefix('-')? {
        letter if letter.len() == 1 => word.text.strip_prefix(name).or_else(|| {
            let is_this = |flag: &super::Flag| flag.span == word.span && flag.name == name;
            Some(word.text.split_once(letter).filter(|_| reading.flags.iter().any(is_this))?.1)
        })?,
        _ => word.text.strip_prefix(name).filter(|it| it.is_empty() || it.starts_with('='))?,
    };
    match rest {
        "" => next.filter(|_| arity != Arity::Optional).cloned(),
        attached => Some(word.derive(attached.strip_prefix('=').unwrap_or(attached))),
    }
}
