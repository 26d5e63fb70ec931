from typing import Any

Json = dict[str, Any]


class Record:
    """A typed, read-only view of one of the protocol's JSON objects."""

    __slots__ = ("_json",)

    def __init__(self, json: Json) -> None:
        self._json = json

    def to_dict(self) -> Json:
        """A copy as plain data, with the protocol's camelCase keys."""
        from copy import deepcopy

        return deepcopy(self._json)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self._json == other._json

    def __repr__(self) -> str:
        names = [name for name, it in vars(type(self)).items() if isinstance(it, property)]
        values = ((name, getattr(self, name)) for name in names)
        shown = (f"{name}={value!r}" for name, value in values if value not in (None, [], {}))
        return f"{type(self).__name__}({', '.join(shown)})"
