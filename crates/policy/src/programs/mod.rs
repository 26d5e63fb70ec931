//! A program's arguments to what it does.
//!
//! Programs are data: [`arguments`] reads a command line by its [`Spec`]. There is code only for
//! languages (`sed`, `awk`, `sql`, `find`) and for the few facts that a spec can't state.

mod arguments;
mod awk;
mod catalog;
mod environment;
mod find;
mod flags;
mod git;
mod output;
mod packed;
mod reading;
mod refine;
mod roles;
mod secrets;
mod sed;
mod spec;
mod sql;
mod stream;
mod usage;
mod wipes;

pub use self::catalog::Catalog;
pub use self::output::installed;
pub use self::packed::built_in_programs;
pub use self::reading::{Access, Flag, Reading, Run};
pub use self::secrets::{is_secret_name, secret_values};
pub use self::spec::{OptionSpec, Role, Roles, Spec, Style};
pub use self::stream::{Shape, Stream};
pub use self::wipes::wipes_database;
use crate::budget::Budget;
use crate::effects::Effects;
use crate::text::{self, Arg, Count};

/// Each flag value that may be empty doubles the ways to read a command.
const MAX_VANISHING_VALUES: usize = 4;

/// What the program called `name` does with `args` and `stdin`. Without a spec, it does anything.
pub fn read<'p>(
    catalog: Catalog<'p>,
    program: Option<(&'p str, &'p Spec)>,
    args: &[Arg],
    stdin: &Stream,
    budget: &Budget,
) -> Reading<'p> {
    let Some((name, spec)) = program else { return arguments::read_unknown(catalog, args, budget) };
    let read_once = |args: &[Arg]| {
        let mut reading = arguments::read(catalog, spec, args, budget);
        reading.program = name;
        refine::refine(&mut reading, args, stdin, budget);
        reading
    };
    let args = &*refine::without_empty_suffix(name, args);
    let mut reading = read_once(args);
    if let Some(arg) = shifting_value(args, &reading, read_once) {
        reading.doubt(arg.span, "may be empty, and then its flag takes the next word");
    }
    reading.output = reading.output.take().or_else(|| output::of(&reading, stdin));
    reading
}

/// A flag value whose absence would make the command do more, as in `sort -k $unset -t -o file`.
fn shifting_value<'a, 'p>(
    args: &'a [Arg],
    reading: &Reading,
    read: impl Fn(&[Arg]) -> Reading<'p>,
) -> Option<&'a Arg> {
    let is_flag = |arg: &Arg| arg.text.starts_with('-') && !arg.text.contains('=');
    let may_vanish = |at: &usize| {
        let follows_flag = || at.checked_sub(1).and_then(|at| args.get(at)).is_some_and(is_flag);
        args.get(*at).is_some_and(|arg| {
            (arg.count != Count::One && follows_flag())
                || (is_flag(arg) && arg.text.ends_with(text::is_hole))
        })
    };
    let places: Vec<usize> = (0..args.len().saturating_sub(1)).filter(may_vanish).collect();
    let first = args.get(*places.first()?)?;
    // `find` looks for shifted actions by itself.
    if reading.is_inert || reading.program == "find" || reading.effects.has(Effects::EXECUTE) {
        return None;
    }
    let does_more = |gone: usize| {
        let is_gone = |at| {
            places.iter().position(|place| *place == at).is_some_and(|bit| gone >> bit & 1 == 1)
        };
        let kept = args.iter().enumerate().filter_map(|(at, arg)| {
            match arg.text.trim_end_matches(text::is_hole) {
                _ if !is_gone(at) => Some(arg.clone()),
                flag if arg.count != Count::One && !flag.starts_with('-') => None,
                flag => Some(arg.derive(flag)),
            }
        });
        let other = read(&kept.collect::<Vec<_>>());
        // A flag or subcommand that is unknown only after the shift makes the program stop.
        let unknown = if other.has_unknown_word { Effects::EXECUTE } else { Effects::NONE };
        other.effects.without(unknown).exceeds(reading.effects)
            || other.runs.iter().any(|run| !reading.runs.iter().any(|known| known.starts_like(run)))
    };
    (places.len() > MAX_VANISHING_VALUES || (1..1 << places.len()).any(does_more)).then_some(first)
}
