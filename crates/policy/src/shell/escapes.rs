//! The backslash escapes of `$'…'`, which `printf` formats share.

use crate::text::{self, ANY};

/// Decodes the escapes in `text`. A NUL ends the text, as it does in bash.
pub fn decode_escapes(text: &str) -> String {
    let mut bytes = Vec::with_capacity(text.len());
    let mut rest = text;
    while let Some((before, escape)) = rest.split_once('\\') {
        bytes.extend(before.bytes());
        rest = decode_one(escape, &mut bytes);
    }
    bytes.extend(rest.bytes());
    let before_nul = bytes.split(|byte| *byte == 0).next().unwrap_or_default();
    let decoded = String::from_utf8_lossy(before_nul);
    text::from_outside(&decoded).replace(char::REPLACEMENT_CHARACTER, text::ANY_TEXT)
}

/// Decodes the escape that `escape` starts with, and returns what follows it.
fn decode_one<'t>(escape: &'t str, bytes: &mut Vec<u8>) -> &'t str {
    let mut chars = escape.chars();
    let kind = chars.next();
    let after = chars.as_str();
    let mut push = |c: char| bytes.extend(c.encode_utf8(&mut [0; 4]).bytes());
    let (digits, radix, most) = match kind {
        Some('0'..='7') => (escape, 8, 3),
        Some('x') if after.starts_with('{') => {
            push(ANY);
            return after.split_once('}').map_or("", |(_, rest)| rest);
        }
        Some('x') => (after, 16, 2),
        Some('u') => (after, 16, 4),
        Some('U') => (after, 16, 8),
        Some('c') => {
            // A control character, which may be the NUL that cuts off the rest.
            push(ANY);
            return "";
        }
        _ => {
            let simple =
                "abeEfnrtv\\'\"?".chars().zip("\x07\x08\x1b\x1b\x0c\n\r\t\x0b\\'\"?".chars());
            let decoded = simple.into_iter().find(|(letter, _)| Some(*letter) == kind);
            push(decoded.map_or('\\', |(_, decoded)| decoded));
            return if decoded.is_some() { after } else { escape };
        }
    };
    let (number, rest) =
        digits.split_at(digits.chars().take(most).take_while(|c| c.is_digit(radix)).count());
    match u32::from_str_radix(number, radix) {
        Ok(code) if most > 3 => push(char::from_u32(code).unwrap_or(ANY)),
        Ok(code) => bytes.push(code.to_le_bytes()[0]),
        Err(_) => {
            push('\\');
            return escape;
        }
    }
    rest
}
