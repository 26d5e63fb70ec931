//! Redirects.

use std::mem;

use super::script::Dialect;
use super::state::State;
use super::{Act, Flow, Outcome};
use crate::Span;
use crate::effects::Effects;
use crate::programs::{Access, Reading, Stream};
use crate::shell::syntax::{Redirect, Target};
use crate::text::{self, ANY, Arg, HOST, Value};

impl Flow<'_> {
    /// Applies `redirects`, and runs `follow` with the input that they give.
    pub(super) fn redirected(
        &mut self,
        redirects: &[Redirect],
        mut state: State,
        stdin: &Stream,
        follow: impl FnOnce(&mut Self, State, &Stream) -> Outcome,
    ) -> Outcome {
        let entry = state.clone();
        let outer_input = self.files.input_span;
        let mut input = None;
        let mut written = Vec::new();
        let mut keeps_output = true;
        for redirect in redirects {
            let is_input = redirect.descriptor.unwrap_or(0) == 0;
            let (word, access) = match &redirect.target {
                Target::HereString(word) => {
                    let value = self.expand_value(word, &mut state, stdin);
                    input = is_input
                        .then(|| Stream::whole(value.derive(format!("{}\n", value.text))))
                        .or(input);
                    self.files.input_span = Some(word.span);
                    continue;
                }
                Target::Heredoc(body) => {
                    let value = body
                        .get()
                        .map_or(Value::new(ANY), |body| self.expand_value(body, &mut state, stdin));
                    input = is_input.then(|| Stream::whole(value)).or(input);
                    self.files.input_span = body.get().map(|body| body.span);
                    continue;
                }
                Target::Read(word) | Target::CopyInput(word) => (word, Access::Read),
                Target::Write(word) | Target::CopyOutput(word) => (word, Access::Write),
            };
            let mut downloaded = false;
            let targets = self.expand_words(std::slice::from_ref(word), &mut state, stdin);
            // Bash refuses several words here, but other shells take them as one name.
            if targets.len() > 1 && self.shell != Dialect::Bash {
                self.doubt(word.span, "is several words, which this shell may join");
            }
            for target in targets {
                // Only as it is typed does `1-` move a descriptor. Expanded, it names a file.
                let number = target
                    .text
                    .strip_suffix('-')
                    .filter(|number| number.is_empty() || word.bare().is_some());
                let is_descriptor = number
                    .unwrap_or(&target.text)
                    .chars()
                    .all(|c| c.is_ascii_digit() || c == text::NUMBER);
                if matches!(redirect.target, Target::CopyInput(_))
                    || (matches!(redirect.target, Target::CopyOutput(_)) && is_descriptor)
                {
                    self.files.output_may_be_input |= !matches!(&*target.text, "1" | "2" | "-");
                    downloaded = self.files.has_socket;
                    keeps_output = false;
                    continue;
                }
                if matches!(redirect.target, Target::CopyOutput(_))
                    && (target.known().is_none()
                        || target.text.contains(['$', '`', '(', '\\', '\'', '"', '~', '*']))
                {
                    self.doubt(redirect.span, "names a file that bash expands a second time");
                }
                self.files.output_may_be_input |= access == Access::Read && !is_input;
                keeps_output &= (access == Access::Read && is_input)
                    || (redirect.descriptor == Some(2) && target.text == "/dev/null");
                let act = self.open(&target, access, redirect.span, &state);
                downloaded |= target.downloaded
                    || act.reading.effects.has(Effects::NETWORK)
                    || act.paths.iter().any(|path| self.files.is_download(path));
                self.report(&act);
                written.extend(act.paths.into_iter().filter(|path| path.access == Access::Write));
            }
            if redirect.descriptor == Some(0) || (is_input && access == Access::Read) {
                input = Some(Stream::unknown(downloaded));
            }
        }
        let sinks = mem::take(&mut self.files.sinks);
        let mut outcome = follow(self, state, input.as_ref().unwrap_or(stdin));
        self.files.input_span = outer_input;
        let downloaded = outcome.output.value.downloaded;
        if downloaded {
            self.note_downloads(&Reading::default(), &written, &entry);
        }
        for (node, state) in sinks.into_iter().chain(mem::take(&mut self.files.sinks)) {
            if downloaded || !self.reader.budget.is_search() {
                self.subshell(&node, &state, &Stream::unknown(downloaded));
            }
            keeps_output = false;
        }
        if !keeps_output {
            outcome.output = Stream::unknown(downloaded);
        }
        if !redirects.is_empty() {
            // If a redirect fails, the command doesn't run.
            outcome.failed = outcome.failed.join(&entry);
            let may_fail =
                redirects.iter().any(|redirect| matches!(redirect.target, Target::Read(_)));
            if may_fail && !outcome.output.value.text.chars().all(text::is_hole) {
                outcome.output = outcome.output.blurred();
            }
        }
        outcome
    }

    fn open(&mut self, target: &Arg, access: Access, span: Span, state: &State) -> Act<'static> {
        self.spend(2, target.text.len(), span);
        let mut reading = Reading::default();
        let unset = target.text.replace(HOST, "");
        match unset.strip_prefix("/dev/tcp/").or_else(|| unset.strip_prefix("/dev/udp/")) {
            Some(address) => {
                reading.connect(
                    address.replace('/', ":").parse().ok().filter(|_| target.known().is_some()),
                    target.span,
                );
                reading.does = Some("opens a network connection");
                self.files.has_socket = true;
            }
            None => {
                let start = unset.split(text::is_hole).next().unwrap_or_default();
                let is_chosen = unset.contains([ANY, text::SECRET, text::NAME])
                    && ["/dev/tcp/", "/dev/udp/"].iter().any(|socket| socket.starts_with(start));
                if is_chosen && access == Access::Read {
                    reading.doubt(
                        target.span,
                        "is known only at run time, and may be a network connection",
                    );
                }
                reading.touch(access, target.clone());
            }
        }
        let paths = self.locate(&[], &mut reading, state);
        reading.does =
            reading.does.or(reading.effects.has(Effects::WRITE).then_some("writes a file"));
        Act { span, reading, paths, ..Act::default() }
    }
}
