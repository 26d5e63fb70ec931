//! Replaces text in a file's bytes, and leaves all other bytes as they are.

use memchr::memmem::Finder;

use super::text::Form;

pub const MAX_BYTES: u64 = 64 << 20;

/// The new content, and the number of replacements.
pub fn replace(
    old: &[u8],
    search: &str,
    replacement: &str,
    all: bool,
) -> Result<(Vec<u8>, usize), String> {
    let form = Form::of(old);
    let places = |text: &str| find_all(old, &form.encode(text), form);
    if !places("\0").is_empty() {
        return Err("it is binary, or UTF-16 without a byte order mark".to_owned());
    } else if form == Form::Utf8 && !replacement.is_ascii() && str::from_utf8(old).is_err() {
        return Err("it is not UTF-8, so only ASCII text can be put in it".to_owned());
    }
    // Text written with plain newlines still fits a file that has CRLF throughout.
    let lines = places("\n").len();
    let adds_returns = lines > 0 && places("\r\n").len() == lines && !search.contains('\r');
    let fit = |text: &str| {
        if adds_returns {
            text.replace("\r\n", "\n").replace('\n', "\r\n")
        } else {
            text.to_owned()
        }
    };
    let (found, search, replacement) =
        (places(&fit(search)), form.encode(&fit(search)), form.encode(&fit(replacement)));
    match found.len() {
        0 => return Err("the search text isn't in it".to_owned()),
        times @ 2.. if !all => {
            return Err(format!(
                "the search text is in it {times} times; add context, or set replaceAll"
            ));
        }
        times if (times * replacement.len()) as u64 > MAX_BYTES => {
            return Err("the replacements would add more than 64 MiB".to_owned());
        }
        _ if search == replacement => {
            return Err("the replacement is the same as the search text".to_owned());
        }
        _ => {}
    }
    let (mut new, mut copied) = (Vec::with_capacity(old.len()), 0);
    for &at in &found {
        new.extend_from_slice(&old[copied..at]);
        new.extend_from_slice(&replacement);
        copied = at + search.len();
    }
    new.extend_from_slice(&old[copied..]);
    Ok((new, found.len()))
}

/// In UTF-16, the same bytes can also stand across two characters.
fn find_all(bytes: &[u8], wanted: &[u8], form: Form) -> Vec<usize> {
    let (finder, mut found, mut from) = (Finder::new(wanted), Vec::new(), 0);
    while let Some(at) = finder.find(&bytes[from..]).map(|at| from + at) {
        let is_match = form == Form::Utf8 || form.starts_character(bytes, at);
        found.extend(is_match.then_some(at));
        from = at + if is_match { wanted.len() } else { 1 };
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_keeps_the_form_of_its_file() {
        for form in
            [Form::Utf8, Form::Utf16 { is_big_endian: false }, Form::Utf16 { is_big_endian: true }]
        {
            for (old, search, replacement, new) in [
                ("é a\r\nb\r\n", "a\nb", "😀\nc", "é 😀\r\nc\r\n"),
                ("a\r\nb\r\n", "\r\n", "\n", "a\nb\n"),
                ("a\nb\r\n", "\n", "!\n", "a!\nb\r!\n"),
                ("\u{6100}\u{100}a", "a", "b", "\u{6100}\u{100}b"),
            ] {
                let [old, new] = [old, new].map(|text| form.encode(&format!("\u{feff}{text}")));
                assert_eq!(replace(&old, search, replacement, true).map(|it| it.0), Ok(new));
            }
        }
    }

    #[test]
    fn what_would_corrupt_a_file_or_change_nothing_is_refused() {
        for (old, search, replacement, cause) in [
            (&b"a\0b\0"[..], "a", "c", "UTF-16"),
            (b"caf\xe9 a", "a", "é", "not UTF-8"),
            (b"a\r\n", "a\n", "a\r\n", "the same"),
        ] {
            assert!(replace(old, search, replacement, true).unwrap_err().contains(cause));
        }
        assert_eq!(replace(b"caf\xe9 x", "x", "y", false), Ok((b"caf\xe9 y".to_vec(), 1)));
    }
}
