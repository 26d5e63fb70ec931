"""Python's arguments as the protocol's values, and back."""

from collections.abc import Mapping
from itertools import accumulate
from os import PathLike, fspath
from typing import Any

from ._errors import ShellvetError
from ._record import Json
from .types import CALL_FIELDS, Call, Decision

#: A bash command, or a whole call with the protocol's keys, as a model writes it.
CallLike = str | Mapping[str, Any] | Call
PathArgument = str | PathLike[str]


def renamed(keywords: Mapping[str, Any], names: Mapping[str, str]) -> Json:
    """A misspelt keyword must not be ignored: it may be the one that restricts."""
    try:
        return {names[keyword]: value for keyword, value in keywords.items()}
    except KeyError as error:
        raise TypeError(f"unexpected keyword argument {error}") from None


def call_of(call: CallLike, fields: Mapping[str, Any]) -> Json:
    if isinstance(call, str):
        json = {"command": call}
    elif isinstance(call, Call):
        json = call.to_dict()
    elif isinstance(call, Mapping):
        json = dict(call)
    else:
        hint = "; shlex.join makes a command of a list" if isinstance(call, list | tuple) else ""
        raise TypeError(f"a call is a str, a dict or a Call, not a {type(call).__name__}{hint}")
    return json | renamed(fields, CALL_FIELDS) if fields else json


def with_plain_paths(json: Json) -> Json:
    return {key: fspath(it) if isinstance(it, PathLike) else it for key, it in json.items()}


def plain(value: object) -> object:
    """What JSON makes of a value that it doesn't know."""
    if isinstance(value, PathLike):
        return fspath(value)
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"expected plain JSON data, not a {type(value).__name__}")


def to_json(value: object) -> bytes:
    import json  # Here, since deciding calls doesn't need it.

    try:
        return json.dumps(value, default=plain, allow_nan=False, ensure_ascii=False).encode()
    except (TypeError, ValueError) as error:
        raise ShellvetError("invalid", str(error)) from None


def milliseconds(name: str, seconds: float) -> int:
    if not 0 <= seconds < float("inf"):
        raise ShellvetError("invalid", f"{name}: expected a number of seconds, not {seconds!r}")
    return max(1, round(seconds * 1000)) if seconds else 0


def decision_of(decision: Json, call: Json) -> Decision:
    """Changes the spans in place: Rust counts bytes, and Python's slices count characters."""
    text = call.get("command") or call.get("input") or call.get("path") or ""
    if isinstance(text, str) and not text.isascii():
        from bisect import bisect_right

        ends = list(accumulate(len(character.encode()) for character in text))
        for part in (*decision["findings"], *decision["commands"]):
            part["span"] = [bisect_right(ends, offset) for offset in part["span"]]
    return Decision(decision)
