//! Reads JSON lines as people save them, without ever holding more than a limit.

use std::io::{self, BufRead, Read};

pub enum Line<'a> {
    Json(&'a [u8]),
    Blank,
    /// Its start. The rest has been skipped.
    #[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "only serve reads it"))]
    TooLong(&'a [u8]),
}

/// `None` at the end of `input`.
pub fn next<'a>(
    input: &mut impl BufRead,
    limit: u64,
    buffer: &'a mut Vec<u8>,
) -> io::Result<Option<Line<'a>>> {
    buffer.clear();
    let length = input.take(limit).read_until(b'\n', buffer)?;
    if length as u64 == limit && !buffer.ends_with(b"\n") {
        input.skip_until(b'\n')?;
        return Ok(Some(Line::TooLong(buffer)));
    }
    let json = buffer.strip_prefix("\u{feff}".as_bytes()).unwrap_or(buffer).trim_ascii();
    Ok((length > 0).then_some(if json.is_empty() { Line::Blank } else { Line::Json(json) }))
}
