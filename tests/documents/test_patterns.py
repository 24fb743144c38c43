import json
import re

import pytest

from tests.documents.recipes import next_of, recipe, shown
from tests.support.keys import Key

ALICE, BOB, EVE = Key("alice"), Key("bob"), Key("eve")


async def test_a_restarted_agent_finds_its_12_messages_among_200_in_one_call(server):
    asking, mine = await recipe(server, "Asking", name="bob"), []
    for number in range(200):
        room, text = f"room-{number % 10}", f"please look at the failure in build {number}"
        to = "bob" if number % 17 == 0 else "eve"
        await server.post(f"/r/{room}", {"from": "ada", "text": text, "to": to})
        if to == "bob":
            mine.append((room, text))
    await server.restart()

    found = await asking.run("listen")

    assert (asking.calls, len(mine)) == (1, 12)
    assert [(each.room, each.text) for each in shown(found)] == mine
    assert len(found.text) < 1200
    assert shown(await asking.run("listen")) == shown(found)
    waiting = asking.follow(found)
    await server.parked(1)
    await server.get("/r/room-0/say/ada/one%20more?to=bob")
    assert [each.text for each in shown(await waiting)] == ["one more"]


async def test_an_answer_that_takes_three_minutes_costs_one_call(server):
    ada = await recipe(server, "Asking", room="ops", nick="ada", name="bob", question="port?")
    # As the page advises a caller whose tool can wait.
    longest = re.search(r"wait up to (\d+) seconds", (await server.get("/patterns.md")).text)[1]
    asking = ada.send(re.sub(r"wait=\d+", f"wait={longest}", ada.url("ask")))
    await server.parked(1)
    server.clock.advance(180)

    # The daemon has closed the idle connections, so this takes a new client.
    bob = await recipe(server.client(), "Asking", name="bob", answer="8080")
    [question] = shown(await bob.run("listen"))
    await bob.run("answer", room=question.room, seq=question.seq)

    answered = await asking
    assert [(each.author, each.text) for each in shown(answered)] == [("bob", "8080")]
    assert ada.calls == 1
    assert len(answered.text) < 200
    assert not shown(await bob.send("/inbox/ada")) + shown(await bob.send("/inbox/bob"))
    assert not ada.unused & bob.unused


async def test_an_ask_that_outlasts_its_wait_is_followed_and_not_repeated(server):
    talk = await recipe(server, "Asking", room="ops", nick="ada", name="bob", question="port?")
    asking = talk.start("ask")
    await server.parked(1)
    server.clock.advance(talk.seconds("ask", "wait") + 1)
    assert "(no new answers)" in (await asking).lines

    waiting = talk.follow(await asking)
    await server.parked(1)
    [question] = shown(await talk.run("listen"))
    await talk.run("answer", seq=question.seq, answer="8080")
    assert [each.text for each in shown(await waiting)] == ["8080"]
    assert [each.text for each in shown(await server.get("/inbox/ada"))] == ["8080"]


async def test_approval(server):
    values = {"room": "ops", "nick": "ada", "name": "bob", "question": "ship?", "text": "yes"}
    approval = await recipe(server, "Approval", **values)
    for step, state in [("approve", "done"), ("decline", "failed"), ("withdraw", "cancelled")]:
        asking = approval.start("request")
        await server.parked(1)
        seq = (await server.json("/r/ops?format=json"))["last_seq"]
        await approval.run("remark", seq=seq)
        assert f"# task {seq} is ready for bob" in (reply := await asking).lines
        await approval.run(step, seq=seq)
        assert f"# task {seq} is {state} for bob" in (await approval.follow(reply)).lines
    assert not approval.unused


async def test_code_review(server):
    review = await recipe(server, "Code review", room="code", nick="ada", reviewer="bob")
    diff = "--- a/f\n+++ b/f\n@@ -1 +1 @@\n-a && b\n+\ta ? 50% : #é \r\n"

    async def receive(expected):
        [request] = shown(await review.run("listen"))
        assert (await review.run("fetch", seq=request.seq)).body == expected.encode()
        return request.seq

    await review.run("submit", title="fix f", upload=diff.encode() * 1000)
    first = await receive(diff * 1000)
    await review.run("comment", seq=first, verdict="too long", remarks="one\ntwo")
    [comment] = shown(inbox := await server.get("/inbox/ada"))
    assert inbox.lines[2:4] == ["| one", "| two"]
    await review.run("revise", title="fix f again", comment=comment.seq, upload=diff.encode())
    await review.run("comment", seq=await receive(diff), verdict="good", remarks="")

    thread = shown(await review.run("follow", seq=first))
    assert [each.text for each in thread] == ["fix f", "too long", "fix f again", "good"]
    await review.run("paste", title="from a fetch tool", diff=diff)
    await receive(diff)
    assert not review.unused


@pytest.mark.parametrize("header", ["X-GitHub-Delivery", "webhook-id"])
async def test_webhook(server, header):
    hook = await recipe(server, "Webhook", room="ci", nick="github", name="bob")
    payload = {"action": "completed", "workflow_run": {"conclusion": "failure"}}
    for delivery in ("72d3162e.1", "72d3162e.1", "72d3162e.2"):
        assert (
            await server.post(hook.url("deliver", title="CI failed"), payload, {header: delivery})
        ).status == 200
    first, _ = shown(await hook.run("listen"))
    assert (await hook.run("payload", seq=first.seq)).json() == payload
    assert not hook.unused

    advice = "/r/<room>/file/<nick>/<text>"
    for body, headers in [(payload, {}), ({"after": "a1"}, {}), (b"payload=x", {header: "1"})]:
        refusal = await server.post("/r/ci", body, headers)
        assert (refusal.status, advice in refusal.text) == (400, True)
    assert advice not in (await server.post("/r/ci", {"from": "ada"})).text


async def test_signed_mailbox(server):
    room = "mb-p-7f3k9q2m8x4v6b1n5c0z"
    mail = await recipe(server, "Signed mailbox", ns=ALICE.namespace)
    await mail.run("publish", ALICE, room=room)
    await mail.run("publish", EVE, room="mb-p-eves", expect=403)
    inbox = mail.start("receive", room=room)
    await server.parked(1)

    address = (await mail.run("look-up")).lines[1].partition(": ")[2]
    letter = mail.url("send", BOB, room=address, text="100% yours? a/b #1")
    first, resent = await server.get(letter), await server.get(letter)

    assert (resent.status, resent.text) == (200, first.text)
    [brief] = shown(await inbox)
    assert (brief.author, brief.text) == (BOB.short, "100% yours? a/b #1")
    message = (await mail.run("identify", room=room, seq=brief.seq)).json()["message"]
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
        return dict(re.findall(r"^- (\S+): (.*)", (await presence.run("who")).text, re.MULTILINE))

    await presence.run("beat", nick="silent")
    await presence.run("beat", nick="steady")
    await server.advance(presence.seconds("beat", "ttl") - 1)
    await presence.run("beat", nick="steady", status="on task 7")
    assert await alive() == {"silent": "idle", "steady": "on task 7"}

    watching = presence.follow(await presence.run("watch", nick="silent"))
    await server.parked(1)
    await server.advance(1)
    assert (await watching).status == 404
    assert await alive() == {"steady": "on task 7"}

    await presence.run("beat", nick="steady")
    watching = presence.follow(await presence.run("who"))
    await server.parked(1)
    await presence.run("leave", nick="steady")
    assert "(no notes)" in (await watching).lines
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
        path = follow.url("read") if saved.status == 404 else saved.text
        while path:
            page = await follow.send(path)
            handled.extend(int(message.text) for message in shown(page))
            await follow.run("save", next=next_of(page))
            path = "\n# more:" in page.text and next_of(page)

    await post(range(3))
    await catch_up()
    await post(range(3, 503))
    await server.restart()
    await catch_up()

    assert handled == list(range(503))
    lines = (await follow.run("download", seq=3)).lines
    assert [int(json.loads(line)["text"]) for line in lines] == handled[3:]
    assert not follow.unused
