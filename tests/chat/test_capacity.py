"""Rings, the byte budget, and the caps on rooms and notes."""

import pytest

from tests.chat.support import fill, ok, reap_after, refused, seqs, stored, view
from tests.support.keys import Key

KEY = Key("capacity")


async def size(server, room):
    return len((await server.get(f"/r/{room}/export")).body)


async def test_a_ring_drops_only_what_it_must_and_never_its_newest(serve):
    server = serve(max_room_bytes=5 * 70)
    await fill(server, "a", 6)
    assert seqs(await view(server, "/r/a")) == [2, 3, 4, 5, 6]
    assert seqs(await view(server, "/r/a/say/bot/" + "x" * 4096)) == [7]
    assert seqs(await view(server, "/r/a/say/bot/m8")) == [8]


async def test_at_the_byte_budget_the_largest_room_gives_way(serve):
    server = serve(max_room_bytes_total=20_000)
    await fill(server, "p-small", 20)
    await fill(server, "p-large", 500)
    await fill(server, "p-late", 20)
    assert [(await view(server, f"/r/{room}"))["count"] for room in ("p-small", "p-late")] == [
        20
    ] * 2
    total = sum([await size(server, room) for room in ("p-small", "p-large", "p-late")])
    assert 20_000 - 80 < total <= 20_000


async def test_the_reaper_fits_rooms_to_a_lowered_cap(server):
    await fill(server, "a", 3000)
    await server.restart(max_room_bytes=1000)
    await reap_after(server, 1)
    assert 900 < await size(server, "a") <= 1000


@pytest.mark.parametrize(
    ("settings", "opening", "cap"),
    [
        ({"max_rooms": 2}, "400 room limit reached", "MAX_ROOMS"),
        ({"max_room_bytes_total": 8000}, "400 room storage is full", "MAX_ROOM_BYTES_TOTAL"),
    ],
)
async def test_a_full_store_names_its_cap_and_old_rooms_go_on(serve, settings, opening, cap):
    server = serve(**settings)
    for room in ("p-a", "p-b"):
        assert (await view(server, "/rooms"))["accepting_new_rooms"]
        await ok(server.get(f"/r/{room}/say/bot/{'x' * 3600}"))
    before = stored(server)
    assert cap in (await refused(server.get(KEY.say("c", 1, "hi")), opening)).text
    assert stored(server) == before
    assert not (await view(server, "/rooms"))["accepting_new_rooms"]
    assert cap in (await server.get("/rooms")).text
    await ok(server.get("/r/p-a/say/bot/hi"))


@pytest.mark.parametrize("setting", ["max_notes_per_ns", "max_notes_total", "max_note_bytes_total"])
async def test_full_notes_name_their_cap_and_a_delete_makes_room(serve, setting):
    server = serve(**{setting: 2})
    for key in "ab":
        await ok(server.get(f"/kv/n/{key}/set/v"))
    full = await refused(server.get("/kv/n/c/set/v"), "400 note limit reached")
    assert setting.upper() in full.text
    await ok(server.get("/kv/n/a/set/w"))
    await ok(server.get("/kv/n/b/delete"))
    await ok(server.get("/kv/n/c/set/v"))


async def test_a_claim_that_does_not_fit_spends_no_nonce(serve):
    server = serve(max_notes_total=2)
    await ok(server.get("/kv/n/a/set/v"))
    await refused(server.get(KEY.claim("d-a")), "400 note limit reached")
    await ok(server.get("/kv/n/a/delete"))
    await ok(server.get(KEY.claim("d-a")))
