from __future__ import annotations

from collections.abc import Mapping
from os import PathLike
from typing import Any, Unpack

from . import _native
from ._errors import ShellvetError
from ._record import Json
from ._wire import CallLike, call_of, decision_of, renamed, to_json, with_plain_paths
from .types import CONTEXT_FIELDS, Context, ContextFields, Decision


class Policy:
    """A checked policy. It decides calls in this process, and runs nothing.

    `config` is a dict of settings, the text of a TOML or JSON policy, or a `Path` to one.
    """

    def __init__(self, config: Mapping[str, Any] | str | PathLike[str] | None = None) -> None:
        try:
            if isinstance(config, PathLike):
                self._native = _native.Policy.from_file(config)
            elif isinstance(config, Mapping):
                self._native = _native.Policy(to_json(config).decode())
            else:
                self._native = _native.Policy("" if config is None else config)
        except ValueError as error:
            raise ShellvetError("invalid", str(error)) from None

    @classmethod
    def from_file(cls, path: str | PathLike[str]) -> Policy:
        """Reads a policy: JSON if the name ends in `.json`, else TOML."""
        from pathlib import Path

        return cls(Path(path))

    def check(
        self, call: CallLike, context: Context | None = None, **fields: Unpack[ContextFields]
    ) -> Decision:
        """Decides a call. The keywords are the fields of its context, such as `mode`."""
        sent, known = call_of(call, {}), renamed(fields, CONTEXT_FIELDS)
        known = context.to_dict() | known if context else known
        try:
            try:
                decision = self._native.check(sent, known)
            except ValueError:  # Perhaps it holds a `Path`, which is too rare to look for first.
                sent, known = with_plain_paths(sent), with_plain_paths(known)
                decision = self._native.check(sent, known)
        except ValueError as error:
            raise ShellvetError("invalid", str(error)) from None
        return decision_of(decision, sent)

    def to_dict(self) -> Json:
        """The settings, with the keys of the policy file."""
        import json

        settings: Json = json.loads(self._native.to_json())
        return settings

    def __reduce__(self) -> tuple[type[Policy], tuple[str]]:
        return type(self), (self._native.to_json(),)
