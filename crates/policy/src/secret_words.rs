//! Finds the words of a command that hold a password or token, so that a log can leave them out.
//!
//! Only a word's own text is ever marked. A substitution inside it is a command like any other.

use std::collections::BTreeSet;

use crate::budget::Budget;
use crate::flow::Act;
use crate::programs::{Catalog, secret_values};
use crate::shell::syntax::{AssignedValue, Node};
use crate::shell::{self, Origin};
use crate::text::{self, Arg, Span};
use crate::{Config, Context, rules};

pub use crate::programs::is_secret_name;

/// A shorter value is not looked for outside its own word, since it would match other words.
const MIN_DISTANT_BYTES: usize = 6;
/// Each costs a search of the command.
const MAX_SECRETS: usize = 256;
/// Of the pieces of one secret, and of the places where one piece might stand.
const MAX_TRIED: usize = 16;

/// What a log needs to know about the words of a command.
#[derive(Debug, Default)]
pub struct Words {
    /// The values of secret variables and flags.
    pub secrets: Vec<Span>,
    /// The name of each program that runs, and where it stands.
    pub programs: Vec<(String, Span)>,
    /// The words that name a program, or a file which is changed.
    structure: Vec<Span>,
    /// The programs whose names come from elsewhere, as in `KEY='touch c'; $KEY`.
    indirect: BTreeSet<String>,
    /// Where each word starts, in order.
    pub starts: Vec<usize>,
    /// The simple commands.
    commands: Vec<Span>,
}

/// A secret value, with holes for what isn't known, and the word that it ends.
struct Secret {
    value: String,
    word: Span,
}

/// Whether `c` can't end a word, quote, or start an expansion.
pub fn is_inert(c: char) -> bool {
    !c.is_whitespace() && !"\"'`$;&|<>(){}\\".contains(c)
}

impl Words {
    /// Reads `command` with the program specs of `config`.
    pub fn of(command: &str, config: &Config) -> Self {
        let (mut words, mut secrets) = (Self::default(), Vec::new());
        // One word can set many variables, and is read again for each.
        let rereading = Budget::new(config.limits);
        rules::follow(config, command, &Context::default(), &mut |act| {
            words.note(command, act);
            if secrets.len() < MAX_SECRETS {
                secrets.extend(assigned_secret(command, act, &rereading));
                let given = secret_values(Catalog(&config.programs), act.argv, &act.reading);
                secrets.extend(
                    given
                        .into_iter()
                        .map(|Arg { text, span, .. }| Secret { value: text, word: span }),
                );
            }
        });
        words.starts.sort_unstable();
        words.secrets = secrets.iter().flat_map(|secret| words.locate(command, secret)).collect();
        words
    }

    /// Whether hiding `span` would hide a program, or a file that is changed.
    pub fn is_structure(&self, command: &str, span: Span) -> bool {
        self.structure.iter().any(|it| overlaps(*it, span))
            || slice(command, span).split(|c| !is_inert(c)).any(|word| self.indirect.contains(word))
    }

    fn note(&mut self, command: &str, act: &Act) {
        self.starts.extend(act.argv.iter().map(|word| word.span[0]));
        if let Some(name) = act.argv.first() {
            self.programs.push((name.known().unwrap_or("?").to_owned(), name.span));
            self.commands.push(act.span);
            if slice(command, name.span) == name.text {
                self.structure.push(name.span);
            } else {
                self.indirect.insert(name.text.clone());
            }
        }
        let is_word = |span: &Span| act.argv.first().is_none_or(|name| !overlaps(name.span, *span));
        let changed = act.paths.iter().filter(|path| path.access.surely_changes());
        self.structure.extend(changed.map(|path| path.span).filter(is_word));
    }

    /// Where the known pieces of the value are typed.
    fn locate(&self, command: &str, Secret { value, word }: &Secret) -> Vec<Span> {
        let typed = slice(command, *word);
        let is_within = |inner: &&Span| word[0] <= inner[0] && inner[1] <= word[1];
        let inner: Vec<&Span> = self.commands.iter().filter(is_within).collect();
        // The words of a script with escapes in it all have the span of that script.
        let is_script = inner.contains(&word);
        let expands = typed.contains(['$', '`', '(']);
        let is_free = |span: &Span| {
            !self.is_structure(command, *span)
                && (is_script || !inner.iter().any(|it| overlaps(**it, *span)))
        };
        let places = |piece: &str, [start, end]: Span| {
            let found = slice(command, [start, end]).rmatch_indices(piece).take(MAX_TRIED);
            found.map(|(at, it)| [start + at, start + at + it.len()]).find(is_free)
        };
        let locate = |piece: &str| {
            let is_plain = piece.chars().all(is_inert);
            let from_variable = || {
                let is_distinct = is_plain && piece.len() >= MIN_DISTANT_BYTES;
                is_distinct.then(|| places(piece, [0, word[0]]))?
            };
            // Quotes or escapes stand between its characters.
            let whole = || {
                let name =
                    typed.find('=').filter(|at| slice(typed, [0, *at]).chars().all(is_inert));
                let name =
                    name.filter(|_| !value.starts_with(slice(typed, [0, name.unwrap_or(0)])));
                Some([word[0] + name.map_or(0, |at| at + 1), word[1]]).filter(is_free)
            };
            match (is_script, expands) {
                (true, _) => is_plain.then(|| places(piece, *word))?,
                (_, true) if text::is_known(value) && !typed.contains(piece) => from_variable(),
                (_, true) => places(piece, *word),
                _ => places(piece, *word).or_else(whole),
            }
        };
        let pieces = value.split(text::is_hole).filter(|piece| !piece.is_empty());
        pieces.take(MAX_TRIED).filter_map(locate).collect()
    }
}

/// The value in `DB_PASS=value`.
fn assigned_secret(command: &str, act: &Act, budget: &Budget) -> Option<Secret> {
    let name = act.sets.filter(|name| !budget.is_spent() && is_secret_name(name))?;
    let (script, _) = shell::read_script(slice(command, act.span), Origin::At(0), budget);
    let Node::Simple(simple) = script else { return None };
    let mut assignments = simple.assignments.iter().chain(&simple.declarations);
    let AssignedValue::Scalar(word) = &assignments.find(|it| it.name == name)?.value else {
        return None;
    };
    let value = word.parts.iter().map(|part| part.text().unwrap_or(text::ANY_TEXT)).collect();
    Some(Secret { value, word: word.span.map(|at| act.span[0] + at) })
}

fn slice(text: &str, [start, end]: Span) -> &str {
    text.get(start..end).unwrap_or_default()
}

fn overlaps(a: Span, b: Span) -> bool {
    a[0] < b[1] && b[0] < a[1]
}
