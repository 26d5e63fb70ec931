//! Tries each thing that the sandbox needs, and names the fix for what fails.

use std::process::Command;
use std::{fs, io};

use serde::Serialize;

use shellvet_host::protocol::BackendName;
use shellvet_host::setup::Setup;
use shellvet_host::tools::Address;
use shellvet_policy::hosts::HostPattern;

use crate::interface::{Access, Backend, Event, Launch};
use crate::obstacles::Obstacles;
use crate::plan::Plan;
use crate::site::Site;
use crate::wire::{Cause, Task};
use crate::{kernel, outside};

const OLDEST_BUBBLEWRAP: [u32; 2] = [0, 4];
const INSTALL: &str =
    "Install the bubblewrap package: `sudo apt install bubblewrap`, or dnf, pacman or apk.";

const LANDLOCK_NEEDS: &str = "Landlock needs Linux 6.12 or later with landlock among its security modules, a writable \
     /tmp, and a seccomp profile that allows Landlock and seccomp, as Docker's default does.";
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
    let is_landlock = site.backend == BackendName::Landlock;
    let mut probes = vec![probe("kernel", true, kernel())];
    probes.push(match is_landlock {
        true => probe("landlock", true, landlock()),
        false => probe("bubblewrap", true, bubblewrap(&plan)),
    });
    if probes.iter().any(|probe| !probe.ok) {
        return Ok(probes);
    }
    let (workspace, state) = (site.workspace.clone(), site.state.root.display().to_string());
    let sandbox = outside::open(site);
    let (parts, fix): (_, fn() -> String) = match is_landlock {
        true => ("Landlock and seccomp work", || LANDLOCK_NEEDS.to_owned()),
        false => ("namespaces, mounts and seccomp work", || Obstacles::read().fix()),
    };
    let built = try_out(&*sandbox, &workspace, Access::Write).await.map(|()| parts.to_owned());
    let works = built.is_ok();
    probes.push(probe("sandbox", true, built.map_err(|error| (error, fix()))));
    let differences = sandbox.capabilities().differences;
    if works && !differences.is_empty() {
        let fix = format!("Bubblewrap has none of these. {INSTALL}\n{}", Obstacles::read().fix());
        let last = differences.len() - 1;
        probes.extend(differences.into_iter().enumerate().map(|(index, found)| {
            let fix = (index == last).then(|| fix.clone());
            Probe { name: "differs", ok: false, required: false, found, fix }
        }));
    } else if works {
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

fn landlock() -> Result<String, (String, String)> {
    let checked = crate::inside::check_landlock();
    checked.map(|()| "in use".to_owned()).map_err(|it| (it.to_string(), LANDLOCK_NEEDS.to_owned()))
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
