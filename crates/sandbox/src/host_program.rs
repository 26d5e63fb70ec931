//! Programs that the runner itself starts, outside the sandbox.

use std::process::{Command, Stdio};
use std::{env, io};

use shellvet_host::paths::trace;
use shellvet_policy::paths::expand_home;

use crate::plan::{Plan, toolchains};
use crate::site::Site;

/// Runs in `/`. Neither it nor anything on its `PATH` is where a command could have put it.
pub fn host_program(site: &Site, name: &str) -> io::Result<Command> {
    let plan = Plan::make(site)?;
    let missing = || io::Error::other(format!("{name} is not on PATH, outside the writable paths"));
    plan.find_program(&expand_home(name, &site.home)).ok_or_else(missing)?;
    let mut folders = toolchains::search_path();
    folders.retain(|folder| {
        let program = folder.join(name);
        plan.layout.is_out_of_reach(&trace(folder)) && plan.layout.is_out_of_reach(&trace(&program))
    });
    // By its name, since a version manager's shim goes by that.
    let mut command = Command::new(expand_home(name, &site.home));
    command.env("PATH", env::join_paths(folders).map_err(io::Error::other)?);
    command.current_dir("/").stdin(Stdio::null());
    Ok(command)
}
