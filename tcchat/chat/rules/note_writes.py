"""What a write to a note may ask for, and what it must sign."""

from typing import Self

from tcchat.chat.rules import identity
from tcchat.chat.rules import parameters as p
from tcchat.chat.rules.identity import Signature
from tcchat.chat.rules.kinds import Bounds
from tcchat.chat.rules.names import (
    ALLOW_LISTS,
    NONCES,
    OWNERS,
    OWNERSHIP,
    is_key_owned,
    namespace_of,
)
from tcchat.chat.rules.query import Fields, takes
from tcchat.chat.rules.text import MAX_NOTE_CHARS, clean
from tcchat.chat.rules.writes import Signable, WithBody
from tcchat.refusal import BadRequest, Forbidden

CONDITION_MISNOMERS = {
    **dict.fromkeys(("if_matches", "if_match", "if_value"), "if"),
    **dict.fromkeys(("if_not_exists", "if_none_match"), "if_absent"),
}
"""MCP, HTTP and other stores call the conditions by these names."""

_MAX_VALUE_BYTES = 4 * MAX_NOTE_CHARS


class SetNoteQuery(WithBody):
    writes = "a note's write"
    misnomers = CONDITION_MISNOMERS

    namespace: str = takes(p.NAMESPACE)
    key: str = takes(p.KEY)
    value: str = takes(p.VALUE)
    if_value: str | None = takes(p.IF_VALUE)
    if_absent: bool = takes(p.IF_ABSENT)
    if_version: int | None = takes(p.IF_VERSION)
    ttl: int | None = takes(p.TTL)
    retry_id: str | None = takes(p.RETRY_ID)
    as_json: bool = takes(p.FORMAT)
    is_soft: bool = takes(p.SOFT)
    sent: Fields | None = None
    """A signature covers the numbers as they were written."""

    def read(self, fields: Fields, bounds: Bounds) -> Self:
        try:
            return super().read(fields, bounds)
        except BadRequest:
            # technocore-chat refuses a bad value before a bad condition.
            if (value := fields.get("value")) and isinstance(value, str):
                clean(value, MAX_NOTE_CHARS)
            raise

    def settle(self, fields: Fields) -> None:
        WithBody.settle(self, fields)
        self.sent = fields
        if self.if_absent and (self.if_value is not None or self.if_version):
            raise BadRequest("bad if_absent: it contradicts if and if_version. Send one condition.")


class DeleteNoteQuery(Signable):
    writes = "a delete"
    misnomers = CONDITION_MISNOMERS

    namespace: str = takes(p.NAMESPACE)
    key: str = takes(p.KEY)
    if_value: str | None = takes(p.IF_VALUE)
    if_version: int | None = takes(p.IF_VERSION)
    retry_id: str | None = takes(p.RETRY_ID)
    as_json: bool = takes(p.FORMAT)
    is_soft: bool = takes(p.SOFT)
    sent: Fields | None = None

    def settle(self, fields: Fields) -> None:
        self.sent = fields


def expected_bytes(if_value: str | None) -> bytes | None:
    if if_value is None:
        return None
    expected = if_value.encode(errors="surrogatepass")
    # No value is empty, so this fails just as anything longer than a value would.
    return expected if len(expected) <= _MAX_VALUE_BYTES else b""


def payload(namespace: str, key: str, value: str | None, nonce: str, fields: Fields) -> str:
    """Return what the signer of this write must have signed."""
    if not is_key_owned(namespace):
        return identity.ownership_payload(namespace, key, nonce, value or "")
    ttl, if_version = (fields.get(name) for name in ("ttl", "if_version"))
    return identity.key_owned_payload(
        namespace, key, nonce, _as_sent(ttl), _as_sent(if_version), value
    )


def _as_sent(value: object) -> str:
    return "" if value is None else str(value)


def check_offered(asked: SetNoteQuery, deletes: bool) -> None:
    """Refuse what a namespace does not offer. Where it takes signatures, they cover all it does."""
    namespace = asked.namespace
    if namespace in OWNERSHIP and (deletes or asked.ttl):
        what = "delete" if deletes else "ttl"
        raise BadRequest(f"bad {what}: {namespace} takes none, as no signature there covers it.")
    if (asked.if_value is not None or asked.if_absent) and is_key_owned(namespace):
        what = "if_absent" if asked.if_absent else "if"
        raise BadRequest(
            f"bad {what}: the signature does not cover it. Use if_version, where 0 means absent."
        )


def check_lane(namespace: str, signature: Signature | None, retry_id: str | None) -> None:
    if namespace == NONCES:
        raise Forbidden(f"{NONCES} is written by the server. Read it to learn the last nonce used.")
    if is_key_owned(namespace):
        if signature is None or namespace_of(signature.did) != namespace:
            raise Forbidden(
                f"/kv/{namespace} takes only signed writes from the key that it is named after.\n"
                f"use /kv/<your k- namespace>/<key>/set-signed/<did>/<sig>/<nonce>/<value>"
            )
    elif namespace not in (OWNERS, ALLOW_LISTS):
        if signature is not None:
            raise BadRequest(
                f"{namespace} is open to all, so it takes no signed writes: use set. Only "
                f"{OWNERS}, {ALLOW_LISTS} and your own {namespace_of(signature.did)} do."
            )
        if retry_id is not None and len(retry_id) < p.MIN_ANONYMOUS_ID:
            raise BadRequest(
                f"bad id: an unsigned note write needs {p.MIN_ANONYMOUS_ID} characters or more, "
                "since all callers share its ids."
            )
