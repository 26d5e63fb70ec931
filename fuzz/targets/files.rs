//! The small readers of files and packets. Each input is tried as git's settings, index and tree, a
//! package manager's settings, a DNS query, and a file to read. With two `<<<<`, it is also a file
//! to edit, the search text and its replacement.

#![no_main]

#[path = "../../crates"]
#[allow(dead_code, reason = "the target calls only the readers")]
mod crates {
    #[path = "sandbox/src/git/config.rs"]
    pub mod config;
    #[path = "sandbox/src/inside/file_tools/edit.rs"]
    pub mod edit;
    #[path = "history/src/git_index.rs"]
    pub mod git_index;
    #[path = "sandbox/src/memory.rs"]
    pub mod memory;
    #[path = "sandbox/src/git/objects.rs"]
    pub mod objects;
    #[path = "sandbox/src/scan/secrets.rs"]
    pub mod secrets;
    #[path = "sandbox/src/inside/file_tools/text.rs"]
    pub mod text;
}

#[allow(dead_code, reason = "the target calls only the readers")]
mod verified {
    include!(concat!(env!("OUT_DIR"), "/verified.rs"));

    pub fn check(tree: &[u8]) {
        for id_bytes in [20, 32] {
            assert!(entry(tree, b"c", id_bytes).is_none_or(|id| id.len() == id_bytes * 2));
        }
    }
}

#[allow(dead_code, reason = "the target calls only the readers")]
mod names {
    include!(concat!(env!("OUT_DIR"), "/names.rs"));

    pub fn check(query: &[u8]) {
        // It only stands in the socket's place.
        let socket = std::os::fd::OwnedFd::from(in_memory(b"").unwrap()).into();
        let names = Names(in_memory(b"").unwrap());
        let mut server = NameServer { socket, names, addresses: HashMap::new() };
        let Some(reply) = server.reply(query) else { return };
        assert_eq!(reply[..2], query[..2], "another query's id");
        assert_eq!(server.reply(query).as_ref(), Some(&reply), "a second answer");
        assert_eq!(server.reply(&reply), None, "an answer to an answer");
        for (name, address) in &server.addresses {
            assert!(address.is_loopback() && name.len() < RECORD_BYTES, "{name}");
            assert_eq!(server.names.at(*address).as_ref(), Some(name));
        }
    }
}

use std::path::Path;
use std::sync::LazyLock;

use shellvet_fuzz::{HOME, WORKSPACE, in_linear_time, move_in, put};
use shellvet_host::setup::{PolicySource, Setup};
use shellvet_host::tools::{Machine, ToolSettings};

use self::crates::text::Form;
use self::crates::{config, edit, git_index, memory, objects, secrets};

/// Each file, and the name under which commands get its harmless part.
const TOOL_FILES: [(&str, &str); 10] = [
    (".npmrc", "npmrc"),
    (".yarnrc", "yarnrc"),
    (".yarnrc.yml", "yarnrc.yml"),
    (".pip/pip.conf", "pip.conf"),
    (".config/uv/uv.toml", "xdg/uv/uv.toml"),
    (".cargo/config.toml", "cargo/config.toml"),
    (".config/go/env", "goenv"),
    (".m2/settings.xml", "maven-settings.xml"),
    (".gradle/gradle.properties", ""),
    (".netrc", ""),
];

static MACHINE: LazyLock<Machine> = LazyLock::new(|| {
    Machine::of(&Setup::load(PolicySource::Inline(Box::default()), &WORKSPACE, None).unwrap())
});

libfuzzer_sys::fuzz_target!(init: move_in(), |data: &[u8]| {
    in_linear_time(data, |data| {
        git_settings(data);
        git_index::digest(data);
        verified::check(data);
        secrets::holds_private_key(data);
        secrets::without_logins(data);
        read_in_pieces(data);
        edit_file(data);
    });
    names::check(&data[..data.len().min(512)]);
    if str::from_utf8(data).is_ok() {
        tool_settings(data);
    }
});

fn git_settings(text: &[u8]) {
    let Some(settings) = config::parse(text) else { return };
    let again = config::render(settings.iter().map(|it| (&*it.key, &*it.value)));
    assert_eq!(config::parse(again.as_bytes()), Some(settings), "through {again:?}");
    config::doubtful(Path::new("/app/.git/modules/a/config"), text);
}

/// As `readFile` does, when each call starts where the last one ended.
fn read_in_pieces(bytes: &[u8]) {
    let (form, length) = (Form::of(bytes), 1 + bytes.len() % 7);
    let content = &bytes[form.align(0) as usize..];
    let (mut rest, mut text) = (content, String::new());
    while !rest.is_empty() {
        let seen = &rest[..rest.len().min(length + 4)];
        let end = form.boundary(seen, seen.len().min(length));
        assert!(end > 0, "the reading never ends");
        text += &form.decode(&seen[..end]);
        rest = &rest[end..];
    }
    let whole = form.decode(content);
    assert!(text == whole || form.encode(&whole) != content, "a character was split");
}

fn edit_file(data: &[u8]) {
    let Some(at) = memchr::memmem::find(data, b"<<<<") else { return };
    let (old, texts) = (&data[..at], String::from_utf8_lossy(&data[at + 4..]));
    // The runner refuses an empty search text.
    let Some((search, replacement)) = texts.split_once("<<<<").filter(|it| !it.0.is_empty()) else {
        return;
    };
    let Ok((new, _)) = edit::replace(old, search, replacement, true) else { return };
    let form = Form::of(old);
    let text = form.decode(old);
    if form.encode(&text) == old && !text.contains('\r') {
        assert_eq!(new, form.encode(&text.replace(search, replacement)));
    }
}

/// What commands get, read once more, must hold no login and name no new host.
fn tool_settings(text: &[u8]) {
    TOOL_FILES.iter().for_each(|(path, _)| put(&HOME.join(path), text));
    let first = ToolSettings::read(&MACHINE, "/run");
    first.logins.iter().for_each(|login| drop(login.entry()));
    if first.files.is_empty() {
        return;
    }
    for (path, name) in TOOL_FILES {
        let carried = first.files.iter().find(|file| file.0 == name);
        put(&HOME.join(path), carried.map_or(&[], |file| &file.1));
    }
    let second = ToolSettings::read(&MACHINE, "/run");
    assert!(second.logins.is_empty(), "carried {:?}", second.logins);
    assert!(second.hosts().iter().all(|host| first.hosts().contains(host)), "a new host");
}
