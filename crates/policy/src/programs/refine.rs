//! The few things about a program that its spec can't state.

use std::borrow::Cow;

use super::reading::{Access, Reading, Run};
use super::stream::{Shape, Stream};
use super::{Role, find, sql};
use crate::config::Fact;
use crate::effects::Effects;
use crate::paths::git;
use crate::text::{self, ANY, Arg, BELOW, Count, Value};

const DD_SETTINGS: &str =
    "bs ibs obs cbs count skip seek iseek oseek conv iflag oflag status files fillchar speed";

pub fn refine(reading: &mut Reading, args: &[Arg], stdin: &Stream) {
    match reading.program {
        "find" => find::read(args, reading),
        "xargs" => xargs(reading, stdin),
        "fd" => fd(reading),
        "dd" => dd(reading),
        "kill" => kill(reading, args),
        "perl" | "ruby" => edits_in_place(reading),
        "python" | "python3" => python_module(reading),
        "chmod" | "mkdir" | "install" => world_writable(reading),
        "git" if reading.subcommand() == Some("config") => git_config(reading),
        "git" if reading.subcommand() == Some("checkout") => git_checkout(reading),
        _ => {}
    }
    if reading.runs.pop_if(|run| matches!(run, Run::Stdin(Role::Sql))).is_some() {
        let span = args.first().map_or([0, 0], |arg| arg.span);
        sql::read(&Arg::new(stdin.text(), span), reading);
    }
}

/// BSD's `sed -i ''` has the suffix as a word of its own.
pub fn without_empty_suffix<'a>(program: &str, args: &'a [Arg]) -> Cow<'a, [Arg]> {
    let is_suffix = |pair: &[Arg]| matches!(pair, [flag, suffix] if flag.text == "-i" && suffix.text.is_empty());
    match args.windows(2).position(is_suffix).filter(|_| program == "sed") {
        Some(at) => args
            .iter()
            .enumerate()
            .filter(|(index, _)| *index != at + 1)
            .map(|(_, arg)| arg.clone())
            .collect(),
        None => args.into(),
    }
}

/// Gives the inner command its words from standard input.
fn xargs(reading: &mut Reading, stdin: &Stream) {
    let from_file = Stream::unknown(false);
    let input = if reading.has_flag(&["-a", "--arg-file"]) { &from_file } else { stdin };
    let token = reading
        .flag(&["-I", "-i", "-J", "--replace"])
        .map(|flag| flag.value.clone().unwrap_or_else(|| "{}".to_owned()));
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
        Shape::Whole if is_plain_text && takes_all_words => input
            .value
            .text
            .split([' ', '\t', '\n'])
            .filter(|word| !word.is_empty())
            .take_while(|word| reading.derived.admits(1, word))
            .map(|word| item(input.value.derive(word), Count::One))
            .collect(),
        _ => vec![item(input.value.blurred(), Count::Split)],
    };
    if let (Some(token), Some(found)) = (&token, items.first()) {
        let is_name = found.count == Count::Matches;
        let line = if is_name { found.value() } else { input.value.blurred() };
        let is_filled = |word: &&mut Arg| {
            word.text.contains(token.as_str()) || !text::is_known(token) || token.is_empty()
        };
        for word in argv.iter_mut().filter(is_filled) {
            if !reading.derived.admits(word.text.matches(token.as_str()).count(), &line.text) {
                return;
            }
            word.text = if text::is_known(token) && !token.is_empty() {
                word.text.replace(token.as_str(), &line.text)
            } else {
                ANY.into()
            };
            word.downloaded |= line.downloaded;
        }
    }
    if appends {
        argv.extend(items);
    }
}

/// Splits `-x a \; -x b`, and gives each command the found path.
fn fd(reading: &mut Reading) {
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
    let start = reading
        .paths
        .iter()
        .find(|(access, _)| *access == Access::Stat)
        .map_or(".", |(_, path)| &path.text);
    let name = match reading.flag(&["-e", "--extension"]).and_then(|flag| flag.value.as_ref()) {
        _ if reading.operands.first().is_some_and(|pattern| {
            pattern.text.contains(".env") && pattern.span[0] < first.span[0]
        }) =>
        {
            "/.env".to_owned()
        }
        Some(ending) if matches!(&**ending, "pem" | "key") => format!("/{}.{ending}", text::STAR),
        _ => String::new(),
    };
    let is_plain = !reading
        .flags
        .iter()
        .any(|flag| flag.name.starts_with("--strip") || flag.name == "--path-separator");
    let found = Arg {
        count: Count::Matches,
        ..first.derive(if is_plain { format!("{start}/{BELOW}{name}") } else { ANY.into() })
    };
    if !reading.derived.admits(words.iter().filter(|word| word.text == "{}").count(), &found.text) {
        return;
    }
    let fill = |word: &Arg| match &*word.text {
        "{}" => found.clone(),
        _ if has_placeholder(word) => Arg {
            count: Count::Matches,
            ..word.derive(format!("{}{ANY}", word.text.split('{').next().unwrap_or_default()))
        },
        _ => word.clone(),
    };
    let appended = (!words.iter().any(has_placeholder)).then(|| found.clone());
    reading.runs.push(Run::command(words.iter().map(fill).chain(appended).collect()));
}

fn dd(reading: &mut Reading) {
    for operand in reading.operands.clone() {
        match operand
            .text
            .split_once('=')
            .filter(|(key, _)| text::is_known(key) && operand.count != Count::Split)
        {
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
    let mode = match reading.program {
        "chmod" => reading.operands.first().map(|mode| (mode.text.as_str(), mode.span)),
        _ => reading
            .flag(&["-m", "--mode"])
            .and_then(|flag| Some((flag.value.as_deref()?, flag.span))),
    };
    if let Some((mode, span)) = mode {
        let facts = mode
            .split(',')
            .flat_map(mode_facts)
            .flatten()
            .map(|fact| (fact, span))
            .collect::<Vec<_>>();
        reading.facts.extend(facts);
    }
}

/// What one clause of a mode grants: `777`, `o+w`, `u+s`.
fn mode_facts(clause: &str) -> [Option<Fact>; 2] {
    let (everyone_writes, sets_id) =
        match u32::from_str_radix(clause.trim_start_matches(['+', '=']), 8) {
            Ok(bits) => (bits & 0o2 != 0, bits & 0o4000 != 0),
            Err(_) => {
                let (who, changes) =
                    clause.split_at(clause.find(['+', '-', '=']).unwrap_or(clause.len()));
                let mut adding = false;
                let added: String = changes
                    .chars()
                    .filter(|c| {
                        adding = matches!(c, '+' | '=') || (adding && *c != '-');
                        adding
                    })
                    .collect();
                (
                    who.contains(['o', 'a']) && added.contains(['w', 'u']),
                    added.contains('s') && who != "g",
                )
            }
        };
    [everyone_writes.then_some(Fact::WorldWritable), sets_id.then_some(Fact::Setuid)]
}

/// `git config KEY VALUE` may install a program.
fn git_config(reading: &mut Reading) {
    // The spec counts operands by taking the key as a subcommand.
    let key =
        reading.subcommands.iter().map(|(_, typed)| typed).filter(|typed| typed.text.contains('.'));
    let words: Vec<&Arg> = key.chain(&reading.operands).collect();
    if let ([key, value, ..], true) = (words.as_slice(), reading.effects.exceeds(Effects::READ)) {
        let is_removal = reading.flags.iter().any(|flag| flag.name.starts_with("--unset"));
        if !is_removal && !git::is_harmless_setting(&key.text, value.known()) {
            reading.facts.push((Fact::GitProgram, key.span));
        }
    }
}

/// `git checkout REVISION PATH` overwrites the path. The spec can tell only from how a word looks.
fn git_checkout(reading: &mut Reading) {
    if let (Some(path), false) =
        (reading.operands.get(1), reading.has_flag(&["-b", "-B", "--orphan"]))
    {
        reading.facts.push((Fact::Discard, path.span));
    }
}

fn kill(reading: &mut Reading, args: &[Arg]) {
    let Some((signal, targets)) = args.split_first() else { return };
    if signal.text == "-0"
        && targets.iter().all(|target| !target.text.starts_with('-') && !target.hides_flag())
    {
        (reading.effects, reading.does) = (Effects::READ, Some("tests whether processes exist"));
    }
    // After the signal, `-1` is every process.
    reading
        .operands
        .extend(targets.iter().filter(|group| group.text == "-1").map(|group| group.derive("all")));
    reading.signals_own_jobs =
        reading.operands.iter().all(|target| target.text.starts_with(['%', text::NUMBER]));
}

/// `perl -i -pe CODE FILE…`
fn edits_in_place(reading: &mut Reading) {
    if let (true, Some(Run::Code(_, files))) =
        (reading.has_flag(&["-i"]), reading.runs.last().cloned())
    {
        files
            .into_iter()
            .filter(|file| !file.text.starts_with('-'))
            .for_each(|file| reading.touch(Access::Write, file));
    }
}
