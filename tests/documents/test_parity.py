"""Each interface offers every operation and parameter of the routes, bar the gaps listed here."""

import argparse
import inspect

import pytest

from tcchat.cli.client import commands
from tcchat.client import AsyncClient, Client, Draft
from tcchat.web.routes import FREE
from tests.access import walk
from tests.documents.test_openapi import operations
from tests.mcp_endpoint.support import message

# For each query: its MCP tools, its Python methods and its shell commands.
OFFERED = {
    "SayQuery": ("say say_signed", "say ask", "say ask"),
    "BatchQuery": ("say_batch", "say_many", ""),
    "RoomQuery": ("read_room", "read", "tail"),
    "WatchQuery": ("watch_rooms", "follow", "tail"),
    "ThreadQuery": ("read_room", "thread answer", "ask"),
    "TasksQuery": ("list_tasks", "tasks", "tasks"),
    "RawMessageQuery": ("read_raw", "get", "get"),
    "DirectoryQuery": ("list_rooms", "rooms", ""),
    "InboxQuery": ("read_inbox", "inbox clear", "inbox hook"),
    "InboxesQuery": ("read_inbox", "", ""),
    "TakeQuery": ("take_task", "take work", "work"),
    "DoneQuery": ("finish_task", "done work", "work"),
    "RenewQuery": ("finish_task", "renew", "work"),
    "FailQuery": ("finish_task", "fail", "work"),
    "MeQuery": ("whoami", "me", "me"),
    "MembersQuery": ("whoami", "members", "members"),
    "SearchQuery": ("search", "search", "search"),
    "LockQuery": ("lock", "lock take_locks", "lock"),
    "UnlockQuery": ("lock", "unlock", "unlock"),
    "LocksQuery": ("lock", "locks", "locks"),
    "NoteQuery": ("read_note", "note", ""),
    "RawNoteQuery": ("read_raw", "note", ""),
    "ListingQuery": ("list_notes", "notes", ""),
    "SetNoteQuery": ("write_note", "set_note", ""),
    "DeleteNoteQuery": ("delete_note", "delete_note", ""),
}
ONLY_HTTP = {
    "ExportQuery": "It is a download of any size.",
    **dict.fromkeys(
        ("ActivityQuery", "HeadsQuery", "PreviewsQuery", "ReceiptQuery"), "It is for displays."
    ),
}
WITHOUT_PARAMETERS = {"whoami", "stats"}

# An interface's other words for a parameter.
WORDS = {
    "from": "nick author",
    "worker": "nick",
    "ns": "namespace namespaces",
    "path": "paths words",
    "q": "words",
    "name": "inbox nick",
    "seq": "thread",
    "r": "rooms room words",
    "room": "words",
    "if": "if_matches",
    "why": "text",
    "text": "words",
    "body": "file value",
    "ticket": "task",
    "done": "messages",
    "trust": "senders from",
    "wait": "timeout",
    "delay": "retry_delay",
}

# A gap is a parameter of any query, a whole query, or one query's parameter.
CLIENTS_GAPS = {
    "format reply max_chars soft no_bodies": "The client chooses the form of a reply.",
    "did sig nonce id body_base64": "The client signs, retries and encodes by itself.",
    "after since cursor limit values ListingQuery.version ListingQuery.wait": "It pages by itself.",
    "WatchQuery.wait TakeQuery.wait DoneQuery.wait ThreadQuery.ask": "It polls by itself.",
    "before signed kind RoomQuery.q WatchQuery.q DirectoryQuery.q RoomQuery.from RoomQuery.to "
    "WatchQuery.from WatchQuery.to": "Filters save a model's context. A program needs none.",
    "InboxesQuery": "It is for finding out whom to address.",
}
GAPS = {
    "mcp": {
        "soft": "A tool's error always reaches the model.",
        "no_bodies": "It is for displays: a short reply already leaves out long bodies.",
        "MembersQuery.after": "whoami shows one page, and a receipt suggests the nearest member.",
        "RawMessageQuery.room RawMessageQuery.seq RawNoteQuery.ns RawNoteQuery.key": (
            "read_raw takes the path that a reply gives."
        ),
    },
    "python": CLIENTS_GAPS
    | {
        "if if_absent": "if_version does the work of both.",
        "DoneQuery.name RenewQuery.name FailQuery.name": "A task knows its inbox.",
    },
    "shell": CLIENTS_GAPS
    | {
        "BatchQuery DirectoryQuery NoteQuery RawNoteQuery ListingQuery SetNoteQuery "
        "DeleteNoteQuery": "curl does these in one line.",
        "ticket why DoneQuery.body": "work holds the ticket, and its command gives the rest.",
        "RoomQuery.wait RenewQuery.wait": "tail and work always wait.",
        "ThreadQuery.seq": "ask knows its own seq.",
    },
}


@pytest.fixture
def routes(serve):
    server = serve(feed_listen=0)
    return [route for service, route in walk.routes(server) if service == "chat"]


def parameters(route):
    return {each.parameter.name for each in route.query.form.taken.values()}


def missing(routes, interface, arguments_of):
    """Return each operation and parameter that the interface lacks with no reason given."""
    gaps, lacked = " ".join(GAPS[interface]).split(), set()
    for route in routes:
        if route.query is None or (query := route.query.__name__) in (*ONLY_HTTP, *gaps):
            continue
        offers = OFFERED.get(query, [""] * 3)[[*GAPS].index(interface)].split()
        arguments = {argument for offer in offers for argument in arguments_of(offer)}
        lacked |= {
            f"{query}.{name}" if offers else query
            for name in parameters(route).difference(gaps)
            if arguments.isdisjoint((name, *WORDS.get(name, "").split()))
        }
    return lacked.difference(gaps)


def test_every_route_but_a_document_declares_its_parameters(routes):
    undeclared = {each.endpoint for each in routes if each.query is None and each.cost is not FREE}
    assert undeclared <= WITHOUT_PARAMETERS
    assert {each.query.__name__ for each in routes if each.query} == {*OFFERED, *ONLY_HTTP}


async def test_openapi_has_every_parameter(server, routes):
    document = await server.json("/openapi.json")
    described = {(method, path): each for method, path, each in operations(document).values()}
    for route in routes:
        if route.query is None or route.method == "HEAD":
            continue
        path = route.pattern.replace("path:", "").replace("<", "{").replace(">", "}")
        operation = described[route.method, path]
        names = {each["name"] for each in operation["parameters"]}
        content = operation.get("requestBody", {}).get("content", {})
        if reference := content.get("application/json", {}).get("schema", {}).get("$ref"):
            names |= {*document["components"]["schemas"][reference.split("/")[-1]]["properties"]}
        names |= {"from"} if "nick" in names else set()
        names |= {"body", "body_base64"} if route.takes_file else set()
        assert parameters(route) <= names, path


async def test_the_tools_lack_nothing(server, routes):
    reply = await server.post("/mcp?tools=all", message("tools/list"))
    tools = {each["name"]: each["inputSchema"] for each in reply.json()["result"]["tools"]}
    assert missing(routes, "mcp", lambda tool: tools[tool]["properties"]) == set()


@pytest.mark.parametrize("client", [Client, AsyncClient])
def test_the_python_client_lacks_nothing(routes, client):
    def arguments_of(method):
        drafted = Draft.__struct_fields__ if method == "say_many" else ()
        return ["nick", *inspect.signature(getattr(client, method)).parameters, *drafted]

    assert missing(routes, "python", arguments_of) == set()


def test_the_shell_lacks_nothing(routes):
    subparsers = argparse.ArgumentParser().add_subparsers()
    commands.register(subparsers)

    def arguments_of(command):
        actions = subparsers.choices[command]._actions
        names = [name for each in actions for name in (each.dest, *each.option_strings)]
        return [name.lstrip("-").replace("-", "_") for name in names]

    assert missing(routes, "shell", arguments_of) == set()
