//! The arguments with which an entry of a spec's `prints` holds, such as `-c [-i] WORD [WORD]`.

use super::reading::{Flag, Reading};
use crate::text::{Arg, glob_matches};

#[derive(Clone, Copy)]
pub struct Usage<'s>(pub &'s str);

impl Usage<'_> {
    /// Whether it accounts for every flag and operand, and all that it needs are there.
    pub fn covers(self, reading: &Reading) -> bool {
        let (mut operands, flags) = (reading.operands.as_slice(), &reading.flags);
        // The flags that no word has accounted for yet.
        let mut left: Vec<&Flag> = flags.iter().collect();
        for word in self.0.split_ascii_whitespace() {
            let optional = word.strip_prefix('[').and_then(|word| word.strip_suffix(']'));
            if let Some(banned) = word.strip_prefix('!') {
                if flags.iter().any(|flag| flag.is_named(banned)) {
                    return false;
                }
            } else if let Some(forms) = optional.filter(|word| word.starts_with('-')) {
                left.retain(|flag| !flag.is_named(forms));
            } else if word.starts_with('-') {
                let Some(at) = left.iter().position(|flag| flag.is_named(word)) else {
                    return false;
                };
                left.swap_remove(at);
            } else if let Some(kind) = word.strip_suffix("...") {
                return left.is_empty() && operands.iter().all(|operand| fits(kind, operand));
            } else {
                let next = operands.split_off_first();
                if !next.map_or(optional.is_some(), |next| fits(optional.unwrap_or(word), next)) {
                    return false;
                }
            }
        }
        left.is_empty() && operands.is_empty()
    }
}

fn fits(kind: &str, operand: &Arg) -> bool {
    let is_no_flag = || !operand.text.starts_with('-') && !operand.hides_flag();
    match kind {
        "ANY" => true,
        "WORD" => is_no_flag(),
        "TEXT" => is_no_flag() && operand.known().is_some(),
        glob => glob_matches(glob, &operand.text),
    }
}
