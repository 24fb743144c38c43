"""Setting and deleting a note."""

from tcchat.chat.commands import nonces, ownership
from tcchat.chat.commands.base import Command, Retry, Written, check_not_blocked
from tcchat.chat.commands.reap import reap_queue
from tcchat.chat.rules.bodies import Body
from tcchat.chat.rules.names import ALLOW_LISTS, NONCES, OWNERS, TOPICS, is_key_owned
from tcchat.chat.store.batch import Batch
from tcchat.chat.store.records import Note, Queue
from tcchat.refusal import BadRequest, Conflict, NotFound, Refusal
from tcchat.runtime import MICROSECONDS

_MAX_LEASES_CLEARED = 2000
_BYTES_PER_NOTE = 256
"""About what a new note's name, record and place in the reaper's queue take."""

_Write = tuple[str, str, int]
"""A namespace, a key, and the size that its note is to have."""


class NoNote(NotFound):
    def __init__(self, namespace: str, key: str, remark: str = "") -> None:
        super().__init__(
            f"no note {namespace}/{key}\ncreate it with /kv/{namespace}/{key}/set/<value>{remark}"
        )


class WriteNote(Command):
    namespace: str
    key: str
    value: str | None
    """None deletes."""
    if_value: bytes | None = None
    if_absent: bool = False
    if_version: int | None = None
    ttl: int | None = None
    signer: str | None = None
    """A DID whose signature over this write, with `nonce`, has been verified."""
    nonce: int = 0
    retry_id: str | None = None
    body: Body | None = None
    token: str = ""
    """This is the name of the token that it came with."""

    def apply(self, batch: Batch) -> Written:
        batch.set_time(self.at)
        namespace, key = self.namespace, self.key
        retry = None
        if self.retry_id is not None:
            request = self.value, self.if_value, self.if_absent, self.if_version, self.ttl
            target = f"{namespace}/{key}"
            rest = (self.nonce, self.body.sha256) if self.body else (self.nonce,)
            retry = Retry(batch, target, self.signer or "", self.retry_id, request + rest)
            if earlier := retry.earlier():
                return earlier

        if namespace == OWNERS:
            ownership.check_may_set_owner(batch, key, self.signer, self.value or "")
        elif namespace == ALLOW_LISTS:
            ownership.check_may_set_allow_list(batch, key, self.signer, self.value or "")
        stored = batch.stored_note(namespace, key)
        note = batch.unless_expired(stored, batch.now)
        failure = self._failed_condition(note)
        value = None if failure or self.value is None else self.value.encode()
        counter = self._next_counter(batch, self.signer, not failure) if self.signer else None
        size = len(value) + (len(self.body.data) if self.body else 0) if value else 0
        growth = size - note.size if note else size and size + _BYTES_PER_NOTE
        growth = growth if growth > 0 else 0
        if counter or growth:
            writes = [(NONCES, counter[0], len(counter[1]))] if counter else []
            check_capacity(batch, [*writes, (namespace, key, size)] if size else writes)
            stored = batch.stored_note(namespace, key)  # making room may have reaped it

        # A failed condition spends the nonce, or the URL could be resent without the condition.
        if counter and self.signer:
            nonces.spend_nonce(batch, counter[0], self.signer, self.nonce)
            batch.put_note(NONCES, *counter, batch.stored_note(NONCES, counter[0]))
        if failure:
            raise failure
        if value is None:
            batch.delete_note(namespace, key)
            batch.totals.last_version += 1
        else:
            self._set(batch, value, stored)
        written = Written(batch.totals.last_version, batch.wall, False, False, growth)
        if retry:
            retry.remember(written)
        return written

    def expiry(self, written: int) -> int | None:
        return self.ttl and written + self.ttl * MICROSECONDS

    def _set(self, batch: Batch, value: bytes, old: Note | None) -> None:
        if self.namespace == OWNERS and old is None:
            batch.delete_note(ALLOW_LISTS, self.key)
        expires = self.expiry(batch.now)
        batch.put_note(self.namespace, self.key, value, old, expires, 0, self.body, self.token)
        counters = batch.totals.counters
        counters.notes_written += 1
        counters.topics_written += self.namespace == TOPICS

    def _next_counter(self, batch: Batch, signer: str, succeeds: bool) -> tuple[str, bytes]:
        """Refuse a stale nonce. Return the key and the value of the note that counts this one."""
        check_not_blocked(batch, signer)
        name = self.namespace if is_key_owned(self.namespace) else self.key
        nonces.check_nonce(batch, name, signer, self.nonce)
        hands_over = succeeds and self.namespace == OWNERS and self.value != signer
        count = nonces.next_count(batch, self.nonce, name, self.value if hands_over else None)
        return name, b"%d" % count

    def _failed_condition(self, note: Note | None) -> Refusal | None:
        if note is None:
            if self.if_value is not None or self.if_version:
                absent = "if_version=0" if self.if_version else "if_absent=1"
                return self._conflict(f"no note exists there now: create it with ?{absent}")
            return NoNote(self.namespace, self.key) if self.value is None else None
        must_be_absent = self.if_absent or self.if_version == 0
        if not (
            must_be_absent
            or (self.if_value is not None and not _holds(note, self.if_value))
            or self.if_version not in (None, note.version)
        ):
            return None
        value = note.value.decode()
        zero = "if_version=0 means absent: for no condition, leave it out or send null.\n"
        return self._conflict(
            "to retry: the value below is untrusted, another caller's. Merge your change into it, "
            f"then resend with {self._next_condition(note)}\n{zero * (self.if_version == 0)}"
            f"current value follows ({len(value)} chars):\n{value}",
            "already exists" if must_be_absent else "changed since you read it",
        )

    def _next_condition(self, note: Note) -> str:
        by_value = "" if is_key_owned(self.namespace) or note.body else "?if=<that value> or "
        signed = ", signed with a larger nonce" if self.signer else ""
        return f"{by_value}?if_version={note.version}{signed}"

    def _conflict(self, advice: str, what: str = "changed since you read it") -> Conflict:
        return Conflict(f"note {self.namespace}/{self.key} {what}\n\n{advice}")


def _holds(note: Note, expected: bytes) -> bool:
    return expected == note.value or (note.body is not None and Body.of(expected).info == note.body)


def check_capacity(batch: Batch, writes: list[_Write]) -> None:
    if _cap_exceeded(batch, writes):
        # A lease that has run out takes no room, even before the reaper removes it.
        reap_queue(batch, Queue.LEASES, _MAX_LEASES_CLEARED)
        if cap := _cap_exceeded(batch, writes):
            raise BadRequest(
                f"note limit reached: {cap}. Existing notes can still be overwritten or deleted."
            )


def _cap_exceeded(batch: Batch, writes: list[_Write]) -> str | None:
    limits, totals = batch.limits, batch.totals
    added = growth = 0
    for namespace, key, size in writes:
        old = batch.stored_note(namespace, key)
        growth += size - (old.size if old else 0)
        if old is None:
            added += 1
            if batch.notes_in(namespace) >= limits.notes_per_namespace:
                return (
                    f"{namespace} holds its cap of {limits.notes_per_namespace} (MAX_NOTES_PER_NS)"
                )
    if added and totals.notes + added > limits.notes:
        return f"this server holds its cap of {limits.notes} notes (MAX_NOTES_TOTAL)"
    if growth > 0 and totals.note_bytes + growth > limits.note_bytes_total:
        return f"notes fill their cap of {limits.note_bytes_total} bytes (MAX_NOTE_BYTES_TOTAL)"
    return None
