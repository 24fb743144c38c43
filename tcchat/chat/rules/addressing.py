"""Whom a message is from and for, what it answers, and what it asks."""

from typing import Literal, get_args

import msgspec

from tcchat.chat.rules.identity import author_label, message_payload

MAX_RECIPIENTS = 16
MAX_TRUSTED = 16
MAX_NEEDS = 64
MAX_DELAY_SECONDS = 30 * 86_400
PRIORITIES = range(1, 6)
DEFAULT_PRIORITY = 3
DEFAULT_TRIES = 5
MAX_TRIES = 1000

ANON = "anon"
"""Many callers share this nick, so it never shows that two messages have one author."""

ALL = "all"
"""In `to`, this stands for every member."""

Act = Literal["", "fyi", "done", "fail", "cancel", "retry"]
ACTS = get_args(Act)[1:]


class Address(msgspec.Struct, frozen=True, array_like=True, gc=False):
    to: tuple[str, ...] = ()
    re: int | None = None
    priority: int = DEFAULT_PRIORITY
    tries: int = DEFAULT_TRIES
    act: Act = ""
    confirm: bool = False
    delay: int | float = 0
    needs: tuple[str, ...] = ()
    """Each is a seq, or the label of an earlier message in the same batch."""
    trust: tuple[str, ...] = ()
    is_ask: bool = False
    """Its sender waits for the answer."""

    @property
    def is_task(self) -> bool:
        """With `cancel` and `retry`, `to` only picks among the inboxes of another task."""
        is_asked = self.is_ask or (bool(self.to) and ALL not in self.to)
        return is_asked and self.act in ("", "done", "fail")

    @property
    def essence(self) -> tuple[object, ...]:
        """Return what a resend with the same retry id must repeat. Its digest is stored."""
        terms = self.terms
        return (self.to, self.re, self.priority, self.tries, *([terms] if terms else ()))

    @property
    def terms(self) -> str:
        """Return what follows `re` in the signed line."""
        if not (self.act or self.confirm or self.delay or self.needs or self.trust):
            return ""
        given = {
            "act": self.act,
            "confirm": int(self.confirm),
            "delay": self.delay,
            "needs": ",".join(self.needs),
            "trust": ",".join(self.trust),
        }
        return "".join(f";{name}={value}" for name, value in given.items() if value)

    def payload(self, room: str, nonce: str, text: str, body_sha256: str) -> str:
        """Return the line that a message with this address is signed as."""
        return message_payload(room, nonce, text, body_sha256, self.to, self.re, self.terms)


class Sender(msgspec.Struct, frozen=True, gc=False):
    name: str
    """This is a nick or a DID."""
    is_proven: bool = False
    """A signature, or the token that the nick belongs to, proves the name."""
    token: str = ""
    """This is the name of the token that the message came with, if there was one."""

    @property
    def label(self) -> str:
        """Return the name as `trust` gives it."""
        return author_label(self.name, True, self.is_proven)

    @property
    def is_key(self) -> bool:
        return self.name[:4] == "did:"

    @property
    def proofs(self) -> tuple[str, ...]:
        """Return every name that the sender has shown to be its own."""
        return tuple(filter(None, (self.name if self.is_proven else "", self.token)))
