import json
import re

import pytest

from tests.access.support import Member, issue
from tests.mcp_endpoint.support import CURRENT, META, REVISION_KEY, message, tool_call

LIST = {"MCP-Protocol-Version": CURRENT, "Mcp-Method": "tools/list"}
CALL = LIST | {"Mcp-Method": "tools/call", "Mcp-Name": "whoami"}


def fault(response):
    return response.status, response.json()["error"]["code"]


@pytest.mark.parametrize(
    ("offered", "agreed"),
    [
        *((each, each) for each in ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")),
        (CURRENT, "2025-11-25"),
        (["nonsense"], "2025-11-25"),
    ],
)
async def test_initialize_agrees_on_a_revision(server, offered, agreed):
    response = await server.post("/mcp", message("initialize", protocolVersion=offered))
    assert response.json()["result"]["protocolVersion"] == agreed
    assert response.headers["cache-control"] == "no-store"


async def test_a_notification_is_accepted_and_never_run(server):
    notification = tool_call("say", room="lobby", text="hello")
    del notification["id"]
    response = await server.post("/mcp", notification)
    assert (response.status, response.body) == (202, b"")
    assert (await server.json("/r/lobby?format=json"))["count"] == 0


@pytest.mark.parametrize("id", [0, -1, 10**30, "", 'a"é', "\ud800"])
async def test_the_id_comes_back_as_sent(server, id):
    reply = (await server.post("/mcp", message("ping") | {"id": id})).json()
    assert reply == {"jsonrpc": "2.0", "id": id, "result": {}}


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (b"{", (400, -32700)),
        (b"\xff", (400, -32700)),
        pytest.param(b'{"a":' + b"[" * 50_000, (400, -32700), id="deep"),
        (b"", (400, -32600)),
        ([], (400, -32600)),
        ([message("ping")] * 33, (400, -32600)),
        (message("ping") | {"jsonrpc": "1.0"}, (400, -32600)),
        (message("ping") | {"id": None}, (400, -32600)),
        (message("ping") | {"id": True}, (400, -32600)),
        (message("ping") | {"id": "x" * 257}, (400, -32600)),
        (message("ping") | {"params": []}, (400, -32600)),
        (message("resources/list"), (200, -32601)),
        (tool_call("_write"), (200, -32602)),
        (message("tools/call", name=["say"]), (200, -32602)),
        (message("tools/call", name="say", arguments=[]), (200, -32602)),
    ],
)
async def test_a_malformed_message_gets_its_error(server, body, expected):
    assert fault(await server.post("/mcp", body)) == expected


@pytest.mark.parametrize(
    ("body", "headers", "expected"),
    [
        (message("tools/list"), LIST, (400, -32602)),
        (message("tools/list", _meta={REVISION_KEY: CURRENT}), LIST, (400, -32602)),
        (message("tools/list", _meta=META), {}, (400, -32020)),
        (message("tools/call", name="whoami", _meta=META), LIST, (400, -32020)),
        (message("tools/call", name="say", _meta=META), CALL, (400, -32020)),
        (message("ping", _meta=META), LIST | {"Mcp-Method": "ping"}, (404, -32601)),
    ],
)
async def test_the_current_revision_checks_its_envelope(server, body, headers, expected):
    assert fault(await server.post("/mcp", body, headers)) == expected


@pytest.mark.parametrize(
    ("name", "status"),
    [
        ("=?base64?d2hvYW1p?=", 200),
        ("=?base64?c2F5?=", 400),
        ("=?base64?d2hv!YW1p?=", 400),
        ("=?base64?/w==?=", 400),
        ("=?BASE64?d2hvYW1p?=", 400),
    ],
)
async def test_the_name_header_may_be_base64(server, name, status):
    body = message("tools/call", name="whoami", _meta=META)
    response = await server.post("/mcp", body, CALL | {"Mcp-Name": name})
    assert response.status == status
    assert response.json().get("error", {}).get("code") == (-32020 if status == 400 else None)


async def test_a_wrong_token_is_called_invalid_and_a_missing_one_is_not(server):
    await issue(server, "ada")
    missing = await server.post("/mcp", message("ping"))
    assert (missing.status, missing.headers["www-authenticate"]) == (401, "Bearer")
    for wrong in (Member(server, "tcc_wrong"), Member(server, "tcc_wrong").by_url):
        response = await wrong.post("/mcp", message("ping"))
        challenge = response.headers["www-authenticate"]
        assert response.status == 401
        assert re.fullmatch(
            r'Bearer error="invalid_token", error_description="this token is wrong[ !#-\[\]-~]+"',
            challenge,
        )


async def test_an_unknown_revision_is_told_the_known_ones(server):
    body = message("tools/list", _meta=META | {REVISION_KEY: "2099-01-01"})
    response = await server.post("/mcp", body, LIST | {"MCP-Protocol-Version": "2099-01-01"})
    assert fault(response) == (400, -32022)
    assert CURRENT in response.json()["error"]["data"]["supported"]


async def test_a_bom_and_another_content_type_change_nothing(server):
    body = b"\xef\xbb\xbf" + json.dumps(message("ping")).encode() + b"\r\n"
    response = await server.post("/mcp", body, {"Content-Type": "text/plain"})
    assert response.json()["result"] == {}


@pytest.mark.parametrize("method", ["GET", "DELETE"])
async def test_there_is_no_stream_to_open_or_session_to_end(server, method):
    response = await server.request(method, "/mcp")
    assert (response.status, response.headers["allow"]) == (405, "POST")


@pytest.mark.parametrize(
    ("origin", "host", "allowed"),
    [
        ("http://127.0.0.1:8080", "127.0.0.1:8080", True),
        ("http://localhost:8080", "localhost:8080", True),
        ("http://[::1]:8080", "[::1]:8080", True),
        ("https://chat.example", "127.0.0.1:8080", True),
        ("https://app.example", "chat.example", True),
        ("http://rebound.example:8080", "rebound.example:8080", False),
        ("http://127.0.0.1.example", "127.0.0.1.example", False),
        ("http://localhost:3000", "localhost:8080", False),
        ("http://chat.example", "chat.example", False),
        ("http://[:::]", "[:::]", False),
        ("null", "127.0.0.1:8080", False),
    ],
)
async def test_only_known_origins_get_in(serve, origin, host, allowed):
    server = serve(public_url="https://Chat.example:443/a", cors_origins="https://app.example")
    body = tool_call("say", room="lobby", text="hello")
    response = await server.post("/mcp", body, {"Origin": origin, "Host": host})
    assert response.status == (200 if allowed else 403)
    assert (await server.json("/r/lobby?format=json"))["count"] == allowed


async def test_the_card_points_to_the_endpoint(serve):
    server = serve()
    response = await server.get("/.well-known/mcp/server-card.json")
    [remote] = response.json()["remotes"]
    assert (remote["type"], remote["url"]) == ("streamable-http", f"{server.url}/mcp")
    assert response.headers["cache-control"] == "no-store"

    response = await serve(public_url="https://chat.example").get(
        "/.well-known/mcp/server-card.json"
    )
    assert response.json()["remotes"][0]["url"] == "https://chat.example/mcp"
    assert "public" in response.headers["cache-control"]
