"""Compares the `read` forms of the specs with the real programs. Usage: check.py [PROGRAM...]"""

import re
import sys
import tomllib
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from helptext import Takes
from install import PACKAGES, install
from programs import Command, folders_with

Table = dict[str, Any]

HERE = Path(__file__).resolve().parent
SPECS: dict[str, Table] = {
    name: spec
    for file in sorted(HERE.parents[1].glob("crates/policy/specs/*.toml"))
    for name, spec in tomllib.loads(file.read_text())["programs"].items()
}

# What the real flag may take, for each ending of a flag in a spec.
AGREES = {
    "": {Takes.NOTHING, Takes.ATTACHED, Takes.PERHAPS},
    "=?": {Takes.NOTHING, Takes.ATTACHED, Takes.PERHAPS},
    "=": {Takes.VALUE},
    "==": {Takes.VALUE},
}


@dataclass
class Findings:
    """What the real programs showed. A key is a table of a spec and a word: `git.log --stat`."""

    confirmed: set[str] = field(default_factory=set)
    missing: set[str] = field(default_factory=set)
    different: dict[str, str] = field(default_factory=dict)
    covered: set[str] = field(default_factory=set)

    def lacks(self, key: str) -> bool:
        """One table can serve several programs, and a word need only be in one of them."""
        return key in self.missing and key not in self.confirmed


@dataclass
class Form:
    """A program or a subcommand in a spec, and the real commands that it describes."""

    place: str
    spec: Table
    commands: list[Command]
    inherited: dict[str, Table]
    style: str

    @property
    def tables(self) -> dict[str, Table]:
        return {self.place: self.spec} | shared_tables(self.spec) | self.inherited

    def subcommands(self, name: str) -> Iterator[tuple[Command, Command]]:
        """Each spelling of a subcommand, with its parent. One with globs stands for any word."""
        sub = self.spec["sub"][name]
        parents = {(it.folder, it.words[0]): it for it in reversed(self.commands)}.values()
        for word in names_of(name, sub) if "*" not in sub.get("aliases", "") else []:
            for parent in parents:
                yield parent, Command(parent.folder, (*parent.words, word), parent.help_arguments)

    def below(self, name: str, commands: list[Command]) -> "Form":
        sub = self.spec["sub"][name]
        inherited = self.tables if self.spec.get("global") else self.inherited
        return Form(f"{self.place}.{name}", sub, commands, inherited, sub.get("style", self.style))


def shared_tables(table: Table) -> dict[str, Table]:
    tables: dict[str, Table] = {}
    for name in table.get("use", "").split():
        tables |= {name: SPECS[name]} | shared_tables(SPECS[name])
    return tables


def passes_words_on(spec: Table) -> bool:
    """Whether `--help` might be taken for something to run."""
    return bool(re.search("command|script|code|shell", spec.get("args", "")))


def has_read_form(spec: Table) -> bool:
    effects = [spec["effect"], spec.get("bare")]
    effects += [option.get("instead") for option in spec.get("options", [])]
    return "read" in effects or any(map(has_read_form, spec.get("sub", {}).values()))


def names_of(name: str, spec: Table) -> list[str]:
    return [it for it in [name, *spec.get("aliases", "").split()] if "*" not in it]


def flags_of(table: Table) -> Iterator[tuple[str, str]]:
    """The name and ending of each flag, except those that always add an effect."""
    options = [table, *table.get("options", [])]
    adding = [it for it in options if "adds" in it and not it.keys() & {"if", "unless", "with"}]
    skipped = {"--", "-NUM", *(form for it in adding for form in it.get("flags", "").split())}
    for form in (form for it in options for form in it.get("flags", "").split()):
        parts = re.fullmatch(r"(-[^=*]+)(=\?|={0,2})", form)
        if parts and form not in skipped:
            yield parts[1], parts[2]


def shown_in_help(command: Command, flag: str, style: str) -> set[Takes] | None:
    bare = flag.lstrip("-")
    spellings = [flag, f"-{bare}", f"--{bare}"] if style == "words" else [flag]
    shown = [command.flags[it] for it in spellings if it in command.flags]
    return {kind for kinds in shown for kind in kinds} if shown else None


def real_value(command: Command, flag: str, ending: str, shown: set[Takes]) -> str | None:
    """What the flag takes, if the spec says otherwise. The parser settles what the help doesn't."""
    if shown & AGREES[ending]:
        return None
    parsed = None if Takes.PERHAPS in shown else command.parser_takes(flag)
    kinds = {parsed} if parsed else shown
    return None if kinds & AGREES[ending] else " or ".join(sorted(it.value for it in kinds))


def compare_flags(form: Form, findings: Findings) -> None:
    described_by: dict[str, str] = {}
    for owner, table in form.tables.items():
        for flag, ending in flags_of(table):
            if described_by.setdefault(flag, owner) != owner:
                continue
            key = f"{owner} {flag}"
            for command in form.commands:
                shown = shown_in_help(command, flag, form.style)
                if shown is None and not command.accepts(flag):
                    findings.missing.add(key)
                    continue
                findings.confirmed.add(key)
                if real := real_value(command, flag, ending, shown or set()):
                    findings.different[key] = f"it takes {real} in `{' '.join(command.words)}`"


def has_subcommand(parent: Command, command: Command) -> bool:
    word = re.compile(rf"(?<![\w-]){re.escape(command.words[-1])}(?![\w-])")
    status, text = command.help
    has_own_help = bool(command.manuals()[0]) or (status == 0 and text != parent.help[1])
    return has_own_help or any(map(word.search, (parent.help[1], *parent.manuals())))


def compare(form: Form, findings: Findings) -> None:
    compare_flags(form, findings)
    subs = form.spec.get("sub", {}).items()
    for name in (name for name, sub in subs if has_read_form(sub)):
        found = []
        for parent, command in form.subcommands(name):
            exists = has_subcommand(parent, command)
            key = f"{form.place} {command.words[-1]}"
            (findings.confirmed if exists else findings.missing).add(key)
            found += [command] * exists
        compare(form.below(name, found), findings)
    # A flag in a table may be there for a subcommand that is no read.
    for name in (name for name, sub in subs if not has_read_form(sub) and not passes_words_on(sub)):
        other = form.below(name, [command for _, command in form.subcommands(name)])
        for owner, table in (form.tables | other.tables).items():
            for flag, _ in flags_of(table):
                key = f"{owner} {flag}"
                helps = (shown_in_help(it, flag, other.style) for it in other.commands)
                if findings.lacks(key) and any(shown is not None for shown in helps):
                    findings.confirmed.add(key)


def compare_program(name: str, findings: Findings) -> None:
    commands = [
        Command(folder, (alias,), PACKAGES["help"].get(alias, "SUB --help"))
        for alias in names_of(name, SPECS[name])
        for folder in folders_with(alias)
    ]
    # These are the statuses of a program that couldn't start, or was stopped.
    working = [it for it in commands if it.manuals()[0] or it.help[0] not in (126, 127, 137)]
    if working:
        findings.covered.add(name)
        compare(Form(name, SPECS[name], working, {}, SPECS[name].get("style", "gnu")), findings)
    elif commands:
        findings.different[f"{name} --help"] = f"it fails: {commands[0].help[1].strip()[:200]}"


def unexplained(kind: str, disagreements: dict[str, str], is_whole_run: bool) -> dict[str, str]:
    groups = tomllib.loads((HERE / "exceptions.toml").read_text())[kind]
    explained = {
        f"{place} {word}"
        for group in groups
        for place, words in group["words"].items()
        for word in words.split()
    }
    stale = explained - disagreements.keys() if is_whole_run else set()
    problems = {key: problem for key, problem in disagreements.items() if key not in explained}
    return problems | dict.fromkeys(stale, f"its exception under `{kind}` is no longer needed")


def main(chosen: list[str]) -> int:
    readers = [name for name, spec in SPECS.items() if name[0] != "_" and has_read_form(spec)]
    if unknown := set(chosen) - set(readers):
        sys.exit(f"no spec with a read form is called {', '.join(sorted(unknown))}")
    install()
    findings = Findings()
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda name: compare_program(name, findings), chosen or readers))

    lacking = dict.fromkeys(filter(findings.lacks, findings.missing), "the program lacks it")
    problems = unexplained("lacking", lacking, not chosen)
    problems |= unexplained("different", findings.different, not chosen)
    words = defaultdict(list)
    for key, problem in sorted(problems.items()):
        place, word = key.split()
        words[place, problem].append(word)
    for (place, problem), together in words.items():
        print(f"{place} {' '.join(together)}: {problem}")

    absent = sorted(set(chosen or readers) - findings.covered)
    print(f"\nNot installed: {' '.join(absent) or 'none'}")
    print(
        f"{len(findings.covered)} of {len(chosen or readers)} programs with a read form,",
        f"{len(findings.confirmed | findings.missing)} flags and subcommands,",
        f"{len(lacking)} lacking, {len(findings.different)} different, {len(problems)} unexplained",
    )
    return 1 if problems or not findings.covered else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
