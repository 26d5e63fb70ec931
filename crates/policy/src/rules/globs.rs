//! Whether a glob is aimed at a guarded name, rather than merely able to match one.

use super::places::Setting;
use crate::config::Fact;
use crate::paths::names::{self, Guarded, Hide};
use crate::text::{self, BELOW, ONE, SECRET, STAR, base_name, could_be};

/// What the holes in `place` are aimed at.
pub fn aim(place: &str, changes: bool, setting: Setting) -> Option<Fact> {
    let (folder, name) = place.rsplit_once('/').unwrap_or(("", place));
    let (is_glob, is_found) = (place.contains([STAR, ONE]), place.contains(BELOW));
    let start = name.split(text::is_hole).next().unwrap_or_default();
    let end = name.rsplit(text::is_hole).next().unwrap_or_default();
    let ending =
        name.rsplit_once('.').map(|(_, it)| it).filter(|it| !it.chars().all(text::is_hole));
    // `.n*`, `id_*` and `*_history` single a file out, and `*.yml` doesn't.
    let is_pointed =
        start.starts_with('.') || start.len() > 2 || (end.len() > 2 && !end.starts_with('.'));
    let is_pointed = is_pointed || (is_found && name.contains("env"));
    // `find -name` lets a wildcard match a leading dot.
    let fits = |wanted: &str| if is_found { could_be(name, wanted) } else { matches(name, wanted) };
    let is_shown =
        |guarded: &Guarded| guarded.hide.is_none_or(|it| it == Hide::Logins && setting.sandboxed);
    let is_aimed =
        |&(first, second, guarded): &(&str, &str, &Guarded)| match first.strip_prefix("*.") {
            _ if !changes && is_shown(guarded) => false,
            Some(wanted) => guarded.hide.is_some() && ending.is_some_and(|it| could_be(it, wanted)),
            None if second.is_empty() => {
                is_pointed && first.starts_with(start) && fits(&first.replace('*', "local"))
            }
            None => base_name(folder) == first && fits(&second.replace('*', "")),
        };
    let has_pattern = name.contains([STAR, ONE, BELOW]);
    let aimed =
        has_pattern.then(|| names::all().filter(is_aimed).map(|(.., it)| it.hide.is_some()).max());

    let leads_to = |target: &str| {
        let mut parts = place.split('/');
        target.split('/').all(|wanted| parts.next().is_some_and(|part| matches(part, wanted)))
    };
    let in_home = |home: &str| {
        leads_to(home) && names::HOME_CREDENTIALS.iter().any(|it| leads_to(&format!("{home}/{it}")))
    };
    let is_login = (is_glob && (in_home(&setting.places.home) || in_home("/root")))
        || (is_glob
            && !start.is_empty()
            && names::SYSTEM_CREDENTIALS.iter().any(|it| leads_to(it)))
        || (is_found && start.len() > 2 && (fits("shadow") || fits("credentials")));
    match aimed.flatten() {
        _ if is_login || place.contains(SECRET) => Some(Fact::MayNameSecret),
        aimed => aimed
            .map(|is_secret| if is_secret { Fact::MayNameSecret } else { Fact::MayWriteLauncher }),
    }
}

/// Whether the shell's glob `part` may match `name`. Only a dot matches a leading dot.
pub fn matches(part: &str, name: &str) -> bool {
    part == name || ((part.starts_with('.') || !name.starts_with('.')) && could_be(part, name))
}
