//! Reads git's objects, and checks each against its id. Git doesn't, and a command can forge them.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::Child;
use std::time::Duration;

use sha1::{Digest, Sha1};
use sha2::Sha256;
use shellvet_host::files::hexadecimal;

use super::objects::Git;

const MAX_OBJECT_BYTES: usize = 32 << 20;
const PATIENCE: Duration = Duration::from_secs(10);

pub struct Objects {
    child: Child,
    /// `None` once git has failed, or its answers are out of step.
    channel: Option<BufReader<UnixStream>>,
    /// For a tree and a name in it, the id of what has that name.
    entries: HashMap<(String, Vec<u8>), Option<String>>,
}

pub struct Commit {
    pub tree: String,
    pub parents: Vec<String>,
}

/// The id of an object, as long as `like` is.
pub fn id_of(kind: &str, content: &[u8], like: &str) -> String {
    let header = format!("{kind} {}\0", content.len());
    match like.len() {
        40 => hexadecimal(&Sha1::new_with_prefix(header).chain_update(content).finalize()),
        _ => hexadecimal(&Sha256::new_with_prefix(header).chain_update(content).finalize()),
    }
}

impl Objects {
    pub fn open(git: Git) -> Option<Self> {
        let (near, far) = UnixStream::pair().ok()?;
        near.set_read_timeout(Some(PATIENCE)).ok()?;
        let [input, output] = [far.try_clone().ok()?, far].map(std::os::fd::OwnedFd::from);
        let child =
            git.command().args(["cat-file", "--batch"]).stdin(input).stdout(output).spawn().ok()?;
        Some(Self { child, channel: Some(BufReader::new(near)), entries: HashMap::new() })
    }

    /// The commit `id`, or the one that the tag `id` names.
    pub fn commit(&mut self, id: &str) -> Option<Commit> {
        let (kind, content) = self.read(id)?;
        let text = String::from_utf8_lossy(&content);
        let field = |name| {
            text.lines().take_while(|it| !it.is_empty()).filter_map(move |it| it.strip_prefix(name))
        };
        match &*kind {
            "tag" => self.commit(field("object ").next()?),
            "commit" => Some(Commit {
                tree: field("tree ").next()?.to_owned(),
                parents: field("parent ").map(str::to_owned).collect(),
            }),
            _ => None,
        }
    }

    /// The id of what is at `path` in `tree`.
    pub fn at(&mut self, tree: &str, path: &Path) -> Option<String> {
        path.iter().try_fold(tree.to_owned(), |tree, name| {
            let key = (tree, name.as_bytes().to_vec());
            if let Some(known) = self.entries.get(&key) {
                return known.clone();
            }
            let content = self.read(&key.0).filter(|(kind, _)| kind == "tree");
            let found = content.and_then(|(_, content)| entry(&content, &key.1, key.0.len() / 2));
            self.entries.insert(key, found.clone());
            found
        })
    }

    fn read(&mut self, id: &str) -> Option<(String, Vec<u8>)> {
        id.bytes().all(|byte| byte.is_ascii_hexdigit()).then_some(())?;
        let (mut channel, mut header) = (self.channel.take()?, String::new());
        channel.get_mut().write_all(format!("{id}\n").as_bytes()).ok()?;
        channel.read_line(&mut header).ok().filter(|&length| length > 0)?;
        let mut object = None;
        if let [_, kind, size] = header.split_whitespace().collect::<Vec<_>>()[..] {
            let mut content =
                vec![0; size.parse().ok().filter(|&it: &usize| it <= MAX_OBJECT_BYTES)? + 1];
            channel.read_exact(&mut content).ok()?;
            content.pop();
            object = (id_of(kind, &content, id) == id).then(|| (kind.to_owned(), content));
        }
        self.channel = Some(channel);
        object
    }
}

impl Drop for Objects {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

/// Each entry of a tree is a mode, a space, a name, a zero byte and an id.
fn entry(mut tree: &[u8], name: &[u8], id_bytes: usize) -> Option<String> {
    loop {
        let label = tree.split_off(..memchr::memchr(0, tree)?)?;
        let id = &tree.split_off(..=id_bytes)?[1..];
        if label.get(memchr::memchr(b' ', label)? + 1..) == Some(name) {
            return Some(hexadecimal(id));
        }
    }
}
