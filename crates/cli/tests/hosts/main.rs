//! `check`, `rules`, `hook`, `init`, `completions` and `man`, through the binary, in a scratch home.

mod check;
mod hook;
mod import;
mod init;
#[cfg(target_os = "linux")]
mod sandbox;

use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

const BINARY: &str = env!("CARGO_BIN_EXE_shellvet");
const POLICY: &str = "home/.config/shellvet/policy.toml";

/// A `home` and a workspace, `app`, in which commands start.
struct Scratch(tempfile::TempDir);

struct Output {
    status: i32,
    stdout: String,
    stderr: String,
}

impl Scratch {
    fn new() -> Self {
        // Outside /tmp, which policies treat as scratch space.
        let scratch = Self(tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap());
        for folder in ["home", "app/src"] {
            fs::create_dir_all(scratch.path(folder)).unwrap();
        }
        scratch
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(name)
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("HOME", self.path("home")).current_dir(self.path("app"));
        command
    }

    fn run(&self, args: &[&str]) -> Output {
        feed(self.command(BINARY).args(args), "")
    }

    fn succeed(&self, args: &[&str]) -> String {
        let output = self.run(args);
        assert_eq!(output.status, 0, "{args:?}: {}", output.stderr);
        output.stdout
    }
}

fn feed(command: &mut Command, input: impl AsRef<[u8]>) -> Output {
    let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = piped.spawn().unwrap();
    let _ = child.stdin.take().unwrap().write_all(input.as_ref());
    let output = child.wait_with_output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    Output { status: output.status.code().unwrap(), stdout, stderr }
}

#[test]
fn bash_completes_subcommands_and_hosts() {
    let scratch = Scratch::new();
    let script = scratch.succeed(&["completions", "bash"])
        + r#"COMP_WORDS=(shellvet hook ge); COMP_CWORD=2; _shellvet shellvet ge hook; echo "${COMPREPLY[@]}""#;
    assert_eq!(feed(&mut scratch.command("bash"), script).stdout, "gemini\n");
}

#[test]
fn each_subcommand_has_a_man_page() {
    let scratch = Scratch::new();
    assert!(scratch.succeed(&["man"]).contains("shellvet\\-hook(1)"));
    scratch.succeed(&["man", "--out", "man1"]);
    assert!(scratch.read("app/man1/shellvet-init.1").contains("\\-\\-undo"));
}
