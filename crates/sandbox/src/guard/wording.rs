//! What the model is told when the file policy stands in a command's way.

use shellvet_host::protocol::{Violation, ViolationKind};
use shellvet_policy::Mode;
use shellvet_policy::paths::names::Kind;

use super::paths::Protection;

/// Completes "It is protected because".
pub fn reason(protection: Protection) -> &'static str {
    match protection {
        Protection::Named { guarded, .. } => guarded.reason,
        Protection::GitSettings => "it can make git run a program",
        Protection::GitLink => "it tells git where to find settings and hooks",
        Protection::DenyWrite => "sandbox.filesystem.denyWrite protects it",
        Protection::DenyRead => "sandbox.filesystem.denyRead hides it",
        Protection::Hidden => "it is hidden, which takes sandbox.filesystem.allowRead to undo",
        Protection::PinnedLauncher => "the host runs it later",
        Protection::Pinned => "it is a protected file, or another name for one",
    }
}

/// `target` is the path as a message shows it.
pub fn protected(target: &str, protection: Protection) -> Violation {
    let remedy = match protection {
        Protection::DenyWrite | Protection::DenyRead => "Ask the user to make this change.",
        Protection::GitSettings => {
            "`git config` can change the settings that are known to be harmless. Ask the user for the rest."
        }
        _ if protection.kind() == Some(Kind::Secret) => {
            "Write a template such as .env.example, or use /tmp. The user can make this change, or \
             add the path to sandbox.filesystem.allowWrite."
        }
        _ => {
            "Ask the user to make this change, or to add the path to sandbox.filesystem.allowWrite."
        }
    };
    blocked(ViolationKind::Protected, target, reason(protection), remedy)
}

/// For a change that a person could have approved.
pub fn unapproved(target: &str, protection: Protection) -> Violation {
    let remedy = "It needs the user's approval. Unless they have refused, ask for it in the call's \
                  \"paths\". The user can also add it to sandbox.filesystem.allowWrite.";
    blocked(ViolationKind::Protected, target, reason(protection), remedy)
}

/// For a checkout whose content no commit of the host's has.
pub fn not_checked_out(target: &str, protection: Protection) -> Violation {
    let why =
        format!("{}, and this version was not committed outside the sandbox", reason(protection));
    let remedy = "Git now shows the file as changed or deleted; don't commit that. The user can \
                  restore it with `git checkout`.";
    blocked(ViolationKind::Protected, target, &why, remedy)
}

/// For the copies in the run folder, whose paths would mean nothing to the user.
pub fn carried_settings() -> Violation {
    let remedy = "Make the setting for this project, as `git config` does without --global and \
                  `npm config set` with --location=project, or for one command.";
    let why = "the sandbox has only a read-only copy of them";
    blocked(ViolationKind::ReadOnly, "the user's own settings", why, remedy)
}

pub fn hidden(target: &str) -> Violation {
    Violation::new(
        ViolationKind::Hidden,
        target,
        format!("The sandbox hides {target}, so the command didn't get its content."),
        "Do without it. The user can add it to sandbox.filesystem.allowRead, unless denyRead names it.",
    )
}

/// Why a write met a read-only mount.
pub enum ReadOnly {
    Outside,
    /// Outside too, but a new folder could be asked for there.
    BesideWorkspace,
    /// In a folder that needs a person's approval.
    Unapproved,
    /// The host has it mounted so.
    ByHost,
    ByGrant(Mode),
    OtherOwner,
    /// In a folder such as /tmp that is shared with the host.
    Taken,
    /// With Landlock, for a call that can't write.
    Caches,
}

pub fn read_only(target: &str, cause: ReadOnly) -> Violation {
    let (why, remedy) = match cause {
        ReadOnly::Outside => (
            "it is outside the writable paths".to_owned(),
            "Use the workspace or /tmp, or the user can add it to sandbox.filesystem.allowWrite.",
        ),
        ReadOnly::BesideWorkspace => (
            "it is outside the writable paths".to_owned(),
            "Use the workspace or /tmp. Ask for a new folder in the call's \"paths\". For one that \
             exists, the user can add it to sandbox.filesystem.askWrite or allowWrite.",
        ),
        ReadOnly::Unapproved => (
            "its folder is outside the workspace, and needs the user's approval".to_owned(),
            "Ask for the folder in the call's \"paths\".",
        ),
        ReadOnly::ByHost => {
            ("it is read-only here".to_owned(), "Use another path in the workspace, or /tmp.")
        }
        ReadOnly::ByGrant(mode @ (Mode::Plan | Mode::Auto)) => (
            format!("{mode} mode keeps the workspace read-only"),
            "Use /tmp, or the user can switch to workspace mode.",
        ),
        ReadOnly::ByGrant(_) => (
            "this command was judged to only read, so its workspace is read-only".to_owned(),
            "Make the change with a command that plainly writes, or with writeFile.",
        ),
        ReadOnly::Caches => (
            "the private home is read-only for a call that can't write to the workspace".to_owned(),
            "Use $TMPDIR, or the user can switch to workspace mode.",
        ),
        ReadOnly::Taken => (
            "that folder is the host's, where this name is taken or kept for the host".to_owned(),
            "Use another name, or $TMPDIR, which is the session's own.",
        ),
        ReadOnly::OtherOwner => (
            "root has no rights over another user's files here".to_owned(),
            "The user can run shellvet as the owner of the workspace.",
        ),
    };
    blocked(ViolationKind::ReadOnly, target, &why, remedy)
}

pub fn unrecorded(target: &str, error: &std::io::Error) -> Violation {
    let why = format!("it couldn't be recorded for undo ({error})");
    let remedy = "The user can free some space where shellvet keeps its state, or switch off \
                  sandbox.history.";
    blocked(ViolationKind::Limit, target, &why, remedy)
}

fn blocked(kind: ViolationKind, target: &str, why: &str, remedy: &str) -> Violation {
    Violation::new(
        kind,
        target,
        format!("The sandbox blocked a change to {target}: {why}."),
        remedy,
    )
}
