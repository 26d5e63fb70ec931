//! The few things about a program that its spec can't state.

use std::borrow::Cow;

use super::reading::{Access, Reading, Run};
use super::spec::Role;
use super::stream::{Shape, Stream};
use super::{environment, find, git, sql};
use crate::budget::Budget;
use crate::effects::Effects;
use crate::fact::Fact;
use crate::text::{self, ANY, Arg, BELOW, Count, STAR, Value};

const DD_SETTINGS: &str =
    "bs ibs obs cbs count skip seek iseek oseek conv iflag oflag status files fillchar speed";

pub fn refine(reading: &mut Reading, args: &[Arg], stdin: &Stream, budget: &Budget) {
    match reading.program {
        "find" => find::read(args, reading, budget),
        "xargs" => xargs(reading, stdin, budget),
        "fd" => fd(reading, budget),
        "dd" => dd(reading),
        "kill" => kill(reading, args),
        "perl" | "ruby" => edits_in_place(reading),
        "python" | "python3" => python_module(reading),
        "chmod" | "mkdir" | "install" => world_writable(reading),
        "git" => git::refine(reading),
        _ => environment::refine(reading, args),
    }
    if reading.runs.pop_if(|run| matches!(run, Run::Stdin(Role::Sql))).is_some() {
        let span = args.first().map_or([0, 0], |arg| arg.span);
        sql::read(&Arg::new(stdin.text(), span), reading, budget);
    }
}

/// BSD's `sed -i ''` has the suffix as a word of its own.
pub fn without_empty_suffix<'a>(program: &str, args: &'a [Arg]) -> Cow<'a, [Arg]> {
    let is_suffix = |pair: &[Arg]| matches!(pair, [flag, suffix] if flag.text == "-i" && suffix.text.is_empty());
    let mut args = Cow::from(args);
    if program == "sed"
        && let Some(at) = args.windows(2).position(is_suffix)
    {
        args.to_mut().remove(at + 1);
    }
    args
}

/// Gives the inner command its words from standard input.
fn xargs(reading: &mut Reading, stdin: &Stream, budget: &Budget) {
    let from_file = Stream::unknown(false);
    let input = if reading.has_flag(&["-a", "--arg-file"]) { &from_file } else { stdin };
    let token = reading.flag(&["-I", "-i", "-J", "--replace"]);
    let token = token.map(|flag| flag.value.clone().unwrap_or_else(|| "{}".to_owned()));
    let splits_at_nul =
        reading.has_flag(&["-0", "--null"]) && !reading.has_flag(&["-d", "--delimiter"]);
    let takes_all_words = reading.has_only_flags(&["-r", "-t", "--no-run-if-empty"]);
    // A later `-n` or `-L` cancels `-I`, and the words are appended after all.
    let appends =
        token.is_none() || reading.has_flag(&["-n", "-L", "-l", "--max-args", "--max-lines"]);
    let Some(Run::Command { argv, .. }) = reading.runs.first_mut() else { return };
    let Some(span) = argv.last().map(|last| last.span) else { return };
    let item = |value: Value, count| Arg { count, ..Arg::new(value, span) };
    let is_plain_text = text::is_known(&input.value.text)
        && !input.value.text.contains(['"', '\'', '\\', '\r', '\x0b', '\x0c']);
    let items = match input.shape {
        Shape::NulEndedNames if splits_at_nul => vec![item(input.value.clone(), Count::Matches)],
        Shape::Names | Shape::NulEndedNames => vec![item(input.value.clone(), Count::Split)],
        Shape::Whole if is_plain_text && takes_all_words => {
            let words =
                input.value.text.split_ascii_whitespace().take_while(|_| budget.spend(1, 0));
            words.map(|word| item(input.value.derive(word), Count::One)).collect()
        }
        _ => vec![item(input.value.blurred(), Count::Split)],
    };
    if let (Some(token), Some(found)) = (&token, items.first()) {
        let is_name = found.count == Count::Matches;
        let line = if is_name { found.value() } else { input.value.blurred() };
        let is_clear = text::is_known(token) && !token.is_empty();
        for word in argv.iter_mut().filter(|word| !is_clear || word.text.contains(token)) {
            if !budget.spend_on_copies(word.text.matches(token).count(), &line.text) {
                return;
            }
            word.text = if is_clear { word.text.replace(token, &line.text) } else { ANY.into() };
            word.downloaded |= line.downloaded;
        }
    }
    if appends {
        argv.extend(items);
    }
}

/// Splits `-x a \; -x b`, and gives each command the found path.
fn fd(reading: &mut Reading, budget: &Budget) {
    let Some(Run::Command { argv, .. }) = reading.runs.pop() else { return };
    let mut groups = argv.split(|word| word.text == ";");
    let Some(words @ [first, ..]) = groups.next() else { return };
    if argv.iter().any(|word| word.known().is_none() && word.could_be(";"))
        || groups.any(|more| !more.is_empty())
    {
        reading.doubt(first.span, "is followed by more than shellvet can tell apart");
    }
    let has_placeholder = |word: &Arg| {
        ["{}", "{/}", "{//}", "{.}", "{/.}"].iter().any(|mark| word.text.contains(mark))
    };
    let start = reading.paths_with(Access::Stat).next().map_or(".", |path| &path.text);
    let seeks_env =
        |pattern: &Arg| pattern.text.contains(".env") && pattern.span[0] < first.span[0];
    let name = match reading.flag(&["-e", "--extension"]).and_then(|flag| flag.value.as_ref()) {
        _ if reading.operands.first().is_some_and(seeks_env) => "/.env".to_owned(),
        Some(ending) if text::listed("pem key tfvars tfstate", ending) => {
            format!("/{STAR}.{ending}")
        }
        _ => String::new(),
    };
    let is_plain = !reading.flags.iter().any(|flag| flag.is_named("--strip*|--path-separator"));
    let found = if is_plain { format!("{start}/{BELOW}{name}") } else { ANY.into() };
    let found = first.derive(found).counted(Count::Matches);
    if !budget.spend_on_copies(words.iter().filter(|word| word.text == "{}").count(), &found.text) {
        return;
    }
    let fill = |word: &Arg| match &*word.text {
        "{}" => found.clone(),
        _ if has_placeholder(word) => {
            let start = word.text.split('{').next().unwrap_or_default();
            word.derive(format!("{start}{ANY}")).counted(Count::Matches)
        }
        _ => word.clone(),
    };
    let appended = (!words.iter().any(has_placeholder)).then(|| found.clone());
    reading.runs.push(Run::command(words.iter().map(fill).chain(appended).collect()));
}

fn dd(reading: &mut Reading) {
    for operand in reading.operands.clone() {
        match operand.text.split_once('=').filter(|_| operand.count != Count::Split) {
            Some(("if", path)) => reading.touch(Access::Read, operand.derive(path)),
            Some(("of", path)) => reading.touch(Access::Write, operand.derive(path)),
            Some((key, _)) if text::listed(DD_SETTINGS, key) => {}
            _ => reading.doubt(operand.span, "may name a file to write"),
        }
    }
}

/// `python -m pip …` also does what `pip …` does.
fn python_module(reading: &mut Reading) {
    if let (true, Some(Run::Code(module, args))) = (reading.has_flag(&["-m"]), reading.runs.last())
    {
        reading.runs.push(Run::command([module].into_iter().chain(args).cloned().collect()));
    }
}

fn world_writable(reading: &mut Reading) {
    let operand = reading.operands.first().map(|mode| (&mode.text, mode.span));
    let flag = reading.flag(&["-m", "--mode"]).and_then(|it| Some((it.value.as_ref()?, it.span)));
    if let Some((mode, span)) = if reading.program == "chmod" { operand } else { flag } {
        let granted = |fact: &Fact| mode.split(',').any(|clause| mode_grants(clause, *fact));
        let facts: Vec<_> =
            [Fact::WorldWritable, Fact::Setuid].into_iter().filter(granted).collect();
        reading.facts.extend(facts.into_iter().map(|fact| (fact, span)));
    }
}

/// Whether one clause of a mode, such as `777`, `o+w` or `u+s`, makes `fact` true.
fn mode_grants(clause: &str, fact: Fact) -> bool {
    if let Ok(bits) = u32::from_str_radix(clause.trim_start_matches(['+', '=']), 8) {
        return bits & if fact == Fact::Setuid { 0o4000 } else { 0o2 } != 0;
    }
    let (who, changes) = clause.split_at(clause.find(['+', '-', '=']).unwrap_or(clause.len()));
    let mut added = changes.split('-').filter_map(|part| Some(part.split_once(['+', '='])?.1));
    match fact {
        Fact::Setuid => who != "g" && added.any(|rights| rights.contains('s')),
        _ => who.contains(['o', 'a']) && added.any(|rights| rights.contains(['w', 'u'])),
    }
}

fn kill(reading: &mut Reading, args: &[Arg]) {
    let Some((signal, targets)) = args.split_first() else { return };
    let is_process = |target: &Arg| !target.text.starts_with('-') && !target.hides_flag();
    if signal.text == "-0" && targets.iter().all(is_process) {
        (reading.effects, reading.does) = (Effects::READ, Some("tests whether processes exist"));
    }
    // After the signal, `-1` is every process.
    let groups = targets.iter().filter(|group| group.text == "-1");
    reading.operands.extend(groups.map(|group| group.derive("all")));
    reading.signals_own_jobs =
        reading.operands.iter().all(|target| target.text.starts_with(['%', text::NUMBER]));
}

/// `perl -i -pe CODE FILE…`
fn edits_in_place(reading: &mut Reading) {
    if let (true, Some(Run::Code(_, files))) = (reading.has_flag(&["-i"]), reading.runs.last()) {
        for file in files.clone().into_iter().filter(|file| !file.text.starts_with('-')) {
            reading.touch(Access::Write, file);
        }
    }
}
