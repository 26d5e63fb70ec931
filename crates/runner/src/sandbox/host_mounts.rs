//! Whether bubblewrap can be given the host's whole root.
//!
//! It remounts each mount that it is given, unless that is `nosuid` already. On an automount or a
//! network disk that is out of reach, that hangs and then fails.

use std::fs;
use std::path::Path;

/// Filesystems that always answer, and that nothing mounts and unmounts all the time.
const STEADY: &[&str] =
    &["btrfs", "erofs", "ext2", "ext3", "ext4", "f2fs", "squashfs", "tmpfs", "vfat", "xfs", "zfs"];

pub fn are_all_steady() -> bool {
    fs::read("/proc/self/mounts").is_ok_and(|table| {
        String::from_utf8_lossy(&table).lines().all(|line| is_steady(line).unwrap_or(false))
    })
}

fn is_steady(line: &str) -> Option<bool> {
    let mut fields = line.split(' ').skip(1);
    let (path, kind, options) = (Path::new(fields.next()?), fields.next()?, fields.next()?);
    let is_needed_anyway =
        path == "/" || ["/dev", "/proc", "/sys"].iter().any(|folder| path.starts_with(folder));
    Some(is_needed_anyway || STEADY.contains(&kind) || options.split(',').any(|it| it == "nosuid"))
}

#[cfg(test)]
mod tests {
    use super::is_steady;

    #[test]
    fn a_mount_that_may_not_answer_is_not_steady() {
        for (line, expected) in [
            ("overlay / overlay rw,relatime 0 0", true),
            ("/dev/sda2 /home ext4 rw,relatime 0 0", true),
            ("systemd-1 /proc/sys/fs/binfmt_misc autofs rw,relatime 0 0", true),
            ("gvfsd-fuse /run/user/1000/gvfs fuse.gvfsd-fuse rw,nosuid,nodev 0 0", true),
            ("systemd-1 /mnt/my\\040nas autofs rw,relatime 0 0", false),
            ("example.com:/ /system nfs4 rw,relatime 0 0", false),
        ] {
            assert_eq!(is_steady(line), Some(expected), "{line}");
        }
    }
}
