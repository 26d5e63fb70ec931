//! `shellvet serve`, from its input to its replies. The input is what a client sends.
//!
//! The session is already open, so that no request picks a folder or leaves the sandbox. It can't
//! start bubblewrap, so a call that is granted ends with an error and nothing runs.

#![no_main]

#[path = "../../crates/cli/src"]
#[allow(dead_code, reason = "the target enters below the command line")]
mod cli {
    pub mod json_lines;
    pub mod options;
}

#[path = "../../crates/cli/src/sandboxed"]
#[allow(dead_code, reason = "the target enters below the command line")]
mod sandboxed {
    pub mod runtime;
    pub mod serve;
}

use std::io::{Cursor, Read, Seek};
use std::path::PathBuf;
use std::sync::LazyLock;
use std::{env, fs, future};

use serde_json::Value;
use shellvet_host::setup::{PolicySource, Setup};
use shellvet_runner::Session;

use self::cli::{json_lines, options};
use self::sandboxed::{runtime, serve};

static SCRATCH: LazyLock<PathBuf> = LazyLock::new(|| tempfile::tempdir().unwrap().keep());

libfuzzer_sys::fuzz_target!(init: prepare(), |input: &[u8]| check(input, &converse(input)));

fn prepare() {
    fs::create_dir_all(SCRATCH.join("app/src")).unwrap();
    for name in ["HOME", "PATH", "XDG_STATE_HOME", "XDG_CACHE_HOME"] {
        // SAFETY: no other thread has started.
        unsafe { env::set_var(name, SCRATCH.join("home")) };
    }
    shellvet_fuzz::confine();
}

fn converse(input: &[u8]) -> String {
    let workspace = SCRATCH.join("app");
    let setup = Setup::load(PolicySource::Inline(Box::default()), &workspace, None).unwrap();
    let options = options::PolicyOptions { mode: None, policy: None, workspace };
    let mut output = tempfile::tempfile().unwrap();
    let status = runtime::block_on(async {
        let (session, input) = (Session::open(setup)?, Cursor::new(input.to_vec()));
        serve::converse(options, Some(session), input, output.try_clone()?, future::pending()).await
    });
    assert_eq!(status.unwrap(), 0);
    fs::remove_dir_all(SCRATCH.join("home")).unwrap();
    let mut text = String::new();
    output.rewind().and_then(|()| output.read_to_string(&mut text)).unwrap();
    text
}

fn check(input: &[u8], output: &str) {
    let messages: Vec<Value> = output.lines().map(|line| line.parse().unwrap()).collect();
    assert_eq!(messages[0]["type"], "hello");
    for result in messages.iter().filter_map(|message| message.get("result")) {
        assert!(result["status"] == "refused" || result["status"] == "cancelled", "{result}");
    }
    let replies = messages[1..].iter().filter(|message| message["type"] != "ask").count();
    let input = String::from_utf8_lossy(input);
    let lines = input.split('\n').map(|line| line.strip_prefix('\u{feff}').unwrap_or(line));
    let requests: Vec<_> = lines.map(str::trim_ascii).filter(|line| !line.is_empty()).collect();
    let may_close = |line: &&str| line.parse::<Value>().is_ok_and(|it| it["method"] == "close");
    let served = requests.iter().position(may_close).map_or(requests.len(), |at| at + 1);
    assert!((served..=requests.len()).contains(&replies), "each request gets one reply:\n{output}");
}
