"""Posting many messages in few requests."""

from bisect import bisect
from collections.abc import Iterable, Mapping
from itertools import accumulate

import msgspec
from msgspec.structs import replace

from tcchat.client import errors
from tcchat.client.errors import ClientError, Refused
from tcchat.client.records import Content, Draft, Names
from tcchat.client.sending import MAX_JSON_BYTES, address_of, needs_of, parts_of
from tcchat.client.session import Session, as_json, checked, new_id
from tcchat.client.steps import Pause, Steps
from tcchat.client.writing import nick_field, report, say_draft

_MAX_BATCH = 1000


class _Result(msgspec.Struct):
    status: int
    seq: int = 0
    error: str = ""
    unknown: list[str] = []


class _Results(msgspec.Struct):
    results: list[_Result]


def say_many(
    session: Session, room: str, messages: Iterable[Content | Draft], *, to: Names = ()
) -> Steps[list[int | Refused]]:
    """Post messages in order, up to 1,000 in a request. Return each one's seq, or its refusal.

    A draft's `needs` may name the `label` of any before it, so a whole plan is one call.
    """
    if isinstance(messages, str | bytes):
        raise TypeError("say_many takes a list of messages: for one, use say")
    given = (each if isinstance(each, Draft) else Draft(each) for each in messages)
    drafts = [replace(each, to=each.to or to) for each in given]
    entries = list(map(_entry, drafts))  # All are checked before any is sent.
    labels = [each.label for each in drafts if each.label]
    if len(set(labels)) < len(labels):
        raise ClientError("two drafts have the same label: give each its own")
    results: list[int | Refused] = []
    seqs: dict[str, int] = {}
    while (start := len(results)) < len(drafts):
        batch = []
        if session.settings.key is None:  # A stale nonce would fail a whole batch.
            batch = _those_that_fit(
                [
                    _entry(_with_seqs(draft, seqs)) if seqs and draft.needs else entries[index]
                    for index, draft in enumerate(drafts[start : start + _MAX_BATCH], start)
                ]
            )
        if batch:
            results += yield from _send_batch(session, room, batch)
        else:
            results.append((yield from _say_alone(session, room, _with_seqs(drafts[start], seqs))))
        for index, result in enumerate(results[start:], start):
            if drafts[index].label and isinstance(result, int):
                seqs[drafts[index].label] = result
    return results


def _with_seqs(draft: Draft, seqs: Mapping[str, int]) -> Draft:
    """The server knows a label only within one request, so those of earlier ones become seqs."""
    return replace(draft, needs=[seqs.get(each, each) for each in needs_of(draft)])


def _entry(draft: Draft) -> bytes:
    return as_json({**address_of(draft), "label": draft.label or None, **parts_of(draft).fields()})


def _those_that_fit(entries: list[bytes]) -> list[bytes]:
    sizes = accumulate(len(each) + 1 for each in entries)
    return entries[: bisect(list(sizes), MAX_JSON_BYTES)]


def _say_alone(session: Session, room: str, draft: Draft) -> Steps[int | Refused]:
    try:
        return (yield from say_draft(session, room, draft)).seq
    except Refused as refusal:
        return refusal


def _send_batch(session: Session, room: str, sent: list[bytes]) -> Steps[list[int | Refused]]:
    """Return the results of the messages before the first that must be sent again."""
    shared = as_json({**nick_field(session), "id": new_id()})
    body = b'%b, "messages": [%b]}' % (shared[:-1], b",".join(sent))
    reply = yield from session.send(f"/r/{checked(room)}/batch", {}, body)
    results = session.decode(_Results, reply).results
    if len(results) != len(sent):
        raise session.not_tcchat()
    for name in dict.fromkeys(name for each in results for name in each.unknown):
        report(f"unknown: no one has used the name {name}. It is stored for {name}")
    # The first is paid for by the request, so its 429 is from a budget that is slow to refill.
    while results[0].status != 429 and results[-1].status == 429:
        results.pop()
    if len(results) < len(sent):
        yield Pause(1)
    return [each.seq or errors.refusal(each.status, {}, each.error) for each in results]
