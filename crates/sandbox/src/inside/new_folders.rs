//! Keeps a folder that the runner has made ahead out of sight, until the command makes it too.
//! Otherwise `mkdir` would fail, and `cp -r` would copy into the folder.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, Permissions};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, Mode, RenameFlags, mkdirat, renameat_with};
use rustix::io::Errno;
use rustix::mount::open_tree;
use shellvet_host::files::random_name;

use super::capabilities;
use super::mounts::{self, COPY};
use crate::plan::new_folders::{UNMADE, is_unmade};
use crate::sys::{self, errno};
use crate::wire::Terms;

#[derive(Default)]
pub struct NewFolders {
    /// The folders outside the workspace that the call is granted.
    granted: Vec<PathBuf>,
    withheld: HashMap<PathBuf, Withheld>,
}

enum Withheld {
    Unmounted {
        tree: OwnedFd,
        /// Through a mount that stays writable.
        parent: OwnedFd,
    },
    /// With Landlock, it waits under this other name. The kernel's rule goes by its inode.
    Aside(PathBuf),
}

impl NewFolders {
    pub fn withhold(terms: &Terms, approved: &[String]) -> io::Result<Self> {
        let granted = terms.bounds.writable.iter();
        let granted = granted.filter(|it| it.needs_approval && approved.contains(&it.path));
        let granted: Vec<PathBuf> = granted.map(|folder| folder.path.clone().into()).collect();
        if terms.folders.session.is_some() {
            let mut folders = Self { granted: granted.clone(), withheld: HashMap::new() };
            for path in granted.into_iter().filter(|path| is_unmade(path)) {
                let aside = path.with_file_name(format!(".shellvet-{}", random_name(4)?));
                fs::rename(&path, &aside)?;
                folders.withheld.insert(path, Withheld::Aside(aside));
            }
            return Ok(folders);
        }
        let mut by_parent: BTreeMap<&Path, Vec<(&PathBuf, OwnedFd)>> = BTreeMap::new();
        for path in granted.iter().filter(|path| is_unmade(path)) {
            let parent = path.parent().unwrap_or(path);
            by_parent.entry(parent).or_default().push((path, open_tree(CWD, path, COPY)?));
        }
        let mut withheld = HashMap::new();
        for (folder, trees) in by_parent {
            let empty = mounts::new_mount("tmpfs", &[("mode", "755")])?;
            let stays = |entry: &Path| trees.iter().all(|(path, _)| *path != entry);
            mounts::mount_over(&folder.to_string_lossy(), empty, stays)?;
            for (path, tree) in trees {
                let parent = open_tree(CWD, folder, COPY)?;
                withheld.insert(path.clone(), Withheld::Unmounted { tree, parent });
            }
            sys::seal_mount(folder, false)?;
        }
        Ok(Self { granted, withheld })
    }

    /// The withheld folder that `path` stands for: itself, or where its link in the private home leads.
    pub fn named_by(&self, path: &Path) -> Option<PathBuf> {
        let real = (!self.withheld.is_empty()).then(|| fs::read_link(path))?;
        Some(real.unwrap_or(path.into())).filter(|real| self.withheld.contains_key(real))
    }

    pub fn make(&mut self, path: &Path, mode: Mode) -> Result<(), Errno> {
        let withheld = self.withheld.remove(path).ok_or(Errno::EXIST)?;
        let reveal = || {
            match withheld {
                Withheld::Unmounted { tree, parent } => {
                    mkdirat(parent, path.file_name().unwrap_or_default(), Mode::RWXU)?;
                    capabilities::mounting(|| mounts::mount_at(tree, path))?;
                }
                Withheld::Aside(aside) => put_back(&aside, path)?,
            }
            fs::set_permissions(path, Permissions::from_mode(mode.as_raw_mode() & 0o777))
        };
        reveal().map_err(errno)
    }

    /// A mount can't be removed, so the runner removes its folder once the call has ended.
    pub fn remove(&self, path: &Path) -> Option<Result<(), Errno>> {
        let mark = || match fs::read_dir(path)?.next() {
            Some(_) => Err(Errno::NOTEMPTY.into()),
            None => fs::set_permissions(path, Permissions::from_mode(UNMADE)),
        };
        self.granted.iter().any(|folder| folder == path).then(|| mark().map_err(errno))
    }
}

impl Drop for NewFolders {
    /// The runner removes a folder that stayed unmade, by its own name.
    fn drop(&mut self) {
        for (path, withheld) in &self.withheld {
            if let Withheld::Aside(aside) = withheld {
                let _ = put_back(aside, path);
            }
        }
    }
}

fn put_back(aside: &Path, path: &Path) -> io::Result<()> {
    Ok(renameat_with(CWD, aside, CWD, path, RenameFlags::NOREPLACE)?)
}
