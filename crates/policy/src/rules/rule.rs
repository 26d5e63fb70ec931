//! A checked rule, and whether it matches an act.

use std::borrow::Cow;

use super::examined::{ExaminedAct, Marked};
use super::pattern::Pattern;
use super::places::Places;
use super::regex::Regex;
use crate::config::{ConfigError, Fact, OneOrMany, RuleConfig};
use crate::effects::Effects;
use crate::flow::PathUse;
use crate::paths::folder_name;
use crate::programs::Access;
use crate::text::{base_name, glob_matches};
use crate::{Finding, Source, Verdict};

type Text = Cow<'static, str>;
type Texts = Cow<'static, [Text]>;

/// Its fields are those of [`RuleConfig`].
#[derive(Clone, Debug)]
pub struct Rule {
    pub id: Text,
    pub source: Source,
    pub behavior: Verdict,
    pub tool: Option<Text>,
    pub sandboxed: Option<bool>,
    pub content: Option<Box<Regex>>,
    pub path: Option<Box<Regex>>,
    pub command: Texts,
    pub unless: Texts,
    pub sets: Texts,
    pub reads: Texts,
    pub writes: Texts,
    pub detects: Option<Fact>,
    pub message: Option<Text>,
    pub instead: Option<Text>,
}

impl Rule {
    /// `index` is its place in the policy's `rules`.
    pub fn new(config: &RuleConfig, index: usize) -> Result<Self, ConfigError> {
        let error = |key, problem: &str| ConfigError::new(format!("rules[{index}].{key}"), problem);
        let is_allow = config.behavior == Verdict::Allow;
        let regex = |key, source: &Option<String>, ignores_case| {
            let regex =
                source.as_ref().map(|source| Regex::new(source, ignores_case).map(Box::new));
            regex.transpose().map_err(|problem| error(key, &problem.to_string()))
        };
        let text = |text: &Option<String>| text.clone().map(Text::from);
        let texts = |list: &OneOrMany| list.as_slice().iter().cloned().map(Text::from).collect();
        let rule = Self {
            id: config.name(index).into(),
            source: Source::Policy,
            behavior: config.behavior,
            tool: text(&config.tool),
            sandboxed: config.sandboxed,
            content: regex("content", &config.content, !is_allow)?,
            path: regex("path", &config.path, false)?,
            command: texts(&config.command),
            unless: texts(&config.unless),
            sets: texts(&config.sets),
            reads: texts(&config.reads),
            writes: texts(&config.writes),
            detects: config.detects,
            message: text(&config.message),
            instead: text(&config.instead),
        };
        for (key, list) in [("command", &rule.command), ("unless", &rule.unless)] {
            patterns(list).find_map(Pattern::problem).map_or(Ok(()), |it| Err(error(key, it)))?;
        }
        if is_allow && rule.only_refuses() {
            let problem = "sets, reads, writes and detects are for rules that ask or deny";
            return Err(error("behavior", problem));
        }
        Ok(rule)
    }

    fn only_refuses(&self) -> bool {
        self.detects.is_some() || self.sets.len() + self.reads.len() + self.writes.len() > 0
    }

    /// Whether it has a condition that only an act can meet.
    pub fn needs_act(&self) -> bool {
        self.only_refuses() || self.path.is_some() || self.command.len() + self.unless.len() > 0
    }

    pub fn applies_to(&self, tool: &str, sandboxed: bool) -> bool {
        self.sandboxed != Some(!sandboxed)
            && self.tool.as_ref().is_none_or(|it| glob_matches(it, tool))
    }

    /// A quick test, which most rules that name no program fail.
    #[inline]
    pub fn may_refuse(&self, examined: &ExaminedAct) -> bool {
        self.behavior != Verdict::Allow
            && self.detects.is_none_or(|wanted| examined.facts.iter().any(|it| it.0 == wanted))
            && (self.sets.is_empty() || examined.act.sets.is_some())
            && (self.writes.is_empty() || examined.act.paths.iter().any(|it| it.access.changes()))
    }

    /// If this rule that asks or denies matches: the words to mark.
    /// `content_matches` says whether its `content` matches the call's whole text.
    pub fn refuses(&self, examined: &ExaminedAct, content_matches: bool) -> Option<Marked> {
        let Self { command, unless, sets, reads, writes, .. } = self;
        let (act, places) = (examined.act, examined.setting.places);
        let find_path = |uses: fn(Access) -> bool, test: &dyn Fn(&str) -> bool| {
            let is_named =
                |path: &&PathUse| path.places.iter().any(|it| places.any_spelling(it, test));
            act.paths.iter().filter(|path| uses(path.access)).find(is_named).map(|path| path.span)
        };
        let (mut span, mut reason) = (act.span, None);
        if let Some(wanted) = self.detects {
            (_, span, reason) = *examined.facts.iter().find(|(fact, ..)| *fact == wanted)?;
        }
        if !sets.is_empty() {
            act.sets.filter(|name| sets.iter().any(|glob| glob_matches(glob, name)))?;
        }
        if !command.is_empty() {
            span = patterns(command).find_map(|pattern| pattern.refuses(act))?;
        }
        if !reads.is_empty() {
            span = find_path(|it| it.reads() || it == Access::Run, &|path| covers(reads, path))?;
        }
        if !writes.is_empty() {
            span = find_path(Access::changes, &|path| covers(writes, path))?;
        }
        if let Some(regex) = &self.path {
            span = find_path(|_| true, &|path| regex.is_match(path))?;
        }
        if let Some(regex) = self.content.as_ref().filter(|_| !content_matches) {
            let folder = act.argv.first()?.known().map_or(0, |it| it.len() - base_name(it).len());
            let without_folder = examined.text().get(folder..).filter(|_| folder > 0);
            [examined.text()].into_iter().chain(without_folder).find(|it| regex.is_match(it))?;
        }
        patterns(unless).all(|pattern| pattern.allows(act).is_none()).then_some((span, reason))
    }

    /// If this allow rule covers the act: how many of its words the rule names.
    pub fn allows(&self, examined: &ExaminedAct) -> Option<usize> {
        let (act, setting) = (examined.act, examined.setting);
        let names_words =
            setting.is_command && (self.content.is_some() || !self.command.is_empty());
        // What the project's own code can do anyway, a variable adds nothing to.
        let is_contained = setting.sandboxed
            && act.reading.is_code_given_variable
            && !examined.effects.has(Effects::NETWORK | Effects::SYSTEM);
        if names_words && (act.argv.is_empty() || (act.reading.is_altered && !is_contained)) {
            return None;
        }
        let mut named = 0;
        if !self.command.is_empty() {
            let last = patterns(&self.command).find_map(|pattern| pattern.allows(act))?;
            named = act.argv.iter().position(|word| word == last)? + 1;
        }
        if let Some(regex) = &self.content {
            let text = if setting.is_command { examined.text() } else { setting.source };
            let mut left = regex.match_start(text)?;
            let is_reached = |word: &&_| {
                let rest = left.saturating_sub(examined.shown(word).len() + 1);
                std::mem::replace(&mut left, rest) > 0
            };
            named = named.max(act.argv.iter().take_while(is_reached).count());
        }
        if let Some(regex) = &self.path {
            let is_named = |place: &String| {
                Places::has_known_folder(place)
                    && setting.places.any_spelling(place, &|it| regex.is_match(it))
            };
            let only_touches_paths =
                named > 0 || !setting.is_command || !act.reading.effects.exceeds(Effects::WRITE);
            let mut places = act.paths.iter().flat_map(|path| &path.places);
            (only_touches_paths && !act.paths.is_empty() && places.all(is_named)).then_some(())?;
        }
        patterns(&self.unless).all(|pattern| pattern.refuses(act).is_none()).then_some(named)
    }

    pub fn finding(&self, verdict: Verdict, (span, reason): Marked) -> Finding {
        let message = match (self.message.as_deref(), verdict) {
            (Some(message), _) => message,
            (None, Verdict::Allow) => "allowed by a rule of the policy",
            (None, Verdict::Ask) => "needs approval under a rule of the policy",
            (None, Verdict::Deny) => "denied by a rule of the policy",
        };
        let reason = reason.filter(|_| self.source == Source::BuiltIn);
        let message = reason.map_or(message.to_owned(), |reason| format!("{message}: {reason}"));
        let fallback = "do the task another way, or ask the user to run it";
        let instead = self.instead.as_deref().or((verdict == Verdict::Deny).then_some(fallback));
        let finding = self.source.finding(&self.id, verdict, message, span);
        Finding { instead: instead.map(str::to_owned), ..finding }
    }
}

fn patterns(texts: &[Text]) -> impl Iterator<Item = Pattern<'_>> {
    texts.iter().map(|text| Pattern::parse(text))
}

fn covers(globs: &[Text], path: &str) -> bool {
    globs.iter().any(|glob| match folder_name(glob) {
        Some(folder) => {
            !path.starts_with(['/', '~']) && path.split('/').any(|name| glob_matches(folder, name))
        }
        None => glob_matches(glob, path),
    })
}
