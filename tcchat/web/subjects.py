"""What a route or a tool touches, declared so that one step can check every request."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, Protocol

import msgspec

from tcchat.refusal import Refusal


class _Input(Protocol):
    method: bytes
    parameters: Sequence[tuple[str, str]]
    query: dict[str, str]
    route: Any

    def json_object(self, example: str) -> dict[str, Any]: ...


class Sent(msgspec.Struct, gc=False):
    values: Mapping[str, Any]
    """A path's values, or a tool's arguments."""
    request: _Input | None = None

    def every(self, name: str) -> list[str]:
        """Return each string under this name, wherever it is, so that none is missed."""
        found = [self.values[name]] if name in self.values else []
        if request := self.request:
            if name in request.query:
                found += [value for each, value in request.parameters if each == name]
            if request.method == b"POST" and not request.route.takes_file:
                with suppress(Refusal):  # the handler will say what is wrong with the body
                    found.append(request.json_object("").get(name))
        if not found:
            return found
        lists = (each if isinstance(each, list) else [each] for each in found)
        return [value for each in lists for value in each if isinstance(value, str)]


Find = Callable[[Sent], Iterable[str]]


class Subject(NamedTuple):
    """A subject finds what a request names. Its operation filters whatever else it reaches."""

    places: Find | None = None
    """It finds rooms, namespaces or topics, only for a token with a scope. It may refuse that."""
    names: Find | None = None
    """It finds inboxes and workers, none of which may be another token's."""
    clears: Find | None = None
    """It finds the inbox that a read will also change."""
    is_public: bool = False


UNNAMED = Subject()
"""It is for members, and names nothing itself."""
PUBLIC = Subject(is_public=True)
"""It shows nothing that callers wrote, so even a private server gives it to anyone."""
