//! Brace expansion: `{a,b}` and `{1..3}`.

use super::words::Piece;
use crate::Span;
use crate::budget::{Budget, SMALL_EXPANSION};
use crate::text::{Arg, Count, NUMBER, Value};

/// A longer run of numbers is one hole.
const MAX_LISTED_NUMBERS: u64 = 64;
const MAX_BRACES: usize = 64;
const MAX_WORDS: usize = 1024;
const MAX_ATOMS: usize = 1 << 16;

const TOO_BIG: &str = "has braces that expand to too many words";
const REREAD: &str = "has braces whose result bash reads again";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Atom {
    Char(char),
    /// A piece that braces don't look into, by its index.
    Piece(usize),
    Numbers,
}

type Words = Vec<Vec<Atom>>;

/// The words that `pieces` expand to, or why that can't be told.
pub fn expand(
    pieces: Vec<Piece>,
    budget: &mut Budget,
    span: Span,
) -> Result<Vec<Vec<Piece>>, &'static str> {
    let bare = || {
        pieces
            .iter()
            .filter_map(|piece| if let Piece::Bare(text) = piece { Some(text) } else { None })
    };
    let count =
        |wanted: u8| bare().flat_map(|text| text.bytes()).filter(|byte| *byte == wanted).count();
    let braces = count(b'{');
    if braces == 0 || (count(b',') == 0 && !bare().any(|text| text.contains(".."))) {
        return Ok(vec![pieces]);
    }
    let length = pieces.len() + bare().map(String::len).sum::<usize>();
    // Each opening brace may be looked at up to the end of the word.
    if braces > MAX_BRACES || length > MAX_ATOMS || !budget.spend(0, braces * length, span) {
        return Err(TOO_BIG);
    }
    let mut atoms = Vec::new();
    for (at, piece) in pieces.iter().enumerate() {
        match piece {
            Piece::Bare(text) => atoms.extend(text.chars().map(Atom::Char)),
            _ => atoms.push(Atom::Piece(at)),
        }
    }
    let most = if budget.has_exploded() { SMALL_EXPANSION } else { MAX_WORDS };
    let words = expand_atoms(&atoms, most, &mut |atoms| budget.spend(0, atoms * 4, span));
    let words = words.inspect_err(|message| {
        budget.refuse(*message, span);
        // Finding that out may have taken as long as the largest expansion.
        budget.count_expanded(most, span);
    })?;
    budget.count_expanded(words.len().saturating_sub(1), span);
    let size = |piece: &Piece| match piece {
        Piece::Quoted(value) | Piece::Unquoted(value) => value.text.len(),
        Piece::Words(words) => words.iter().map(|word| word.text.len() + 1).sum(),
        Piece::Bare(_) | Piece::NameEnd => 0,
    };
    let bytes = words.len().saturating_mul(pieces.iter().map(size).sum());
    if words.len() > 1 && (bytes > MAX_ATOMS * 4 || !budget.spend(0, bytes, span)) {
        return Err(TOO_BIG);
    }
    let is_changed = words != [atoms];
    words.iter().map(|word| assemble(word, &pieces, is_changed, span)).collect()
}

/// Braces expand before anything else, so they can complete a `$` form or lengthen a name.
fn assemble(
    atoms: &[Atom],
    pieces: &[Piece],
    is_changed: bool,
    span: Span,
) -> Result<Vec<Piece>, &'static str> {
    let mut word = Vec::new();
    for atom in atoms {
        let lengthens_name = matches!(atom, Atom::Numbers)
            || matches!(atom, Atom::Char(c) if c.is_ascii_alphanumeric() || *c == '_');
        match (atom, word.last_mut()) {
            (_, Some(Piece::Bare(text))) if is_changed && text.ends_with('$') => {
                return Err(REREAD);
            }
            (_, Some(Piece::NameEnd)) if lengthens_name => return Err(REREAD),
            (Atom::Char(c), Some(Piece::Bare(text))) => text.push(*c),
            (Atom::Char(c), _) => word.push(Piece::Bare(c.to_string())),
            (Atom::Piece(at), _) => word.extend(pieces.get(*at).cloned()),
            (Atom::Numbers, _) => word.push(Piece::Words(vec![Arg {
                count: Count::Matches,
                ..Arg::new(Value::new(NUMBER), span)
            }])),
        }
    }
    Ok(word)
}

/// `affords` is asked before that many atoms are made.
fn expand_atoms(
    atoms: &[Atom],
    most: usize,
    affords: &mut dyn FnMut(usize) -> bool,
) -> Result<Words, &'static str> {
    let is_opening = |at: &usize| {
        atoms.get(*at) == Some(&Atom::Char('{'))
            && (*at > 0 || atoms.get(1) != Some(&Atom::Char('}')))
    };
    let group = (0..atoms.len()).filter(is_opening).find_map(|open| {
        let (before, rest) = atoms.split_at_checked(open)?;
        let (items, after) = split_group(rest.get(1..)?)?;
        Some((before, items, after))
    });
    let Some((before, items, after)) = group else { return Ok(vec![atoms.to_vec()]) };
    // Bash passes over a `{}` after a blank, even a quoted one.
    if matches!(before.last(), Some(Atom::Piece(_)))
        && items.first().and_then(|item| item.first()) == Some(&Atom::Char('}'))
    {
        return Err(REREAD);
    }
    let mut middles = Vec::new();
    match items.as_slice() {
        [range] => middles = sequence(range)?,
        _ => {
            for item in items {
                middles.extend(expand_atoms(item, most, affords)?);
                (middles.len() <= most).then_some(()).ok_or(TOO_BIG)?;
            }
        }
    }
    let ends = expand_atoms(after, most, affords)?;
    let count = middles.len() * ends.len();
    let length = |words: &Words| words.iter().map(Vec::len).sum::<usize>();
    let made =
        || count * before.len() + length(&middles) * ends.len() + length(&ends) * middles.len();
    if count > most || count * atoms.len() > MAX_ATOMS * 4 || !affords(made()) {
        return Err(TOO_BIG);
    }
    Ok(middles
        .iter()
        .flat_map(|middle| ends.iter().map(move |end| [before, middle, end].concat()))
        .collect())
}

/// The items of the group that `atoms` are inside of, and what follows it. As in bash, a `}`
/// closes the group only after a comma or `..`.
fn split_group(atoms: &[Atom]) -> Option<(Vec<&[Atom]>, &[Atom])> {
    let (mut items, mut start, mut depth, mut has_dots) = (Vec::new(), 0, 0_usize, false);
    for (at, atom) in atoms.iter().enumerate() {
        match atom {
            Atom::Char('{') => depth += 1,
            Atom::Char('}') if depth > 0 => depth -= 1,
            Atom::Char('}') if has_dots || !items.is_empty() => {
                items.push(atoms.get(start..at)?);
                return Some((items, atoms.get(at + 1..)?));
            }
            Atom::Char(',') if depth == 0 => {
                items.push(atoms.get(start..at)?);
                start = at + 1;
            }
            Atom::Char('.') if depth == 0 => {
                has_dots |=
                    atoms.get(at + 1) == Some(atom) && atoms.get(at + 2) != Some(&Atom::Char('}'))
            }
            _ => {}
        }
    }
    None
}

/// The words of `from..to` or `from..to..step`. Anything else stays as it is, in its braces.
fn sequence(atoms: &[Atom]) -> Result<Words, &'static str> {
    let unchanged = || Ok(vec![[&[Atom::Char('{')], atoms, &[Atom::Char('}')]].concat()]);
    let text: Option<String> =
        atoms.iter().map(|atom| if let Atom::Char(c) = atom { Some(*c) } else { None }).collect();
    let Some(text) = text.filter(|text| !text.contains(',')) else {
        // With a comma anywhere inside, even a quoted one, bash drops the braces.
        return if matches!(atoms.first(), Some(Atom::Char('0'..='9'))) {
            unchanged()
        } else {
            Err(REREAD)
        };
    };
    // Bash skips blanks, such as a carriage return, before a number.
    (!text.contains(char::is_whitespace)).then_some(()).ok_or(REREAD)?;
    let (from, to, step) = match text.split("..").collect::<Vec<_>>().as_slice() {
        [from, to] => (*from, *to, Ok(1)),
        [from, to, step] => (*from, *to, step.parse::<i32>().map(i32::unsigned_abs)),
        _ => return unchanged(),
    };
    let Ok(step) = step.map(|step| step.max(1)) else { return unchanged() };
    let range = |from: i64, to: i64| {
        (0..=from.abs_diff(to)).step_by(step as usize).map(move |offset| {
            if from < to {
                from.saturating_add_unsigned(offset)
            } else {
                from.saturating_sub_unsigned(offset)
            }
        })
    };
    let words = |texts: Vec<String>| {
        Ok(texts.iter().map(|text| text.chars().map(Atom::Char).collect()).collect())
    };
    match (from.parse::<i64>(), to.parse::<i64>(), from.as_bytes(), to.as_bytes()) {
        (Ok(a), Ok(b), ..) if a.abs_diff(b) / u64::from(step) > MAX_LISTED_NUMBERS => {
            Ok(vec![vec![Atom::Numbers]])
        }
        (Ok(a), Ok(b), ..) => {
            let is_padded = [from, to].iter().any(|end| {
                end.trim_start_matches('-').starts_with('0')
                    && end.trim_start_matches('-').len() > 1
            });
            let width = if is_padded { from.len().max(to.len()).min(MAX_BRACES) } else { 0 };
            words(range(a, b).map(|number| format!("{number:0width$}")).collect())
        }
        (.., [a], [b]) if a.is_ascii_alphabetic() && b.is_ascii_alphabetic() => {
            // A backslash and a backtick lie between the two cases.
            (a.is_ascii_lowercase() == b.is_ascii_lowercase()).then_some(()).ok_or(REREAD)?;
            words(
                range((*a).into(), (*b).into())
                    .filter_map(|code| Some(char::from(u8::try_from(code).ok()?).to_string()))
                    .collect(),
            )
        }
        _ => unchanged(),
    }
}
