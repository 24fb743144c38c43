"""Documents kept as Jinja templates in a package, and an OpenAPI document built on the routes."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import yaml
from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

from tcchat.tokens import Token
from tcchat.web.members import Members
from tcchat.web.request import Request
from tcchat.web.routes import Route

_CACHE_SIZE = 64
_VARIABLE = re.compile(r"<(?:path:)?(\w+)>")


class Visitor(NamedTuple):
    """What makes one caller's documents differ from another's."""

    base: str = ""
    """They reach us at this URL. It is empty if that is not known."""
    member: Token | None = None
    private: bool = False
    has_tokens: bool = False
    token_path: str = ""
    """They came by this /t/<token>, which is also in `base`."""

    @classmethod
    def of(cls, request: Request, public_url: str | None, members: Members) -> "Visitor":
        base = (public_url or request.origin()) + request.prefix
        token, has_tokens = request.call.caller.token, bool(members.by_name)
        return cls(base, token, members.is_private, has_tokens, request.prefix)

    @property
    def of_any_caller(self) -> "Visitor":
        """Return a visitor for a slow part that names neither the caller nor a URL."""
        return self._replace(base="", member=None, token_path="")


_NOBODY = Visitor()


class Templates:
    """Each is rendered with the fixed `facts`, the `visitor`, and each of its fields."""

    def __init__(self, package: str, directory: str, facts: Mapping[str, object]) -> None:
        self._environment = Environment(
            loader=PackageLoader(package, directory),
            autoescape=select_autoescape(),
            undefined=StrictUndefined,
            keep_trailing_newline=True,
            trim_blocks=True,
            lstrip_blocks=True,
            auto_reload=False,
        )
        self._environment.globals.update(facts)
        self._cached_text = lru_cache(_CACHE_SIZE)(self._text)

    def text(self, name: str, visitor: Visitor = _NOBODY) -> bytes:
        """A document whose links hold a token is never cached."""
        return (self._text if visitor.token_path else self._cached_text)(name, visitor)

    def _text(self, name: str, visitor: Visitor = _NOBODY) -> bytes:
        template = self._environment.get_template(name)
        return template.render(visitor._asdict(), visitor=visitor).encode()

    def data(self, name: str, visitor: Visitor = _NOBODY) -> Any:
        """Return a YAML template's value. This is slow, so keep what is made from it."""
        return yaml.load(self._text(name, visitor), yaml.CSafeLoader)


def openapi_paths(
    routes: Iterable[Route], operations: Mapping[str, Mapping[str, Any] | None]
) -> dict[str, dict[str, Any]]:
    """Build the `paths` of an OpenAPI document, from each endpoint's description.

    The paths and methods come from the router, and every endpoint must be described, so the two
    cannot drift apart. A description of None keeps a route out of the document.
    """
    routes = list(routes)
    if differing := {route.endpoint for route in routes} ^ set(operations):
        raise LookupError(f"routes and OpenAPI operations differ in {sorted(differing)}")
    paths: dict[str, dict[str, Any]] = {}
    for route in routes:
        if (operation := operations[route.endpoint]) is not None:
            path = _VARIABLE.sub(r"{\1}", route.pattern)
            paths.setdefault(path, {})[route.method.lower()] = operation
    return paths


def add_security(document: dict[str, Any], routes: Iterable[Route], visitor: Visitor) -> None:
    """Say which operations need a token, on a server that has any."""
    if not (visitor.private or visitor.has_tokens):
        return
    how = "Or put /t/<token> before the path."
    components = document["components"]
    components["securitySchemes"] = {
        "token": {"type": "http", "scheme": "bearer", "description": how}
    }
    document["security"] = [{"token": []}] if visitor.private else [{"token": []}, {}]
    refusal = {"description": "The token is missing, wrong, revoked or expired."}
    public = {_VARIABLE.sub(r"{\1}", each.pattern) for each in routes if each.subject.is_public}
    for path, methods in document["paths"].items():
        for operation in methods.values():
            operation["responses"] = dict(
                sorted((operation["responses"] | {"401": refusal}).items())
            )
            if path in public:
                operation["security"] = [{"token": []}, {}]
