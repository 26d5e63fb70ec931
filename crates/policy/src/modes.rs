//! Verdicts, modes, and the table that gives a verdict for each effect in each mode.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::Verdict::{Allow, Ask, Deny};
use crate::effects::Effect;

/// Whether a call may run. Later variants are stricter.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// It runs.
    Allow,
    /// It runs if a person approves.
    Ask,
    /// It doesn't run.
    #[default]
    Deny,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// How much runs without asking.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// Everything asks.
    #[default]
    Default,
    /// Reads ask, and changes are denied.
    Plan,
    /// Reads run, and changes are denied.
    Auto,
    /// Reads, and writes in the workspace, run.
    Workspace,
    /// Everything runs that no deny rule matches.
    Yolo,
}

impl Mode {
    /// Every mode.
    pub const ALL: [Self; 5] = [Self::Default, Self::Plan, Self::Auto, Self::Workspace, Self::Yolo];

    /// The name that policies and the command line use.
    pub fn name(self) -> &'static str {
        match self {
            Self::Default => "default",
            Self::Plan => "plan",
            Self::Auto => "auto",
            Self::Workspace => "workspace",
            Self::Yolo => "yolo",
        }
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Mode {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        Self::ALL.into_iter().find(|mode| mode.name() == name).ok_or_else(|| {
            format!("unknown mode {name:?}; use default, plan, auto, workspace or yolo")
        })
    }
}

/// The mode in force, and the one that the workspace's own policy holds it to.
#[derive(Clone, Copy)]
pub struct Modes {
    pub chosen: Mode,
    pub workspace: Option<Mode>,
    pub sandboxed: bool,
}

/// The answer for `effect`; `None` is a tool with no class.
fn cell(mode: Mode, effect: Option<Effect>, sandboxed: bool) -> Verdict {
    let contained = if sandboxed { Allow } else { Ask };
    let [default, plan, auto, workspace] = match effect {
        Some(Effect::Read) => [Ask, Ask, Allow, Allow],
        Some(Effect::Write) => [Ask, Deny, Deny, Allow],
        Some(Effect::System) => [Ask, Deny, Deny, Ask],
        Some(Effect::Network) => [Ask, Deny, Ask, Ask],
        Some(Effect::Execute) => [Ask, Ask, contained, contained],
        None => [Ask, Ask, Allow, Ask],
    };
    match mode {
        Mode::Default => default,
        Mode::Plan => plan,
        Mode::Auto => auto,
        Mode::Workspace => workspace,
        Mode::Yolo => Allow,
    }
}

impl Modes {
    /// The stricter answer for `effect`, and the mode that gives it.
    pub fn answer(self, effect: Option<Effect>) -> (Verdict, Mode) {
        let answer = |mode| (cell(mode, effect, self.sandboxed), mode);
        let chosen = answer(self.chosen);
        self.workspace.map(answer).filter(|(verdict, _)| *verdict > chosen.0).unwrap_or(chosen)
    }

    pub fn is_yolo(self) -> bool {
        self.chosen == Mode::Yolo && self.workspace.is_none_or(|mode| mode == Mode::Yolo)
    }

    /// The mode that keeps the workspace read-only, if one does.
    pub fn read_only(self) -> Option<Mode> {
        let mut modes = [self.chosen].into_iter().chain(self.workspace);
        modes.find(|mode| matches!(mode, Mode::Plan | Mode::Auto))
    }
}
