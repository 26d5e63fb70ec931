//! Whether a command does nothing to its own shell, so that the shell's state need not be saved.

use crate::budget::{Budget, Limits};
use crate::shell::syntax::{
    AssignedValue, Expansion, Node, Operator, Part, Redirect, Simple, Target, Word,
};
use crate::shell::{Origin, read_script};
use crate::surroundings::ShellState;

/// All of bash's builtins but `echo`, `false`, `kill`, `pwd`, `true` and `type`, and the keyword `time`.
const CHANGING_BUILTINS: &str = ". : [ alias bg bind break builtin caller cd command compgen \
    complete compopt continue declare dirs disown enable eval exec exit export fc fg getopts hash \
    help history jobs let local logout mapfile popd printf pushd read readarray readonly return \
    set shift shopt source suspend test time times trap typeset ulimit umask unalias unset wait";

impl ShellState {
    /// Whether it is certain that `command` leaves this state, and the folder, as they are.
    pub fn is_unchanged_by(&self, command: &str) -> bool {
        let budget = Budget::new(Limits::default());
        let (script, _) = read_script(command, Origin::At(0), &budget);
        budget.problem.get().is_none()
            && !budget.is_spent()
            && !self.variables.contains_key("BASH_ALIASES")
            && self.survives(&script)
    }

    fn survives(&self, node: &Node) -> bool {
        match node {
            Node::Simple(simple) => self.is_program(simple),
            Node::Lines(all) | Node::Sequence(all) | Node::Pipeline(all) => {
                all.iter().all(|node| self.survives(node))
            }
            Node::Chain(links) => links.iter().all(|(_, node)| self.survives(node)),
            Node::Not(node) => self.survives(node),
            Node::Redirected(node, redirects) => self.survives(node) && only_open(redirects),
            Node::Subshell(_) | Node::Background(_) => true,
            _ => false,
        }
    }

    fn is_program(&self, Simple { assignments, words, redirects, .. }: &Simple) -> bool {
        let is_programs = |name: &str| {
            name.chars().all(|c| c.is_alphanumeric() || "_-./+".contains(c))
                && !self.functions.contains_key(name)
                && CHANGING_BUILTINS.split(' ').all(|builtin| builtin != name)
        };
        words.first().and_then(Word::bare).is_some_and(is_programs)
            && words.iter().all(only_reads)
            && only_open(redirects)
            && assignments.iter().all(|it| {
                it.subscript.is_none()
                    && !it.append
                    && matches!(&it.value, AssignedValue::Scalar(value) if only_reads(value))
            })
    }
}

fn only_open(redirects: &[Redirect]) -> bool {
    redirects.iter().all(|redirect| match &redirect.target {
        Target::Read(word)
        | Target::Write(word)
        | Target::CopyInput(word)
        | Target::CopyOutput(word)
        | Target::HereString(word) => only_reads(word),
        Target::Heredoc(body) => body.get().is_some_and(only_reads),
    })
}

fn only_reads(word: &Word) -> bool {
    word.parts.iter().all(|part| {
        let Part::Expansion { expansion, .. } = part else { return true };
        match &**expansion {
            Expansion::Parameter(it) => {
                it.subscript.is_none()
                    && matches!(it.operator, Operator::Unbraced | Operator::Plain)
            }
            Expansion::Command(_) | Expansion::ProcessInput(_) | Expansion::ProcessOutput(_) => {
                true
            }
            Expansion::Arithmetic(_) | Expansion::Unknown => false,
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_plain_programs_leave_a_shell_alone() {
        let functions = [("f".to_owned(), "() { :; }".to_owned())].into();
        let state = ShellState { functions, ..ShellState::default() };
        let alone = [
            "npm test",
            "A=$B make 2>&1 | tail -n \"${n}\"",
            "(cd a && ls) || ! git log $(x=1)",
            "cat <<E\n$a\nE",
            "sleep 1 &",
            "{ ./a; echo $?; } > out",
        ];
        for command in alone {
            assert!(state.is_unchanged_by(command), "{command}");
        }
        let changing = "cd a|ls; cd a|ls && x=1|f|$x|c\\d a|{cd,a}|c? a|time cd a|ls ${x:=1}|ls $((x=1))|\
            ls ${a[x=1]}|ls >${x:=a}|A=${x:=1} ls|ls {x}>a|cat <<E\n${x:=1}\nE|. ./a|g() { ls; }|\
            for x in a; do ls; done|{ ls; } <${x:=a}|printf -v x a|ls ${ x=1; }|if";
        for command in changing.split('|') {
            assert!(!state.is_unchanged_by(command), "{command}");
        }
    }

    #[test]
    fn every_builtin_of_this_bash_is_known() -> std::io::Result<()> {
        let listed = std::process::Command::new("bash").args(["-c", "compgen -b"]).output()?;
        let names = String::from_utf8_lossy(&listed.stdout);
        let harmless: Vec<_> =
            names.lines().filter(|name| ShellState::default().is_unchanged_by(name)).collect();
        assert_eq!(harmless, ["echo", "false", "kill", "pwd", "true", "type"]);
        Ok(())
    }
}
