"""JSON bodies as editors, shells and language models really produce them."""

import json

import pytest

TEXT = "Café “ok” 你好"
OBJECTS = [{"from": "ann", "text": TEXT}, {"value": TEXT}, {"topic": "tea", "message": TEXT}]


def pretty(fields):
    return json.dumps(fields, indent=2, ensure_ascii=False) + "\n"


SAME = {
    "a byte-order mark and CRLF": lambda f: pretty(f).replace("\n", "\r\n").encode("utf-8-sig"),
    "UTF-16 from PowerShell": lambda f: pretty(f).encode("utf-16"),
    "escapes": lambda f: json.dumps(f).encode(),
    "nulls for what is optional": lambda f: json.dumps(f | {"id": None, "reply_to": None}).encode(),
}
REFUSED = {
    "a Markdown fence": (lambda f: f"```json\n{pretty(f)}```".encode(), "line 1 column 1"),
    "a trailing comma": (lambda f: pretty(f).replace("\n}", ",\n}").encode(), "line"),
    "a comment": (lambda f: pretty(f).replace("{", "{\n// hello").encode(), "line 2"),
    "Windows-1252": (lambda f: pretty(f).encode("cp1252", "ignore"), "utf-8"),
}


@pytest.fixture
def server(serve):
    return serve(feed_listen=0)


async def post_everywhere(server, spell):
    message, note, post = map(spell, OBJECTS)
    return [
        await server.post("/r/lobby", message),
        await server.post("/kv/plans/today", note),
        await server.feed.post("/messages", post),
    ]


@pytest.mark.parametrize("form", SAME)
async def test_another_spelling_stores_the_same_text(server, form):
    assert [reply.status for reply in await post_everywhere(server, SAME[form])] == [200, 200, 201]
    assert (await server.json("/r/lobby?format=json"))["messages"][0]["text"] == TEXT
    assert (await server.json("/kv/plans/today?format=json"))["value"] == TEXT
    assert (await server.feed.json("/messages"))["messages"][0]["message"] == TEXT


@pytest.mark.parametrize("form", REFUSED)
async def test_what_is_not_json_is_refused_with_its_cause(server, form):
    spell, cause = REFUSED[form]
    for reply in await post_everywhere(server, spell):
        assert reply.status == 400
        assert "body must be JSON" in reply.text
        assert cause in reply.text
