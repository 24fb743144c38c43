"""What the store holds. Times are Unix milliseconds.

Messages are numbered from 1 as they are created. Changes, which are creations and redactions, have
a sequence of their own. Records are stored as arrays, so a new field goes last, with a default.
"""

import re
from hashlib import blake2b

from msgspec import Struct

from tcchat.storage.gaps import Gaps, following

_ID = re.compile(r"[0-9a-f]{12}([0-9a-f]{10})")

OVERHEAD_BYTES = 256
"""Each message is charged this beside its text, because the indexes grow with it."""


class Message(Struct, array_like=True, gc=False):
    number: int
    sequence: int
    """The sequence of the change that created the message."""
    topic: str
    text: str
    created: int
    reply_to: str | None
    root: int
    """The number of its thread's first message."""
    depth: int
    last_activity: int
    reply_count: int = 0
    redacted: int | None = None
    id_lead: int = 0
    """How far the time in its id is ahead of `created`, after the clock has been set back."""

    @property
    def id(self) -> str:
        # With the time in it, a store restored from a backup does not hand out an id twice.
        return f"{self.created + self.id_lead:012x}{self.number:010x}"

    @property
    def size(self) -> int:
        """Return what the message takes of the byte budget."""
        return len(self.topic.encode()) + len(self.text.encode()) + OVERHEAD_BYTES


class Topic(Struct, array_like=True, gc=False):
    name: str
    created: int
    updated: int = 0
    latest: int = 0
    """The number of its newest message."""
    message_count: int = 0
    change_count: int = 0

    @property
    def size(self) -> int:
        return len(self.name.encode()) + OVERHEAD_BYTES


class Change(Struct, array_like=True, gc=False):
    number: int
    """The number of the message that this change created or redacted."""
    message_count: int
    """The size of the whole corpus once this change was made."""
    checksum: int
    """The checksum covers this change and all before it, to tell one history from another."""


class Retry(Struct, array_like=True, gc=False):
    """What an Idempotency-Key was last used for."""

    number: int
    digest: bytes


class Totals(Struct, array_like=True, gc=False):
    messages: int = 0
    sequence: int = 0
    size: int = 0
    time: int = 0
    """The latest time that any change has had. Ids take it, so that they sort in order."""
    checksum: int = 0
    lead: int = 0
    """How far `time` is ahead of the last change's own time."""
    gaps: Gaps = ()
    """The sequences that restores undid or skipped. They are never given out again."""

    @property
    def next_sequence(self) -> int:
        return following(self.gaps, self.sequence)


def number_in(message_id: str) -> int | None:
    match = _ID.fullmatch(message_id)
    return int(match[1], 16) if match else None


def pack(number: int) -> bytes:
    return number.to_bytes(8)


def unpack(packed: bytes) -> int:
    return int.from_bytes(packed)


def digest(*texts: str) -> bytes:
    """Return a short key for texts without NUL, since a topic's name can outgrow an LMDB key."""
    return blake2b("\0".join(texts).encode(), digest_size=16).digest()
