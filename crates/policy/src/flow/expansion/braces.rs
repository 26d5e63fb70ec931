//! Brace expansion: `{a,b}` and `{1..3}`.

use super::fields::Piece;
use crate::budget::{Budget, Counted};
use crate::text::Span;

/// A longer run of numbers is one hole.
const MAX_LISTED_NUMBERS: u64 = 64;
/// More words than this make the command unreadable.
const MAX_WORDS: usize = 1024;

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
type Expanded<T> = Result<T, &'static str>;

/// The words that `pieces` expand to, or why that can't be told.
pub fn expand(pieces: Vec<Piece>, budget: &Budget, span: Span) -> Expanded<Vec<Vec<Piece>>> {
    let has = |sign| pieces.iter().filter_map(Piece::bare).any(|text| text.contains(sign));
    if !has("{") || !(has(",") || has("..")) {
        return Ok(vec![pieces]);
    }
    let mut atoms = Vec::new();
    for (at, piece) in pieces.iter().enumerate() {
        match piece.bare() {
            Some(text) if budget.spend(0, text.len() * 32) => {
                atoms.extend(text.chars().map(Atom::Char))
            }
            _ => atoms.push(Atom::Piece(at)),
        }
    }
    let words = expand_atoms(&atoms, budget)?;
    budget.count(Counted::Nodes, words.len().saturating_sub(1), span);
    if words.len() > MAX_WORDS {
        budget.refuse(TOO_BIG, span);
    }
    let differs = words != [atoms];
    let pay = |piece: &Piece| {
        let (bytes, count) = piece.size();
        budget.spend(words.len().saturating_mul(count), words.len().saturating_mul(bytes))
    };
    pieces.iter().all(pay).then_some(()).ok_or(TOO_BIG)?;
    words.iter().map(|word| assemble(word, &pieces, differs, span)).collect()
}

/// Braces expand before anything else, so they can complete a `$` form or lengthen a name.
fn assemble(atoms: &[Atom], pieces: &[Piece], differs: bool, span: Span) -> Expanded<Vec<Piece>> {
    let mut word = Vec::new();
    for atom in atoms {
        let lengthens_name = matches!(atom, Atom::Numbers)
            || matches!(atom, Atom::Char(c) if c.is_ascii_alphanumeric() || *c == '_');
        match (atom, word.last_mut()) {
            (_, Some(Piece::Bare(text))) if differs && text.ends_with('$') => {
                return Err(REREAD);
            }
            (_, Some(Piece::NameEnd)) if lengthens_name => return Err(REREAD),
            (Atom::Char(c), Some(Piece::Bare(text))) => text.push(*c),
            (Atom::Char(c), _) => word.push(Piece::Bare(c.to_string())),
            (Atom::Piece(at), _) => word.extend(pieces.get(*at).cloned()),
            (Atom::Numbers, _) => word.push(Piece::numbers(span)),
        }
    }
    Ok(word)
}

fn expand_atoms(atoms: &[Atom], budget: &Budget) -> Expanded<Words> {
    let _level = budget.descend().ok_or(TOO_BIG)?;
    // Each opening brace may be looked at up to the end of the word.
    let is_opening = |at: &usize| {
        atoms.get(*at) == Some(&Atom::Char('{'))
            && (*at > 0 || atoms.get(1) != Some(&Atom::Char('}')))
            && budget.spend(1, atoms.len() * 8)
    };
    let group = (0..atoms.len()).filter(is_opening).find_map(|open| {
        let (before, rest) = atoms.split_at_checked(open)?;
        let (items, after) = split_group(rest.get(1..)?)?;
        Some((before, items, after))
    });
    let Some((before, items, after)) = group else { return Ok(vec![atoms.to_vec()]) };
    // Bash passes over a `{}` after a blank, even a quoted one.
    let first = items.first().and_then(|item| item.first());
    if matches!((before.last(), first), (Some(Atom::Piece(_)), Some(Atom::Char('}')))) {
        return Err(REREAD);
    }
    let each = items.iter().map(|item| expand_atoms(item, budget));
    let middles = match items.as_slice() {
        [range] => sequence(range)?,
        _ => each.collect::<Expanded<Vec<_>>>()?.concat(),
    };
    let ends = expand_atoms(after, budget)?;
    let pairs =
        middles.iter().flat_map(|it| ends.iter().map(move |end| [before, it, end].concat()));
    pairs.map(|word| budget.spend(2, word.len() * 16).then_some(word).ok_or(TOO_BIG)).collect()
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
fn sequence(atoms: &[Atom]) -> Expanded<Words> {
    let unchanged = || Ok(vec![[&[Atom::Char('{')], atoms, &[Atom::Char('}')]].concat()]);
    let text: Option<String> =
        atoms.iter().map(|atom| if let Atom::Char(c) = atom { Some(*c) } else { None }).collect();
    let Some(text) = text.filter(|text| !text.contains(',')) else {
        // With a comma anywhere inside, even a quoted one, bash drops the braces.
        let is_numeric = matches!(atoms.first(), Some(Atom::Char('0'..='9')));
        return if is_numeric { unchanged() } else { Err(REREAD) };
    };
    // Bash skips blanks, such as a carriage return, before a number.
    (!text.contains(char::is_whitespace)).then_some(()).ok_or(REREAD)?;
    let (from, to, step) = match text.split("..").collect::<Vec<_>>().as_slice() {
        [from, to] => (*from, *to, Ok(1)),
        [from, to, step] => (*from, *to, step.parse::<i32>().map(i32::unsigned_abs)),
        _ => return unchanged(),
    };
    let Ok(step) = step.map(|step| step.max(1)) else { return unchanged() };
    let words = |from: i64, to: i64, spell: &dyn Fn(i128) -> String| {
        let offsets = (0..=from.abs_diff(to)).step_by(step as usize).map(i128::from);
        let numbers =
            offsets.map(|offset| i128::from(from) + if from < to { offset } else { -offset });
        Ok(numbers.map(|number| spell(number).chars().map(Atom::Char).collect()).collect())
    };
    match (from.parse::<i64>(), to.parse::<i64>(), from.as_bytes(), to.as_bytes()) {
        (Ok(a), Ok(b), ..) if a.abs_diff(b) / u64::from(step) > MAX_LISTED_NUMBERS => {
            Ok(vec![vec![Atom::Numbers]])
        }
        (Ok(a), Ok(b), ..) => {
            let is_padded =
                |end: &str| matches!(end.trim_start_matches('-').as_bytes(), [b'0', _, ..]);
            let width =
                if is_padded(from) || is_padded(to) { from.len().max(to.len()).min(64) } else { 0 };
            words(a, b, &|number| format!("{number:0width$}"))
        }
        (.., [a], [b]) if a.is_ascii_alphabetic() && b.is_ascii_alphabetic() => {
            // A backslash and a backtick lie between the two cases.
            (a.is_ascii_lowercase() == b.is_ascii_lowercase()).then_some(()).ok_or(REREAD)?;
            words((*a).into(), (*b).into(), &|code| char::from(code as u8).into())
        }
        _ => unchanged(),
    }
}
