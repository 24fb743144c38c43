"""Reading, waiting on, listing and writing notes."""

from __future__ import annotations

from collections.abc import Iterator

import msgspec
from twisted.internet.defer import Deferred

from tcchat.chat.commands import WriteNote
from tcchat.chat.commands.base import Written
from tcchat.chat.commands.notes import NoNote
from tcchat.chat.operations.context import Context
from tcchat.chat.operations.uploads import Uploads
from tcchat.chat.operations.verifier import Verifier
from tcchat.chat.rules import bodies, note_writes
from tcchat.chat.rules.identity import Signature
from tcchat.chat.rules.note_writes import DeleteNoteQuery, SetNoteQuery
from tcchat.chat.rules.parameters import MAX_LISTED_NOTES
from tcchat.chat.rules.queries import ListingQuery, NoteQuery
from tcchat.chat.rules.text import MAX_NOTE_CHARS
from tcchat.chat.store.layout import listing_topic, note_topic
from tcchat.chat.store.records import Note
from tcchat.refusal import BadRequest
from tcchat.runtime import MICROSECONDS
from tcchat.web.budgets import ByteBudget
from tcchat.web.callers import Caller
from tcchat.web.calls import Call, Eventually
from tcchat.web.waiters import Wait

MAX_LISTED_BYTES = 2**20

_MAX_SCANNED = 2 * MAX_LISTED_NOTES


class Found(msgspec.Struct, gc=False):
    query: NoteQuery
    note: Note | None
    skew: int
    """Adding this to the note's expiry gives the wall time."""
    wait: Wait | None = None
    """This says how the wait ended, if the version is unchanged."""


class Listing(msgspec.Struct, gc=False):
    query: ListingQuery
    notes: list[tuple[str, Note]]
    resume_after: str | None
    skew: int
    version: int
    wait: Wait | None = None
    """This says how the wait ended, if the version is unchanged."""


class Notes:
    def __init__(
        self, context: Context, verifier: Verifier, stored_bytes: ByteBudget, uploads: Uploads
    ) -> None:
        self._uploads = uploads
        self._context = context
        self._verifier = verifier
        self._stored_bytes = stored_bytes

    def read(self, call: Call, query: NoteQuery) -> Eventually[Found]:
        found, context = self._find(query), self._context
        if query.version is None:
            return found
        is_ahead = query.version > _version(found)
        return context.waiters.caught_up(
            call, context.log, is_ahead, lambda: self._wait_for_change(call, query)
        )

    def _find(self, query: NoteQuery) -> Found:
        snapshot, clock = self._context.store.latest(), self._context.clock
        note = snapshot.stored_note(query.namespace, query.key)
        if note is None or note.expires is None:
            return Found(query, note, 0)
        return Found(query, snapshot.unless_expired(note, clock.steady()), clock.skew())

    def raw(self, namespace: str, key: str) -> bytes:
        """Return a note's body, or else its value."""
        note = self._find(NoteQuery(namespace=namespace, key=key)).note
        if note is None:
            raise NoNote(namespace, key)
        return self._context.store.latest().note_body(namespace, key) if note.body else note.value

    def _wait_for_change(self, call: Call, query: NoteQuery) -> Eventually[Found]:
        expires: int | None = None

        def look(wait: Wait) -> Found | None:
            nonlocal expires
            found = self._find(query)
            if _version(found) != query.version or not query.wait:
                return found
            found.wait, expires = wait, found.note.expires if found.note else None
            return found if wait.is_over else None

        def lease_left() -> float | None:
            return expires and max(0.001, (expires - self._context.clock.steady()) / MICROSECONDS)

        topic = note_topic(query.namespace, query.key)
        return self._context.waiters.wait(call, (topic,), query.wait, look, lease_left)

    def write(self, caller: Caller, query: SetNoteQuery) -> Deferred[tuple[WriteNote, Written]]:
        return self._write(caller, query, query.value)

    def delete(self, caller: Caller, query: DeleteNoteQuery) -> Deferred[tuple[WriteNote, Written]]:
        write = query.carry(SetNoteQuery)
        write.sent = query.sent
        return self._write(caller, write, None)

    def _write(
        self, caller: Caller, query: SetNoteQuery, value: str | None
    ) -> Deferred[tuple[WriteNote, Written]]:
        """Set a note, or delete it if `value` is None."""
        context, namespace, key = self._context, query.namespace, query.key
        body, data, signature, retry_id = None, query.body, query.signature, query.retry_id
        if data is not None and signature:
            raise BadRequest("bad body: a signed note takes none, so nothing was written.")
        if value is not None:
            value, body = bodies.split(value, data, MAX_NOTE_CHARS, signature is not None)
            self._stored_bytes.check(caller)
        context.members.check_holds_no_secret(value or "", body.data if body else b"", retry_id)
        note_writes.check_offered(query, value is None)
        if_value = note_writes.expected_bytes(query.if_value)
        terms = if_value, query.if_absent, query.if_version, query.ttl
        command = WriteNote(context.clock.now(), namespace, key, value, *terms, retry_id=retry_id)
        command.token = caller.name
        if body is not None:
            command.body = body
            return self._uploads.carry(caller, body, lambda: self._submit(caller, command, None))
        if signature is None:
            return self._submit(caller, command, None)
        payload = note_writes.payload(namespace, key, value, signature.nonce, query.sent or {})
        verifying = self._verifier.verify(signature, payload)
        return verifying.addCallback(lambda _: self._submit(caller, command, signature))

    def _submit(
        self, caller: Caller, command: WriteNote, verified: Signature | None
    ) -> Deferred[tuple[WriteNote, Written]]:
        note_writes.check_lane(command.namespace, verified, command.retry_id)
        if verified is not None:
            command.signer, command.nonce = verified.did, int(verified.nonce)

        def charge(written: Written) -> tuple[WriteNote, Written]:
            if written.added_bytes:
                self._stored_bytes.add(caller, written.added_bytes)
            return command, written

        return self._context.log.submit(command).addCallback(charge)

    def list(self, call: Call, query: ListingQuery) -> Eventually[Listing]:
        """Return one page. If no limit was asked for, `remaining` gives the rest."""
        context = self._context
        if query.version is None or query.after:
            return self._page(query, query.after)

        def look(wait: Wait) -> Listing | None:
            is_same = context.store.latest().listing_version(query.namespace) == query.version
            if is_same and not wait.is_over:
                return None
            listing = self._page(query, "")
            listing.wait = wait if is_same and query.wait else None
            return listing

        def wait_for_change() -> Eventually[Listing]:
            return context.waiters.wait(call, (listing_topic(query.namespace),), query.wait, look)

        is_ahead = query.version > context.store.latest().listing_version(query.namespace)
        return context.waiters.caught_up(call, context.log, is_ahead, wait_for_change)

    def remaining(self, listing: Listing) -> Iterator[Listing]:
        """Yield this page and each later one, every one from the store as it is by then."""
        yield listing
        while listing.resume_after is not None:
            yield (listing := self._page(listing.query, listing.resume_after))

    def _page(self, query: ListingQuery, after: str) -> Listing:
        snapshot, clock = self._context.store.latest(), self._context.clock
        listing = Listing(query, [], None, clock.skew(), snapshot.listing_version(query.namespace))
        now = snapshot.time(clock.steady())
        limit, spare = query.limit or MAX_LISTED_NOTES, MAX_LISTED_BYTES
        stored = snapshot.listed_notes(query.namespace, query.prefix, after)
        for scanned, (key, note) in enumerate(stored):
            is_live = note.expires is None or note.expires > now
            spare -= len(note.value)
            is_full = len(listing.notes) == limit or spare < 0
            if (is_live and is_full) or scanned == _MAX_SCANNED:
                listing.resume_after = after
                break
            if is_live:
                listing.notes.append((key, note))
            after = key
        return listing


def _version(found: Found) -> int:
    return found.note.version if found.note else 0
