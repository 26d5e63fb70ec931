//! What the runner and its processes inside the sandbox tell each other.

use std::ffi::OsString;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use shellvet_history::{FileId, Origin};
use shellvet_host::files::Stamp;
use shellvet_host::protocol::{Encoding, Recorded, TerminalSize, Violation};
use shellvet_policy::Mode;
use shellvet_policy::config::ResourceLimits;

use crate::guard::{Bounds, Pins, Provenance};
use crate::session_folder::OwnFolders;

/// For a command, the files that the runner provides. For the keeper, the layers of previews.
pub const RUN_FOLDER: &str = "/run/shellvet";
/// The workspace's private package caches.
pub const CACHE_FOLDER: &str = "/var/cache/shellvet";
/// It is first on `PATH`, and holds small scripts that stand before real programs.
pub const WRAPPER_FOLDER: &str = "/run/shellvet-bin";
/// The descriptor under which a command gets its side file.
pub const SIDE_FILE: i32 = 250;
/// Nothing listens here: a command's own supervisor answers its connections to this port.
pub const PROXY_PORT: u16 = 31280;
/// The name in [`RUN_FOLDER`] of the socket that leads to the SSH agent.
pub const AGENT_SOCKET: &str = "ssh-agent";
/// The name in [`RUN_FOLDER`] of the user's git settings, as far as they are carried in.
pub const GIT_SETTINGS: &str = "gitconfig";
pub const KEEPER_ARGUMENT: &str = "--internal-keeper";
pub const LANDLOCK_KEEPER_ARGUMENT: &str = "--internal-landlock-keeper";
pub const TRIAL_ARGUMENT: &str = "--internal-trial";
pub const UNCONFINED_ARGUMENT: &str = "--internal-unconfined";

/// What holds for a whole session. It is the keeper's first message, and may come with a folder
/// to copy into the scratchpad.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Terms {
    pub bounds: Bounds,
    pub scratchpad: String,
    pub folders: OwnFolders,
    /// With Landlock: how the path of a tool's settings ends, and the copy that stands in for it.
    pub carried: Vec<(String, String)>,
    /// What the session's root holds besides /dev and /proc, in the order of making.
    pub root: Vec<(OsString, Mount)>,
    pub limits: ResourceLimits,
    /// The ports of the host's loopback that the policy names; `None` for all of them.
    pub host_ports: Vec<Option<u16>>,
    pub exposed_ports: Vec<u16>,
    /// The files of the sockets that the policy names.
    pub host_sockets: Vec<FileId>,
    /// On the host.
    pub state_folder: OsString,
    pub history: shellvet_history::Settings,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Mount {
    /// A file or folder of the host's, by a path without symlinks.
    Host {
        source: OsString,
        writable: bool,
    },
    /// One of the host's.
    Device,
    /// A read-only file with this content.
    File(String),
    /// An empty mount that stands in for a hidden folder.
    Blank,
    Folder,
    Link(OsString),
    Script(String),
}

#[derive(PartialEq, Eq, Serialize, Deserialize)]
pub enum ToKeeper {
    /// Comes with the channel of a new supervisor.
    Spawn { sharing: Sharing, has_terminal: bool },
    /// Comes with a channel on which to send an IPv4 and an IPv6 socket of the session's network.
    Sockets,
    /// Comes with a channel on which to send the scratchpad.
    Scratchpad,
}

/// What a command shares with the others of its session.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Sharing {
    All,
    /// It sees none of their processes, and they none of its.
    OnlyNetwork,
    Nothing,
}

/// How one command sees the files.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct View {
    pub masks: Vec<Mask>,
    pub pins: Pins,
    /// The files that are protected by name, outside packages and git's folders.
    pub protected: Vec<OsString>,
    /// Secrets that commands have made, and may go on using.
    pub own_secrets: Vec<FileId>,
    /// Names and contents for [`RUN_FOLDER`].
    pub files: Vec<(String, Vec<u8>)>,
    /// Where the socket that leads to the SSH agent goes.
    pub ssh_agent: Option<String>,
    /// With Landlock: the folder that takes the place of the caches, for this command alone.
    pub passing_cache: Option<String>,
    /// Outside the sandbox, the user's commits are signed.
    pub signs_commits: bool,
    /// For a preview: the folder, among the layers, that takes its changes.
    pub layer: Option<String>,
}

/// A hidden path, and what is mounted over it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mask {
    pub path: OsString,
    pub cover: Cover,
    /// Rather than a folder that the runner can't look into.
    pub is_secret: bool,
    /// A file that is replaced loses its mask, so a view must change when one is.
    pub stamp: Stamp,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Cover {
    LockedFolder,
    LockedFile,
    /// A comment that says the file is hidden. Programs that load `.env` crash on an error.
    Comment,
    /// The file without its secrets.
    Text(Vec<u8>),
    /// The comment, with the size and mode that git's index has for the file.
    Tracked {
        size: u64,
        executable: bool,
    },
    /// A folder that can't be listed, with such a comment for each file that git's index has there.
    TrackedFolder(Vec<(OsString, Cover)>),
}

/// A supervisor gets a view, then a start, and then any number of views and stops.
#[derive(Serialize, Deserialize)]
#[allow(clippy::large_enum_variant, reason = "each is sent at once, and never stored")]
pub enum ToSupervisor {
    View(View),
    /// Comes with the three standard streams, any side file, and the host's root if the grant writes.
    Start(Box<Start>),
    Stop,
    /// After [`Report::Suspended`].
    Resume,
}

#[derive(Serialize, Deserialize)]
pub struct Start {
    pub program: Program,
    pub write: bool,
    pub mode: Mode,
    pub timeout: Option<Duration>,
    pub origin: Origin,
    pub approved_paths: Vec<String>,
    pub has_credentials: bool,
    pub host_sockets: bool,
    pub can_ask: bool,
    pub terminal: Option<TerminalUse>,
    pub has_side_file: bool,
    pub keeps_leftovers: bool,
}

/// A terminal for a command.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct TerminalUse {
    pub size: TerminalSize,
    /// Which of standard input, output and error it takes the place of.
    pub streams: [bool; 3],
}

impl TerminalUse {
    pub fn winsize(self) -> rustix::termios::Winsize {
        let TerminalSize { columns: ws_col, rows: ws_row } = self.size;
        rustix::termios::Winsize { ws_row, ws_col, ws_xpixel: 0, ws_ypixel: 0 }
    }
}

/// What the command's own process is told.
#[derive(Serialize, Deserialize)]
pub struct Program {
    pub task: Task,
    pub cwd: String,
    pub environment: Vec<(OsString, OsString)>,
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

/// From a supervisor.
#[derive(Debug, Serialize, Deserialize)]
pub enum Report {
    /// Comes with the scratchpad, if there is one, and then the listener of [`AGENT_SOCKET`].
    Ready,
    /// The sandbox can't be built, and nothing ran.
    Failed(String),
    /// The same for the overlay of a preview.
    NoPreview(String),
    Violation(Violation),
    Notice(String),
    /// Comes with a connection that the command made to the proxy, or to a port of the host.
    Connection {
        host_port: Option<u16>,
    },
    /// The command has bound a port that the policy exposes.
    Listening(u16),
    /// The command has made or changed a file with a secret's name, as it may.
    MadeSecret(FileId),
    /// Comes with a channel for the [`Answer`].
    Question(Question),
    /// Comes with the runner's end of the command's terminal.
    Terminal,
    /// The command has been suspended, as by Ctrl-Z.
    Suspended,
    /// The command has exited with this status, and the processes that it left run on.
    Detached(i32, #[serde(with = "as_json")] Recorded),
    /// No process of the command is left.
    Ended(Cause, #[serde(with = "as_json")] Recorded),
}

/// The channel's format can't leave out a field, as the types that clients see do.
mod as_json {
    use serde::de::DeserializeOwned;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<S: Serializer>(value: &impl Serialize, to: S) -> Result<S::Ok, S::Error> {
        serde_json::to_string(value).map_err(serde::ser::Error::custom)?.serialize(to)
    }

    pub fn deserialize<'d, T: DeserializeOwned, D: Deserializer<'d>>(
        from: D,
    ) -> Result<T, D::Error> {
        serde_json::from_str(&String::deserialize(from)?).map_err(serde::de::Error::custom)
    }
}

/// Why a command ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cause {
    /// By itself, with this status as a shell gives it.
    Exited(i32),
    TimedOut,
    /// The runner asked for it.
    Stopped,
    /// For the reason that a violation gives.
    Killed,
}

/// What a supervisor needs to know, and must not find out itself.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Question {
    /// May it go on to change a git folder? The runner first notes what the host has committed.
    ChangeGit,
    /// What has git got of these files, which are on the disk?
    OnDisk(Vec<Claim>),
    /// May a checkout write these?
    Checkout(Vec<Claim>),
    /// Does the person approve a change to these protected paths?
    Approval { paths: Vec<String>, reason: String },
}

/// A path, and the content that it has or is about to get.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Claim {
    pub path: OsString,
    pub content: Vec<u8>,
}

/// With no answer, everything is refused.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Answer {
    pub is_yes: bool,
    /// One for each claim.
    pub provenance: Vec<Provenance>,
}
