//! A command's output, on its way to a result, a stream or the runner's own output.

mod capture;
mod passing;
mod produced;
mod pump;
mod saved;
mod screen;

pub use self::capture::Capture;
pub use self::produced::Produced;
pub use self::pump::Pump;
pub use self::saved::{SavedOutputs, Saving};
