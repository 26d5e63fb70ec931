//! Where a path leads: by its text, and through the symlinks that the host has named.

use super::act::PathUse;
use crate::paths::normalize;
use crate::programs::Access;
use crate::text::{self, ANY, HOST, NUMBER, ONE, STAR, Span, UNNAMED};

/// Links may lead to links, this many times.
const MAX_HOPS: usize = 8;

/// Each link and its target, in normal form.
#[derive(Clone, Copy)]
pub struct Links<'a>(pub &'a [(String, String)]);

impl Links<'_> {
    /// Where the kernel takes `path` from `folder`, if that is through a link. The last name of the
    /// path counts only with `follows_last`.
    pub fn follow(self, folder: &str, path: &str, follows_last: bool) -> Option<String> {
        if self.0.is_empty() {
            return None;
        }
        let start = if path.starts_with('/') || folder.is_empty() { "" } else { folder };
        let separator = if start.is_empty() { "" } else { "/" };
        let whole = [start, separator, path, if follows_last { "/" } else { "" }].concat();
        let hops = std::iter::successors(self.hop(&whole), |path| self.hop(path));
        hops.take(MAX_HOPS).last().map(|path| resolve("", &path))
    }

    /// `path` with its start, up to the first link that a slash follows, replaced by the target.
    fn hop(self, path: &str) -> Option<String> {
        let mut rest = path.strip_prefix('/')?;
        let mut reached = String::new();
        while let Some((name, after)) = rest.split_once('/') {
            match name {
                "" | "." => {}
                ".." => reached.truncate(reached.rfind('/').unwrap_or(0)),
                _ if !text::is_known(name) => return None,
                _ => reached.extend(["/", name]),
            }
            if let Some((_, target)) = self.0.iter().find(|(link, _)| *link == reached) {
                return Some(format!("{target}/{after}"));
            }
            rest = after;
        }
        None
    }

    /// The use of `path` from each of `folders`, and its use under the link's own name if it has one.
    pub fn place(self, access: Access, folders: &[String], path: &str, span: Span) -> Vec<PathUse> {
        let mut typed = Vec::new();
        let place = |folder: &String| {
            let place = resolve(folder, path);
            // Removing or replacing a link leaves its target alone.
            let Some(real) = self.follow(folder, path, !access.changes()) else { return place };
            typed.push(place);
            real
        };
        let mut uses = vec![PathUse { access, places: folders.iter().map(place).collect(), span }];
        // What the policy guards under the link's own name stays guarded.
        let access = if access.changes() { Access::MaybeWrite } else { access };
        uses.extend((!typed.is_empty()).then_some(PathUse { access, places: typed, span }));
        uses
    }
}

/// `path` from `folder`, in normal form. It starts with a hole if it may be anywhere.
pub fn resolve(folder: &str, path: &str) -> String {
    let start = if folder.is_empty() { path } else { folder };
    let normal = normalize(folder, path);
    if text::is_known(folder) && text::is_known(path) {
        return normal;
    }
    // A hole may stand for any number of folders, so `..` after one may lead anywhere.
    let is_deep = |part: &&str| {
        part.contains(|c| text::is_hole(c) && !matches!(c, STAR | ONE | NUMBER | UNNAMED))
    };
    let mut from_hole = folder.split('/').chain(path.split('/')).skip_while(|part| !is_deep(part));
    let glob_climbs = path.split('/').any(|part| {
        part.starts_with('.')
            && !text::is_known(part)
            && !part.contains(HOST)
            && text::could_be(part, "..")
            && !path.ends_with(part)
    });
    if from_hole.any(|part| part == "..") || glob_climbs {
        format!("{ANY}/{}", path.rsplit("../").next().unwrap_or_default())
    } else if start.starts_with('/') {
        normal
    } else {
        normal.get(1..).unwrap_or_default().to_owned()
    }
}
