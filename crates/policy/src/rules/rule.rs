//! A checked rule, and whether it matches an act.

use std::borrow::Cow;
use std::cell::OnceCell;

use super::expression::Expression;
use super::pattern::Pattern;
use super::places::Places;
use super::sieve::{self, Sieve};
use crate::config::{Fact, RuleConfig};
use crate::effects::Effects;
use crate::flow::{Act, PathUse};
use crate::programs::Access;
use crate::text::{Arg, base_name, glob_matches};
use crate::{ConfigError, Finding, Span, Verdict};

type Text = Cow<'static, str>;
type Texts = Cow<'static, [Text]>;

/// Its fields are those of [`RuleConfig`].
#[derive(Debug)]
pub struct Rule {
    pub id: Text,
    pub behavior: Verdict,
    pub(super) tool: Option<Text>,
    pub(super) content: Option<Box<Expression>>,
    pub(super) path: Option<Box<Expression>>,
    pub(super) command: Texts,
    pub(super) unless: Texts,
    pub(super) sets: Texts,
    pub(super) reads: Texts,
    pub(super) writes: Texts,
    pub(super) detects: Option<Fact>,
    pub(super) message: Option<Text>,
    pub(super) instead: Option<Text>,
    /// It has a condition that only an act can meet.
    pub(super) needs_act: bool,
    pub(super) sieve: Sieve,
}

/// An act with all that rules look at.
pub struct Subject<'s> {
    pub act: &'s Act<'s>,
    pub facts: &'s [(Fact, Span)],
    pub places: &'s Places<'s>,
    /// The call's command, or the content that a file tool writes.
    pub source: &'s str,
    sieve: Sieve,
    text: OnceCell<String>,
}

impl<'s> Subject<'s> {
    pub fn new(
        act: &'s Act<'s>,
        facts: &'s [(Fact, Span)],
        places: &'s Places<'s>,
        source: &'s str,
    ) -> Self {
        Self { act, facts, places, source, sieve: Sieve::of_act(act, facts), text: OnceCell::new() }
    }

    /// A word without its quotes, or as it was typed if it is known only at run time.
    fn shown<'w>(&'w self, word: &'w Arg) -> &'w str {
        word.known()
            .or_else(|| {
                self.source.get(word.span[0]..word.span[1]).filter(|typed| typed.len() <= 256)
            })
            .unwrap_or("$?")
    }

    /// The command without its quotes.
    pub fn text(&self) -> &str {
        self.text.get_or_init(|| {
            self.act.argv.iter().map(|word| self.shown(word)).collect::<Vec<_>>().join(" ")
        })
    }
}

impl Rule {
    /// `index` is its place in the policy's `rules`.
    pub fn new(config: &RuleConfig, index: usize) -> Result<Self, ConfigError> {
        let place = |key: &str| format!("rules[{index}].{key}");
        let is_allow = config.behavior == Verdict::Allow;
        let compile = |key: &str, source: &Option<String>, ignores_case: bool| {
            let build = |source| Expression::new(source, ignores_case).map(Box::new);
            source
                .as_deref()
                .map(build)
                .transpose()
                .map_err(|error| ConfigError::new(place(key), error))
        };
        let [command, unless, sets, reads, writes] =
            [&config.command, &config.unless, &config.sets, &config.reads, &config.writes]
                .map(|list| list.as_slice().iter().cloned().map(Text::from).collect::<Texts>());
        for (key, patterns) in [("command", &command), ("unless", &unless)] {
            if let Some(problem) = each_pattern(patterns).find_map(Pattern::problem) {
                return Err(ConfigError::new(place(key), problem));
            }
        }
        let traits = [(&sets, sieve::SETS), (&reads, sieve::READS), (&writes, sieve::WRITES)]
            .into_iter()
            .filter(|(globs, _)| !globs.is_empty())
            .fold(config.detects.map_or(0, sieve::fact_bit), |all, (_, bit)| all | bit);
        if is_allow && traits != 0 {
            return Err(ConfigError::new(
                place("behavior"),
                "sets, reads, writes and detects are for rules that ask or deny",
            ));
        }
        let text = |text: &Option<String>| text.clone().map(Text::from);
        Ok(Self {
            id: config.name(index).into(),
            behavior: config.behavior,
            tool: text(&config.tool),
            content: compile("content", &config.content, !is_allow)?,
            path: compile("path", &config.path, false)?,
            detects: config.detects,
            message: text(&config.message),
            instead: text(&config.instead),
            needs_act: traits != 0
                || config.path.is_some()
                || !command.is_empty()
                || !unless.is_empty(),
            sieve: command.iter().fold(Sieve::new(traits), |all, one| all.with_pattern(one)),
            command,
            unless,
            sets,
            reads,
            writes,
        })
    }

    pub fn applies_to(&self, tool: &str) -> bool {
        self.tool.as_deref().is_none_or(|glob| glob_matches(glob, tool))
    }

    pub fn has_content(&self) -> bool {
        self.content.is_some()
    }

    /// Where `content` matches the whole text. A rule without one matches all of it.
    pub fn find_content(&self, source: &str) -> Option<Span> {
        self.content.as_ref().map_or(Some([0, source.len()]), |regex| regex.find(source))
    }

    /// A quick test that no match fails.
    pub fn may_match(&self, subject: &Subject) -> bool {
        self.sieve.passes(&subject.sieve)
    }

    /// The words to mark, if this rule that asks or denies matches.
    pub fn refuses(&self, subject: &Subject, content_matches_source: bool) -> Option<Span> {
        let Self { command, unless, sets, reads, writes, detects, .. } = self;
        let act = subject.act;
        let any = |globs: &[Text], text: &str| globs.iter().any(|glob| glob_matches(glob, text));
        let find_path = |uses: fn(Access) -> bool, test: &dyn Fn(&str) -> bool| {
            let is_named = |path: &&PathUse| {
                path.places.iter().any(|place| subject.places.any_spelling(place, test))
            };
            act.paths.iter().filter(|path| uses(path.access)).find(is_named).map(|path| path.span)
        };
        let mut span = act.span;
        if !sets.is_empty() {
            act.sets.filter(|name| any(sets, name))?;
        }
        if let Some(wanted) = detects {
            span = subject.facts.iter().find(|(fact, _)| fact == wanted)?.1;
        }
        if !command.is_empty() {
            span = each_pattern(command).find_map(|pattern| pattern.refuses(act))?;
        }
        if !reads.is_empty() {
            span = find_path(
                |access| matches!(access, Access::Read | Access::Tree | Access::Run),
                &|path| any(reads, path),
            )?;
        }
        if !writes.is_empty() {
            span = find_path(Access::changes, &|path| any(writes, path))?;
        }
        if let Some(regex) = &self.path {
            span = find_path(|_| true, &|path| regex.is_match(path))?;
        }
        if let Some(regex) = self.content.as_ref().filter(|_| !content_matches_source) {
            let folder =
                act.argv.first()?.known().map_or(0, |name| name.len() - base_name(name).len());
            (regex.is_match(subject.text())
                || (folder > 0 && regex.is_match(subject.text().get(folder..)?)))
            .then_some(())?;
        }
        (!each_pattern(unless).any(|pattern| pattern.allows(act).is_some())).then_some(span)
    }

    /// If this allow rule covers the act: how many of its words the rule names.
    pub fn allows(&self, subject: &Subject, is_command: bool) -> Option<usize> {
        let Self { command, unless, .. } = self;
        let act = subject.act;
        let mut named = 0;
        if is_command
            && (self.content.is_some() || !command.is_empty())
            && (act.argv.is_empty() || act.reading.is_altered)
        {
            return None;
        }
        if !command.is_empty() {
            let last = each_pattern(command).find_map(|pattern| pattern.allows(act))?;
            named = act.argv.iter().position(|word| word == last)? + 1;
        }
        match &self.content {
            Some(regex) if is_command => {
                let end = regex.match_start(subject.text())?;
                let starts = act.argv.iter().scan(0, |at, word| {
                    Some(std::mem::replace(at, *at + subject.shown(word).len() + 1))
                });
                named = named.max(starts.take_while(|start| *start < end).count());
            }
            Some(regex) => regex.match_start(subject.source).map(drop)?,
            None => {}
        }
        if let Some(regex) = &self.path {
            let is_named = |place: &String| {
                subject.places.is_pinned(place)
                    && subject.places.any_spelling(place, &|path| regex.is_match(path))
            };
            let only_touches_paths =
                named > 0 || !is_command || !act.reading.effects.exceeds(Effects::WRITE);
            (only_touches_paths
                && !act.paths.is_empty()
                && act.paths.iter().flat_map(|path| &path.places).all(is_named))
            .then_some(())?;
        }
        (!each_pattern(unless).any(|pattern| pattern.refuses(act).is_some())).then_some(named)
    }

    pub fn finding(&self, verdict: Verdict, span: Span) -> Finding {
        let message = self.message.as_deref().unwrap_or(match verdict {
            Verdict::Allow => "is allowed by a rule of the policy",
            Verdict::Ask => "needs approval under a rule of the policy",
            Verdict::Deny => "is denied by a rule of the policy",
        });
        let fallback = (verdict == Verdict::Deny)
            .then_some("do the task another way, or ask the user to run it");
        let instead = self.instead.as_deref().or(fallback).map(str::to_owned);
        Finding {
            rule: self.id.as_ref().to_owned(),
            verdict,
            message: message.to_owned(),
            span,
            instead,
        }
    }
}

fn each_pattern(patterns: &[Text]) -> impl Iterator<Item = Pattern<'_>> {
    patterns.iter().map(|pattern| Pattern(pattern))
}
