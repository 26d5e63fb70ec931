//! What the Landlock back end does differently. docs/containers.md has the same list as a table.

use shellvet_host::protocol::BackendName;

pub const NO_PREVIEW: &str =
    "the Landlock sandbox can't mount an overlay. Run the command, and undo it if need be";

const LANDLOCK: &[&str] = &[
    "There are no previews.",
    "The names, sizes and times of hidden files can be looked up, though not their content.",
    "/tmp is the host's, and a name that somebody else has there can't be used. $TMPDIR is private.",
    "The scratchpad is on the disk, and scratchpadMb doesn't limit it.",
    "A call that can't write can't write to the caches either.",
    "A command's server takes a port of the host's loopback, where the host can reach it.",
    "There is no UDP, and so no name lookup. Programs must use the proxy or an address.",
    "There is no System V IPC, and there are no message queues.",
    "`lsof` and `fuser` show only the command's own processes. `ps` and `pkill` work across the session.",
    "A call with credentials shows its command line to the session's other commands.",
    "A signal can interrupt the opening of a file or the listing of a folder.",
];

/// From bubblewrap, which is the measure.
pub fn differences(backend: BackendName) -> impl Iterator<Item = &'static str> {
    LANDLOCK.iter().copied().filter(move |_| backend == BackendName::Landlock)
}
