//! Data from the network, on its way to a file or an interpreter.

use std::collections::BTreeSet;

use crate::fact::Fact;
use crate::flow::act::PathUse;
use crate::programs::{Access, Reading, Run, Stream};
use crate::text::{self, Arg};

#[derive(Default)]
pub struct Downloads {
    /// The files that hold some.
    pub places: BTreeSet<String>,
    /// A redirect has opened a connection, which any descriptor may now hold.
    pub has_socket: bool,
}

impl Downloads {
    pub fn holds(&self, path: &PathUse) -> bool {
        path.access != Access::Stat && path.places.iter().any(|place| self.places.contains(place))
    }

    /// Adds the facts about any download that the program `name` reads or runs.
    pub fn find_code(&self, name: &Arg, reading: &mut Reading, paths: &[PathUse], stdin: &Stream) {
        let is_piped = stdin.value.downloaded;
        let evaluates = |code: &Arg| {
            ["exec(", "eval(", "eval ", "compile("].iter().any(|call| code.text.contains(call))
                && !code.text.contains("literal_eval")
        };
        let runs_download = |run: &Run| match run {
            Run::Shell(script, _) => script.downloaded,
            Run::Code(code, _) => code.downloaded || (is_piped && evaluates(code)),
            Run::Stdin(_) => is_piped,
            Run::Command { .. } => false,
        };
        let scripts = || reading.paths_with(Access::Run);
        let runs = scripts().any(|path| path.downloaded && path.text.starts_with("/dev/fd/"))
            || paths.iter().any(|path| path.access == Access::Run && self.holds(path))
            || (name.downloaded && name.text.chars().all(text::is_hole))
            || (reading.may_run_input && is_piped)
            || reading.runs.iter().any(runs_download);
        let commands = reading.runs.iter().filter_map(|run| {
            if let Run::Command { argv, .. } = run { argv.first() } else { None }
        });
        let url = scripts().chain(commands).find(|it| text::listed("https://* http://*", &it.text));
        reading.facts.extend(url.map(|url| (Fact::RunsUrl, url.span)));
        reading.facts.extend(is_piped.then_some((Fact::ReadsDownload, name.span)));
        reading.facts.extend(runs.then_some((Fact::RunsDownload, name.span)));
    }
}
