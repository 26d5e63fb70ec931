//! The `apply_patch` format, which several hosts share.

use anyhow::{bail, ensure};
use shellvet_policy::Call;

use super::event::{edit, write};

/// A call for each file that a patch touches, with the lines that it adds there.
pub fn patch_calls(patch: &str) -> anyhow::Result<Vec<Call>> {
    let mut calls = Vec::new();
    for line in patch.lines() {
        let header = line.trim().strip_prefix("*** ").and_then(|header| header.split_once(": "));
        match (header, line.strip_prefix('+'), calls.last_mut()) {
            (Some(("Add File" | "Delete File", path)), ..) => calls.push(write(path, None)),
            (Some(("Update File" | "Move to", path)), ..) => calls.push(edit(path, None, None)),
            (None, Some(added), Some(Call { content: Some(text), .. }))
            | (None, Some(added), Some(Call { replace: Some(text), .. })) => {
                text.extend([added, "\n"]);
            }
            (None, Some(_), None) => bail!("the patch adds a line before it names a file"),
            _ => {}
        }
    }
    ensure!(!calls.is_empty(), "the patch names no file");
    Ok(calls)
}
