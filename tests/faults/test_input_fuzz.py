"""Queries, cursors and did:key: any input gives a value within bounds, or a one-line refusal."""

from contextlib import contextmanager
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlencode

import base58
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tcchat.chat.rules.identity import Signature, did_of, public_key
from tcchat.chat.rules.note_writes import SetNoteQuery
from tcchat.chat.rules.queries import RoomQuery, watched_rooms
from tcchat.chat.views import links
from tcchat.feed import rules as feed
from tcchat.refusal import BadRequest
from tcchat.web.urls import parse_query
from tests.faults.support import scaled
from tests.support.keys import Key

fuzzed = settings(max_examples=scaled(100, 10_000))

KEY = Key("fuzz")
MAX_WAIT = 10
BOUNDS = SimpleNamespace(max_wait=MAX_WAIT, max_ttl=100)
AWKWARD = [
    *("", " ", "-0", "+1", "1 ", "1\n", "1_0", "0x10", "1e3", "1e999", "nan", "-inf", ".", "1."),
    *("²", "٣", "１", "9" * 19, "9" * 5000, "0" * 5000 + "1", "ß" * 150, "~", "did:", KEY.did),
]
values = st.sampled_from(AWKWARD) | st.integers(-2, 2**65).map(str) | st.text(max_size=20)
json_values = values | st.none() | st.booleans() | st.integers() | st.floats() | st.just([])


def fields(names, of=values):
    return st.dictionaries(st.sampled_from(names.split()), of, max_size=3)


@contextmanager
def unless_refused():
    try:
        yield
    except BadRequest as refusal:
        message = refusal.message
    else:
        return
    assert message.isprintable()
    assert len(message) < 1200


@fuzzed
@given(st.text("ab=&+%0259cCf;? ", max_size=30))
def test_a_query_is_split_as_urllib_splits_it(query):
    try:
        expected = parse_qsl(query, keep_blank_values=True, errors="strict")
    except UnicodeDecodeError:
        with pytest.raises(BadRequest, match="UTF-8"):
            parse_query(query)
    else:
        assert parse_query(query) == expected


@fuzzed
@given(st.lists(st.tuples(st.text(), st.text()), max_size=4))
def test_a_query_survives_encoding(pairs):
    assert parse_query(urlencode(pairs)) == pairs


@fuzzed
@given(fields("after since before limit wait from signed q"))
def test_room_queries(query):
    with unless_refused():
        parsed = RoomQuery().read(query, BOUNDS)
        assert 1 <= parsed.limit <= 200
        assert 0 <= parsed.wait <= MAX_WAIT
        assert all(0 <= (cursor or 0) < 2**63 for cursor in (parsed.cursor, parsed.before))
        if "after" in query:
            assert parsed.cursor == min(int(query["after"]), 2**63 - 1)


@fuzzed
@given(fields("from signed q to", values | st.text(max_size=200)))
def test_a_filter_means_the_same_in_its_next_link(query):
    parsed = None
    with unless_refused():
        parsed = RoomQuery().read(query, BOUNDS)
    if parsed:
        link = links.onward("?after=0", parsed)
        assert RoomQuery().read(dict(parse_query(link[1:])), BOUNDS).filter == parsed.filter


@fuzzed
@given(st.lists(values | st.builds("{}:{}".format, st.sampled_from(["a", "p-b", ""]), values)))
def test_watched_cursors_can_be_resumed_from(entries):
    cursors = None
    with unless_refused():
        cursors = watched_rooms(entries)
    if cursors:
        again = [room if seq is None else f"{room}:{seq}" for room, seq in cursors.items()]
        assert watched_rooms(again) == cursors
        assert all(0 <= (seq or 0) < 2**63 for seq in cursors.values())


@fuzzed
@given(fields("if if_absent if_version ttl", json_values))
def test_a_note_condition_is_never_dropped(body):
    with unless_refused():
        write = SetNoteQuery().read(body, BOUNDS)
        if_value, if_version, ttl = write.if_value, write.if_version, write.ttl
        assert ttl is None or 1 <= ttl <= 100
        assert 0 <= (if_version or 0) < 2**63
        for name, parsed in ("if", if_value), ("if_version", if_version), ("ttl", ttl):
            assert (parsed is None) == (body.get(name) is None)


@fuzzed
@given(fields("after limit offset wait order q"))
def test_feed_queries(query):
    page = feed.page(query)
    assert 1 <= page.limit <= 1000
    assert 0 <= page.offset < 2**53
    with unless_refused():
        assert 0 <= feed.wait_seconds(query, MAX_WAIT) <= MAX_WAIT
        assert len(feed.search_text(query)) <= 500
        assert feed.is_descending(query) == (query.get("order") == "desc")
        if (after := feed.sequence(query, "after")) is not None:
            assert after == int(query["after"]) < 2**63


def edits_of(text):
    return st.builds(
        lambda at, cut, put: text[:at] + put + text[at + cut :],
        st.integers(0, len(text)),
        st.integers(0, 1),
        st.sampled_from([*"1AQzgw0OIl-_=+/\n ", ""]) | st.characters(codec="utf-8"),
    )


@fuzzed
@given(st.binary(min_size=32, max_size=32))
@example(bytes(32))
@example(b"\xff" * 32)
def test_every_key_has_a_did(key):
    assert public_key(did_of(key)) == key


@fuzzed
@given(edits_of(KEY.did) | values)
@example("did:key:z6Mk" + "z" * 44)
@example("did:key:z6Mk" + "1" * 44)
def test_a_key_has_only_one_did(did):
    with unless_refused():
        key = public_key(did)
        assert did == "did:key:z" + base58.b58encode(b"\xed\x01" + key).decode()


@fuzzed
@given(edits_of(f"{KEY.did} {KEY.sign('lobby|7|hello')} 7 hello"))
def test_no_edit_of_a_signed_write_verifies(edited):
    did, sig, nonce, text = [*edited.split(" ", 3), ""][:4]
    signature = Signature(did, sig, nonce)
    genuine = False
    with unless_refused():
        genuine = signature.claim(f"lobby|{nonce}|{text}").is_genuine()
    assert genuine == (
        (did, sig, nonce, text) == (KEY.did, KEY.sign("lobby|7|hello"), "7", "hello")
    )
