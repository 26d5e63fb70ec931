//! Copies of what can't be moved into the history: content, and extended attributes.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};

use std::path::PathBuf;

use rustix::buffer::{SpareCapacity, spare_capacity};
use rustix::fs::{
    OFlags, XattrFlags, fgetxattr, flistxattr, fremovexattr, fsetxattr, ioctl_ficlone, seek,
};
use rustix::io::Errno;

use crate::disk::Name;
use crate::log::Attributes;
use crate::node::{FileId, Node};

/// No attribute, and no list of their names, is longer.
const MAX_ATTRIBUTE_BYTES: usize = 64 << 10;

/// A copy that takes too long to be made under a lock.
pub struct LongCopy {
    /// Of the original.
    pub path: PathBuf,
    pub(crate) source: File,
    pub(crate) target: File,
    pub(crate) id: FileId,
    pub(crate) number: u32,
}

impl LongCopy {
    pub fn run(&self) -> io::Result<()> {
        copy(&self.source, &self.target)
    }
}

/// Whether the filesystem made the empty `target` share the blocks of `source`.
pub fn clone(source: &File, target: &File) -> bool {
    ioctl_ficlone(target, source).is_ok()
}

/// Fills the empty `target`. The holes of a sparse file stay holes.
pub fn copy(mut source: &File, mut target: &File) -> io::Result<()> {
    let (size, mut at) = (source.metadata()?.len(), 0);
    while at < size {
        let start = match seek(source, rustix::fs::SeekFrom::Data(at)) {
            Err(Errno::NXIO) => return target.set_len(size),
            start => start?,
        };
        at = seek(source, rustix::fs::SeekFrom::Hole(start))?;
        source.seek(SeekFrom::Start(start)).and(target.seek(SeekFrom::Start(start)))?;
        io::copy(&mut source.take(at - start), &mut target)?;
    }
    Ok(())
}

/// Those of a file or folder that can be read.
pub fn attributes(name: Name, node: &Node) -> Attributes {
    let file = (node.is_file() || node.is_folder()).then(|| name.open(OFlags::RDONLY).ok());
    file.flatten().map(|file| attributes_of(&file)).unwrap_or_default()
}

fn attributes_of(file: &File) -> Attributes {
    let read = |get: &dyn Fn(SpareCapacity<u8>) -> rustix::io::Result<usize>| {
        let mut bytes = Vec::with_capacity(MAX_ATTRIBUTE_BYTES);
        get(spare_capacity(&mut bytes)).ok().map(|_| bytes.to_vec())
    };
    let names = read(&|bytes| flistxattr(file, bytes)).unwrap_or_default();
    let with_value = |name: &[u8]| Some((name.to_vec(), read(&|it| fgetxattr(file, name, it))?));
    names.split(|&byte| byte == 0).filter(|name| !name.is_empty()).filter_map(with_value).collect()
}

/// Some attributes are the system's, which sets them itself and refuses anybody else.
pub fn set_attributes(file: &File, wanted: &Attributes) {
    for (name, _) in attributes_of(file).iter().filter(|found| !wanted.contains(found)) {
        let _ = fremovexattr(file, &name[..]);
    }
    for (name, value) in wanted {
        let _ = fsetxattr(file, &name[..], value, XattrFlags::empty());
    }
}
