//! The files that a script touches: paths made absolute, and what was downloaded.

use std::collections::HashSet;
use std::rc::Rc;

use super::state::State;
use super::{Act, Flow, PathUse};
use crate::Span;
use crate::effects::Effects;
use crate::programs::{Access, Reading};
use crate::shell::syntax::Node;
use crate::text::{self, ANY, Arg, Count, HOST};

/// Writing to these changes no file.
const SINKS: [&str; 4] = ["/dev/null", "/dev/tty", "/dev/zero", "/dev/full"];
const OUTPUTS: [&str; 4] = ["/dev/stdout", "/dev/stderr", "/dev/fd/1", "/dev/fd/2"];

/// A download may land in this many of the paths that its command writes, if they are folders.
const MAX_DOWNLOAD_FOLDERS: usize = 16;

#[derive(Default)]
pub struct Files {
    downloads: HashSet<String>,
    pub has_socket: bool,
    /// How many substitutions have run.
    pub substitutions: usize,
    /// The words that stand for a `<(…)` or `>(…)`.
    pub pipes: HashSet<Span>,
    /// The `>(…)` that wait for the output of the command being expanded.
    pub sinks: Vec<(Rc<Node>, State)>,
    /// The heredoc that is the current input.
    pub input_span: Option<Span>,
    /// A write to `/dev/stdout` opens whatever that descriptor holds, even a file opened to read.
    reopens_output: Option<Span>,
    /// A descriptor other than standard input may hold a file that was opened to read.
    pub output_may_be_input: bool,
}

impl Files {
    pub fn download_count(&self) -> usize {
        self.downloads.len()
    }

    pub fn is_download(&self, path: &PathUse) -> bool {
        !self.downloads.is_empty()
            && path.access != Access::Stat
            && path.places.iter().any(|place| self.downloads.contains(place))
    }
}

impl Flow<'_> {
    /// Marks what a command writes, given that it has downloaded data.
    pub(super) fn note_downloads(&mut self, reading: &Reading, paths: &[PathUse], state: &State) {
        let written =
            paths.iter().filter(|path| matches!(path.access, Access::Write | Access::MaybeWrite));
        let mut places: Vec<String> = written.flat_map(|path| path.places.clone()).collect();
        let folders = places.len().min(MAX_DOWNLOAD_FOLDERS);
        // `wget URL` and `curl -O URL` take the name from the URL.
        let urls: HashSet<Span> = reading.hosts.iter().map(|(_, span)| *span).collect();
        let writes = reading.effects.has(Effects::WRITE);
        for url in reading.operands.iter().filter(|url| writes && urls.contains(&url.span)) {
            let name = url.text.split(['?', '#', text::ONE]).next().map_or("", text::base_name);
            let inside: Vec<_> =
                places.iter().take(folders).map(|folder| format!("{folder}/{name}")).collect();
            if !self.spend(folders, inside.iter().map(String::len).sum(), url.span) {
                return;
            }
            places.extend(inside);
            let mut here = Vec::new();
            self.place(Access::Write, name, url.span, state, &mut here);
            places.extend(here.into_iter().flat_map(|path| path.places));
        }
        let named = places.into_iter().filter(|place| !place.chars().all(text::is_wild));
        self.files.downloads.extend(named);
    }

    /// Adds the use of `path` to `uses`, if the budget allows.
    fn place(
        &mut self,
        access: Access,
        path: &str,
        span: Span,
        state: &State,
        uses: &mut Vec<PathUse>,
    ) {
        let folders = state.starts_of(path);
        let bytes = folders.iter().map(|folder| folder.len() + 2 * path.len()).sum();
        if self.spend(folders.len(), bytes, span) {
            self.links.place(access, folders, path, span, uses);
        }
    }

    /// Makes the reading's paths absolute, and adds those that it touches without naming them.
    pub(super) fn locate(
        &mut self,
        argv: &[Arg],
        reading: &mut Reading,
        state: &State,
    ) -> Vec<PathUse> {
        let mut paths = Vec::new();
        let writes_named_path = reading.paths.iter().any(|(access, _)| access.changes());
        for (access, path) in reading.paths.iter().filter(|(_, path)| !path.text.is_empty()) {
            if *access == Access::Write && OUTPUTS.contains(&&*path.text) {
                self.files.reopens_output = Some(path.span);
            } else if *access != Access::Delete
                && (SINKS.contains(&&*path.text)
                    || (path
                        .text
                        .strip_prefix("/dev/fd/")
                        .is_some_and(|rest| rest.chars().eq([text::NUMBER]))
                        && self.files.pipes.contains(&path.span)))
            {
                continue;
            } else {
                let mut add =
                    |access, text: &str| self.place(access, text, path.span, state, &mut paths);
                add(*access, &path.text);
                if path.count == Count::Split && access.changes() && !path.text.starts_with(ANY) {
                    add(*access, ANY.encode_utf8(&mut [0; 4]));
                }
                let unset = path.text.contains(HOST).then(|| path.text.replace(HOST, ""));
                if let Some(unset) = unset.filter(|unset| !unset.trim_matches('/').is_empty()) {
                    add(
                        if *access == Access::Tree {
                            Access::Read
                        } else if access.changes() {
                            Access::MaybeWrite
                        } else {
                            *access
                        },
                        &unset,
                    );
                }
            }
        }
        if let Some((name, hole)) = argv.first().zip(reading.may_also_write) {
            self.place(Access::Write, hole.encode_utf8(&mut [0; 4]), name.span, state, &mut paths);
        }
        let writes = paths.iter().any(|path| matches!(path.access, Access::Write | Access::Delete));
        match argv.first() {
            _ if writes_named_path && !writes && !reading.writes_unnamed => {
                reading.effects = reading.effects.without(Effects::WRITE)
            }
            Some(name)
                if reading.effects.has(Effects::WRITE)
                    && !writes
                    && !reading.effects.has(Effects::SYSTEM) =>
            {
                self.place(Access::Write, ".", name.span, state, &mut paths);
            }
            _ => {}
        }
        for folder in &reading.folders {
            self.place(Access::Stat, ".", folder.span, state, &mut paths);
        }
        if reading.effects.has(Effects::EXECUTE) {
            self.add_mentions(argv.get(1..).unwrap_or_default(), state, &mut paths);
        }
        paths
    }

    /// Reports words that no program has received yet, in case they name a credential.
    pub(super) fn mention(&mut self, words: &[Arg], state: &State) {
        let mut paths = Vec::new();
        self.add_mentions(words, state, &mut paths);
        if let Some(first) = paths.first() {
            self.report(&Act { span: first.span, paths, ..Act::default() });
        }
    }

    /// The paths in words whose meaning is unknown: `path`, `--flag=path`, `@path` and `path:path`.
    fn add_mentions(&mut self, words: &[Arg], state: &State, paths: &mut Vec<PathUse>) {
        let has_blank = |word: &Arg| word.text.bytes().any(|byte| matches!(byte, b' ' | b'\n'));
        for word in words.iter().filter(|word| !has_blank(word) && !word.text.contains("://")) {
            let parts = word.text.split(['=', '@', ':', ',']);
            for path in parts.filter(|path| path.starts_with('.') || path.contains('/')).take(8) {
                self.place(Access::Stat, path, word.span, state, paths);
            }
        }
    }

    pub(super) fn check_reopened_output(&mut self) {
        if let Some(span) = self.files.reopens_output.filter(|_| self.files.output_may_be_input) {
            self.doubt(span, "may write to a file that was opened for reading");
        }
    }
}
