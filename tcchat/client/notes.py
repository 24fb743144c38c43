"""Notes, and leases on them."""

import hashlib
import time
from contextlib import suppress

import msgspec

from tcchat.chat.rules.names import ALLOW_LISTS, OWNERS, is_key_owned
from tcchat.chat.rules.text import MAX_NOTE_CHARS
from tcchat.client.errors import Conflict, NotFound, TimedOut
from tcchat.client.holding import Holder
from tcchat.client.reading import in_link
from tcchat.client.records import Content, Lease, Note
from tcchat.client.sending import Parts, post
from tcchat.client.session import Fields, Session, checked, given, new_id
from tcchat.client.steps import Emit, Steps, Stream, deadline, poll


class _Written(msgspec.Struct):
    version: int


class _Listing(msgspec.Struct):
    notes: list[Note]
    next: str | None


def _path(namespace: str, key: str) -> str:
    return f"/kv/{checked(namespace)}/{checked(key)}"


def note(
    session: Session,
    namespace: str,
    key: str,
    *,
    version: int | None = None,
    wait: float | None = 0,
) -> Steps[Note | None]:
    """Return a note, or None. With `wait`, first wait for it to exist, or to leave `version`."""
    found: Note | None = None
    if version is None and wait != 0:
        version = 0

    def look(seconds: float) -> Steps[bool]:
        nonlocal found
        try:
            query = {"version": version, "wait": seconds}
            found = yield from session.fetch(Note, _path(namespace, key), query)
            if not (yield from _load(session, found)):
                return (yield from look(0))
        except NotFound:
            found = None
        return version != (found.version if found else 0)

    yield from poll(look, wait)
    return found


def _load(session: Session, note: Note) -> Steps[bool]:
    """Fetch a note's body. Return False if the note has been rewritten since it was read."""
    note.data = note.value.encode()
    if note.body:
        note.data = yield from session.send(_path(note.namespace, note.key) + "/raw", {})
    return not note.body or hashlib.sha256(note.data).hexdigest() == note.body.sha256


def notes(session: Session, namespace: str, prefix: str = "") -> Stream[Note]:
    """Yield a namespace's listed notes, in order of key."""
    after: list[str] = []
    while True:
        query = {"prefix": prefix or None, "after": after, "values": 1, "limit": 1000}
        listing = yield from session.fetch(_Listing, f"/kv/{checked(namespace)}", query)
        for each in listing.notes:
            if each.body is None:
                each.data = each.value.encode()
                yield Emit(each)
            elif whole := (yield from note(session, namespace, each.key)):
                yield Emit(whole)
        if not (after := in_link(listing.next, "after")):
            return


def set_note(
    session: Session,
    namespace: str,
    key: str,
    value: Content,
    *,
    if_version: int | None = None,
    ttl: int | None = None,
) -> Steps[int]:
    """Write a note, and return its new version.

    Raises Conflict unless the note is at `if_version`, where 0 means absent.
    A write to your key's own namespace, or about a room's owner, is signed.
    """
    parts = Parts.of(value, None, MAX_NOTE_CHARS)
    return (
        yield from _write(session, namespace, key, parts, {"if_version": if_version, "ttl": ttl})
    )


def delete_note(
    session: Session, namespace: str, key: str, *, if_version: int | None = None
) -> Steps[bool]:
    """Delete a note, and return whether it existed. Raises Conflict unless at `if_version`."""
    try:
        yield from _write(session, namespace, key, None, {"if_version": if_version})
    except NotFound:
        return False
    return True


def _write(
    session: Session, namespace: str, key: str, parts: Parts | None, terms: Fields
) -> Steps[int]:
    """Write a note, or delete it if `parts` is None."""
    path, terms = _path(namespace, key), given({**terms, "id": new_id()})

    def send(signature: Fields) -> Steps[bytes]:
        if parts is not None:
            fields = {**terms, **signature, "format": "json"}
            return post(session, path, f"{path}/file", parts, fields, None, "value")
        action = (
            "/".join(map(str, ("delete-signed", *signature.values()))) if signature else "delete"
        )
        return session.send(f"{path}/{action}", {**terms, "format": "json"})

    if session.settings.key and (is_key_owned(namespace) or namespace in (OWNERS, ALLOW_LISTS)):
        from tcchat.chat.rules.note_writes import payload  # It is slow to import.

        line = parts.line if parts else None
        reply = yield from session.send_signed(
            lambda nonce: payload(namespace, key, line, nonce, terms), send
        )
    else:
        reply = yield from send({})
    return session.decode(_Written, reply).version


class NoteHolder(Holder[Lease]):
    """A holder puts a unique value in the lease's note, and each later write checks for it."""

    _value: str

    def __init__(self, session: Session, namespace: str, key: str, ttl: float) -> None:
        super().__init__(session, f"the lease {namespace}/{key}", ttl)
        self._place = namespace, key

    def acquire(self, wait: float | None) -> Steps[Lease]:
        self._value = f"{(yield from self._session.name())} {new_id()}"
        ends = deadline(wait)
        while True:
            with suppress(Conflict):
                self.hold = yield from self._set({"if_absent": True})
                return self.hold
            held = yield from note(self._session, *self._place)
            while held:
                if (left := ends - time.monotonic()) <= 0:
                    raise TimedOut(f"{'/'.join(self._place)} is held by another")
                held = yield from note(self._session, *self._place, version=held.version, wait=left)

    def _set(self, condition: Fields) -> Steps[Lease]:
        ends = time.monotonic() + self._ttl  # The server starts counting later than this.
        parts, terms = Parts(self._value, None), {**condition, "ttl": self._ttl}
        return Lease((yield from _write(self._session, *self._place, parts, terms)), ends=ends)

    def _extend(self) -> Steps[float]:
        return (yield from self._set({"if": self._value})).ends

    def _give_up(self) -> Steps[None]:
        yield from _write(self._session, *self._place, None, {"if": self._value})
