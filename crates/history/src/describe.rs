//! Differences as a person or a model reads them.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::time::{Duration, Instant};

use shellvet_host::protocol::{Change, ChangeKind, FileKind};
use similar::TextDiff;

use crate::net::Difference;
use crate::node::Node;

const MAX_TEXT_BYTES: u64 = 8 << 20;
const MAX_DIFF_BYTES: usize = 256 << 10;
const MAX_ALL_DIFFS_BYTES: usize = 4 << 20;
/// After this, diffs are still right but no longer the shortest.
const DIFF_TIME: Duration = Duration::from_secs(1);
/// A longer list is summarised by folder.
const MAX_LISTED: usize = 1000;
const MAX_SUMMARISED: usize = 100;
/// Fewer changes in one folder are always named.
const MIN_GROUP: usize = 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Before,
    After,
}

/// Each difference with its diff. `content` opens one side, or says why it can't be shown.
pub fn describe(
    differences: &[Difference],
    shown: impl Fn(&Path) -> String,
    content: impl Fn(&Difference, Side) -> Result<File, &'static str>,
) -> Vec<Change> {
    let (mut room, deadline) = (MAX_ALL_DIFFS_BYTES, Instant::now() + DIFF_TIME);
    let with_diff = |difference: &Difference| {
        let mode = |node: &Option<Node>| {
            let node = node.as_ref().filter(|node| node.target.is_none())?;
            Some(format!("{:03o}", node.permissions()))
        };
        let (diff, summary) = match difference.kind {
            ChangeKind::Mode => (None, None),
            ChangeKind::Renamed if difference.content.is_none() => (None, None),
            _ => compare(difference, |side| content(difference, side), &mut room, deadline),
        };
        let (old_mode, new_mode) = (mode(&difference.before), mode(&difference.after));
        Change { old_mode, new_mode, diff, summary, ..named(difference, &shown) }
    };
    differences.iter().map(with_diff).collect()
}

/// The differences without their diffs, and by folder where there are too many to read.
pub fn list(differences: &[Difference], shown: impl Fn(&Path) -> String) -> Vec<Change> {
    let all: Vec<_> = differences.iter().map(|difference| named(difference, &shown)).collect();
    if all.len() <= MAX_LISTED {
        return all;
    }
    let mut summary = by_folder(&all, 1);
    for depth in 2..=4 {
        let finer = by_folder(&all, depth);
        if finer.len() <= MAX_SUMMARISED {
            summary = finer;
        }
    }
    if summary.len() > MAX_SUMMARISED {
        let rest = summary.split_off(MAX_SUMMARISED);
        summary.push(group(".", &rest.iter().collect::<Vec<_>>()));
    }
    summary
}

fn named(difference: &Difference, shown: impl Fn(&Path) -> String) -> Change {
    let node = difference.after.as_ref().or(difference.before.as_ref());
    let file_kind = node.map_or(FileKind::Other, Node::kind);
    let from = difference.from.as_deref().map(&shown);
    Change { from, ..Change::new(difference.kind, shown(&difference.path), file_kind) }
}

fn by_folder(changes: &[Change], depth: usize) -> Vec<Change> {
    let mut folders = BTreeMap::<_, Vec<_>>::new();
    for change in changes {
        let ends = change.path.match_indices('/').map(|(at, _)| at).filter(|&at| at > 0);
        let is_folder = change.file_kind == FileKind::Directory;
        let end = ends.chain(is_folder.then_some(change.path.len())).take(depth).last();
        folders.entry(&change.path[..end.unwrap_or(0)]).or_default().push(change);
    }
    let shorten = |(folder, inside): (&str, Vec<&Change>)| match folder.is_empty()
        || inside.len() < MIN_GROUP
    {
        true => inside.into_iter().cloned().collect(),
        false => vec![group(folder, &inside)],
    };
    folders.into_iter().rev().flat_map(shorten).collect()
}

fn group(folder: &str, inside: &[&Change]) -> Change {
    let first = inside.first().map(|change| change.kind);
    let kind = first.filter(|kind| inside.iter().all(|change| change.kind == *kind));
    let count = Some(inside.iter().map(|change| change.count.unwrap_or(1)).sum());
    let kind = kind.unwrap_or(ChangeKind::Changed);
    Change { count, ..Change::new(kind, folder.to_owned(), FileKind::Directory) }
}

/// A diff, a summary, or both where a file takes the place of something else.
fn compare(
    Difference { before, after, .. }: &Difference,
    content: impl Fn(Side) -> Result<File, &'static str>,
    room: &mut usize,
    deadline: Instant,
) -> (Option<String>, Option<String>) {
    let nodes = || before.iter().chain(after);
    let sides = || nodes().map(label).collect::<Vec<_>>().join(" → ");
    let instead = |why: &str| (None, Some(format!("{why}: {}", sides())));
    let is_plain = nodes().all(Node::is_file) || nodes().all(Node::is_folder);
    let summary = (!is_plain).then(sides);
    if !nodes().any(Node::is_file) {
        return (None, summary);
    } else if *room == 0 || nodes().any(|node| node.size > MAX_TEXT_BYTES) {
        return instead("too large to show");
    }
    let text = |node: &Option<Node>, side| {
        let mut text = String::new();
        if node.as_ref().is_some_and(Node::is_file) {
            content(side)?.take(MAX_TEXT_BYTES).read_to_string(&mut text).or(Err("binary"))?;
        }
        if text.contains('\0') { Err("binary") } else { Ok(text) }
    };
    let (old, new) = match (text(before, Side::Before), text(after, Side::After)) {
        (Ok(old), Ok(new)) => (old, new),
        (Err(why), _) | (_, Err(why)) => return instead(why),
    };
    let diff = TextDiff::configure().deadline(deadline).diff_lines(&old, &new);
    let diff = diff.unified_diff().to_string();
    *room = room.saturating_sub(diff.len().min(MAX_DIFF_BYTES));
    match diff.len() {
        0 if nodes().count() == 2 => (None, summary.or(Some("the same content".to_owned()))),
        0 => (None, summary),
        1..=MAX_DIFF_BYTES => (Some(diff), summary),
        _ => instead("too large to show"),
    }
}

fn label(node: &Node) -> String {
    match (node.kind(), &node.target) {
        (_, Some(target)) => format!("a link to {}", target.display()),
        (FileKind::File, _) => format!("{} bytes", node.size),
        (FileKind::Directory, _) => "a folder".to_owned(),
        _ => "a pipe or socket".to_owned(),
    }
}
