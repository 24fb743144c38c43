"""/search, and a room's q=, which follows the same rule."""

import base64
from unicodedata import normalize
from urllib.parse import quote

import pytest

from tcchat.chat.commands import Redact
from tcchat.chat.operations import search
from tests.chat.mail import next_of, send
from tests.chat.support import fill, fill_notes, ok, refused, seqs, submit, view
from tests.chat.test_members import tool


def places(page):
    return [
        f"{hit['room']}:{hit['seq']}" if "room" in hit else f"{hit['ns']}/{hit['key']}"
        for hit in page["hits"]
    ]


async def found(server, q, query=""):
    return places(await view(server, f"/search?q={quote(q)}&{query}"))


async def pages(server, path):
    while path:
        page = await server.json(path)
        assert page["complete"] == (page["next"] is None)
        path = page["next"]
        yield places(page)


@pytest.mark.parametrize(
    ("q", "expected"),
    [
        ("pol-358", [1]),
        ("SRC/api.py", [2]),
        ("数据库", [2]),
        ("STRASSE", [3]),
        ("straße", [3]),
        ("the fix", [2, 1]),
        ('"the fix"', [1]),
        ('"the fix" missing', []),
        ("patch 数据库", [2]),
        ('key="v"', [2]),
        ("binary", []),
    ],
)
async def test_words_and_phrases_occur_literally_in_a_text_or_a_text_body(server, q, expected):
    await send(server, text="The fix for POL-358")
    await send(server, text="a patch", body='fix the\nsrc/api.py 数据库 key="v"')
    await send(server, text="pol 358 src api", body="Straße")
    await send(server, text="file", body_base64=base64.b64encode(b"\xffbinary").decode())
    assert await found(server, q) == [f"a:{seq}" for seq in expected]
    assert seqs(await view(server, f"/r/a?q={quote(q)}")) == sorted(expected)


@pytest.mark.parametrize("phrase", ["می\u200cخواهم بروم", "ශ්\u200dරී ලංකා"])
async def test_a_phrase_with_a_joiner_is_found_in_a_body(server, phrase):
    await send(server, text="notes", body=f"{'x ' * 200}{phrase}{' y' * 200}")
    [hit] = (await view(server, "/search?q=" + quote(f'"{phrase}"')))["hits"]
    assert phrase.split()[-1] in hit["snippet"]


@pytest.mark.parametrize("form", ["NFC", "NFD"])
@pytest.mark.parametrize("word", ["Résumé.pdf", "한글", "ガイド", "ἀρχῶν"])
async def test_a_word_is_found_whether_its_marks_are_composed_or_not(server, word, form):
    for stored in (normalize("NFC", word), normalize("NFD", word)):
        await send(server, text=f"see {stored}")
        await send(server, text="notes", body=f"{'x ' * 200}{stored}{' y' * 200}")
    q = quote(normalize(form, word))
    hits = (await view(server, f"/search?q={q}"))["hits"]
    assert [word in normalize("NFC", hit["snippet"]) for hit in hits] == [True] * 4
    assert seqs(await view(server, f"/r/a?q={q}")) == [1, 2, 3, 4]


async def test_hits_come_newest_first_across_rooms_and_notes_on_every_page(server):
    expected = []
    for number in range(12):
        await server.advance(1)
        if room := ("a", "b", "a", "")[number % 4]:
            expected.append(f"{room}:{await send(server, room, 'the needle')}")
            await fill(server, room, 200)
        else:
            await ok(server.get(f"/kv/n/k{number}/set/the%20needle"))
            expected.append(f"n/k{number}")
    for limit in (1, 5, 12):
        path = f"/search?q=%22the+needle%22&ns=n&limit={limit}&format=json"
        assert [hit async for page in pages(server, path) for hit in page] == expected[::-1]
    assert await found(server, "needle", "r=b&from=ada") == ["b:403", "b:202", "b:1"]
    assert await found(server, "needle", "from=bot") == []


async def test_a_search_that_stops_short_goes_on_and_misses_nothing(server, monkeypatch):
    monkeypatch.setattr(search, "MAX_SCANNED_MESSAGES", 20)
    monkeypatch.setattr(search, "_SLICE", 7)
    rooms = [f"r{number}" for number in range(9)]
    for room in rooms:
        await send(server, room, "needle")
        await fill(server, room, 30)
    await fill_notes(server, "n", [f"k{number}" for number in range(20)], "needle")
    every = [page async for page in pages(server, "/search?q=needle&ns=n&limit=99&format=json")]
    assert len(every) > 9
    expected = [*(f"{room}:1" for room in rooms), *(f"n/k{number}" for number in range(20))]
    assert sorted(hit for page in every for hit in page) == sorted(expected)


async def test_redacted_expired_and_unlisted_text_never_shows(server):
    for room in ("a", "e-a", "p-a"):
        await send(server, room, "needle", body="needle too")
    for path in ("k/set/needle?ttl=5", "p-k/set/needle"):
        await ok(server.get(f"/kv/n/{path}"))
    assert set(await found(server, "needle", "ns=n")) == {"a:1", "e-a:1", "n/k"}
    assert set(await found(server, "needle")) == {"a:1", "e-a:1"}
    await submit(server, Redact, "a", 1)
    await server.advance(3600)
    assert await found(server, "needle", "ns=n") == await found(server, "redacted") == []
    assert await found(server, "needle", "r=p-a") == ["p-a:1"]


async def test_what_is_redacted_while_a_search_runs_does_not_show(server, monkeypatch):
    await send(server, "b", "older")
    await server.advance(1)
    await send(server, text="needle")
    context = type(server.daemon.chat.context)
    next_turn, turns = context.next_turn, []

    async def redacting(self, call):
        turns.append(call)
        if len(turns) == 4:  # the rooms were listed, and the two newest have been read
            await submit(server, Redact, "a", 1)
        return await next_turn(self, call)

    monkeypatch.setattr(context, "next_turn", redacting)
    assert await found(server, "needle") == []
    assert len(turns) >= 4


async def test_a_snippet_is_one_line_around_the_match(server):
    await send(server, text="log", body="ß" * 9000 + "\n[9] <ada> Needle here\n" + "x" * 9000)
    [hit] = (await view(server, "/search?q=needle"))["hits"]
    assert "ßß [9] <ada> Needle here xx" in hit["snippet"]
    assert len(hit["snippet"]) <= 162
    short = await ok(server.get("/search?q=needle"))
    assert short.lines == ["!! untrusted content", f"[a:1] 0s ago <~ada> {hit['snippet']}"]
    by_tool = await tool(server, "search", q="needle")
    assert by_tool.splitlines()[1:] == ["room a", f"1 ~ada 0s ago: {hit['snippet']}"]


async def test_a_short_reply_that_is_full_goes_on_from_its_last_hit(server):
    await fill(server, "a", 6, "needle {} " + "x" * 150)
    first = await ok(server.get("/search?q=needle&max_chars=1000"))
    second = await ok(server.get(next_of(first)))
    shown = [line[:5] for line in first.lines + second.lines if line.startswith("[")]
    assert shown == [f"[a:{seq}]" for seq in range(6, 0, -1)]


@pytest.mark.parametrize("query", ["", "q=%22%22", "q=a&cursor=x", "q=a&ns=A", "query=a"])
async def test_a_bad_search_is_refused(server, query):
    await refused(server.get(f"/search?{query}"), "400 bad ")


async def test_curly_quotes_mark_a_phrase(server):
    await send(server, text="fix the port")
    await send(server, text="the fix")
    assert await found(server, "“fix the”") == ["a:1"]
