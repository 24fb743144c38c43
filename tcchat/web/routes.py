"""How routes are declared: on a Klein app, each with its cost and what it touches."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from types import MethodType
from typing import Any, NoReturn

from klein import Klein

from tcchat.web.subjects import PUBLIC, Subject

Handler = Callable[..., Any]
"""A handler takes a Request and the path's values, and returns a Reply, now or later."""


class KleinApp(Klein):
    """A Klein app that our router serves, in place of Klein's own resource."""

    def bound(self, handler: Handler) -> Handler:
        """Return a plain method as Klein would call it, without the cost of its three wrappers."""
        return MethodType(handler, self._instance)

    def handle_errors(self, *_: Any) -> NoReturn:
        raise TypeError("a route cannot handle errors: raise a Refusal for the Application")


class Cost(Enum):
    FREE = "free"
    READ = "read"
    WRITE = "write"


# Plain names, because looking a member up on its Enum is slow.
FREE, READ, WRITE = Cost


def costs(cost: Cost) -> Callable[[Handler], Handler]:
    """Say which budget a route is charged to. HEAD never runs a route that writes."""

    def mark(handler: Handler) -> Handler:
        vars(handler)["cost"] = cost
        return handler

    return mark


free, reads, writes = map(costs, Cost)


def touches(subject: Subject) -> Callable[[Handler], Handler]:
    """Say what a route's requests name, for the check of access."""

    def mark(handler: Handler) -> Handler:
        vars(handler)["subject"] = subject
        return handler

    return mark


def public(handler: Handler) -> Handler:
    """Mark a document's route, which is free and open to anyone."""
    return free(touches(PUBLIC)(handler))


def takes_file(handler: Handler) -> Handler:
    """Let a route's requests have the router's larger limit on a body."""
    vars(handler)["takes_file"] = True
    return handler


@dataclass(frozen=True, slots=True)
class Route:
    pattern: str
    method: str
    endpoint: str
    cost: Cost
    subject: Subject
    variables: tuple[str, ...]
    call: Handler
    is_async: bool
    takes_file: bool = False
    query: Any = None
    """A handler that parses its own parameters may say which they are, for the documents."""
