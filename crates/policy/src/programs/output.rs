//! What a program prints, by the `prints` of its spec, so that `$(wc -l < f)` is a number and
//! `echo … | sh` can be read.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde::de::IntoDeserializer;

use super::reading::Reading;
use super::stream::{Shape, Stream};
use super::usage::Usage;
use crate::effects::Effects;
use crate::shell::decode_escapes;
use crate::text::{self, ANY, Arg, Count, HOST, NAME, NUMBER, SECRET, Value};

/// `docs/programs.md` describes each.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Output {
    Number,
    Numbers,
    Plain,
    Name,
    Folder,
    Path,
    TemporaryPath,
    SecretNames,
    NumberedLines,
    Counts,
    Input,
    SomeLines,
    SomeCharacters,
    FirstField,
    Program,
    Dirname,
    Basename,
    Base64,
    Echo,
    Printf,
    Date,
    Awk,
}

/// One entry of `prints`.
pub fn parse(line: &str) -> Result<(Output, Usage<'_>), String> {
    let (name, usage) = line.split_once(' ').unwrap_or((line, ""));
    let output = Output::deserialize(name.into_deserializer());
    Ok((output.map_err(|error: serde::de::value::Error| error.to_string())?, Usage(usage)))
}

pub fn of(reading: &Reading, stdin: &Stream) -> Option<Stream> {
    if reading.effects.has(Effects::EXECUTE)
        || reading.operands.iter().any(Arg::is_many)
        || reading.has_flag(&["--help", "--version"])
    {
        return None;
    }
    let mut entries = reading.prints.iter().filter_map(|line| parse(line).ok());
    let (output, _) = entries.find(|(_, usage)| usage.covers(reading))?;
    describe(output, reading, stdin)
}

fn describe(output: Output, reading: &Reading, stdin: &Stream) -> Option<Stream> {
    let operands = reading.operands.as_slice();
    let first = || operands.first().map(|operand| operand.text.as_str());
    let lines =
        |separator| Some(Stream { shape: Shape::Numbered(separator), ..Stream::unknown(false) });
    let is_number = || text::is_only(stdin.value.text.trim_end(), NUMBER);
    let numbers = || [NUMBER, '\n', NUMBER].iter().collect();
    let text = match (output, stdin.shape) {
        (Output::Input, _) | (Output::SomeLines, Shape::Names | Shape::Numbered(_)) => {
            return Some(stdin.clone());
        }
        (Output::NumberedLines, _) => return lines(':'),
        (Output::Counts, _) => return lines(' '),
        (Output::Number, _) => NUMBER.into(),
        (Output::SomeCharacters, Shape::Whole) if is_number() => NUMBER.into(),
        (Output::Numbers, _) => numbers(),
        (Output::FirstField, Shape::Numbered(separator))
            if reading.flag(&["-d"])?.value.as_ref()?.chars().eq([separator]) =>
        {
            numbers()
        }
        (Output::Awk, Shape::Numbered(' ')) if first()?.replace(' ', "") == "{print$1}" => {
            numbers()
        }
        (Output::SomeLines | Output::SomeCharacters | Output::FirstField | Output::Awk, _) => {
            return None;
        }
        (Output::Plain, _) => HOST.into(),
        (Output::Name, _) => NAME.into(),
        (Output::SecretNames, _) => SECRET.into(),
        (Output::Folder, _) => format!("/{NAME}"),
        (Output::Path, _) => format!("/{ANY}"),
        (Output::TemporaryPath, _) => format!("/tmp/tmp.{NUMBER}"),
        (Output::Program, _) => installed(first().filter(|name| !name.contains(['/', ' ']))?),
        (Output::Dirname, _) => path_part(first()?, true)?,
        (Output::Basename, _) => path_part(first()?, false)?,
        (Output::Base64, _) => decoded(stdin)?,
        (Output::Echo, _) => echo(operands)?,
        (Output::Printf, _) => printf(first()?, operands.get(1..)?)?,
        (Output::Date, _) => date(first()?)?,
    };
    Some(Stream::whole(Value::new(text)))
}

/// Where a program is installed, as far as that tells which program it is.
pub fn installed(name: &str) -> String {
    format!("/{NAME}bin/{name}")
}

fn decoded(stdin: &Stream) -> Option<String> {
    let bytes = BASE64_STANDARD.decode(stdin.text().text.replace('\n', "")).ok()?;
    let decoded = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'))?;
    Some(text::from_outside(&decoded).into_owned())
}

fn echo(operands: &[Arg]) -> Option<String> {
    let is_flag =
        |arg: &Arg| arg.text.len() > 1 && arg.text.trim_end_matches(['n', 'e', 'E']) == "-";
    let (flags, words) = operands.split_at(operands.iter().take_while(|arg| is_flag(arg)).count());
    // A word that vanishes takes its space with it.
    (words.len() < 2 || words.iter().all(|word| word.count == Count::One)).then_some(())?;
    let text = Arg::joined(words, " ").map(|joined| joined.text).unwrap_or_default();
    // Whether `echo` decodes a backslash depends on the shell, and an empty word can expose a flag.
    if text.contains('\\')
        || (words.first().is_some_and(|first| first.known().is_none()) && text.contains('-'))
    {
        return None;
    }
    Some(if flags.iter().any(|flag| flag.text.contains('n')) { text } else { text + "\n" })
}

fn printf(format: &str, values: &[Arg]) -> Option<String> {
    let has_only_plain_escapes =
        format.split('\\').skip(1).all(|escape| escape.starts_with(['n', 't']));
    let slots = format.matches("%s").count();
    let is_plain = has_only_plain_escapes
        && text::is_known(format)
        && !format.contains('\0')
        && !format.starts_with('-')
        && slots == format.matches('%').count();
    (is_plain
        && values.len() * format.len() <= 1 << 16
        && values.iter().all(|value| value.count == Count::One))
    .then_some(())?;
    let format = decode_escapes(format);
    if slots == 0 || values.is_empty() {
        return Some(format.replace("%s", ""));
    }
    let mut text = String::new();
    for round in values.chunks(slots) {
        let mut values = round.iter();
        for (at, piece) in format.split("%s").enumerate() {
            text.extend(values.by_ref().take(at.min(1)).map(|value| &*value.text).chain([piece]));
        }
    }
    Some(text)
}

fn date(format: &str) -> Option<String> {
    let mut pieces = text::known(format)?.strip_prefix('+')?.split('%');
    let mut text = pieces.next()?.to_owned();
    for piece in pieces {
        text.push(if piece.starts_with(|c| "YmdHMSsNjy".contains(c)) { NUMBER } else { NAME });
        text.push_str(piece.strip_prefix(|c| "YmdHMSsNjyFTabAB".contains(c))?);
    }
    // Digits come first, so a dash after them starts no flag.
    let is_name = text.starts_with(text::is_hole) && text.contains('-') && !text.contains(' ');
    Some(if is_name { NAME.into() } else { text })
}

fn path_part(path: &str, is_folder: bool) -> Option<String> {
    if text::is_only(path, HOST) {
        return Some(path.to_owned());
    }
    let (folder, name) = path.rsplit_once('/').unwrap_or((".", path));
    if name.is_empty() || name.contains(|c| text::is_hole(c) && c != text::STAR) {
        return (is_folder && path.starts_with('/')).then(|| format!("/{ANY}"));
    }
    let folder = if folder.is_empty() { "/" } else { folder };
    Some(if is_folder { folder } else { name }.to_owned())
}
