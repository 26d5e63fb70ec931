//! What is kept between calls. Each input is tried as a shell's saved state, the history's log, its
//! index, and the first release's undo record. Nothing is restored or undone.

#![no_main]

#[path = "../../crates/runner/src/shell/saved.rs"]
mod saved;

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use shellvet_fuzz::{WORKSPACE, in_linear_time, move_in, put};
use shellvet_history::History;
use shellvet_host::state::State;
use shellvet_policy::ShellState;

/// It lists one checkpoint, whose log is `a`.
const INDEX: &[u8] = include_bytes!("index.jsonl");

static STATE: LazyLock<State> = LazyLock::new(|| State::open(WORKSPACE.to_str().unwrap()).unwrap());

/// The runner's own has private fields.
#[allow(dead_code, reason = "only the reader sets some")]
struct Shell {
    folder: Option<String>,
    status: u8,
    state: ShellState,
    exported_functions: BTreeSet<String>,
    umask: Option<String>,
    added_folders: Vec<String>,
}

libfuzzer_sys::fuzz_target!(init: move_in(), |data: &[u8]| {
    in_linear_time(data, read_shell);
    let history = History::open(&STATE, WORKSPACE.to_str().unwrap(), Default::default()).unwrap();
    let folder = Path::new(&history.store().settings.folder);
    read_log(&history, folder, data);
    read_index(&history, folder, data);
    if data.starts_with(b"{") {
        migrate(&history, folder, data);
    }
});

/// Bash evaluates names and subscripts as it restores them.
fn read_shell(bytes: &[u8]) {
    let inherited = [("PATH", "/bin"), ("A", "b")].map(|(name, it)| (name.into(), it.into()));
    let Some(Shell { state, .. }) = saved::read(bytes, &inherited.into()) else { return };
    let is_inert = |name: &String| !name.contains(|c| " \t\n$`[]()=;&|<>\\\"'".contains(c));
    let names = state.variables.keys().chain(state.functions.keys()).chain(state.options.keys());
    names.for_each(|name| assert!(is_inert(name) && !name.starts_with('-'), "{name:?}"));
    for it in state.variables.values() {
        let is_associative = it.attributes.matches(['a', 'A']).next() == Some("A");
        assert!(is_associative || it.keys.iter().all(|key| key.parse::<u64>().is_ok()), "{it:?}");
        assert!(!it.attributes.contains('n'), "a reference: {it:?}");
    }
}

fn read_log(history: &History, folder: &Path, log: &[u8]) {
    put(&folder.join("index.jsonl"), INDEX);
    let is_readable = |log| {
        put(&folder.join("logs/a"), log);
        history.diff(None, |_| true).is_ok()
    };
    assert!(!is_readable(log) || is_readable(&log[..log.len() * 3 / 4]), "lost to a kill");
}

fn read_index(history: &History, folder: &Path, index: &[u8]) {
    let rows = |index: &[u8]| {
        put(&folder.join("index.jsonl"), index);
        history.rows().ok()
    };
    let torn = &INDEX[..index.len() % (INDEX.len() - 1)];
    assert_eq!(rows(index), rows(&[index, b"\n", torn].concat()), "half a line counted");
}

fn migrate(history: &History, folder: &Path, plan: &[u8]) {
    put(&folder.join("index.jsonl"), b"");
    for name in ["0.old", "0.new", "1.old", "1.new", "plan.json"] {
        put(&STATE.own().join("last").join(name), plan);
    }
    if let Ok(rows) = history.rows() {
        assert_eq!(rows.len(), 1);
        history.diff(None, |_| true).expect("its checkpoint can be shown");
    }
    fs::remove_dir_all(STATE.own()).unwrap();
}
