//! Records an edit after the fact, for a program that changes files without a recorder.

use std::collections::HashSet;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use rustix::fs::OFlags;
use serde::{Deserialize, Serialize};

use crate::disk::Disk;
use crate::keeping;
use crate::log::{Content, Step};
use crate::node::Node;
use crate::recorder::Recorder;

/// How a file was before another program edited it.
#[derive(Serialize, Deserialize)]
pub struct Earlier {
    path: PathBuf,
    node: Option<Node>,
    /// The folders above it that were missing too, from the top.
    missing: Vec<PathBuf>,
}

impl Earlier {
    /// `path` is absolute, and has no symlink in it.
    pub fn at(path: &Path) -> io::Result<Self> {
        let disk = Disk::at("/")?;
        let node = |path: &Path| disk.node(path).ok().flatten();
        let above =
            path.ancestors().skip(1).take_while(|it| it.parent().is_some() && node(it).is_none());
        let mut missing: Vec<_> = above.map(Path::to_owned).collect();
        missing.reverse();
        Ok(Self { path: path.to_owned(), node: node(path), missing })
    }

    /// Whether the caller must keep a copy.
    pub fn has_content(&self) -> bool {
        self.node.as_ref().is_some_and(Node::is_file)
    }
}

/// Writes down the steps that lead from each earlier state, with its content, to the present one.
pub fn record(recorder: &mut Recorder, files: Vec<(Earlier, Option<File>)>) -> io::Result<()> {
    let (disk, mut made) = (recorder.store.disk.clone(), HashSet::new());
    let created = Step::Created { is_link: false };
    for (Earlier { path, node, missing }, content) in files {
        let present = |path: &Path| disk.node(path).ok().flatten();
        for folder in
            missing.iter().filter(|it| present(it).is_some() && made.insert(it.to_path_buf()))
        {
            recorder.append([(&**folder, created.clone())])?;
        }
        let now = present(&path);
        let steps = match (node, content) {
            (None, _) => now.iter().map(|_| created.clone()).collect(),
            (Some(before), Some(content)) if before.is_file() => {
                let (kept, number) = recorder.next_kept()?;
                keeping::copy(
                    &content,
                    &kept.open(number.to_string().as_ref(), OFlags::WRONLY | OFlags::CREATE)?,
                )?;
                let content = Content::Copied(number);
                match now {
                    Some(now) if now.id == before.id => vec![Step::Written(before, content)],
                    Some(_) => vec![Step::Removed(before, content, Vec::new()), created.clone()],
                    None => vec![Step::Removed(before, content, Vec::new())],
                }
            }
            _ => Vec::new(),
        };
        recorder.append(steps.into_iter().map(|step| (&*path, step)))?;
    }
    Ok(())
}
