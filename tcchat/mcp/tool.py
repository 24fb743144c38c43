"""A tool as its catalog describes it, and the tidying of the arguments that models send it."""

import json
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from tcchat.refusal import BadRequest
from tcchat.spelling import Names
from tcchat.web.routes import FREE, WRITE, Cost

Arguments = dict[str, Any]
"""Their names have been checked. Their values are for the service's rules to check."""

Schema = dict[str, Any]

_MAX_ARGUMENTS = 256


class Vocabulary(NamedTuple):
    """How a service's arguments relate to the parameters of its routes."""

    aliases: Mapping[str, str]
    """Models take these names from a URL or the manual. A tool that lacks one accepts it."""
    misnomers: Mapping[str, str]
    """These are refused, with the name that was meant."""
    requests: Collection[str]
    """A tool that writes refuses those of these names that it does not take."""
    zero_counts: Collection[str]
    """For these arguments 0 is a value, and does not mean absent."""


class Tool:
    def __init__(self, name: str, entry: Mapping[str, Any], vocabulary: Vocabulary) -> None:
        self.name = name
        self.cost = Cost(entry["cost"])
        self.touches: str = entry["touches"]
        self._vocabulary = vocabulary
        self._required = entry.get("required", {})
        self._schemas = schemas = self._required | entry.get("optional", {})
        self._defaults = {
            name: each["default"] for name, each in schemas.items() if "default" in each
        }
        self._aliases = {
            other: name
            for other, name in {**vocabulary.aliases, **entry.get("aliases", {})}.items()
            if name in schemas and other not in schemas
        }
        misnomers = {other: name for other, name in vocabulary.misnomers.items() if name in schemas}
        self._names = Names(schemas, misnomers, vocabulary.requests)
        self._is_read_only = self.cost is not WRITE and not entry.get("clears")
        self.brief_listing = self._brief_listing(entry["core"]) if "core" in entry else None
        self.listing = {
            "name": name,
            "title": entry["title"],
            "description": entry["description"],
            "inputSchema": _object(schemas, self._required, lambda name, schema: True),
            "annotations": {
                "readOnlyHint": self._is_read_only,
                "destructiveHint": entry.get("overwrites", False),
                "openWorldHint": self.cost is not FREE,
            },
        }

    def _brief_listing(self, core: Mapping[str, Any]) -> dict[str, object]:
        """List only its main arguments, by type alone. It takes the others all the same."""
        names, fields = (*self._required, *core["arguments"]), core.get("fields", ())
        brief = {name: _brief(self._schemas[name], fields) for name in names}
        schema = _object(brief, self._required, self._needs_null)
        listing = {"name": self.name, "description": core["description"], "inputSchema": schema}
        # A client assumes the worst of a tool that gives no hints.
        return listing | {"annotations": {"readOnlyHint": True}} if self._is_read_only else listing

    def _needs_null(self, name: str, schema: Schema) -> bool:
        """Say whether a model that must fill in every argument has no other way to skip this."""
        if "enum" in schema:
            return name not in self._defaults
        return name in self._vocabulary.zero_counts and schema["type"] != "string"

    def check(self, given: Mapping[str, object]) -> Arguments:
        """Clients add arguments of their own, and models fill unused ones with empty values."""
        if len(given) > _MAX_ARGUMENTS:
            raise BadRequest(f"too many arguments: send at most {_MAX_ARGUMENTS}.")
        filled = {name: value for name, value in given.items() if not self._is_empty(name, value)}
        for alias in self._aliases.keys() & filled.keys():
            filled.setdefault(self._aliases[alias], filled.pop(alias))
        arguments, schemas = self._defaults.copy(), self._schemas
        if not filled.keys() <= schemas.keys():
            self._names.check(filled)
            if self.cost is WRITE:
                self._names.check_honoured(filled, self.name, schemas)
        for name, value in filled.items():
            if name in schemas:
                arguments[name] = _convert(value, schemas[name])
        for name in self._required:
            if name not in arguments:
                raise BadRequest(f"bad {name}: {self.name} requires it.")
        return arguments

    def _is_empty(self, name: str, value: object) -> bool:
        if value and value != "0":
            return False
        name = self._aliases.get(name) or self._names.meant_by(name) or ""
        if value is None or not name:
            return True
        if name in self._vocabulary.zero_counts:
            return value is False or value not in (0, "0")
        return name not in self._required and not (
            value and self._schemas[name]["type"] == "string"
        )


def _object(
    properties: Mapping[str, Schema],
    required: Collection[str],
    is_nullable: Callable[[str, Schema], bool],
) -> Schema:
    """An optional property may be null, since strict function calling sends every one."""
    listed = {}
    for name, schema in properties.items():
        if "properties" in schema.get("items", ()):
            schema = schema | {"items": _object(schema["items"]["properties"], (), is_nullable)}
        takes_null = name not in required and is_nullable(name, schema)
        listed[name] = _nullable(schema) if takes_null else schema
    return {"type": "object", "properties": listed, "required": list(required)}


def _nullable(schema: Schema) -> Schema:
    if schema["type"] != "array" and "enum" not in schema:
        return schema | {"type": [schema["type"], "null"]}
    # Some clients of Gemini lose the items of an array that has two types, and then it refuses
    # every tool. An enum would have to list null, which is not a string.
    notes: Schema = {key: schema[key] for key in ("description", "default") if key in schema}
    value = {key: each for key, each in schema.items() if key not in notes}
    return {"anyOf": [value, {"type": "null"}], **notes}


def _brief(schema: Schema, fields: Collection[str]) -> Schema:
    """Keep only the types, and of an object only these fields."""
    brief: Schema = {key: schema[key] for key in ("type", "enum") if key in schema}
    if "items" in schema:
        brief["items"] = _brief(schema["items"], fields)
    if "properties" in schema:
        brief["properties"] = {name: _brief(schema["properties"][name], ()) for name in fields}
    return brief


def _convert(value: object, schema: Schema) -> object:
    """Models send a number for a string, and a string for a list."""
    if type(value) is int and schema["type"] == "string":
        return str(value)
    if isinstance(value, str) and schema["type"] == "array":
        if not value.lstrip().startswith("["):
            return value.replace(",", " ").split()
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value
