"""Random commands go to a real store and to a simple model, and the two must agree."""

import os
from collections import Counter
from contextlib import closing, nullcontext, suppress
from types import SimpleNamespace

import msgspec
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from tcchat.chat.commands import ChatCommand, DropRoom, Reap, Redact, Say, SetLimits, WriteNote
from tcchat.chat.rules.bodies import Body
from tcchat.chat.rules.identity import Signature, message_payload
from tcchat.chat.store.formats import SCHEMA
from tcchat.chat.store.layout import message_key, split_note_key
from tcchat.chat.store.limits import SETTING_OF
from tcchat.chat.store.records import Limits, Queue, Time
from tcchat.chat.store.snapshot import Snapshot, decode_note
from tcchat.chat.store.store import Store
from tcchat.chat.store.verify import verify
from tcchat.refusal import Refusal
from tcchat.storage.database import Database
from tests.chat import model
from tests.chat.model import ALLOWED, DAY, OWNERS, Model, Refused
from tests.chat.support import tables
from tests.support.keys import Key, lookalikes

EXAMPLES = 1500 if os.environ.get("TCCHAT_SOAK") == "1" else 80
SECOND = 10**6
LIMITS = Limits(
    *(model.ROOMS, model.ROOM_BYTES, model.ALL_ROOM_BYTES),
    *(model.NOTES, model.NOTES_PER_NAMESPACE, model.NOTE_BYTES),
    *(model.EPHEMERAL * SECOND, model.STILLBORN * SECOND, model.IDLE * SECOND),
)
ROOMS = ["d-a", "a", "e-d-a", "p-a", "ab"]
KEYS = {key.did: key for key in lookalikes()}
DIDS = list(KEYS)
OWN = Key("model")

rooms, dids = st.sampled_from(ROOMS), st.sampled_from(DIDS)
ownable = st.sampled_from(["d-a", "e-d-a"])
texts = st.sampled_from(["nonce", 'é "x"', "x" * 90, "x" * 250, "x" * 720])
bodies = st.sampled_from([b""] * 5 + [b" a\r\n\tb\n", b"\0\xff" * 100, b"x" * 1000])
values = st.sampled_from(["v", "é" * 40, None])
keys = st.sampled_from(["a", "p-a", "ab"])
ttls = st.sampled_from([None, 1, 10])
retry_ids = st.sampled_from([None, None, None, "x", "y"])
conditions = st.sampled_from(["", "", "", "if_absent", "if_value", "if_version", "old_version"])
nonce_steps = st.sampled_from([1, 1, 1, 0, -2])
rarely = st.sampled_from([False] * 7 + [True])


def body_of(data):
    return Body.of(data) if data else None


class StoreAgainstModel(RuleBasedStateMachine):
    """A run lives in one transaction that is never committed, so it waits on no disk."""

    new_model, limits = Model, LIMITS

    def __init__(self, database):
        super().__init__()
        self.database, self.store = database, Store(database)
        self.txn = database.env.begin(write=True)
        self.model, self.nonce, self.batches, self.last = self.new_model(), 2, [[]], None
        self.model.advance(1_800_000_000)
        self.apply(SetLimits(self.now, self.limits, tuple(SETTING_OF.values())))

    @property
    def now(self):
        return Time(self.model.now * SECOND, self.model.now * SECOND, self.model.uptime * SECOND)

    def dump(self):
        return tables(self.txn, self.database)

    def apply(self, command):
        self.batches[-1].append(msgspec.msgpack.encode(command))
        batch = self.store.begin(self.txn)
        try:
            return command.apply(batch)
        finally:
            batch.finish()

    def agree(self, command, expect):
        """Return the store's result and the model's, unless both refuse alike."""
        before = self.dump()
        try:
            expected = expect()
        except Refused as refused:
            expected = refused
        try:
            result = self.apply(command)
        except Refusal as refusal:
            assert isinstance(expected, Refused), refusal  # noqa: PT017
            assert refusal.status == expected.status  # noqa: PT017
            changed = {name for name, rows in self.dump().items() if rows != before[name]}
            had_lapsed = len(before["notes"]) > len(self.model.notes)
            excused = expected.spent_nonce or (had_lapsed and "note limit" in refusal.message)
            may_change = {"notes", "namespaces", "queues", "meta"} if excused else set()
            assert changed <= may_change | ({"nonces"} if expected.spent_nonce else set())
            return None
        assert not isinstance(expected, Refused), expected.status
        return result, expected

    def write(self, command, retry_id, request, write):
        self.last = command, retry_id, request, write
        if results := self.agree(command, lambda: self.model.once(retry_id, request, write)):
            written, (number, at) = results
            assert (written.number, written.at) == (number, at * SECOND)
        return results

    def next_nonce(self, step):
        self.nonce += max(step, 0)
        return self.nonce + min(step, 0)

    def sign(self, did, step, room, text, body, to=(), re=None, terms=""):
        """For the store and for the model. It is real, since the verifier checks it."""
        nonce, sha256 = self.next_nonce(step), Body.of(body).sha256 if body else ""
        sig = KEYS[did].sign(message_payload(room, str(nonce), text, sha256, to, re, terms))
        return Signature(did, sig, str(nonce)), (nonce, sig)

    @rule(room=rooms, text=texts, body=bodies, id=retry_ids, is_copy=rarely, no_token=rarely)
    def say(self, room, text, body, id, is_copy, no_token):
        self.write(
            Say(self.now, room, "ann", text, id, is_copy, not no_token, body_of(body)),
            (room, "ann", id),
            (text, body),
            lambda: self.model.say(room, "ann", text, None, is_copy, not no_token, body),
        )

    @rule(room=rooms, did=dids, text=texts, body=bodies, id=retry_ids, step=nonce_steps)
    def say_signed(self, room, did, text, body, id, step):
        signature, signed = self.sign(did, step, room, text, body)
        self.write(
            Say(self.now, room, signature, text, id, may_create=True, body=body_of(body)),
            (room, did, id),
            (text, body, signed),
            lambda: self.model.say(room, did, text, signed, body=body),
        )

    def write_note(self, namespace, key, value, kind, id, ttl=None, signer=None, step=0):
        nonce = self.next_nonce(step) if signer else 0
        note = self.model.notes.get((namespace, key))
        version, ttl = note.version if note else 0, value and ttl
        condition = {
            "if_absent": {"if_absent": True},
            "if_value": {"if_value": b"v"},
            "if_version": {"if_version": version},
            "old_version": {"if_version": abs(version - 1)},
        }.get(kind, {})
        terms = condition | {"ttl": ttl, "signer": signer, "nonce": nonce, "retry_id": id}
        self.write(
            WriteNote(self.now, namespace, key, value, **terms),
            (namespace, key, signer, id),
            (value, terms),
            lambda: self.model.write_note(namespace, key, value, condition, ttl, signer, nonce),
        )

    @rule(
        ns=st.sampled_from(["n", "nn"]),
        key=keys,
        value=values,
        kind=conditions,
        id=retry_ids,
        ttl=ttls,
    )
    def set_or_delete(self, ns, key, value, kind, id, ttl):
        self.write_note(ns, key, value, kind, id, ttl)

    @rule(key=keys, value=values, kind=conditions, id=retry_ids, ttl=ttls, step=nonce_steps)
    def write_key_owned(self, key, value, kind, id, ttl, step):
        self.write_note(OWN.namespace, key, value, kind, id, ttl, OWN.did, step)

    @rule(room=ownable, signer=dids, gives=rarely, kind=conditions, id=retry_ids, step=nonce_steps)
    def claim_or_hand_over(self, room, signer, gives, kind, id, step):
        owner = DIDS[DIDS.index(signer) - gives]
        self.write_note(OWNERS, room, owner, kind, id, signer=signer, step=step)

    @rule(room=ownable, signer=dids, allowed=dids | st.just("none"), step=nonce_steps)
    def allow(self, room, signer, allowed, step):
        self.write_note(ALLOWED, room, allowed, "", None, signer=signer, step=step)

    @rule()
    def resend(self):
        if self.last:
            command, *rest = self.last
            self.write(msgspec.structs.replace(command, at=self.now), *rest)

    @rule(room=rooms, back=st.integers(0, 2), drops=rarely)
    def moderate(self, room, back, drops):
        seq = self.model.rooms[room].head - back
        if drops:
            self.agree(DropRoom(self.now, room), lambda: self.model.drop_room(room))
        else:
            self.agree(Redact(self.now, room, seq), lambda: self.model.redact(room, seq))

    @rule(
        seconds=st.sampled_from([1, 1, 9, 10, 90, 100, 900, 999, 1000, DAY, 7 * DAY]),
        reaps=st.booleans(),
        is_down=rarely,
    )
    def pass_time(self, seconds, reaps, is_down):
        self.model.advance(seconds, is_down)
        self.batches.append([])
        if reaps:
            self.model.reap()
            while self.apply(Reap(self.now)):
                pass
            dump = self.dump()
            assert len(dump["notes"]) == len(self.model.notes)
            assert len(dump["receipts"]) == len(self.model.receipts)

    @invariant()
    def rooms_agree(self):
        batch = self.store.begin(self.txn)
        batch.set_time(self.now)
        for name in [*ROOMS, "events"]:
            room, expected = batch.room(name), self.model.rooms[name]
            lines = batch.lines(name, range(room.floor, room.head + 1))
            assert lines == [message.line for message in expected.messages]
            for fact in ("head", "generation", "live", "bytes"):
                assert getattr(room, fact) == getattr(expected, fact), fact
            floor = batch.visible_floor(name, room, self.now.steady, LIMITS.ephemeral)
            assert room.head - floor + 1 == len(self.model.visible(name))
            for did in DIDS:
                assert batch.last_nonce(name, did)[0] == self.model.nonces.get((name, did), -1)

    @invariant()
    def notes_agree(self):
        found = {
            split_note_key(key): (note.value.decode(), note.version)
            for key, stored in self.dump()["notes"]
            if (note := decode_note(stored)).expires is None or note.expires > self.now.steady
        }
        assert found == {
            name: (each.value, each.version) for name, each in self.model.notes.items()
        }

    @invariant()
    def totals_and_indexes_agree(self):
        batch, dump = self.store.begin(self.txn), self.dump()
        totals = batch.totals
        live = {name: room for name, room in self.model.rooms.items() if room.live}
        listed = [name for name in self.model.last_written if name in live and name != "p-a"]
        assert [name for _, name in batch.recent_rooms()] == listed
        assert sorted(key[1:].decode() for key, _ in dump["listed"]) == sorted(listed)
        trimmable = [name for name, room in live.items() if len(room.messages) > 1]
        assert sorted(key[8:].decode() for key, _ in dump["sizes"]) == sorted(trimmable)
        assert sum(totals.rooms_by_classes) == len(live)
        lines = [line for key, line in dump["messages"] if b"\0" in key]
        in_rings = [message for room in live.values() for message in room.messages]
        assert totals.room_bytes == sum(map(len, lines)) + sum(len(each.body) for each in in_rings)
        assert totals.listed_bytes == sum(live[name].bytes for name in listed)
        assert totals.newest_bytes == sum(room.newest_bytes for room in live.values())

        assert totals.notes == len(dump["notes"])
        assert totals.note_bytes == sum(len(decode_note(note).value) for _, note in dump["notes"])
        counts = {name.decode(): int.from_bytes(row[:8]) for name, row in dump["namespaces"]}
        assert counts == Counter(split_note_key(key)[0] for key, _ in dump["notes"])

        # Whatever can expire waits in exactly one of the reaper's queues.
        assert totals.queued == [len(list(batch.queue(queue))) for queue in Queue]
        timeless = Queue.SPENT_NONCES, Queue.FOLLOW_UPS
        queued = [key[9:] for key, _ in dump["queues"] if key[0] not in timeless]
        mortal = [key for name in ("notes", "receipts") for key, _ in dump[name]]
        mortal += self.queued_for_inboxes()
        mortal += map(str.encode, batch.room_names())
        assert sorted(queued) == sorted(key for key in mortal if b"\1k-" not in key)
        signed = sum(b'"nonce":' in line for line in lines)
        assert len(dump["nonces"]) == signed + totals.queued[Queue.SPENT_NONCES]

    def queued_for_inboxes(self):
        return []

    def stored_messages(self):
        for name, room in self.model.rooms.items():
            yield from ((name, message) for message in room.messages)

    @invariant()
    def bodies_agree(self):
        assert dict(self.dump()["bodies"]) == {
            message_key(name, message.record["seq"]): message.body
            for name, message in self.stored_messages()
            if message.body
        }

    @invariant()
    def the_verifier_finds_no_fault(self):
        snapshot = Snapshot(self.store.begin(self.txn).tables, self.txn)
        uncommitted = SimpleNamespace(read=lambda: nullcontext(snapshot))
        assert list(verify(uncommitted, lambda _: None)) == []

    def teardown(self):
        """The same commands, decoded from a log and cut into other batches, give the same bytes."""
        one_by_one = self.dump()
        self.txn.abort()
        for batches in (self.batches, [[each for batch in self.batches for each in batch]]):
            assert self.replay(batches) == one_by_one

    def replay(self, batches):
        txn = self.database.env.begin(write=True)
        try:
            for commands in batches:
                batch = self.store.begin(txn)
                for command in commands:
                    with suppress(Refusal):
                        msgspec.msgpack.decode(command, type=ChatCommand).apply(batch)
                batch.finish()
            return tables(txn, self.database)
        finally:
            txn.abort()


def run(machine, directory, examples=EXAMPLES):
    with closing(Database(directory, SCHEMA)) as database:
        run_state_machine_as_test(
            lambda: machine(database),
            settings=settings(max_examples=examples, stateful_step_count=100),
        )


def test_the_store_agrees_with_the_model(tmp_path):
    run(StoreAgainstModel, tmp_path)
