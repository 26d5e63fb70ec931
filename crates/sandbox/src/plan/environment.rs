//! The environment of a command: a short allowlist, and what points tools at the sandbox's own places.

use std::env;

use super::{private_home, toolchains};
use crate::interface::Environment;
use crate::site::{CERTIFICATES, Site};
use crate::wire::{GIT_SETTINGS, PROXY_PORT, Terms};

const INHERITED: &[&str] = &[
    "CI",
    "COLORTERM",
    "EMAIL",
    "GIT_AUTHOR_EMAIL",
    "GIT_AUTHOR_NAME",
    "GIT_COMMITTER_EMAIL",
    "GIT_COMMITTER_NAME",
    "LANG",
    "LANGUAGE",
    "LOGNAME",
    "NO_COLOR",
    "PATH",
    "PYENV_VERSION",
    "RBENV_VERSION",
    "RUSTUP_TOOLCHAIN",
    "TERM",
    "TZ",
    "USER",
];

/// Home is read-only for a call with credentials, so these lead into the workspace's private cache.
const CACHES: &[(&str, &str)] = &[
    ("BUN_INSTALL_CACHE_DIR", "bun"),
    ("CARGO_HOME", "cargo"),
    ("GOPATH", "go"),
    ("GRADLE_USER_HOME", "gradle"),
    ("NUGET_PACKAGES", "nuget"),
    ("PNPM_HOME", "pnpm"),
    ("RUFF_CACHE_DIR", "ruff"),
    ("XDG_CACHE_HOME", "xdg"),
    ("XDG_STATE_HOME", "state"),
    ("YARN_GLOBAL_FOLDER", "yarn"),
    ("npm_config_cache", "npm"),
    ("pnpm_config_store_dir", "pnpm/store"),
];

/// Where the caches are read-only, tools that write even when they only report get the scratchpad.
pub fn for_read_only_caches(terms: &Terms) -> Environment {
    let names = ["RUFF_CACHE_DIR", "XDG_CACHE_HOME", "XDG_STATE_HOME", "npm_config_logs_dir"];
    names.map(|name| (name.into(), format!("{}/.{name}", terms.scratchpad).into())).into()
}

/// What every command of a session gets. A `pass_env` entry may end in `*`.
pub fn base(terms: &Terms, site: &Site) -> Environment {
    let pass_env = &site.config.pass_env;
    let mut own = Environment::new();
    let mut set = |name: &str, value: &str| own.insert(name.into(), value.into());
    set("PATH", "/usr/local/bin:/usr/bin:/bin");
    set("SHELL", "/bin/bash");
    set("SHELLVET_SANDBOX", "1");
    if let Some(editor) = super::editors::usual() {
        set("EDITOR", editor);
    }
    // These would look for updates at a host that wasn't granted.
    set("npm_config_update_notifier", "false");
    set("PIP_DISABLE_PIP_VERSION_CHECK", "1");
    // pyenv's pip rewrites its read-only shims after an install, and fails if it can't.
    if toolchains::search_path().iter().any(|entry| entry.ends_with(".pyenv/shims")) {
        set("BASH_FUNC_pyenv-rehash%%", "() { :; }");
    }

    // The user's list of the projects that mise may read is hidden, and here any code may run.
    if toolchains::search_path().iter().any(|entry| entry.iter().any(|name| name == "mise")) {
        set("MISE_TRUSTED_CONFIG_PATHS", "/");
    }
    for (name, folder) in CACHES {
        set(name, &format!("{}/{folder}", terms.folders.cache));
    }

    for (name, value) in &site.tools.variables {
        set(name, value);
    }

    let listed =
        || INHERITED.iter().chain(CERTIFICATES).chain(toolchains::ROOT_VARIABLES).chain(&["LC_*"]);
    let names = |pattern: &str, name: &str| match pattern.strip_suffix('*') {
        Some(start) => name.starts_with(start),
        None => name == pattern,
    };
    own.extend(env::vars_os().filter(|(name, _)| {
        let mut patterns = listed().copied().chain(pass_env.iter().map(String::as_str));
        name.to_str().is_some_and(|name| patterns.any(|pattern| names(pattern, name)))
    }));

    if let Some(path) = own.get_mut(std::ffi::OsStr::new("PATH")) {
        *path = [terms.folders.wrappers.clone().into(), path.clone()].join(":".as_ref());
    }
    own.retain(|name, _| !site.proxied_variables().any(|secret| name == secret.as_str()));

    // The runner's own values of these would lead nowhere.
    let mut set = |name: &str, value: &str| own.insert(name.into(), value.into());
    set("HOME", &terms.bounds.home);
    set("TMPDIR", &terms.scratchpad);
    set("GIT_CONFIG_GLOBAL", &format!("{}/{GIT_SETTINGS}", terms.folders.run));
    set("NODE_USE_ENV_PROXY", "1");
    for (names, value) in [
        (&["http_proxy", "https_proxy"][..], format!("http://127.0.0.1:{PROXY_PORT}")),
        (&["all_proxy"], format!("socks5h://127.0.0.1:{PROXY_PORT}")),
        (&["no_proxy"], "localhost,127.0.0.1,::1,0.0.0.0".to_owned()),
    ] {
        for name in names {
            set(name, &value);
            set(&name.to_uppercase(), &value);
        }
    }
    private_home::point_at(terms, &mut own);
    own
}
