//! What must be readable for the programs on `PATH` to work.

use std::path::{Path, PathBuf};
use std::{env, fs};

/// Folders, relative to home, that hold whole toolchains behind their `bin` or shims.
const MANAGERS: &[&str] = &[
    ".asdf",
    ".bun",
    ".deno",
    ".fnm",
    ".ghcup",
    ".goenv",
    ".jenv",
    ".local/share/fnm",
    ".local/share/mise",
    ".local/share/pnpm",
    ".nodenv",
    ".nvm",
    ".opam",
    ".pyenv",
    ".rbenv",
    ".rvm",
    ".sdkman",
    ".volta",
];

/// Where the programs in `~/.local/bin` keep the rest of themselves.
const BEHIND_LOCAL_BIN: &[&str] = &[
    ".local/lib",
    ".local/pipx",
    ".local/share/pipx",
    ".local/share/uv/python",
    ".local/share/uv/tools",
];

/// In home: the default versions that such managers go by, and the browsers of test tools.
const ALWAYS_SHOWN: &[&str] =
    &[".cache/Cypress", ".cache/ms-playwright", ".cache/puppeteer", ".tool-versions"];

/// Variables that name a toolchain's folder.
pub const ROOT_VARIABLES: &[&str] = &[
    "ASDF_DATA_DIR",
    "CONDA_PREFIX",
    "DOTNET_ROOT",
    "GOROOT",
    "JAVA_HOME",
    "MISE_DATA_DIR",
    "NVM_DIR",
    "PLAYWRIGHT_BROWSERS_PATH",
    "PYENV_ROOT",
    "RBENV_ROOT",
    "RUSTUP_HOME",
    "VIRTUAL_ENV",
    "VOLTA_HOME",
];

/// The absolute entries of `PATH`.
pub fn search_path() -> Vec<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_else(|| "/usr/local/bin:/usr/bin:/bin".into());
    env::split_paths(&path).filter(|entry| entry.is_absolute()).collect()
}

pub fn on_path(program: &str) -> Option<PathBuf> {
    search_path().into_iter().map(|folder| folder.join(program)).find(|path| path.is_file())
}

/// The folders to mount. Some may not exist.
pub fn folders(home: &Path, is_trusted: impl Fn(&Path) -> bool) -> Vec<PathBuf> {
    let mut folders: Vec<PathBuf> =
        ROOT_VARIABLES.iter().filter_map(env::var_os).map(Into::into).collect();
    folders.extend(ALWAYS_SHOWN.iter().map(|name| home.join(name)));
    for entry in search_path().into_iter().filter(|entry| !entry.starts_with("/usr")) {
        let manager =
            MANAGERS.iter().map(|name| home.join(name)).find(|own| entry.starts_with(own));
        if entry == home.join(".local/bin") {
            folders.extend(BEHIND_LOCAL_BIN.iter().map(|name| home.join(name)));
        } else if let Some(whole) = manager.or_else(|| installation(&entry)) {
            folders.push(whole);
        }
        if entry.starts_with(home) && (entry.ends_with("bin") || entry.ends_with("mise/shims")) {
            folders.extend(linked_from(&entry, &is_trusted));
        }
        if entry.join("rustup").exists() {
            folders.extend([home.join(".rustup"), entry.with_file_name(".rustup")]);
        }
        folders.push(entry);
    }
    folders.retain(|folder| {
        folder.is_absolute() && !home.starts_with(folder) && *folder != home.join(".local")
    });
    folders
}

/// The programs that symlinks in `folder` lead to, each with its installation.
fn linked_from(folder: &Path, is_trusted: impl Fn(&Path) -> bool) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let links = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()));
    let leaves = |link: &PathBuf| fs::read_link(link).is_ok_and(|target| target.iter().count() > 1);
    let mut found = Vec::new();
    for link in links.map(|entry| entry.path()).filter(|link| leaves(link) && is_trusted(link)) {
        if let Some(program) = link.canonicalize().ok().filter(|program| program.is_file()) {
            found.extend(program.parent().and_then(installation).into_iter().chain([link]));
        }
    }
    found
}

/// The folder above `bin`, if it is an installed program's and not a project of the user's.
fn installation(entry: &Path) -> Option<PathBuf> {
    let prefix = entry.parent().filter(|_| entry.ends_with("bin") || entry.ends_with("shims"))?;
    let has = |name: &&str| prefix.join(name).exists();
    let is_installed = ["lib", "libexec", "pkg/tool", "share", "versions"].iter().any(has);
    (is_installed && (!has(&".git") || has(&"Cellar") || has(&"shims"))).then(|| prefix.to_owned())
}
