"""Turns `shellvet schema protocol` into the module `shellvet.types`."""

import keyword
import re
from typing import Any

Schema = dict[str, Any]

#: The types that a user of the package meets. Those that they hold are generated too.
ROOTS = [
    *("AuditEntry", "AuditRecord", "Call", "Capabilities", "Changed", "Checked", "Checkpoint"),
    *("Context", "Diff", "Job", "JobOutput", "Mode", "RunResult"),
]
#: Settings stay dicts, with the keys of the policy file.
SETTINGS = {"Config", "RuleConfig"}
SCALARS = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "None"}

HEADER = '''"""The protocol's types. Generated from `shellvet schema protocol`; don't edit."""

# mypy: disable-error-code="no-any-return"

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

from ._record import Record
'''


def snake_case(name: str) -> str:
    name = re.sub("[A-Z]", lambda capital: "_" + capital[0].lower(), name)
    return name + "_" * keyword.iskeyword(name)


def docstring(schema: Schema, indent: str) -> list[str]:
    return [indent + repr(schema["description"])] if "description" in schema else []


def choices(schema: Schema) -> list[Schema]:
    """The alternatives of a union, or the schema alone."""
    if nested := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"):
        return [choice for part in nested for choice in choices(part)]
    if isinstance(schema.get("type"), list):
        return [{**schema, "type": kind} for kind in schema["type"]]
    return [schema]


def constants(schema: Schema) -> list[Any]:
    return [schema["const"]] if "const" in schema else schema.get("enum", [])


def fields_of(schema: Schema) -> dict[str, tuple[Schema, bool]]:
    """Each field, and whether it is always there. A tagged union has those of all its variants."""
    fields = {
        name: (field, name in schema.get("required", ()))
        for name, field in schema.get("properties", {}).items()
    }
    variants = schema.get("oneOf", [])
    for name in dict.fromkeys(name for it in variants for name in it.get("properties", ())):
        found = [it["properties"][name] for it in variants if name in it.get("properties", ())]
        is_required = all(name in it.get("required", ()) for it in variants)
        fields[name] = ({**found[0], "anyOf": found}, is_required)
    return fields


class Generator:
    def __init__(self, definitions: dict[str, Schema]) -> None:
        self.definitions = definitions
        self.wanted = list(ROOTS)

    def is_record(self, name: str) -> bool:
        return name not in SETTINGS and bool(fields_of(self.definitions[name]))

    def annotation(self, schema: Schema | bool, *, is_input: bool = False) -> str:
        if isinstance(schema, bool):
            return "Any"
        parts = choices(schema)
        # One `Literal` for them all reads better, and is much quicker to import.
        values = [value for part in parts for value in constants(part)]
        names = dict.fromkeys(
            f"Literal{values}" if constants(part) else self.single(part, is_input) for part in parts
        )
        return " | ".join(sorted(names, key=lambda name: name == "None"))

    def single(self, schema: Schema, is_input: bool) -> str:
        if name := schema.get("$ref", "").rpartition("/")[2]:
            if name in SETTINGS:
                return "dict[str, Any]"
            if name not in self.wanted:
                self.wanted.append(name)
            return "Mapping[str, Any]" if is_input and self.is_record(name) else name
        if schema.get("type") == "array":
            items = schema.get("items", True)
            item = self.annotation({"anyOf": items} if isinstance(items, list) else items)
            if schema.get("minItems") == schema.get("maxItems") == 2:
                return f"tuple[{item}, {item}]"
            return f"{'Sequence' if is_input else 'list'}[{item}]"
        if schema.get("type") == "object":
            value = self.annotation(schema.get("additionalProperties", True))
            return f"{'Mapping' if is_input else 'dict'}[str, {value}]"
        return SCALARS.get(schema.get("type", ""), "Any")

    def conversion(self, annotation: str, value: str) -> str:
        """The expression that turns `value`, which is JSON, into its annotated type."""
        if annotation.endswith(" | None"):
            converted = self.conversion(annotation.removesuffix(" | None"), "it")
            return (
                value if converted == "it" else f"None if (it := {value}) is None else {converted}"
            )
        if annotation.startswith("tuple["):
            return f"tuple({value})"
        if annotation.startswith("list["):
            converted = self.conversion(annotation[len("list[") : -1], "item")
            return value if converted == "item" else f"[{converted} for item in {value}]"
        is_record = annotation in self.definitions and self.is_record(annotation)
        return f"{annotation}({value})" if is_record else value

    def field(self, name: str, schema: Schema, is_required: bool) -> list[str]:
        annotation = self.annotation(schema)
        # The protocol leaves out what is empty or false.
        empty = {"list": "[]", "dict": "{}", "bool": "False"}.get(annotation.partition("[")[0])
        if is_required:
            value = f"self._json[{name!r}]"
        elif annotation.endswith(" | None"):
            value = f"self._json.get({name!r})"
        elif "default" in schema or empty:
            value = f"self._json.get({name!r}, {empty or repr(schema['default'])})"
        else:
            annotation, value = f"{annotation} | None", f"self._json.get({name!r})"
        return [
            "",
            "    @property",
            f"    def {snake_case(name)}(self) -> {annotation}:",
            *docstring(schema, " " * 8),
            f"        return {self.conversion(annotation, value)}",
        ]

    def record(self, name: str) -> list[str]:
        schema = self.definitions[name]
        lines = [
            "",
            "",
            f"class {name}(Record):",
            *docstring(schema, " " * 4),
            "    __slots__ = ()",
        ]
        for field, (field_schema, is_required) in fields_of(schema).items():
            lines += self.field(field, field_schema, is_required)
        return lines

    def keywords(self, name: str, without: tuple[str, ...]) -> list[str]:
        """A record's fields as keyword arguments, and the name that the protocol has for each."""
        fields = {
            k: v for k, (v, _) in fields_of(self.definitions[name]).items() if k not in without
        }
        lines = ["", "", f"class {name}Fields(TypedDict, total=False):"]
        for field, schema in fields.items():
            annotation = self.annotation(schema, is_input=True)
            lines += [f"    {snake_case(field)}: {annotation}", *docstring(schema, " " * 4)]
        names = {snake_case(field): field for field in fields}
        return [*lines, "", "", f"{name.upper()}_FIELDS = {names}"]


def generate(schema: Schema) -> str:
    generator = Generator(schema["definitions"])
    # A command is the first argument, and the methods take their own `timeout`, in seconds.
    lines = generator.keywords("Call", without=("command", "timeout"))
    lines += generator.keywords("Context", without=())
    aliases = []
    for name in generator.wanted:  # It grows as the loop goes.
        if generator.is_record(name):
            lines += generator.record(name)
        else:
            aliases.append(f"{name} = {generator.annotation(generator.definitions[name])}")
    return "\n".join([HEADER, *aliases, *lines, ""])
