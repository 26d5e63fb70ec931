//! All that a session knows of a back end: what it can promise, and how to run under a grant.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use shellvet_history::{Disk, Origin};
use shellvet_host::protocol::{Capabilities, Recorded, Violation};
use shellvet_policy::{Grant, Mode, Owner};
use tokio::sync::{mpsc, oneshot};

use crate::guard::Guard;
use crate::layer::Layer;
use crate::wire::{Cause, Task, TerminalUse};

pub type Environment = BTreeMap<OsString, OsString>;
pub type Pending<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

/// One session's sandbox. It starts nothing until it is needed.
pub trait Backend: Send + Sync {
    fn capabilities(&self) -> Capabilities;

    /// For a session of many calls: builds the sandbox now, and keeps one ready from then on.
    fn warm(&self) -> Pending<'_, Result<(), Error>>;

    fn spawn(&self, launch: Launch) -> Pending<'_, Result<Process, Error>>;

    /// Whose the secret, or the folder beside the workspace, at `path` is. `None` for anything else.
    fn owner(&self, path: &str) -> Option<Owner>;

    /// Says which paths are protected or hidden now.
    fn guard(&self) -> Pending<'_, Result<Arc<Guard>, Error>>;

    /// For changes that the runner makes itself, in a command's name.
    fn edit(&self) -> Pending<'_, Result<Editing, Error>>;

    /// Ends every process, and waits until they have gone.
    fn close(&self) -> Pending<'_, ()>;
}

/// Why nothing ran.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Unavailable(#[from] std::io::Error),
    /// The sandbox works, but can't give a copy-on-write view of this workspace.
    #[error("{0}")]
    NoPreview(String),
}

/// One thing to run, and what it is granted.
pub struct Launch {
    pub task: Task,
    pub cwd: String,
    /// On top of the sandbox's own.
    pub environment: Environment,
    /// Standard input, output and error.
    pub streams: [OwnedFd; 3],
    pub timeout: Option<Duration>,
    pub access: Access,
    /// For the remedy that a violation names.
    pub mode: Mode,
    /// What the history says of the call.
    pub origin: Origin,
    /// The paths in the call's text. If it fails, those that are hidden are reported.
    pub named_paths: Vec<String>,
    /// Those of them that the call spells from home.
    pub paths_from_home: Vec<String>,
    /// The `paths` of the grant, if a person has approved it.
    pub approved_paths: Vec<String>,
    /// The repository's remotes count among `named_paths`.
    pub uses_git_remote: bool,
    /// It may connect to the sockets of `allowUnixSockets`.
    pub host_sockets: bool,
    pub credentials: Option<Credentials>,
    /// The certificates, in DER, that it must trust in place of the machine's.
    pub trusted: Option<Arc<[Vec<u8>]>>,
    /// Somebody answers [`Event::PathQuestion`].
    pub can_ask: bool,
    pub terminal: Option<TerminalUse>,
    /// The command gets it as descriptor [`crate::SIDE_FILE`].
    pub side_file: Option<OwnedFd>,
    /// What the command leaves running goes on, after [`Event::Detached`].
    pub keeps_leftovers: bool,
}

/// What a command can change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Only the scratchpad.
    Read,
    Write,
    /// Nothing: its changes go to [`Process::layer`].
    Preview,
}

impl Access {
    pub fn granted(grant: &Grant) -> Self {
        if grant.write { Self::Write } else { Self::Read }
    }
}

/// A command that has any is hidden from the session's other commands.
#[derive(Default)]
pub struct Credentials {
    /// The socket of the host's SSH agent.
    pub ssh_agent: Option<PathBuf>,
}

/// A command that has started. Dropping it stops the command.
pub struct Process {
    /// The last is [`Event::Ended`].
    pub events: mpsc::UnboundedReceiver<Event>,
    /// All that the command started with.
    pub environment: Environment,
    pub scratchpad: Option<Scratchpad>,
    /// For a preview: what takes its changes, and what was protected while it made them.
    pub layer: Option<Layer>,
    pub guard: Option<Arc<Guard>>,
    pub(crate) stop: Option<oneshot::Sender<()>>,
}

impl Process {
    /// Asks for every process to be ended, politely at first.
    pub fn stop(&mut self) {
        self.stop = None;
    }
}

pub enum Event {
    Violation(Violation),
    /// Something differs from outside, though nothing was blocked.
    Notice(String),
    /// The command has connected to the proxy, or to this port of the host's loopback.
    Connection {
        socket: OwnedFd,
        host_port: Option<u16>,
    },
    /// The command waits to change protected paths. Dropping `answer` refuses.
    PathQuestion {
        paths: Vec<String>,
        reason: String,
        answer: oneshot::Sender<bool>,
    },
    /// The runner's end of the command's terminal. It comes first.
    Terminal(OwnedFd),
    /// The command was suspended at its terminal. It goes on once this is dropped.
    Suspended(oneshot::Sender<()>),
    /// The command has exited, and what it left running goes on.
    Detached(Ending),
    /// No process of the command is left.
    Ended(Result<Ending, Error>),
}

pub struct Ending {
    pub cause: Cause,
    pub recorded: Recorded,
}

/// The session's /tmp.
#[derive(Clone)]
pub struct Scratchpad {
    pub disk: Disk,
    /// By which commands know it.
    pub path: String,
}

/// While it lives, changes to git's folders count as a command's. Dropping it may block.
pub struct Editing {
    pub guard: Arc<Guard>,
    pub(crate) _turn: Box<dyn Send>,
}
