//! The files that a script touches, with their paths made absolute.

use std::collections::BTreeSet;

use super::downloads::Downloads;
use super::secrets::Secrets;
use crate::budget::Budget;
use crate::effects::Effects;
use crate::fact::Fact;
use crate::flow::act::{Act, OnAct, PathUse};
use crate::flow::links::Links;
use crate::flow::state::State;
use crate::programs::{Access, Reading};
use crate::text::{self, ANY, ANY_TEXT, Arg, Count, HOST, Span};

/// Writing to these changes no file.
const SINKS: [&str; 4] = ["/dev/null", "/dev/tty", "/dev/zero", "/dev/full"];
const OUTPUTS: [&str; 4] = ["/dev/stdout", "/dev/stderr", "/dev/fd/1", "/dev/fd/2"];
/// What a `<(…)` or `>(…)` expands to.
const PIPE: &str = "/dev/fd/\u{FDD3}";

/// A download may land in this many of the paths that its command writes, if they are folders.
const MAX_DOWNLOAD_FOLDERS: usize = 16;

/// Every act passes through it on its way out.
pub struct DataFlow<'f> {
    on_act: OnAct<'f>,
    budget: &'f Budget,
    links: Links<'f>,
    pub downloads: Downloads,
    pub secrets: Secrets,
    /// The words that stand for a `<(…)` or `>(…)`.
    pipes: BTreeSet<Span>,
    /// A write to `/dev/stdout` opens whatever that descriptor holds, even a file opened to read.
    reopened: Option<Span>,
    /// A descriptor other than standard input may hold a file that was opened to read.
    pub mixes_descriptors: bool,
}

impl<'f> DataFlow<'f> {
    pub fn new(links: Links<'f>, budget: &'f Budget, on_act: OnAct<'f>) -> Self {
        let (downloads, secrets, pipes, reopened, mixes_descriptors) = Default::default();
        Self { on_act, budget, links, downloads, secrets, pipes, reopened, mixes_descriptors }
    }

    pub fn report(&mut self, act: &Act) {
        if self.budget.spend(8, 0) {
            (self.on_act)(act);
        }
    }

    /// Reports that the shell itself may run unknown code at `span`.
    pub fn doubt(&mut self, span: Span, message: &'static str) {
        let mut reading = Reading::default();
        reading.doubt(span, message);
        self.report(&Act::new(span, reading));
    }

    /// Reports what only the whole script shows.
    pub fn finish(mut self) {
        if let Some(span) = self.reopened.filter(|_| self.mixes_descriptors) {
            self.doubt(span, "may write to a file that was opened for reading");
        }
        if let Some(span) = self.secrets.shown() {
            let facts = vec![(Fact::ShowsEnvironment, span)];
            self.report(&Act::new(span, Reading { facts, ..Reading::default() }));
        }
    }

    /// The name of the pipe that the word at `span` opens.
    pub fn open_pipe(&mut self, span: Span) -> &'static str {
        self.pipes.insert(span);
        PIPE
    }

    /// Marks what a command writes, given that it has downloaded data.
    pub fn note_downloads(&mut self, reading: &Reading, paths: &[PathUse], state: &State) {
        let written = paths.iter().filter(|it| it.access.changes() && it.access != Access::Delete);
        let mut places: Vec<String> = written.flat_map(|path| path.places.clone()).collect();
        let folders: Vec<String> = places.iter().take(MAX_DOWNLOAD_FOLDERS).cloned().collect();
        // `wget URL` and `curl -O URL` take the name from the URL.
        let mut urls = BTreeSet::<Span>::new();
        urls.extend(reading.hosts.iter().map(|(_, span)| span));
        let writes = reading.effects.has(Effects::WRITE);
        for url in reading.operands.iter().filter(|url| writes && urls.contains(&url.span)) {
            let name = url.text.split(['?', '#', text::ONE]).next().map_or("", text::base_name);
            let inside = folders.iter().map(|folder| format!("{folder}/{name}"));
            places.extend(inside.take_while(|place| self.budget.spend_on_copies(2, place)));
            let here = self.place(Access::Write, name, url.span, state);
            places.extend(here.into_iter().flat_map(|path| path.places));
        }
        let named = places.into_iter().filter(|place| !place.chars().all(text::is_wild));
        self.downloads.places.extend(named);
    }

    /// The uses that `path` makes, if the budget allows.
    fn place(&self, access: Access, path: &str, span: Span, state: &State) -> Vec<PathUse> {
        let folders = state.starts_of(path);
        let bytes: usize = folders.iter().map(|folder| folder.len() + path.len()).sum();
        // It also pays for the rules that look at the path.
        let is_paid = self.budget.spend(folders.len() * 16, bytes.saturating_mul(48));
        if is_paid { self.links.place(access, folders, path, span) } else { Vec::new() }
    }

    /// Makes the reading's paths absolute, and adds those that it touches without naming them.
    pub fn locate(&mut self, argv: &[Arg], reading: &mut Reading, state: &State) -> Vec<PathUse> {
        let mut paths = Vec::new();
        for &(access, ref path) in reading.paths.iter().filter(|(_, path)| !path.text.is_empty()) {
            let is_pipe = path.text == PIPE && self.pipes.contains(&path.span);
            if access == Access::Write && OUTPUTS.contains(&&*path.text) {
                self.reopened = Some(path.span);
                continue;
            } else if access != Access::Delete && (is_pipe || SINKS.contains(&&*path.text)) {
                continue;
            }
            let mut add =
                |access, text: &str| paths.extend(self.place(access, text, path.span, state));
            add(access, &path.text);
            if path.count == Count::Split && access.changes() && !path.text.starts_with(ANY) {
                add(access, ANY_TEXT);
            }
            let unset = path.text.contains(HOST).then(|| path.text.replace(HOST, ""));
            match unset.filter(|unset| !unset.trim_matches('/').is_empty()) {
                Some(unset) if access.changes() => add(Access::MaybeWrite, &unset),
                Some(unset) if access == Access::Tree => add(Access::Read, &unset),
                Some(unset) => add(access, &unset),
                None => {}
            }
        }
        if let Some((name, hole)) = argv.first().zip(reading.may_also_write) {
            paths.extend(self.place(Access::Write, &hole.to_string(), name.span, state));
        }
        if !paths.iter().any(|path| path.access.surely_changes()) {
            let effects = reading.effects;
            if reading.paths.iter().any(|(access, _)| access.changes()) && !reading.writes_unnamed {
                reading.effects = effects.without(Effects::WRITE);
            } else if effects.has(Effects::WRITE) && !effects.has(Effects::SYSTEM) {
                let name = argv.first().into_iter();
                paths
                    .extend(name.flat_map(|name| self.place(Access::Write, ".", name.span, state)));
            }
        }
        for folder in &reading.folders {
            paths.extend(self.place(Access::Stat, ".", folder.span, state));
        }
        if reading.effects.has(Effects::EXECUTE) {
            self.add_mentions(argv.get(1..).unwrap_or_default(), state, &mut paths);
        }
        paths
    }

    /// Reports words that no program has received yet, in case they name a credential.
    pub fn mention(&mut self, words: &[Arg], state: &State) {
        let mut paths = Vec::new();
        self.add_mentions(words, state, &mut paths);
        if let Some(first) = paths.first() {
            self.report(&Act { span: first.span, paths, ..Act::default() });
        }
    }

    /// The paths in words whose meaning is unknown: `path`, `--flag=path`, `@path` and `path:path`.
    fn add_mentions(&self, words: &[Arg], state: &State, paths: &mut Vec<PathUse>) {
        let has_blank = |word: &Arg| word.text.bytes().any(|byte| matches!(byte, b' ' | b'\n'));
        for word in words.iter().filter(|word| !has_blank(word) && !word.text.contains("://")) {
            self.budget.spend(1, word.text.len() * 8);
            let parts = word.text.split(['=', '@', ':', ',']);
            for path in parts.filter(|path| path.starts_with('.') || path.contains('/')).take(8) {
                paths.extend(self.place(Access::Stat, path, word.span, state));
            }
        }
    }
}
