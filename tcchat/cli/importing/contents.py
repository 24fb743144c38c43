"""What may be taken from a room's file or a note's. Does no I/O."""

import re
from bisect import bisect_left
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from typing import NamedTuple

from msgspec import DecodeError, ValidationError

from tcchat.chat.rules.identity import DID_PATTERN, NONCE_PATTERN
from tcchat.chat.rules.names import NONCES, is_key_owned
from tcchat.chat.rules.text import MAX_NOTE_CHARS
from tcchat.chat.store.messages import Message, decode_message

MAX_SEQ = 10**18
LOST_TEXT = "[lost before import]"

_MAX_PLACEHOLDERS = 10_000
_MAX_BRACKETS = 200
_MAX_LINE_BYTES = 64 * 1024

_is_did = re.compile(DID_PATTERN).fullmatch
_is_nonce = re.compile(NONCE_PATTERN).fullmatch
_is_nick = re.compile(r"(?!did:)[^\s<>]{1,64}").fullmatch
# This is less than the sweep removes, since a joined emoji in an old message breaks no view.
_has_control = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028\u2029]").search

Report = Callable[[str], None]


class Unusable(Exception):
    """Its message says why a line or a file is skipped."""


class _Line(NamedTuple):
    number: int
    seq: int
    stored: bytes


def note_value(namespace: str, key: str, content: bytes) -> bytes:
    if is_key_owned(key if namespace == NONCES else namespace):
        raise Unusable("here only a key's signed writes can make this note, and nobody signed it")
    try:
        value = content.removeprefix(BOM_UTF8).decode().strip()
    except UnicodeDecodeError:
        raise Unusable("it is not UTF-8") from None
    if not 0 < len(value) <= MAX_NOTE_CHARS:
        raise Unusable(f"it does not hold 1 to {MAX_NOTE_CHARS} characters")
    if _has_control(value):
        raise Unusable("it holds a line break or a control character")
    if namespace == NONCES and not _is_nonce(value):
        raise Unusable("it does not hold a nonce")
    return value.encode()


def room_lines(content: bytes, skip: Report, fill: Report) -> tuple[int, list[bytes]]:
    """Return the first seq, and a line for every seq from there on, as the store needs."""
    lines = list(_usable_lines(content, skip))
    if not lines:
        return 0, []
    if all(line.seq == seq for seq, line in enumerate(lines, lines[0].seq)):
        return lines[0].seq, [line.stored for line in lines]
    rising = _longest_rising(lines)
    kept = _newest_within_reach(rising)
    for line in sorted(set(lines) - set(rising)):
        skip(f"line {line.number}: seq {line.seq} is repeated or out of order")
    for line in sorted(set(rising) - set(kept)):
        skip(f"line {line.number}: seq {line.seq} is too far from the room's other messages")
    return kept[0].seq, list(_without_holes(kept, fill))


def _usable_lines(content: bytes, skip: Report) -> Iterator[_Line]:
    for number, line in enumerate(content.removeprefix(BOM_UTF8).split(b"\n"), 1):
        if line := line.strip():
            try:
                yield _Line(number, _message(line).seq, line + b"\n")
            except Unusable as reason:
                skip(f"line {number}: {reason}")


def _message(line: bytes) -> Message:
    if len(line) > _MAX_LINE_BYTES:
        raise Unusable(f"it is longer than {_MAX_LINE_BYTES} bytes")
    try:
        message = decode_message(line.decode())
    except UnicodeDecodeError:
        raise Unusable("it is not UTF-8") from None
    except ValidationError as error:
        raise Unusable(f"it is not a message: {error}") from None
    except (DecodeError, RecursionError):
        raise Unusable("it is torn, or is not JSON") from None
    # A JSON view indents each level, so its size would grow as the square of the depth.
    if sum(line.count(e.encode()) - message.text.count(e) for e in "[{") > _MAX_BRACKETS:
        raise Unusable("it is nested too deeply")
    if not 0 < message.seq <= MAX_SEQ:
        raise Unusable("its seq is out of range")
    if b"\r" in line or _has_control(message.ts + message.author + message.text):
        raise Unusable("it holds a line break or a control character")
    if message.body or message.sig2 or message.to or message.re is not None:
        raise Unusable("it has a body, a to or a re, which only a backup can bring")
    if message.nonce is not None or message.sig is not None:
        if not (_is_did(message.author) and _is_nonce(str(message.nonce))):
            raise Unusable("it is signed, but lacks a did:key or a nonce")
    elif not (_is_nick(message.author) or _is_did(message.author)):
        raise Unusable("its author is neither a nick nor a did:key")
    return message


def _longest_rising(lines: list[_Line]) -> list[_Line]:
    """Keep the longest rising run, so that a wild seq costs one line. The first repeat wins."""
    ends: list[_Line] = []
    previous: dict[int, _Line | None] = {}
    for line in lines:
        length = bisect_left(ends, line.seq, key=lambda end: end.seq)
        if length == len(ends) or ends[length].seq != line.seq:
            previous[line.number] = ends[length - 1] if length else None
            ends[length : length + 1] = [line]
    chain = [ends[-1]]
    while earlier := previous[chain[-1].number]:
        chain.append(earlier)
    return chain[::-1]


def _newest_within_reach(lines: list[_Line]) -> list[_Line]:
    """Return the newest lines whose holes are few enough to fill, apart from a lone wild one."""
    if len(lines) > 2 and lines[-1].seq - lines[-2].seq - 1 > _MAX_PLACEHOLDERS:
        lines = lines[:-1]
    return [
        line
        for later, line in zip(range(len(lines) - 1, -1, -1), lines, strict=True)
        if lines[-1].seq - line.seq - later <= _MAX_PLACEHOLDERS
    ]


def _without_holes(lines: list[_Line], fill: Report) -> Iterator[bytes]:
    before = lines[0]
    for line in lines:
        if missing := range(before.seq + 1, line.seq):
            span = f"seq {missing[0]}" if len(missing) == 1 else f"seqs {missing[0]}-{missing[-1]}"
            fill(f"{span}: missing, and stored as {LOST_TEXT}")
            ts = decode_message(before.stored).ts[:32]
            for seq in missing:
                yield Message(seq, ts, "server", LOST_TEXT, redacted=True).line()
        yield line.stored
        before = line
