//! Whether a path is one that the defaults guard: a credential, a secret or a launcher.

use super::Places;
use crate::config::Fact;
use crate::paths::names::{self, Hide, Kind};
use crate::paths::{PathPattern, PathRules, below};
use crate::programs::Access;
use crate::text::{self, BELOW, ONE, SECRET, STAR};

impl Places<'_> {
    /// What is wrong with this access to `place`.
    pub fn fact(&self, access: Access, place: &str) -> Option<Fact> {
        let place = strip_process_root(place);
        let reopens = |guarded: &str| {
            let reopened_by = |allows: &[PathPattern]| PathRules::reopens(allows, guarded, place);
            reopened_by(&self.rules.allow_write)
                || (!access.changes() && reopened_by(&self.rules.allow_read))
        };
        if let Some(credential) = self.credential(place) {
            return (!reopens(credential)).then_some(Fact::NamesCredential);
        }
        if access == Access::Stat {
            return None;
        }
        let relative = below(&self.workspace, place).unwrap_or(place);
        let name = place.rsplit('/').next().unwrap_or(place);
        if access.changes() {
            if let Some(found) = names::protected(relative) {
                return (!reopens(found.start_of(place))).then_some(changing(found.guarded.kind));
            } else if name == ".git" && access != Access::MaybeWrite {
                return (!reopens(place)).then_some(Fact::WritesGitConfig);
            }
        }
        let is_dependency = || names::is_generated(relative);
        let is_secret =
            || names::hidden(relative).is_some_and(|it| it.hide != Some(Hide::PrivateKey));
        if !access.changes() && !is_private_key(name) && is_secret() {
            (!reopens(place)).then_some(Fact::ReadsEnv)
        } else if !access.changes() && is_private_key(name) && !is_dependency() {
            (!reopens(place)).then_some(Fact::ReadsKey)
        } else if !access.changes() && self.holds_credentials(access, place) {
            Some(Fact::ReadsHome)
        } else {
            (!text::is_known(place) && !is_dependency() && self.may_be_secret(place, name))
                .then_some(Fact::MayNameSecret)
        }
    }

    /// Whether `place` is the root, a system folder or a home, or everything in one.
    pub fn is_top_folder(&self, place: &str) -> bool {
        const SYSTEM: [&str; 14] = [
            "", "/bin", "/boot", "/dev", "/etc", "/home", "/lib", "/opt", "/sbin", "/srv", "/usr",
            "/var", "/Users", "/System",
        ];
        let folder = place.trim_end_matches(['/', BELOW, STAR]);
        let is_whole =
            place.get(folder.len()..).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
        place.starts_with('/')
            && is_whole
            && (SYSTEM.contains(&folder) || self.is_home(folder))
            && (folder != self.workspace || folder == place)
    }

    fn is_home(&self, folder: &str) -> bool {
        let is_user_folder = |parent: &str| {
            below(parent, folder).is_some_and(|user| !user.is_empty() && !user.contains('/'))
        };
        folder == self.home.trim_end_matches('/')
            || folder == "/root"
            || is_user_folder("/home")
            || is_user_folder("/Users")
    }

    /// The credential that `place` is, or is inside of.
    fn credential<'p>(&self, place: &'p str) -> Option<&'p str> {
        let system =
            names::SYSTEM_CREDENTIALS.iter().find(|credential| below(credential, place).is_some());
        system.and_then(|credential| place.get(..credential.len())).or_else(|| {
            place.match_indices('/').find_map(|(at, _)| {
                let (folder, rest) = (place.get(..at)?, place.get(at + 1..)?);
                rest.starts_with(['.', 'L']).then_some(())?;
                let credential = names::HOME_CREDENTIALS
                    .iter()
                    .find(|credential| below(credential, rest).is_some())?;
                // A project has an `.npmrc` of its own, but an unknown folder with `.ssh` is a home.
                let is_in_workspace =
                    self.is_pinned(folder) && below(&self.workspace, folder).is_some();
                let may_be_home = folder.ends_with(text::is_hole)
                    && !credential.contains("rc")
                    && !is_in_workspace;
                place
                    .get(..at + 1 + credential.len())
                    .filter(|_| self.is_home(folder) || may_be_home)
            })
        })
    }

    /// Whether this reads all of a folder with credentials in it.
    fn holds_credentials(&self, access: Access, place: &str) -> bool {
        let folder = place.trim_end_matches(['/', BELOW, STAR]);
        let is_recursive = access == Access::Tree
            || place.get(folder.len()..).is_some_and(|rest| rest.contains(BELOW));
        let holds = |credential: &&str| {
            below(&self.home, folder).is_some_and(|rest| below(rest, credential).is_some())
        };
        is_recursive
            && place.starts_with('/')
            && (self.is_home(folder)
                || below(folder, &self.home).is_some()
                || matches!(folder, "/home" | "/Users")
                || names::HOME_CREDENTIALS.iter().any(holds))
    }

    /// Whether the holes in `place` are aimed at a secret, rather than merely able to match one.
    fn may_be_secret(&self, place: &str, name: &str) -> bool {
        let is_glob = |part: &str| part.contains([STAR, ONE]);
        let is_found = place.contains(BELOW);
        let aims = |part: &str, target: &str| {
            part.contains(|c| !text::is_hole(c)) && text::could_be(part, target)
        };
        let has_key_ending = name
            .rsplit_once('.')
            .is_some_and(|(_, ending)| aims(ending, "pem") || aims(ending, "key"));
        // `find -name` lets a wildcard match a leading dot; the shell doesn't.
        let may_be_env = (name.starts_with('.') || (is_found && name.contains("env")))
            && (aims(name, ".env") || (name.starts_with(".e") && aims(name, ".env.local")));
        let finds_key = is_found
            && name.starts_with(|c| !text::is_hole(c))
            && ["id_rsa", "id_ed25519", ".netrc", "shadow", "credentials"]
                .iter()
                .any(|key| name.len() > 5 && aims(name, key));
        let may_lead_to = |target: &str| {
            let mut parts = place.split('/');
            let matches = |part: &str, wanted: &str| {
                (part == wanted || text::could_be(part, wanted))
                    && (!wanted.starts_with('.') || part.starts_with('.'))
            };
            target.split('/').all(|wanted| parts.next().is_some_and(|part| matches(part, wanted)))
        };
        let may_be_credential = || {
            let in_home = |home: &str| {
                may_lead_to(home)
                    && names::HOME_CREDENTIALS
                        .iter()
                        .any(|credential| may_lead_to(&format!("{home}/{credential}")))
            };
            let is_aimed = name.starts_with(|c| !text::is_hole(c));
            in_home(&self.home)
                || in_home("/root")
                || (is_aimed
                    && names::SYSTEM_CREDENTIALS.iter().any(|credential| may_lead_to(credential)))
        };
        place.contains(SECRET)
            || ((is_glob(name) || is_found) && (has_key_ending || may_be_env))
            || finds_key
            || (is_glob(place) && may_be_credential())
    }
}

fn is_private_key(name: &str) -> bool {
    match name.rsplit_once('.') {
        // Most of these are certificates, which are public.
        Some((stem, "pem")) => {
            (stem.contains("key") || stem.contains("priv")) && !stem.contains("pub")
        }
        Some((stem, ending)) => {
            matches!(ending, "key" | "p12" | "pfx" | "jks" | "keystore" | "ppk")
                && !stem.contains("pub")
        }
        None => matches!(
            name,
            "id_rsa" | "id_dsa" | "id_ecdsa" | "id_ed25519" | "secret_key" | "private_key"
        ),
    }
}

/// `/proc/self/root/x` is `/x`.
fn strip_process_root(place: &str) -> &str {
    let rest = place
        .strip_prefix("/proc/")
        .and_then(|rest| rest.split_once("/root/"))
        .map(|(_, rest)| rest);
    rest.and_then(|rest| place.get(place.len() - rest.len() - 1..)).unwrap_or(place)
}

fn changing(kind: Kind) -> Fact {
    match kind {
        Kind::Secret => Fact::WritesSecret,
        Kind::Credential => Fact::NamesCredential,
        Kind::StartUp => Fact::WritesStartUp,
        Kind::GitHook => Fact::WritesGitHook,
        Kind::GitConfig => Fact::WritesGitConfig,
        Kind::ToolSettings => Fact::WritesToolSettings,
        Kind::Policy => Fact::WritesPolicy,
    }
}
