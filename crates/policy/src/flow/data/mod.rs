//! Data flow: the files that acts touch, and where downloads and inherited secrets go.

mod downloads;
mod files;
mod secrets;

pub use self::files::DataFlow;
