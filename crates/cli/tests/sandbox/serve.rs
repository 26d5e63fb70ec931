//! A client of `shellvet serve`, and the tests of the protocol itself.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, ChildStdout, Stdio};

use serde_json::{Value, json};

use crate::scene::{Ran, Scene, each_user, eventually};

pub struct Serve {
    pub child: Child,
    input: Option<ChildStdin>,
    output: BufReader<ChildStdout>,
    unread: Vec<Value>,
    last_id: u64,
}

impl Serve {
    pub fn start(scene: &Scene) -> Self {
        let mut child = scene
            .shellvet(&["serve"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let (input, output) = (child.stdin.take(), BufReader::new(child.stdout.take().unwrap()));
        let mut serve = Self { child, input, output, unread: Vec::new(), last_id: 0 };
        assert_eq!(serve.next(Value::Null)["protocol"], 1);
        serve
    }

    pub fn write(&mut self, line: &[u8]) {
        self.input.as_ref().unwrap().write_all(&[line, b"\n"].concat()).unwrap();
    }

    pub fn send(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        self.write(
            json!({ "id": self.last_id, "method": method, "params": params })
                .to_string()
                .as_bytes(),
        );
        self.last_id
    }

    pub fn next(&mut self, id: impl Into<Value>) -> Value {
        let id = id.into();
        if let Some(at) = self.unread.iter().position(|message| message["id"] == id) {
            return self.unread.remove(at);
        }
        loop {
            let mut line = String::new();
            self.output.read_line(&mut line).unwrap();
            let message: Value = serde_json::from_str(&line).expect("the runner has gone");
            if message["id"] == id {
                return message;
            }
            self.unread.push(message);
        }
    }

    /// The next message of this type, skipping events.
    #[track_caller]
    pub fn until(&mut self, id: u64, kind: &str) -> Value {
        loop {
            let message = self.next(id);
            if message["type"] == kind {
                return message;
            }
            assert!(message["type"] != "error" && message["type"] != "result", "{message}");
        }
    }

    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params);
        self.next(id)
    }

    #[track_caller]
    pub fn result(&mut self, id: u64) -> Ran {
        Ran(self.until(id, "result")["result"].take())
    }

    /// Starts a call, with a person's approval if it asks.
    pub fn begin(&mut self, method: &str, mut params: Value) -> u64 {
        let checked =
            self.request("check", json!({ "call": params["call"], "cwd": params["cwd"] }));
        params["approval"] = checked["checked"]["token"].clone();
        self.send(method, params)
    }

    #[track_caller]
    pub fn call(&mut self, call: Value) -> Ran {
        let id = self.begin("run", json!({ "call": call }));
        self.result(id)
    }

    #[track_caller]
    pub fn run(&mut self, command: &str) -> Ran {
        self.call(json!({ "command": command }))
    }

    /// Starts a background job, and waits for its first output.
    #[track_caller]
    pub fn job(&mut self, command: &str) -> (Value, String) {
        let job = self.call(json!({ "command": command, "runInBackground": true })).0["job"].take();
        let output =
            self.request("jobOutput", json!({ "job": job, "wait": 60_000 }))["output"].take();
        assert_eq!(output["stderr"], "");
        (job, output["stdout"].as_str().unwrap().to_owned())
    }

    pub fn end(&mut self) -> Option<i32> {
        self.input = None;
        self.child.wait().unwrap().code()
    }
}

impl Drop for Serve {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[test]
fn calls_run_concurrently_and_share_the_scratchpad() {
    each_user(|scene| {
        let mut serve = Serve::start(scene);
        let waiter = serve.begin("run", json!({ "call": { "command": scene.opaque("until [ -e /tmp/go ]; do sleep .01; done; cat /tmp/go") } }));
        serve.run(&scene.opaque("echo shared > /tmp/next; mv /tmp/next /tmp/go")).clean();
        assert_eq!(serve.result(waiter).clean(), "shared\n");
        assert_eq!(scene.works("cat /tmp/go 2>/dev/null || echo gone"), "gone\n");
    });
}

#[test]
fn a_stream_never_splits_a_character() {
    each_user(|scene| {
        let mut serve = Serve::start(scene);
        let command = scene.opaque(r"printf 'a\xf0\x9f'; until [ -e go ]; do sleep .01; done; printf '\x98\x80\xff'; echo e >&2");
        let id = serve.begin("run", json!({ "call": { "command": command }, "stream": true }));
        assert_eq!(serve.until(id, "stdout")["data"], "a");
        scene.host("touch go");
        assert_eq!(serve.until(id, "stdout")["data"], "😀\u{fffd}");
        let ran = serve.result(id);
        assert_eq!((ran.stdout(), ran.stderr()), ("a😀\u{fffd}", "e\n"));

        let id = serve.begin("run", json!({ "call": { "command": "cat" }, "stream": true, "stdin": "AP8=", "encoding": "base64" }));
        assert_eq!(serve.until(id, "stdout")["data"], "AP8=");
    });
}

#[test]
fn a_full_window_pauses_only_its_own_command() {
    each_user(|scene| {
        let mut serve = Serve::start(scene);
        let command = scene.opaque("head -c 5000000 /dev/zero; touch finished");
        let id = serve
            .begin("run", json!({ "call": { "command": command }, "stream": true, "window": 1 }));
        serve.until(id, "stdout");
        assert_eq!(serve.run("sleep .2; echo other").clean(), "other\n");
        assert!(!scene.has("finished"));
        serve.request("ack", json!({ "request": id, "count": 1 }));
        serve.until(id, "stdout");
        assert!(!scene.has("finished"));
        serve.request("cancel", json!({ "request": id }));
        assert_eq!(serve.result(id).0["status"], "cancelled");
    });
}

#[test]
fn long_output_is_saved_to_the_scratchpad() {
    each_user(|scene| {
        let mut serve = Serve::start(scene);
        let ran = serve.run("seq 100000");
        let path = ran.0["stdoutFile"].as_str().unwrap();
        assert!(ran.stdout().starts_with("1\n2\n") && ran.stdout().ends_with("\n100000\n"));
        assert!(ran.stdout().contains(path) && (4000..4300).contains(&ran.stdout().len()));
        serve.run(&scene.opaque(&format!("seq 100000 | cmp - {path}"))).clean();
        let part = json!({ "tool": "readFile", "path": path, "offset": 2, "length": 4 });
        assert_eq!(serve.call(part).clean(), "2\n3\n");
    });
}

#[test]
fn jobs_have_output_and_end_with_the_session() {
    each_user(|scene| {
        let mut serve = Serve::start(scene);
        let (first, said) = serve.job(&scene.opaque("echo one; sleep 600; true"));
        assert_eq!(said, "one\n");
        serve.job(&scene.opaque("echo two; sleep 600; true"));
        assert_eq!(
            serve.request("stopJob", json!({ "job": first }))["output"]["job"]["status"],
            "cancelled"
        );
        assert_eq!(serve.request("jobs", json!({}))["jobs"][1]["status"], "running");
        assert_eq!(
            serve.request("stopJob", json!({ "job": "other" }))["error"]["code"],
            "notFound"
        );
        assert_eq!(serve.end(), Some(0));
        eventually("no process", || scene.processes().is_empty());
    });
}

#[test]
fn a_bad_line_gets_an_error_and_the_session_goes_on() {
    let scene = Scene::new(None);
    let mut serve = Serve::start(&scene);
    assert_eq!(serve.request("open", json!({ "protocol": 99 }))["error"]["code"], "badRequest");
    let misspelt = serve
        .request("open", json!({ "policy": { "sandbox": { "filesystem": { "denyReed": [] } } } }));
    assert!(misspelt["error"]["message"].as_str().unwrap().contains("denyReed"));
    assert_eq!(
        serve.request("open", json!({ "workspace": "missing" }))["error"]["code"],
        "badPolicy"
    );
    for line in [&b"{"[..], b"[]", b"\xff", &vec![b' '; 17 << 20]] {
        serve.write(line);
        assert_eq!(serve.next(Value::Null)["error"]["code"], "badRequest");
    }
    for params in [
        json!({ "call": { "command": "ls", "mode": "yolo" } }),
        json!({ "call": { "command": "ls" }, "cwd": ".." }),
        json!({ "call": { "tool": "editFile", "path": "a" } }),
    ] {
        assert_eq!(serve.request("run", params)["error"]["code"], "badRequest");
    }
    serve.write(b"\xef\xbb\xbf{\"id\":900,\"method\":\"jobs\"}\r\n\r");
    assert_eq!(serve.next(900)["type"], "jobs");
    assert_eq!(serve.run("echo still here").clean(), "still here\n");
    assert_eq!(serve.request("close", json!({}))["type"], "ok");
}

#[test]
fn a_replaced_workspace_is_mounted_again() {
    each_user(|scene| {
        let mut serve = Serve::start(scene);
        serve.run("true").clean();
        scene.host(r#"here=$PWD; cd ..; rmdir "$here"; mkdir "$here"; echo new > "$here/file""#);
        assert_eq!(serve.run("cat file").clean(), "new\n");
    });
}
