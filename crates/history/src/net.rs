//! What a run of steps comes to: which paths differ in the end, and whether somebody else has
//! changed one of them.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::io::Errno;
use shellvet_host::protocol::ChangeKind;

use crate::disk::Disk;
use crate::log::{Content, Log, Record, Step};
use crate::node::{FileId, Node, Time};

/// What is known inside a folder, each by the rest of its path.
type Inside = Vec<(Vec<u8>, Option<Item>)>;

/// One path that differs.
#[derive(Clone, Debug)]
pub struct Difference {
    pub kind: ChangeKind,
    pub path: PathBuf,
    /// The old path of what was renamed.
    pub from: Option<PathBuf>,
    pub before: Option<Node>,
    pub after: Option<Node>,
    /// If the old content is gone from the disk: the index of the log that has it, and where.
    pub(crate) content: Option<(usize, Content)>,
}

impl Difference {
    pub fn new(kind: ChangeKind, path: PathBuf, before: Option<Node>, after: Option<Node>) -> Self {
        Self { kind, path, from: None, before, after, content: None }
    }

    pub fn is_folder(&self) -> bool {
        self.after.as_ref().or(self.before.as_ref()).is_some_and(Node::is_folder)
    }
}

/// A file or folder as the first step found it.
#[derive(Clone)]
struct Original {
    path: PathBuf,
    node: Node,
    content: Option<(usize, Content)>,
}

/// A file or folder, followed from name to name.
#[derive(Clone, Default)]
struct Item {
    /// `None` for one that a step made.
    original: Option<Original>,
    /// As the last finished checkpoint left it, unless a step has touched it since.
    left: Option<Node>,
    was_renamed: bool,
    /// More than the names in it.
    was_changed: bool,
    has_new_attributes: bool,
}

#[derive(Default)]
pub struct Net {
    /// By present path. `None` where a step has left nothing.
    items: BTreeMap<OsString, Option<Item>>,
    removed: Vec<Original>,
    /// Files that have had several names, each as it was last left under any.
    linked: HashMap<FileId, Option<Node>>,
    /// Files that lost one of several names, which moves the change time under the others.
    unlinked: HashSet<FileId>,
    /// Paths that somebody else changed between two checkpoints.
    conflicts: BTreeSet<PathBuf>,
}

impl Net {
    pub fn of_one(log: &Log) -> Self {
        Self::of(log.records.iter().map(|record| (0, record)))
    }

    /// Each record comes with the index of its log.
    pub fn of<'r>(records: impl IntoIterator<Item = (usize, &'r Record)>) -> Self {
        let mut net = Self::default();
        records.into_iter().for_each(|(log, record)| net.add(log, record));
        net
    }

    /// The paths where a step has left something.
    pub fn present(&self) -> impl Iterator<Item = &Path> {
        self.items.iter().filter(|(_, item)| item.is_some()).map(|(path, _)| path.as_ref())
    }

    pub fn note_left(&mut self, path: &Path, node: Option<Node>) {
        if let Some(node) = node.as_ref().filter(|node| self.is_linked(node)) {
            self.linked.insert(node.id, Some(node.clone()));
        }
        if let Some(Some(item)) = self.items.get_mut(path.as_os_str()) {
            item.left = node;
        }
    }

    fn add(&mut self, log: usize, Record { path, step, .. }: &Record) {
        let path = Path::new(path);
        match step {
            Step::Created { .. } => {
                self.expect_nothing(path);
                self.put(path, Item { was_changed: true, ..Item::default() }, Vec::new());
            }
            Step::Removed(node, content, _) => {
                let (item, _) = self.take(path, node);
                self.unlinked.extend((node.links > 1).then_some(node.id));
                self.removed.extend(item.original.map(|it| it.destroyed(log, *content)));
            }
            Step::Renamed { to, node } => {
                let (item, inside) = self.take(path, node);
                self.expect_nothing(to.as_ref());
                self.put(to.as_ref(), Item { was_renamed: true, ..item }, inside);
            }
            Step::Exchanged { with, nodes } => {
                let taken = [self.take(path, &nodes[0]), self.take(with.as_ref(), &nodes[1])];
                for ((item, inside), to) in taken.into_iter().zip([with.as_ref(), path]) {
                    self.put(to, Item { was_renamed: true, ..item }, inside);
                }
            }
            Step::Written(node, content) => {
                let item = self.change(path, node);
                item.original = item.original.take().map(|it| it.destroyed(log, *content));
            }
            Step::Changed(node, attributes) => {
                self.change(path, node).has_new_attributes |= attributes.is_some();
            }
            Step::Entered(node) => drop(self.find(path, node)),
            Step::Left(node) => self.note_left(path, node.clone()),
            Step::Void(_) => {}
        }
    }

    fn is_linked(&self, node: &Node) -> bool {
        (!node.is_folder() && node.links > 1) || self.linked.contains_key(&node.id)
    }

    fn expect_nothing(&mut self, path: &Path) {
        if let Some(Some(_)) = self.items.get(path.as_os_str()) {
            self.conflicts.insert(path.to_owned());
        }
    }

    /// The item at `path`, which a step found as `node`.
    fn find(&mut self, path: &Path, node: &Node) -> &mut Item {
        let is_expected = match self.items.get(path.as_os_str()) {
            Some(Some(item)) => self.is_as_left(item, node),
            slot => {
                let old_path = self.old_path(path).filter(|_| slot.is_none());
                let is_expected = old_path.is_some();
                let path_then = old_path.unwrap_or(path.to_owned());
                let original =
                    Some(Original { path: path_then, node: node.clone(), content: None });
                self.items.insert(path.into(), Some(Item { original, ..Item::default() }));
                is_expected
            }
        };
        if !is_expected {
            self.conflicts.insert(path.to_owned());
        }
        self.items.entry(path.into()).or_default().get_or_insert_default()
    }

    fn is_as_left(&self, item: &Item, now: &Node) -> bool {
        item.left.as_ref().is_none_or(|left| match item.was_changed {
            // A step that only moves a file, or a name in a folder, loses nothing that is in it.
            false => left.file_type() == now.file_type(),
            true => match [now, left].iter().find_map(|node| self.linked.get(&node.id)) {
                Some(latest) => latest.as_ref().is_none_or(|it| it.is_same_version(now)),
                None => left.is_same_version(now),
            },
        })
    }

    fn change(&mut self, path: &Path, node: &Node) -> &mut Item {
        self.find(path, node);
        if self.is_linked(node) {
            self.linked.insert(node.id, None);
        }
        let item = self.items.entry(path.into()).or_default().get_or_insert_default();
        (item.was_changed, item.left) = (true, None);
        item
    }

    /// Where an untouched `path` was before the first step. `None` below a folder that one made.
    fn old_path(&self, path: &Path) -> Option<PathBuf> {
        for folder in path.ancestors().skip(1) {
            if let Some(item) = self.items.get(folder.as_os_str()) {
                let original = item.as_ref()?.original.as_ref()?;
                return Some(original.path.join(path.strip_prefix(folder).ok()?));
            }
        }
        Some(path.to_owned())
    }

    /// Takes out the item at `path`, and what is known inside it, each by the rest of its path.
    fn take(&mut self, path: &Path, node: &Node) -> (Item, Inside) {
        let item = std::mem::take(self.find(path, node));
        self.items.insert(path.into(), None);
        let start = path.as_os_str().as_bytes();
        let bound = |end: &[u8]| OsStr::from_bytes(&[start, end].concat()).to_owned();
        // `0` is the character after the slash.
        let inside = self.items.extract_if(bound(b"/")..bound(b"0"), |_, _| true);
        (item, inside.map(|(path, item)| (path.as_bytes()[start.len()..].to_vec(), item)).collect())
    }

    fn put(&mut self, path: &Path, item: Item, inside: Inside) {
        self.items.insert(path.into(), Some(item));
        for (rest, item) in inside {
            let whole = [path.as_os_str().as_bytes(), &rest].concat();
            self.items.insert(OsStr::from_bytes(&whole).to_owned(), item);
        }
    }

    /// The paths that are not as the steps left them. A change time counts only after `touched`.
    pub fn conflicts(&self, disk: &Disk, touched: Time) -> BTreeSet<PathBuf> {
        let mut found = self.conflicts.clone();
        for (path, item) in &self.items {
            let path = Path::new(path);
            let is_intact = match (item, disk.node(path)) {
                // A step locked the folder, so nobody has been in it.
                (_, Err(Errno::ACCESS)) | (None, Ok(None)) => true,
                (Some(item), Ok(Some(now))) => {
                    if item.original.is_none() && now.is_folder() {
                        let inside = disk.names(path).unwrap_or_default().into_iter();
                        let inside = inside.map(|name| path.join(name));
                        found.extend(inside.filter(|it| !self.items.contains_key(it.as_os_str())));
                    }
                    let is_telling = now.changed > touched && !self.unlinked.contains(&now.id);
                    self.is_as_left(item, &now) && !(is_telling && item.was_touched_since(&now))
                }
                _ => false,
            };
            found.extend((!is_intact).then(|| path.to_owned()));
        }
        found
    }

    /// In the order of their paths.
    pub fn differences(&self) -> Vec<Difference> {
        let mut removed: BTreeMap<&Path, &Original> =
            self.removed.iter().rev().map(|original| (&*original.path, original)).collect();
        let mut differences = Vec::new();
        for (path, item) in &self.items {
            let (path, Some(item)) = (Path::new(path), item) else { continue };
            // To a person, a new file in the place of an old one is that file, changed.
            let replaced = || removed.remove(&*self.old_path(path).unwrap_or(path.to_owned()));
            differences.extend(item.difference(path, item.original.as_ref().or_else(replaced)));
        }
        differences.extend(removed.into_values().map(|Original { path, node, content }| {
            Difference {
                content: *content,
                ..Difference::new(ChangeKind::Deleted, path.clone(), Some(node.clone()), None)
            }
        }));
        differences.sort_by(|a, b| a.path.cmp(&b.path));
        differences
    }
}

impl Original {
    /// Only the first version to be destroyed is the original one.
    fn destroyed(self, log: usize, content: Content) -> Self {
        Self { content: self.content.or(Some((log, content))), ..self }
    }
}

impl Item {
    /// Catches an edit that kept the size and put the time back.
    fn was_touched_since(&self, now: &Node) -> bool {
        let is_plain = now.is_file() && now.links == 1 && now.staged.is_none();
        is_plain
            && self.was_changed
            && self.left.as_ref().is_some_and(|it| it.changed != now.changed)
    }

    fn difference(&self, path: &Path, original: Option<&Original>) -> Option<Difference> {
        let after = self.left.clone();
        let Some(Original { path: old_path, node: before, content }) = original else {
            return Some(Difference::new(ChangeKind::Created, path.to_owned(), None, after));
        };
        let is_replaced = self.original.is_none();
        let is_renamed = self.was_renamed && !is_replaced && old_path != path;
        let kind = match &after {
            _ if is_renamed => ChangeKind::Renamed,
            _ if !self.was_changed => return None,
            None => ChangeKind::Changed,
            Some(after) if before.staged.is_some() && before.staged == after.staged => return None,
            Some(after) => {
                let is_rewritten = before.is_file() && content.is_some();
                let is_retimed = before.modified != after.modified;
                if is_rewritten
                    || (before.file_type(), &before.target) != (after.file_type(), &after.target)
                {
                    ChangeKind::Changed
                } else if before.mode != after.mode {
                    ChangeKind::Mode
                } else if self.has_new_attributes
                    || before.owner != after.owner
                    || (is_retimed && !is_replaced)
                {
                    ChangeKind::Changed
                } else {
                    return None;
                }
            }
        };
        Some(Difference {
            from: is_renamed.then(|| old_path.clone()),
            content: *content,
            ..Difference::new(kind, path.to_owned(), Some(before.clone()), after)
        })
    }
}
