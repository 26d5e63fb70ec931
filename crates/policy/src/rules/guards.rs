//! Whether a path is one that `guarded.toml` names: a credential, a secret or a launcher.

use super::globs;
use super::places::Setting;
use crate::config::{Effects, Fact};
use crate::flow::{Act, PathUse};
use crate::lists::paths::{CERTIFICATE_NAMES, KEY_NAMES, MAKE_FOLDERS};
use crate::paths::names::{self, Guarded, Hide, Kind};
use crate::paths::{PathRules, below};
use crate::programs::Access;
use crate::text::{self, BELOW, STAR, base_name, listed};

pub struct Found {
    pub fact: Fact,
    /// Why the path is guarded.
    pub reason: Option<&'static str>,
    /// How many bytes of the path follow the guarded name.
    bytes_after: usize,
}

impl Found {
    fn plain(fact: Fact) -> Self {
        Self { fact, reason: None, bytes_after: 0 }
    }

    /// What changing a name that is `guarded` would be.
    fn change(guarded: &Guarded, bytes_after: usize) -> Self {
        let fact = match guarded.kind {
            Kind::Secret => Fact::WritesSecret,
            Kind::Credential => Fact::NamesCredential,
            Kind::StartUp => Fact::WritesStartUp,
            Kind::GitHook => Fact::WritesGitHook,
            Kind::GitConfig => Fact::WritesGitConfig,
            Kind::ToolSettings => Fact::WritesToolSettings,
            Kind::Policy => Fact::WritesPolicy,
        };
        Self { fact, reason: Some(guarded.reason), bytes_after }
    }
}

pub struct Guards<'g> {
    pub act: &'g Act<'g>,
    pub setting: Setting<'g>,
}

impl Guards<'_> {
    /// What is wrong with using `place`, which is one of the places of `path`.
    pub fn check(&self, path: &PathUse, place: &str) -> Option<Found> {
        let (places, changes) = (self.setting.places, path.access.changes());
        // The scratchpad holds no secret of the user's, and the host runs nothing from it.
        if self.setting.sandboxed && text::is_known(place) && places.is_scratch(place) {
            return None;
        }
        // `/proc/self/root/x` is `/x`.
        let in_root =
            place.strip_prefix("/proc/").and_then(|rest| rest.get(rest.find("/root/")? + 5..));
        let place = in_root.unwrap_or(place);
        let relative = below(&places.workspace, place).unwrap_or(place);
        let named = match among(names::SYSTEM_LOGINS, place)
            .or_else(|| self.in_home(names::HOME_LOGINS, place))
        {
            None if path.access == Access::Stat => return None,
            None if changes => self.change(path, place, relative),
            None => self.read(relative),
            credential => credential,
        };
        let Some(found) = named else {
            let is_open = !text::is_known(place) && !names::is_generated(relative);
            let reads_home =
                (!changes && self.holds_credentials(path.access, place)).then_some(Fact::ReadsHome);
            return reads_home
                .or_else(|| is_open.then(|| globs::aim(place, changes, self.setting))?)
                .map(Found::plain);
        };
        let guarded = place.get(..place.len() - found.bytes_after)?;
        let reopens = |allows| PathRules::reopens(allows, guarded, place);
        let PathRules { allow_read, allow_write, .. } = &places.filesystem;
        (!reopens(allow_write) && (changes || !reopens(allow_read))).then_some(found)
    }

    fn change(&self, path: &PathUse, place: &str, relative: &str) -> Option<Found> {
        let reading = &self.act.reading;
        let makes_folder = MAKE_FOLDERS.has(reading.subcommand().unwrap_or(reading.program));
        if let Some(found) = names::protected(relative) {
            // A virtual environment is often called `.env`.
            let is_harmless = makes_folder && found.guarded.kind == Kind::Secret;
            return (!is_harmless).then(|| Found::change(found.guarded, found.bytes_after));
        } else if base_name(place) == ".git" && path.access != Access::MaybeWrite {
            return Some(Found::plain(Fact::WritesGitConfig));
        }
        let holds_launchers = names::guarded_inside(relative).filter(|_| !makes_folder);
        self.in_home(names::HOME_LAUNCHERS, place)
            .or_else(|| self.change_folder(path, holds_launchers?))
    }

    /// A folder such as `.vscode` is ordinary, but what is put in its place may hold anything.
    fn change_folder(&self, path: &PathUse, inside: &Guarded) -> Option<Found> {
        let Act { reading, argv, .. } = self.act;
        let typed = self.setting.source.get(path.span[0]..path.span[1]).unwrap_or_default();
        let is_filled =
            path.access == Access::Write && typed.trim_end_matches(['"', '\'']).ends_with('/');
        let is_current = argv.first().is_some_and(|name| name.span == path.span);
        let source = reading.operands.iter().find(|operand| operand.span != path.span);
        let is_file =
            source.is_some_and(|it| base_name(&it.text).trim_start_matches('.').contains('.'));
        match reading.program {
            "chmod" | "chown" | "touch" | "rmdir" => None,
            // These are judged by the names that they write there.
            "cp" | "install" if !reading.is_recursive => None,
            program if is_filled && is_file && listed("mv ln cp git", program) => None,
            "git" if is_current => None,
            _ if is_filled || is_current => Some(Found::plain(Fact::MayWriteLauncher)),
            _ => Some(Found::change(inside, 0)),
        }
    }

    fn read(&self, relative: &str) -> Option<Found> {
        let name = base_name(relative);
        let is_key = KEY_NAMES.has(name) && !name.contains("pub");
        let Some(Guarded { hide: Some(hide), reason, .. }) = names::hidden(relative) else {
            return (is_key && !names::is_generated(relative))
                .then(|| Found::plain(Fact::ReadsKey));
        };
        let reading = &self.act.reading;
        let is_shown =
            !reading.effects.exceeds(Effects::WRITE) && reading.subcommand() != Some("x509");
        let fact = match hide {
            // In the workspace, the sandbox gives a comment or an error in place of these.
            Hide::Comment | Hide::Nothing
                if self.setting.sandboxed
                    && text::is_known(relative)
                    && !relative.starts_with('/') =>
            {
                return None;
            }
            _ if is_key => Fact::ReadsKey,
            // The sandbox looks at the content, and takes the secrets out.
            Hide::Logins | Hide::PrivateKey if self.setting.sandboxed => return None,
            Hide::PrivateKey
                if !is_shown || !text::is_known(name) || CERTIFICATE_NAMES.has(name) =>
            {
                return None;
            }
            Hide::PrivateKey => Fact::ReadsKey,
            _ => Fact::ReadsEnv,
        };
        Some(Found { fact, reason: Some(reason), bytes_after: 0 })
    }

    /// Whether `place` is at or below one of `paths` in some home folder.
    fn in_home(&self, paths: &[(&str, &Guarded)], place: &str) -> Option<Found> {
        let places = self.setting.places;
        let halves =
            place.match_indices('/').filter_map(|(at, _)| place.get(..at).zip(place.get(at + 1..)));
        halves.filter(|(_, rest)| rest.starts_with(['.', 'L'])).find_map(|(folder, rest)| {
            // A project has an `.npmrc` of its own, but an unknown folder with `.ssh` is a home.
            let is_unknown = folder.ends_with(text::is_hole) && !places.is_in_workspace(folder);
            let may_be_home = is_unknown && !listed("*rc *rc.yml", rest);
            (may_be_home || places.is_home(folder)).then(|| among(paths, rest))?
        })
    }

    /// Whether this reads all of a folder with credentials in it.
    fn holds_credentials(&self, access: Access, place: &str) -> bool {
        let (places, folder) = (self.setting.places, place.trim_end_matches(['/', BELOW, STAR]));
        let is_found = place.get(folder.len()..).is_some_and(|rest| rest.contains(BELOW));
        let holds_one = |rest| names::HOME_CREDENTIALS.iter().any(|it| below(rest, it).is_some());
        (access == Access::Tree || is_found)
            && place.starts_with('/')
            && (places.is_home(folder)
                || below(folder, &places.home).is_some()
                || matches!(folder, "/home" | "/Users")
                || below(&places.home, folder).is_some_and(holds_one))
    }
}

/// Whether `place` is at or below one of `paths`.
fn among(paths: &[(&str, &Guarded)], place: &str) -> Option<Found> {
    let (path, guarded) =
        paths.iter().find(|(path, _)| place.starts_with(path) && below(path, place).is_some())?;
    Some(Found::change(guarded, place.len() - path.len()))
}
