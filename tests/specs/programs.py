"""Asks the installed programs for their help, in a sandbox with no network and an empty home."""

import glob
import os
import platform
import re
import subprocess
from dataclasses import dataclass
from functools import cache, cached_property

from helptext import Flags, Takes, flags_in
from install import CONDA, DEBIAN, FOLDER, NPM, PYPI

DEBIAN_FOLDERS = ["/usr/bin", "/usr/sbin"]
BIN_FOLDERS = [f"{PYPI}/bin", f"{NPM}/bin", f"{CONDA}/bin", *DEBIAN_FOLDERS]
LIBRARIES = f"/usr/lib/{platform.machine()}-linux-gnu"
BUILTIN = "builtin"
NO_SUCH_FLAG = "--zzz"
REFUSAL = re.compile(
    r"unknown|unrecogni[sz]ed|invalid (option|flag|argument)|illegal|unexpected|not defined"
    r"|no such option|not recognized|not understood|does not exist|bad option|unsupported",
    re.IGNORECASE,
)
ENVIRONMENT = {
    "HOME": "/tmp",
    "LANG": "C.UTF-8",
    "NO_COLOR": "1",
    "COLUMNS": "400",
    "MANWIDTH": "2000",
    "PAGER": "cat",
    # The links to these folders are made by scripts of their packages, which didn't run.
    "LD_LIBRARY_PATH": f"{LIBRARIES}/blas:{LIBRARIES}/lapack",
    # No checks for updates.
    "CHECKPOINT_DISABLE": "1",
    "DENO_NO_UPDATE_CHECK": "1",
    "GH_NO_UPDATE_NOTIFIER": "1",
    "GLAB_CHECK_UPDATE": "false",
    "MINIKUBE_WANTUPDATENOTIFICATION": "false",
    "NO_UPDATE_NOTIFIER": "1",
}


@cache
def run(folder: str, *command: str) -> tuple[int, str]:
    """The exit status and the output. Programs of `folder` come first in the search path."""
    sandbox = ["bwrap", "--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"]
    for name in ("usr", "etc"):
        sandbox += ["--ro-bind", f"{DEBIAN}/{name}", f"/{name}"]
    for name in ("bin", "sbin", "lib", "lib64"):
        sandbox += ["--symlink", f"usr/{name}", f"/{name}"]
    sandbox += ["--proc", "/proc", "--remount-ro", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]
    sandbox += ["--dir", "/var/lib"]
    sandbox += ["--ro-bind", str(FOLDER), str(FOLDER), "--chdir", "/tmp", "--clearenv"]
    for name, value in (ENVIRONMENT | {"PATH": ":".join([folder, *BIN_FOLDERS])}).items():
        sandbox += ["--setenv", name, value]
    done = subprocess.run(
        [*sandbox, "/usr/bin/timeout", "--signal=KILL", "20", *command],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        check=False,
    )
    # Without colours, and without the overstriking that makes text bold.
    return done.returncode, re.sub(r"\x1b\[[\d;]*m|.\x08", "", done.stdout.decode(errors="replace"))


def folders_with(name: str) -> list[str]:
    """Each folder that has the program. Two may hold different programs of one name."""
    on_host = {folder: f"{DEBIAN}{folder}" for folder in DEBIAN_FOLDERS}
    found = [it for it in BIN_FOLDERS if os.path.lexists(f"{on_host.get(it, it)}/{name}")]
    is_builtin = name in run("/usr/bin", "bash", "-c", "compgen -b")[1].split()
    return found + [BUILTIN] * is_builtin


@cache
def manual(name: str) -> str:
    pages = sorted(DEBIAN.glob(f"usr/share/man/man[18]/{glob.escape(name)}.[18]*"))
    if not pages:
        return ""
    return run("/usr/bin", "man", "--nh", "--nj", "-l", f"/{pages[0].relative_to(DEBIAN)}")[1]


@dataclass(frozen=True)
class Command:
    """An installed program, or one of its subcommands."""

    folder: str
    words: tuple[str, ...]
    # The arguments that make it print its help, where `SUB` stands for the subcommands.
    help_arguments: str

    def ask(self, *arguments: str) -> tuple[int, str]:
        if self.folder == BUILTIN:
            return run("/usr/bin", "bash", "-c", 'help "$0"', self.words[0])
        return run(self.folder, self.words[0], *arguments)

    @cached_property
    def help(self) -> tuple[int, str]:
        parts = (self.words[1:] if it == "SUB" else [it] for it in self.help_arguments.split())
        return self.ask(*(word for part in parts for word in part))

    def manuals(self) -> list[str]:
        """Its own page, then those of the commands above it. Only Debian's programs have any."""
        names = ["-".join(self.words[:count]) for count in range(len(self.words), 0, -1)]
        return [manual(name) if self.folder in DEBIAN_FOLDERS else "" for name in names]

    @cached_property
    def flags(self) -> Flags:
        own, *above = self.manuals()
        in_help, in_manual = flags_in(self.help[1]), flags_in(own)
        # A manual further up shows that a flag exists, but may mean another subcommand's.
        nearest = own or next(filter(None, above), "")
        names = in_help.keys() | flags_in(nearest).keys()
        return {name: in_help.get(name, set()) | in_manual.get(name, set()) for name in names}

    def answer(self, *flags: str) -> str:
        """What it says to these flags. `--help` follows, to stop it before it does any work."""
        return self.ask(*self.words[1:], *flags, "--help", "--help")[1]

    def complaint(self, *flags: str) -> str | None:
        return next(filter(REFUSAL.search, self.answer(*flags).splitlines()[:3]), None)

    def accepts(self, flag: str) -> bool:
        """Whether its parser knows a flag, which its help may leave out."""
        return self.complaint(NO_SUCH_FLAG) is not None and self.complaint(flag) is None

    def parser_takes(self, flag: str) -> Takes | None:
        """Whether the flag hides an unknown one after it, if the parser shows that."""
        if not self.accepts(flag) or not self.takes_dashed_values:
            return None
        if self.complaint(flag, NO_SUCH_FLAG) == self.complaint(NO_SUCH_FLAG):
            return Takes.NOTHING
        # Otherwise it may also have printed something of its own, and stopped.
        answer = self.answer(flag, NO_SUCH_FLAG)
        return Takes.VALUE if NO_SUCH_FLAG in answer or answer == self.answer() else None

    @cached_property
    def takes_dashed_values(self) -> bool:
        """Some parsers never take a value that starts with a dash, and so show nothing."""
        valued = sorted(name for name, kinds in self.flags.items() if kinds == {Takes.VALUE})
        return all(
            self.complaint(flag, NO_SUCH_FLAG) != self.complaint(NO_SUCH_FLAG)
            for flag in filter(self.accepts, valued[:5])
        )
