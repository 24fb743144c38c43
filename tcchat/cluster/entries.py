"""One message of the stream: the commands that a node gathered while its last one was under way."""

import hashlib
from dataclasses import dataclass
from typing import Any

from msgspec import DecodeError, Raw, Struct
from msgspec.msgpack import Decoder, encode

from tcchat.cluster.errors import Halt
from tcchat.cluster.link import MAX_MESSAGE

VERSION = 4
"""Raise it when a command gets a different form or effect."""

PIECE_BYTES = MAX_MESSAGE // 4
"""A larger command travels in pieces of this size."""

PieceId = tuple[int, str]
"""The seq and the digest of the entry that holds a piece."""


class Envelope(Struct, array_like=True, forbid_unknown_fields=True):
    node: str
    number: int
    """This counts the node's entries, so that it knows whom to answer."""
    commands: list[Raw]
    claim: int | None = None
    """Take the lease, unless it has been renewed since this entry."""
    version: int = VERSION
    seen: tuple[int, int] | None = None
    """The seq and the checksum of the sender's position."""
    piece: bytes = b""
    """Part of a large command. It has no effect until a later entry lists it."""
    pieces: tuple[PieceId, ...] = ()
    """The parts of one more command, which comes after `commands`."""


@dataclass(frozen=True, slots=True)
class Entry:
    seq: int
    digest: str
    envelope: Envelope
    commands: list[Any]


def digest_of(payload: bytes) -> str:
    return hashlib.blake2b(payload, digest_size=16).hexdigest()


class Codec:
    def __init__(self, commands: Any) -> None:
        """`commands` is the union of a store's command types."""
        self._decode_command = Decoder(commands).decode
        self._decode_envelope = Decoder(Envelope).decode

    def pack(self, command: object) -> Raw:
        packed = Raw(encode(command))
        # Better to fail one request here than to halt every node later.
        self._decode_command(packed)
        return packed

    def is_older(self, payload: bytes) -> bool:
        try:
            return self._decode_envelope(payload).version < VERSION
        except DecodeError:
            return False

    def unpack(self, seq: int, payload: bytes) -> Entry:
        try:
            envelope = self._decode_envelope(payload)
            if envelope.version < VERSION and envelope.commands:
                raise Halt(
                    f"entry {seq} is from an older tcchat: stop the nodes that run it, then start "
                    "this one from a new `tcchat backup` of one that has applied it. "
                    "See docs/cluster.md"
                )
        except DecodeError:
            raise _unknown(seq) from None
        if envelope.version > VERSION:
            raise _unknown(seq)
        return Entry(seq, digest_of(payload), envelope, self.decode(seq, envelope.commands))

    def decode(self, seq: int, packed: list[Raw]) -> list[Any]:
        try:
            commands = [self._decode_command(each) for each in packed]
        except DecodeError:
            raise _unknown(seq) from None
        # Decoding silently drops the fields that a newer tcchat has added.
        if len(encode(commands)) < len(encode(packed)):
            raise _unknown(seq)
        return commands


def _unknown(seq: int) -> Halt:
    return Halt(f"entry {seq} holds a command of an unknown version: upgrade tcchat on this node")
