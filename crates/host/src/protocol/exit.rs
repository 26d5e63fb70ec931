//! The exit codes that stand for something other than the command's own.

pub const TIMED_OUT: i32 = 124;
pub const RUNNER_FAILED: i32 = 125;
pub const REFUSED: i32 = 126;
/// As after SIGINT.
pub const CANCELLED: i32 = 130;
/// As after SIGKILL.
pub const KILLED: i32 = 137;
