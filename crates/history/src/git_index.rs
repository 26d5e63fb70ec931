//! A digest of what git's index has staged, without the file times that git caches there.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

pub const MAX_BYTES: u64 = 256 << 20;
/// Of SHA-1 and SHA-256.
const ID_LENGTHS: [usize; 2] = [20, 32];

pub fn is_index(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name == "index") && path.iter().any(|part| part == ".git")
}

/// `None` unless `bytes` is an index of version 2 or 3, as gitformat-index(5) describes them.
pub fn digest(bytes: &[u8]) -> Option<u64> {
    let rest = bytes.strip_prefix(b"DIRC\0\0\0\x02").or(bytes.strip_prefix(b"DIRC\0\0\0\x03"))?;
    let (count, entries) = rest.split_first_chunk()?;
    ID_LENGTHS.into_iter().find_map(|id| digest_entries(entries, u32::from_be_bytes(*count), id))
}

fn digest_entries(mut rest: &[u8], count: u32, id_length: usize) -> Option<u64> {
    let mut hasher = DefaultHasher::new();
    for _ in 0..count {
        // Ten numbers, of which the seventh is the mode; the id; flags; the path; padding.
        let flags = u16::from_be_bytes(*rest.get(40 + id_length..)?.first_chunk()?);
        let path_at = 42 + id_length + if flags & 0x4000 == 0 { 0 } else { 2 };
        let length = rest.get(path_at..)?.iter().position(|&byte| byte == 0)?;
        (length.min(0xfff) == usize::from(flags & 0xfff) && length > 0).then_some(())?;
        (&rest[24..28], &rest[40..path_at + length]).hash(&mut hasher);
        rest = rest.get((path_at + length + 8) & !7..)?;
    }
    // A split index keeps most of its entries in another file.
    (!rest.starts_with(b"link")).then(|| hasher.finish())
}
