//! The names that shellvet guards by default. They are listed in `guarded.toml`.
//!
//! Give a path from the workspace where it is inside, so that the folders above don't count.

use fast_glob::glob_match;

include!(concat!(env!("OUT_DIR"), "/guarded.rs"));

/// Folders that hold other people's whole projects. Nothing there is the user's.
pub const PACKAGE_FOLDERS: &[&str] = &["node_modules", "site-packages", "dist-packages", "vendor"];

/// Folders that a build fills, and can fill again.
const BUILD_FOLDERS: &[&str] =
    &[".venv", "venv", ".tox", "__pycache__", "target", "build", "dist", ".next"];

const TEMPLATE_ENDINGS: &[&str] =
    &[".example", ".sample", ".template", ".tmpl", ".dist", ".defaults"];

static GIT_HOOK: Guarded =
    Guarded { kind: Kind::GitHook, hide: None, reason: "git runs it later, outside any sandbox" };
static GIT_CONFIG: Guarded =
    Guarded { kind: Kind::GitConfig, hide: None, reason: "it can make git run a program" };

/// What the names of one entry of the list have in common.
#[derive(Debug, PartialEq, Eq)]
pub struct Guarded {
    /// What a change would be.
    pub kind: Kind,
    /// What a command may read. `None` for all of it.
    pub hide: Option<Hide>,
    /// Completes "It is guarded because".
    pub reason: &'static str,
}

/// Why a name is guarded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A secret of the project's.
    Secret,
    /// A login of the user's or the machine's.
    Credential,
    /// A shell or the machine runs it when it starts.
    StartUp,
    /// Git runs it.
    GitHook,
    /// It can tell git to run a program.
    GitConfig,
    /// An editor, an agent or another tool runs what it names.
    ToolSettings,
    /// shellvet's own policy.
    Policy,
}

/// What a command gets when it reads a file that holds secrets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hide {
    /// A one-line comment.
    Comment,
    /// An error.
    Nothing,
    /// An error if the file holds a private key, else all of it.
    PrivateKey,
    /// The file without its tokens and passwords.
    Logins,
}

/// A guarded name within a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Match {
    /// What is known of the name.
    pub guarded: &'static Guarded,
    /// The name is a folder's, and covers all that is in it.
    pub is_folder: bool,
    /// How many bytes of the path follow the name.
    pub bytes_after: usize,
}

impl Match {
    /// The start of `path` up to the guarded name. `path` ends as the one that was matched does.
    pub fn start_of(self, path: &str) -> &str {
        path.get(..path.len().saturating_sub(self.bytes_after)).unwrap_or(path)
    }
}

/// Why `path` may not be changed.
pub fn protected(path: &str) -> Option<Match> {
    // A build copies secrets into its output, and must be able to do so again.
    find(path).filter(|found| found.guarded.kind != Kind::Secret || !is_generated(path))
}

/// Why the file `path` may not be read as it is.
pub fn hidden(path: &str) -> Option<&'static Guarded> {
    find(path).map(|found| found.guarded).filter(|guarded| guarded.hide.is_some())
}

/// What is guarded directly in the folder `path` because of that folder's name, as in `.vscode`.
pub fn guarded_inside(path: &str) -> Option<&'static Guarded> {
    let (above, name) = path.rsplit_once('/').unwrap_or(("", path));
    let inner = named(name).find(|(_, rest, ..)| !rest.is_empty());
    inner.filter(|_| !above.split('/').any(is_package_folder)).map(|&(.., guarded)| guarded)
}

/// Each name that is guarded at any depth, with any name that must follow it. Either may hold a `*`.
pub(crate) fn all() -> impl Iterator<Item = (&'static str, &'static str, &'static Guarded)> {
    let literal = PATTERNS.iter().map(|&(first, second, _, guarded)| (first, second, guarded));
    literal.chain(WILDCARDS.iter().map(|&(glob, .., guarded)| (glob, "", guarded)))
}

/// Whether `path` lies inside a package or a build folder.
pub fn is_generated(path: &str) -> bool {
    let is_such = |folder| is_package_folder(folder) || BUILD_FOLDERS.contains(&folder);
    !path.starts_with('/') && path.rsplit('/').skip(1).any(is_such)
}

/// Whether the name of the folder `path`, or of one above it, changes what is guarded below.
pub fn changes_what_is_guarded(path: &str) -> bool {
    path.split('/').any(|name| {
        name == ".git"
            || is_package_folder(name)
            || BUILD_FOLDERS.contains(&name)
            || named(name).any(|&(_, rest, is_folder, _)| is_folder || !rest.is_empty())
    })
}

fn is_package_folder(name: &str) -> bool {
    PACKAGE_FOLDERS.contains(&name)
}

/// The patterns that start with the literal `name`.
fn named(name: &str) -> impl Iterator<Item = &'static Pattern> {
    let first = PATTERNS.partition_point(|(start, ..)| *start < name);
    PATTERNS.iter().skip(first).take_while(move |(start, ..)| *start == name)
}

/// Its first name, a glob for the name after that if there is one, and whether it is a folder.
type Pattern = (&'static str, &'static str, bool, &'static Guarded);

fn find(path: &str) -> Option<Match> {
    if let Some(found) = in_git_folder(path) {
        return Some(found);
    }
    let mut rest = path;
    loop {
        let (name, after) = split_first(rest);
        let literal = named(name).find_map(|&(_, second, is_folder, guarded)| {
            let (next, after_next) = split_first(after.get(1..).unwrap_or_default());
            let after = match second {
                "" => after,
                _ if !next.is_empty() && glob_match(second, next) => after_next,
                _ => return None,
            };
            let bytes_after = after.len();
            (is_folder || after.is_empty()).then_some(Match { guarded, is_folder, bytes_after })
        });
        if literal.is_some() {
            return literal;
        } else if after.is_empty() {
            return by_wildcard(name).filter(|_| !path.ends_with("certifi/cacert.pem"));
        } else if is_package_folder(name) && !path.starts_with('/') {
            return None;
        }
        rest = after.get(1..)?;
    }
}

/// The first name of `path`, and all from the slash after it.
fn split_first(path: &str) -> (&str, &str) {
    path.split_at(path.bytes().position(|byte| byte == b'/').unwrap_or(path.len()))
}

fn by_wildcard(name: &str) -> Option<Match> {
    // An empty text points at no memory, and glibc's `memcmp` is very slow with such a pointer.
    let fits = |(_, start, end, _): &&(_, &str, &str, _)| {
        (start.is_empty() || name.starts_with(start)) && (end.is_empty() || name.ends_with(end))
    };
    let &(.., guarded) = WILDCARDS.iter().find(fits)?;
    let is_template = TEMPLATE_ENDINGS.iter().any(|end| name.ends_with(end));
    (!is_template).then_some(Match { guarded, is_folder: false, bytes_after: 0 })
}

fn in_git_folder(path: &str) -> Option<Match> {
    let depth = path.rsplit('/').position(|part| part == ".git")?;
    let inside = || path.rsplit('/').take(depth);
    let name = inside().next()?;
    // A branch may be called `hooks` or `config`.
    if matches!(inside().last()?, "refs" | "logs") {
        None
    } else if let Some(below) = inside().position(|part| part == "hooks") {
        let bytes_after = inside().take(below).map(|part| part.len() + 1).sum();
        let found = Match { guarded: &GIT_HOOK, is_folder: true, bytes_after };
        (!name.ends_with(".sample")).then_some(found)
    } else {
        // `commondir` says in which folder the settings and hooks are.
        let found = Match { guarded: &GIT_CONFIG, is_folder: false, bytes_after: 0 };
        matches!(name, "config" | "config.worktree" | "commondir").then_some(found)
    }
}
