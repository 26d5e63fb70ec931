//! Tasks that wipe a database. They are listed in `wipes.toml`.

use crate::text::{self, Arg};

// `WIPES` holds each tool's name with its tasks, in the order of the names.
include!(concat!(env!("OUT_DIR"), "/wipes.rs"));

/// The word in `argv` that names such a task. The tool may stand anywhere before it, as in
/// `docker compose exec web bin/rails db:reset`.
pub fn wipes_database(argv: &[Arg]) -> Option<&Arg> {
    let tools = argv.iter().enumerate().filter_map(|(at, word)| {
        let name = text::base_name(&word.text).split('@').next()?;
        let (_, tasks) = WIPES.get(WIPES.binary_search_by_key(&name, |(tool, _)| tool).ok()?)?;
        Some((*tasks, argv.get(at + 1..)?))
    });
    let is_trial = |word: &Arg| matches!(&*word.text, "--help" | "--dry-run" | "--pretend");
    let found = tools.take(4).find_map(|(tasks, words)| {
        tasks.iter().find_map(|task| {
            let named = |globs| words.iter().find(|word| text::matches_any(globs, &word.text));
            task.split(' ').try_fold(None, |_, globs| named(globs).map(Some))?
        })
    });
    found.filter(|_| !argv.iter().any(is_trial))
}
