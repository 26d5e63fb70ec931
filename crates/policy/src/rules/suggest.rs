//! The narrowest sensible rule that would allow a command from now on.
//!
//! A pattern also allows any further arguments. So one is offered only where those can't name
//! another package, host, task or part of the machine. Otherwise the rule is the exact command.

use super::examined::ExaminedAct;
use crate::config::{OneOrMany, RuleConfig};
use crate::effects::Effects;
use crate::lists::shell::TASK_RUNNERS;
use crate::programs::{Access, Run};
use crate::text::{self, Arg};
use crate::{RUN_COMMAND, Verdict};

/// A longer command is not likely to come again.
const MAX_EXACT_BYTES: usize = 400;

/// Only a path inside the workspace has a spelling that starts with no `/` or `~`.
const IN_WORKSPACE: &str = "^([^/~]|$)";

/// Gives `None` where any rule that allowed the command would allow arbitrary ones.
pub fn suggest(examined: &ExaminedAct) -> Option<RuleConfig> {
    let ExaminedAct { act, effects, .. } = *examined;
    let reading = &act.reading;
    let name = act.argv.first().filter(|name| name.known().is_some() && !reading.is_altered)?;
    reading.runs.iter().all(|run| !matches!(run, Run::Stdin(_))).then_some(())?;
    let is_unknown = reading.program.is_empty() && !name.text.contains('/');
    let has_subcommand = !reading.subcommands.is_empty();
    let has_script = reading.paths_with(Access::Run).any(|path| path.span != name.span);
    // `npm run build`, `python fix.py` and `git push origin` go by their first operand.
    let target = reading.operands.first().filter(|first| {
        let is_name = has_subcommand || !first.text.contains(['/', '.']);
        !first.text.starts_with('-')
            && (has_script || is_unknown || (effects.exceeds(Effects::WRITE) && is_name))
    });
    let subcommands = reading.subcommands.iter().map(|(_, typed)| typed);
    let words: Vec<&Arg> = [name].into_iter().chain(subcommands).chain(target).collect();
    let is_odd = |c: char| c.is_whitespace() || "*|;&".contains(c) || text::is_hole(c);
    let is_plain = |word: &&Arg| {
        !word.text.is_empty() && !word.text.starts_with('-') && !word.text.contains(is_odd)
    };
    let only_writes = effects.has(Effects::WRITE) && !effects.exceeds(Effects::WRITE);
    let mut places = act.paths.iter().flat_map(|path| &path.places);
    // Git's first operand fixes the remote, whatever follows.
    let names_remote = reading.program == "git"
        && target.is_some()
        && !text::listed("clone submodule", reading.subcommand().unwrap_or_default());
    let needs_exact = !reading.runs.is_empty()
        || reading.flags.iter().any(|flag| flag.runs_code)
        || (reading.doubt.is_some() && !is_unknown)
        || effects.has(Effects::INSTALLS | Effects::SYSTEM)
        || (effects.has(Effects::NETWORK) && !names_remote)
        || (is_unknown && (target.is_none() || !reading.flags.is_empty()))
        || TASK_RUNNERS.has(text::base_name(&name.text))
        // A harmless use, such as `python --version` or `npm run`, must not allow the others.
        || (!effects.has(Effects::EXECUTE) && !reading.is_inert && !has_subcommand)
        || reading.is_restrained
        || (only_writes && !places.all(|place| examined.setting.places.is_in_workspace(place)))
        || !words.iter().all(is_plain);
    let mut rule = RuleConfig { tool: Some(RUN_COMMAND.into()), ..RuleConfig::new(Verdict::Allow) };
    if needs_exact {
        let is_fixed = act.argv.iter().all(|word| word.known().is_some());
        let exact =
            Some(examined.text()).filter(|text| is_fixed && text.len() <= MAX_EXACT_BYTES)?;
        rule.content = Some(format!("{}$", regex_lite::escape(exact)));
    } else {
        rule.command =
            OneOrMany::One(words.iter().map(|it| &*it.text).collect::<Vec<_>>().join(" "));
        rule.path = only_writes.then(|| IN_WORKSPACE.to_owned());
    }
    Some(rule)
}
