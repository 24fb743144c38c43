"""The OpenAPI document: the router's routes, described by the files in operations/."""

from collections.abc import Sequence
from importlib.resources import files
from typing import Any

from tcchat.web.documents import Templates, openapi_paths
from tcchat.web.router import Cost, Route

# The channel, the router and the block list give these before any handler runs.
_ON_EVERY_ROUTE = ("307", "400", "403", "408", "413", "414", "431", "503")


def describe(templates: Templates, routes: Sequence[Route]) -> dict[str, Any]:
    """Everything but the URLs that depend on where callers reach us. Slow."""
    operations: dict[str, Any] = {}
    for file in sorted((files(__package__) / "operations").iterdir(), key=str):
        if file.name.endswith(".yaml"):
            operations |= templates.data(f"operations/{file.name}")
    paths = openapi_paths(routes, operations)
    for route in routes:
        if operation := operations[route.endpoint]:
            _add_refusals(operation, route)

    document: dict[str, Any] = templates.data("templates/openapi.yaml")
    # /r/events has no route of its own, but the protocol gives its operations names.
    for path, item in document["paths"].items():
        for method, operation in item.items():
            served_by = paths["/r/{room}"][method]
            operation["parameters"] = [p for p in served_by["parameters"] if p["in"] != "path"]
            own = operation.get("responses", {})
            operation["responses"] = served_by["responses"] | own
        paths[path] = item
    return document | {"paths": dict(sorted(paths.items()))}


def _add_refusals(operation: dict[str, Any], route: Route) -> None:
    statuses = list(_ON_EVERY_ROUTE)
    if route.variables:
        statuses.append("404")
    if route.cost is not Cost.FREE:
        statuses.append("429")
    common = {status: {"$ref": f"#/components/responses/{status}"} for status in statuses}
    own = {str(status): response for status, response in operation["responses"].items()}
    operation["responses"] = dict(sorted((common | own).items()))
