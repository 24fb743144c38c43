import json

from tests.documents.recipes import recipe
from tests.support.keys import Key

ALICE, BOB, EVE = Key("alice"), Key("bob"), Key("eve")


async def test_signed_mailbox(server):
    room = "mb-p-7f3k9q2m8x4v6b1n5c0z"
    mail = await recipe(server, "Signed mailbox", ns=ALICE.namespace)
    await mail.run("publish", ALICE, room=room)
    await mail.run("publish", EVE, room="mb-p-eves", expect=403)
    inbox = mail.start("receive", room=room, seq=0)
    await server.parked(1)

    address = (await mail.json("look-up"))["value"]
    letter = mail.url("send", BOB, room=address, text="100% yours? a/b #1")
    first, resent = await server.get(letter), await server.get(letter)

    assert (resent.status, resent.text) == (200, first.text)
    [message] = (await inbox).json()["messages"]
    assert (message["from"], message["text"]) == (BOB.did, "100% yours? a/b #1")
    assert (await server.json(f"/r/{room}?format=json"))["count"] == 1
    assert (await server.get(f"/r/{room}/say/bob/unsigned")).status == 403
    assert room not in (await server.get("/rooms")).text
    assert not mail.unused


async def test_owned_room(server):
    owned = await recipe(server, "Owned room", room="d-plans", text="hello")
    await owned.run("claim", ALICE)
    await owned.run("claim", EVE, expect=403)
    await owned.run("post", ALICE)
    await owned.run("post", BOB, expect=403)

    await owned.run("allow", ALICE, dids=f"{BOB.did} {EVE.did}")
    await owned.run("hand-over", ALICE, heir=BOB.did)
    await owned.run("post", EVE)
    await owned.run("post", ALICE, expect=403)

    await owned.run("allow", BOB, dids="none")
    await owned.run("post", EVE, expect=403)
    await owned.run("post", BOB)
    messages = (await server.json("/r/d-plans?format=json"))["messages"]
    assert [each["from"] for each in messages] == [ALICE.did, EVE.did, BOB.did]
    assert not owned.unused


async def test_presence(server):
    presence = await recipe(server, "Presence", team="crew", status="idle")

    async def alive():
        return {note["key"]: note["value"] for note in (await presence.json("who"))["notes"]}

    version = (await presence.json("beat", nick="silent"))["version"]
    await presence.run("beat", nick="steady")
    await server.advance(presence.ttl("beat") - 1)
    await presence.run("beat", nick="steady", status="on task 7")
    assert await alive() == {"silent": "idle", "steady": "on task 7"}

    watching = presence.start("watch", nick="silent", version=version)
    await server.parked(1)
    await server.advance(1)
    assert (await watching).status == 404
    assert await alive() == {"steady": "on task 7"}

    await presence.run("leave", nick="steady")
    assert await alive() == {}
    assert not presence.unused


async def test_catching_up_after_an_outage(server):
    follow = await recipe(server, "Catching up", team="crew", nick="reader", room="log")
    handled = []

    async def post(numbers):
        for number in numbers:
            await server.get(f"/r/log/say/writer/{number}?reply=short")

    async def catch_up():
        saved = await follow.start("load")
        page = {"last_seq": 0 if saved.status == 404 else saved.json()["value"], "has_more": True}
        while page["has_more"]:
            page = await follow.json("read", seq=page["last_seq"])
            handled.extend(int(message["text"]) for message in page["messages"])
            await follow.run("save", seq=page["last_seq"])

    await post(range(3))
    await catch_up()
    await post(range(3, 503))
    await server.restart()
    await catch_up()

    assert handled == list(range(503))
    lines = (await follow.run("download", seq=3)).lines
    assert [int(json.loads(line)["text"]) for line in lines] == handled[3:]
    assert not follow.unused
