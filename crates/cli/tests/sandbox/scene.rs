//! A scratch home and workspace for one user.

use std::cell::Cell;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::Value;

const NOBODY: u32 = 65534;

pub struct Scene {
    pub root: PathBuf,
    pub home: PathBuf,
    pub workspace: PathBuf,
    pub env: Vec<(String, String)>,
    user: Option<u32>,
    scripts: Cell<u32>,
}

/// Whether `auto` has to choose Landlock in this run. tests/containers/ has the program that sees to it.
pub fn is_landlock() -> bool {
    std::env::var("SHELLVET_TEST_BACKEND").is_ok_and(|name| name == "landlock")
}

pub fn each_user(test: impl Fn(&mut Scene)) {
    test(&mut Scene::new(None));
    if fs::metadata("/proc/self").unwrap().uid() == 0 {
        eprintln!("as nobody:");
        test(&mut Scene::new(Some(NOBODY)));
    }
}

impl Scene {
    pub fn new(user: Option<u32>) -> Self {
        Self::within(&std::env::temp_dir(), user)
    }

    pub fn within(parent: &Path, user: Option<u32>) -> Self {
        let root =
            tempfile::Builder::new().prefix("shellvet-test-").tempdir_in(parent).unwrap().keep();
        fs::set_permissions(&root, fs::Permissions::from_mode(0o755)).unwrap();
        let (home, workspace, bin) =
            (root.join("home"), root.join("home/work space"), root.join("bin"));
        for folder in [&home, &workspace, &bin] {
            fs::create_dir(folder).unwrap();
            chown(folder, user, user).unwrap();
        }
        // Another user may not reach the build folder. A copy by `cp` is never open in our children.
        let (built, own) = (env!("CARGO_BIN_EXE_shellvet"), bin.join("shellvet"));
        if fs::hard_link(built, &own).is_err() {
            assert!(Command::new("cp").arg(built).arg(own).status().unwrap().success());
        }
        let reachable = |folder: &PathBuf| {
            user.is_none()
                || folder.ancestors().all(|it| it.metadata().is_ok_and(|it| it.mode() & 1 != 0))
        };
        let usual = ["/usr/bin", "/bin"].map(PathBuf::from);
        let inherited: Vec<_> = std::env::split_paths(&std::env::var_os("PATH").unwrap())
            .filter(reachable)
            .filter(|folder| folder.join("node").exists())
            .collect();
        let path = [bin, home.join(".cargo/bin")].into_iter().chain(usual).chain(inherited);
        let path = std::env::join_paths(path).unwrap().into_string().unwrap();
        let env = [("HOME", home.to_str().unwrap()), ("PATH", &path), ("LANG", "C.UTF-8")];
        let env = env.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
        let scene = Self { root, home, workspace, env, user, scripts: Cell::new(0) };
        scene.policy("");
        let identity =
            "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n";
        fs::write(scene.home.join(".gitconfig"), identity).unwrap();
        scene
    }

    pub fn set(&mut self, name: &str, value: impl ToString) {
        self.env.push((name.to_owned(), value.to_string()));
    }

    /// The user's policy, in workspace mode.
    pub fn policy(&self, toml: &str) {
        let folder = self.home.join(".config/shellvet");
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join("policy.toml"), format!("mode = 'workspace'\n{toml}")).unwrap();
    }

    pub fn program(&self, name: &str) -> Command {
        let mut command = Command::new(name);
        command
            .env_clear()
            .envs(self.env.iter().cloned())
            .current_dir(&self.workspace)
            .stdin(Stdio::null());
        if let Some(user) = self.user {
            command.uid(user).gid(user);
        }
        command
    }

    pub fn shellvet(&self, args: &[&str]) -> Command {
        let mut command = self.program(self.root.join("bin/shellvet").to_str().unwrap());
        command.args(args);
        command
    }

    /// Runs a script outside the sandbox, which must succeed, and returns what it printed.
    #[track_caller]
    pub fn host(&self, script: &str) -> String {
        let output = self.program("bash").args(["-euc", script]).output().unwrap();
        assert!(
            output.status.success(),
            "{script}\n{}{}",
            text(&output.stdout),
            text(&output.stderr)
        );
        text(&output.stdout)
    }

    /// A command that the policy can't read into, so that only the sandbox stands in its way.
    pub fn opaque(&self, script: &str) -> String {
        self.opaque_in("bash", &format!("set -eu\n{script}"))
    }

    pub fn python(&self, script: &str) -> String {
        self.opaque_in("python3", script)
    }

    fn opaque_in(&self, interpreter: &str, script: &str) -> String {
        let path =
            self.root.join(format!("bin/job-{}", self.scripts.replace(self.scripts.get() + 1)));
        fs::write(&path, script).unwrap();
        format!("{interpreter} {}", path.display())
    }

    pub fn output(&self, args: &[&str]) -> Output {
        self.shellvet(args).output().unwrap()
    }

    #[track_caller]
    pub fn run_with(&self, flags: &[&str], command: &str) -> Ran {
        let output = self.output(&[&["run", "--json", "--yes"], flags, &[command]].concat());
        let result = serde_json::from_slice(&output.stdout)
            .unwrap_or_else(|_| panic!("{}", text(&output.stderr)));
        Ran(result)
    }

    #[track_caller]
    pub fn run(&self, script: &str) -> Ran {
        self.run_with(&[], &self.opaque(script))
    }

    /// Runs a script in the sandbox, which must succeed with no violation.
    #[track_caller]
    pub fn works(&self, script: &str) -> String {
        self.run(script).clean()
    }

    /// Each line must fail in the sandbox.
    #[track_caller]
    pub fn all_fail(&self, lines: &str) -> Ran {
        let attempts = lines.lines().map(str::trim).filter(|line| !line.is_empty());
        let script: String = attempts
            .map(|line| format!("if ({line}) >/dev/null; then cat <<'END'\n{line}\nEND\nfi\n"))
            .collect();
        let ran = self.run(&script);
        assert_eq!((ran.code(), ran.stdout()), (0, ""), "these succeeded; {}", ran.0["stderr"]);
        ran
    }

    /// Every name, kind, mode, link and content below `folder`.
    pub fn snapshot(&self, folder: &str) -> String {
        self.host(&format!(
            "cd {folder}; find . -mindepth 1 -printf '%p %y %m %l\\n' | sort; find . -type f -exec md5sum {{}} + | sort -k2"
        ))
    }

    pub fn has(&self, path: impl AsRef<Path>) -> bool {
        self.workspace.join(path).symlink_metadata().is_ok()
    }

    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.workspace.join(path)).unwrap()
    }

    /// The processes whose command line names this scene, and the bubblewraps that started in it.
    pub fn processes(&self) -> Vec<(u32, String)> {
        let entries = fs::read_dir("/proc").unwrap().flatten();
        let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        let lines = pids
            .filter_map(|pid| Some((pid, text(&fs::read(format!("/proc/{pid}/cmdline")).ok()?))));
        let started_here = |pid: &u32| {
            fs::read_link(format!("/proc/{pid}/cwd")).is_ok_and(|it| it.starts_with(&self.root))
        };
        let is_ours = |(pid, line): &(u32, String)| {
            line.contains(self.root.to_str().unwrap()) || is_the_sandboxs(line) && started_here(pid)
        };
        lines.filter(is_ours).collect()
    }
}

/// Whether a command line is that of a keeper or supervisor, on either back end.
pub fn is_the_sandboxs(line: &str) -> bool {
    line.contains("bwrap") || line.contains("--internal-landlock-keeper")
}

impl Drop for Scene {
    fn drop(&mut self) {
        // The next scene may want the names in /tmp that this one's keepers are about to free.
        let is_ending = || self.processes().iter().any(|(_, line)| is_the_sandboxs(line));
        for _ in (0..400).take_while(|_| is_landlock() && is_ending()) {
            std::thread::sleep(Duration::from_millis(5));
        }
        let _ = Command::new("find")
            .arg(&self.root)
            .args(["-type", "d", "!", "-perm", "-700", "-exec", "chmod", "u+rwx", "{}", ";"])
            .output();
        let _ = fs::remove_dir_all(&self.root);
    }
}

/// A `RunResult`.
#[derive(Debug)]
pub struct Ran(pub Value);

impl Ran {
    pub fn code(&self) -> i64 {
        self.0["exitCode"].as_i64().unwrap()
    }

    pub fn stdout(&self) -> &str {
        self.0["stdout"].as_str().unwrap()
    }

    pub fn stderr(&self) -> &str {
        self.0["stderr"].as_str().unwrap()
    }

    /// The targets of its violations of one kind.
    pub fn blocked(&self, kind: &str) -> Vec<&str> {
        let violations = self.0["violations"].as_array().unwrap().iter();
        violations
            .filter(|it| it["kind"] == kind)
            .map(|it| it["target"].as_str().unwrap())
            .collect()
    }

    /// With Landlock, a search can't tell a hidden file by its mode, and is told that it opened one.
    #[track_caller]
    pub fn clean_but_for_comments(mut self) -> String {
        let violations = self.0["violations"].as_array_mut().unwrap();
        violations.retain(|it| !is_landlock() || it["kind"] != "hidden");
        self.clean()
    }

    #[track_caller]
    pub fn clean(&self) -> String {
        let violations = &self.0["violations"];
        assert!(
            self.code() == 0 && violations[0].is_null(),
            "{}\n{}{}{violations}",
            self.code(),
            self.stdout(),
            self.stderr()
        );
        self.stdout().to_owned()
    }
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

#[track_caller]
pub fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(60), "never came: {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

pub fn signal(pid: u32, name: &str) {
    Command::new("bash").args(["-c", &format!("kill -{name} {pid}")]).output().unwrap();
}

/// A seeded source of choices.
pub struct Dice(pub u64);

impl Dice {
    pub fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % limit
    }
}

/// Serves a folder's files on the host's loopback, and keeps each request's first line.
pub struct Web {
    pub port: u16,
    pub requests: Arc<Mutex<Vec<String>>>,
}

impl Web {
    pub fn serve(folder: PathBuf) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let web = Self { port: listener.local_addr().unwrap().port(), requests: Arc::default() };
        let requests = web.requests.clone();
        std::thread::spawn(move || {
            for mut client in listener.incoming().flatten() {
                let (folder, requests) = (folder.clone(), requests.clone());
                std::thread::spawn(move || {
                    let lines = BufReader::new(&client).lines().map_while(Result::ok);
                    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                    let Some(request) = head.first() else { return };
                    requests.lock().unwrap().push(request.clone());
                    let path = folder
                        .join(request.split(' ').nth(1).unwrap_or("").trim_start_matches('/'));
                    let (status, body) =
                        match fs::read(&path).or_else(|_| fs::read(path.join("index.html"))) {
                            Ok(body) => ("200 OK", body),
                            Err(_) => ("404 Not Found", b"missing".to_vec()),
                        };
                    let head = format!(
                        "Content-Length: {}\r\nContent-Type: text/html\r\nConnection: close",
                        body.len()
                    );
                    let _ = client.write_all(
                        &[format!("HTTP/1.1 {status}\r\n{head}\r\n\r\n").as_bytes(), &body]
                            .concat(),
                    );
                });
            }
        });
        web
    }
}
