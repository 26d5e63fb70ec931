//! The names that shellvet guards by default.

/// Credentials, relative to a home folder. Each covers everything below it.
pub const HOME_CREDENTIALS: &[&str] = &[
    ".ssh",
    ".gnupg",
    ".aws",
    ".azure",
    ".kube",
    ".oci",
    ".netrc",
    ".npmrc",
    ".yarnrc.yml",
    ".pypirc",
    ".pgpass",
    ".my.cnf",
    ".s3cfg",
    ".boto",
    ".vault-token",
    ".git-credentials",
    ".password-store",
    ".terraformrc",
    ".terraform.d/credentials.tfrc.json",
    ".docker/config.json",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".gem/credentials",
    ".m2/settings.xml",
    ".gradle/gradle.properties",
    ".cache/huggingface/token",
    ".claude/.credentials.json",
    ".codex/auth.json",
    ".gemini/oauth_creds.json",
    ".config/gcloud",
    ".config/gh/hosts.yml",
    ".config/git/credentials",
    ".config/glab-cli",
    ".config/rclone",
    ".config/sops/age",
    ".config/google-chrome",
    ".config/chromium",
    ".mozilla/firefox",
    ".local/share/keyrings",
    "Library/Keychains",
];

/// Credentials of the machine.
pub const SYSTEM_CREDENTIALS: &[&str] = &[
    "/etc/shadow",
    "/etc/shadow-",
    "/etc/gshadow",
    "/etc/gshadow-",
    "/etc/krb5.keytab",
    "/etc/ssl/private",
    "/etc/ssh/ssh_host_rsa_key",
    "/etc/ssh/ssh_host_ecdsa_key",
    "/etc/ssh/ssh_host_ed25519_key",
    "/run/secrets",
    "/var/run/secrets",
];

/// Folders of dependencies and build output. What they hold is not the user's secret.
pub const DEPENDENCY_FOLDERS: &[&str] = &[
    "node_modules",
    "site-packages",
    "dist-packages",
    ".venv",
    "venv",
    ".tox",
    "__pycache__",
    "vendor",
    "target",
    "build",
    "dist",
    ".next",
];

/// The dependency folders that hold other people's whole projects.
const PACKAGE_FOLDERS: &[&str] = &["node_modules", "site-packages", "dist-packages", "vendor"];

const TEMPLATE_ENDINGS: &[&str] =
    &[".example", ".sample", ".template", ".tmpl", ".dist", ".defaults"];

const SHELL_START_UP_FILES: &[&str] = &[
    ".bashrc",
    ".bash_profile",
    ".bash_login",
    ".bash_logout",
    ".bash_aliases",
    ".profile",
    ".zshrc",
    ".zshenv",
    ".zprofile",
    ".zlogin",
    ".zlogout",
    ".kshrc",
    ".cshrc",
    ".tcshrc",
    ".envrc",
];

/// Each covers everything below it.
const EDITOR_AND_AGENT_SETTINGS: &[&str] =
    &[".vscode", ".idea", ".zed", ".claude", ".codex", ".cursor", ".gemini", ".mcp.json"];

/// Why a path is protected from change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protected {
    /// `.env`, `.env.*`, `*.pem` or `*.key`.
    Secret,
    /// A shell reads it when it starts.
    ShellStartUp,
    /// Git runs it.
    GitHook,
    /// It can tell git to run a program.
    GitConfig,
    /// An editor or agent runs what it names.
    ToolSettings,
    /// shellvet's own policy.
    Policy,
}

/// Whether a file of this name holds environment secrets, and so is hidden.
pub fn is_env_file(name: &str) -> bool {
    name == ".env"
        || (name.starts_with(".env.") && !TEMPLATE_ENDINGS.iter().any(|end| name.ends_with(end)))
}

/// Whether a file of this name is a secret.
pub fn is_secret(name: &str) -> bool {
    is_env_file(name) || name.ends_with(".pem") || name.ends_with(".key")
}

/// Whether `path` lies inside a dependency or build folder.
pub fn in_dependency_folder(path: &str) -> bool {
    path.rsplit('/').skip(1).any(|folder| DEPENDENCY_FOLDERS.contains(&folder))
}

/// Why `path` is protected. Give it relative to the workspace where it is inside, so that the
/// folders above the workspace don't count.
pub fn protection(path: &str) -> Option<Protected> {
    let name = path.rsplit('/').next().unwrap_or(path);
    if let Some(kind) = git_protection(path, name) {
        Some(kind)
    } else if is_shipped(path) {
        None
    } else if is_secret(name) {
        Some(Protected::Secret)
    } else if SHELL_START_UP_FILES.contains(&name) {
        Some(Protected::ShellStartUp)
    } else if name == "shellvet.toml" {
        Some(Protected::Policy)
    } else {
        path.split('/')
            .any(|part| EDITOR_AND_AGENT_SETTINGS.contains(&part))
            .then_some(Protected::ToolSettings)
    }
}

/// The shortest start of the protected `path` that is itself protected, such as the `.vscode` of
/// `.vscode/tasks.json`. `relative` is the end of it that counts, as for [`protection`].
pub fn protected_start<'p>(path: &'p str, relative: &str) -> &'p str {
    // Each look costs as much as the start is long.
    let mut ends = relative.match_indices('/').map(|(at, _)| at).take(64);
    let end = ends.find(|&end| relative.get(..end).and_then(protection).is_some());
    let cut = relative.len() - end.unwrap_or(relative.len());
    path.get(..path.len().saturating_sub(cut)).unwrap_or(path)
}

/// Build output holds test keys, and packages ship start-up files and editor settings too.
fn is_shipped(path: &str) -> bool {
    let Some((folders, name)) = path.rsplit_once('/').filter(|_| !path.starts_with('/')) else {
        return false;
    };
    let exempt = if is_secret(name) { DEPENDENCY_FOLDERS } else { PACKAGE_FOLDERS };
    let mut folders =
        folders.split('/').take_while(|part| !EDITOR_AND_AGENT_SETTINGS.contains(part));
    path.ends_with("certifi/cacert.pem") || folders.any(|part| exempt.contains(&part))
}

fn git_protection(path: &str, name: &str) -> Option<Protected> {
    if name == ".gitconfig" {
        return Some(Protected::GitConfig);
    }
    let depth = path.rsplit('/').position(|part| part == ".git")?;
    let inside = || path.rsplit('/').take(depth);
    // A branch may be called `hooks` or `config`.
    if matches!(inside().last()?, "refs" | "logs") {
        None
    } else if inside().any(|part| part == "hooks") {
        (!name.ends_with(".sample")).then_some(Protected::GitHook)
    } else {
        // `commondir` says in which folder the settings and hooks are.
        matches!(name, "config" | "config.worktree" | "commondir").then_some(Protected::GitConfig)
    }
}
