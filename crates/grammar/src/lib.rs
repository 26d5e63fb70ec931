//! The tree-sitter grammar of a shell script's outline. `grammar.js` is its source.
//!
//! It is a crate of its own so that the policy needs no `unsafe`.

#![allow(unsafe_code, reason = "it binds the generated C")]

use tree_sitter_language::LanguageFn;

unsafe extern "C" {
    fn tree_sitter_outline() -> *const ();
}

/// The grammar, for `tree_sitter::Parser::set_language`.
// SAFETY: tree-sitter's generator wrote the function, which returns a static language.
pub const OUTLINE: LanguageFn = unsafe { LanguageFn::from_raw(tree_sitter_outline) };
