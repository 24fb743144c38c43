"""Steps that the tests of inboxes take."""

import pytest

from tcchat.chat.store.verify import verify
from tests.chat.support import ok, refused, settled, stored, view

MIB = 2**20


@pytest.fixture(autouse=True)
def verified(server):
    """Whatever a test did, it must leave a store in which the verifier finds no fault."""
    yield
    assert list(verify(server.daemon.chat.context.store, lambda _: None)) == []


async def send(server, room="a", text="hi", nick="ada", **fields):
    response = await ok(
        server.post(f"/r/{room}?format=json", {"from": nick, "text": text} | fields)
    )
    return response.json()["posted"]["seq"]


async def take(server, query="", worker="w1"):
    [task] = (await view(server, f"/inbox/q/take/{worker}?{query}"))["messages"]
    return task


async def ticket_for_new_task(server, query="", **fields):
    await send(server, to="q", **fields)
    return (await take(server, query))["ticket"]


def refs(page):
    return [f"{message['room']}:{message['seq']}" for message in page["messages"]]


async def pending(server, inbox="bob", query=""):
    return refs(await view(server, f"/inbox/{inbox}?{query}"))


async def counts(server, query=""):
    listed = (await view(server, f"/inboxes?{query}"))["inboxes"]
    return {each["name"]: (each["pending"], each["held"], each["waiting"]) for each in listed}


def next_of(response):
    if response.text.startswith("{"):
        return response.json()["next"]
    assert response.lines[-1].startswith("next: "), response.text
    return response.lines[-1].removeprefix("next: ")


def labels(response):
    """Of the messages in a reply of either form."""
    if response.text.startswith("{"):
        return refs(response.json())
    return [line[1:].partition("]")[0] for line in response.lines if line.startswith("[")]


async def states(server, seq=1, room="a"):
    return (await view(server, f"/r/{room}/m/{seq}"))["states"]


async def rows(server, query="r=a"):
    page = await view(server, f"/tasks?{query}")
    return [(each["seq"], each["to"], each["state"]) for each in page["tasks"]]


async def refused_say(server, opening, room="a", nick="ada", **fields):
    """The refusal must also leave every stored byte as it was."""
    before = await settled(server)
    response = await refused(
        server.post(f"/r/{room}", {"from": nick, "text": "x"} | fields), opening
    )
    assert stored(server) == before
    return response
