//! What is mounted where, and which filesystems can do what.

use std::fs;
use std::path::Path;

const OVERLAY: u32 = 0x794c_7630;
const NFS: u32 = 0x6969;
/// ext4, XFS, Btrfs, tmpfs, overlay, ZFS and F2FS.
const LOCAL: &[u32] =
    &[0xef53, 0x5846_5342, 0x9123_683e, 0x0102_1994, OVERLAY, 0x2fc1_2fc1, 0xf2f5_2010];

/// Whether only this kernel changes what is at `path`, and so reports every change.
pub fn is_local(path: &Path) -> bool {
    filesystem(path).is_some_and(|kind| LOCAL.contains(&kind))
}

/// Whether an overlay can keep its changes at `path`.
pub fn can_hold_changes(path: &Path) -> bool {
    !matches!(filesystem(path), Some(OVERLAY | NFS))
}

/// Whether parts of /proc are covered, as in a container. The kernel then gives no new one.
pub fn is_proc_masked() -> bool {
    let table = fs::read_to_string("/proc/self/mounts").unwrap_or_default();
    let mut points = table.lines().filter_map(|line| line.split(' ').nth(1));
    points.any(|point| point.starts_with("/proc/") && !point.contains("binfmt_misc"))
}

fn filesystem(path: &Path) -> Option<u32> {
    rustix::fs::statfs(path).ok().map(|disk| disk.f_type as u32)
}
