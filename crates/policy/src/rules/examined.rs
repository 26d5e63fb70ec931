//! An act together with all that rules look at: its final effects, and the facts about its paths.

use std::cell::OnceCell;

use super::askable::{self, Standing};
use super::guards::Guards;
use super::places::{Places, Reach, Setting};
use crate::effects::Effects;
use crate::fact::Fact;
use crate::flow::{Act, PathUse};
use crate::hosts::{HostPattern, Scope};
use crate::programs::Access;
use crate::text::{Arg, Span};

/// Words, and the reason why a name in them is guarded.
pub type Marked = (Span, Option<&'static str>);

pub struct ExaminedAct<'e> {
    pub act: &'e Act<'e>,
    pub setting: Setting<'e>,
    pub effects: Effects,
    /// One about a guarded name comes with the reason for the guard.
    pub facts: Vec<(Fact, Span, Option<&'static str>)>,
    /// A write that no grant can make possible.
    pub unwritable: Option<Span>,
    /// The guarded paths that a person could approve. They are among the `facts` too.
    pub askable: Vec<(Fact, Marked, &'e str)>,
    /// The folders outside the workspace that need a person's approval.
    pub folders: Vec<(&'e str, Span)>,
    /// Such a folder that the command goes into. Whatever runs there is likely to change it.
    pub entered: Option<(&'e str, Span)>,
    text: OnceCell<String>,
}

impl<'e> ExaminedAct<'e> {
    pub fn new(act: &'e Act<'e>, setting: Setting<'e>) -> Self {
        let facts = act.reading.facts.iter().map(|(fact, span)| (*fact, *span, None)).collect();
        let effects = act.reading.effects;
        let (unwritable, askable, folders, entered, text) = Default::default();
        let mut this =
            Self { act, setting, effects, facts, unwritable, askable, folders, entered, text };
        let guards = Guards { act, setting };
        let mut changes = Effects::NONE;
        for path in &act.paths {
            for place in &path.places {
                let Some(found) = guards.check(path, place) else { continue };
                match askable::standing(found.fact, place, setting) {
                    Standing::Fixed => this.facts.push((found.fact, path.span, found.reason)),
                    Standing::Askable => {
                        this.askable.push((found.fact, (path.span, found.reason), place));
                    }
                    Standing::Void => {}
                }
            }
            if path.access.surely_changes() {
                changes |= this.examine_change(path);
            }
        }
        // They come last, so that a refusal marks a path that can't be approved.
        this.facts.extend(this.askable.iter().map(|&(fact, (span, why), _)| (fact, span, why)));
        if changes != Effects::NONE {
            this.effects = effects.without(Effects::WRITE) | changes;
        }
        if this.effects.exceeds(Effects::READ) && !act.paths.iter().any(|it| it.access.reads()) {
            this.effects = this.effects.without(Effects::READ);
        }
        let deletions = act.paths.iter().filter(|path| path.access == Access::Delete);
        let mut deleted = deletions.flat_map(|path| &path.places).peekable();
        let is_inside = deleted.peek().is_some()
            && deleted.all(|place| setting.places.is_safe_to_delete(place))
            && act.reading.doubt.is_none();
        let deletes = if is_inside { Fact::DeletesInside } else { Fact::DeletesElsewhere };
        this.note(deletes, act.span, !act.argv.is_empty());
        this.note(Fact::Discard, act.span, effects.has(Effects::DISCARDS));
        let changes_machine = setting.is_command && effects.has(Effects::SYSTEM);
        this.note(Fact::ChangesMachine, act.span, changes_machine);
        this.note(Fact::NeedsHostSocket, act.span, changes_machine && !setting.has_host_sockets);
        if setting.sandboxed {
            this.keep_within_session();
            this.entered = askable::entered(act, setting);
        }
        this
    }

    fn note(&mut self, fact: Fact, span: Span, holds: bool) {
        self.facts.extend(holds.then_some((fact, span, None)));
    }

    /// Whether all that it removes can be brought back, and is nothing that the work stands on.
    pub fn deletes_routinely(&self) -> bool {
        let deletions = self.act.paths.iter().filter(|path| path.access == Access::Delete);
        let mut places = deletions.flat_map(|path| &path.places);
        self.setting.is_undoable
            && places.all(|place| self.setting.places.is_routine_to_delete(place))
    }

    /// The effects of a change to `path`.
    fn examine_change(&mut self, path: &'e PathUse) -> Effects {
        let (places, deletes) = (self.setting.places, path.access == Access::Delete);
        let all = |test: &dyn Fn(&str) -> bool| path.places.iter().all(|place| test(place));
        let empties = deletes || self.effects.has(Effects::DISCARDS);
        let is_top = empties && all(&|place| places.is_top_folder(place));
        self.note(Fact::DeletesTopFolder, path.span, is_top);
        let is_outside =
            |it: &str| Places::has_known_folder(it) && places.reach(it) != Reach::Inside;
        self.note(Fact::DeletesOutside, path.span, deletes && all(&is_outside));
        let (act, setting) = (self.act, self.setting);
        let folder_for = |place: &'e String| askable::folder_for(act, place, setting);
        let folders: Vec<_> = path.places.iter().filter_map(folder_for).collect();
        if !folders.is_empty() {
            self.folders.extend(folders.into_iter().map(|folder| (folder, path.span)));
            Effects::WRITE
        } else if all(&|place| places.reach(place) == Reach::Outside) {
            self.unwritable.get_or_insert(path.span);
            Effects::SYSTEM
        } else if self.setting.sandboxed || all(&|place| places.reach(place) == Reach::Inside) {
            // The sandbox keeps a write to an unknown path inside.
            Effects::WRITE
        } else {
            Effects::WRITE | Effects::SYSTEM
        }
    }

    /// In the sandbox, loopback, the processes and the home folder belong to the session. Reaching
    /// them only drives code that already runs there.
    fn keep_within_session(&mut self) {
        let is_own = |host: &HostPattern| {
            host.scope() == Some(Scope::Loopback)
                && !self.setting.allowed_hosts.iter().any(|open| open.scope() == host.scope())
        };
        let (reading, effects) = (&self.act.reading, self.effects);
        let is_local = reading.hosts.iter().all(|(host, _)| host.as_ref().is_some_and(is_own));
        if is_local && !reading.hosts.is_empty() && !effects.has(Effects::INSTALLS) {
            self.effects = effects.without(Effects::NETWORK) | Effects::EXECUTE;
        }
        let is_contained = self.setting.is_command
            && self.unwritable.is_none()
            && (reading.signals_own_jobs || !self.setting.has_host_sockets);
        if is_contained && effects.has(Effects::SYSTEM) {
            self.effects = self.effects.without(Effects::SYSTEM) | Effects::EXECUTE;
        }
    }

    /// A word without its quotes, or as it was typed if it is known only at run time.
    pub fn shown<'w>(&'w self, word: &'w Arg) -> &'w str {
        let typed = self.setting.source.get(word.span[0]..word.span[1]);
        word.known().or(typed.filter(|typed| typed.len() <= 256)).unwrap_or("$?")
    }

    /// The command without its quotes.
    pub fn text(&self) -> &str {
        let words = || self.act.argv.iter().map(|word| self.shown(word)).collect::<Vec<_>>();
        self.text.get_or_init(|| words().join(" "))
    }
}
