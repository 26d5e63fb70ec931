//! What git sees in the sandbox: the user's identity, and hidden files that never look changed.
//!
//! A hidden file that git doesn't track is ignored. One that it tracks has a cover of the size in
//! the index, and a clean filter that gives git the staged content back.

use std::env;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use shellvet_host::files::read_regular;
use shellvet_policy::paths::expand_home;
use shellvet_policy::paths::git::is_harmless_setting;

use super::tracking::Tops;
use crate::git::config;
use crate::plan::Plan;
use crate::wire::{Cover, GIT_SETTINGS, Mask};

const MAX_INCLUDES: usize = 20;

/// Harmless, but they need a key or a program that the sandbox lacks, or can hold a token.
const LEFT_OUT: &[&str] = &["commit.gpgsign", "tag.gpgsign", "remote.", "submodule.", "lfs."];
/// Harmless in the user's own settings, though a command may not set them.
const ALSO_CARRIED: &[&str] = &["filter.lfs.", "safe.directory"];

/// The user's own settings, read once.
pub struct GitView {
    settings: String,
    included: Vec<(String, Vec<u8>)>,
    ignored: Vec<u8>,
    /// Their `core.hooksPath`, which may be relative to each work tree.
    pub hooks: Option<PathBuf>,
    pub signs_commits: bool,
}

impl GitView {
    pub fn new(home: &str) -> Self {
        let in_home = |name| Path::new(home).join(name);
        let folder =
            env::var_os("XDG_CONFIG_HOME").map_or(in_home(".config"), PathBuf::from).join("git");
        let sources = match env::var_os("GIT_CONFIG_GLOBAL") {
            Some(path) => vec![path.into()],
            None => vec![folder.join("config"), in_home(".gitconfig")],
        };
        let ignored = read_regular(folder.join("ignore"), config::MAX_BYTES).unwrap_or_default();
        let mut view = Self {
            settings: String::new(),
            included: Vec::new(),
            ignored,
            hooks: None,
            signs_commits: false,
        };
        view.settings = sources.iter().map(|path| view.carry(path, home)).collect();
        view
    }

    /// The harmless part of a settings file. Git still judges each include's condition.
    fn carry(&mut self, path: &Path, home: &str) -> String {
        let text = read_regular(path, config::MAX_BYTES).unwrap_or_default();
        let mut kept = Vec::new();
        for config::Setting { key, value } in config::parse(&text).unwrap_or_default() {
            let named = path.with_file_name(expand_home(&value, home));
            let is_in = |starts: &[&str]| starts.iter().any(|start| key.starts_with(start));
            if key == "core.hookspath" {
                self.hooks = Some(expand_home(&value, home).into());
            } else if key == "commit.gpgsign" {
                self.signs_commits =
                    !matches!(&*value.to_lowercase(), "false" | "no" | "off" | "0");
            } else if key == "core.excludesfile" {
                self.ignored = read_regular(named, config::MAX_BYTES).unwrap_or_default();
            } else if key.starts_with("include")
                && key.ends_with(".path")
                && self.included.len() < MAX_INCLUDES
            {
                let slot = self.included.len();
                self.included.push((format!("{GIT_SETTINGS}-{slot}"), Vec::new()));
                self.included[slot].1 = self.carry(&named, home).into();
                kept.push((key, self.included[slot].0.clone()));
            } else if is_in(ALSO_CARRIED)
                || (is_harmless_setting(&key, Some(&value)) && !is_in(LEFT_OUT))
            {
                kept.push((key, value));
            }
        }
        config::render(kept.iter().map(|(key, value)| (&**key, &**value)))
    }

    /// The files for the run folder of a view with these masks.
    pub fn files(&self, plan: &Plan, tops: &Tops, masks: &[Mask]) -> Vec<(String, Vec<u8>)> {
        let (mut ignored, mut attributes) = ([&self.ignored[..], b"\n"].concat(), Vec::new());
        let workspace = Path::new(&plan.terms.bounds.workspace);
        let outermost = plan.repository.as_ref().map_or(workspace, |it| Path::new(&it.top));
        for mask in masks.iter().filter(|mask| Path::new(&mask.path).starts_with(outermost)) {
            let path = Path::new(&mask.path);
            let top =
                tops.above(path).filter(|top| top.starts_with(outermost)).unwrap_or(outermost);
            let pattern = glob(path.strip_prefix(top).unwrap_or(path).as_os_str());
            // By name, which also holds in a repository that the command makes further in.
            if let Some(name) = path.file_name().filter(|_| mask.cover == Cover::Comment) {
                ignored.extend([&glob(name)[..], b"\n"].concat());
            } else {
                ignored.extend([b"/", &pattern[..], b"\n"].concat());
            }
            let inside = if matches!(mask.cover, Cover::TrackedFolder(_)) { "/**" } else { "" };
            attributes.extend(
                [b"/", &pattern[..], inside.as_bytes(), b" filter=shellvet-hidden\n"].concat(),
            );
        }
        let run = &plan.terms.folders.run;
        let own = config::render([
            ("core.excludesFile", &*format!("{run}/gitignore")),
            ("core.attributesFile", &*format!("{run}/gitattributes")),
            ("filter.shellvet-hidden.clean", "git cat-file blob :0:%f"),
            ("filter.shellvet-hidden.smudge", "cat"),
            ("filter.shellvet-hidden.required", "true"),
            // Work left in the background would be ended with the command, holding its locks.
            ("gc.autoDetach", "false"),
            ("maintenance.autoDetach", "false"),
        ]);
        let mut files = self.included.clone();
        files.push((GIT_SETTINGS.to_owned(), [&*self.settings, &own].concat().into()));
        files.extend([("gitignore".to_owned(), ignored), ("gitattributes".to_owned(), attributes)]);
        files
    }
}

/// A pattern for `path` that both ignore and attribute files read the same way.
fn glob(path: &OsStr) -> Vec<u8> {
    let mut pattern = Vec::with_capacity(path.len());
    for &byte in path.as_bytes() {
        match byte {
            b'*' | b'?' | b'[' | b'\\' => pattern.extend([b'\\', byte]),
            b' ' | b'\t' | b'\r' | b'\n' => pattern.extend(b"[[:space:]]"),
            _ => pattern.push(byte),
        }
    }
    pattern
}
