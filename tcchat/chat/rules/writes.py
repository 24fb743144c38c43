"""The parameters of posting messages, and those that other writes share with it."""

from collections.abc import Sequence
from typing import cast

import msgspec
from msgspec.structs import replace

from tcchat.chat.rules import parameters as p
from tcchat.chat.rules.addressing import ALL, Act, Address
from tcchat.chat.rules.identity import Signature
from tcchat.chat.rules.kinds import Bounds, Kind, Schema
from tcchat.chat.rules.query import Fields, Query, overlay, takes
from tcchat.refusal import BadRequest

MAX_BATCH = 1000

_ADDRESSED = ("to", "re")
_TASK_TERMS = ("confirm", "delay", "needs", "trust", "wait")


class Signable(Query):
    did: str | None = takes(p.DID)
    sig: str = takes(p.SIG, only_with=("did",))
    nonce: str = takes(p.NONCE, only_with=("did",))

    @property
    def signature(self) -> Signature | None:
        return Signature(self.did, self.sig, self.nonce) if self.did else None


class WithBody(Signable):
    body: bytes | None = takes(p.BODY)
    """It is the body, whichever way that was sent."""
    body_base64: bytes | None = takes(p.BODY_BASE64)

    def settle(self, fields: Fields) -> None:
        if self.body_base64 is not None:
            if self.body is not None:
                raise BadRequest("bad body: send body or body_base64, not both.")
            self.body, self.body_base64 = self.body_base64, None

    def attach(self, file: bytes) -> None:
        if self.body is not None:
            raise BadRequest("bad body: the file is the body, so nothing was written. Send one.")
        self.body = file


class MessageQuery(WithBody):
    nick: str = takes(p.NICK)
    text: str = takes(p.TEXT)
    to: tuple[str, ...] = takes(p.TO)
    re: int | None = takes(p.RE)
    priority: int = takes(p.PRIORITY, only_with=_ADDRESSED)
    tries: int = takes(p.TRIES, only_with=_ADDRESSED)
    act: str | None = takes(p.ACT, only_with=_ADDRESSED)
    confirm: bool = takes(p.CONFIRM, only_with=_ADDRESSED)
    delay: float = takes(p.START_DELAY, only_with=_ADDRESSED)
    needs: tuple[str, ...] = takes(p.NEEDS, only_with=_ADDRESSED)
    trust: tuple[str, ...] = takes(p.ANSWERERS, only_with=_ADDRESSED)
    retry_id: str | None = takes(p.RETRY_ID)
    label: str = ""
    wait: float | None = None
    """If it is set, the message is an ask, and the reply is its thread."""
    address: Address | None = None
    nick_is_field: bool = False
    """The nick came as `from`, or not at all, so a refusal of it should say `from`."""

    def overlooks(self, name: str, fields: Fields) -> bool:
        return name == "from" and bool(fields.get("did"))  # as technocore-chat does

    def settle(self, fields: Fields) -> None:
        if self.body_base64 is not None:
            WithBody.settle(self, fields)
        self.nick_is_field = "nick" not in fields
        self.address = None
        if self.to or self.re is not None:
            self.address = self._address()

    def _address(self) -> Address:
        if not (self.act or self.confirm or self.delay or self.needs or self.trust):
            return Address(
                self.to, self.re, self.priority, self.tries, is_ask=self.wait is not None
            )
        act, delay, is_ask = cast(Act, self.act or ""), self.delay, self.wait is not None
        terms = self.confirm, int(delay) if delay % 1 == 0 else delay, self.needs, self.trust
        address = Address(self.to, self.re, self.priority, self.tries, act, *terms, is_ask)
        if act and not (self.text.strip() or self.body or self.did):
            self.text = act
        if act not in ("", "fyi") and self.re is None:
            raise _bad("act", f"{act} needs re=<the task's seq>")
        if not address.is_task:
            for name, value in zip(_TASK_TERMS, (*terms, is_ask), strict=True):
                if value:
                    why = "to=all opens one only with wait=" if ALL in self.to else ""
                    why = f"act={act} opens none" if act else why or "that needs to=<name>"
                    raise _bad(name, f"it is for a task, and {why}")
        return address


def _bad(name: str, reason: str) -> BadRequest:
    return BadRequest(f"bad {name}: {reason}. Nothing was written.")


class SayQuery(MessageQuery):
    writes = "say"

    room: str = takes(p.ROOM)
    wait: float | None = takes(p.WAIT_FOR_ANSWER, only_with=_ADDRESSED)
    limit: int = takes(p.ANSWERS_LIMIT)
    is_short: bool = takes(p.REPLY)
    as_json: bool = takes(p.FORMAT)
    max_chars: int = takes(p.MAX_CHARS)
    is_soft: bool = takes(p.SOFT)


class BatchItem(MessageQuery):
    writes = "a message in a batch"

    needs: tuple[str, ...] = takes(p.NEEDS_IN_BATCH, only_with=_ADDRESSED)
    label: str = takes(p.LABEL)


class _Messages(Kind[Sequence[object]]):
    """Each message is read only when its turn comes, since it is refused by itself."""

    def read(self, name: str, value: object, bounds: Bounds) -> Sequence[object] | None:
        return value if isinstance(value, list) else None

    def schema(self, bounds: Bounds) -> Schema:
        fields = {
            each.parameter.name: each.schema(bounds) for each in BatchItem.form.taken.values()
        }
        items = {"type": "object", "properties": fields}
        return {"type": "array", "items": items, "minItems": 1, "maxItems": MAX_BATCH}


_MESSAGES = p.Parameter("messages", _Messages(), (), "The messages, in order.", required=True)


class BatchQuery(MessageQuery):
    """A message's parameters apply to each message that does not give its own."""

    writes = "a batch"

    room: str = takes(p.ROOM)
    messages: Sequence[object] = takes(_MESSAGES)
    priority: int = takes(p.PRIORITY)
    tries: int = takes(p.TRIES)
    """These two are only defaults, so they do not make a message need an address."""
    is_soft: bool = takes(p.SOFT)
    template: BatchItem = msgspec.field(default_factory=BatchItem)
    dependent: dict[str, object] = msgspec.field(default_factory=dict)
    """These are read with each message, which may have what they need."""

    def _read_dependent(self, name: str, value: object, bounds: Bounds) -> None:
        self.dependent[name] = value

    def settle(self, fields: Fields) -> None:
        if not 0 < len(self.messages) <= MAX_BATCH:
            raise BadRequest(
                f"bad messages: send a list of 1 to {MAX_BATCH} objects, each as for "
                "POST /r/<room>. Nothing was written."
            )
        self.template = self.carry(BatchItem, retry_id=None)

    def item(self, message: object, bounds: Bounds) -> BatchItem:
        if not isinstance(message, dict):
            raise BadRequest('bad message: it must be an object, like {"from": "a", "text": "hi"}')
        if message.get("room") == self.room:  # a message may be written as for a lone say
            del message["room"]
        return replace(self.template).read(overlay(self.dependent, message), bounds)
