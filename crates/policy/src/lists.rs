//! Globs, and the word lists of `lists.toml`, with a module for each of its tables.

#[derive(Clone, Copy)]
pub struct List(pub &'static [&'static str]);

impl List {
    pub fn has(self, text: &str) -> bool {
        let may_start = |glob: &str| {
            glob.starts_with('*') || glob.as_bytes().first() == text.as_bytes().first()
        };
        self.0.iter().any(|glob| may_start(glob) && glob_matches(glob, text))
    }
}

include!(concat!(env!("OUT_DIR"), "/lists.rs"));

/// Whether `text` matches `glob`, in which `*` stands for any text. Holes match only a `*`.
pub fn glob_matches(glob: &str, text: &str) -> bool {
    let mut bytes = text.bytes();
    for wanted in glob.bytes() {
        if wanted == b'*' {
            let may_end = glob.ends_with('*') || glob.as_bytes().last() == text.as_bytes().last();
            return may_end && wildcard(glob, text, |c| c == '*', |_| false);
        } else if bytes.next() != Some(wanted) {
            return false;
        }
    }
    bytes.next().is_none()
}

/// Whether `text` matches `pattern`, in which some characters stand for any text, and some for one.
pub fn wildcard(
    pattern: &str,
    text: &str,
    is_run: fn(char) -> bool,
    is_one: fn(char) -> bool,
) -> bool {
    let (mut pattern, mut text) = (pattern.chars(), text.chars());
    let mut retry = None;
    loop {
        match pattern.next() {
            Some(c) if is_run(c) => {
                retry = Some((pattern.clone(), text.clone()));
                continue;
            }
            Some(c) if text.next().is_some_and(|next| next == c || is_one(c)) => continue,
            None if text.as_str().is_empty() => return true,
            _ => {}
        }
        let Some((after_run, rest)) = &mut retry else { return false };
        if rest.next().is_none() {
            return false;
        }
        (pattern, text) = (after_run.clone(), rest.clone());
    }
}
