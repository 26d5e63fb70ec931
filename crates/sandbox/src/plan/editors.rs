//! Wrappers that keep an editor from waiting for ever where there is no terminal.

use std::ffi::OsString;

use super::toolchains;
use crate::wire::Mount;

const EDITORS: &[&str] =
    &["editor", "emacs", "hx", "joe", "micro", "nano", "nvim", "pico", "vi", "view", "vim"];

/// The editor that programs fall back on. With it named, git too meets a wrapper where `TERM` is unset.
pub fn usual() -> Option<&'static str> {
    let folders = toolchains::search_path();
    ["editor", "vi"].into_iter().find(|name| folders.iter().any(|it| it.join(name).exists()))
}

/// One for each editor that is installed, so that `command -v` still tells the truth.
pub fn wrappers(folder: &str) -> impl Iterator<Item = (OsString, Mount)> {
    let folders = toolchains::search_path();
    let installed =
        EDITORS.iter().filter(move |name| folders.iter().any(|it| it.join(name).exists()));
    let script = || Mount::Script(include_str!("editor.sh").to_owned());
    installed.map(move |name| (format!("{folder}/{name}").into(), script()))
}
