//! Effects, and a set of them as specs write it and as the engine adds it up.

use std::fmt;
use std::ops::{BitOr, BitOrAssign};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A kind of thing that a call does.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Effect {
    /// Looks at files or local state.
    Read,
    /// Changes files in the writable paths.
    Write,
    /// Changes anything else on the machine.
    System,
    /// Talks to another host.
    Network,
    /// Runs code that can't be read.
    Execute,
}

impl fmt::Display for Effect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Some of: read, write, system, network, execute, install, discard.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Effects(u8);

impl Effects {
    pub(crate) const NONE: Self = Self(0);
    // The first five bits are those of `Effect`, in its order.
    pub(crate) const READ: Self = Self(1);
    pub(crate) const WRITE: Self = Self(2);
    pub(crate) const SYSTEM: Self = Self(4);
    pub(crate) const NETWORK: Self = Self(8);
    pub(crate) const EXECUTE: Self = Self(16);
    /// Marks a package install, for the summary.
    pub(crate) const INSTALLS: Self = Self(32);
    /// Marks the loss of work, for the rule that asks about it.
    pub(crate) const DISCARDS: Self = Self(64);

    const WORDS: [(&str, Self); 7] = [
        ("read", Self::READ),
        ("write", Self::WRITE),
        ("system", Self::SYSTEM),
        ("network", Self::NETWORK),
        ("execute", Self::EXECUTE),
        ("install", Self(Self::INSTALLS.0 | Self::WRITE.0 | Self::NETWORK.0 | Self::EXECUTE.0)),
        ("discard", Self(Self::DISCARDS.0 | Self::WRITE.0)),
    ];

    /// Whether it has any of `other`.
    pub(crate) fn has(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub(crate) fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    /// Whether it does anything that `other` and reading don't.
    pub(crate) fn exceeds(self, other: Self) -> bool {
        self.without(other | Self::READ | Self::INSTALLS | Self::DISCARDS) != Self::NONE
    }

    pub(crate) fn iter(self) -> impl Iterator<Item = Effect> {
        let all = [Effect::Read, Effect::Write, Effect::System, Effect::Network, Effect::Execute];
        all.into_iter().filter(move |effect| self.has((*effect).into()))
    }
}

impl From<Effect> for Effects {
    fn from(effect: Effect) -> Self {
        Self(1 << effect as u8)
    }
}

impl BitOr for Effects {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for Effects {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

impl TryFrom<String> for Effects {
    type Error = String;

    fn try_from(words: String) -> Result<Self, String> {
        let mut effects = None;
        for word in words.split([' ', '+']).filter(|word| !word.is_empty()) {
            let (_, named) = Self::WORDS.iter().find(|(name, _)| *name == word).ok_or_else(|| {
                format!("unknown effect {word:?}; use read, write, system, network, execute, install or discard")
            })?;
            *effects.get_or_insert(Self::NONE) |= *named;
        }
        effects.ok_or_else(|| "no effect is named".to_owned())
    }
}

impl From<Effects> for String {
    fn from(effects: Effects) -> Self {
        let present =
            Effects::WORDS.iter().filter(|(_, named)| named.without(effects) == Effects::NONE);
        present.map(|(name, _)| *name).collect::<Vec<_>>().join(" ")
    }
}
