"""What counts as the answer to a task, and what an ask waits for."""

import pytest

from tests.access.support import CAN_OPEN, issue, set_access
from tests.chat.mail import (
    next_of,
    pending,
    refused_say,
    send,
    states,
    take,
    verified,  # noqa: F401
)
from tests.chat.support import fill, ok, reap_after, refused, view
from tests.support.keys import Key

ASKER, APPROVER, STRANGER = Key("asker"), Key("approver"), Key("stranger")


def texts(records):
    return [each["text"] for each in records]


async def ask(server, query):
    """Return the parked request in a list, so that awaiting this does not await that."""
    asking = view(server, f"/r/a/say/ada/deploy?wait=60&{query}")
    await server.parked(1)
    return [asking]


async def signed(server, key, nonce, room, text, to="", re="", terms="", **fields):
    line = f"msg:{room}|{nonce}|{to}|{re}{terms}||{text}"
    fields |= {"text": text, "to": to, "re": re or None} | key.fields(nonce, line)
    return (await ok(server.post(f"/r/{room}?format=json", fields))).json()


async def test_only_the_addressee_ends_an_ask(server):
    [asking] = await ask(server, "to=bob")
    await send(server, text="yes", nick="eve", re=1)
    await send(server, text="please hurry", re=1)
    await send(server, text="looking", nick="bob", re=1, act="fyi")
    assert await states(server) == {"bob": "ready"}
    assert not asking.called
    await send(server, text="no", nick="bob", re=1)
    page = await asking
    [answer] = page["answers"]
    assert (answer["text"], answer["outcome"], answer["for"]) == ("no", "done", ["bob"])
    assert texts(page["comments"]) == ["yes", "please hurry", "looking"]
    assert page["states"] == {"bob": "done"}
    thread = await view(server, "/r/a/m/1")
    assert [each.get("outcome") for each in thread["answers"]] == [None, None, None, "done"]


async def test_a_question_back_ends_the_wait_but_not_the_task(server):
    [asking] = await ask(server, "to=bob&confirm=1")
    await send(server, text="which branch?", nick="bob", re=1)
    page = await asking
    assert (page["answers"], texts(page["comments"])) == ([], ["which branch?"])
    asking = view(server, page["next"])
    await server.parked(1)
    await send(server, text="yes", nick="eve", re=1)
    await send(server, text="no, don't", nick="bob", re=1, act="fail")
    page = await asking
    assert [each["outcome"] for each in page["answers"]] == ["failed"]
    assert (texts(page["comments"]), page["states"]) == (["yes"], {"bob": "failed"})


async def test_an_ask_of_two_outlasts_the_failure_of_one(server):
    [asking] = await ask(server, "to=x,y")
    await send(server, nick="x", re=1, act="fail")
    await send(server, text="here", nick="y", re=1)
    page = await asking
    assert page["states"] == {"x": "failed", "y": "done"}
    assert [each["for"] for each in page["answers"]] == [["x"], ["y"]]


async def test_an_ask_gets_its_answer_after_the_question_has_left_the_ring(server):
    await server.restart(max_room_bytes=500)
    [asking] = await ask(server, "to=bob")
    await fill(server, "a", 20)
    await send(server, text="ok", nick="bob", re=1)
    page = await asking
    assert (texts(page["answers"]), page["states"]) == (["ok"], {"bob": "done"})


async def test_no_text_lets_a_comment_or_a_failure_pass_for_success(server):
    await send(server, to="bob", confirm=True)
    await send(server, text="done", nick="eve", re=1, to="eve")
    await send(server, text="approved", nick="eve", re=2)
    await send(server, text="done", nick="bob", re=1, act="fail")
    lines = (await ok(server.get("/r/a/m/1?after=1&ask=1"))).lines
    assert lines[1:8] == [
        "[2] to eve re 1 <~eve> done",
        "# 2: a comment, not an answer",
        "[3] re 2 <~eve> approved",
        "# 3: a comment, not an answer",
        "[4] re 1 <~bob> done",
        "# 4: task 1 failed",
        "# task 1 is failed for bob",
    ]
    for path in ("/inbox/ada", "/r/a?reply=short", "/r/a/m/1", "/tasks"):
        assert "4: task 1 failed\n" in (await ok(server.get(path))).text


@pytest.mark.parametrize("path", ["/inbox/bob", "/r/a", "/r/a?reply=short", "/r/a/m/1", "/tasks"])
@pytest.mark.parametrize("by_need", [False, True])
async def test_an_open_task_with_confirm_is_shown_with_how_to_answer_it(server, path, by_need):
    await send(server, to="bob", confirm=not by_need)
    if by_need:
        assert "act=done" not in (await ok(server.get(path))).text
        await send(server, to="eve", needs=[1])
    assert (await ok(server.get(path))).text.count("add act=done or act=fail") == 1
    await send(server, nick="bob", re=1, act="done")
    assert "act=done" not in (await ok(server.get(path))).text


async def test_a_receipt_says_what_a_re_did(server):
    async def notes(nick, query):
        return (await ok(server.get(f"/r/a/say/{nick}/x?reply=short&{query}"))).lines[1:]

    await pending(server)  # so that bob is known
    assert await notes("ada", "to=bob&confirm=1") == []
    assert await notes("bob", "re=1") == [
        "# a comment, which ends nothing: task 1 is ready for bob. "
        "Only bob answers it, with re and act=done or act=fail"
    ]
    assert await notes("bob", "re=1&act=done") == ["# task 1 is done for bob"]
    quiet = ["# it wakes no one: to= without act=fyi would ask for an answer"]
    assert await notes("ada", "re=3") == await notes("ada", "to=bob&act=fyi") == quiet
    posted = (await view(server, "/r/a/say/eve/late?re=1"))["notice"]
    assert posted.startswith("a comment, which ends nothing: task 1 is done for bob")


async def test_only_what_is_awaited_is_not_quiet(server):
    await send(server, to="bob", confirm=True)
    await send(server, text="on it", nick="bob", re=1, act="fyi")
    await send(server, text="which?", nick="bob", re=1)
    await send(server, text="there", nick="bob", re=1, act="done")
    await send(server, text="nice", nick="eve", re=1)
    await send(server, text="frozen", nick="eve", to="ada", act="fyi")
    mail = (await view(server, "/inbox/ada"))["messages"]
    assert [each["text"] for each in mail if not each.get("quiet")] == ["which?", "there"]
    assert len(mail) == 5
    assert (await view(server, "/inbox/ada/take/w"))["messages"] == []


async def test_a_task_that_was_read_can_still_be_answered(server):
    await send(server, to="bob")
    await pending(server, query="done=a:1")
    assert await states(server) == {"bob": "read"}
    await send(server, nick="bob", re=1)
    assert (await states(server), await pending(server, "ada")) == ({"bob": "done"}, ["a:2"])


async def test_an_answer_reaches_a_sender_of_the_same_name(server):
    await send(server, nick="anon", to="q")
    ticket = (await take(server, worker="anon"))["ticket"]
    await send(server, nick="anon", re=1)
    await ok(server.get(f"/inbox/q/done/{ticket}"))
    await send(server, to="q")
    await ok(server.get(f"/inbox/q/done/{(await take(server, worker='ada'))['ticket']}"))
    assert await pending(server, "anon") == ["a:2", "a:3"]
    assert await pending(server, "ada") == ["a:5"]


async def test_an_ask_with_only_re_is_a_task_for_that_author(server):
    await send(server, nick="bob")
    [asking] = await ask(server, "re=1")
    assert await states(server, 2) == {"bob": "ready"}
    assert "# a:2: it asks for an answer" in (await ok(server.get("/inbox/bob"))).lines
    await send(server, text="sure", nick="bob", re=2)
    assert texts((await asking)["answers"]) == ["sure"]
    await refused_say(server, "400 nobody is asked", re=2, wait=5)


async def test_two_programs_cannot_answer_each_other_for_ever(server):
    await server.restart(max_thread_depth=4)
    seq = await send(server, to="bob")
    for nick, other in [("bob", "ada"), ("ada", "bob")] * 2:
        seq = await send(server, nick=nick, re=seq, to=other)
    await refused_say(server, "409 this thread is 4 answers deep", nick="bob", re=seq, to="ada")
    await refused_say(server, "409 this thread", nick="eve", re=seq)
    last = await send(server, nick="bob", re=seq)
    assert await states(server, seq) == {"bob": "done"}
    await refused_say(server, "409 this thread", re=last)


# Trust


async def test_only_a_trusted_token_takes_or_answers_whatever_the_inbox(server):
    ada, bob, eve = [await issue(server, name) for name in ("ada", "bob", "eve")]
    for _ in range(2):
        await send(ada, to="approvers", trust="bob")
    assert (await view(eve, "/inbox/approvers/take/eve"))["messages"] == []
    await send(eve, nick="approvers", re=1)
    await refused(eve.post("/r/a", {"from": "approvers", "re": 1, "act": "done"}), "403 task 1 is")
    assert await pending(eve, "approvers") == ["a:1", "a:2"]
    await send(bob, nick="bob", re=1)
    assert await states(ada) == {"approvers": "done"}
    [task] = (await view(bob, "/inbox/approvers/take/w1"))["messages"]
    await refused(eve.get(f"/inbox/approvers/done/{task['ticket']}"), "403")
    posted = (await view(bob, f"/inbox/approvers/done/{task['ticket']}"))["posted"]
    assert (posted["from"], posted["via"], posted["outcome"]) == ("w1", "bob", "done")
    thread = await view(ada, "/r/a/m/1?trust=bob")
    assert [each["from"] for each in thread["answers"]] == ["bob"]


async def test_a_reserved_task_wakes_its_taker_behind_one_who_may_not_take_it(server):
    ada, bob, eve = [await issue(server, name) for name in ("ada", "bob", "eve")]
    takers = []
    for member in (eve, bob):
        takers.append(view(member, "/inbox/q/take/w?wait=60"))
        await server.parked(len(takers))
    await send(ada, to="q", trust="bob")
    assert texts((await takers[1])["messages"]) == ["hi"]
    await send(ada, text="any", to="q")
    assert texts((await takers[0])["messages"]) == ["any"]


async def test_trusted_addressees_each_answer_for_themselves(server):
    ada, bob = await issue(server, "ada"), await issue(server, "bob")
    await issue(server, "eve")
    await send(ada, to="bob,eve", trust="bob,eve")
    await send(bob, nick="bob", re=1)
    assert await states(ada) == {"bob": "done", "eve": "ready"}


@pytest.mark.parametrize(
    ("name", "nick", "expected"),
    [
        ("bob", "bob", {"bob--2": "done", "eve": "ready"}),
        ("bob", "bob--3", {"bob--2": "done", "eve": "ready"}),
        ("eve", "eve", {"bob--2": "ready", "eve": "done"}),
    ],
)
async def test_a_trusted_names_session_is_answered_for_by_that_name_alone(
    server, name, nick, expected
):
    team = {each: await issue(server, each) for each in ("ada", "bob", "eve")}
    await send(team["ada"], to="bob--2,eve", trust="bob,eve")
    await send(team[name], nick=nick, re=1)
    assert await states(team["ada"]) == expected


async def test_confirm_can_be_1_in_json_as_in_a_query(server):
    for seq, confirm, state in ((1, 1, "ready"), (3, 0, "done")):
        await send(server, to="bob", confirm=confirm)
        await send(server, nick="bob", re=seq)
        assert await states(server, seq) == {"bob": state}


@pytest.mark.parametrize("inbox", ["bob", "bob--2"])
async def test_a_signature_with_the_addressees_token_answers(server, inbox):
    ada, bob = await issue(server, "ada"), await issue(server, "bob")
    await send(ada, to=inbox)
    assert "outcome" not in (await signed(ada, APPROVER, 1, "a", "yes", re=1))["posted"]
    posted = (await signed(bob, APPROVER, 2, "a", "yes", re=1))["posted"]
    assert (posted["outcome"], posted["via"]) == ("done", "bob")


async def test_what_a_token_writes_to_a_note_says_so(server):
    ada = await issue(server, "ada")
    await ok(ada.get("/kv/n/k/set/v"))
    assert (await view(ada, "/kv/n/k"))["via"] == "ada"
    await server.restart(**CAN_OPEN)
    await set_access(server, "open")
    await ok(server.get("/kv/n/k/set/w"))
    assert "via" not in await view(ada, "/kv/n/k")


@pytest.mark.parametrize("room", ["mb-a", "d-a"])
async def test_a_key_asks_and_a_key_answers_where_only_signatures_write(server, room):
    if room == "d-a":
        await ok(server.get(ASKER.claim(room)))
        await ok(server.get(ASKER.set("room-allow", room, 2, f"{APPROVER.did} {STRANGER.did}")))
    terms = {"terms": f";confirm=1;trust={APPROVER.did}", "confirm": True, "trust": APPROVER.did}
    page = await signed(server, ASKER, 3, room, "deploy?", to="approvers", wait=0, **terms)
    asking = view(server, page["next"] + "&wait=60")
    await server.parked(1)
    await signed(server, STRANGER, 1, room, "yes", re=1)
    unsigned_act = {"text": "go", "re": 1, "act": "done"} | APPROVER.fields(
        1, f"msg:{room}|1||1||go"
    )
    response = await refused(server.post(f"/r/{room}", unsigned_act), "403 signature does not")
    assert response.lines[-1] == f"msg:{room}|1||1;act=done||go"
    await signed(server, APPROVER, 1, room, "go", re=1, terms=";act=done", act="done")
    page = await asking
    assert (texts(page["answers"]), texts(page["comments"])) == (["go"], ["yes"])
    assert page["states"] == {"approvers": "done"}


async def test_an_ask_with_only_re_can_be_put_to_a_key(server):
    await ok(server.get(APPROVER.say("a", 1, "I can review")))
    [asking] = await ask(server, "re=1")
    await signed(server, STRANGER, 1, "a", "no", re=2)
    await signed(server, APPROVER, 2, "a", "yes", re=2)
    page = await asking
    assert (texts(page["answers"]), page["states"]) == (["yes"], {APPROVER.did: "done"})
    assert [each["name"] for each in (await view(server, "/inboxes"))["inboxes"]] == ["ada"]


async def test_a_key_takes_the_tasks_that_trust_it_by_signing_its_take(server):
    def path(key, nonce):
        sig = key.sign(f"take:q|{nonce}|w1")
        return f"/inbox/q/take/w1?did={key.did}&sig={sig}&nonce={nonce}"

    for _ in range(2):
        await send(server, to="q", trust=APPROVER.did)
    now = int(server.clock.seconds() * 1000)
    assert (await view(server, path(STRANGER, now * 10**6)))["messages"] == []
    await refused(server.get(path(STRANGER, now).replace(STRANGER.did, APPROVER.did)), "403")
    [task] = (await view(server, path(APPROVER, now)))["messages"]
    assert (await view(server, path(APPROVER, now)))["messages"] == [task]
    fields = APPROVER.fields(now, f"msg:a|{now}||1||done") | {"wait": 0, "format": "json"}
    [second] = (await ok(server.post(f"/inbox/q/done/{task['ticket']}", fields))).json()["messages"]
    assert second["seq"] == 2
    await reap_after(server, 43_200)
    await refused(server.get(path(APPROVER, now)), "400 bad nonce")


async def test_a_short_ask_that_times_out_says_how_its_task_stands(server):
    asking = server.get("/r/a/say/ada/deploy?to=bob&wait=5")
    await server.parked(1)
    await server.advance(5)
    response = await ok(asking)
    assert "# task 1 is ready for bob" in response.lines
    assert "ask=1" in next_of(response)
