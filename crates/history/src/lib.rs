//! The journal from which a change to files can be taken back.
//!
//! A [`Recorder`] writes down each step before it is taken, and keeps what the step would destroy.
//! One call's log is a checkpoint. To undo it is to take the opposite steps in the opposite order.
//! Those are recorded too, so their log is what a redo takes back, and what is rolled back if the
//! undo is killed half-way. An applied preview is recorded in the same way.

mod describe;
mod disk;
mod editor;
mod error;
mod foreign;
mod git_index;
mod history;
mod index;
mod keeping;
mod last_apply;
mod locks;
mod log;
mod net;
mod node;
mod plan;
mod prune;
mod recorder;
mod revert;
mod seal;
mod store;
mod transaction;
mod twins;

pub use self::describe::{Side, describe, list};
pub use self::disk::{Disk, Name, same_content};
pub use self::editor::Editor;
pub use self::error::Error;
pub use self::foreign::Earlier;
pub use self::history::{History, Reach};
pub use self::index::Row;
pub use self::keeping::LongCopy;
pub use self::locks::{Held, Locks};
pub use self::log::Origin;
pub use self::net::Difference;
pub use self::node::{FileId, Node};
pub use self::plan::Plan;
pub use self::recorder::{Failure, Recorder};
pub use self::seal::seal;
pub use self::store::{Settings, Store};
