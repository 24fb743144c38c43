"""Matches the raw path against Klein routes.

Klein's own matching decodes the path first, so `%2F` in a name would start a new segment. This
router splits on `/` first and decodes each segment once. It reads `<name>` and a final
`<path:name>`, which takes the rest of the path as typed.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from enum import Enum
from functools import partial
from typing import Any

from klein import Klein

from tcchat.refusal import MethodNotAllowed, NoRoute, Refusal
from tcchat.web.request import Request
from tcchat.web.urls import parse_query, unquote

Handler = Callable[..., Any]
"""Takes a Request and the path's values; returns a Reply, or something to await for one."""


class Cost(Enum):
    FREE = "free"
    READ = "read"
    WRITE = "write"


# Plain names, because looking a member up on its Enum is slow.
FREE, READ, WRITE = Cost


def costs(cost: Cost) -> Callable[[Handler], Handler]:
    """Say which bucket a route is charged to. HEAD never runs a route that writes."""

    def mark(handler: Handler) -> Handler:
        vars(handler)["cost"] = cost
        return handler

    return mark


free, reads, writes = map(costs, Cost)


class Redirect(Refusal):
    status, code = 307, "redirect"


@dataclass(frozen=True, slots=True)
class Route:
    pattern: str
    method: str
    endpoint: str
    cost: Cost
    variables: tuple[str, ...]
    call: Handler


@dataclass(slots=True)
class _Node:
    literals: dict[str, "_Node"] = field(default_factory=dict)
    variable: "_Node | None" = None
    takes_rest: bool = False
    routes: dict[bytes, Route] = field(default_factory=dict)


class Router:
    def __init__(self, apps: Iterable[Klein], public_url: str | None = None) -> None:
        self.routes: list[Route] = []
        self._public_url = public_url
        self._root = _Node()
        self._depth = 0
        for app in apps:
            for rule in app.url_map.iter_rules():
                for method in sorted((rule.methods or {"GET"}) - {"HEAD"}):
                    self._add(app, rule.rule, method, rule.endpoint)

    def _add(self, app: Klein, pattern: str, method: str, endpoint: str) -> None:
        node, variables = self._root, []
        for segment in pattern.split("/"):
            parent = node
            if segment.startswith("<"):
                converter, _, name = segment[1:-1].rpartition(":")
                takes_rest = converter == "path"
                node = parent.variable = parent.variable or _Node(takes_rest=takes_rest)
                if node.takes_rest != takes_rest:
                    raise ValueError(f"{pattern} mixes two kinds of variable at one position")
                variables.append(name)
            else:
                node = parent.literals.setdefault(segment, _Node())
            if parent.variable and parent.literals:
                raise ValueError(f"{pattern} mixes a literal and a variable at one position")
        self._depth = max(self._depth, pattern.count("/") + 1)
        cost = vars(app.endpoints[endpoint])["cost"]
        call = partial(app.execute_endpoint, endpoint)
        route = Route(pattern, method, endpoint, cost, tuple(variables), call)
        self.routes.append(route)
        node.routes[method.encode()] = route
        if method == "GET" and cost is not WRITE:
            node.routes[b"HEAD"] = route

    def match(self, request: Request) -> tuple[Route, list[str]]:
        """Find the route and the values of its variables, and parse the request's query."""
        path, mark, query = request.target.partition("?")
        node, values = self._walk(path)
        if node is None:
            raise self._near_miss(request, path, mark + query)
        route = node.routes.get(request.method)
        if route is None:
            allowed = ", ".join(sorted(method.decode() for method in node.routes))
            raise MethodNotAllowed(
                f"{request.method.decode()} is not accepted here.\nthis path accepts: {allowed}.",
                {"Allow": allowed},
            )
        request.parameters = parse_query(query) if query else []
        request.query = dict(request.parameters)
        return route, values

    def _walk(self, path: str) -> tuple[_Node | None, list[str]]:
        segments = path.split("/", self._depth)
        if "%" in path:
            segments = [unquote(each) if "%" in each else each for each in segments]
        node = self._root
        values: list[str] = []
        remaining = iter(segments)
        for segment in remaining:
            child = node.variable
            if child is None:
                child = node.literals.get(segment)
                if child is None:
                    return None, values
            elif child.takes_rest:
                values.append(_one_line("/".join((segment, *remaining))))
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
        location = (self._public_url or request.origin()) + other + query
        return Redirect("the path differs by a final slash.", {"Location": location})


def _one_line(rest: str) -> str:
    # A final newline is what a shell adds, not what the caller meant.
    rest = rest.removesuffix("\n")
    if "\n" in rest:
        raise NoRoute("A path cannot hold a newline (%0A): remove it, or send the text with POST.")
    return rest
