//! Copies a command's output, byte for byte, to a stream of the caller's.

use std::io::{self, PipeReader};
use std::os::fd::OwnedFd;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{Errno, read, retry_on_intr, write};

/// The most that a pipe can hold.
pub const PIPE_BYTES: usize = 1 << 20;

/// Copies from the non-blocking `from` until its end, or until `ended` closes and what was there
/// by then has been copied. Past `limit` bytes it calls `on_overflow`, and copies no more.
pub fn copy(
    from: &OwnedFd,
    to: &OwnedFd,
    ended: &PipeReader,
    mut limit: u64,
    on_overflow: impl Fn(),
) -> io::Result<()> {
    let (mut buffer, mut since_end) = (vec![0; 128 << 10], None);
    while since_end.is_none_or(|bytes| bytes <= PIPE_BYTES) {
        let mut watched = [PollFd::new(from, PollFlags::IN), PollFd::new(ended, PollFlags::IN)];
        retry_on_intr(|| poll(&mut watched, None))?;
        since_end = since_end.or((!watched[1].revents().is_empty()).then_some(0));
        let length = match read(from, &mut buffer) {
            Err(Errno::AGAIN) if since_end.is_none() => continue,
            Ok(0) | Err(_) => break,
            Ok(length) => length,
        };
        since_end = since_end.map(|bytes| bytes + length);
        let fitting = length.min(limit.try_into().unwrap_or(usize::MAX));
        limit -= fitting as u64;
        write_all(to, &buffer[..fitting])?;
        if fitting < length {
            on_overflow();
        }
    }
    Ok(())
}

/// Whoever shares the stream may have made it non-blocking.
fn write_all(to: &OwnedFd, mut rest: &[u8]) -> io::Result<()> {
    while !rest.is_empty() {
        match write(to, rest) {
            Err(Errno::AGAIN | Errno::INTR) => {
                retry_on_intr(|| poll(&mut [PollFd::new(to, PollFlags::OUT)], None))?;
            }
            written => rest = &rest[written?..],
        }
    }
    Ok(())
}
