//! The log of one checkpoint: a header, and then its steps in the order in which they were taken.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;

use rustix::fs::OFlags;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::node::{Node, Time};
use crate::store::{LOGS, OPEN, Store};

/// Starts every log, and names its format.
const MAGIC: &[u8] = b"shellvet history 1\n";

/// What a kept file costs at least.
const BLOCK_BYTES: u64 = 4096;

/// What made a checkpoint.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origin {
    /// The command, or a file tool and its path, with secrets redacted.
    pub command: String,
    pub session: String,
    /// The id of the runner's process.
    pub runner: u32,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Header {
    pub origin: Origin,
    /// The folders in which it may have steps.
    pub roots: Vec<String>,
    /// It counts only once it is complete. Otherwise it is rolled back.
    pub is_transaction: bool,
    /// The log that this one takes back.
    pub reverses: Option<String>,
}

/// Where the old content of a file is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Content {
    /// It had none, or the same log made it.
    Unneeded,
    /// The file itself is among the kept ones, under this number.
    Moved(u32),
    Copied(u32),
    TooLarge,
}

/// Extended attributes: names and values.
pub type Attributes = Vec<(Vec<u8>, Vec<u8>)>;

/// Each `Node` is from before the step, except in `Left`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Step {
    /// With `is_link`, the name is another one for a file that existed.
    Created {
        is_link: bool,
    },
    Removed(Node, Content, Attributes),
    Renamed {
        to: OsString,
        node: Node,
    },
    Exchanged {
        with: OsString,
        nodes: Box<[Node; 2]>,
    },
    /// Opened for writing.
    Written(Node, Content),
    /// Its mode, owner, times or, if they are given, its attributes.
    Changed(Node, Option<Attributes>),
    /// A name in this folder is about to change, and with it the folder's time.
    Entered(Node),
    /// No step: how the checkpoint left the path, if that is known.
    Left(Option<Node>),
    /// No step: the record with this index turned out to change nothing.
    Void(usize),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub time: Time,
    pub path: OsString,
    pub step: Step,
}

#[derive(Debug)]
pub struct Log {
    pub name: String,
    pub header: Header,
    pub records: Vec<Record>,
}

impl Content {
    pub fn number(self) -> Option<u32> {
        match self {
            Self::Moved(number) | Self::Copied(number) => Some(number),
            Self::Unneeded | Self::TooLarge => None,
        }
    }
}

impl Record {
    /// The paths whose names or files the step changes.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        let other = match &self.step {
            Step::Renamed { to: other, .. } | Step::Exchanged { with: other, .. } => Some(other),
            _ => None,
        };
        let is_change = !matches!(self.step, Step::Entered(_) | Step::Left(_) | Step::Void(_));
        is_change.then_some(&self.path).into_iter().chain(other).map(Path::new)
    }

    /// What it adds to the size of the history.
    pub fn kept_bytes(&self) -> u64 {
        match self.destroyed() {
            // Its other names hold its blocks.
            Some((node, Content::Moved(_))) if node.links > 1 => BLOCK_BYTES,
            Some((node, Content::Moved(_) | Content::Copied(_))) => node.size.max(BLOCK_BYTES),
            _ => 0,
        }
    }

    /// The file that the step destroys, and where its content is.
    pub fn destroyed(&self) -> Option<(&Node, Content)> {
        match &self.step {
            Step::Removed(node, content, _) | Step::Written(node, content) => {
                Some((node, *content))
            }
            _ => None,
        }
    }
}

impl Log {
    /// Reads it as far as it is whole.
    pub fn read(store: &Store, name: &str) -> io::Result<Self> {
        let open = |place| store.disk.open(&store.path(place).join(name), OFlags::RDONLY);
        let mut bytes = Vec::new();
        // In the order in which a log moves.
        open(OPEN).or_else(|_| open(LOGS))?.read_to_end(&mut bytes)?;
        if !bytes.starts_with(MAGIC) && !MAGIC.starts_with(&bytes) {
            return Err(io::Error::other(format!("checkpoint {name} is from a later shellvet")));
        }
        let mut rest = bytes.get(MAGIC.len()..).unwrap_or_default();
        let header = take(&mut rest).unwrap_or_default();
        let records = std::iter::from_fn(|| take(&mut rest)).collect();
        Ok(Self { name: name.to_owned(), header, records }.without_void())
    }

    /// Void records stay in their places, so that indexes hold.
    pub fn without_void(mut self) -> Self {
        for at in 0..self.records.len() {
            if let Step::Void(index) = self.records[at].step
                && let Some(record) = self.records.get_mut(index)
            {
                record.step = Step::Void(index);
            }
        }
        self
    }
}

/// The records of `logs` in the order of their times, each with the index of its log.
pub fn interleave(logs: &[Log]) -> Vec<(usize, &Record)> {
    let each = logs.iter().enumerate();
    let mut records: Vec<_> =
        each.flat_map(|(index, log)| log.records.iter().map(move |it| (index, it))).collect();
    records.sort_by_key(|(_, record)| record.time);
    records
}

fn take<T: DeserializeOwned>(rest: &mut &[u8]) -> Option<T> {
    let value;
    (value, *rest) = postcard::take_from_bytes(rest).ok()?;
    Some(value)
}

/// A log that is open, and locked to show that its writer lives.
pub struct Writer {
    pub name: String,
    file: File,
    length: u64,
    last_time: Time,
}

impl Writer {
    pub fn create(store: &Store, name: &str, header: &Header) -> io::Result<Self> {
        let file = store.create(&format!("{OPEN}/{name}"), OFlags::WRONLY | OFlags::EXCL)?;
        file.lock()?;
        let mut writer =
            Self { name: name.to_owned(), file, length: 0, last_time: Time::default() };
        let start = postcard::to_extend(header, MAGIC.to_vec()).map_err(io::Error::other)?;
        writer.write(&start).inspect_err(|_| store.delete_log(name))?;
        Ok(writer)
    }

    /// Takes over the log of a writer that died, and cuts it to `log`.
    pub fn resume(file: File, log: &Log) -> io::Result<Self> {
        let last_time = log.records.last().map(|record| record.time).unwrap_or_default();
        let mut writer = Self { name: log.name.clone(), file, length: 0, last_time };
        let start = postcard::to_extend(&log.header, MAGIC.to_vec());
        let extend = |bytes, record| postcard::to_extend(record, bytes);
        let whole = start.and_then(|start| log.records.iter().try_fold(start, extend));
        writer.write(&whole.map_err(io::Error::other)?)?;
        writer.cut(writer.length);
        Ok(writer)
    }

    /// Appends `steps` in one write. Returns the length to [`Self::cut`] to if they aren't taken.
    pub fn append<'p>(
        &mut self,
        steps: impl IntoIterator<Item = (&'p Path, Step)>,
        time: Time,
    ) -> io::Result<u64> {
        // The order must survive a clock that is set back.
        self.last_time = self.last_time.max(time);
        let (mut bytes, before) = (Vec::with_capacity(512), self.length);
        for (path, step) in steps {
            let record = Record { time: self.last_time, path: path.into(), step };
            bytes = postcard::to_extend(&record, bytes).map_err(io::Error::other)?;
        }
        self.write(&bytes).map(|()| before)
    }

    pub fn cut(&mut self, length: u64) {
        self.length = length;
        let _ = self.file.set_len(length);
    }

    pub fn last_time(&self) -> Time {
        self.last_time
    }

    pub fn length(&self) -> u64 {
        self.length
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.file.write_all_at(bytes, self.length).inspect_err(|_| self.cut(self.length))?;
        self.length += bytes.len() as u64;
        Ok(())
    }
}
