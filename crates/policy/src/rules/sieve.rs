//! A quick test that passes over most rules for most acts, and never over one that matches.
//!
//! Its functions are `const`, so the sieves of the built-in rules are made when compiling.

use crate::Span;
use crate::config::Fact;
use crate::flow::Act;
use crate::programs::Access;
use crate::text;

/// What an act must have for a rule to match, or what an act has.
#[derive(Clone, Copy, Debug)]
pub struct Sieve {
    /// A bit for each program's name. One must be shared.
    names: u64,
    /// The same for its first two bytes, which also stand for a glob such as `mkfs*`.
    starts: u64,
    /// A bit for each fact and for each of the three below. The act must have all.
    traits: u32,
}

pub const SETS: u32 = 1 << 29;
pub const READS: u32 = 1 << 30;
pub const WRITES: u32 = 1 << 31;

/// Only a rule without `command` has this bit, and every act has.
const NO_PROGRAM: u64 = 1 << 63;

const fn hash(hash: u32, byte: u8) -> u32 {
    (hash ^ byte as u32).wrapping_mul(0x0100_0193)
}

const fn bit(hash: u32) -> u64 {
    1 << (hash % 63)
}

const fn name_bit(mut name: &[u8]) -> u64 {
    let mut sum = 0;
    while let [byte, rest @ ..] = name {
        (sum, name) = (hash(sum, *byte), rest);
    }
    bit(sum)
}

const fn start_bit(name: &[u8]) -> u64 {
    match name {
        [first, second, ..] => bit(hash(hash(1, *first), *second)),
        _ => name_bit(name),
    }
}

pub const fn fact_bit(fact: Fact) -> u32 {
    1 << fact as u32
}

impl Sieve {
    /// For a rule that needs `traits`, and names no program.
    pub const fn new(traits: u32) -> Self {
        Self { names: NO_PROGRAM, starts: NO_PROGRAM, traits }
    }

    /// Lets the programs of a `command` pattern through, and from then on only such.
    pub const fn with_pattern(mut self, pattern: &str) -> Self {
        (self.names, self.starts) = (self.names & !NO_PROGRAM, self.starts & !NO_PROGRAM);
        let mut rest = pattern.trim_ascii_start().as_bytes();
        let (mut name, mut is_glob, mut has_folder) = (rest, false, false);
        loop {
            match rest {
                [b'/', after @ ..] => (name, has_folder) = (after, true),
                [b'*', ..] => is_glob = true,
                [byte, ..] if *byte != b'|' && !byte.is_ascii_whitespace() => {}
                _ => {
                    let (program, _) = name.split_at(name.len() - rest.len());
                    let is_open = has_folder || matches!(program, [b'*', ..] | [_, b'*', ..]);
                    self.names |= if is_glob { !NO_PROGRAM } else { name_bit(program) };
                    self.starts |=
                        if is_glob && is_open { !NO_PROGRAM } else { start_bit(program) };
                    let [b'|', after @ ..] = rest else { return self };
                    (name, is_glob, has_folder) = (after, false, false);
                }
            }
            (_, rest) = rest.split_at(1);
        }
    }

    pub fn of_act(act: &Act, facts: &[(Fact, Span)]) -> Self {
        let mut sieve = Self::new(if act.sets.is_some() { SETS } else { 0 });
        for (fact, _) in facts {
            sieve.traits |= fact_bit(*fact);
        }
        for path in act.paths.iter().filter(|path| path.access != Access::Stat) {
            sieve.traits |= if path.access.changes() { WRITES } else { READS };
        }
        let Some(typed) = act.argv.first().map(|name| name.text.as_str()) else { return sieve };
        match text::known(text::base_name(typed)) {
            Some(name) => {
                for name in [name, act.reading.program] {
                    sieve.names |= name_bit(name.as_bytes());
                    sieve.starts |= start_bit(name.as_bytes());
                }
                // A glob in an allow rule is held against the whole path.
                sieve.starts |= start_bit(typed.as_bytes());
            }
            None => (sieve.names, sieve.starts) = (u64::MAX, u64::MAX),
        }
        sieve
    }

    /// Whether a rule with this sieve may match an act that has `act`.
    pub fn passes(&self, act: &Self) -> bool {
        self.names & act.names != 0
            && self.starts & act.starts != 0
            && self.traits & !act.traits == 0
    }
}
