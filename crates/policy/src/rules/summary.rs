//! One plain line that says what a call does, and what the sandbox gives it.

use super::places::Places;
use crate::effects::Effects;
use crate::flow::Act;
use crate::{Grant, GrantedCredential};

/// A list names this many things, and then says "and more".
const MAX_NAMED: usize = 3;
const MAX_NAME_CHARS: usize = 48;

#[derive(Default)]
pub struct Summary {
    reads: Vec<String>,
    others: Vec<String>,
    changed: Vec<String>,
    /// A known program may do more than its phrase says.
    has_doubt: bool,
}

impl Summary {
    pub fn note(&mut self, act: &Act, effects: Effects, places: &Places) {
        if act.is_wrapper || (effects == Effects::NONE && act.reading.does.is_none()) {
            return;
        }
        let is_read = !effects.exceeds(Effects::READ);
        let list = if is_read { &mut self.reads } else { &mut self.others };
        match (act.reading.does, act.argv.first()) {
            (Some(does), _) => add(list, does),
            (None, Some(name)) if name.known().is_some() => {
                add(list, &format!("runs {}", one_line(&name.text)))
            }
            (None, _) if is_read => {}
            (None, _) => add(list, "runs code that can't be read"),
        }
        self.has_doubt |= act.reading.doubt.is_some() && act.reading.does.is_some();
        let is_named = |span| act.argv.first().is_none_or(|name| name.span != span);
        for path in act.paths.iter().filter(|it| it.access.surely_changes() && is_named(it.span)) {
            match path.places.last() {
                _ if self.changed.len() > MAX_NAMED => break,
                Some(place) if Places::has_known_folder(place) => {
                    add(&mut self.changed, &one_line(&places.shorten(place)))
                }
                _ => add(&mut self.changed, "paths known only at run time"),
            }
        }
    }

    /// `grant` is given where a sandbox will enforce it.
    pub fn write(
        &self,
        effects: Effects,
        is_unreadable: bool,
        grant: Option<&Grant>,
        places: &Places,
    ) -> String {
        let mut line = match (&self.others, &self.reads) {
            _ if is_unreadable => "Can't be read, so it may do anything".to_owned(),
            (others, _) if !others.is_empty() => listed(others),
            (_, reads) if !reads.is_empty() => listed(reads),
            _ => "Changes nothing".to_owned(),
        };
        if let Some(first) = line.get_mut(..1) {
            first.make_ascii_uppercase();
        }
        line.push('.');
        if !self.changed.is_empty() {
            line += &format!(" Changes {}.", listed(&self.changed));
        }
        let shares_network = effects.has(Effects::EXECUTE) && effects.has(Effects::NETWORK);
        let unsandboxed = grant.is_some_and(|grant| grant.unsandboxed);
        let notes = [
            (effects.has(Effects::INSTALLS), " Its install scripts run."),
            (
                self.has_doubt && !is_unreadable && !line.contains("can't be read"),
                " It may also run code that can't be read.",
            ),
            (shares_network, " The code that it runs shares the network."),
            (unsandboxed, " It runs outside the sandbox, with all your access."),
        ];
        line.extend(notes.iter().filter(|(holds, _)| *holds).map(|(_, note)| *note));
        if let Some(Grant { write, hosts, paths, sockets, unsandboxed: false, .. }) = grant {
            let network = match hosts.as_slice() {
                [] => "no network".to_owned(),
                hosts => format!("{} reachable", listed(&host_names(hosts))),
            };
            let access = if *write { "writable" } else { "read-only" };
            line += &format!(" Sandbox: workspace {access}, {network}.");
            if !sockets.is_empty() {
                line += &format!(" It can use the host's {}.", plain(&sockets.join(", ")));
            }
            // The person must see each of these whole.
            let paths: Vec<_> = paths.iter().map(|path| plain(&places.shorten(path))).collect();
            if !paths.is_empty() {
                line += &format!(" Approving lets it change {}.", paths.join(", "));
            }
        }
        line + &credentials(grant.map_or(&[], |grant| &grant.credentials))
    }
}

/// Each is named, however many there are.
fn credentials(granted: &[GrantedCredential]) -> String {
    let mut phrases = Vec::new();
    for GrantedCredential { name, host, .. } in granted {
        let phrase = match host {
            Some(host) => format!("{} at {host}", one_line(name)),
            None => format!("{} (handed over whole)", one_line(name)),
        };
        phrases.extend((!phrases.contains(&phrase)).then_some(phrase));
    }
    if phrases.is_empty() { String::new() } else { format!(" Can use {}.", phrases.join(", ")) }
}

fn host_names(hosts: &[String]) -> Vec<String> {
    let mut names = Vec::new();
    for host in hosts {
        add(&mut names, if host == "*" { "any public host" } else { host });
    }
    names
}

fn add(list: &mut Vec<String>, item: &str) {
    if list.len() <= MAX_NAMED && !list.iter().any(|known| known == item) {
        list.push(item.to_owned());
    }
}

fn listed(items: &[String]) -> String {
    match items.split_last() {
        Some((last, [])) => last.clone(),
        Some((_, others)) if others.len() == MAX_NAMED => format!("{} and more", others.join(", ")),
        Some((last, others)) => format!("{} and {last}", others.join(", ")),
        None => String::new(),
    }
}

/// A name from the command, with nothing in it that could hide or reorder text.
fn plain(name: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || c.is_ascii_graphic() || c == ' ';
    name.replace(|c| !is_plain(c), "?")
}

/// [`plain`], and cut short.
fn one_line(name: &str) -> String {
    let mut shown = plain(&name.chars().take(MAX_NAME_CHARS).collect::<String>());
    if name.chars().nth(MAX_NAME_CHARS).is_some() {
        shown.push('…');
    }
    shown
}
