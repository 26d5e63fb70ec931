//! Terminals and input, with real interactive programs.

use std::process::Output;

use serde_json::{Value, json};

use crate::scene::{Ran, Scene, each_user, eventually, text};
use crate::serve::Serve;

struct Job<'s> {
    serve: &'s mut Serve,
    id: Value,
}

impl<'s> Job<'s> {
    fn start(serve: &'s mut Serve, command: &str) -> Self {
        let id = serve.call(json!({ "command": command, "tty": true, "runInBackground": true })).0
            ["job"]
            .take();
        Self { serve, id }
    }

    fn try_typing(&mut self, input: &str) -> Ran {
        let id = self.serve.send("jobInput", json!({ "job": self.id, "input": input }));
        self.serve.result(id)
    }

    /// Waits for `prompt`, and then types. Returns the screen.
    #[track_caller]
    fn on(&mut self, prompt: &str, input: &str) -> String {
        let screen = self.until(|output| output["stdout"].as_str().unwrap().contains(prompt));
        self.try_typing(input).clean();
        screen["stdout"].as_str().unwrap().to_owned()
    }

    #[track_caller]
    fn exit_code(&mut self) -> Value {
        self.until(|output| output["job"]["status"] != "running")["job"]["exitCode"].take()
    }

    #[track_caller]
    fn until(&mut self, holds: impl Fn(&Value) -> bool) -> Value {
        let mut seen = String::new();
        for _ in 0..60 {
            let output = self.serve.request("jobOutput", json!({ "job": self.id, "wait": 1000, "quiet": 30 }))["output"].take();
            if holds(&output) {
                return output;
            }
            seen += output["stdout"].as_str().unwrap();
        }
        panic!("it never came:\n{seen}");
    }
}

#[test]
fn a_python_repl_takes_input_control_keys_and_a_new_size() {
    each_user(|scene| {
        let mut serve = Serve::start(scene);
        let mut job = Job::start(&mut serve, "python3");
        job.on(">>>", "print('\\x1b[31m%d\\x1b[0m' % (6 * 7))\n");
        let screen = job.on("\n42\n", "import os, time; print('a' + 'sleep'); time.sleep(99)\n");
        assert!(!screen.contains('\x1b'));
        job.on("asleep", "\x03");
        let size = json!({ "job": job.id, "size": { "columns": 77, "rows": 9 } });
        job.serve.request("resizeJob", size);
        job.on("KeyboardInterrupt", "print(os.get_terminal_size(), *range(30), sep='\\n')\n");
        assert!(job.on("\n29\n", "\x04").contains("(columns=77, lines=9)\n0\n1\n"));
        assert_eq!(job.exit_code(), 0);
    });
}

#[test]
fn git_gdb_and_npm_are_driven_at_their_prompts() {
    let scene = Scene::new(None);
    scene.host(
        "git init -q; for n in 1 2 3; do echo $n > f$n; git add .; git commit -qm c$n; done
        echo 'int main() { return 0; }' | cc -g -xc -o .git/program -",
    );
    let mut serve = Serve::start(&scene);
    let mut job = Job::start(&mut serve, "GIT_SEQUENCE_EDITOR=vi git rebase -i HEAD~2");
    job.on("pick ", "dd:wq\r");
    assert_eq!(job.exit_code(), 0);
    assert_eq!(scene.host("git log --format=%s; echo x > f1; echo y > f3"), "c3\nc1\n");

    let mut job = Job::start(&mut serve, "git add -p");
    job.on("+x", "n\n");
    job.on("+y", "y\n");
    assert_eq!(job.exit_code(), 0);
    assert_eq!(scene.host("git diff --cached --name-only"), "f3\n");

    let mut job = Job::start(&mut serve, "gdb -q .git/program");
    job.on("(gdb)", "break main\nrun\n");
    job.on("Breakpoint 1, main", "continue\n");
    job.on("exited normally", "quit\n");
    assert_eq!(job.exit_code(), 0);

    let mut job = Job::start(&mut serve, "npm init");
    job.on("package name:", "typed\n");
    // The questions differ between versions. Each is answered once.
    let mut asked = vec!["package name".to_owned()];
    let question = |output: &Value| {
        let line = output["stdout"].as_str().unwrap().lines().last()?;
        let label = line.split_once([':', '?'])?.0;
        (!label.contains(['/', '"'])).then(|| label.to_owned())
    };
    while asked.last().unwrap() != "Is this OK" {
        let screen = job.until(|output| question(output).is_some_and(|it| !asked.contains(&it)));
        asked.extend(question(&screen));
        job.try_typing("\n").clean();
    }
    assert_eq!(job.exit_code(), 0);
    assert!(scene.read("package.json").contains("\"typed\""));
}

#[test]
fn what_is_typed_into_a_shell_is_judged_as_a_command() {
    let scene = Scene::new(None);
    scene.policy("rules = [{ behavior = 'deny', command = 'touch forbidden' }]");
    let mut serve = Serve::start(&scene);
    let mut job = Job::start(&mut serve, "PS1='ready> ' bash --norc");
    job.on("ready>", "touch for");
    assert_eq!(job.try_typing("bidden\n").0["refusal"], "denied");
    job.on("touch for", "\x03");
    job.on("^C", "python3 -q\n");
    job.on(">>>", "print(6 * 7)\n");
    job.on("42", "\x1a");
    job.on("Stopped", "kill -9 %1; exit 4\n");
    assert!(!scene.has("forbidden"));
    let logged = serve.request("audit", json!({})).to_string();
    assert!(logged.contains("jobInput") && logged.contains("print(6 * 7)"));
}

#[test]
fn a_pipe_takes_input_only_if_it_was_left_open() {
    let scene = Scene::new(None);
    let mut serve = Serve::start(&scene);
    let job = serve
        .call(json!({ "command": "sort", "runInBackground": true, "openInput": true }))
        .0["job"]
        .take();
    serve
        .call(json!({ "tool": "jobInput", "job": job, "input": "b\na\n", "endInput": true }))
        .clean();
    assert_eq!(
        serve.request("jobOutput", json!({ "job": job, "wait": 30_000 }))["output"]["stdout"],
        "a\nb\n"
    );

    let job =
        serve.call(json!({ "command": "sleep 100", "runInBackground": true })).0["job"].take();
    assert!(
        serve.request("jobInput", json!({ "job": job }))["error"]["message"]
            .as_str()
            .unwrap()
            .contains("tty or openInput")
    );
    let ran = serve
        .call(json!({ "command": "test -t 0 && test -t 2 && printf 'a\\rb'; cat", "tty": true }));
    assert_eq!(ran.clean(), "b\n");
}

#[test]
fn without_a_terminal_an_editor_fails_at_once() {
    let scene = Scene::new(None);
    scene.host("git init -q; echo a > f; git add f");
    for command in ["git commit -a", "vi f"] {
        let ran = scene.run(command);
        assert!(ran.code() == 1 && ran.stderr().contains("needs a terminal"), "{ran:?}");
    }
    assert_eq!(scene.works("vi -es -c s/a/b/ -c wq f; less f"), "b\n");
}

/// A real terminal with a real bash in it.
struct Tmux<'s>(&'s Scene);

impl Tmux<'_> {
    fn say(&self, words: &[&str]) -> Output {
        self.0.program("tmux").arg("-S").arg(self.0.home.join("tmux")).args(words).output().unwrap()
    }

    /// Waits until the last line of the screen is `line`, and then presses `keys`.
    #[track_caller]
    fn on(&self, line: &str, keys: &[&str]) -> String {
        let (mut screen, start) = (String::new(), std::time::Instant::now());
        while !screen.trim_end().ends_with(line) {
            assert!(start.elapsed().as_secs() < 60, "no {line:?} in:\n{screen}");
            std::thread::sleep(std::time::Duration::from_millis(20));
            screen = text(&self.say(&["capture-pane", "-p"]).stdout);
        }
        self.say(&[&["send-keys"], keys].concat());
        screen
    }
}

impl Drop for Tmux<'_> {
    fn drop(&mut self) {
        self.say(&["kill-server"]);
        self.0.output(&["stop", "--all"]);
    }
}

#[test]
fn at_a_real_terminal_programs_behave_as_they_do_outside() {
    for run in ["shellvet run", "shellvet run --session one"] {
        let scene = Scene::new(None);
        scene.host("seq 100 > numbers");
        let tmux = Tmux(&scene);
        tmux.say(&["new-session", "-d", "-x", "100", "-y", "30", "env PS1='ready>' bash --norc"]);
        tmux.on("ready>", &[&format!("{run} python3"), "Enter"]);
        tmux.on(">>>", &["import os, time; print('a' + 'sleep'); time.sleep(99)", "Enter"]);
        tmux.on("asleep", &["C-c"]);
        tmux.on("KeyboardInterrupt\n>>>", &["C-z"]);
        assert!(tmux.on("ready>", &[]).contains("Stopped"));
        tmux.say(&["resize-window", "-x", "88", "-y", "20"]);
        tmux.on("ready>", &["fg", "Enter"]);
        tmux.on("python3\n>>>", &["os.get_terminal_size()", "Enter"]);
        tmux.on(
            "(columns=88, lines=20)\n>>>",
            &["import fcntl, termios; fcntl.ioctl(0, termios.TIOCSTI, b'x')", "Enter"],
        );
        tmux.on("Operation not permitted\n>>>", &["C-d"]);
        tmux.on("ready>", &[&format!("cat numbers | {run} less"), "Enter"]);
        tmux.on("19\n:", &[]);
        tmux.say(&["resize-window", "-x", "88", "-y", "10"]);
        tmux.on("\n9\n:", &["q"]);
        tmux.on("ready>", &[&format!("{run} 'vi -u NONE note'"), "Enter"]);
        // Whether its last line still names the file depends on when it has redrawn.
        eventually("vi", || text(&tmux.say(&["capture-pane", "-p"]).stdout).contains("~\n~"));
        tmux.say(&["send-keys", "itext", "Escape", ":wq", "Enter"]);
        eventually("the file", || scene.has("note"));
        tmux.on("ready>", &[&format!("{run} 'git reset --hard; exit 5'; echo status $?"), "Enter"]);
        tmux.on("[y/N]", &["y", "Enter"]);
        tmux.on("status 5\nready>", &[]);
        assert_eq!(scene.read("note"), "text\n");
    }
}

#[test]
fn what_a_command_prints_as_it_ends_reaches_a_real_terminal() {
    let scene = Scene::new(None);
    let tmux = Tmux(&scene);
    let script = "for _ in $(seq 50); do shellvet run 'printf x'; done; echo ' done'; read";
    tmux.say(&["new-session", "-d", "bash", "-c", script]);
    assert_eq!(tmux.on("done", &[]).trim_end(), "x".repeat(50) + " done");
}
