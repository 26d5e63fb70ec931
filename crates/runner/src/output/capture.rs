//! A command's output: cut into whole characters, and kept in bounded memory.

use std::fs::File;
use std::io::Write;

use super::saved::Saving;

/// How much of each end of a long output a result shows.
const END_CHARACTERS: usize = 2000;
const END_BYTES: usize = 4 * END_CHARACTERS;

/// Holds back the start of a character until its end comes.
#[derive(Default)]
pub struct Characters(Vec<u8>);

impl Characters {
    /// An empty `chunk` is the end of the stream.
    pub fn complete(&mut self, chunk: Vec<u8>) -> Vec<u8> {
        let is_end = chunk.is_empty();
        let mut bytes =
            if self.0.is_empty() { chunk } else { [std::mem::take(&mut self.0), chunk].concat() };
        let is_unfinished = |&start: &usize| {
            str::from_utf8(&bytes[start..])
                .is_err_and(|error| error.valid_up_to() == 0 && error.error_len().is_none())
        };
        if let Some(start) = (bytes.len().saturating_sub(3)..bytes.len()).find(is_unfinished)
            && !is_end
        {
            self.0 = bytes.split_off(start);
        }
        bytes
    }
}

pub fn text(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes)
        .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
}

/// One stream's output for a result.
pub struct Capture {
    inline_limit: usize,
    saving: Option<Saving>,
    total: u64,
    /// Everything while it is short, and after that its end.
    kept: Vec<u8>,
    long: Option<Long>,
}

struct Long {
    start: Vec<u8>,
    /// Closed when it is full or a write fails.
    file: Option<File>,
    path: Option<String>,
    saved: u64,
    room: u64,
}

#[derive(Default)]
pub struct Captured {
    pub text: String,
    pub path: Option<String>,
    pub dropped: u64,
}

impl Capture {
    pub fn new(inline_limit: usize, saving: Option<Saving>) -> Self {
        Self { inline_limit, saving, total: 0, kept: Vec::new(), long: None }
    }

    pub fn is_empty(&self) -> bool {
        self.total == 0
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.total += bytes.len() as u64;
        if let Some(long) = &mut self.long {
            long.save(bytes);
            self.kept.extend_from_slice(&bytes[bytes.len().saturating_sub(END_BYTES)..]);
        } else {
            self.kept.extend_from_slice(bytes);
            if self.kept.len() <= self.inline_limit {
                return;
            }
            let start = self.kept[..self.kept.len().min(END_BYTES)].to_vec();
            let created = self.saving.as_ref().and_then(|saving| saving.create().ok());
            let (file, path, room) =
                created.map_or((None, None, 0), |it| (Some(it.0), Some(it.1), it.2));
            self.long.insert(Long { start, file, path, saved: 0, room }).save(&self.kept);
        }
        self.kept.drain(..self.kept.len().saturating_sub(END_BYTES));
    }

    /// Gives what has come so far, and starts again.
    pub fn take(&mut self) -> Captured {
        let (total, kept) = (std::mem::take(&mut self.total), text(std::mem::take(&mut self.kept)));
        let Some(Long { start, path, saved, .. }) = self.long.take() else {
            return Captured { text: kept, ..Captured::default() };
        };
        let shown = END_CHARACTERS.min(self.inline_limit / 2);
        let start: String = text(start).chars().take(shown).collect();
        let end: String = kept.chars().skip(kept.chars().count().saturating_sub(shown)).collect();
        let is_going = self.saving.as_ref().is_some_and(|saving| !saving.lasts);
        let whole = match &path {
            Some(path) if is_going => {
                format!("It went to {path}, which ends with this run; send it to a file to keep it")
            }
            Some(path) if saved == total => format!("All of it is in {path}"),
            Some(path) => format!("The first {saved} are in {path}"),
            None => "It could not be saved".to_owned(),
        };
        let text = format!(
            "{start}\n[The output is {total} bytes long, so only its ends are shown. {whole}]\n{end}"
        );
        Captured { text, path, dropped: total - saved }
    }
}

impl Long {
    fn save(&mut self, bytes: &[u8]) {
        let fitting = &bytes[..bytes.len().min((self.room - self.saved) as usize)];
        match self.file.as_mut().map(|file| file.write_all(fitting)) {
            Some(Ok(())) if !fitting.is_empty() => self.saved += fitting.len() as u64,
            _ => self.file = None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chunks_of_any_size_read_like_the_whole() {
        let whole = ["aé€😀".as_bytes(), b"\xff\xe2\x82", "😀".as_bytes(), b"\xf0\x9f"].concat();
        for size in 1..whole.len() {
            let mut characters = Characters::default();
            let chunks = whole.chunks(size).chain([&[][..]]);
            let joined: String =
                chunks.map(|chunk| text(characters.complete(chunk.to_vec()))).collect();
            assert_eq!(joined, String::from_utf8_lossy(&whole));
        }
    }
}
