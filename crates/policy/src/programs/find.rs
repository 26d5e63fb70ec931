//! The expression language of `find`, GNU and BSD.

use super::reading::{Access, Flag, Reading, Run};
use super::stream::{Shape, Stream};
use crate::config::Fact;
use crate::effects::Effects;
use crate::text::{self, ANY, Arg, BELOW, Count, ONE, STAR, Value};

const WITHOUT_VALUE: &str = "-H -L -P -E -X -s -x -d -- -a -and -o -or -not -print -print0 -ls -prune -quit -true -false -empty \
    -depth -follow -mount -xdev -noleaf -daystart -nouser -nogroup -readable -writable -executable -warn -nowarn -acl -sparse \
    -xattr -ignore_readdir_race -noignore_readdir_race -help --help -version --version -O0 -O1 -O2 -O3";
const WITH_VALUE: &str = "-name -iname -path -ipath -wholename -iwholename -regex -iregex -lname -ilname -regextype -type -xtype \
    -maxdepth -mindepth -size -perm -user -group -uid -gid -links -inum -fstype -context -used -printf -samefile -newer -anewer \
    -cnewer -mnewer -Bnewer -amin -cmin -mmin -Bmin -atime -ctime -mtime -Btime -flags -xattrname -D";
const RUNNING: [&str; 4] = ["-exec", "-execdir", "-ok", "-okdir"];
const WRITING: [&str; 5] = ["-delete", "-fprint", "-fprint0", "-fprintf", "-fls"];

/// With more starting points than this, a found path is simply unknown.
const MAX_STARTS: usize = 8;

fn may_act(arg: &Arg) -> bool {
    RUNNING.iter().chain(&WRITING).any(|action| arg.could_be(action))
}

pub fn read(args: &[Arg], reading: &mut Reading) {
    *reading =
        Reading { program: reading.program, does: reading.does, ..Reading::of(Effects::READ) };
    let mut find = Find { starts: Vec::new(), name: None, branches: false, reading };
    let has_run_time_word = args.iter().any(|arg| arg.known().is_none());
    let has_uncounted_word = args.iter().any(|arg| arg.count != Count::One);
    let mut rest = args;
    while let Some(arg) = rest.split_off_first() {
        let mut values = rest;
        find.primary(arg, &mut rest);
        let values = values.split_off(..values.len() - rest.len()).unwrap_or_default();
        // A value is safe as one word, unless another word can shift it or end its command early.
        let mut may_shift = has_run_time_word && !RUNNING.contains(&&*arg.text);
        let is_unsafe = |value: &&Arg| {
            let acts = may_act(value)
                && (value.count == Count::Split
                    || if value.known().is_some() {
                        may_shift
                    } else {
                        value.is_many() || (may_shift && has_uncounted_word)
                    });
            may_shift |= value.known().is_none() && value.could_be(";");
            acts
        };
        if let Some(word) = Some(arg)
            .filter(|arg| arg.known().is_none() && may_act(arg))
            .or(values.iter().find(is_unsafe))
        {
            find.reading.doubt(
                word.span,
                "is known only at run time, and may be an action such as -delete",
            );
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
}

impl<'a> Find<'a, '_, '_> {
    /// Reads `arg`, and takes its values from `rest`.
    fn primary(&mut self, arg: &'a Arg, rest: &mut &'a [Arg]) {
        let word = arg.text.as_str();
        let listed = |list| text::listed(list, word);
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
        } else if listed(WITH_VALUE) || (word.starts_with("-newer") && word.len() == 8) {
            value = rest.split_off_first();
            if let Some(pattern) =
                value.filter(|_| matches!(word, "-name" | "-iname") && !self.branches)
            {
                self.name = Some(as_holes(&pattern.text));
            }
        } else if !listed(WITHOUT_VALUE) {
            self.reading.has_unknown_word |= self.reading.doubt.is_none();
            self.reading.doubt(arg.span, "is a test or action that shellvet doesn't know");
        }
        self.reading.flags.push(Flag::new(
            word.to_owned(),
            value.map(|value| &*value.text),
            arg.span,
        ));
    }

    /// What a found path looks like, from each starting point.
    fn found(&mut self, at: &Arg) -> Vec<Arg> {
        let derived = &mut self.reading.derived;
        let starts = self.starts.iter().take(MAX_STARTS).map(|start| &start.text);
        if !starts.chain(&self.name).all(|text| derived.admits(1, text)) {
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
        let takes_many = |at: usize| {
            action.text.starts_with("-exec")
                && at
                    .checked_sub(1)
                    .and_then(|at| rest.get(at))
                    .is_some_and(|arg| arg.text.contains("{}"))
        };
        let end = rest
            .iter()
            .enumerate()
            .position(|(at, arg)| arg.text == ";" || (arg.text == "+" && takes_many(at)));
        let words = rest.split_off(..end.unwrap_or(rest.len())).unwrap_or_default();
        let count = if rest.split_off_first().is_some_and(|end| end.text == "+") {
            Count::Matches
        } else {
            Count::One
        };
        for found in self.found(action) {
            let derived = &mut self.reading.derived;
            let fits = |word: &Arg| {
                derived.admits(1, &word.text)
                    && derived.admits(word.text.matches("{}").count(), &found.text)
            };
            if !words.iter().all(fits) {
                return;
            }
            let fill = |word: &Arg| match word.text.contains("{}") {
                true => Arg {
                    count: count.max(word.count),
                    ..word.derive(word.text.replace("{}", &found.text))
                },
                false => word.clone(),
            };
            let folder = action.text.ends_with("dir").then(|| {
                found.derive(found.text.split_inclusive(BELOW).next().unwrap_or_default())
            });
            self.reading.runs.push(Run::Command {
                argv: words.iter().map(fill).collect(),
                assigns: false,
                folder,
            });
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
        if let ([found], false) =
            (self.found(&Arg::new(Value::default(), [0, 0])).as_slice(), prints_more)
        {
            self.reading.output = Some(Stream {
                value: found.value(),
                shape: if nuls { Shape::NulEndedNames } else { Shape::Names },
            });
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
    pattern
        .chars()
        .map(|c| {
            if c == '*' {
                STAR
            } else if c == '?' {
                ONE
            } else {
                c
            }
        })
        .collect()
}
