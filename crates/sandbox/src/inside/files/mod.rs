//! Performs a command's changes to files, as far as the file policy allows them.
//!
//! All of this runs under the workspace's locks, and never waits. A call that needs something slow
//! ends with an errand, and is tried again from its start once that has been run.

mod changing;
mod creating;
mod errand;
mod folder_contents;
mod gate;
mod git_activity;
mod moving;
mod opening;
mod pipes;
mod removing;
mod staging;
mod state;
mod umask;

pub use self::creating::bind;
pub use self::errand::Stop;
pub use self::gate::{Covering, Gate};
pub use self::opening::{Step, WRITING, open_again, open_terminal, reopen};
pub use self::pipes::Pipes;
pub use self::state::Files;
pub use self::umask::OWN_UMASK;
use super::call::Done;
use super::resolve::Resolver;
use super::syscalls::FileCall;

pub fn perform(files: &mut Files, resolver: &Resolver, call: &FileCall) -> Result<Step, Stop> {
    // Their writers read these back at once, so they are checked before each later call.
    files.staging.settle_git_files(&mut files.gate, &mut files.recorder);
    match call {
        FileCall::Open { at, flags, mode } => {
            return opening::open(files, resolver, at, *flags, *mode);
        }
        FileCall::MakeFolder { at, mode } => creating::make_folder(files, resolver, at, *mode),
        FileCall::MakeNode { at, mode } => creating::make_node(files, resolver, at, *mode),
        FileCall::Symlink { target, at } => creating::make_symlink(files, resolver, target, at),
        FileCall::Link { from, to } => creating::link(files, resolver, from, to),
        FileCall::Remove { at, is_folder } => removing::remove(files, resolver, at, *is_folder),
        FileCall::Rename { from, to, flags } => moving::rename(files, resolver, [from, to], *flags),
        FileCall::Change(existing, change) => changing::change(files, resolver, existing, change),
    }
    .map(|()| Step::Done(Done::Success))
}

/// Call it when no process is left.
pub fn settle_all(Files { staging, gate, recorder, .. }: &mut Files) -> Result<(), Stop> {
    staging.settle_git_files(gate, recorder);
    staging.settle_checkouts(gate, recorder)?;
    staging.put_back_policy(gate, recorder);
    Ok(())
}
