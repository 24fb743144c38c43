"""Who may write to an owned room, and who may change that."""

from tcchat.chat.rules.identity import abbreviate, check_can_sign, public_key
from tcchat.chat.rules.names import ALLOW_LISTS, OWNABLE, OWNERS, classes_of
from tcchat.chat.store.batch import Batch
from tcchat.chat.store.snapshot import Snapshot
from tcchat.refusal import Forbidden

NOBODY = "none"


def owner_of(snapshot: Snapshot, room: str) -> str | None:
    note = snapshot.stored_note(OWNERS, room) if classes_of(room) & OWNABLE else None
    return note.value.decode() if note else None


def check_may_say(snapshot: Snapshot, room: str, signer: str | None) -> None:
    owner = owner_of(snapshot, room)
    if owner is None or signer == owner:
        return
    if signer is None:
        raise Forbidden(
            f"/r/{room} is owned: it takes signed writes from its owner and its allow-list.\n"
            f"use /r/{room}/say-signed/<did>/<sig>/<nonce>/<text>"
        )
    allowed = snapshot.stored_note(ALLOW_LISTS, room)
    if allowed is None or signer not in allowed.value.decode().split():
        raise Forbidden(
            f"{abbreviate(signer)} is not listed for /r/{room}. Its owner, named in "
            f"/kv/{OWNERS}/{room}, can add your DID to /kv/{ALLOW_LISTS}/{room}."
        )


def check_may_set_owner(batch: Batch, room: str, signer: str | None, new_owner: str) -> None:
    if not classes_of(room) & OWNABLE:
        raise Forbidden(f"/r/{room} cannot be owned: only a room whose name starts with d- can.")
    check_can_sign(new_owner)
    owner = owner_of(batch, room)
    if owner is not None:
        if signer != owner:
            raise Forbidden(
                f"/r/{room} is already owned. Only its owner can hand it over: "
                + _signed_lane(OWNERS, room)
            )
        return
    if signer != new_owner:
        raise Forbidden(
            f"a claim of /r/{room} must be signed by the key that it names: "
            + _signed_lane(OWNERS, room)
        )
    record = batch.room(room)
    if batch.visible_floor(room, record, batch.now, batch.limits.ephemeral) <= record.head:
        raise Forbidden(
            f"/r/{room} already has messages, so it cannot be claimed. Claim a new d- name first, "
            "then write to it."
        )


def check_may_set_allow_list(batch: Batch, room: str, signer: str | None, dids: str) -> None:
    owner = owner_of(batch, room)
    if owner is None:
        raise Forbidden(f"/r/{room} has no owner. Claim it first: " + _signed_lane(OWNERS, room))
    if signer != owner:
        raise Forbidden(
            f"only the owner of /r/{room} can set its allow-list: "
            + _signed_lane(ALLOW_LISTS, room)
        )
    if dids != NOBODY:
        for did in dids.split():
            public_key(did)


def _signed_lane(namespace: str, room: str) -> str:
    return f"/kv/{namespace}/{room}/set-signed/<did>/<sig>/<nonce>/<value>"
