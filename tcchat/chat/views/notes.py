"""Notes, writes to them, and listings of them."""

from collections.abc import AsyncGenerator, Iterator

from tcchat.chat.commands import WriteNote
from tcchat.chat.commands.base import Written
from tcchat.chat.commands.notes import NoNote
from tcchat.chat.operations.notes import Found, Listing
from tcchat.chat.rules.identity import abbreviate
from tcchat.chat.rules.queries import ListingQuery
from tcchat.chat.store.messages import timestamp
from tcchat.chat.store.records import Note
from tcchat.chat.views import links
from tcchat.chat.views.common import BANNER, to_json, wait_notice


def note(found: Found) -> bytes:
    query = found.query
    if found.note is None:
        notice = wait_notice(found.wait, query.wait)
        raise NoNote(query.namespace, query.key, notice and f"\n{notice}")
    if not query.as_json:
        return b"%b\n%b\n" % (BANNER, found.note.value)
    fields = _fields(query.namespace, query.key, found.note, found.skew)
    return to_json(fields | {"wait_held": found.wait.held} if found.wait else fields)


def _fields(namespace: str, key: str, note: Note, skew: int) -> dict[str, object]:
    return {
        "ns": namespace,
        "key": key,
        "value": note.value.decode(),
        "version": note.version,
        "ts": timestamp(note.written),
        "expires_at": note.expires and timestamp(note.expires + skew),
        "untrusted": True,
    } | {name: each for name, each in (("body", note.body), ("via", note.via)) if each}


def receipt(outcome: tuple[WriteNote, Written], as_json: bool, name_signer: bool) -> bytes:
    write, written = outcome
    if as_json:
        return receipt_json(outcome)
    size = "deleted" if write.value is None else f"{len(write.value.encode())}B"
    signed = f" signed by {abbreviate(write.signer)}" if name_signer and write.signer else ""
    return f"ok {write.namespace}/{write.key} {size} {timestamp(written.at)}{signed}\n".encode()


def tool_receipt(outcome: tuple[WriteNote, Written]) -> bytes:
    """The version is what a model needs next, to guard a write or to renew a lease."""
    write, written = outcome
    return b"ok deleted\n" if write.value is None else b"ok version %d\n" % written.number


def receipt_json(outcome: tuple[WriteNote, Written]) -> bytes:
    write, written = outcome
    fields: dict[str, object] = {
        "ns": write.namespace,
        "key": write.key,
        "bytes": len((write.value or "").encode()),
        "ts": timestamp(written.at),
        "version": written.number,
    }
    if write.body:
        fields["body"] = write.body.info
    if write.value is None:
        fields["deleted"] = True
    elif expires := write.expiry(written.at):
        fields["expires_at"] = timestamp(expires)
    return to_json(fields)


def listing(page: Listing, prefix: str) -> bytes:
    return (_listing_json if page.query.as_json else _listing_text)(page, prefix)


def _listing_text(page: Listing, prefix: str) -> bytes:
    start = f"/kv/{page.query.namespace}/"
    if page.query.with_values:
        lines = [b"%b %b\n" % ((start + key).encode(), note.value) for key, note in page.notes]
        text = b"%b\n%b" % (BANNER, b"".join(lines))
    else:
        text = _key_lines(page)
    if page.query.version is not None:
        text += b"# version %d\n" % page.version
    if url := _next_url(page, prefix):
        text += f"next: {url}\n".encode()
    return text or b"\n"


def _key_lines(page: Listing) -> bytes:
    return "".join([f"/kv/{page.query.namespace}/{key}\n" for key, _ in page.notes]).encode()


def _listing_json(page: Listing, prefix: str) -> bytes:
    namespace, keys = page.query.namespace, [key for key, _ in page.notes]
    fields: dict[str, object] = {"ns": namespace, "keys": keys, "next": _next_url(page, prefix)}
    fields["version"] = page.version
    if page.wait:
        fields["wait_held"] = page.wait.held
    if page.query.with_values:
        fields["notes"] = [_fields(namespace, key, note, page.skew) for key, note in page.notes]
    return to_json(fields)


async def whole_listing(
    query: ListingQuery, pages: Iterator[Listing]
) -> AsyncGenerator[bytes, None]:
    """Yield every key, laid out page by page as if it had been one."""
    is_empty, version = True, None
    yield b'{\n "ns": "%b",\n "keys": [' % query.namespace.encode() if query.as_json else b""
    for page in pages:
        version = page.version if version is None else version
        if query.as_json:
            keys = "".join([f',\n  "{key}"' for key, _ in page.notes]).encode()
            piece = keys.removeprefix(b",") if is_empty else keys
        else:
            piece = _key_lines(page)
        is_empty = is_empty and not page.notes
        page.notes.clear()  # a slow reader should not hold their values
        yield piece
    if query.as_json:
        ending = b'],\n "next": null,\n "version": %d\n}\n' % (version or 0)
        yield ending if is_empty else b"\n " + ending
    elif query.version is not None:
        yield b"# version %d\n" % (version or 0)
    elif is_empty:
        yield b"\n"


def _next_url(page: Listing, prefix: str) -> str | None:
    after = page.resume_after
    return None if after is None else prefix + links.listing(page.query, after)
