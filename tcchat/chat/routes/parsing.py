"""Reads a request's path, query, body and headers into its operation's query."""

from collections.abc import Callable
from typing import Any, Protocol, TypeVar

from tcchat.chat.routes.webhooks import delivery_id
from tcchat.chat.rules import mangling
from tcchat.chat.rules.kinds import Bounds
from tcchat.chat.rules.query import Fields, Form, Q, Query, check_agree, overlay
from tcchat.chat.rules.writes import WithBody
from tcchat.refusal import BadRequest
from tcchat.web.request import Request
from tcchat.web.routes import Handler, Route


class _Routes(Protocol):
    bounds: Bounds


S = TypeVar("S", bound=_Routes)


def parses(
    kind: type[Q], example: str = '{"wait": 8}'
) -> Callable[[Callable[[S, Request, Q], object]], Handler]:
    """Give a handler this query in place of the path's values. `example` is a POST's body."""

    def decorate(handle: Callable[[S, Request, Q], object]) -> Handler:
        def handler(routes: S, request: Request, *values: str) -> Any:
            route, target = request.route, request.target
            assert route is not None
            fields = path = dict(zip(route.variables, values))  # noqa: B905 (strict= is slow)
            if is_write and ("?" in target or "&" in target):
                mangling.check_url(form, request.query, target, _ends_in_text(route, path))
            if request.query or request.method == b"POST":
                fields = _gather(request, route, kind, path, example)
            if is_write and b"idempotency-key" in request.headers:
                _add_retry_id(fields, request.header(b"idempotency-key"))
            elif is_write and request.method == b"POST" and (delivery := delivery_id(request)):
                fields["id"] = fields.get("id") or delivery
            query = kind().read(fields, routes.bounds)
            if route.takes_file:
                assert isinstance(query, WithBody)
                query.attach(request.body)
            return handle(routes, request, query)

        form, is_write = kind.form, kind.writes
        handler.__name__ = handle.__name__
        vars(handler)["query"] = kind
        return handler

    return decorate


def _ends_in_text(route: Route, path: Fields) -> bool:
    if "did" in path or (route.takes_file and str(path.get("nick")).startswith("did:")):
        return False
    return bool(path.get("text") or path.get("value") or path.get("why"))


def _gather(
    request: Request, route: Route, kind: type[Query], path: dict[str, Any], example: str
) -> dict[str, Any]:
    """Join the query, the body and the path. A write may not give one name two values."""
    fields: Fields = request.query
    if len(request.parameters) > len(fields):
        fields = _with_lists(request, kind.form)
    if route.takes_file:
        if path.get("nick", "").startswith("did:"):
            path["did"] = path.pop("nick")
    elif request.method == b"POST":
        fields = overlay(fields, request.json_object(example))
    whole = {**fields, **path}
    if not kind.writes:
        if kind.misnomers:
            mangling.check_read(kind.form.names, fields)
    elif len(whole) < len(fields) + len(path):
        for name in fields.keys() & path.keys():
            check_agree(name, fields[name], path[name], "the one in the path")
            whole[name] = path[name] or fields[name]
    return whole


def _with_lists(request: Request, form: Form) -> Fields:
    """Where a query repeats a parameter that takes a list, every value counts."""
    lists: dict[str, list[str]] = {}
    for name, value in request.parameters:
        if name in form.lists and value:
            lists.setdefault(name, []).append(value)
    return {**request.query, **lists}


def _add_retry_id(fields: dict[str, Any], header: str) -> None:
    if header:
        key = header.removeprefix('"').removesuffix('"')  # its standard sends it in quotes
        if fields.get("id") not in (None, key):
            raise BadRequest("bad id: it differs from Idempotency-Key. Send only one of them.")
        fields["id"] = key
