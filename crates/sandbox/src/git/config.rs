//! Reads git's settings files. Anything that git might read differently is an error.

use std::iter::Peekable;
use std::path::Path;
use std::str::Chars;

use shellvet_policy::paths::git::is_harmless_setting;
use shellvet_policy::paths::{below, normalize};

pub const MAX_BYTES: u64 = 4 << 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Setting {
    /// `section.name` or `section.subsection.name`; only the subsection keeps its case.
    pub key: String,
    pub value: String,
}

/// The settings of the file at `path` that aren't known to be harmless, in order. `None` if `text`
/// can't be read.
pub fn doubtful(path: &Path, text: &[u8]) -> Option<Vec<Setting>> {
    let mut settings = parse(text)?;
    settings.retain(|Setting { key, value }| match &**key {
        "core.worktree" => !is_submodules_folder(path, value),
        _ => !is_harmless_setting(key, Some(value)),
    });
    Some(settings)
}

/// Whether `value`, in the settings at `path`, names a folder in the work tree of the repository
/// that holds them. Git sets that for a submodule.
fn is_submodules_folder(path: &Path, value: &str) -> bool {
    let Some((top, inner)) = path.to_str().and_then(|path| path.rsplit_once("/.git/")) else {
        return false;
    };
    let folder = path.parent().and_then(Path::to_str).unwrap_or_default();
    let end = normalize(folder, value);
    let rest = below(top, &end).filter(|rest| rest.split('/').all(|it| !matches!(it, "" | ".git")));
    inner.contains("modules/") && rest.is_some() && !climbs_late(value)
}

/// Whether a `..` follows a name, which could be a symlink now or later.
pub fn climbs_late(path: &str) -> bool {
    path.split('/').skip_while(|part| *part == "..").any(|part| part == "..")
}

pub fn parse(text: &[u8]) -> Option<Vec<Setting>> {
    if text.contains(&0) {
        return None;
    }
    let text = String::from_utf8_lossy(text).replace("\r\n", "\n");
    let mut rest = text.strip_prefix('\u{feff}').unwrap_or(&text).chars().peekable();
    let (mut section, mut settings) = (None, Vec::new());
    while let Some(&next) = rest.peek() {
        match next {
            ' ' | '\t' | '\r' | '\n' => drop(rest.next()),
            '#' | ';' => skip_line(&mut rest),
            '[' => section = Some(header(&mut rest)?),
            _ if next.is_ascii_alphabetic() => {
                let key = format!("{}.{}", section.as_ref()?, word(&mut rest, "-"));
                skip_blanks(&mut rest);
                let value = match rest.next() {
                    None | Some('\n') => "true".to_owned(),
                    Some('=') => value(&mut rest)?,
                    Some(_) => return None,
                };
                settings.push(Setting { key, value });
            }
            _ => return None,
        }
    }
    Some(settings)
}

type Rest<'a> = Peekable<Chars<'a>>;

fn skip_line(rest: &mut Rest) {
    rest.find(|&c| c == '\n');
}

fn skip_blanks(rest: &mut Rest) {
    while rest.next_if(|c| matches!(c, ' ' | '\t')).is_some() {}
}

fn word(rest: &mut Rest, punctuation: &str) -> String {
    std::iter::from_fn(|| rest.next_if(|&c| c.is_ascii_alphanumeric() || punctuation.contains(c)))
        .map(|c| c.to_ascii_lowercase())
        .collect()
}

fn header(rest: &mut Rest) -> Option<String> {
    rest.next();
    let mut section = word(rest, "-.");
    skip_blanks(rest);
    if rest.next_if_eq(&'"').is_some() {
        section.push('.');
        loop {
            match rest.next().filter(|&c| c != '\n')? {
                '"' => break,
                '\\' => section.push(rest.next().filter(|&c| c != '\n')?),
                c => section.push(c),
            }
        }
    }
    (rest.next()? == ']').then_some(section)
}

fn value(rest: &mut Rest) -> Option<String> {
    let (mut value, mut blanks, mut quoted) = (String::new(), String::new(), false);
    while let Some(c) = rest.next().filter(|&c| c != '\n') {
        match c {
            ' ' | '\t' | '\r' if !quoted => blanks.extend((!value.is_empty()).then_some(c)),
            '#' | ';' if !quoted => {
                skip_line(rest);
                break;
            }
            _ => {
                value.extend(blanks.drain(..));
                match c {
                    '"' => quoted = !quoted,
                    '\\' => match rest.next()? {
                        '\n' => {}
                        'n' => value.push('\n'),
                        't' => value.push('\t'),
                        'b' => value.push('\u{8}'),
                        escaped @ ('\\' | '"') => value.push(escaped),
                        _ => return None,
                    },
                    _ => value.push(c),
                }
            }
        }
    }
    (!quoted).then_some(value)
}

/// Writes `settings` so that [`parse`] and git read them back.
pub fn render<'a>(settings: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let quote = |text: &str| text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
    let line = |(key, value): (&str, &str)| {
        let (section, name) = key.rsplit_once('.')?;
        let header = match section.split_once('.') {
            Some((section, subsection)) => format!("{section} \"{}\"", quote(subsection)),
            None => section.to_owned(),
        };
        Some(format!("[{header}]\n\t{name} = \"{}\"\n", quote(value)))
    };
    settings.into_iter().filter_map(line).collect()
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    /// A text that we read must be one that git reads the same way, or refuses.
    #[test]
    fn agrees_with_git() {
        let pieces = [
            "[core]",
            "[Alias]",
            "[a \"B.c\"]",
            "[a.B]",
            "[a \"\\\"\"]",
            "\n",
            "\n",
            "\n",
            "\r\n",
            " ",
            "pager",
            "x = ",
            "k=v",
            "\"",
            "\"q #\"",
            "#",
            ";",
            "\\\n",
            "\\n",
            "\\\\",
            "é",
            "!",
        ];
        let (mut seed, mut compared) = (7_u64, 0);
        for _ in 0..400 {
            let mut text = "[s]\nk = ".to_owned();
            for _ in 0..8 {
                seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
                text += pieces[(seed >> 33) as usize % pieces.len()];
            }
            let Some(ours) = parse(text.as_bytes()) else { continue };
            let again = render(ours.iter().map(|s| (&*s.key, &*s.value)));
            assert_eq!(parse(again.as_bytes()).as_ref(), Some(&ours), "{text:?}");
            let git = Command::new("git")
                .args(["config", "--file", "-", "--list", "-z"])
                .current_dir("/")
                .stdin(crate::memory::in_memory(text.as_bytes()).unwrap())
                .output()
                .unwrap();
            if git.status.success() {
                let theirs: Vec<_> = str::from_utf8(&git.stdout)
                    .unwrap()
                    .split_terminator('\0')
                    .map(|entry| entry.split_once('\n').unwrap_or((entry, "true")))
                    .map(|(key, value)| Setting { key: key.into(), value: value.into() })
                    .collect();
                assert_eq!(ours, theirs, "{text:?}");
                compared += 1;
            }
        }
        assert!(compared > 100, "only {compared} texts were valid");
    }
}
