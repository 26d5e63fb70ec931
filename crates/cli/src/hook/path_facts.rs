//! Looks at what the paths of a call lead to. Without a sandbox, nothing else does.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use shellvet_host::paths::trace;
use shellvet_policy::{
    Call, Context, Decision, NamedPath, Part, Policy, Source, Span, Usage, Verdict,
};

use super::event::{read, write};

/// A hook must be quick, so a larger folder is left to the host.
const MAX_ENTRIES: usize = 1000;

#[derive(Default)]
pub struct PathFacts {
    /// The symlinks on the way, and where they end.
    pub links: BTreeMap<String, String>,
    /// What the call does at the far end of a symlink, under names that it doesn't mention.
    pub behind_links: Vec<Call>,
    /// The words that may reach outside the workspace, or something hidden.
    pub doubts: Vec<Span>,
}

struct Search<'s> {
    policy: &'s Policy,
    context: &'s Context,
    workspace: &'s Path,
    entries_left: usize,
    found: PathFacts,
}

impl PathFacts {
    pub fn of(policy: &Policy, call: &Call, context: &Context, decision: &Decision) -> Self {
        let workspace = Path::new(context.workspace.as_deref().unwrap_or("/"));
        let cwd = context.cwd.as_deref().map_or(workspace, Path::new);
        let mut search = Search {
            policy,
            context,
            workspace,
            entries_left: MAX_ENTRIES,
            found: Self::default(),
        };
        let text = call.command.as_deref().or(call.path.as_deref()).unwrap_or_default();
        let paths = policy.named_paths(call, context);
        // Many programs read the current folder without naming it.
        if paths.is_none() || (call.command.is_some() && !cwd.starts_with(workspace)) {
            search.found.doubts.push([0, text.len()]);
        }
        for path in paths.iter().flatten() {
            let typed = text.get(path.span[0]..path.span[1]).unwrap_or_default();
            if !search.is_plain(path) || climbs_back(typed) {
                search.found.doubts.push(path.span);
            }
        }
        // The policy reads `link/../a` as `a`, until it is told of the link.
        let words = decision.commands.iter().flat_map(|command| command.argv.iter().flatten());
        for word in words.chain(&call.path).filter(|word| climbs_back(word)) {
            search.follow(&cwd.join(word));
        }
        search.found
    }
}

/// Whether a `..` comes after a name, which may be a symlink.
fn climbs_back(path: &str) -> bool {
    path.split('/')
        .skip_while(|name| matches!(*name, "" | "." | ".."))
        .skip(1)
        .any(|name| name.contains(".."))
}

impl Search<'_> {
    /// Whether all that `named` reaches is in the workspace, and open to be read.
    fn is_plain(&mut self, named: &NamedPath) -> bool {
        let (mut paths, mut usage) = (vec![PathBuf::from("/")], named.usage);
        let mut is_plain = true;
        for part in named.parts() {
            match part {
                Part::Name(name) => paths.iter_mut().for_each(|path| path.push(name)),
                Part::Glob(glob) => {
                    let mut matched = Vec::new();
                    for folder in &paths {
                        is_plain &= self.follow(folder).starts_with(self.workspace);
                        let Some(entries) = self.entries(folder) else { return false };
                        matched.extend(entries.iter().map(fs::DirEntry::path).filter(|path| {
                            glob.matches(&path.file_name().unwrap_or_default().to_string_lossy())
                        }));
                    }
                    paths = matched;
                }
                Part::Below if matches!(usage, Usage::Looks) => break,
                Part::Below if matches!(usage, Usage::Reads | Usage::Searches) => {
                    usage = Usage::Searches;
                    break;
                }
                Part::Below | Part::Unknown => return false,
            }
        }
        for path in paths {
            is_plain &= self.is_plain_path(&path, usage);
        }
        is_plain
    }

    fn is_plain_path(&mut self, path: &Path, usage: Usage) -> bool {
        if matches!(path.to_str(), Some("/dev/null" | "/dev/stdin" | "/dev/stdout" | "/dev/stderr"))
        {
            return true;
        }
        let end = self.follow(path);
        let Some(name) = end.to_str() else { return false };
        if end != path {
            match usage {
                Usage::Reads | Usage::Searches => self.found.behind_links.push(read(name)),
                Usage::Writes => self.found.behind_links.push(write(name, None)),
                Usage::Looks | Usage::Removes => {}
            }
        }
        end.starts_with(self.workspace)
            && match usage {
                Usage::Searches => self.is_open_below(&end),
                Usage::Reads => self.is_open(&end),
                Usage::Looks | Usage::Writes | Usage::Removes => true,
            }
    }

    /// Where `path` ends.
    fn follow(&mut self, path: &Path) -> PathBuf {
        let traced = trace(path);
        // What these lead to depends on which process asks.
        if path.starts_with("/dev") && !path.starts_with("/dev/shm") || path.starts_with("/proc") {
            return path.to_owned();
        }
        for (link, _) in traced.links {
            if let (Some(name), Some(end)) = (link.to_str(), trace(&link).end.to_str()) {
                self.found.links.insert(name.to_owned(), end.to_owned());
            }
        }
        traced.end
    }

    fn is_open(&self, file: &Path) -> bool {
        let decision =
            file.to_str().and_then(|file| self.policy.check(&read(file), self.context).ok());
        decision.is_some_and(|decision| {
            decision
                .findings
                .iter()
                .all(|it| it.source == Source::Mode || it.verdict == Verdict::Allow)
        })
    }

    fn is_open_below(&mut self, top: &Path) -> bool {
        let (mut folders, mut files) = (vec![top.to_owned()], vec![top.to_owned()]);
        while let Some(folder) = folders.pop() {
            let Some(entries) = self.entries(&folder) else { return false };
            for entry in entries.iter().filter(|entry| entry.file_name() != ".git") {
                match entry.file_type() {
                    Ok(kind) if kind.is_dir() => folders.push(entry.path()),
                    // Some searches follow a link, and some don't.
                    Ok(kind) if kind.is_symlink() => match trace(&entry.path()).end {
                        end if end.starts_with(top) => {}
                        end if end.starts_with(self.workspace) && !end.is_dir() => files.push(end),
                        _ => return false,
                    },
                    _ => files.push(entry.path()),
                }
            }
        }
        files.iter().all(|file| self.is_open(file))
    }

    /// `None` once there are too many to look at.
    fn entries(&mut self, folder: &Path) -> Option<Vec<fs::DirEntry>> {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        let entries: Vec<_> = entries.take(self.entries_left + 1).collect();
        self.entries_left = self.entries_left.checked_sub(entries.len())?;
        Some(entries)
    }
}
