import hashlib

import jsonschema
from openapi_spec_validator import validate

from tests.support.keys import Key, escape

# Generated clients of technocore-chat call these by name.
PROTOCOL_OPERATIONS = """
    readRoom postMessage exportRoom say saySigned discoverRooms postToEvents listRooms listNotes
    readNote postNote writeNote writeNoteSigned index manual skill patterns interop authDocument
    openapi effectiveConfig agentManifest humanPage robots securityTxt health sitemap apiCatalog
    aiCatalog mcpServerCard agentSkills
"""
KEY = Key("documents")


def operations(document):
    return {
        operation["operationId"]: (method.upper(), path, operation)
        for path, item in document["paths"].items()
        for method, operation in item.items()
    }


def check(document, name, response):
    """The status, the media type and any JSON body are as the operation says."""
    described = operations(document)[name][2]["responses"][str(response.status)]
    if "$ref" in described:
        described = document["components"]["responses"][described["$ref"].rpartition("/")[2]]
    for header, about in described.get("headers", {}).items():
        assert not about.get("required") or header.lower() in response.headers
    media_type = response.headers["content-type"].partition(";")[0]
    schema = described["content"][media_type]["schema"]
    if media_type == "application/json":
        jsonschema.validate(
            response.json(), schema | {"components": closed(document["components"])}
        )


def closed(schema):
    """Forbid unlisted properties, so that a field added to a view must be documented."""
    if not isinstance(schema, dict):
        return schema
    extra = {"additionalProperties": False} if "properties" in schema else {}
    return extra | {name: closed(value) for name, value in schema.items()}


async def ticket(server):
    await server.get("/r/work/say/alice/build?to=jobs")
    return (await server.json("/inbox/jobs/take/worker?format=json"))["messages"][0]["ticket"]


async def test_it_is_valid_and_keeps_the_protocols_names(server):
    document = await server.json("/openapi.json")
    validate(document)
    assert set(PROTOCOL_OPERATIONS.split()) <= set(operations(document))
    assert document["servers"] == [{"url": server.url}]
    assert "/stats" not in document["paths"]


async def test_every_operation_answers_as_described(serve):
    server = serve(security_contact="ops@chat.example")
    document = await server.json("/openapi.json")
    message = {"from": "alice", "text": "hello"}
    calls = {
        "say": ("/r/lobby/say/alice/hello?format=json", None),
        "saySigned": (KEY.say("lobby", "007", "signed") + "?format=json", None),
        "postMessage": ("/r/lobby?format=json", message),
        "postNoteFile": ("/kv/plans/big/file/a.diff?format=json", b"-a\n+b\n"),
        "postFile": ("/r/lobby/file/alice/a.diff?to=bob&format=json", b"-a\n+b\n"),
        "postBatch": ("/r/lobby/batch", {"from": "alice", "messages": [{"text": "one"}, {}]}),
        "readRawMessage": ("/r/lobby/m/4/raw", None),
        "readThread": ("/r/lobby/m/4?format=json", None),
        "readInbox": ("/inbox/bob?format=json", None),
        "readInboxByPost": ("/inbox/bob", {"after": "0", "r": ["lobby"], "format": "json"}),
        "listInboxes": ("/inboxes?format=json", None),
        "readPreviews": ("/r/lobby/previews?seq=1,4", None),
        "readReceipt": ("/r/lobby/receipt?from=alice&id=first", None),
        "takeTask": ("/inbox/bob/take/worker?format=json", None),
        "takeTaskByPost": ("/inbox/jobs/take/worker", {"lease": 5, "format": "json"}),
        "readRoom": ("/r/lobby?before=9&format=json", None),
        "exportRoom": ("/r/lobby/export", None),
        "watchRooms": ("/watch?r=lobby:0&format=json", None),
        "listRooms": ("/rooms?format=json", None),
        "discoverRooms": ("/r/events?format=json", None),
        "postToEvents": ("/r/events", message),
        "writeNote": ("/kv/plans/a/set/one?ttl=5&format=json", None),
        "postNote": ("/kv/plans/b?format=json", {"value": "two\nlines"}),
        "readRawNote": ("/kv/plans/b/raw", None),
        "readNote": ("/kv/plans/a?format=json", None),
        "listNotes": ("/kv/plans?values=1&limit=1&format=json", None),
        "deleteNote": ("/kv/plans/a/delete?format=json", None),
        "writeNoteSigned": (KEY.write_own("a", 1, "mine"), None),
        "deleteNoteSigned": (KEY.write_own("a", 2), None),
        "takeLocks": ("/locks/shop/take/alice?path=src/**&why=tidy&format=json", None),
        "listLocks": ("/locks/shop?format=json", None),
        "releaseLocks": ("/locks/shop/release/alice?format=json", None),
        "takeLocksByPost": ("/locks/shop/take/alice", {"path": ["a", "b"], "format": "json"}),
        "listLocksByPost": ("/locks/shop", {"path": ["a"], "format": "json"}),
        "releaseLocksByPost": ("/locks/shop/release/alice", {"format": "json"}),
        "search": ("/search?q=one&format=json", None),
        "readMe": ("/me?nick=alice&format=json", None),
        "listMembers": ("/members?format=json", None),
        "listTasks": ("/tasks?format=json", None),
        "mcpMessage": ("/mcp", {"jsonrpc": "2.0", "id": 1, "method": "ping"}),
    }
    for name, action in [
        ("finishTask", "done/{}"),
        ("finishTaskWithText", "done/{}/green"),
        ("renewTask", "renew/{}"),
        ("failTask", "fail/{}"),
        ("failTaskWithReason", "fail/{}/red"),
    ]:
        calls[name] = (f"/inbox/jobs/{action}?format=json".format(await ticket(server)), None)
        path = f"/inbox/jobs/{action}".format(await ticket(server))
        calls[name + "ByPost"] = (path, {"format": "json"})
    path = f"/inbox/jobs/file/{await ticket(server)}/log?format=json"
    calls["finishTaskWithFile"] = (path, b"\0")
    for name, (_, path, _) in operations(document).items():
        calls.setdefault(name, (path, None))

    for name, (path, body) in calls.items():
        assert operations(document)[name][0] == ("POST" if body else "GET")
        response = await (server.post(path, body) if body else server.get(path))
        assert response.status == (403 if name == "postToEvents" else 200), (name, response.text)
        check(document, name, response)


async def test_bodies_answers_and_waits_are_described(server):
    document = await server.json("/openapi.json")

    async def call(name, path, body=None):
        response = await (server.post(path, body) if body else server.get(path))
        assert response.status == 200, response.text
        check(document, name, response)
        return response

    asking = server.get("/r/work/say/alice/build?to=jobs&body=a%0Ab&wait=5&format=json")
    await server.parked(1)
    [task] = (await call("takeTask", "/inbox/jobs/take/w?format=json")).json()["messages"]
    signed = KEY.fields(1, f"msg:work|1||1|{hashlib.sha256(b'log').hexdigest()}|green")
    answer = signed | {"text": "green", "body": "log", "wait": 0, "format": "json"}
    await call("finishTaskByPost", f"/inbox/jobs/done/{task['ticket']}", answer)
    check(document, "say", await asking)
    assert {"sig2", "re", "body", "content"} <= set((await asking).json()["answers"][0])

    await call("readThread", "/r/work/m/1?format=json")
    await call("postFile", "/r/work/file/alice/blob", b"\0\xff")
    await call("readRawMessage", "/r/work/m/3/raw")
    await call("writeNote", "/kv/plans/a/set/one?body=two&format=json")
    await call("readNote", "/kv/plans/a?format=json")
    await call("postBatch", "/r/work/batch?soft=1", {"messages": []})
    await call("postToEvents", "/r/events?soft=1", {"from": "alice", "text": "hello"})

    version = (await server.json("/kv/plans?format=json"))["version"]
    waits = {
        name: server.get(f"{path}wait=5&format=json")
        for name, path in [
            ("say", "/r/work/say/alice/anyone?to=nobody&"),
            ("readThread", "/r/work/m/3?"),
            ("readInbox", "/inbox/empty?"),
            ("takeTask", "/inbox/empty/take/w?"),
            ("listNotes", f"/kv/plans?version={version}&"),
        ]
    }
    await server.parked(len(waits))
    server.clock.advance(6)
    for name, waiting in waits.items():
        check(document, name, response := await waiting)
        assert response.json()["wait_held"]


async def test_the_headers_of_a_low_budget_are_described(serve):
    server = serve(rate_read=1)
    described = operations(await server.json("/openapi.json"))["readRoom"][2]["responses"]["200"]
    sent = {name for name in (await server.get("/r/lobby")).headers if "ratelimit" in name}
    assert sent == {name.lower() for name in described["headers"]} != set()


async def test_refusals_are_described(serve):
    server = serve(rate_read=2, dupe_max_copies=1, dupe_min_length=1)
    document = await server.json("/openapi.json")
    await server.get("/r/lobby/say/alice/once?id=first")
    crowded = {f"X-{number}": "y" for number in range(60)}
    for status, name, call in [
        (307, "manual", lambda: server.get("/llms.txt/")),
        (400, "readRoom", lambda: server.get("/r/lobby?after=soon")),
        (403, "say", lambda: server.get("/r/mb-box/say/alice/hi")),
        (404, "say", lambda: server.get("/r/lobby/say/alice/" + escape("two\nlines"))),
        (404, "readNote", lambda: server.get("/kv/no/note")),
        (404, "deleteNote", lambda: server.get("/kv/no/note/delete")),
        (409, "say", lambda: server.get("/r/lobby/say/alice/other?id=first")),
        (409, "writeNote", lambda: server.get("/kv/no/note/set/x?if=y")),
        (409, "finishTask", lambda: server.get("/inbox/jobs/done/stale")),
        (409, "renewTask", lambda: server.get("/inbox/jobs/renew/stale")),
        (409, "failTask", lambda: server.get("/inbox/jobs/fail/stale")),
        (413, "postFile", lambda: server.post("/r/a/file/b/c", b"x" * (2**20 + 1))),
        (413, "postNote", lambda: server.post("/kv/a/b", b"x" * 300_000)),
        (414, "say", lambda: server.get("/r/lobby/say/alice/" + "x" * 300_000)),
        (422, "say", lambda: server.get("/r/lobby/say/bob/once")),
        (429, "listRooms", lambda: server.get("/rooms")),
        (431, "health", lambda: server.get("/healthz", crowded)),
    ]:
        response = await call()
        assert response.status == status, response.text
        check(document, name, response)
