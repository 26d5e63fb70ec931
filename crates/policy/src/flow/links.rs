//! Paths that lead through a symlink which the host has named.

use super::PathUse;
use super::state::resolve;
use crate::programs::Access;
use crate::{Span, text};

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

    /// Adds the use of `path` from each of `folders` to `uses`.
    pub fn place(
        self,
        access: Access,
        folders: &[String],
        path: &str,
        span: Span,
        uses: &mut Vec<PathUse>,
    ) {
        let mut typed = Vec::new();
        let place = |folder: &String| {
            let place = resolve(folder, path);
            // Removing or replacing a link leaves its target alone.
            let Some(real) = self.follow(folder, path, !access.changes()) else { return place };
            typed.push(place);
            real
        };
        uses.push(PathUse { access, places: folders.iter().map(place).collect(), span });
        // What the policy guards under the link's own name stays guarded.
        if !typed.is_empty() {
            let access = if access.changes() { Access::MaybeWrite } else { access };
            uses.push(PathUse { access, places: typed, span });
        }
    }
}
