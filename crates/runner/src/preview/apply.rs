//! Makes a preview's changes, if the files are still as it found them.

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use shellvet_history::{Editor, Node};
use shellvet_host::files::During;

use super::collect::{AreaChanges, OWNER_ALL, Step};

/// A path that has changed since the preview `began`, in nanoseconds since 1970.
pub fn conflict(area: &AreaChanges, began: i64) -> io::Result<Option<&Path>> {
    let listed: HashSet<&Path> = area.steps.iter().map(|step| &*step.path).collect();
    for Step { path, before, after } in &area.steps {
        let is_unchanged = match (before, area.lower.node(path)?) {
            (None, None) => {
                let parent = path.parent().unwrap_or(path);
                listed.contains(parent) || area.lower.node(parent)?.is_some_and(|it| it.is_folder())
            }
            (Some(old), Some(now)) if old.is_folder() => {
                let is_listed = |name: &_| listed.contains(&*path.join(name));
                old.is_like(&now)
                    && (after.as_ref().is_some_and(Node::is_folder)
                        || area.lower.names(path)?.iter().all(is_listed))
            }
            // A change while the command ran counts too: the command may not have seen it.
            (Some(old), Some(now)) => {
                (old.id, old.size, old.changed) == (now.id, now.size, now.changed)
                    && old.changed.nanoseconds() <= began
            }
            _ => false,
        };
        if !is_unchanged {
            return Ok(Some(path));
        }
    }
    Ok(None)
}

/// `top` is where `editor` finds the area.
pub fn apply(area: &AreaChanges, top: &Path, editor: &mut Editor) -> io::Result<()> {
    let (kept, replaced): (Vec<_>, Vec<_>) =
        area.steps.iter().partition(|step| area.changes_only_mode(step));
    let doing = |step: &Step| format!("change {}", step.path.display());
    let is_locked = |node: &&Node| node.is_folder() && node.mode & OWNER_ALL != OWNER_ALL;
    for step in &area.steps {
        if let Some(locked) = step.before.as_ref().filter(is_locked) {
            editor.set_mode(&top.join(&step.path), locked.mode | OWNER_ALL).during(doing(step))?;
        }
    }
    for step in replaced.iter().rev() {
        editor.clear(&top.join(&step.path)).during(doing(step))?;
    }
    let mut first_names = HashMap::<_, PathBuf>::new();
    for (step, node) in replaced.iter().filter_map(|step| Some((step, step.after.as_ref()?))) {
        let path = top.join(&step.path);
        let first_name = first_names.entry(node.id).or_insert(path.clone());
        match node {
            _ if *first_name != path => editor.link(first_name, &path),
            _ if node.is_folder() => {
                editor.make(&path, &Node { mode: node.mode | OWNER_ALL, ..node.clone() }, None)
            }
            _ => editor.make(
                &path,
                node,
                node.is_file().then(|| area.upper.read(&step.path)).transpose()?.as_ref(),
            ),
        }
        .during(doing(step))?;
    }
    let kept: HashSet<_> = kept.iter().map(|step| &step.path).collect();
    for step in area.steps.iter().rev() {
        if let Some(node) =
            step.after.as_ref().filter(|node| is_locked(node) || kept.contains(&step.path))
        {
            editor.set_mode(&top.join(&step.path), node.mode).during(doing(step))?;
        }
    }
    Ok(())
}
