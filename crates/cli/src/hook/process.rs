//! The host's own process. What it shows may only ever make an answer stricter.

use std::fs;
use std::os::unix::process::parent_id;
use std::path::Path;

/// A host starts its hook through a shell, and may itself be started by a launcher.
const MAX_GENERATIONS: usize = 4;

pub struct Process {
    pub id: u32,
    pub words: Vec<String>,
}

impl Process {
    /// `None` on a system without `/proc`.
    pub fn read(id: u32) -> Option<Self> {
        let line = fs::read(format!("/proc/{id}/cmdline")).ok()?;
        let words = String::from_utf8_lossy(&line).split_terminator('\0').map(Into::into).collect();
        Some(Self { id, words })
    }

    /// The nearest ancestor that runs `program`, by itself or through an interpreter.
    pub fn of_host(program: &str) -> Option<Self> {
        let is_program =
            |word: &String| Path::new(word).file_stem().is_some_and(|it| it == program);
        std::iter::successors(Self::read(parent_id()), Self::parent)
            .take(MAX_GENERATIONS)
            .filter(|process| {
                process.words.get(1).is_none_or(|word| !matches!(&**word, "-c" | "-lc"))
            })
            .find(|process| process.words.iter().take(4).any(is_program))
    }

    fn parent(&self) -> Option<Self> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.id)).ok()?;
        let parent = status.lines().find_map(|line| line.strip_prefix("PPid:"))?;
        Self::read(parent.trim().parse().ok()?)
    }

    pub fn has_flag(&self, flags: &[&str]) -> bool {
        self.words.iter().any(|word| flags.contains(&word.split('=').next().unwrap_or(word)))
    }

    /// All that follows each use of `flag`, up to the next flag, and split at commas.
    pub fn values(&self, flag: &str) -> Vec<&str> {
        let (mut values, mut is_within) = (Vec::new(), false);
        for word in &self.words {
            match word.split_once('=') {
                Some((name, value)) if name == flag => values.push(value),
                _ if word.starts_with('-') => is_within = word == flag,
                _ if is_within => values.push(word),
                _ => {}
            }
        }
        values.into_iter().flat_map(|value| value.split(',')).map(str::trim).collect()
    }
}
