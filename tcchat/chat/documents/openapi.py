"""The OpenAPI document: the router's routes, with their queries and the files in operations/."""

from collections.abc import Sequence
from importlib.resources import files
from typing import Any

from tcchat.chat.rules import parameters
from tcchat.chat.rules.kinds import Bounds
from tcchat.chat.rules.query import Taken
from tcchat.web.documents import Templates, Visitor, add_security, openapi_paths
from tcchat.web.routes import FREE, Route

Json = dict[str, Any]

# The channel, the router and the block list give these before any handler runs.
_ON_EVERY_ROUTE = ("307", "400", "403", "408", "413", "414", "431", "503")
_ON_EVERY_QUERY = parameters.SOFT, parameters.CACHE_BUSTER, parameters.REF
_NEVER_IN_A_BODY = parameters.FORMAT, parameters.CACHE_BUSTER, parameters.REF
_NICK_OR_DID = {"type": "string", "description": "A nick, or for a signed file the did:key."}
_IDEMPOTENCY_KEY = {
    "in": "header",
    "name": "Idempotency-Key",
    "description": "Another way to send id. Failing both, a POST's X-GitHub-Delivery or "
    "webhook-id header serves.",
    "schema": {"type": "string", "pattern": f'^"?{parameters.RETRY_ID_PATTERN[1:-1]}"?$'},
}


def describe(
    templates: Templates, routes: Sequence[Route], bounds: Bounds, visitor: Visitor
) -> Json:
    """Return all but the URLs that depend on where callers reach us. This is slow."""
    operations: Json = {}
    for file in (files(__package__) / "operations").iterdir():
        if file.name.endswith(".yaml"):
            operations |= templates.data(f"operations/{file.name}", visitor)
    paths = openapi_paths(routes, operations)
    document: Json = templates.data("templates/openapi.yaml", visitor)
    for route in {each.endpoint: each for each in routes}.values():
        if operation := operations[route.endpoint]:
            if route.query:
                _add_parameters(operation, route, bounds, document["components"]["schemas"])
            _add_refusals(operation, route)
            if route.cost is not FREE:
                _add_headers(operation["responses"], document["components"]["headers"])
    for methods in paths.values():
        if "post" in methods and methods["post"] is methods.get("get"):
            methods["post"] = _as_post(methods["get"])

    # /r/events has no route of its own, but the protocol gives its operations names.
    paths["/r/events"] = {
        method: _narrow(paths["/r/{room}"][method], own)
        for method, own in document["paths"]["/r/events"].items()
    }
    document["paths"] = dict(sorted(paths.items()))
    add_security(document, routes, visitor)
    return document


def _add_parameters(operation: Json, route: Route, bounds: Bounds, schemas: Json) -> None:
    """Put each parameter in the path, in the schema of a JSON body, or else in the query."""
    content = operation.get("requestBody", {}).get("content", {}).get("application/json")
    body = content and schemas[content["schema"]["$ref"].rpartition("/")[2]]
    described, taken = [], list(route.query.form.taken.values())
    own = [each.parameter for each in taken]
    for each in (*taken, *(Taken(each, ()) for each in _ON_EVERY_QUERY if each not in own)):
        parameter, schema = each.parameter, each.schema(bounds)
        schema |= {"default": parameter.default} if parameter.default else {}
        name = parameter.alias if parameter.alias in route.variables else parameter.name
        place = "path" if name in route.variables else "query"
        if body and place == "query" and parameter not in _NEVER_IN_A_BODY:
            body.setdefault("properties", {})[name] = schema
        elif not (route.takes_file and parameter in (parameters.BODY, parameters.BODY_BASE64)):
            if route.takes_file and name == "nick":
                schema = _NICK_OR_DID.copy()
            entry = {"in": place, "name": name, "description": schema.pop("description")}
            is_required = place == "path" or parameter.required
            described.append(entry | {"required": is_required, "schema": schema})
    if any(each.parameter is parameters.RETRY_ID for each in taken):
        described.append(_IDEMPOTENCY_KEY)
    operation["parameters"] = described + operation.get("parameters", [])


def _as_post(get: Json) -> Json:
    """Where a route takes both methods, each of its query's parameters is also a JSON field."""
    fields = {each["name"]: each["schema"] for each in get["parameters"] if each["in"] == "query"}
    schema = {"type": "object", "properties": fields}
    return get | {
        "operationId": get["operationId"] + "ByPost",
        "requestBody": {"content": {"application/json": {"schema": schema}}},
    }


def _add_refusals(operation: Json, route: Route) -> None:
    statuses = list(_ON_EVERY_ROUTE)
    if route.variables:
        statuses.append("404")
    if route.cost is not FREE:
        statuses.append("429")
    common = {status: {"$ref": f"#/components/responses/{status}"} for status in statuses}
    own = {str(status): response for status, response in operation["responses"].items()}
    if route.query:  # soft=1 sends a refusal's text with status 200
        content = {"text/plain": {"schema": {"type": "string"}}}
        own["200"] = own["200"] | {"content": own["200"]["content"] | content}
    operation["responses"] = dict(sorted((common | own).items()))


def _add_headers(responses: Json, headers: Json) -> None:
    shared = {name: {"$ref": f"#/components/headers/{name}"} for name in headers}
    success = responses["200"]
    responses["200"] = success | {"headers": success.get("headers", {}) | shared}


def _narrow(general: Json, own: Json) -> Json:
    """Return `general` for one fixed path, less the responses that `own` sets to null."""
    responses = general["responses"] | own.get("responses", {})
    return (general | own) | {
        "parameters": [each for each in general["parameters"] if each["in"] != "path"],
        "responses": {status: each for status, each in responses.items() if each},
    }
