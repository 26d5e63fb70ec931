//! The expression language of `find`, GNU and BSD.

use std::mem;

use super::reading::{Access, Flag, Reading, Run};
use super::stream::{Shape, Stream};
use crate::budget::Budget;
use crate::effects::Effects;
use crate::fact::Fact;
use crate::lists::find::{WITH_VALUE, WITHOUT_VALUE};
use crate::text::{self, ANY, Arg, BELOW, Count, ONE, STAR};

const RUNNING: [&str; 4] = ["-exec", "-execdir", "-ok", "-okdir"];
const WRITING: [&str; 5] = ["-delete", "-fprint", "-fprint0", "-fprintf", "-fls"];

/// With more starting points than this, a found path is simply unknown.
const MAX_STARTS: usize = 8;

fn may_act(arg: &Arg) -> bool {
    RUNNING.iter().chain(&WRITING).any(|action| arg.could_be(action))
}

pub fn read(args: &[Arg], reading: &mut Reading, budget: &Budget) {
    *reading =
        Reading { program: reading.program, does: reading.does, ..Reading::of(Effects::READ) };
    let mut find = Find { starts: Vec::new(), name: None, branches: false, reading, budget };
    let has_run_time_word = args.iter().any(|arg| arg.known().is_none());
    let has_uncounted_word = args.iter().any(|arg| arg.count != Count::One);
    let mut rest = args;
    while let Some(arg) = rest.split_off_first().filter(|_| budget.spend(12, 0)) {
        let mut values = rest;
        find.primary(arg, &mut rest);
        let values = values.split_off(..values.len() - rest.len()).unwrap_or_default();
        // A value is safe as one word, unless another word can shift it or end its command early.
        let mut may_shift = has_run_time_word && !RUNNING.contains(&&*arg.text);
        let is_unsafe = |value: &&Arg| {
            let may_move = if value.known().is_some() {
                may_shift
            } else {
                value.is_many() || (may_shift && has_uncounted_word)
            };
            may_shift |= value.known().is_none() && value.could_be(";");
            (value.count == Count::Split || may_move) && may_act(value)
        };
        let action = Some(arg).filter(|arg| arg.known().is_none() && may_act(arg));
        if let Some(word) = action.or(values.iter().find(is_unsafe)) {
            let message = "is known only at run time, and may be an action such as -delete";
            find.reading.doubt(word.span, message);
        }
    }
    find.describe_output();
}

struct Find<'a, 'r, 'p> {
    starts: Vec<&'a Arg>,
    /// What the name of every file that gets this far matches.
    name: Option<String>,
    /// It has an operator other than "and".
    branches: bool,
    reading: &'r mut Reading<'p>,
    budget: &'r Budget,
}

impl<'a> Find<'a, '_, '_> {
    /// Reads `arg`, and takes its values from `rest`.
    fn primary(&mut self, arg: &'a Arg, rest: &mut &'a [Arg]) {
        let word = arg.text.as_str();
        if matches!(word, "-o" | "-or" | "-not" | "!" | ",") {
            // `-name x -not -path y` still finds only x; `-not -name x` doesn't.
            self.name = self.name.take().filter(|_| matches!(word, "-not" | "!"));
            self.branches = true;
        }
        if !word.starts_with('-') {
            if !matches!(word, "(" | ")" | "!" | ",") {
                self.starts.push(arg);
                self.reading.operands.push(arg.clone());
                self.reading.touch(Access::Stat, arg.clone());
            }
            return;
        }
        let mut value = None;
        if RUNNING.contains(&word) {
            self.command(arg, rest);
        } else if word == "-delete" {
            self.reading.does = Some("deletes the files that it finds");
            self.reading.facts.push((Fact::Discard, arg.span));
            self.found(arg).into_iter().for_each(|path| self.reading.touch(Access::Delete, path));
        } else if WRITING.contains(&word) {
            value = rest.split_off_first();
            self.reading.touch(Access::Write, value.unwrap_or(arg).clone());
            if word == "-fprintf" {
                rest.split_off_first();
            }
        } else if word == "-f" && rest.first().is_some_and(|start| !start.text.starts_with('-')) {
            // BSD's way to mark the next word as a starting point.
        } else if WITH_VALUE.has(word) || (word.starts_with("-newer") && word.len() == 8) {
            value = rest.split_off_first();
            if let ("-name" | "-iname", Some(pattern), false) = (word, value, self.branches) {
                self.name = Some(as_holes(&pattern.text));
            }
        } else if !WITHOUT_VALUE.has(word) {
            self.reading.has_unknown_word |= self.reading.doubt.is_none();
            self.reading.doubt(arg.span, "is a test or action that shellvet doesn't know");
        }
        let value = value.map(|value| &*value.text);
        self.reading.flags.push(Flag::new(word.to_owned(), value, arg.span));
    }

    /// What a found path looks like, from each starting point.
    fn found(&self, at: &Arg) -> Vec<Arg> {
        let starts = self.starts.iter().take(MAX_STARTS).map(|start| &start.text);
        if !starts.chain(&self.name).all(|text| self.budget.spend_on_copies(1, text)) {
            return Vec::new();
        }
        let name = self.name.as_ref().map(|name| format!("/{name}")).unwrap_or_default();
        let below =
            |start: &str| Arg { count: Count::One, ..at.derive(format!("{start}/{BELOW}{name}")) };
        match self.starts.len() {
            0 => vec![below(".")],
            1..=MAX_STARTS => self.starts.iter().map(|start| below(&start.value().text)).collect(),
            _ => vec![below(&format!("./{ANY}"))],
        }
    }

    fn command(&mut self, action: &Arg, rest: &mut &[Arg]) {
        let mut follows_name = false;
        let end = rest.iter().position(|arg| {
            let takes_many = mem::replace(&mut follows_name, arg.text.contains("{}"));
            arg.text == ";" || (arg.text == "+" && takes_many && action.text.starts_with("-exec"))
        });
        let words = rest.split_off(..end.unwrap_or(rest.len())).unwrap_or_default();
        let takes_many = rest.split_off_first().is_some_and(|end| end.text == "+");
        let count = if takes_many { Count::Matches } else { Count::One };
        for found in self.found(action) {
            let fits = |word: &Arg| {
                self.budget.spend_on_copies(2, &word.text)
                    && self.budget.spend_on_copies(word.text.matches("{}").count(), &found.text)
            };
            if !words.iter().all(fits) {
                return;
            }
            let fill = |word: &Arg| {
                let count =
                    if word.text.contains("{}") { count.max(word.count) } else { word.count };
                word.derive(word.text.replace("{}", &found.text)).counted(count)
            };
            let folder = action.text.ends_with("dir").then(|| {
                found.derive(found.text.split_inclusive(BELOW).next().unwrap_or_default())
            });
            let argv = words.iter().map(fill).collect();
            self.reading.runs.push(Run::Command { argv, assigns: false, folder });
        }
    }

    fn describe_output(&mut self) {
        let prints_more =
            self.reading.has_flag(&["-ls", "-printf", "-help", "--help", "-version", "--version"])
                || !self.reading.runs.is_empty();
        let nuls = self.reading.has_flag(&["-print0"]) && !self.reading.has_flag(&["-print"]);
        // A name test may come after the action, and then says nothing of what was printed.
        let last_print = self.reading.flags.iter().position(|flag| flag.name.starts_with("-print"));
        if last_print.is_some_and(|at| at + 1 < self.reading.flags.len()) {
            self.name = None;
        }
        if let ([found], false) = (&*self.found(&Arg::plain("", [0, 0])), prints_more) {
            let shape = if nuls { Shape::NulEndedNames } else { Shape::Names };
            self.reading.output = Some(Stream { value: found.value(), shape });
        }
    }
}

/// A `-name` pattern as text with holes.
pub fn as_holes(pattern: &str) -> String {
    if pattern.contains(['[', '\\', '/'])
        || pattern.contains(|c| text::is_hole(c) && c != STAR)
        || matches!(pattern, "." | "..")
    {
        return BELOW.into();
    }
    pattern.replace('*', &STAR.to_string()).replace('?', &ONE.to_string())
}
