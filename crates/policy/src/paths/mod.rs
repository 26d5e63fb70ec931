//! Paths, judged by their text. The runner applies the same tests to what they resolve to.

pub mod git;
pub mod names;
mod pattern;

pub(crate) use self::pattern::folder_name;
pub use self::pattern::{
    FilesystemConfig, PathPattern, PathRules, after_tilde, below, expand_home, folder_beside,
    normalize,
};
