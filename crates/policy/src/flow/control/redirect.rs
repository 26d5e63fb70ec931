//! Redirects.

use std::{mem, slice};

use super::walker::{Dialect, Outcome, Walker};
use crate::effects::Effects;
use crate::flow::act::{Act, PathUse};
use crate::flow::environment::Secrecy;
use crate::flow::state::State;
use crate::programs::{Access, Reading, Stream};
use crate::shell::syntax::{Redirect, Target, Word};
use crate::text::{self, ANY, Arg, HOST, Span, Value};

/// What the redirects of one command add up to.
#[derive(Default)]
struct Opened {
    input: Option<Stream>,
    written: Vec<PathUse>,
    /// What the command prints is no longer its output.
    diverts_output: bool,
}

impl Walker<'_> {
    /// Applies `redirects`, and runs `follow` with the input that they give.
    pub(super) fn redirected(
        &mut self,
        redirects: &[Redirect],
        mut state: State,
        stdin: &Stream,
        follow: impl FnOnce(&mut Self, State, &Stream) -> Outcome,
    ) -> Outcome {
        let (entry, outer_input) = (state.clone(), self.around.input_span);
        let mut opened = Opened::default();
        for redirect in redirects {
            let mut expander = self.expander(&mut state, stdin);
            let (word, ending) = match &redirect.target {
                Target::HereString(word) => (Some(word), "\n"),
                Target::Heredoc(body) => (body.get(), ""),
                Target::Read(word)
                | Target::CopyInput(word)
                | Target::Write(word)
                | Target::CopyOutput(word) => {
                    let targets = expander.words(slice::from_ref(word));
                    self.open_all(redirect, word, &targets, &state, &mut opened);
                    continue;
                }
            };
            let mut value = word.map_or(Value::new(ANY), |word| expander.value(word));
            value.text.push_str(ending);
            self.around.input_span = word.map(|word| word.span);
            if redirect.descriptor.unwrap_or(0) == 0 {
                opened.input = Some(Stream::whole(value));
            }
        }
        let mut sinks = mem::take(&mut self.around.sinks);
        let mut outcome = follow(self, state, opened.input.as_ref().unwrap_or(stdin));
        self.around.input_span = outer_input;
        sinks.append(&mut self.around.sinks);
        let downloaded = outcome.output.value.downloaded;
        if downloaded {
            self.data.note_downloads(&Reading::default(), &opened.written, &entry);
            for (node, state) in &sinks {
                self.subshell(node, state, &Stream::unknown(true));
            }
        }
        if opened.diverts_output || !sinks.is_empty() {
            outcome.output = Stream::unknown(downloaded);
        }
        if !redirects.is_empty() {
            // If a redirect fails, the command doesn't run.
            outcome.failed = outcome.failed.join(&entry);
            let may_fail = redirects.iter().any(|it| matches!(it.target, Target::Read(_)));
            if may_fail && !outcome.output.value.text.chars().all(text::is_hole) {
                outcome.output = outcome.output.blurred();
            }
        }
        outcome
    }

    /// Opens or copies `targets`, which the redirect's `word` expanded to.
    fn open_all(
        &mut self,
        redirect: &Redirect,
        word: &Word,
        targets: &[Arg],
        state: &State,
        opened: &mut Opened,
    ) {
        let reads = matches!(redirect.target, Target::Read(_) | Target::CopyInput(_));
        let is_input = redirect.descriptor.unwrap_or(0) == 0;
        let may_copy = matches!(redirect.target, Target::CopyOutput(_));
        // Bash refuses several words here, but other shells take them as one name.
        if targets.len() > 1 && self.around.dialect != Dialect::Bash {
            self.data.doubt(word.span, "is several words, which this shell may join");
        }
        self.data.secrets.excuse(word.span, Secrecy::Unknown);
        let mut downloaded = false;
        for target in targets {
            // Only as it is typed does `1-` move a descriptor. Expanded, it names a file.
            let moved =
                target.text.strip_suffix('-').filter(|it| it.is_empty() || word.bare().is_some());
            let is_descriptor = text::is_number(moved.unwrap_or(&target.text));
            if matches!(redirect.target, Target::CopyInput(_)) || (may_copy && is_descriptor) {
                self.data.mixes_descriptors |= !matches!(&*target.text, "1" | "2" | "-");
                downloaded = self.data.downloads.has_socket;
                opened.diverts_output = true;
                continue;
            }
            let expands = |c| "$`(\\'\"~*".contains(c) || text::is_hole(c);
            if may_copy && target.text.contains(expands) {
                self.data.doubt(redirect.span, "names a file that bash expands a second time");
            }
            self.data.mixes_descriptors |= reads && !is_input;
            let silences_errors = redirect.descriptor == Some(2) && target.text == "/dev/null";
            opened.diverts_output |= !(silences_errors || reads && is_input);
            let act = self.open(target, reads, redirect.span, state);
            downloaded |= target.downloaded
                || act.reading.effects.has(Effects::NETWORK)
                || act.paths.iter().any(|path| self.data.downloads.holds(path));
            self.data.report(&act);
            opened.written.extend(act.paths.into_iter().filter(|it| it.access == Access::Write));
        }
        if redirect.descriptor == Some(0) || (is_input && reads) {
            opened.input = Some(Stream::unknown(downloaded));
        }
    }

    fn open(&mut self, target: &Arg, reads: bool, span: Span, state: &State) -> Act<'static> {
        const SOCKETS: [&str; 2] = ["/dev/tcp/", "/dev/udp/"];
        let mut reading = Reading::default();
        let unset = target.text.replace(HOST, "");
        if let Some(address) = SOCKETS.iter().find_map(|socket| unset.strip_prefix(socket)) {
            let host = target.known().and_then(|_| address.replace('/', ":").parse().ok());
            reading.connect(host, target.span);
            reading.does = Some("opens a network connection");
            self.data.downloads.has_socket = true;
        } else {
            let start = unset.split(text::is_hole).next().unwrap_or_default();
            let may_be_socket = SOCKETS.iter().any(|socket| socket.starts_with(start));
            if reads && may_be_socket && unset.contains([ANY, text::SECRET, text::NAME]) {
                let message = "is known only at run time, and may be a network connection";
                reading.doubt(target.span, message);
            }
            reading.touch(if reads { Access::Read } else { Access::Write }, target.clone());
        }
        let paths = self.data.locate(&[], &mut reading, state);
        if reading.effects.has(Effects::WRITE) {
            reading.does = Some("writes a file");
        }
        Act { paths, ..Act::new(span, reading) }
    }
}
