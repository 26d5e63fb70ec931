//! The home folder that commands get: one for each workspace, among its caches.
//!
//! Nothing is mounted in it, since a command could rename the folders above a mount, and the guard
//! goes by path. Symlinks lead to what the sandbox shows of the real home.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, OFlags, readlinkat, symlinkat, unlinkat};
use shellvet_history::Disk;
use shellvet_host::paths::is_within;
use shellvet_host::tools::ToolSettings;

use super::layout::Layout;
use super::toolchains;
use crate::interface::Environment;
use crate::session_folder::OwnFolders;
use crate::wire::Terms;

/// Where installers put programs, from the caches. They come last on `PATH`, so that no command can
/// replace a program that a later one is granted more for.
pub const PROGRAM_FOLDERS: &[&str] =
    &["home/.local/bin", "npm-global/bin", "cargo/bin", "go/bin", "pnpm", "pnpm/bin"];
/// Tools add to these, so each entry gets a link of its own.
const MERGED: &[&str] = &[
    ".cache/ms-playwright",
    ".cache/Cypress",
    ".cache/puppeteer",
    ".config",
    ".local/bin",
    ".local/lib",
    ".local/share",
];
/// The programs installed there go by the real path, and their installers start afresh.
const UNLINKED: &[&str] = &[".local/pipx", ".local/share/pipx", ".local/share/uv/tools"];

/// Package managers look for these in each folder above a project. Without mounts they find a hidden
/// one there, and fail unless it opens.
const SOUGHT_ABOVE: &[&str] = &[".npmrc", ".yarnrc", ".yarnrc.yml", ".cargo/config.toml"];
const EMPTY: &str = "/dev/null";

/// Home is the real one where it is writable anyway, as when it is the workspace.
pub fn is_used(terms: &Terms) -> bool {
    !terms.bounds.writable.iter().any(|folder| is_within(&folder.path, &terms.bounds.home))
}

/// Whether a call with these `paths` in home is about the user's own files. Through a link, `find ~/app`
/// would find nothing, and `python -m venv ~/app/env` would store a path that the host lacks.
pub fn means_real_home(paths: &[String], layout: &Layout) -> bool {
    let is_users = |path: &String| {
        layout.is_writable(path)
            || (layout.shows(path) && Path::new(path).exists())
            || layout.mounts.keys().any(|mount| is_within(path, mount))
    };
    !paths.is_empty() && paths.iter().all(is_users)
}

pub fn point_at(terms: &Terms, environment: &mut Environment) {
    let (cache, path) = (&terms.folders.cache, environment.entry("PATH".into()).or_default());
    PROGRAM_FOLDERS.iter().for_each(|folder| path.push(format!(":{cache}/{folder}")));
    let home = format!("{cache}/home");
    // It would put its links beside itself.
    let corepack = "() { case $1 in enable | disable) mkdir -p \"$SHELLVET_CACHE/home/.local/bin\"; \
         set -- \"$1\" --install-directory \"$SHELLVET_CACHE/home/.local/bin\" \"${@:2}\" ;; esac; \
         command corepack \"$@\"; }";
    environment.insert("SHELLVET_CACHE".into(), cache.into());
    if toolchains::on_path("corepack").is_some() {
        environment.insert("BASH_FUNC_corepack%%".into(), corepack.into());
    }
    if is_used(terms) {
        environment.insert("HOME".into(), home.clone().into());
        // Java takes its home from the list of users.
        let options = environment.entry("MAVEN_OPTS".into()).or_default();
        options.push(format!(" -Duser.home={home}"));
    }
}

/// Has `npm install -g` write to the caches. As a variable, this setting would stop nvm.
pub fn add_npm_prefix(tools: &mut ToolSettings, OwnFolders { run, cache, .. }: &OwnFolders) {
    let Some(node) = toolchains::on_path("node") else { return };
    let mut text = format!("\nprefix={cache}/npm-global\n");
    // npm looks for the machine's settings below the prefix.
    let shared =
        node.canonicalize().ok().and_then(|it| Some(it.parent()?.with_file_name("etc/npmrc")));
    text.extend(
        shared.filter(|it| it.is_file()).map(|it| format!("globalconfig={}\n", it.display())),
    );
    match tools.files.iter_mut().find(|(name, _)| name == "npmrc") {
        Some((_, carried)) => carried.extend(text.bytes()),
        None => tools.files.push(("npmrc".to_owned(), text.into())),
    }
    tools.variables.insert("NPM_CONFIG_USERCONFIG".to_owned(), format!("{run}/npmrc"));
}

/// Without mounts, no link can be put where a tool looks for its settings.
pub fn carried(
    tools: &ToolSettings,
    OwnFolders { run, session, .. }: &OwnFolders,
) -> Vec<(String, String)> {
    if session.is_none() {
        return Vec::new();
    }
    let copies = || tools.files.iter().map(|(name, _)| format!("{run}/{name}"));
    let linked = tools.links.iter().flat_map(|(at, to)| {
        let at = at.trim_start_matches('/');
        copies().filter_map(move |copy| {
            let rest = copy.strip_prefix(to).filter(|_| is_within(to, &copy))?;
            Some((format!("{at}{rest}"), copy))
        })
    });
    let with_cache = linked.flat_map(|(end, copy)| {
        // Cargo's home among the caches has no dot in its name.
        let in_cache =
            end.contains('/').then(|| (end.trim_start_matches('.').to_owned(), copy.clone()));
        in_cache.into_iter().chain([(end, copy)])
    });
    with_cache.chain(SOUGHT_ABOVE.iter().map(|&end| (end.into(), EMPTY.into()))).collect()
}

/// Brings the links up to date. Commands can write there, so no symlink is followed.
pub fn furnish(cache: &Path, terms: &Terms, layout: &Layout) -> io::Result<()> {
    let home = &terms.bounds.home;
    let linker = Linker { cache: Disk::at(cache)?, home: home.as_ref(), layout };
    linker.mirror("home".as_ref(), home.as_ref())?;
    if layout.shows(&format!("{home}/.cache/ms-playwright"))
        || layout.shows(&format!("{home}/.cache/Cypress"))
    {
        linker.mirror("xdg".as_ref(), &linker.home.join(".cache"))?;
    }
    // A command that opens one of these empty files gets the carried copy.
    for (end, _) in terms.carried.iter().filter(|(_, copy)| copy != EMPTY) {
        let folder = Path::new(if end.starts_with('.') { "home" } else { "" });
        linker.write_once(&folder.join(end), "")?;
    }
    // Otherwise pnpm tries each folder above the project for a store on the same mount.
    let store = "store-dir=${SHELLVET_CACHE}/pnpm/store\n";
    linker.write_once("home/.config/pnpm/rc".as_ref(), store)
}

struct Linker<'a> {
    cache: Disk,
    home: &'a Path,
    layout: &'a Layout,
}

impl Linker<'_> {
    /// Links what is shown of the folder `real` into the folder `private`.
    fn mirror(&self, private: &Path, real: &Path) -> io::Result<()> {
        let folder = self.cache.private_folder(private)?;
        let (present, mut wanted) = (self.cache.names(private)?, self.shown_in(real));
        wanted.retain(|name| !UNLINKED.iter().any(|it| self.home.join(it) == real.join(name)));
        for name in present {
            let Ok(target) = readlinkat(&folder, &name, Vec::new()) else { continue };
            let path = real.join(&name);
            let is_ours = target.as_bytes() == path.as_os_str().as_encoded_bytes();
            if is_ours && !(wanted.contains(&name) && self.is_whole(&path)) {
                unlinkat(&folder, &name, AtFlags::empty())?;
            } else {
                wanted.remove(&name);
            }
        }
        for name in wanted {
            let (private, real) = (private.join(&name), real.join(&name));
            // What a command has put in the way stays.
            if self.is_python_library(&real) {
                let _ = self.add_python_packages(&private, &real);
            } else if !(self.is_whole(&real) && symlinkat(&real, &folder, &name).is_ok()) {
                let _ = real.is_dir().then(|| self.mirror(&private, &real));
            }
        }
        Ok(())
    }

    /// The names in `folder` that the sandbox shows, or that lead to something that it shows.
    fn shown_in(&self, folder: &Path) -> BTreeSet<OsString> {
        if self.layout.shows(&folder.to_string_lossy()) {
            let entries = fs::read_dir(folder).into_iter().flatten().flatten();
            return entries.map(|entry| entry.file_name()).collect();
        }
        let mounts = self.layout.mounts.keys().map(Path::new);
        let shown = mounts.chain(self.layout.links.keys().map(PathBuf::as_path));
        shown
            .filter_map(|path| Some(path.strip_prefix(folder).ok()?.iter().next()?.into()))
            .collect()
    }

    /// Whether one link stands for all of `path`.
    fn is_whole(&self, path: &Path) -> bool {
        let is_merged = MERGED.iter().any(|merged| self.home.join(merged).starts_with(path));
        self.layout.is_writable(path)
            || self.layout.links.contains_key(path)
            || (self.layout.shows(&path.to_string_lossy()) && !is_merged)
    }

    fn is_python_library(&self, path: &Path) -> bool {
        path.parent() == Some(&self.home.join(".local/lib"))
            && !self.layout.is_writable(path)
            && path.join("site-packages").is_dir()
    }

    /// The user's packages come after the private ones, so that pip can upgrade one of them.
    fn add_python_packages(&self, private: &Path, real: &Path) -> io::Result<()> {
        let literal = serde_json::to_string(&real.join("site-packages"))?;
        let line = format!("import site; site.addsitedir({literal})\n");
        self.write_once(&private.join("site-packages/shellvet-user.pth"), &line)
    }

    fn write_once(&self, path: &Path, text: &str) -> io::Result<()> {
        self.cache.private_folder(path.parent().unwrap_or(path))?;
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL;
        self.cache.open(path, flags).map_or(Ok(()), |mut file| file.write_all(text.as_bytes()))
    }
}
