//! What rules can ask for with `detects`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What shellvet can find out about a command that no pattern could.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Fact {
    /// Data from the network reaches an interpreter.
    RunsDownload,
    /// Data from the network is the command's standard input.
    ReadsDownload,
    /// The script or program that is run is a URL.
    RunsUrl,
    /// A function starts copies of itself.
    ForkBomb,
    /// The command discards work, or wipes a database.
    Discard,
    /// A file mode lets everyone write.
    WorldWritable,
    /// A file mode has the setuid bit.
    Setuid,
    /// `git config` makes a setting that may run a program.
    GitProgram,
    /// `git config` changes whom git trusts or talks to, or a file that it reads.
    GitTrust,
    /// Every removed path is inside the workspace, and is neither its root nor `.git`.
    DeletesInside,
    /// The opposite of `deletes-inside`.
    DeletesElsewhere,
    /// A removed path reaches outside the writable paths.
    DeletesOutside,
    /// The root, a system folder or a home is removed or emptied.
    DeletesTopFolder,
    /// A path is a credential.
    NamesCredential,
    /// A file of secrets, such as `.env`, is read.
    ReadsEnv,
    /// A private key's file is read.
    ReadsKey,
    /// An inherited variable that may hold a secret is shown or passed on, or all of them are.
    ShowsEnvironment,
    /// A glob or variable is aimed at a secret.
    MayNameSecret,
    /// A folder that holds credentials is read recursively.
    ReadsHome,
    /// A file of secrets, such as `.env`, is changed.
    WritesSecret,
    /// A file is changed that a shell or the machine runs when it starts.
    WritesStartUp,
    /// A git hook is changed.
    WritesGitHook,
    /// Git's config file, or `.git` itself, is changed directly.
    WritesGitConfig,
    /// A file is changed that makes an editor, an agent or another tool run something.
    WritesToolSettings,
    /// `shellvet.toml` is changed.
    WritesPolicy,
    /// Files that the command doesn't name are changed in a folder such as `.vscode`.
    MayWriteLauncher,
    /// A program's own job is to change the machine: its packages, settings, services or processes.
    ChangesMachine,
    /// The same, while `allowUnixSockets` names no socket of the host's.
    NeedsHostSocket,
}
