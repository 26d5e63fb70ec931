//! The version of Linux.

/// A supervisor needs to hand over a descriptor and answer in one step.
pub const OLDEST: (u32, u32) = (5, 14);

pub fn version() -> (u32, u32) {
    let system = rustix::system::uname();
    let release = system.release().to_string_lossy();
    let mut numbers =
        release.split(|c: char| !c.is_ascii_digit()).map(|part| part.parse().unwrap_or(0));
    (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0))
}
