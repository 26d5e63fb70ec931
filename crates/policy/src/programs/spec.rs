//! The program-spec format. `docs/programs.md` is its manual.
//!
//! `build.rs` includes this file and `effects.rs`, so they use nothing else of the crate.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use schemars::JsonSchema;
use serde::de::IntoDeserializer;
use serde::{Deserialize, Serialize};

use crate::effects::Effects;

/// In a spec's `secrets`: every operand.
pub const OPERANDS: &str = "operands";
/// In a spec's `secrets`: the operand after the name of a secret.
pub const SETTINGS: &str = "settings";

/// What a program or subcommand does with its arguments.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Spec {
    /// Other names.
    pub aliases: String,
    /// A phrase for the summary, such as "searches files".
    pub does: Option<String>,
    /// Its effects.
    pub effect: Option<Effects>,
    /// Its effects when it has no operand.
    pub bare: Option<Effects>,
    /// What an unknown subcommand adds to `execute`.
    pub otherwise: Option<Effects>,
    /// Flags that don't change what it does.
    pub flags: String,
    /// Flags and operands that do.
    pub options: Vec<OptionSpec>,
    /// Shared tables whose flags and options also apply.
    #[serde(rename = "use")]
    pub shared: String,
    /// Its flags and options also apply after a subcommand.
    pub global: bool,
    /// The role of each operand.
    pub args: Option<Roles>,
    /// The role of standard input when no argument supplies a program.
    pub stdin: Option<Role>,
    /// How arguments are read.
    pub style: Option<Style>,
    /// A long flag may be cut to a unique start.
    pub abbreviates: Option<bool>,
    /// Words that only print help or a version when they are the sole argument.
    pub info: Option<String>,
    /// The same, after any of its subcommands.
    pub help: Option<String>,
    /// What it prints, each followed by the arguments with which it does: `number -c [-i] WORD`.
    pub prints: Vec<String>,
    /// The arguments that the audit log leaves out: flags such as `-p=`, `operands` or `settings`.
    pub secrets: String,
    /// Its subcommands.
    pub sub: BTreeMap<String, Spec>,
    /// Commands, under the effects that they must have.
    pub examples: BTreeMap<String, Vec<String>>,
    #[serde(skip)]
    pub(super) index: FlagIndex,
    /// A built-in spec has its subcommands here, rather than in `sub`.
    #[serde(skip)]
    pub(super) packed_subs: [u32; 2],
}

/// What follows a flag.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Arity {
    None,
    /// An attached value, or nothing.
    Optional,
    One,
    Two,
}

/// One mention of a flag in a spec.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct FlagForm {
    pub name: Box<str>,
    /// Its place in `options`; `None` for a harmless flag.
    pub option: Option<usize>,
    pub arity: Arity,
}

/// A spec's flags in order, sorted on first use.
#[derive(Clone, Debug, Default)]
pub struct FlagIndex(pub OnceLock<Vec<FlagForm>>);

impl PartialEq for FlagIndex {
    /// It holds nothing that the rest of its spec doesn't.
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

/// Flags, or operands, that change what a program does.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct OptionSpec {
    /// The flags. Without them, it describes each operand.
    pub flags: String,
    /// Globs, one of which the value must match.
    #[serde(rename = "if")]
    pub only_if: Option<String>,
    /// Globs, none of which the value may match.
    pub unless: Option<String>,
    /// Flags, one of which must also be present.
    pub with: Option<String>,
    /// The role of the value.
    pub value: Option<Role>,
    /// Effects that it adds.
    pub adds: Option<Effects>,
    /// Effects that replace the program's own.
    pub instead: Option<Effects>,
    /// Roles that replace the program's own.
    pub args: Option<Roles>,
    /// A phrase that replaces the program's own.
    pub does: Option<String>,
    /// `read` operands are read recursively.
    pub recursive: bool,
    /// `read` operands are rewritten.
    pub edits: bool,
    /// What it writes is outside the workspace, so `write` becomes `system`.
    pub outside: bool,
}

/// What a word means to a program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[allow(missing_docs, reason = "docs/programs.md describes each")]
pub enum Role {
    Text,
    Stat,
    Read,
    Tree,
    Filter,
    Data,
    Write,
    Delete,
    Dest,
    Chdir,
    Url,
    Host,
    Remote,
    RemoteDest,
    Command,
    EnvCommand,
    Shell,
    ShellWords,
    Script,
    Code,
    Sed,
    Awk,
    Sql,
    GitSetting,
}

/// How a program reads its arguments.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Style {
    /// Clusters; flags and operands mix.
    #[default]
    Gnu,
    /// Clusters; the first operand ends the flags.
    Posix,
    /// No clusters.
    Words,
    /// The first word may be a cluster without a dash.
    Bundle,
    /// Clusters, whose values are the next words.
    Detached,
    /// No flags.
    Text,
}

/// The role of each operand, such as `read... dest`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Roles {
    text: String,
    roles: Vec<Role>,
    repeating: Option<usize>,
}

impl Role {
    /// The most that a word in this role can do.
    pub(super) fn worst(self) -> Effects {
        match self {
            Self::Text | Self::Filter | Self::Data | Self::Chdir => Effects::NONE,
            Self::Stat | Self::Read | Self::Tree => Effects::NONE,
            Self::Write | Self::Delete | Self::Dest => Effects::WRITE,
            Self::Url | Self::Host | Self::Remote => Effects::NETWORK,
            Self::RemoteDest => Effects::WRITE | Effects::NETWORK,
            _ => Effects::EXECUTE,
        }
    }

    /// Whether the words after this one belong to it.
    pub(super) fn takes_rest(self) -> bool {
        use Role::{Code, Command, EnvCommand, Script, ShellWords};
        matches!(self, Command | EnvCommand | ShellWords | Script | Code)
    }
}

impl Roles {
    pub(super) fn all(&self) -> &[Role] {
        &self.roles
    }

    /// The role of operand `index` of `count`.
    pub(super) fn of(&self, index: usize, count: usize) -> Option<Role> {
        let position = match self.repeating {
            Some(repeating) if index >= repeating => {
                self.roles.len().saturating_sub(count - index).max(repeating)
            }
            _ => index,
        };
        self.roles.get(position).copied()
    }

    /// The roles that further words could reach, if operand `index` turns into several.
    pub(super) fn after(&self, index: usize) -> &[Role] {
        match self.repeating {
            Some(repeating) if index >= repeating => &[],
            _ => self.roles.get(index + 1..).unwrap_or_default(),
        }
    }
}

impl TryFrom<String> for Roles {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let (mut roles, mut repeating) = (Vec::new(), None);
        for word in text.split_whitespace() {
            let name = word.trim_end_matches("...");
            if name != word && repeating.replace(roles.len()).is_some() {
                return Err("only one role may repeat".to_owned());
            }
            let role = Role::deserialize(name.into_deserializer());
            roles.push(role.map_err(|error: serde::de::value::Error| error.to_string())?);
        }
        Ok(Self { text, roles, repeating })
    }
}

impl From<Roles> for String {
    fn from(roles: Roles) -> Self {
        roles.text
    }
}

impl OptionSpec {
    /// The most that it can make a program do.
    pub(super) fn worst(&self) -> Effects {
        let roles = self.args.iter().flat_map(Roles::all).chain(&self.value);
        let effects =
            [self.adds, self.instead, self.edits.then_some(Effects::WRITE)].into_iter().flatten();
        effects.chain(roles.map(|role| role.worst())).fold(Effects::NONE, |all, one| all | one)
    }
}
