//! What the runner and its processes inside the sandbox tell each other.

use std::ffi::OsString;

use serde::{Deserialize, Serialize};
use shellvet_policy::Mode;
use shellvet_policy::config::{FilesystemConfig, ResourceLimits};

use crate::protocol::{Encoding, Violation};

/// For a command, the files that the runner provides. For the keeper, the runner's work folder.
pub const RUN_FOLDER: &str = "/run/shellvet";
/// The workspace's private package caches.
pub const CACHE_FOLDER: &str = "/var/cache/shellvet";
/// Nothing listens here: a command's own supervisor answers its connections to this port.
pub const PROXY_PORT: u16 = 31280;
/// The name in [`RUN_FOLDER`] of the socket that leads to the SSH agent.
pub const AGENT_SOCKET: &str = "ssh-agent";
/// The name in the work folder of the lock that orders all supervisors' changes to names.
pub const LOCK_FILE: &str = "names.lock";
/// The name in the work folder of the folder that holds the layers of previews.
pub const LAYERS: &str = "previews";

/// What holds for a whole session.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rules {
    pub workspace: String,
    pub home: String,
    pub scratchpad: String,
    /// What a write grant makes writable.
    pub writable: Vec<Root>,
    /// What the session's root holds besides /dev and /proc, in the order of making.
    pub root: Vec<(OsString, Entry)>,
    pub filesystem: FilesystemConfig,
    pub limits: ResourceLimits,
    /// The ports of the host's loopback that the policy names; `None` for all of them.
    pub host_ports: Vec<Option<u16>>,
    pub exposed_ports: Vec<u16>,
    pub git: Option<String>,
    /// The name in the work folder of this workspace's ledger of git objects.
    pub ledger: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Entry {
    /// A file or folder of the host's, by a path without symlinks.
    Host {
        source: OsString,
        writable: bool,
    },
    /// An empty mount that stands in for a hidden folder.
    Blank,
    Folder,
    Link(OsString),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Root {
    pub path: String,
    pub is_git_folder: bool,
}

#[derive(Serialize, Deserialize)]
pub enum ToKeeper {
    /// Comes with the channel of a new supervisor.
    Spawn { own_network: bool },
    /// Comes with a channel on which to send an IPv4 and an IPv6 socket of the session's network.
    Sockets,
}

/// How one command sees the files. A supervisor's first message, and any after [`Start`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct View {
    pub masks: Vec<Mask>,
    /// Protected whatever their names, with everything below them.
    pub pinned: Vec<String>,
    /// The files that are protected by name, so that their other hard links can be too.
    pub protected: Vec<OsString>,
    /// Names and contents for [`RUN_FOLDER`].
    pub files: Vec<(String, Vec<u8>)>,
    pub ssh_agent: bool,
    /// For a preview: the folder, within the work folder, that takes the changes.
    pub overlay: Option<String>,
}

/// A hidden path, and what is mounted over it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mask {
    pub path: OsString,
    pub cover: Cover,
    /// Rather than a socket, or a folder that the runner can't look into.
    pub is_secret: bool,
    /// A file that is replaced loses its mask, so a view must change when one is.
    pub stamp: crate::files::Stamp,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Cover {
    LockedFolder,
    LockedFile,
    /// A comment that says the file is hidden. Programs that load `.env` crash on an error.
    Notice,
    /// The notice, with the size and mode that git's index has for the file.
    Tracked {
        size: u64,
        executable: bool,
    },
    /// A folder that can't be listed, with such a notice for each file that git's index has there.
    TrackedFolder(Vec<(OsString, Cover)>),
}

/// The one thing that a supervisor runs. Comes with its three standard streams.
#[derive(Serialize, Deserialize)]
pub struct Start {
    pub write: bool,
    pub mode: Mode,
    pub cwd: String,
    pub env: Vec<(OsString, OsString)>,
    pub task: Task,
}

#[derive(Serialize, Deserialize)]
pub enum Task {
    Shell(String),
    /// Prints its text to standard output, and its `FileResult` or error to standard error.
    File {
        path: String,
        tool: FileTool,
    },
}

#[derive(Serialize, Deserialize)]
pub enum FileTool {
    Read {
        offset: u64,
        length: u64,
        encoding: Encoding,
    },
    /// Its content is its standard input.
    Write,
    Edit {
        search: String,
        replace: String,
        all: bool,
    },
    List,
}

/// From a supervisor. To stop its command, the runner closes its own direction of the channel.
#[derive(Debug, Serialize, Deserialize)]
pub enum Report {
    /// Comes with a pidfd of the supervisor, and the scratchpad if there is one.
    Ready,
    /// The sandbox can't be built, and nothing ran.
    Failed(String),
    Violation(Violation),
    /// Comes with a connection that the command made to the proxy, or to a port of the host.
    Connection {
        host_port: Option<u16>,
    },
    /// Comes with the listener of [`AGENT_SOCKET`].
    Agent,
    /// The command made the Unix socket with this inode number, so it is not the host's.
    Bound(u64),
    /// The command has bound a port that the policy exposes.
    Listening(u16),
    /// No process of the command is left.
    Exited {
        code: i32,
        over_limit: bool,
    },
}
