"""How an operation lists its parameters, and how what a caller sent becomes typed values."""

from collections.abc import Mapping
from functools import cache
from typing import Any, ClassVar, NamedTuple, Self, TypeVar, cast

import msgspec

from tcchat.chat.rules.kinds import Bounds, Many, Schema, String
from tcchat.chat.rules.parameters import HARMLESS, REQUESTS, SOFT, Parameter
from tcchat.refusal import BadRequest
from tcchat.spelling import Names

T = TypeVar("T")
Q = TypeVar("Q", bound="Query")

Fields = Mapping[str, object]
"""These are the values that a caller sent, by the names of their parameters."""

QUERIES: dict[str, type["Query"]] = {}
"""Every class of query is registered here under its name."""


class Taken(NamedTuple):
    parameter: Parameter[Any]
    only_with: tuple[str, ...]

    def schema(self, bounds: Bounds) -> Schema:
        schema = self.parameter.schema(bounds)
        if self.only_with:
            schema["description"] += f" It needs {' or '.join(self.only_with)}."
        return schema


def takes(parameter: Parameter[T], only_with: tuple[str, ...] = ()) -> T:
    """Declare a field of a query. It may be refused unless one of some other fields is sent."""
    return cast(T, Taken(parameter, only_with))


class Form:
    """A form holds what is derived from an operation's parameters."""

    def __init__(self, taken: dict[str, Taken], misnomers: Mapping[str, str]) -> None:
        self.taken = taken
        """The keys are the query's fields, in the order of documents and links."""
        parameters = [each.parameter for each in taken.values()]
        self.all_parameters = list(zip(taken, parameters, strict=True))
        self.kept = [(field, each) for field, each in self.all_parameters if each.kept]
        self.readers = {
            name: (field, parameter.kind.read, only_with)
            for field, (parameter, only_with) in taken.items()
            for name in filter(None, (parameter.name, parameter.alias))
        }
        self.strings = {
            name: (field, kind.check)
            for name, (field, _, only_with) in self.readers.items()
            if isinstance(kind := taken[field].parameter.kind, String) and not only_with
        }
        """Most values are names and texts, and their checks are called directly."""
        self.names = Names({*self.readers, *HARMLESS}, misnomers, REQUESTS)
        options = [each.name for each in parameters if not each.required]
        self.options = sorted(options, key=HARMLESS.__contains__)
        self.lists = {each.name for each in parameters if isinstance(each.kind, Many)}
        self.aliases = [(each.name, each.alias) for each in parameters if each.alias]
        self.from_arguments = {each.argument: each.name for each in parameters if each.argument}

    def arguments(self, bounds: Bounds) -> dict[str, Schema]:
        """Return the schema of each parameter that a tool takes, by the name that it has there."""
        return {
            parameter.argument or parameter.alias or parameter.name: taken.schema(bounds)
            for taken in self.taken.values()
            if (parameter := taken.parameter) is not SOFT
        }


class _Declaring(msgspec.StructMeta):
    """It gives each field that `takes` declared its default, and the class its form."""

    def __new__(mcs, name: str, bases: Any, namespace: dict[str, Any], **options: Any) -> Any:
        own = {field: each for field, each in namespace.items() if isinstance(each, Taken)}
        namespace |= {field: each.parameter.default for field, each in own.items()}
        query: Any = super().__new__(mcs, name, bases, namespace, **options)
        inherited = query.form.taken if hasattr(query, "form") else {}
        query.form = Form(own | inherited | own, query.misnomers)
        QUERIES[name] = query
        return query


class Query(msgspec.Struct, metaclass=_Declaring, gc=False):
    """A query says what a caller asks. A field that `takes` did not declare is derived."""

    form: ClassVar[Form]
    writes: ClassVar[str] = ""
    """A write has a name here, for its refusals. Only a write refuses others' names."""
    misnomers: ClassVar[Mapping[str, str]] = {}
    """These names are refused as misspellings, each with the one that was meant."""

    def read(self, fields: Fields, bounds: Bounds) -> Self:
        """Fill in this query from what was sent, or refuse that."""
        form, dependent, has_others = self.form, [], False
        readers, strings = form.readers, form.strings
        for name, value in fields.items():
            if name in strings and type(value) is str:
                field, check = strings[name]
                setattr(self, field, check(value))
            elif name not in readers:
                has_others = True
            elif value is not None:
                field, read, only_with = readers[name]
                try:
                    if only_with:
                        dependent.append(name)
                    elif (value := read(name, value, bounds)) is not None:
                        setattr(self, field, value)
                except BadRequest:
                    if not self.overlooks(name, fields):
                        raise
        if has_others and self.writes:
            form.names.check(fields)
            form.names.check_honoured(fields, self.writes, form.options)
        for name, alias in form.aliases:
            if alias in fields and name in fields:
                check_agree(name, fields[name], fields[alias], f"what was sent as {alias}")
        for name in dependent:
            self._read_dependent(name, fields[name], bounds)
        self.settle(fields)
        return self

    def _read_dependent(self, name: str, value: object, bounds: Bounds) -> None:
        field, read, only_with = self.form.readers[name]
        for other in only_with:
            if getattr(self, other) not in (None, ()):
                if (value := read(name, value, bounds)) is not None:
                    setattr(self, field, value)
                return
        # An empty value or the default asks for nothing, and models fill in both.
        default = getattr(self, field)
        if value and value not in ("0", default, str(default)) and name not in HARMLESS:
            raise BadRequest(
                f"bad {name}: it needs {' or '.join(only_with)}, so nothing was written. "
                f"Add that, or leave {name} out."
            )

    def overlooks(self, name: str, fields: Fields) -> bool:
        """Say whether a bad value of this parameter does not matter."""
        return False

    def settle(self, fields: Fields) -> None:
        """Check the values against each other, and set the derived fields."""

    def carry(self, other: type[Q], **values: object) -> Q:
        """Return a query for the operation that follows, with each parameter that both take."""
        fields = _shared(type(self), other)
        shared = {field: value for field in fields if (value := getattr(self, field)) is not None}
        query = other(**shared | values)
        query.settle({})
        return query


@cache
def _shared(one: type[Query], other: type[Query]) -> list[str]:
    return [field for field in one.form.taken if field in other.form.taken]


def check_agree(name: str, one: object, other: object, where: str) -> None:
    if one and other and one != other:
        raise BadRequest(f"bad {name}: it differs from {where}, so nothing was written. Send one.")


def overlay(under: Fields, over: Fields) -> Fields:
    """Return the fields of both. A null in `over` does not hide a condition or a retry id."""
    if not under:
        return over
    if None in over.values():
        over = {name: value for name, value in over.items() if value is not None}
    return {**under, **over}
