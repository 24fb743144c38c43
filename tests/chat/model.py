"""The chat store as plain dictionaries, with no index, total or queue. Times are in seconds."""

import hashlib
import json
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property

DAY = 86_400
ROOMS, ROOM_BYTES, ALL_ROOM_BYTES = 5, 700, 1300
NOTES, NOTES_PER_NAMESPACE, NOTE_BYTES = 6, 2, 220
EPHEMERAL, STILLBORN, IDLE = 10, 100, 1000

OWNERS, ALLOWED, NONCES = OWNERSHIP = "room-owners", "room-allow", "room-nonce"
_FIELDS = (
    *("seq", "ts", "from", "text", "nonce", "sig", "redacted", "to", "re", "body", "sig2"),
    *("verified", "via", "act", "confirm", "delay", "needs", "trust", "outcome", "for", "comment"),
    "asks",
)
_REDACTED = ("sig", "sig2", "to", "body", "act", "confirm", "delay", "needs", "trust", "asks")


def rough(size):
    """Rooms and piles of mail are compared to four binary digits, and then by name."""
    digits = f"{size:b}"
    return int(digits[:4].ljust(len(digits), "0"), 2)


class Refused(Exception):
    def __init__(self, status, spent_nonce=False):
        self.status, self.spent_nonce = status, spent_nonce


@dataclass
class Message:
    at: int
    record: dict
    body: bytes = b""
    depth: int = 0

    def redact(self):
        self.record = {name: each for name, each in self.record.items() if name not in _REDACTED}
        self.record |= {"text": "[redacted]", "redacted": True}
        self.body = b""
        del self.line

    @cached_property
    def line(self):
        record = {name: self.record[name] for name in _FIELDS if name in self.record}
        return json.dumps(record, separators=(",", ":"), ensure_ascii=False).encode() + b"\n"

    @property
    def size(self):
        return len(self.line) + len(self.body)


@dataclass
class Room:
    messages: list = field(default_factory=list)
    head: int = 0
    generation: int = 0
    live: bool = False
    taken: int = 0
    """Messages in this generation."""
    written: int = 0

    @property
    def bytes(self):
        return sum(message.size for message in self.messages)

    @property
    def newest_bytes(self):
        return self.messages[-1].size if self.messages else 0


@dataclass
class Note:
    value: str
    version: int
    written: int
    expires: int | None = None


class Model:
    room_bytes, all_room_bytes = ROOM_BYTES, ALL_ROOM_BYTES
    pending_bytes = 0
    """This counts the messages that would outlive their rings. `InboxModel` has some."""

    def __init__(self):
        self.now = self.uptime = 0
        self.rooms = defaultdict(Room)
        self.last_written = []
        self.nonces = {}
        self.notes = {}
        self.version = 0
        self.receipts = {}

    def advance(self, seconds, is_down=False):
        self.now += seconds
        self.uptime += 0 if is_down else seconds
        self.notes = {
            name: note
            for name, note in self.notes.items()
            if note.expires is None or note.expires > self.now
        }

    def value(self, namespace, key):
        note = self.notes.get((namespace, key))
        return note and note.value

    def visible(self, name):
        lifetime = EPHEMERAL if "e" in name.split("-")[:-1] else float("inf")
        return [each for each in self.rooms[name].messages if self.now - each.at < lifetime]

    def once(self, retry_id, request, write):
        """The number and time of a write, which a retry id makes happen only once."""
        if retry_id[-1] is None:
            return write(), self.now
        if retry_id in self.receipts and self.uptime - self.receipts[retry_id][3] < DAY:
            earlier, number, at, _ = self.receipts[retry_id]
            if earlier != request:
                raise Refused(409)
            return number, at
        self.receipts[retry_id] = request, write(), self.now, self.uptime
        return self.receipts[retry_id][1:3]

    # Rooms

    def say(self, name, author, text, signed=None, is_copy=False, may_create=True, body=b""):
        """`signed` is a nonce and a signature."""
        message = self._admit(name, author, text, signed, is_copy, may_create, body)
        return self._post(name, message)

    def _admit(self, name, author, text, signed, is_copy, may_create, body, **address):
        """The message as it would be stored. Nothing changes yet."""
        room, owner = self.rooms[name], self.value(OWNERS, name)
        if owner and author not in (owner, *(self.value(ALLOWED, name) or "").split()):
            raise Refused(403)
        creates = not room.live
        if creates and not may_create:
            raise Refused(429)
        if is_copy:
            raise Refused(422)
        if creates and self._is_full():
            raise Refused(400)
        record = {"from": author, "text": text} | address
        if body:
            others = sum(each.newest_bytes for each in self.rooms.values() if each is not room)
            if others + self.pending_bytes + len(body) > self.all_room_bytes:
                raise Refused(400)
            record["body"] = {"bytes": len(body), "sha256": hashlib.sha256(body).hexdigest()}
        if signed:
            nonce, sig = signed
            if nonce <= self.nonces.get((name, author), -1):
                raise Refused(400)
            record |= {"nonce": nonce, "sig2" if body or address else "sig": sig}
        return self._next_message(name, record, body)

    def _next_message(self, name, record, body=b""):
        ts = datetime.fromtimestamp(self.now, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        return Message(self.now, {"seq": self.rooms[name].head + 1, "ts": ts} | record, body)

    def _post(self, name, message):
        room = self.rooms[name]
        creates = not room.live
        if "nonce" in message.record:
            self.nonces[name, message.record["from"]] = message.record["nonce"]
        self._append(name, message)
        if creates and not name.startswith("p-"):
            record = {"from": "server", "text": f"created {name}"}
            self._append("events", self._next_message("events", record))
        return room.head

    def _is_full(self):
        live = [room for room in self.rooms.values() if room.live]
        untrimmable = sum(room.newest_bytes for room in live)
        return len(live) >= ROOMS or untrimmable > self.all_room_bytes - self.all_room_bytes // 8

    def _append(self, name, message):
        room = self.rooms[name]
        if not room.live:
            room.live, room.generation, room.taken = True, room.generation + 1, 0
        room.head, room.taken, room.written = room.head + 1, room.taken + 1, self.uptime
        room.messages.append(message)
        self.last_written = [name, *(each for each in self.last_written if each != name)]
        self._trim(room)

    def _trim(self, room):
        while room.bytes > self.room_bytes and len(room.messages) > 1:
            del room.messages[0]
        while self._free_some_space():
            pass

    def _free_some_space(self):
        if is_freed := self._is_over_total() and (largest := self._largest_room()):
            del largest.messages[0]
        return is_freed

    def _is_over_total(self):
        return sum(each.bytes for each in self.rooms.values()) > self.all_room_bytes

    def _largest_room(self):
        """Return the largest of those that have a message to spare."""
        sizes = [(rough(r.bytes), name) for name, r in self.rooms.items() if len(r.messages) > 1]
        return self.rooms[max(sizes)[1]] if sizes else None

    def redact(self, name, seq):
        for message in self.rooms[name].messages:
            if message.record["seq"] == seq:
                message.redact()
                return self._trim(self.rooms[name])
        raise Refused(404)

    def drop_room(self, name):
        if not self.rooms[name].live:
            raise Refused(404)
        self._close(name)

    def _close(self, name):
        self.rooms[name].live, self.rooms[name].messages = False, []

    # Notes

    def write_note(self, namespace, key, value, condition, ttl, signer, nonce):
        if namespace in OWNERSHIP:
            self._check_authority(namespace, key, value, signer)
        writes = {}
        if signer:
            counter = key if namespace in OWNERSHIP else namespace
            if nonce <= max(int(self.value(NONCES, counter) or -1), self._last(counter, signer)):
                raise Refused(403)
            writes[NONCES, counter] = str(nonce)
        note = self.notes.get((namespace, key))
        failure = self._failure(note, value, condition)
        if value and not failure:
            writes[namespace, key] = value
            if namespace == OWNERS:
                writes[NONCES, key] = str(max(nonce, self._last(key, value)))
        self._check_capacity(writes)
        if signer:
            self.nonces["signed for", counter, signer] = nonce

        for name, written in writes.items():
            self.version += 1
            expires = self.now + ttl if ttl and name[0] != NONCES else None
            self.notes[name] = Note(written, self.version, self.uptime, expires)
        if failure:
            raise Refused(failure, spent_nonce=bool(signer))
        if value is None:
            self.version += 1
            del self.notes[namespace, key]
        if namespace == OWNERS and note is None:
            self.notes.pop((ALLOWED, key), None)
        return self.version

    def _last(self, counter, signer):
        return self.nonces.get(("signed for", counter, signer), -1)

    def _check_authority(self, namespace, room, value, signer):
        owner = self.value(OWNERS, room)
        may_claim = namespace == OWNERS and not self.visible(room)
        if signer is None or signer != (owner or (may_claim and value)):
            raise Refused(403)

    def _failure(self, note, value, condition):
        actual = {
            "if_absent": note is None,
            "if_value": note and note.value.encode(),
            "if_version": note.version if note else 0,
        }
        if any(actual[name] != expected for name, expected in condition.items()):
            return 409
        return 404 if note is None and value is None else None

    def _check_capacity(self, writes):
        after = {name: note.value for name, note in self.notes.items()} | writes
        namespaces = [namespace for namespace, _ in after]
        if (
            len(after) > NOTES
            or any(namespaces.count(each) > NOTES_PER_NAMESPACE for each in namespaces)
            or len("".join(after.values()).encode()) > NOTE_BYTES
        ):
            raise Refused(400)

    def reap(self):
        for name, room in self.rooms.items():
            room.messages = self.visible(name)
            lifetime = STILLBORN if room.taken == 1 else IDLE
            if room.live and name != "events" and self.uptime - room.written >= lifetime:
                self._close(name)
        for (namespace, key), note in list(self.notes.items()):
            used = max(note.written, self.rooms[key].written if namespace in OWNERSHIP else 0)
            if self.uptime - used >= IDLE and not key.startswith("k-"):
                del self.notes[namespace, key]
        self.receipts = {
            id: each for id, each in self.receipts.items() if self.uptime - each[3] < DAY
        }
