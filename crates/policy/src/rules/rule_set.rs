//! Rules, indexed by the programs that they name, so that an act meets only a few.

use std::borrow::Cow;

use super::pattern::{self, Pattern};
use super::rule::Rule;
use crate::Verdict;
use crate::flow::Act;
use crate::sorted::sorted;
use crate::text::{self, base_name};

#[derive(Debug, Default)]
pub struct RuleSet {
    pub rules: Cow<'static, [Rule]>,
    pub has_allow_rules: bool,
    /// Each program's name with the place of its rule, sorted.
    by_name: Vec<(Box<str>, usize)>,
    by_glob: Vec<(Box<str>, usize)>,
    /// The rules that name no program.
    others: Vec<usize>,
    textual: Vec<usize>,
}

impl RuleSet {
    pub fn new(rules: impl Into<Cow<'static, [Rule]>>) -> Self {
        let mut set = Self { rules: rules.into(), ..Self::default() };
        for (at, rule) in set.rules.iter().enumerate() {
            let is_allow = rule.behavior == Verdict::Allow;
            set.has_allow_rules |= is_allow;
            set.textual
                .extend((!is_allow && (rule.content.is_some() || !rule.needs_act())).then_some(at));
            set.others.extend(rule.command.is_empty().then_some(at));
            for program in rule.command.iter().flat_map(|text| Pattern::parse(text).programs()) {
                match program.contains('*') {
                    true => set.by_glob.push((program.into(), at)),
                    false => set.by_name.push((base_name(program).into(), at)),
                }
            }
        }
        Self { by_name: sorted(set.by_name), ..set }
    }

    fn at(&self, place: usize) -> Option<(usize, &Rule)> {
        Some((place, self.rules.get(place)?))
    }

    /// The rules that ask or deny by the call's whole text, or whatever it is.
    pub fn on_whole_text(&self) -> impl Iterator<Item = (usize, &Rule)> {
        self.textual.iter().filter_map(|place| self.at(*place))
    }

    /// Each rule that may match `act`, with its place. Some come twice.
    pub fn candidates(&self, act: &Act) -> impl Iterator<Item = (usize, &Rule)> {
        let mut places = Vec::new();
        if let Some((name, may_name)) = act.argv.first().zip(pattern::may_name(act)) {
            let typed = base_name(&name.text);
            let own_name = Some(act.reading.program).filter(|name| *name != typed);
            for name in [typed].into_iter().chain(own_name) {
                let from = self.by_name.partition_point(|(other, _)| **other < *name);
                let same = self.by_name.iter().skip(from).take_while(|(other, _)| **other == *name);
                places.extend(same.map(|(_, at)| *at));
            }
            // A name with a hole in it can't be looked up.
            let names =
                self.by_name.iter().take(if text::is_known(typed) { 0 } else { usize::MAX });
            let tried = self.by_glob.iter().chain(names);
            places.extend(tried.filter(|(glob, _)| may_name(glob)).map(|(_, at)| *at));
            places.dedup();
        }
        places.into_iter().chain(self.others.iter().copied()).filter_map(|place| self.at(place))
    }
}
