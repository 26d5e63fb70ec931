//! What `init` and `doctor` find out about hooks and the sandbox.

use std::path::Path;

use shellvet_host::setup::{PolicySource, Setup};
use shellvet_sandbox::doctor::{Probe, examine};

use crate::hook::{hosts, installed};
use crate::sandboxed::runtime::block_on;

/// Why the sandbox can't be used on this machine, whatever the workspace.
pub fn obstacle(policy: Option<&Path>) -> Option<String> {
    let probes = block_on(async {
        let workspace = tempfile::tempdir()?;
        let load = |source| Setup::load(source, workspace.path(), None);
        let setup = match policy {
            Some(file) => load(PolicySource::File(file.to_owned())),
            // The user's policy may name a back end.
            None => {
                load(PolicySource::Discover).or_else(|_| load(PolicySource::Inline(Box::default())))
            }
        };
        Ok(examine(setup?).await?)
    });
    let found = match probes {
        Ok(probes) => probes
            .iter()
            .find(|it| it.required && !it.ok)
            .map(|it| format!("{}: {}", it.name, it.found))?,
        Err(error) => format!("{error:#}"),
    };
    Some(format!("a check failed ({found}). `shellvet doctor` names the fix; then run init again"))
}

/// One finding for each hook in the user's settings and in the workspace's.
pub fn probes(workspace: &Path) -> Vec<Probe> {
    let mut probes = Vec::new();
    for host in hosts::ALL {
        for hook in installed::find(host, workspace) {
            let (program, name) = (Path::new(&hook.words[0]), host.name());
            let companion = host.companion("").zip(host.settings().own_folder);
            let (ok, state) = if program.is_absolute() && !program.exists() {
                (false, "its program is missing, so every call is blocked")
            } else if !hook.words.iter().any(|word| word == "--sandbox") {
                (false, "the policy alone")
            } else if companion.is_some_and(|((file, _), folder)| !folder.join(file).exists()) {
                (false, "with the sandbox, but without the rules that let the agent start it")
            } else {
                (true, "with the sandbox")
            };
            let is_own = host.settings().own_folder.is_some_and(|it| hook.file.starts_with(it));
            let fix =
                format!("Run `shellvet init {name}{}`.", if is_own { "" } else { " --project" });
            let found = format!("{name}: {state} ({})", hook.file.display());
            probes.push(Probe {
                name: "hook",
                ok,
                required: false,
                found,
                fix: (!ok).then_some(fix),
            });
        }
    }
    probes
}
