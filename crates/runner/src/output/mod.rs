//! A command's output, on its way to a result, a stream or the runner's own output.

mod capture;
mod pump;
mod saved;

pub use self::capture::Capture;
pub use self::pump::{Produced, Pump};
pub use self::saved::{SavedOutputs, Saving};
