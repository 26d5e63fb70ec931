//! Variables that the command inherits, which may hold the user's secrets.
//!
//! Expanding one counts as showing it, unless the command that gets it is known not to.

use crate::effects::Effects;
use crate::flow::act::Act;
use crate::flow::environment::{self, Secrecy};
use crate::flow::state::{Assigned, State};
use crate::lists::variables;
use crate::text::{self, Span};

/// With more expansions than this waiting for their commands, the first counts as shown.
const MAX_WAITING: usize = 64;

#[derive(Default)]
pub struct Secrets {
    waiting: Vec<(Span, Secrecy)>,
    shown: Option<Span>,
    /// One that was excused shows all the same if the shell traces its commands.
    excused: Option<Span>,
    is_traced: bool,
}

fn secrecy(name: &str, state: &State) -> Secrecy {
    match state.own(name).map_or(Assigned::Never, |variable| variable.assigned) {
        Assigned::Always => Secrecy::Plain,
        // A script that assigns to an unknown name in some runs most likely owns it.
        Assigned::Sometimes if environment::secrecy(name) == Secrecy::Unknown => Secrecy::Plain,
        _ => environment::secrecy(name),
    }
}

fn is_within(inner: Span, outer: Span) -> bool {
    outer[0] <= inner[0] && inner[1] <= outer[1]
}

impl Secrets {
    pub fn note_expansion(&mut self, name: &str, span: Span, state: &State) {
        let secrecy = if self.shown.is_some() { Secrecy::Plain } else { secrecy(name, state) };
        self.waiting.extend((secrecy != Secrecy::Plain).then_some((span, secrecy)));
        if self.waiting.len() > MAX_WAITING {
            self.shown = self.waiting.drain(..).next().map(|(span, _)| span);
        }
    }

    /// The words at `span` are used and not shown, which is enough for a variable up to `most`.
    pub fn excuse(&mut self, span: Span, most: Secrecy) {
        let is_excused = |(at, secrecy): &mut (Span, _)| is_within(*at, span) && *secrecy <= most;
        for (at, secrecy) in self.waiting.extract_if(.., is_excused) {
            self.excused = self.excused.or((secrecy > Secrecy::Unknown).then_some(at));
        }
    }

    /// Settles the expansions in the words of `act`, and the variables that its program shows.
    pub fn note_command(&mut self, act: &Act, state: &State) {
        let Act { reading, argv, span, .. } = act;
        self.is_traced |= matches!(reading.program, "set" | "bash")
            && argv.iter().any(|word| text::listed("-*x* -*v* xtrace", &word.text));
        if reading.variables.iter().any(|name| secrecy(&name.text, state) != Secrecy::Plain) {
            self.shown.get_or_insert(*span);
        }
        if act.is_wrapper || self.waiting.is_empty() {
            return;
        }
        let most = match (reading.program, argv) {
            ("test", [_, flag, word, ..])
                if word.count == text::Count::One && is_emptiness(flag) =>
            {
                self.excuse(word.span, Secrecy::Secret);
                Secrecy::Unknown
            }
            // Code can read the environment by itself.
            _ if reading.effects.has(Effects::EXECUTE) => Secrecy::Secret,
            _ if reading.effects.exceeds(Effects::WRITE) => Secrecy::Address,
            (program, _) if variables::ONLY_COMPARE.has(program) => Secrecy::Unknown,
            _ => Secrecy::Plain,
        };
        self.excuse(*span, most);
        act.paths.iter().for_each(|path| self.excuse(path.span, Secrecy::Unknown));
        let mut left = self.waiting.iter().map(|(at, _)| *at);
        self.shown = self.shown.or(left.find(|at| is_within(*at, *span)));
    }

    /// Where the script may show one, once all of it is followed.
    pub fn shown(&self) -> Option<Span> {
        let waiting = self.waiting.first().map(|(span, _)| *span);
        self.shown.or(waiting).or(self.excused.filter(|_| self.is_traced))
    }
}

fn is_emptiness(flag: &text::Arg) -> bool {
    matches!(&*flag.text, "-n" | "-z")
}
