//! Why bubblewrap may fail on this machine, and the fix for each cause.

use std::path::Path;
use std::{env, fs};

use rustix::thread::{CapabilitySet, capabilities};

use crate::mount_table;

/// What can stand in the way of a user namespace.
#[derive(Default)]
pub struct Obstacles {
    apparmor_restricts: bool,
    /// The setting that switches them off.
    switched_off_by: Option<&'static str>,
    is_container: bool,
    /// The kernel gives no new /proc where parts of the old one are covered.
    proc_is_masked: bool,
    /// Without it, root can't be root in a user namespace.
    root_lacks_setfcap: bool,
}

impl Obstacles {
    pub fn read() -> Self {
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

    pub fn has_any(&self) -> bool {
        let is_filtered = rustix::thread::secure_computing_mode()
            .is_ok_and(|mode| mode != rustix::thread::SecureComputingMode::Disabled);
        let is_confined = || {
            fs::read_to_string("/proc/self/attr/current").is_ok_and(|it| it.contains("(enforce)"))
        };
        is_filtered
            || self.apparmor_restricts
            || self.switched_off_by.is_some()
            || (self.is_container && is_confined())
            || self.proc_is_masked
            || self.root_lacks_setfcap
    }

    pub fn fix(&self) -> String {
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
    use super::Obstacles;

    #[test]
    fn each_obstacle_has_its_own_fix() {
        let usual = Obstacles::default;
        let apparmor = Obstacles { apparmor_restricts: true, ..usual() }.fix();
        assert!(
            apparmor.find("bwrap-userns-restrict").unwrap() < apparmor.find("unconfined").unwrap()
        );
        assert!(Obstacles { is_container: true, ..usual() }.fix().contains("seccomp=unconfined"));
        assert!(
            Obstacles { root_lacks_setfcap: true, ..usual() }.fix().contains("--cap-add setfcap")
        );
        let off = Obstacles { switched_off_by: Some("user.max_user_namespaces"), ..usual() }.fix();
        assert!(off.contains("sysctl user.max_user_namespaces=15000") && !off.contains("AppArmor"));
    }
}
