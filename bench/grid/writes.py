"""Writing messages and notes, with and without a signature."""

from collections.abc import Iterator
from itertools import count, islice

from nacl.signing import SigningKey

from bench.grid.sizes import SIZES, SMALL, Size
from bench.target import Target
from bench.traffic import (
    escape,
    get,
    lane,
    post,
    signed_claim,
    signed_fields,
    signed_note,
    signed_says,
    tool,
)
from bench.ways import TOOL_RECEIPT, Way, Ways, by_get, each_once, every, layouts, once

Signed = tuple[str, dict[str, str]]
"""A room or a namespace, and the fields of a signed write to it."""

_numbers = count()


def _unsigned(size: Size) -> dict[str, Ways]:
    hot, text, value = f"busy-{size.name}", size.distinct, escape(size.distinct)
    says = {
        **layouts(f"/r/{hot}/say/agent/{value}"),
        "MCP": [tool("say", room=hot, nick="agent", text=text)],
        "POST": [post(f"/r/{hot}", {"from": "agent", "text": text})],
        "Cold": [get(f"/r/{name}/say/agent/{value}") for name in size.cold],
    }
    notes = {
        **layouts(f"/kv/{size.name}/hot/set/{value}"),
        "MCP": [tool("write_note", namespace=size.name, key="hot", value=text)],
        "POST": [post(f"/kv/{size.name}/hot", {"value": text})],
        "Cold": [get(f"/kv/{size.name}/{name}/set/{value}") for name in size.cold],
    }
    return {
        name: every(forms, size.name.encode()) | every({"MCP": forms["MCP"]}, TOOL_RECEIPT)
        for name, forms in (("Say", says), ("Set a note", notes))
    }


def _signed_says(size: Size) -> Ways:
    hot, expected = f"busy-{size.name}", size.name.encode()

    def in_url(rooms: list[str], query: str = "") -> Way:
        return once(lambda _: islice(signed_says(rooms, size.text, query), size.supply), expected)

    makers = {
        "MCP": lambda each: tool("say_signed", room=hot, **each[1]),
        "POST": lambda each: post(f"/r/{hot}", each[1]),
    }
    return {
        "GET": in_url([hot]),
        "Short": in_url([hot], "?reply=short"),
        "JSON": in_url([hot], "?format=json"),
        **each_once(
            lambda _: islice(signed_fields([hot], size.text), size.supply),
            makers,
            expected,
            TOOL_RECEIPT,
        ),
        "Cold": in_url(size.cold),
    }


def _signed_notes(size: Size) -> Ways:
    text, escaped = size.text, escape(size.text)

    def prepare(_: Target) -> Iterator[Signed]:
        return (signed_note(SigningKey.generate(), text) for _ in range(size.supply))

    makers = {
        **by_get(lambda each: f"/kv/{each[0]}/k/set-signed/{lane(each[1])}/{escaped}"),
        "MCP": lambda each: tool("write_note", namespace=each[0], key="k", value=text, **each[1]),
        "POST": lambda each: post(f"/kv/{each[0]}/k", {"value": text, **each[1]}),
    }
    return each_once(prepare, makers, b"k-", TOOL_RECEIPT)


def _deletes() -> Ways:
    def prepare(target: Target) -> list[str]:
        keys = [f"k{number}" for number in islice(_numbers, 2 * SMALL.supply)]
        target.fetch_all(get(f"/kv/doomed/{key}/set/soon") for key in keys)
        return keys

    makers = {
        **by_get(lambda key: f"/kv/doomed/{key}/delete"),
        "MCP": lambda key: tool("delete_note", namespace="doomed", key=key),
    }
    return each_once(prepare, makers, b"doomed", TOOL_RECEIPT)


def _signed_deletes() -> Ways:
    def prepare(target: Target) -> list[Signed]:
        keys = [SigningKey.generate() for _ in range(SMALL.supply)]
        notes = (signed_note(key, "soon") for key in keys)
        target.fetch_all(post(f"/kv/{space}/k", {"value": "soon", **each}) for space, each in notes)
        return [signed_note(key, None) for key in keys]

    makers = {
        **by_get(lambda each: f"/kv/{each[0]}/k/delete-signed/{lane(each[1])}"),
        "MCP": lambda each: tool("delete_note", namespace=each[0], key="k", **each[1]),
    }
    return each_once(prepare, makers, b"k-", TOOL_RECEIPT)


def _claims() -> Ways:
    def path(claim: Signed) -> str:
        room, fields = claim
        return f"/kv/room-owners/{room}/set-signed/{lane(fields)}/{fields['did']}"

    makers = {
        **by_get(path),
        "MCP": lambda each: tool("claim_room", room=each[0], **each[1]),
        "POST": lambda each: post(
            f"/kv/room-owners/{each[0]}", {"value": each[1]["did"], **each[1]}
        ),
    }
    return each_once(
        lambda _: (signed_claim() for _ in range(SMALL.supply)), makers, b"d-", TOOL_RECEIPT
    )


def operations() -> dict[str, Ways]:
    rows = {
        "Delete a note": _deletes(),
        "Signed delete": _signed_deletes(),
        "Claim a room": _claims(),
    }
    for size in SIZES:
        sized = _unsigned(size) | {
            "Signed say": _signed_says(size),
            "Signed note, in a new namespace": _signed_notes(size),
        }
        rows |= {f"{name}, {size.name}": ways for name, ways in sized.items()}
    return rows
