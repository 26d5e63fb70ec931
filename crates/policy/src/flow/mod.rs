//! Follows a script as bash would run it, and reports each thing that it does as an [`Act`].
//!
//! Nothing runs. Variables and the current folder are followed as far as the text fixes them, and
//! what it leaves open becomes a hole (see [`crate::text`]). There are three jobs, and each uses only
//! those after it:
//!
//! - [`control`]: which commands run, and in what [`State`].
//! - [`expansion`]: what their words and variables hold.
//! - [`data`]: which files they touch, and where downloads and secrets go.

mod act;
mod carried;
mod control;
mod data;
mod environment;
mod expansion;
mod links;
mod state;

pub use self::act::{Act, PathUse};
pub use self::control::{Start, follow};
pub use self::environment::is_system_folder;
pub use self::links::{Links, resolve};
pub use self::state::State;
