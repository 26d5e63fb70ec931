//! The file policy: which changes a command may make. There is no I/O here.
//!
//! [`Guard`] says why a path is protected, going by its text. [`rule`] decides about one operation
//! from that and a few more facts. `wording` says it to the model.

mod paths;
mod rules;
pub mod wording;

use shellvet_history::Node;
use shellvet_host::protocol::Violation;

pub use self::paths::{Bounds, Guard, Pins, Protection, Shape, WritableFolder};
pub use self::rules::{
    Facts, GitActivity, Operation, Provenance, Ruling, Staged, can_approve, rule,
};

impl Guard {
    /// Why the runner may not make or remove `node` at `path` in a command's name.
    pub fn refusal(&self, path: &str, node: &Node) -> Option<Violation> {
        let protection = match Shape::of(node).protection(self, path.as_ref())? {
            Protection::Named { is_folder: true, .. } if node.is_folder() => None,
            protection => Some(protection),
        };
        Some(wording::protected(self.shown(path), protection?))
    }
}
