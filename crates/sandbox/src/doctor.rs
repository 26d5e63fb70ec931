//! Tries each thing that the sandbox needs, and names the fix for what fails.

use std::path::Path;
use std::process::Command;
use std::{env, fs, io};

use rustix::thread::{CapabilitySet, capabilities};
use serde::Serialize;

use shellvet_host::setup::Setup;
use shellvet_host::tools::Address;
use shellvet_policy::hosts::HostPattern;

use crate::interface::{Access, Backend, Event, Launch};
use crate::plan::Plan;
use crate::site::Site;
use crate::wire::{Cause, Task};
use crate::{kernel, mount_table, outside};

const OLDEST_BUBBLEWRAP: [u32; 2] = [0, 4];
const INSTALL: &str =
    "Install the bubblewrap package: `sudo apt install bubblewrap`, or dnf, pacman or apk.";

const PREVIEW_NEEDS: &str = "Previews need the kernel's overlay filesystem, a workspace with no mount below \
    it, and XDG_STATE_HOME outside the workspace on a local disk (in a container before Linux 6.6, a volume).";

#[derive(Debug, Serialize)]
pub struct Probe {
    pub name: &'static str,
    pub ok: bool,
    /// Commands can't run without it.
    pub required: bool,
    pub found: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fix: Option<String>,
}

fn probe(name: &'static str, required: bool, outcome: Result<String, (String, String)>) -> Probe {
    match outcome {
        Ok(found) => Probe { name, ok: true, required, found, fix: None },
        Err((found, fix)) => Probe { name, ok: false, required, found, fix: Some(fix) },
    }
}

pub async fn examine(setup: Setup) -> io::Result<Vec<Probe>> {
    let site = Site::open(&setup)?;
    let plan = Plan::make(&site)?;
    let mut probes =
        vec![probe("kernel", true, kernel()), probe("bubblewrap", true, bubblewrap(&plan))];
    if probes.iter().any(|probe| !probe.ok) {
        return Ok(probes);
    }
    let (workspace, state) = (site.workspace.clone(), site.state.root.display().to_string());
    let sandbox = outside::open(site);
    let built = try_out(&*sandbox, &workspace, Access::Write)
        .await
        .map(|()| "namespaces, mounts and seccomp work".to_owned());
    let works = built.is_ok();
    probes.push(probe("sandbox", true, built.map_err(|error| (error, Machine::read().fix()))));
    if works {
        let previewed = try_out(&*sandbox, &workspace, Access::Preview)
            .await
            .map(|()| "overlays work".to_owned());
        probes.push(probe(
            "preview",
            false,
            previewed.map_err(|error| (error, PREVIEW_NEEDS.to_owned())),
        ));
    }
    let no_git = || {
        ("not on PATH".to_owned(), "Install git, or committed files stay protected too.".to_owned())
    };
    probes.push(probe("git", false, plan.git.ok_or_else(no_git)));
    probes.push(probe("audit log", true, Ok(state)));
    sandbox.close().await;
    Ok(probes)
}

/// The registries that installed tools say they use outside any project.
pub fn default_registries(site: &Site) -> Vec<HostPattern> {
    let ask = |(program, words): (&str, &[&str])| {
        let mut command = crate::host_program(site, program).ok()?;
        command.args(words).env("npm_config_update_notifier", "false");
        let answer = String::from_utf8(command.output().ok()?.stdout).ok()?;
        Some(Address::parse(answer.trim().split([',', '|']).next()?)?.0.host)
    };
    let questions = [("npm", &["config", "get", "registry"][..]), ("go", &["env", "GOPROXY"])];
    questions.into_iter().filter_map(ask).collect()
}

/// Runs a command that makes one supervised call.
async fn try_out(sandbox: &dyn Backend, workspace: &str, access: Access) -> Result<(), String> {
    let nothing = || {
        fs::File::options()
            .read(true)
            .write(true)
            .open("/dev/null")
            .map(Into::into)
            .map_err(|it| it.to_string())
    };
    let launch = Launch {
        task: Task::Shell(": > /dev/null".to_owned()),
        cwd: workspace.to_owned(),
        environment: Default::default(),
        streams: [nothing()?, nothing()?, nothing()?],
        timeout: Some(std::time::Duration::from_secs(30)),
        access,
        mode: Default::default(),
        origin: Default::default(),
        named_paths: Vec::new(),
        credentials: None,
        trusted: None,
        approved_paths: Vec::new(),
        paths_from_home: Vec::new(),
        uses_git_remote: false,
        host_sockets: false,
        can_ask: false,
        terminal: None,
        side_file: None,
        keeps_leftovers: false,
    };
    let mut process = sandbox.spawn(launch).await.map_err(|error| error.to_string())?;
    loop {
        match process.events.recv().await {
            Some(Event::Ended(Ok(ending))) if ending.cause == Cause::Exited(0) => return Ok(()),
            Some(Event::Ended(Err(error))) => return Err(error.to_string()),
            Some(Event::Ended(_)) | None => return Err("bash doesn't run in it".to_owned()),
            Some(_) => {}
        }
    }
}

fn kernel() -> Result<String, (String, String)> {
    let (major, minor) = kernel::version();
    let found = format!("Linux {major}.{minor}");
    if (major, minor) >= kernel::OLDEST {
        Ok(found)
    } else {
        Err((found, "Use Linux 5.14 or later.".to_owned()))
    }
}

fn bubblewrap(plan: &Plan) -> Result<String, (String, String)> {
    let missing = || ("not on PATH, outside the writable paths".to_owned(), INSTALL.to_owned());
    let program = plan.find_program("bwrap").ok_or_else(missing)?;
    let output = Command::new(&program).arg("--version").output();
    let output = output.map_err(|error| (format!("{program}: {error}"), INSTALL.to_owned()))?;
    let text = String::from_utf8_lossy(&output.stdout);
    let version = text.trim().strip_prefix("bubblewrap ").unwrap_or("an unknown version");
    let numbers: Vec<u32> = version.split('.').map_while(|part| part.parse().ok()).collect();
    let found = format!("{version} at {program}");
    if numbers[..] >= OLDEST_BUBBLEWRAP[..] {
        Ok(found)
    } else {
        Err((found, format!("Version 0.4 or later is needed. {INSTALL}")))
    }
}

/// What can stand in the way of a user namespace.
#[derive(Default)]
struct Machine {
    apparmor_restricts: bool,
    /// The setting that switches them off.
    switched_off_by: Option<&'static str>,
    is_container: bool,
    /// The kernel gives no new /proc where parts of the old one are covered.
    proc_is_masked: bool,
    /// Without it, root can't be root in a user namespace.
    root_lacks_setfcap: bool,
}

impl Machine {
    fn read() -> Self {
        let is = |name: &str, value| {
            fs::read_to_string(Path::new("/proc/sys").join(name.replace('.', "/")))
                .is_ok_and(|it| it.trim() == value)
        };
        let marks = ["/.dockerenv", "/run/.containerenv"];
        Self {
            apparmor_restricts: is("kernel.apparmor_restrict_unprivileged_userns", "1"),
            switched_off_by: ["user.max_user_namespaces", "kernel.unprivileged_userns_clone"]
                .into_iter()
                .find(|name| is(name, "0")),
            proc_is_masked: mount_table::is_proc_masked(),
            root_lacks_setfcap: rustix::process::geteuid().is_root()
                && capabilities(None)
                    .is_ok_and(|it| !it.effective.contains(CapabilitySet::SETFCAP)),
            is_container: marks.iter().any(|mark| Path::new(mark).exists())
                || ["container", "KUBERNETES_SERVICE_HOST"]
                    .iter()
                    .any(|name| env::var_os(name).is_some()),
        }
    }

    fn fix(&self) -> String {
        let mut fixes = Vec::new();
        if let Some(name) = self.switched_off_by {
            let value = if name.starts_with("user.") { 15000 } else { 1 };
            fixes.push(format!("User namespaces are switched off: `sudo sysctl {name}={value}`."));
        }
        if self.root_lacks_setfcap {
            fixes.push(
                "Root needs CAP_SETFCAP here. Run as an ordinary user, or start the container with \
                 `--cap-add setfcap`."
                    .to_owned(),
            );
        }
        if self.proc_is_masked {
            fixes.push(
                "Parts of /proc are masked. Start the container with `--security-opt systempaths=unconfined` \
                 (Docker) or `--security-opt 'unmask=/proc/*'` (Podman)."
                    .to_owned(),
            );
        }
        if self.is_container {
            fixes.push(
                "A container must also allow user namespaces. Docker's default profiles don't: add \
                 `--security-opt seccomp=unconfined --security-opt apparmor=unconfined`."
                    .to_owned(),
            );
        }
        if self.apparmor_restricts {
            fixes.push(
                "AppArmor restricts user namespaces. Try your distribution's own profile first: on Ubuntu, install \
                 apparmor-profiles, copy /usr/share/apparmor/extra-profiles/bwrap-userns-restrict to \
                 /etc/apparmor.d/, and load it with `sudo apparmor_parser -r`. If the sandbox still fails, disable \
                 that profile, and load a wider one in the same way: `abi <abi/4.0>, profile bwrap /usr/bin/bwrap \
                 flags=(unconfined) { userns, }`. It lets any program make user namespaces through bubblewrap."
                    .to_owned(),
            );
        }
        if fixes.is_empty() {
            fixes.push("Check that bubblewrap is not setuid, and that `bwrap --unshare-all --ro-bind / / --proc /proc true` works.".to_owned());
        }
        fixes.join("\n")
    }
}

#[cfg(test)]
mod tests {
    use super::Machine;

    #[test]
    fn each_obstacle_has_its_own_fix() {
        let usual = Machine::default;
        let apparmor = Machine { apparmor_restricts: true, ..usual() }.fix();
        assert!(
            apparmor.find("bwrap-userns-restrict").unwrap() < apparmor.find("unconfined").unwrap()
        );
        assert!(Machine { is_container: true, ..usual() }.fix().contains("seccomp=unconfined"));
        assert!(
            Machine { root_lacks_setfcap: true, ..usual() }.fix().contains("--cap-add setfcap")
        );
        let off = Machine { switched_off_by: Some("user.max_user_namespaces"), ..usual() }.fix();
        assert!(off.contains("sysctl user.max_user_namespaces=15000") && !off.contains("AppArmor"));
    }
}
