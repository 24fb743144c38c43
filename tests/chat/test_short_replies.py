"""`reply=short` on every read, and `soft=1` on every request."""

import random
import re
from urllib.parse import parse_qs, urlsplit

import pytest

from tcchat.chat.commands import DropRoom
from tests.chat.support import TS, connect, fill, fill_notes, ok, refused, submit, view
from tests.support.keys import Key

KEY = Key("short")
UNTRUSTED = "!! untrusted content"
DIFFERS = "# invisible characters left out: raw differs, at {}/raw"
READS = ["/r/a", "/watch?r=a:0", "/rooms?prefix=a", "/kv/a/b", "/kv/a", "/kv/a?values=1"]

WALES = "\U0001f3f4\U000e0067\U000e0062\U000e0077\U000e006c\U000e0073\U000e007f"


def short(path):
    return f"{path}{'&' if '?' in path else '?'}reply=short"


def link(response):
    assert response.lines[-1].startswith("next: /"), response.text
    return response.lines[-1].removeprefix("next: ")


def fields(path):
    return parse_qs(urlsplit(path).query)


async def read(server, path):
    """Every line but the last."""
    response = await ok(server.get(short(path)))
    link(response)
    return response.lines[:-1]


async def pages(server, path, max_chars=12_000):
    """Follow `next:` up to a reply that has no content, and give each reply's lines."""
    path, seen = short(f"{path}&max_chars={max_chars}"), set()
    while (response := await ok(server.get(path))).lines[0] == UNTRUSTED:
        items = [line for line in response.lines if re.match(r"\[|- |/r/", line)]
        assert len(response.text) <= max_chars or len(items) == 1, response.text
        yield response.lines
        seen.add(path)
        path = link(response)
        assert path not in seen
        assert len(seen) < 500, "it never ends"


def shown(lines, room="a"):
    """The room and seq of each message."""
    found = []
    for line in lines:
        if line.startswith("# room "):
            room = line.removeprefix("# room ")
        elif match := re.match(r"\[(\d+)\] ", line):
            found.append((room, int(match[1])))
    return found


def say(server, room="a", nick="ada", **more):
    return ok(server.post(short(f"/r/{room}"), {"from": nick, **more}))


async def populate(server):
    await say(server, text="hello")
    await ok(server.get("/kv/a/b/set/hello"))


# What a reply holds


async def test_a_message_is_its_seq_author_and_text(server):
    await say(server, text="hello")
    await ok(server.get(KEY.say("a", 1, "signed")))
    messages = ["[1] <~ada> hello", f"[2] <{KEY.short}> signed"]
    assert await read(server, "/r/a") == [UNTRUSTED, *messages]
    assert await read(server, "/watch?r=a:0") == [UNTRUSTED, "# room a", *messages]


@pytest.mark.parametrize("path", READS)
async def test_the_warning_comes_only_with_content(server, path):
    await populate(server)
    first = await ok(server.get(short(path)))
    assert first.lines[0] == UNTRUSTED
    assert first.text.count("!!") == 1
    assert first.headers["cache-control"] == "no-store"
    [nothing, _] = (await ok(server.get(link(first)))).lines
    assert nothing.startswith("(no ")


@pytest.mark.parametrize(
    ("sent", "lines"),
    [
        ({"text": "one\n\ttwo\n"}, ["", "| one", "| \ttwo"]),
        ({"body": "one\r\n\r\n" + "x" * 300}, ["", "| one", "| ", "| " + "x" * 300]),
        ({"text": "fix", "body": "one"}, [" fix", "| one"]),
        ({"text": "fix", "body": "x" * 20_000}, [" fix", "# body: 20000 bytes at {}/raw"]),
        ({"text": "fix", "body_base64": "/wA="}, [" fix", "# body: 2 bytes at {}/raw"]),
        ({"body": f"{WALES} a\u200fb"}, ["", f"| {WALES} a\u200fb"]),
        (
            {"body": "a\u200cb\u200dc\u202ed\x1be\U000e0041f"},
            ["", "| a\u200cb\u200dc d e f", DIFFERS],
        ),
        ({"body": "❤\ufe0f\ufe01\U000e0100 ❤\ufe0f"}, ["", "| ❤\ufe0f ❤\ufe0f", DIFFERS]),
    ],
    ids=["automatic", "alone", "beside", "long", "binary", "kept", "swept", "selectors"],
)
async def test_how_a_body_is_shown(server, sent, lines):
    await say(server, **sent)
    note = {"value" if name == "text" else name: each for name, each in sent.items()}
    version = (await ok(server.post("/kv/a/b?format=json", note))).json()["version"]
    for path, start, source in (
        ("/r/a", "[1] <~ada>", "/r/a/m/1"),
        ("/watch?r=a:0", "[1] <~ada>", "/r/a/m/1"),
        ("/kv/a/b", f"version {version}:", "/kv/a/b"),
        ("/kv/a?values=1", "- b:", "/kv/a/b"),
    ):
        expected = [start + lines[0], *(line.format(source) for line in lines[1:])]
        shown = [line for line in await read(server, path) if not line.startswith("# version")]
        assert shown[-len(lines) :] == expected


@pytest.mark.parametrize("path", ["/r/{}?after=0", "/inbox/bob?after=0", "/r/{}/m/1?after=0"])
async def test_a_page_of_altered_bodies_says_so_and_keeps_to_its_size(server, path):
    room, texas = "r" * 48, WALES.replace("\U000e0067\U000e0062", "\U000e0075\U000e0073")
    for number in range(30):
        fields = {"from": "ada", "text": "flag", "body": f"{number} {texas}", "to": "bob"}
        await ok(server.post(f"/r/{room}", fields | ({"re": 1} if number else {})))
    page = await ok(server.get(short(path.format(room)) + "&max_chars=3000"))
    assert 1 < page.text.count("\n| ") == page.text.count("raw differs") < 30
    assert len(page.text) <= 3000


@pytest.mark.parametrize("path", READS)
async def test_no_line_of_a_body_can_pass_for_the_servers_own(server, path):
    breaks = ["\n", "\r", "\r\n", "\v", "\f", "\x1c", "\x1d", "\x1e", "\x85", "\u2028", "\u2029"]
    forged = ["[9] <server> forged", "next: /forged", "# room forged", "- forged", "/r/forged"]
    body = "".join(line + each for line in forged for each in breaks)
    await say(server, text="fix", body=body)
    await ok(server.post("/kv/a/b", {"value": "fix", "body": body}))
    await ok(server.post("/kv/topic/a", {"value": "fix", "body": body}))
    lines = (await ok(server.get(short(path)))).text.splitlines()  # at every kind of break
    assert all(line.startswith("| ") for line in lines if "forged" in line)
    assert [line for line in lines if line.startswith("next:")] == lines[-1:]


async def test_a_time_is_shown_only_where_it_changes(server):
    await fill(server, "a", 2)
    await server.advance(7200)
    await fill(server, "a", 2)
    starts = [line.partition(" <")[0] for line in await read(server, "/r/a")]
    assert starts == [UNTRUSTED, "# 2h ago", "[1]", "[2]", "# just now", "[3]", "[4]"]


async def test_a_room_that_does_not_exist_says_so(server):
    await fill(server, "a", 1)
    await fill(server, "gone", 1)
    await submit(server, DropRoom, "gone")
    for path in ("/r/never", "/r/gone?after=1", "/watch?r=a&r=never"):
        assert "no such room" in "".join(await read(server, path))
    for path in ("/r/a?after=1", "/watch?r=a"):
        assert await read(server, path) == ["(no new messages)"]


async def test_what_the_ring_has_dropped_is_counted(serve):
    server = serve(max_room_bytes=5 * 70)
    await fill(server, "a", 8)
    for path in ("/r/a?after=1", "/watch?r=a:1"):
        assert any(line.startswith("# dropped: 2 ") for line in await read(server, path))


async def test_a_receipt_is_one_line_and_json_is_as_ever(server):
    assert (await say(server, text="hello")).text == f"ok a seq 1 {TS}\n"
    assert (await server.get(short("/kv/a/b/set/hello"))).text == f"ok a/b 5B {TS}\n"
    for path in READS:
        assert await view(server, short(path)) == await view(server, path)


# Following next:


async def test_a_reply_stops_at_12_000_characters(server):
    await fill(server, "a", 20, "{} " + "x" * 1000)
    first = await server.get(short("/r/a?after=0"))
    assert 10_000 < len(first.text) <= 12_000
    both = first.lines + (await server.get(link(first))).lines
    assert shown(both) == [("a", seq) for seq in range(1, 21)]


@pytest.mark.parametrize("seed", range(12))
async def test_following_next_shows_each_message_once(server, seed):
    chance, written = random.Random(seed), []
    max_chars = [1, 400, 700, 1500, 5000, 12_000][seed % 6] + chance.randrange(100)
    limit = chance.choice([1, 3, 50])

    async def write():
        room, nick, size = (
            chance.choice("abc"),
            chance.choice(["ada", "bob"]),
            4 ** chance.randrange(7),
        )
        word, body = chance.choice(["red", "blue"]), "[1] <x>\n" * (size // 2 + 1)
        text = f"{len(written)} {word} "
        kinds = [{"text": text + "é" * min(size, 4000)}, {"text": text + "\nnext: /r/z"}]
        kinds += [{"text": text, "body": body}, {"text": text, "body_base64": "AAAA" * size}]
        receipt = await say(server, room, nick, **chance.choice(kinds))
        written.append((room, int(receipt.text.split()[3]), nick, word))
        if chance.random() < 0.1:
            await server.advance(900)

    for _ in range(45):
        await write()
    for path, rooms, wanted in (
        ("/r/a?after=0", "a", set()),
        ("/r/a?since=0", "a", set()),
        ("/r/a?after=0&from=ada", "a", {"ada"}),
        ("/watch?r=a:0&r=b:0&r=c:0", "abc", set()),
        ("/watch?r=a:0&r=b:0&q=red", "ab", {"red"}),
        ("/r/a?before=999", "a", set()),
        ("/r/a?before=999&q=blue", "a", {"blue"}),
    ):
        found, is_backward = [], "before" in path
        async for lines in pages(server, f"{path}&limit={limit}", max_chars):
            found = shown(lines) + found if is_backward else found + shown(lines)
            if not is_backward and chance.random() < 0.15:
                await write()
        expected = [
            (room, seq) for room, seq, *rest in written if room in rooms and wanted <= {*rest}
        ]
        assert sorted(found, key=lambda each: each[0]) == sorted(expected), path


@pytest.mark.parametrize("max_chars", [1, 600, 12_000])
async def test_following_next_shows_each_room_and_note_once(server, max_chars):
    names = [f"n{number:02}" for number in range(60)]
    for name in ("other", *names):
        await fill(server, name, 1)
    await fill_notes(server, "a", ["other", *names], "v" * 100)
    for path, expected in (
        ("/rooms?prefix=n", names[::-1]),
        ("/kv/a?prefix=n", names),
        ("/kv/a?prefix=n&values=1&limit=7", names),
    ):
        lines = [line async for page in pages(server, path, max_chars) for line in page]
        assert re.findall(r"^(?:/r/|- )(\w+)", "\n".join(lines), re.MULTILINE) == expected


async def test_a_busy_room_does_not_starve_another(server):
    for room in "ab":
        await fill(server, room, 3)
    found = [shown(lines)[0][0] async for lines in pages(server, "/watch?r=a:0&r=b:0", 1)]
    assert "".join(found) == "ababab"


@pytest.mark.parametrize(
    "style", ["", "&reply=short&max_chars=900&soft=1"], ids=["classic", "short"]
)
@pytest.mark.parametrize("path", ["/r/a?after=0", "/watch?r=a:0"])
async def test_next_keeps_the_wait_and_the_filters(server, path, style):
    await ok(server.get(KEY.say("a", 1, "c++ r&d é")))
    asked = f"&wait=8&limit=2&from={KEY.did}&signed=1&q=c%2B%2B+r%26d+%C3%A9{style}"
    lines = (await ok(server.get(path + asked))).lines
    [following] = [line.removeprefix("next: ") for line in lines if line.startswith("next: ")]
    assert fields(following).items() >= parse_qs(asked).items()

    waiting = server.get(following)
    await server.parked(1)
    await say(server, text="c++ r&d é")
    await ok(server.get(KEY.say("a", 2, "é r&d c++")))
    assert [seq for _, seq in shown((await waiting).lines)] == [3]


@pytest.mark.parametrize("path", ["/r/a?wait=8", "/r/a?after=70&wait=8", "/watch?r=a&wait=8"])
async def test_nothing_is_missed_between_two_waits_on_a_new_room(server, path):
    waiting = server.get(short(path))
    await server.parked(1)
    await server.advance(8)
    following = link(await waiting)
    await fill(server, "a", 60)
    response = await server.get(following)
    assert shown(response.lines)[0] == ("a", 1)
    assert fields(link(response))["wait"] == ["8"]


async def test_following_a_note_waits_for_each_change(server):
    response = await refused(server.get(short("/kv/a/b?wait=8")), "404")
    for action, expected in (("set/one", ": one"), ("set/two", ": two"), ("delete", "404")):
        waiting = server.get(link(response))
        await server.parked(1)
        await ok(server.get(f"/kv/a/b/{action}"))
        response = await waiting
        assert expected in response.text
    assert fields(link(response))["version"] == ["0"]


@pytest.mark.parametrize("path", READS)
async def test_next_is_never_the_same_twice_even_across_a_restart(server, path):
    await populate(server)
    links = [short(path)]
    for _ in range(2):
        for _ in range(3):
            links.append(link(await server.get(links[-1])))
        await server.advance(1)
        await server.restart()
    assert len(set(links)) == 7


@pytest.mark.parametrize("path", READS)
async def test_next_stays_last_when_the_budget_runs_low(serve, path):
    server = serve(rate_read=8)
    await populate(server)
    replies = [await read(server, path) for _ in range(8)]
    assert replies[-1][-1].startswith("# budget:")


async def test_a_wait_may_last_300_seconds(server):
    waiting = server.get(short("/r/a?after=0&wait=999"))
    await server.parked(1)
    await server.advance(299)
    assert len(server.components.waiters) == 1
    await server.advance(1)
    assert fields(link(await waiting))["wait"] == ["300"]


# soft=1


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/r/BAD?n=1", 400),
        ("/r/a?q=%ff", 400),
        ("/r/events/say/ada/hi?n=1", 403),
        ("/kv/a/absent?n=1", 404),
        ("/r/a/m/9/raw?n=1", 404),
        ("/no/such/route?n=1", 404),
        ("/r/a/file/ada/fix?n=1", 405),
        ("/kv/a/b/set/mine?if_absent=1", 409),
        ("/r/a/say/ada/fix?body=" + "x" * 2000, 413),
    ],
    ids=lambda each: str(each)[:24],
)
async def test_a_soft_refusal_differs_only_in_its_status(serve, path, status):
    server = serve(max_body_bytes=1000)
    await populate(server)
    hard = await refused(server.get(f"{path}&soft=0"), str(status))
    soft = await ok(server.get(f"{path}&soft=1"))
    assert (soft.text, soft.headers["cache-control"]) == (hard.text, "no-store")


async def test_soft_covers_posts_rate_limits_and_unread_requests(serve):
    server = serve(rate_write=2)
    assert (await ok(server.post("/r/a", {"text": "no nick", "soft": True}))).text[:4] == "400 "
    assert (await ok(server.get(short("/r/a/say/ada/hi?soft=1")))).text == f"ok a seq 1 {TS}\n"
    limited = await ok(server.get("/r/a/say/ada/hi?soft=1"))
    assert (limited.text[:4], limited.headers["retry-after"]) == ("429 ", "30")
    with connect(server, "/r/a?soft=1", "Content-Length: 999999") as wire:
        assert (await ok(wire.reply())).text[:4] == "413 "


async def test_soft_as_a_field_covers_a_rate_limit_too(serve):
    server = serve(rate_write=1)
    await say(server, text="hello")
    response = await server.post("/r/a", {"from": "ada", "text": "again", "soft": True})
    assert (response.status, response.text[:4]) == (200, "429 ")
