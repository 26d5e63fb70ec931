//! What a word does in each role: a path, a host, a command or a program in some language.

use super::reading::{Access, Reading, Run};
use super::spec::{Role, Roles};
use super::{awk, find, git, sed, sql};
use crate::budget::Budget;
use crate::effects::Effects;
use crate::hosts::HostPattern;
use crate::text::{self, Arg};

const STANDARD_INPUT: &str = "- /dev/stdin /dev/fd/0 /proc/self/fd/0";

/// Gives each word its role.
pub struct Binder<'p, 'b> {
    budget: &'b Budget,
    pub reading: Reading<'p>,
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

impl<'b> Binder<'_, 'b> {
    pub fn new(budget: &'b Budget) -> Self {
        let (reading, edits, has_program, script_is_stdin, filters, pieces) = Default::default();
        Self { budget, reading, edits, has_program, script_is_stdin, filters, pieces }
    }

    pub fn bind_operands(&mut self, roles: &Roles, operands: &[(&Arg, Option<Role>)]) {
        let mut has_tree = false;
        for (at, (arg, own_role)) in operands.iter().enumerate() {
            let role = match own_role.or_else(|| roles.of(at, operands.len())) {
                Some(Role::Read) if self.edits => Role::Write,
                Some(Role::Read) if self.reading.is_recursive => Role::Tree,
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
                Role::Shell if self.budget.spend(operands.len() - at, 0) => {
                    others(at + 1..operands.len()).collect()
                }
                Role::Dest | Role::RemoteDest => others(0..at).collect(),
                _ => Vec::new(),
            };
            self.bind(role, arg, &rest);
        }
        let is_tree =
            |role: &Role| *role == Role::Tree || (*role == Role::Read && self.reading.is_recursive);
        let operand = self.reading.operands.first().map(|arg| arg.span);
        let first = operand.or(self.reading.flags.first().map(|flag| flag.span));
        if let Some(span) = first.filter(|_| !has_tree && roles.all().iter().any(is_tree)) {
            self.reading.touch(Access::Tree, Arg::plain(".", span));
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
                let path = arg.text.get(5..).unwrap_or_default().replace("//localhost/", "/");
                reading.touch(Access::Read, arg.derive(path));
            }
            Role::Url => {
                let is_host = arg.text.contains(['.', ':']) || arg.text.starts_with("localhost");
                reading.connect(host_of(arg).filter(|_| is_host), arg.span)
            }
            Role::Host => reading.connect(host_of(arg), arg.span),
            Role::Remote | Role::RemoteDest if is_remote(&arg.text) => {
                reading.connect(host_of(arg), arg.span)
            }
            Role::Remote | Role::RemoteDest | Role::Dest => {
                let may_be_host = arg.text.split('/').next().is_some_and(text::has_untrusted_hole);
                if role != Role::Dest && may_be_host && !arg.is_many() {
                    reading.connect(None, arg.span);
                }
                let access = if role == Role::Remote { Access::Tree } else { Access::Write };
                reading.touch(access, arg.clone());
                // `a.bak` is taken for a file.
                let has_ending = text::base_name(&arg.text).trim_start_matches('.').contains('.');
                let is_file = others.len() == 1 && has_ending;
                if !is_file && self.budget.spend_on_copies(others.len() * 2, &arg.text) {
                    for source in others {
                        let name = source.text.trim_end_matches('/').rsplit(['/', ':']).next();
                        let name = name.unwrap_or_default().replace("..", ".");
                        reading
                            .touch(Access::MaybeWrite, arg.derive(format!("{}/{name}", arg.text)));
                    }
                }
            }
            Role::Command | Role::EnvCommand => {
                let assigns = role == Role::EnvCommand;
                reading.runs.push(Run::Command { argv: with_others(), assigns, folder: None });
            }
            Role::Shell => reading.runs.push(Run::Shell(arg.clone(), others.to_vec())),
            Role::ShellWords => {
                let script = Arg::joined(&with_others(), " ");
                reading.runs.extend(script.map(|script| Run::Shell(script, Vec::new())));
            }
            Role::Script if text::listed(STANDARD_INPUT, &arg.text) => self.script_is_stdin = true,
            Role::Script => reading.touch(Access::Run, arg.clone()),
            Role::Code => {
                reading.effects |= Effects::EXECUTE;
                reading.runs.push(Run::Code(arg.clone(), others.to_vec()));
            }
            Role::Sed | Role::Awk => self.pieces.push((role, arg.clone())),
            Role::Sql => sql::read(arg, reading, self.budget),
            Role::GitSetting => git::passing_setting(arg, reading),
        }
    }

    /// Judges the words that mean something only together with the others.
    pub fn finish(&mut self) {
        let reads_files = self.reading.reads_files();
        for filter in self.filters.drain(..).filter(|_| reads_files) {
            let name = find::as_holes(text::base_name(&filter.text));
            self.reading.touch(Access::Read, filter.derive(format!("./{}/{name}", text::BELOW)));
        }
        let Some((language, _)) = self.pieces.first() else { return };
        let (read, work_per_byte): (fn(&Arg, &mut Reading) -> _, _) =
            if *language == Role::Sed { (sed::read, 32) } else { (awk::read, 320) };
        let pieces: Vec<Arg> = self.pieces.drain(..).map(|(_, piece)| piece).collect();
        let Some(program) = Arg::joined(&pieces, "\n") else { return };
        let is_paid = self.budget.spend(0, program.text.len().saturating_mul(work_per_byte));
        if text::has_untrusted_hole(&program.text) || !is_paid {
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
    let url = arg.text.split_once("://").filter(|(scheme, _)| !scheme.contains('/'));
    let after_scheme = url.map_or(&*arg.text, |(_, rest)| rest);
    let authority = after_scheme.split(['/', '?', '#']).next()?.rsplit('@').next()?;
    if arg.count == text::Count::Split || authority.contains('*') {
        return None;
    }
    authority.parse().ok().or_else(|| authority.split_once(':')?.0.parse().ok())
}
