//! Lists a folder that leads to what a command sees, without the host's other names in it.

use std::ffi::OsStr;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::fs::{FileType, OFlags, RawDir, RawDirEntry, SeekFrom, seek};
use rustix::io::{Errno, Result};

use crate::inside::call::Call;
use crate::inside::caller::field;
use crate::inside::own_proc;

/// Performs `getdents64` on the folder at `path`, and returns how many bytes it wrote.
pub fn list(
    call: &Call,
    (fd, path): (RawFd, &Path),
    (address, room): (u64, usize),
    shows: impl Fn(&Path) -> bool,
) -> Result<i64> {
    let state = own_proc::read(&format!("{}/fdinfo/{fd}", call.caller.0)).ok_or(Errno::BADF)?;
    let number = |name, radix| u64::from_str_radix(field(&state, name)?, radix).ok();
    let (mut position, flags) = number("pos:", 10).zip(number("flags:", 8)).ok_or(Errno::BADF)?;
    let flags = OFlags::from_bits_retain(flags as u32);
    if flags.contains(OFlags::PATH) {
        return Err(Errno::BADF);
    }
    let folder =
        rustix::fs::open(path, OFlags::DIRECTORY | OFlags::CLOEXEC, rustix::fs::Mode::empty())?;
    seek(&folder, SeekFrom::Start(position))?;
    let (mut space, mut records) = ([MaybeUninit::uninit(); 8192], Vec::new());
    let mut entries = RawDir::new(&folder, &mut space);
    while let Some(entry) = entries.next().transpose()? {
        let name = OsStr::from_bytes(entry.file_name().to_bytes());
        if name == "." || name == ".." || shows(&path.join(name)) {
            let record = encode(&entry);
            match records.len() + record.len() > room {
                true if records.is_empty() => return Err(Errno::INVAL),
                true => break,
                false => records.extend(record),
            }
        }
        position = entry.next_entry_cookie();
    }
    if !records.is_empty() {
        call.caller.write(address, &records)?;
    }
    // Its own descriptor is out of reach, so it gets one that stands where the listing has got to.
    seek(&folder, SeekFrom::Start(position))?;
    call.listener.replace(call.id, folder.as_fd(), fd, flags.contains(OFlags::CLOEXEC))?;
    Ok(records.len() as i64)
}

/// A `linux_dirent64`.
fn encode(entry: &RawDirEntry) -> Vec<u8> {
    let name = entry.file_name().to_bytes_with_nul();
    let length = (std::mem::offset_of!(libc::dirent64, d_name) + name.len()).next_multiple_of(8);
    let kind = match entry.file_type() {
        FileType::Unknown => libc::DT_UNKNOWN,
        known => (known.as_raw_mode() >> 12) as u8,
    };
    let (inode, next) = (entry.ino().to_ne_bytes(), entry.next_entry_cookie().to_ne_bytes());
    let mut record = [&inode[..], &next, &(length as u16).to_ne_bytes(), &[kind], name].concat();
    record.resize(length, 0);
    record
}
