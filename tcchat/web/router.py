"""Matches the raw path against Klein routes.

Klein's own matching decodes the path first, so `%2F` in a name would start a new segment. This
router splits on `/` first and decodes each segment once. It reads `<name>` and a final
`<path:name>`, which takes the rest of the path as typed. A route that asks more of Klein or
Werkzeug is refused at start-up.
"""

import inspect
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from klein import Klein
from werkzeug.routing import Rule

from tcchat.refusal import MethodNotAllowed, NoRoute, Refusal
from tcchat.web.parser import MAX_BODY_BYTES, BodyLimit
from tcchat.web.request import Request
from tcchat.web.routes import WRITE, KleinApp, Route
from tcchat.web.urls import parse_query, split_prefix, unquote

_PATTERN = re.compile(r"(?:/(?:[^/<>]*|<\w+>))*(?:/<path:\w+>)?")
_MAX_KNOWN_PATHS = 4096
_MAX_KNOWN_PATH_CHARS = 128
_RULE_OPTIONS = ("defaults", "subdomain", "host", "redirect_to", "build_only", "alias", "websocket")


class Redirect(Refusal):
    status, code = 307, "redirect"


@dataclass(slots=True)
class _Node:
    literals: dict[str, "_Node"] = field(default_factory=dict)
    variable: "_Node | None" = None
    takes_rest: bool = False
    routes: dict[bytes, Route] = field(default_factory=dict)


class Router:
    def __init__(
        self,
        apps: Iterable[Klein],
        public_url: str | None = None,
        max_file_bytes: int = MAX_BODY_BYTES,
    ) -> None:
        self._max_file_bytes = max_file_bytes
        self.routes: list[Route] = []
        self._public_url = public_url
        self._root = _Node()
        self._depth = 0
        self._known: dict[str, tuple[_Node, list[str]]] = {}
        """Paths that hold only names are remembered, since callers come back to the same few."""
        self._known_before_text: dict[str, tuple[_Node, list[str]]] = {}
        for app in apps:
            if not isinstance(app, KleinApp):
                raise TypeError("routes must be declared on a KleinApp")
            for rule in app.url_map.iter_rules():
                for method in sorted((rule.methods or {"GET"}) - {"HEAD"}):
                    self._add(_route(app, rule, method))

    def _add(self, route: Route) -> None:
        node, pattern = self._root, route.pattern
        for segment in pattern.split("/"):
            parent = node
            if segment.startswith("<"):
                takes_rest = segment.startswith("<path:")
                node = parent.variable = parent.variable or _Node(takes_rest=takes_rest)
                if node.takes_rest != takes_rest:
                    raise ValueError(f"{pattern} mixes two kinds of variable at one position")
            else:
                node = parent.literals.setdefault(segment, _Node())
            if parent.variable and parent.literals:
                raise ValueError(f"{pattern} mixes a literal and a variable at one position")
        if node.routes.setdefault(route.method.encode(), route) is not route:
            raise ValueError(f"{route.method} {pattern} has two handlers")
        if route.method == "GET" and route.cost is not WRITE:
            node.routes[b"HEAD"] = route
        self._depth = max(self._depth, pattern.count("/") + 1)
        self.routes.append(route)

    def match(self, request: Request) -> tuple[Route, list[str]]:
        """Find the route and the values of its variables, and parse the request's query."""
        path, mark, query = request.target.partition("?")
        known = len(path) <= _MAX_KNOWN_PATH_CHARS and self._known.get(path)
        node, values = known or self._find(path)
        if node is None and (request.method == b"POST" or "body=" in query):
            node, values = self._walk_without_text(path)
        if node is None:
            raise self._near_miss(request, path, mark + query)
        route = node.routes.get(request.method)
        if route is None:
            allowed = ", ".join(sorted(method.decode() for method in node.routes))
            raise MethodNotAllowed(
                f"{request.method.decode()} is not accepted here.\nthis path accepts: {allowed}.",
                {"Allow": allowed},
            )
        if query:
            request.parameters = parse_query(query)
            request.query = dict(request.parameters)
        return route, values

    def body_limit(self, request: Request) -> BodyLimit:
        """Return the limit for a request of which only the head has been read."""
        path, node = split_prefix(request.target)[1].partition("?")[0], None
        with suppress(Refusal):
            node = self._walk(path)[0] or self._walk_without_text(path)[0]
        if node and (route := node.routes.get(request.method)) and route.takes_file:
            return BodyLimit(self._max_file_bytes)
        for_files = [each for each in self.routes if each.takes_file]
        if not for_files or self._max_file_bytes <= MAX_BODY_BYTES:
            return BodyLimit()
        nearest = max(for_files, key=lambda each: path.startswith(each.pattern.partition("<")[0]))
        where = f"{nearest.method} {nearest.pattern.replace('path:', '')}"
        return BodyLimit(advice=f"{where} takes {self._max_file_bytes}")

    def _find(self, path: str) -> tuple[_Node | None, list[str]]:
        start, _, text = path.rpartition("/")
        if known := self._known_before_text.get(start):
            return known[0], [*known[1], _one_line(unquote(text))]
        node, values = self._walk(path)
        if node and not node.takes_rest:
            _remember(self._known, path, node, values)
        elif node and "/" not in values[-1]:
            _remember(self._known_before_text, start, node, values[:-1])
        return node, values

    def _walk_without_text(self, path: str) -> tuple[_Node | None, list[str]]:
        """A request that brings its content another way may leave out the end of the path."""
        node, values = self._walk(path + "/")
        return (node if node and node.takes_rest else None), values

    def _walk(self, path: str) -> tuple[_Node | None, list[str]]:
        segments = path.split("/", self._depth)
        node = self._root
        values: list[str] = []
        remaining = iter(segments)
        for segment in remaining:
            if "%" in segment:
                segment = unquote(segment)
            child = node.variable
            if child is None:
                child = node.literals.get(segment)
                if child is None:
                    return None, values
            elif child.takes_rest:
                values.append(_one_line("/".join((segment, *map(unquote, remaining)))))
            elif segment:
                values.append(segment)
            else:
                return None, values
            node = child
        return (node if node.routes else None), values

    def _near_miss(self, request: Request, path: str, query: str) -> Refusal:
        other = path.rstrip("/") if path.endswith("/") else path + "/"
        if not path or self._walk(other)[0] is None:
            return NoRoute()
        location = (self._public_url or request.origin()) + request.prefix + other + query
        return Redirect("the path differs by a final slash.", {"Location": location})


def _remember(
    known: dict[str, tuple[_Node, list[str]]], path: str, node: _Node, values: list[str]
) -> None:
    if len(path) <= _MAX_KNOWN_PATH_CHARS:
        if len(known) == _MAX_KNOWN_PATHS:
            known.clear()
        known[path] = node, values


def _route(app: KleinApp, rule: Rule, method: str) -> Route:
    pattern, handler = rule.rule, inspect.unwrap(app.endpoints[rule.endpoint])
    if not _PATTERN.fullmatch(pattern) or "__rest__" in pattern:
        raise ValueError(f"{pattern} may hold only literals, <name> and a final <path:name>")
    if options := [name for name in _RULE_OPTIONS if getattr(rule, name)]:
        raise ValueError(f"{pattern} cannot have {', '.join(options)}")
    if not hasattr(handler, "cost"):
        raise ValueError(f"{pattern} must say what it costs: @free, @reads or @writes")
    if not hasattr(handler, "subject"):
        raise ValueError(f"{pattern} must say what it touches: @touches or @public")
    # Klein passes the values by name. That is slower, and the same if the names are in order.
    variables = re.findall(r"(\w+)>", pattern)
    signature = inspect.signature(handler)
    taken = [
        name
        for name, parameter in signature.parameters.items()
        if name != "self" and parameter.kind is parameter.POSITIONAL_OR_KEYWORD
    ]
    query = getattr(handler, "query", None)
    if query is None and taken[1:] != variables:
        raise ValueError(f"{pattern} must be handled by ({', '.join(['request', *variables])})")
    returned = signature.return_annotation
    if query is None and returned is not signature.empty and "Reply" not in str(returned):
        raise ValueError(f"{pattern} must be answered with a Reply")
    call = app.bound(handler) if query else partial(app.execute_endpoint, rule.endpoint)
    is_async = inspect.iscoroutinefunction(handler)
    declared, kinds = (handler.cost, handler.subject), (is_async, hasattr(handler, "takes_file"))
    return Route(pattern, method, rule.endpoint, *declared, tuple(variables), call, *kinds, query)


def _one_line(rest: str) -> str:
    # A final newline is what a shell adds, not what the caller meant.
    rest = rest.removesuffix("\n")
    if "\n" in rest:
        raise NoRoute("A path cannot hold a newline (%0A): send the text as body=, or with POST.")
    return rest
