//! Changes to files: in a preview, in a result, and in the history.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum FileKind {
    File,
    Directory,
    Symlink,
    Other,
}

impl FileKind {
    pub fn of(metadata: &std::fs::Metadata) -> Self {
        match metadata.file_type() {
            kind if kind.is_file() => Self::File,
            kind if kind.is_dir() => Self::Directory,
            kind if kind.is_symlink() => Self::Symlink,
            _ => Self::Other,
        }
    }
}

/// What a call would change. The content stays in the runner.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Preview {
    /// For `apply` and `discard`.
    pub id: String,
    pub changes: Vec<Change>,
    /// Why `apply` would refuse it: it changes a protected name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refusal: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Change {
    pub kind: ChangeKind,
    /// From the workspace, or absolute if it is outside.
    pub path: String,
    pub file_kind: FileKind,
    /// The old path of a renamed file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    /// Permission bits in octal, such as `644`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub old_mode: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub new_mode: Option<String>,
    /// The hunks of a unified diff, without a file header.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
    /// In place of a diff: for a link, or a binary or huge change.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
    /// Where thousands of changes are summarised: how many in this folder it stands for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub count: Option<u64>,
}

impl Change {
    pub fn new(kind: ChangeKind, path: String, file_kind: FileKind) -> Self {
        let (from, old_mode, new_mode, diff, summary, count) = Default::default();
        Self { kind, path, file_kind, from, old_mode, new_mode, diff, summary, count }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum ChangeKind {
    Created,
    Changed,
    Deleted,
    Renamed,
    /// Only its permissions changed.
    Mode,
}

/// How many paths were changed in each way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ChangeCounts {
    pub created: u64,
    /// In content, mode or times.
    pub changed: u64,
    pub deleted: u64,
    pub renamed: u64,
}

impl ChangeCounts {
    pub fn of(kinds: impl Iterator<Item = ChangeKind>) -> Self {
        let mut counts = Self::default();
        for kind in kinds {
            *match kind {
                ChangeKind::Created => &mut counts.created,
                ChangeKind::Changed | ChangeKind::Mode => &mut counts.changed,
                ChangeKind::Deleted => &mut counts.deleted,
                ChangeKind::Renamed => &mut counts.renamed,
            } += 1;
        }
        counts
    }

    pub fn total(self) -> u64 {
        self.created + self.changed + self.deleted + self.renamed
    }
}

impl std::fmt::Display for ChangeCounts {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { created, changed, deleted, renamed } = *self;
        let all = [
            (created, "created"),
            (changed, "changed"),
            (deleted, "deleted"),
            (renamed, "renamed"),
        ];
        let parts =
            all.iter().filter(|(count, _)| *count > 0).map(|(count, how)| format!("{count} {how}"));
        f.pad(&parts.collect::<Vec<_>>().join(", "))
    }
}

/// A call that changed files.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Checkpoint {
    pub id: String,
    /// When the call ended, in milliseconds since 1970.
    pub time: u64,
    /// The command, or a file tool and its path. Secrets are redacted.
    pub command: String,
    pub counts: ChangeCounts,
    /// Files that an undo can't bring back: too large to keep, or dropped to make room.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unkept: Vec<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub undone: bool,
}

/// What a checkpoint changed, with diffs.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Diff {
    pub checkpoint: Checkpoint,
    pub changes: Vec<Change>,
}

/// What `apply`, `undo` or `redo` did.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Changed {
    /// From the workspace, or absolute if they are outside.
    pub paths: Vec<String>,
    /// `apply`: the checkpoint that takes it back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checkpoint: Option<String>,
    /// `undo`, `redo`: the checkpoints that it covered, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub checkpoints: Vec<Checkpoint>,
    /// `undo`, `redo`: files whose old content is not in the history, so they didn't come back.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unkept: Vec<String>,
}
