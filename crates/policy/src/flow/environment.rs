//! What the names of variables mean to bash and to the programs that it starts.

use crate::text::{self, ANY, HOST, NUMBER, listed};

/// Bash evaluates what is assigned to these as arithmetic.
const INTEGERS: &str = "RANDOM SRANDOM SECONDS LINENO OPTIND HISTCMD BASHPID PPID UID EUID EPOCHSECONDS MAILCHECK SHLVL PIPESTATUS";

/// Bash fills these with text that the command chooses.
const CHOSEN_BY_COMMAND: &str = "_ REPLY OPTARG OLDPWD FUNCNAME DIRSTACK MAPFILE COMP_WORDBREAKS IFS PS4 BASH_REMATCH BASH_COMMAND \
    BASH_EXECUTION_STRING BASH_ARGV BASH_CMDS BASH_ALIASES";

/// Setting one changes what later commands run even without `export`: bash reads it, or the host
/// commonly exports it.
const STEERING: &str = "PATH HOME PWD OLDPWD SHELL ENV CDPATH GLOBIGNORE EXECIGNORE PS4 PROMPT_COMMAND POSIXLY_CORRECT HISTFILE \
    DIRSTACK FUNCNAME FUNCNEST GROUPS TEXTDOMAIN TEXTDOMAINDIR ZDOTDIR BASH* LD_* DYLD_* GCONV_PATH LOCPATH GLIBC_TUNABLES \
    PAGER MANPAGER EDITOR VISUAL BROWSER LESS LESSOPEN LESSCLOSE MANOPT TAR_OPTIONS RIPGREP_CONFIG_PATH KUBECONFIG DOCKER_HOST \
    GIT_PAGER GIT_EDITOR GIT_SSH* GIT_CONFIG* GIT_ASKPASS GIT_EXEC_PATH GIT_EXTERNAL_DIFF SSH_ASKPASS XDG_CONFIG_* \
    NODE_OPTIONS NODE_PATH PYTHONPATH PYTHONHOME PYTHONSTARTUP PERL5* RUBYOPT RUBYLIB JAVA_HOME JAVA_TOOL_OPTIONS \
    CARGO_HOME RUSTUP_HOME RUSTUP_TOOLCHAIN PYENV_ROOT NVM_DIR GOFLAGS GOROOT";

/// Any program may be given these: they change wording, colour or a build's variant.
const PLAIN: &str = "LANG LANGUAGE LC_* TZ TERM COLUMNS LINES IFS CI DEBUG VERBOSE *COLOR *COLORS CLICOLOR_FORCE COLORTERM TIME_STYLE \
    QUOTING_STYLE *BLOCK_SIZE BLOCKSIZE MANWIDTH NODE_ENV APP_ENV RAILS_ENV RUST_LOG RUST_BACKTRACE PYTHONUNBUFFERED \
    PYTHONDONTWRITEBYTECODE PYTHONIOENCODING PYTHONUTF8 PYTHONHASHSEED DEBIAN_FRONTEND GIT_TERMINAL_PROMPT GIT_OPTIONAL_LOCKS \
    GIT_AUTHOR_* GIT_COMMITTER_* GIT_LITERAL_PATHSPECS CGO_ENABLED GOOS GOARCH PORT AWS_PROFILE AWS_REGION AWS_DEFAULT_REGION";

const PAGERS_AND_EDITORS: &str = "*PAGER EDITOR VISUAL GIT_EDITOR GIT_SEQUENCE_EDITOR";

/// No variable outside [`STEERING`] makes one of these write or run anything.
const DEAF_PROGRAMS: &str = "ls cat head tail wc grep cut tr sort uniq find sed awk jq date stat du df seq basename dirname realpath \
    readlink printenv envsubst env xargs timeout nice sleep mkdir touch cp mv rm ln chmod tee which sh bash dash";

const SYSTEM_FOLDERS: [&str; 7] = [
    "/bin",
    "/usr/bin",
    "/sbin",
    "/usr/sbin",
    "/usr/local/bin",
    "/usr/local/sbin",
    "/opt/homebrew/bin",
];

fn is_upper_case(name: &str) -> bool {
    !name.bytes().any(|byte| byte.is_ascii_lowercase())
}

pub fn is_integer(name: &str) -> bool {
    is_upper_case(name) && listed(INTEGERS, name)
}

/// Whether bash itself may overwrite the variable at any time.
pub fn is_kept_by_bash(name: &str) -> bool {
    name != "IFS" && inherited_value(name) != HOST
}

/// The hole that stands for a variable which the command hasn't set.
pub fn inherited_value(name: &str) -> char {
    if matches!(name, "?" | "#" | "$" | "!") || is_integer(name) {
        NUMBER
    } else if is_upper_case(name) && listed(CHOSEN_BY_COMMAND, name) {
        ANY
    } else {
        HOST
    }
}

/// Whether programs in `folder` are the machine's own.
pub fn is_system_folder(folder: &str) -> bool {
    SYSTEM_FOLDERS.contains(&folder)
}

/// Whether programs run the variable's value as a command.
pub fn holds_command(name: &str) -> bool {
    is_upper_case(name)
        && (listed(PAGERS_AND_EDITORS, name)
            || matches!(name, "GIT_SSH_COMMAND" | "GIT_EXTERNAL_DIFF"))
}

/// Whether giving `name` this value changes what later commands run.
pub fn steers(name: &str, value: &str) -> bool {
    match name {
        // A lone hole here may be another, unset variable, and an empty entry is the current folder.
        "PATH" => {
            !value.split(':').all(|folder| is_system_folder(folder) || folder == INHERITED_PATH)
        }
        // Bash splits even quoted text at the bytes of a wide separator.
        "IFS" => value.contains(|c: char| !c.is_ascii() && !text::is_hole(c)),
        _ if !is_upper_case(name) => false,
        _ if listed(PAGERS_AND_EDITORS, name) => !matches!(value, "" | "cat" | "true" | ":"),
        _ => listed(STEERING, name),
    }
}

/// What `$PATH` holds until the command sets it.
pub const INHERITED_PATH: &str = "/\u{FDD2}\u{FDD2}";

/// Whether the exported variable `name` may make `program` do more than its spec says.
pub fn may_alter(name: &str, program: &str) -> bool {
    let is_plain = if is_upper_case(name) {
        // Setting one of the others to a value that steers is reported where it happens.
        listed(PLAIN, name) || listed(PAGERS_AND_EDITORS, name) || name == "PATH"
    } else {
        text::is_identifier(name)
            && name == name.to_ascii_lowercase()
            && !name.ends_with("_proxy")
            && !name.contains("_config")
    };
    !is_plain && !listed(DEAF_PROGRAMS, program)
}
