//! The command line that starts bubblewrap, with the keeper inside it.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::plan::Plan;
use crate::wire::{Mount, TRIAL_ARGUMENT};

/// Bubblewrap's time grows with the square of its mounts, so past this many it gets their parents.
const MAX_SUPPLIED: usize = 32;

/// The keeper ends when its channel does. `--die-with-parent` would strand a half-made sandbox.
const ARGUMENTS: &[&str] = &[
    "--unshare-user",
    "--unshare-pid",
    "--unshare-net",
    "--unshare-cgroup-try",
    "--as-pid-1",
    "--new-session",
    "--cap-drop",
    "ALL",
    "--chdir",
    "/",
];

/// Within the sandbox's user namespace, and never for a command.
const KEEPER_CAPABILITIES: &[&str] = &[
    // To mount, and to make each command's namespaces.
    "CAP_SYS_ADMIN",
    // To empty the bounding set.
    "CAP_SETPCAP",
    // To read the arguments of supervised calls.
    "CAP_SYS_PTRACE",
    // To hide a file in a folder that a command has locked.
    "CAP_DAC_OVERRIDE",
    // For a preview's overlay and loopback.
    "CAP_FOWNER",
    "CAP_CHOWN",
    "CAP_NET_ADMIN",
];

/// Gives the keeper what it makes the session's root from. It detaches all of that before any
/// command exists. The host's whole root would be quicker, but an automount could hang bubblewrap.
fn supply(bwrap: &mut Command, plan: &Plan) {
    let mut sources: BTreeSet<_> = (plan.terms.root.iter())
        .filter_map(|(_, mount)| {
            if let Mount::Host { source, .. } = mount { Some(Path::new(source)) } else { None }
        })
        .collect();
    let deepest = sources.iter().map(|path| path.iter().count()).max().unwrap_or(0);
    for depth in (2..deepest).rev() {
        if sources.len() > MAX_SUPPLIED {
            sources = sources
                .into_iter()
                .filter_map(|it| it.ancestors().find(|it| it.iter().count() <= depth))
                .collect();
        }
    }
    bwrap.args(["--proc", "/proc", "--dev-bind", "/dev", "/dev"]);
    for source in
        sources.iter().filter(|path| !path.ancestors().skip(1).any(|it| sources.contains(it)))
    {
        bwrap.arg("--dev-bind").args([source, source]);
    }
    // A keeper that isn't a static program finds its libraries through these.
    for (link, target) in plan.layout.links.iter().filter(|(link, _)| link.iter().count() == 2) {
        bwrap.arg("--symlink").args([target, link]);
    }
}

/// Runs this program in new namespaces, in the `role` that an argument names.
pub fn command(plan: &Plan, role: &str) -> io::Result<Command> {
    let program = plan.find_program("bwrap").ok_or_else(|| {
        io::Error::other("bubblewrap (bwrap) is not on PATH; install the bubblewrap package")
    })?;
    let mut command = Command::new(program);
    command.args(ARGUMENTS).args(KEEPER_CAPABILITIES.iter().flat_map(|it| ["--cap-add", it]));
    supply(&mut command, plan);
    // By descriptor, the program needs no mount, and is this very version.
    command.args(["--", "/proc/self/fd/1", role]).env_clear().stdout(File::open("/proc/self/exe")?);
    Ok(command)
}

/// Whether a keeper could mount its root here.
pub fn try_bubblewrap(plan: &Plan) -> bool {
    let status = command(plan, TRIAL_ARGUMENT)
        .and_then(|mut it| it.stdin(Stdio::null()).stderr(Stdio::null()).status());
    status.is_ok_and(|status| status.success())
}
