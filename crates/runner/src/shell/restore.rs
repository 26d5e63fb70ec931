//! Hands a shell's state and its command to bash.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::LazyLock;

use shellvet_host::paths::is_within;
use shellvet_policy::ShellVariable;
use shellvet_sandbox::{Environment, SIDE_FILE, in_memory};

use super::{Shell, saved};

/// What bash runs in place of the command. It is one line, so the command's lines count from 1.
const RESTORING: &str = "IFS= builtin read -rd '' -u 250 __shellvet_carry; \
    builtin eval -- \"$__shellvet_carry\"; builtin eval -- \"$__shellvet_resume$__shellvet_command\"";
const SAVING: &str =
    "; { builtin eval -- \"$__shellvet_save\"; } 2>&-; builtin exit \"$__shellvet_status\"";
const _: () = assert!(SIDE_FILE == 250);

/// A larger state is not carried.
const MAX_BYTES: u64 = 1 << 20;

/// Bash lists variables only by the start of their names, unless it forks.
static SAVE: LazyLock<String> = LazyLock::new(|| {
    let initials = ('A'..='Z').chain('a'..='z').chain(['_']);
    let names: String = initials.map(|initial| format!("\"${{!{initial}@}}\" ")).collect();
    include_str!("save.bash").replace("NAMES", &names)
});

/// A call in a shell, until its end.
pub struct Start {
    pub shell: Shell,
    /// `None` if there is nothing to restore or save.
    pub file: Option<File>,
    /// Where bash's answer begins in the file.
    length: u64,
    /// Where the call starts, if it can't change the shell. Most can't, and saving is slow.
    stays_in: Option<String>,
}

#[derive(Default)]
struct Steps(Vec<u8>);

impl Start {
    pub fn new(shell: Shell, command: &str, cwd: &str, workspace: &str) -> io::Result<Self> {
        // Only bash's answer shows that a folder of the sandbox's own is still there.
        let stays = is_within(workspace, cwd) && shell.state.is_unchanged_by(command);
        let stays_in = stays.then(|| cwd.to_owned());
        let mut restoring = Steps::default();
        restoring.restore(&shell);
        if stays && restoring.0.is_empty() {
            return Ok(Self { shell, file: None, length: 0, stays_in });
        }
        let save = if stays { "" } else { &SAVE };
        let mut steps = Steps([save, include_str!("restore.bash"), "\0"].concat().into());
        steps.add("command", "", command);
        steps.0.append(&mut restoring.0);
        let (file, length) = (Some(in_memory(&steps.0)?), steps.0.len() as u64);
        Ok(Self { shell, file, length, stays_in })
    }

    /// `None` if bash can run the command as it is.
    pub fn script(&self) -> Option<String> {
        let saving = if self.stays_in.is_some() { "" } else { SAVING };
        self.file.as_ref().map(|_| [RESTORING, saving].concat())
    }

    /// Bash takes functions from its environment, and checks that each is no more than that.
    pub fn functions(&self) -> Environment {
        let functions = self.shell.state.functions.iter();
        functions.map(|(name, text)| (format!("BASH_FUNC_{name}%%").into(), text.into())).collect()
    }

    /// The state that bash has saved, beside the `environment` that it started with.
    pub fn ended(&self, environment: &Environment) -> Result<Shell, &'static str> {
        let (None, Some(file)) = (&self.stays_in, &self.file) else {
            return Ok(Shell { folder: self.stays_in.clone(), ..self.shell.clone() });
        };
        let size = file.metadata().map_or(0, |it| it.len()).saturating_sub(self.length);
        if size > MAX_BYTES {
            return Err("its variables and functions are larger than 1 MiB");
        }
        let mut bytes = vec![0; size as usize];
        let read = file.read_exact_at(&mut bytes, self.length).ok();
        let mut inherited = environment.clone();
        self.functions().keys().for_each(|name| drop(inherited.remove(name)));
        read.and_then(|()| saved::read(&bytes, &inherited))
            .ok_or("bash was replaced or killed before its end")
    }
}

impl Steps {
    fn add(&mut self, step: &str, name: &str, value: &str) {
        [step, name, value].iter().for_each(|field| self.0.extend(field.bytes().chain([0])));
    }

    fn restore(&mut self, Shell { state, exported_functions, umask, status, .. }: &Shell) {
        state.unset.iter().for_each(|name| self.add("unset", name, ""));
        state.variables.iter().for_each(|(name, variable)| self.variable(name, variable));
        for name in state.functions.keys().filter(|name| !exported_functions.contains(*name)) {
            self.add("local-function", name, "");
        }
        umask.iter().for_each(|mask| self.add("umask", "", mask));
        for (name, is_on) in &state.options {
            let step = if name == "xtrace" { "trace" } else { "option" };
            self.add(step, name, if *is_on { "-s" } else { "-u" });
        }
        if *status != 0 {
            self.add("status", "", &status.to_string());
        }
    }

    /// Its attributes come last: bash would evaluate what is assigned to an integer.
    fn variable(&mut self, name: &str, ShellVariable { attributes, values, keys }: &ShellVariable) {
        let kind = attributes.matches(['a', 'A']).next();
        match (name, kind) {
            ("@", _) => return values.iter().for_each(|it| self.add("argument", "", it)),
            ("DIRSTACK", _) => {
                return values.iter().rev().for_each(|it| self.add("folder", "", it));
            }
            (_, Some(kind)) => {
                self.add("array", name, kind);
                for (key, value) in keys.iter().zip(values) {
                    self.add("key", "", key);
                    self.add("element", name, value);
                }
            }
            (_, None) => {
                self.add("unset", name, "");
                values.iter().for_each(|value| self.add("value", name, value));
            }
        }
        self.add("attributes", name, if attributes.is_empty() { "-" } else { attributes });
    }
}
