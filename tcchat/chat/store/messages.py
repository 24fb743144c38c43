"""A message, which is stored as its export line, and the times in it."""

import time
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Self

import msgspec

from tcchat.chat.rules.addressing import Act, Address, Sender
from tcchat.chat.rules.bodies import BodyInfo, as_text
from tcchat.chat.rules.identity import Signature
from tcchat.chat.rules.names import SERVER
from tcchat.chat.rules.states import Outcome
from tcchat.runtime import MICROSECONDS

_MAX_EXACT_DOUBLE = 2**53
_BACKSLASH = ord("\\")
_MICROSECOND = timedelta(microseconds=1)
_EPOCH = datetime.fromtimestamp(0, UTC)


class Message(msgspec.Struct, omit_defaults=True, gc=False):
    seq: int
    ts: str
    author: str = msgspec.field(name="from")
    text: str
    nonce: int | None = None
    sig: str | None = None
    nonce_str: str | None = None
    """The digits as signed, where the integer would lose them."""
    redacted: bool = False
    to: tuple[str, ...] = ()
    re: int | None = None
    body: BodyInfo | None = None
    sig2: str | None = None
    """In place of `sig` where more than the text is signed, which an older verifier would fail."""
    verified: bool = False
    """It was sent with the token of its nick."""
    via: str = ""
    """This names the token that sent it under any name but its own, or signed."""
    act: Act = ""
    confirm: bool = False
    delay: int | float = 0
    needs: tuple[int, ...] = ()
    needs_str: str | None = None
    """This is `needs` as it was signed, where that named labels."""
    trust: tuple[str, ...] = ()
    outcome: Outcome | None = None
    """It ended the task `re` in this way, in each of the inboxes `ended`."""
    ended: tuple[str, ...] = msgspec.field(name="for", default=())
    comment: bool = False
    """Its `re` is a task, and it changed nothing about that task."""
    asks: bool = False
    """It has no `to`, and is a task for the author of `re`."""

    @classmethod
    def of(
        cls,
        seq: int,
        at: int,
        author: str | Signature,
        text: str,
        body: BodyInfo | None = None,
        address: Address | None = None,
        verified: bool = False,
        token: str = "",
    ) -> Self:
        if isinstance(author, str):
            message = cls(seq, timestamp(at), author, text)
            message.verified = verified
        else:
            message = cls._signed(seq, at, author, text)
        if not (verified and token == author):
            message.via = token
        if body is not None or address is not None:
            message.body, message.sig, message.sig2 = body, None, message.sig
            if address is not None:
                message.to, message.re, message.act = address.to, address.re, address.act
                message.confirm, message.delay = address.confirm, address.delay
                message.trust, message.asks = address.trust, address.is_ask and not address.to
        return message

    @classmethod
    def _signed(cls, seq: int, at: int, author: Signature, text: str) -> Self:
        nonce = int(author.nonce)
        exact = str(nonce) == author.nonce and nonce <= _MAX_EXACT_DOUBLE
        digits = None if exact else author.nonce
        return cls(seq, timestamp(at), author.did, text, nonce, author.sig, digits)

    @property
    def at(self) -> int:
        """In wall time."""
        return parse_timestamp(self.ts)

    @property
    def is_remarkable(self) -> bool:
        """Say whether a reader needs more than its `to` and `re` to know what it does."""
        return bool(self.act or self.comment or self.outcome or self.needs or self.asks)

    @property
    def sender(self) -> Sender:
        is_proven = self.verified or self.nonce is not None or self.author == SERVER
        return Sender(self.author, is_proven, self.via or (self.author if self.verified else ""))

    @property
    def signature(self) -> str | None:
        return self.sig or self.sig2

    def line(self) -> bytes:
        return msgspec.json.encode(self) + b"\n"


def body_in(line: bytes) -> BodyInfo | None:
    """Quick for a stored line that has none. Inside a string, the quotes would be escaped."""
    return decode_message(line).body if line.find(b'"body":{') > 0 else None


def size_of(line: bytes) -> int:
    """What a message counts for in the caps."""
    return len(line) + body.bytes if (body := body_in(line)) else len(line)


def with_content(line: bytes, body: bytes) -> bytes:
    text = as_text(body)
    field = {"content_base64": body} if text is None else {"content": text}
    return b"%b,%b\n" % (line[:-2], msgspec.json.encode(field)[1:])


class RawMessage(msgspec.Struct, gc=False):
    """What the text view shows of a stored message. Its text is not decoded to be encoded again."""

    seq: int
    ts: str
    author: str = msgspec.field(name="from")
    quoted: msgspec.Raw = msgspec.field(name="text")
    nonce: int | None = None
    verified: bool = False

    def utf8(self) -> bytes:
        quoted = bytes(self.quoted)
        return _decode_string(quoted).encode() if _BACKSLASH in quoted else quoted[1:-1]


_decode_string = msgspec.json.Decoder(str).decode
decode_raw_messages = msgspec.json.Decoder(RawMessage).decode_lines
decode_message = msgspec.json.Decoder(Message).decode
decode_messages = msgspec.json.Decoder(Message).decode_lines


@lru_cache(256)  # a batch's messages share one, and a receipt repeats its message's
def timestamp(at: int) -> str:
    seconds, fraction = divmod(at, MICROSECONDS)
    return f"{_whole_seconds(seconds)}.{fraction:06}Z"


@lru_cache(4)
def _whole_seconds(seconds: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds))


def parse_timestamp(ts: str) -> int:
    """An unreadable time, which only an import can bring, counts as long ago."""
    try:
        return max(0, (datetime.fromisoformat(ts) - _EPOCH) // _MICROSECOND)
    except (ValueError, TypeError):
        return 0
