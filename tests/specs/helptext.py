"""Finds the flags in a help text or a manual, and what follows each."""

import re
from collections import defaultdict
from enum import Enum
from functools import cache


class Takes(Enum):
    NOTHING = "no value"
    ATTACHED = "a value only if it is attached"
    PERHAPS = "the next word, unless that is a flag"
    VALUE = "a value"


# A flag whose set is empty is mentioned, but what it takes isn't shown.
Flags = dict[str, set[Takes]]

NAME = r"--?(?:\[no-?\])?(?:[\w#@?](?:[\w:+-]*\w)?|\.)"
MENTION = re.compile(rf"(?<![\w-]){NAME}")
CLUSTER = re.compile(r"(?:\[ ?|\s)-([A-Za-z0-9@]{2,})(?= ?\]|\s)")
# `[-o file]` and `[-v]` in a usage line.
BRACKETED = re.compile(rf"\[({NAME})( <?[\w-]+>?)?\]")
NEXT_FLAG = re.compile(r"(?:, *| +\| +|\|| or | / |/| +)(?=--?[\w#@?.\[])")
DESCRIPTION = re.compile(r"(?<!,)(?:\s{2,}(?!\s|--?\w)|\t| : | - |: )")
PLACEHOLDER = r"(?:<[^>]*>|\{[^}]*\}|\([^)]*\)|\[.*\]|[^\s<{(\[])+"
ENTRY = re.compile(rf"({NAME})(?:\.\.\.)?(.*)")


def takes(after: str) -> Takes | None:
    """What a flag takes, going by the text after its name. Prose gives `None`."""
    if after in ("", " ..."):
        return Takes.NOTHING
    # Go programs show a switch with its default: `--minify=false`.
    if after in ("=true", "=false") or re.fullmatch(r"\[\S*| \w*\[=.*\]", after):
        return Takes.ATTACHED
    if re.fullmatch(r" \[[^\]|]*\]+(\.\.\.)?", after):
        return Takes.PERHAPS
    if re.match(r"[=<]|(\[\S*)? <| [A-Z_]{2,}\b", after) or re.fullmatch(f" {PLACEHOLDER}", after):
        return Takes.VALUE
    return None


def spellings(name: str) -> list[str]:
    """`--[no-]color` is two flags."""
    return [re.sub(r"\[no-?\]", "", name), re.sub(r"[\[\]]", "", name)]


def entry_flags(line: str) -> list[tuple[str, Takes]]:
    """The flags of a line such as `-o, --output=FILE  where to write`."""
    line = re.sub(r" +(?=<\w+> )| +(?=[A-Z]+  )", " ", line.strip(), count=1)
    head = DESCRIPTION.split(line, maxsplit=1)[0].rstrip(",:")
    entries = (ENTRY.fullmatch(part.strip()) for part in NEXT_FLAG.split(head))
    found = [(entry[1], takes(entry[2])) for entry in entries if entry]
    known = [(name, kind) for name, kind in found if kind]
    if len(known) < len(found):
        return []
    # The value is often shown only once, on the last spelling.
    shared = next((kind for _, kind in reversed(known) if kind != Takes.NOTHING), Takes.NOTHING)
    flags = [(name, shared if kind == Takes.NOTHING else kind) for name, kind in known]
    # `--check, --check=quiet` shows that the value can be left out.
    is_optional = shared == Takes.ATTACHED or len(dict(known)) < len(known)
    return flags + known if is_optional else flags


@cache
def flags_in(text: str) -> Flags:
    flags: Flags = defaultdict(set)
    letters = "".join(CLUSTER.findall(text))
    for name in MENTION.findall(text) + [f"-{letter}" for letter in letters]:
        for spelling in spellings(name):
            flags.setdefault(spelling, set())
    for line in text.splitlines():
        if line.lstrip().startswith("-"):
            for name, kind in entry_flags(line):
                for spelling in spellings(name):
                    flags[spelling].add(kind)
    listed = {name for name, kinds in flags.items() if kinds}
    for name, value in BRACKETED.findall(text):
        if name not in listed:
            flags[name].add(Takes.VALUE if value else Takes.NOTHING)
    for letter in "".join(re.findall(r"\[-([A-Za-z]{4,})\]", text)):
        flags[f"-{letter}"].add(Takes.NOTHING)
    return dict(flags)
