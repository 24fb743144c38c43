"""The tables and their keys. Numbers are 8 bytes, big-endian, so that keys sort by them.

messages    name 0 seq                          -> the export line
            name 1                              -> Room
bodies      a message's key, or / and a note's  -> its exact bytes
nonces      name 0 DID's last four, DID, nonce  -> NonceUse
recent      rank name                           -> (listed live rooms, by last write)
listed      classes name                        -> (listed live rooms, by name)
sizes       rounded bytes, name                 -> (rooms that have a message to spare)
notes       namespace 0 key, or 1 if unlisted   -> Note
namespaces  namespace                           -> how many notes it holds, and its version
pending     a message's key                     -> Pending (tasks' states, and mail in inboxes)
ready       inbox, source, kind, priority, order -> the key of a message that the inbox shows
loads       source, inbox                       -> Load
piles       rounded bytes, room, inbox          -> (loads that have mail, by its size)
tickets     / and its id                        -> Ticket
tasks       whose, source, group, row           -> a task's key (what /tasks lists)
tallies     whose, source                       -> how many of those tasks have each status
needs       a task's key, a later seq           -> (tasks that still wait for it)
threads     an answer's key                     -> Link
            name 1 its root's seq, its own      -> (a thread's answers, in order)
receipts    room or note, author, retry id      -> Receipt
queues      Queue, time, a key in another table -> (what the reaper must look at, and when)
marks       kind 0 subject                      -> access, tokens, blocks, pins, bridge, sightings
meta        "totals", "limits"                  -> Totals, Limits

A room's record lies next to its newest message, so that a write copies and syncs one path of pages
for both. `nonces` also holds the nonces of ownership, under the room's name and a slash.
"""

from enum import StrEnum
from functools import lru_cache
from itertools import repeat

from tcchat.chat.rules.names import UNLISTED, classes_of, is_listed_note
from tcchat.chat.store.records import Queue, Room
from tcchat.storage.database import Database

TOTALS_KEY, LIMITS_KEY = b"totals", b"limits"
ROOM_SUFFIX = b"\1"


class Mark(StrEnum):
    PINNED_ROOM = "pinned-room"
    PINNED_NAMESPACE = "pinned-namespace"
    BLOCKED_KEY = "blocked-key"
    BLOCKED_NETWORK = "blocked-network"
    BRIDGE = "bridge"
    TOKEN = "token"
    ACCESS = "access"
    SEEN = "seen"
    SEEN_ON = "seen-on"
    SEEN_COUNT = "seen-count"


class Tables:
    def __init__(self, database: Database) -> None:
        tables = database.tables
        self.meta = database.meta
        self.format_1_rooms = tables["rooms"]
        self.messages = tables["messages"]
        self.nonces = tables["nonces"]
        self.recent = tables["recent"]
        self.listed = tables["listed"]
        self.sizes = tables["sizes"]
        self.notes = tables["notes"]
        self.namespaces = tables["namespaces"]
        self.receipts = tables["receipts"]
        self.queues = tables["queues"]
        self.marks = tables["marks"]
        # An older store lacks these until it is migrated. No key of theirs is in the meta table,
        # so that stands in for them, and reads find nothing.
        self.is_complete = database.is_migrated
        self.bodies = tables.get("bodies", self.meta)
        self.pending = tables.get("pending", self.meta)
        self.ready = tables.get("ready", self.meta)
        self.loads = tables.get("loads", self.meta)
        self.tickets = tables.get("tickets", self.meta)
        self.threads = tables.get("threads", self.meta)
        self.piles = tables.get("piles", self.meta)
        self.tasks = tables.get("tasks", self.meta)
        self.tallies = tables.get("tallies", self.meta)
        self.needs = tables.get("needs", self.meta)


def room_key(name: str) -> bytes:
    return name.encode() + ROOM_SUFFIX


def message_key(room: str, seq: int) -> bytes:
    return room.encode() + seq.to_bytes(9)  # the ninth byte is the separator


def message_keys(room: str, seqs: range) -> list[bytes]:
    return [*map(room.encode().__add__, map(int.to_bytes, seqs, repeat(9)))]


def lookalike_prefix(room: str, did: str) -> bytes:
    """Shared by the keys that the text view would abbreviate alike."""
    return f"{room}\0{did[-4:]}".encode()


def signer_prefix(room: str, did: str) -> bytes:
    return lookalike_prefix(room, did) + did[12:-4].encode()


def nonce_key(room: str, did: str, nonce: int) -> bytes:
    return signer_prefix(room, did) + nonce.to_bytes(8)


def recent_key(name: str, room: Room) -> bytes | None:
    return room.rank.to_bytes(8) + name.encode() if room.live and room.rank else None


def listed_key(name: str) -> bytes | None:
    classes = classes_of(name)
    return None if classes & UNLISTED else bytes([classes]) + name.encode()


def size_key(name: str, room: Room) -> bytes | None:
    return None if room.head <= room.floor else rounded(room.bytes) + name.encode()


def rounded(size: int) -> bytes:
    """Four significant bits are enough to find the largest, and most writes leave them alone."""
    shift = max(0, size.bit_length() - 4)
    return (size >> shift << shift).to_bytes(8)


@lru_cache(1024)  # a write asks for it more than once
def note_key(namespace: str, key: str) -> bytes:
    # Unlisted keys sort apart, so that a listing never has to step over one.
    return (
        f"{namespace}\0{key}" if is_listed_note(namespace, key) else f"{namespace}\1{key}"
    ).encode()


def note_body_key(namespace: str, key: str) -> bytes:
    return b"/" + note_key(namespace, key)


def split_note_key(stored: bytes) -> tuple[str, str]:
    namespace, key = stored.replace(b"\1", b"\0").decode().split("\0")
    return namespace, key


def queue_key(queue: Queue, time: int, subject: bytes) -> bytes:
    return b"%c%b%b" % (queue, time.to_bytes(8), subject)


def mark_key(kind: Mark, subject: str) -> bytes:
    return f"{kind}\0{subject}".encode()


def split_message_key(key: bytes) -> tuple[str, int]:
    return key[:-9].decode(), int.from_bytes(key[-8:])


def listing_topic(namespace: str) -> str:
    return namespace + "/"


def note_topic(namespace: str, key: str) -> str:
    """What a note's waiters wait on. A room's wait on its name, and a mark's on ("mark", kind)."""
    return f"{namespace}/{key}"
