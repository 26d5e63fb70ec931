//! Files with a secret's name that commands made themselves. They hold nothing that a command
//! doesn't know, until somebody else edits them.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use shellvet_history::{FileId, Node};
use shellvet_host::files::replace;

/// A file that has stayed the same for this long is complete, even if its command runs on.
const SETTLING: Duration = Duration::from_secs(1);

#[derive(Clone)]
enum Making {
    /// As it was last seen, and since when.
    Going(Option<(Node, Instant)>),
    Done(Node),
}

#[derive(Clone)]
pub struct OwnSecrets {
    files: HashMap<FileId, Making>,
    /// Those in build folders, which later sessions need too.
    lasting: Vec<Node>,
    store: PathBuf,
}

impl OwnSecrets {
    pub fn load(folder: &Path) -> Self {
        let store = folder.join("own-secrets-1");
        let lasting: Vec<Node> = fs::read(&store)
            .ok()
            .and_then(|bytes| postcard::from_bytes(&bytes).ok())
            .unwrap_or_default();
        let files = lasting.iter().map(|node| (node.id, Making::Done(node.clone()))).collect();
        Self { files, lasting, store }
    }

    pub fn note_made(&mut self, id: FileId) {
        self.files.insert(id, Making::Going(None));
    }

    /// The id of the file at `path`, if it is a command's own. With `is_idle`, no command runs.
    pub fn claim(&mut self, path: &Path, is_idle: bool) -> Option<Node> {
        let now = (!self.files.is_empty())
            .then(|| Node::at(rustix::fs::CWD, path.as_os_str()))?
            .ok()??;
        let making = self.files.get_mut(&now.id)?;
        match making {
            Making::Done(then) => then.is_same_version(&now).then_some(())?,
            _ if is_idle => *making = Making::Done(now.clone()),
            Making::Going(Some((then, since))) if then.is_same_version(&now) => {
                if since.elapsed() > SETTLING {
                    *making = Making::Done(now.clone());
                }
            }
            Making::Going(_) => *making = Making::Going(Some((now.clone(), Instant::now()))),
        }
        Some(now)
    }

    /// Call it while no command runs, with those that are in build folders.
    pub fn keep(&mut self, lasting: Vec<Node>) {
        self.files.retain(|_, making| matches!(making, Making::Done(_)));
        let is_same = |(a, b): (&Node, &Node)| a.id == b.id && a.is_same_version(b);
        if lasting.len() != self.lasting.len() || !lasting.iter().zip(&self.lasting).all(is_same) {
            // Without it, the files are only hidden from the next session.
            let _ = postcard::to_stdvec(&lasting).map(|bytes| replace(&self.store, &bytes));
            self.lasting = lasting;
        }
    }
}
