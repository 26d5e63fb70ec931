//! What a word does in each role: a path, a host, a command or a program in some language.

use super::reading::{Access, Reading, Run};
use super::spec::{Role, Roles};
use super::{awk, find, sed, sql};
use crate::effects::Effects;
use crate::hosts::HostPattern;
use crate::paths::git;
use crate::text::{self, Arg};

/// Git settings that only change how git prints or records things.
/// Harmless for one command, though not for good.
const PASSING_GIT_SETTINGS: &str = "safe.directory";

#[derive(Default)]
pub struct Binder<'p> {
    pub reading: Reading<'p>,
    pub recursive: bool,
    pub edits: bool,
    /// An argument has supplied the program, so standard input doesn't.
    pub has_program: bool,
    /// Its script is `-` or `/dev/stdin`.
    pub script_is_stdin: bool,
    /// Globs that choose among the files which are read.
    filters: Vec<Arg>,
    /// The pieces of a sed or awk program, which mean something only together.
    pieces: Vec<(Role, Arg)>,
}

impl Binder<'_> {
    pub fn bind_operands(&mut self, roles: &Roles, operands: &[(&Arg, Option<Role>)]) {
        let mut has_tree = false;
        for (at, (arg, own_role)) in operands.iter().enumerate() {
            let role = match own_role.or_else(|| roles.of(at, operands.len())) {
                Some(Role::Read) if self.edits => Role::Write,
                Some(Role::Read) if self.recursive => Role::Tree,
                Some(role) => role,
                None => {
                    self.reading.doubt(arg.span, "is an operand that shellvet doesn't expect here");
                    continue;
                }
            };
            has_tree |= role == Role::Tree;
            let others = |range: std::ops::Range<usize>| {
                operands.get(range).unwrap_or_default().iter().map(|(arg, _)| (*arg).clone())
            };
            let rest = match role {
                Role::Shell if self.reading.derived.admits(operands.len() - at, "") => {
                    others(at + 1..operands.len()).collect()
                }
                Role::Dest | Role::RemoteDest => others(0..at).collect(),
                _ => Vec::new(),
            };
            self.bind(role, arg, &rest);
        }
        let reads_tree = roles
            .all()
            .iter()
            .any(|role| *role == Role::Tree || (*role == Role::Read && self.recursive));
        if let Some(span) = (reads_tree && !has_tree)
            .then(|| {
                self.reading.operands.first().map(|arg| arg.span).or(self
                    .reading
                    .flags
                    .first()
                    .map(|flag| flag.span))
            })
            .flatten()
        {
            self.reading.touch(Access::Tree, Arg::new(text::Value::new("."), span));
        }
    }

    /// `others` are the words that go with `arg`: its arguments, or the sources of a destination.
    pub fn bind(&mut self, role: Role, arg: &Arg, others: &[Arg]) {
        let reading = &mut self.reading;
        let with_others = || [arg].into_iter().chain(others).cloned().collect::<Vec<_>>();
        self.has_program |= role.worst() == Effects::EXECUTE;
        match role {
            Role::Text => {}
            Role::Stat | Role::Read | Role::Tree | Role::Write if arg.text == "-" => {}
            Role::Stat => reading.touch(Access::Stat, arg.clone()),
            Role::Read => reading.touch(Access::Read, arg.clone()),
            Role::Tree => reading.touch(Access::Tree, arg.clone()),
            Role::Write => reading.touch(Access::Write, arg.clone()),
            Role::Delete => reading.touch(Access::Delete, arg.clone()),
            Role::Filter => self.filters.push(arg.clone()),
            Role::Chdir => reading.folders.push(arg.clone()),
            Role::Data => {
                if let Some((_, file)) = arg.text.split_once(['@', '<']) {
                    self.bind(Role::Read, &arg.derive(file.split(';').next().unwrap_or(file)), &[]);
                }
            }
            Role::Url if arg.text.to_ascii_lowercase().starts_with("file:") => {
                reading.touch(
                    Access::Read,
                    arg.derive(arg.text.get(5..).unwrap_or_default().replace("//localhost/", "/")),
                );
            }
            Role::Url => reading.connect(
                host_of(arg)
                    .filter(|_| arg.text.contains(['.', ':']) || arg.text.starts_with("localhost")),
                arg.span,
            ),
            Role::Host => reading.connect(host_of(arg), arg.span),
            Role::Remote | Role::RemoteDest if is_remote(&arg.text) => {
                reading.connect(host_of(arg), arg.span)
            }
            Role::Remote | Role::RemoteDest | Role::Dest => {
                if role != Role::Dest
                    && arg.text.split('/').next().is_some_and(text::has_untrusted_hole)
                    && !arg.is_many()
                {
                    reading.connect(None, arg.span);
                }
                reading.touch(
                    if role == Role::Remote { Access::Tree } else { Access::Write },
                    arg.clone(),
                );
                // `a.bak` is taken for a file.
                let is_file = others.len() == 1
                    && arg
                        .text
                        .rsplit('/')
                        .next()
                        .is_some_and(|name| name.trim_start_matches('.').contains('.'));
                let is_folder = !is_file && reading.derived.admits(others.len(), &arg.text);
                for source in others.iter().filter(|_| is_folder) {
                    let name = source
                        .text
                        .trim_end_matches('/')
                        .rsplit(['/', ':'])
                        .next()
                        .unwrap_or_default();
                    reading.touch(
                        Access::MaybeWrite,
                        arg.derive(format!("{}/{}", arg.text, name.replace("..", "."))),
                    );
                }
            }
            Role::Command | Role::EnvCommand => {
                reading.runs.push(Run::Command {
                    argv: with_others(),
                    assigns: role == Role::EnvCommand,
                    folder: None,
                });
            }
            Role::Shell => reading.runs.push(Run::Shell(arg.clone(), others.to_vec())),
            Role::ShellWords => reading.runs.push(Run::Shell(
                Arg::joined(&with_others(), " ").unwrap_or(arg.clone()),
                Vec::new(),
            )),
            Role::Script
                if matches!(&*arg.text, "-" | "/dev/stdin" | "/dev/fd/0" | "/proc/self/fd/0") =>
            {
                self.script_is_stdin = true
            }
            Role::Script => reading.touch(Access::Run, arg.clone()),
            Role::Code => {
                reading.effects |= Effects::EXECUTE;
                reading.runs.push(Run::Code(arg.clone(), others.to_vec()));
            }
            Role::Sed | Role::Awk => self.pieces.push((role, arg.clone())),
            Role::Sql => sql::read(arg, reading),
            Role::GitSetting => git_setting(arg, reading),
        }
    }

    /// Judges the words that mean something only together with the others.
    pub fn finish(&mut self) {
        if self
            .reading
            .paths
            .iter()
            .any(|(access, _)| matches!(access, Access::Read | Access::Tree))
        {
            for filter in self.filters.drain(..) {
                let name = find::as_holes(filter.text.rsplit('/').next().unwrap_or_default());
                self.reading
                    .touch(Access::Read, filter.derive(format!("./{}/{name}", text::BELOW)));
            }
        }
        let Some((language, _)) = self.pieces.first() else { return };
        let read = if *language == Role::Sed { sed::read } else { awk::read };
        let pieces: Vec<Arg> = self.pieces.drain(..).map(|(_, piece)| piece).collect();
        let Some(program) = Arg::joined(&pieces, "\n") else { return };
        if text::has_untrusted_hole(&program.text) {
            self.reading.doubt(program.span, "is a program that is known only at run time");
        } else if read(&program, &mut self.reading).is_none() {
            self.reading.doubt(program.span, "is a program that shellvet can't read");
        } else if program.known().is_none() {
            // The host's variables may be unset. If that leaves no valid program, nothing runs.
            read(&program.derive(program.text.replace(text::is_hole, "")), &mut self.reading);
        }
    }
}

fn is_remote(text: &str) -> bool {
    text.split('/').next().is_some_and(|first| first.contains(':'))
}

/// The host of a URL, of `user@host:path` or of `host:port`. The proxy enforces what this finds, so
/// a wrong guess reaches nothing.
fn host_of(arg: &Arg) -> Option<HostPattern> {
    let after_scheme = arg
        .text
        .split_once("://")
        .filter(|(scheme, _)| !scheme.contains('/'))
        .map_or(&*arg.text, |(_, rest)| rest);
    let authority = after_scheme.split(['/', '?', '#']).next()?.rsplit('@').next()?;
    if arg.count == text::Count::Split || authority.contains('*') {
        return None;
    }
    authority.parse().ok().or_else(|| authority.split_once(':')?.0.parse().ok())
}

fn git_setting(arg: &Arg, reading: &mut Reading) {
    let (key, value) = arg.text.split_once('=').unwrap_or((&arg.text, "true"));
    let key = key.to_ascii_lowercase();
    let runs_program = !git::is_harmless_setting(&key, text::known(value))
        && !text::listed(PASSING_GIT_SETTINGS, &key);
    if runs_program || !text::is_known(&key) || key.starts_with("alias.") {
        reading.doubt(arg.span, "is a git setting that may run a program");
    }
    let script = match value.strip_prefix('!') {
        Some(script) => script.to_owned(),
        None if key.starts_with("alias.") => format!("git {value}"),
        None if runs_program && key.starts_with("core.") && !key.ends_with("path") => {
            value.to_owned()
        }
        None => return,
    };
    reading.runs.push(Run::Shell(arg.derive(script), Vec::new()));
}
