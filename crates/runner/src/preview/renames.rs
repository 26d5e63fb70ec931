//! Tells what kind of change each step is. An overlay shows a rename as a deletion and a new file.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hasher};
use std::io::Read;
use std::path::Path;

use shellvet_history::{Difference, Disk, Node};
use shellvet_host::protocol::ChangeKind;

use super::collect::AreaChanges;

/// Files that start alike are compared in full, but only this many of them.
const MAX_TRIES: usize = 4;

pub fn differences(area: &AreaChanges) -> Vec<Difference> {
    let renames = find(area);
    let moved: HashSet<_> = renames.values().collect();
    let steps = area
        .steps
        .iter()
        .enumerate()
        .filter(|(index, step)| step.is_change() && !moved.contains(index));
    let difference = |(index, step): (usize, &super::collect::Step)| {
        let source = renames.get(&index).map(|&from| &area.steps[from]);
        let kind = match (&step.before, &step.after) {
            _ if source.is_some() => ChangeKind::Renamed,
            (None, _) => ChangeKind::Created,
            (_, None) => ChangeKind::Deleted,
            _ if area.changes_only_mode(step) => ChangeKind::Mode,
            _ => ChangeKind::Changed,
        };
        let before = source.unwrap_or(step).before.clone();
        let mut difference = Difference::new(kind, step.path.clone(), before, step.after.clone());
        difference.from = source.map(|source| source.path.clone());
        difference
    };
    steps.map(difference).collect()
}

/// For each new file that has the content of a deleted one, the step that deletes that.
fn find(area: &AreaChanges) -> HashMap<usize, usize> {
    let only = |there: &Option<Node>, missing: &Option<Node>| {
        missing.is_none() && there.as_ref().is_some_and(Node::is_file)
    };
    let steps = || area.steps.iter().enumerate();
    let created: Vec<_> = steps().filter(|(_, step)| only(&step.after, &step.before)).collect();
    let mut deleted = HashMap::<_, Vec<usize>>::new();
    // In reverse, so that files with the same content pair up in order.
    for (index, step) in
        steps().rev().filter(|(_, step)| !created.is_empty() && only(&step.before, &step.after))
    {
        deleted.entry(sketch(&area.lower, &step.path)).or_default().push(index);
    }
    let mut renames = HashMap::new();
    for (index, step) in created {
        if deleted.is_empty() {
            break;
        }
        let Some(sources) = deleted.get_mut(&sketch(&area.upper, &step.path)) else { continue };
        let is_source = |&at: &usize| area.is_same_file(&area.steps[sources[at]].path, &step.path);
        if let Some(at) = (0..sources.len()).rev().take(MAX_TRIES).find(is_source) {
            renames.insert(index, sources.remove(at));
        }
    }
    renames
}

/// A hash of a file's size and start. Empty files are all alike, so there the name counts.
fn sketch(disk: &Disk, path: &Path) -> Option<u64> {
    let (file, mut start, mut hasher) = (disk.read(path).ok()?, Vec::new(), DefaultHasher::new());
    hasher.write_u64(file.metadata().ok()?.len());
    file.take(64 << 10).read_to_end(&mut start).ok()?;
    hasher.write(if start.is_empty() { path.file_name()?.as_encoded_bytes() } else { &start });
    Some(hasher.finish())
}
