"""Checking a stored message's signature, as any reader can."""

from contextlib import suppress
from itertools import product
from typing import Protocol

from tcchat.chat.rules.addressing import DEFAULT_PRIORITY, DEFAULT_TRIES, Act, Address
from tcchat.chat.rules.bodies import summary
from tcchat.chat.rules.identity import Signature
from tcchat.refusal import Refusal

_MAX_NONCE_DIGITS = 19


class _Body(Protocol):
    @property
    def sha256(self) -> str: ...


class Record(Protocol):
    author: str
    text: str
    nonce: int | None
    nonce_str: str | None
    sig: str | None
    sig2: str | None
    to: tuple[str, ...]
    re: int | None
    act: Act
    confirm: bool
    delay: int | float
    needs: tuple[int, ...]
    needs_str: str | None
    trust: tuple[str, ...]

    @property
    def body(self) -> _Body | None: ...


def is_authentic(room: str, message: Record, body: bytes | None) -> bool:
    """Without its body, a message that was signed with no text of its own cannot be checked."""
    # technocore-chat stored a nonce as a number, and so lost any zeros that were signed before it.
    digits = str(message.nonce)
    spellings = (digits.zfill(width) for width in range(len(digits), _MAX_NONCE_DIGITS + 1))
    sha256, texts = message.body.sha256 if message.body else "", [message.text]
    if message.body and body is not None and message.text == summary(body):
        texts.append("")
    needs = (message.needs_str,) if message.needs_str else tuple(map(str, message.needs))
    terms = message.act, message.confirm, message.delay, needs, message.trust
    address = Address(message.to, message.re, DEFAULT_PRIORITY, DEFAULT_TRIES, *terms)
    for nonce, text in product([message.nonce_str] if message.nonce_str else spellings, texts):
        signature = Signature(message.author, message.sig or message.sig2 or "", nonce)
        with suppress(Refusal):
            if signature.claim(address.payload(room, nonce, text, sha256)).is_genuine():
                return int(nonce) == message.nonce
    return False
