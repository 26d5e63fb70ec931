//! The wire types of `shellvet serve`, which are also the vocabulary of a session.

mod audit;
mod changes;
pub mod exit;
mod message;
mod outcome;
mod request;

use schemars::JsonSchema;
use shellvet_policy::{Config, Context};

pub use self::audit::*;
pub use self::changes::*;
pub use self::message::*;
pub use self::outcome::*;
pub use self::request::*;

/// Raised when a change would break a client. New methods, messages and fields don't raise it.
pub const VERSION: u32 = 1;

/// Every type that crosses the wire, as the root of one JSON Schema.
#[derive(JsonSchema)]
pub struct Protocol {
    pub request: Request,
    pub message: Message,
    pub context: Context,
    pub config: Config,
}
