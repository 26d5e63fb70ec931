//! Takes the opposite of each step, from the last to the first.
//!
//! Whatever is in the way is cleared, and so kept. Whether that is wanted is settled beforehand.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use shellvet_host::files::During;

use crate::editor::Editor;
use crate::log::{Attributes, Content, Log, Record, Step, interleave};
use crate::node::Node;
use crate::recorder::Recorder;
use crate::store::Store;
use crate::twins::Twins;

/// Takes back `logs`, each through the recorder with its index. `spared` paths are left alone.
pub fn revert(
    store: &Store,
    logs: &[Log],
    recorders: &mut [Recorder],
    spared: &BTreeSet<PathBuf>,
) -> io::Result<()> {
    let mut twins = Twins::default();
    // A folder's own path sorts just before those inside it.
    let holds_spared = |path: &Path| {
        spared.range(path.to_owned()..).next().is_some_and(|spared| spared.starts_with(path))
    };
    for (index, record) in interleave(logs).into_iter().rev() {
        if !record.paths().any(holds_spared) {
            let editor = Editor { disk: store.disk.clone(), recorder: &mut recorders[index] };
            let mut reverter =
                Reverter { store, log: &logs[index].name, editor, twins: &mut twins };
            let path = Path::new(&record.path);
            reverter.revert(record).during(format_args!("restore {}", store.shown(path)))?;
        }
    }
    Ok(())
}

struct Reverter<'a> {
    store: &'a Store,
    log: &'a str,
    editor: Editor<'a>,
    twins: &'a mut Twins,
}

impl Reverter<'_> {
    fn revert(&mut self, Record { path, step, .. }: &Record) -> io::Result<()> {
        let (path, disk) = (Path::new(path), &self.store.disk);
        match step {
            Step::Created { .. } => self.editor.clear(path),
            Step::Removed(node, content, attributes) => {
                self.bring_back(path, node, *content, attributes)
            }
            Step::Renamed { to, .. } if disk.node(to.as_ref())?.is_some() => {
                self.editor.clear(path)?;
                self.editor.rename(to.as_ref(), path, false)
            }
            Step::Exchanged { with, .. } => match (disk.node(path)?, disk.node(with.as_ref())?) {
                (Some(_), other) => self.editor.rename(path, with.as_ref(), other.is_some()),
                (None, Some(_)) => self.editor.rename(with.as_ref(), path, false),
                (None, None) => Ok(()),
            },
            Step::Written(node, content) => self.write_back(path, node, *content),
            Step::Changed(node, attributes) if self.is_there(path, node)? => {
                self.editor.restore(path, node, attributes.as_ref())
            }
            Step::Entered(node) => self.editor.restore_time(path, node),
            Step::Renamed { .. } | Step::Changed(..) | Step::Left(_) | Step::Void(_) => Ok(()),
        }
    }

    /// Whether `path` still has `node`, or a stand-in that is no link to some other file.
    fn is_there(&self, path: &Path, node: &Node) -> io::Result<bool> {
        Ok(self.store.disk.node(path)?.is_some_and(|now| {
            now.file_type() == node.file_type()
                && (now.id == node.id || now.is_folder() || now.links <= node.links.max(1))
        }))
    }

    /// `None` if the content wasn't kept, or has been pruned.
    fn kept(&self, content: Content) -> Option<PathBuf> {
        let path = self.store.kept_file(self.log, content.number()?);
        self.store.disk.node(&path).ok()?.map(|_| path)
    }

    fn bring_back(
        &mut self,
        path: &Path,
        node: &Node,
        content: Content,
        attributes: &Attributes,
    ) -> io::Result<()> {
        let kept = self.kept(content);
        if kept.is_none() && content != Content::Unneeded {
            return Ok(());
        }
        // Somebody may have made the folder again, and filled it.
        if !(node.is_folder() && self.is_there(path, node)?) {
            self.editor.clear(path)?;
            // A link leaves the log whole until all of it has been taken back.
            let same_file = match content {
                Content::Moved(_) => kept.clone(),
                _ if node.links > 1 && !node.is_folder() => self.twins.find(self.store, node.id),
                _ => None,
            };
            if same_file.is_some_and(|existing| self.editor.link(&existing, path).is_ok()) {
                return Ok(());
            }
            let file = kept
                .filter(|_| node.is_file())
                .map(|kept| self.store.disk.read(&kept))
                .transpose()?;
            self.editor.make(path, node, file.as_ref())?;
            if !node.is_folder() {
                self.twins.note_copy(self.store, node.id, path)?;
            }
        }
        self.editor.restore(path, node, Some(attributes).filter(|it| !it.is_empty()))
    }

    fn write_back(&mut self, path: &Path, node: &Node, content: Content) -> io::Result<()> {
        let Some(kept) = self.kept(content) else { return Ok(()) };
        let file = self.store.disk.read(&kept)?;
        if self.is_there(path, node)? {
            self.editor.overwrite(path, &file)?;
        } else {
            self.editor.clear(path)?;
            self.editor.make(path, node, Some(&file))?;
        }
        self.editor.restore(path, node, None)
    }
}
