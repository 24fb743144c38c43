"""Reads a request's path, query, body and headers into its operation's query."""

from collections.abc import Callable
from typing import Any, Protocol, TypeVar

from tcchat.chat.rules import mangling
from tcchat.chat.rules.kinds import Bounds
from tcchat.chat.rules.query import Fields, Form, Q, check_agree, overlay
from tcchat.chat.rules.writes import WithBody
from tcchat.refusal import BadRequest
from tcchat.web.request import Request
from tcchat.web.routes import Handler, Route

_TEXT_IN_PATH = ("text", "value", "why")


class _Routes(Protocol):
    bounds: Bounds


S = TypeVar("S", bound=_Routes)


def parses(
    kind: type[Q], example: str = '{"wait": 8}'
) -> Callable[[Callable[[S, Request, Q], object]], Handler]:
    """Give a handler this query in place of the path's values. `example` is a POST's body."""

    def decorate(handle: Callable[[S, Request, Q], object]) -> Handler:
        def handler(routes: S, request: Request, *values: str) -> Any:
            route = request.route
            assert route is not None
            fields: Fields = dict(zip(route.variables, values))  # noqa: B905 (strict= is slow)
            if request.query or is_write or request.method == b"POST":
                fields = gather(request, route, fields)
            query = kind().read(fields, routes.bounds)
            if route.takes_file:
                assert isinstance(query, WithBody)
                query.attach(request.body)
            return handle(routes, request, query)

        def gather(request: Request, route: Route, path: Fields) -> Fields:
            fields: Fields = request.query
            if len(request.parameters) > len(fields):
                fields = _with_lists(request, form)
            if route.takes_file:
                if str(path.get("nick")).startswith("did:"):
                    path = {"did" if name == "nick" else name: path[name] for name in path}
            elif request.method == b"POST":
                body = request.json_object(example)
                if has_misnomers and not is_write:
                    form.names.check(body)
                fields = overlay(fields, body)
            if is_write:
                return _of_write(request, form, path, fields)
            if has_misnomers:
                mangling.check_read(form.names, request.query)
            return {**fields, **path}

        form, is_write, has_misnomers = kind.form, kind.writes, bool(kind.misnomers)
        handler.__name__ = handle.__name__
        vars(handler)["query"] = kind
        return handler

    return decorate


def _with_lists(request: Request, form: Form) -> Fields:
    """Where a query repeats a parameter that takes a list, every value counts."""
    lists: dict[str, list[str]] = {}
    for name, value in request.parameters:
        if name in form.lists and value:
            lists.setdefault(name, []).append(value)
    return request.query | {name: ",".join(each) for name, each in lists.items()}


def _of_write(request: Request, form: Form, path: Fields, fields: Fields) -> Fields:
    """Gather a write's fields, and refuse it if one was lost on the way or is given two values."""
    target = request.target
    if "?" in target or "&" in target:
        has_text = "did" not in path and any(map(path.get, _TEXT_IN_PATH))
        mangling.check_url(form, request.query, target, has_text)
    whole = {**fields, **path}
    if len(whole) < len(fields) + len(path):
        for name in fields.keys() & path.keys():
            check_agree(name, fields[name], path[name], "the one in the path")
            whole[name] = path[name] or fields[name]
    if b"idempotency-key" in request.headers and (key := request.header(b"idempotency-key")):
        key = key.removeprefix('"').removesuffix('"')  # its standard sends it in quotes
        if whole.get("id") not in (None, key):
            raise BadRequest("bad id: it differs from Idempotency-Key. Send only one of them.")
        whole["id"] = key
    return whole
