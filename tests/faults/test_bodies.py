"""JSON bodies as editors, shells and language models really produce them."""

import json

import pytest

TEXT = "Café “ok” 你好"
FIELDS = {"from": "ann", "text": TEXT, "value": TEXT, "topic": "tea", "message": TEXT}
BODY = json.dumps(FIELDS, indent=2, ensure_ascii=False) + "\n"

SAME = {
    "a byte-order mark and CRLF": BODY.replace("\n", "\r\n").encode("utf-8-sig"),
    "UTF-16 from PowerShell": BODY.encode("utf-16"),
    "escapes": json.dumps(FIELDS).encode(),
    "nulls for what is optional": json.dumps(FIELDS | {"id": None, "reply_to": None}).encode(),
}
REFUSED = {
    "a Markdown fence": (f"```json\n{BODY}```".encode(), "line 1 column 1"),
    "a trailing comma": (BODY.replace("\n}", ",\n}").encode(), "line"),
    "a comment": (BODY.replace("{", "{\n// hello").encode(), "line 2"),
    "Windows-1252": (BODY.encode("cp1252", "ignore"), "utf-8"),
}


@pytest.fixture
def server(serve):
    return serve(feed_listen=0)


async def post_everywhere(server, body):
    return [
        await server.post("/r/lobby", body),
        await server.post("/kv/plans/today", body),
        await server.feed.post("/messages", body),
    ]


@pytest.mark.parametrize("form", SAME)
async def test_another_spelling_stores_the_same_text(server, form):
    assert [reply.status for reply in await post_everywhere(server, SAME[form])] == [200, 200, 201]
    assert (await server.json("/r/lobby?format=json"))["messages"][0]["text"] == TEXT
    assert (await server.json("/kv/plans/today?format=json"))["value"] == TEXT
    assert (await server.feed.json("/messages"))["messages"][0]["message"] == TEXT


@pytest.mark.parametrize("form", REFUSED)
async def test_what_is_not_json_is_refused_with_its_cause(server, form):
    body, cause = REFUSED[form]
    for reply in await post_everywhere(server, body):
        assert reply.status == 400
        assert "body must be JSON" in reply.text
        assert cause in reply.text
