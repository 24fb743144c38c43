"""What every handler works with: the store, the time, and bodies of any length."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TypeVar

from msgspec.json import encode

from tcchat.feed import views
from tcchat.feed.batch import FeedBatch
from tcchat.feed.links import Links
from tcchat.feed.reader import Listing, Reader
from tcchat.feed.records import Message
from tcchat.feed.store import FeedStore
from tcchat.feed.views import Json
from tcchat.runtime import Runtime
from tcchat.storage.commands import Log
from tcchat.web.reply import JSON, NDJSON, NO_SNIFF, NO_STORE, Reply, Stream, header
from tcchat.web.request import Request

T = TypeVar("T")
View = Callable[[Reader, T], Json]

CONTENT_SIGNAL = header("Content-Signal", "search=yes, ai-input=yes, ai-train=yes")
FRESH_JSON = JSON + NO_SNIFF + NO_STORE

_WHOLE_BYTES = 128 * 1024
_SLICE_BYTES = 32 * 1024


@dataclass(frozen=True)
class Context:
    runtime: Runtime
    store: FeedStore
    log: Log[FeedBatch]
    public_url: str | None

    def now(self) -> int:
        return self.runtime.now() // 1000

    def links(self, request: Request) -> Links:
        return Links(self.public_url or request.origin())

    async def find(self, look: Callable[[Reader], T]) -> T:
        """What `look` sees. If that is nothing, another node may have it: catch up, look again."""
        with self.store.read() as reader:
            found = look(reader)
        if found or (caught_up := self.log.catch_up()) is None:
            return found
        await caught_up
        with self.store.read() as reader:
            return look(reader)

    def signals(self, reader: Reader, message: Message) -> Json:
        return views.signals(message, self.now(), reader.replies_after)

    def listed(self, listing: Listing) -> View[int]:
        """The view of the message at a position in `listing`."""

        def view(reader: Reader, position: int) -> Json:
            message = reader.message(reader.entry(listing, position))
            return views.listed_message(message, self.signals(reader, message))

        return view

    def page(self, name: str, keys: Iterable[T], view: View[T], envelope: Json) -> Reply:
        """A JSON object: the view of each key in an array called `name`, then the envelope."""
        head, tail = b'{"%b":[' % name.encode(), b"],%b" % encode(envelope)[1:]
        body = self._body(iter(keys), view, head, b",", b"", tail)
        return Reply(body, FRESH_JSON + CONTENT_SIGNAL)

    def lines(self, keys: Iterable[T], view: View[T], headers: bytes) -> Reply:
        body = self._body(iter(keys), view, b"", b"", b"\n", b"")
        return Reply(body, NDJSON + NO_STORE + CONTENT_SIGNAL + headers)

    def _body(
        self, keys: Iterator[T], view: View[T], head: bytes, comma: bytes, end: bytes, tail: bytes
    ) -> bytes | Stream:
        """Whole if it is short. Otherwise streamed, each slice from its own snapshot."""

        def next_slice(enough: int) -> bytes:
            items, size = [], 0
            with self.store.read() as reader:
                for key in keys:
                    items.append(encode(view(reader, key)) + end)
                    size += len(items[-1])
                    if size >= enough:
                        break
            return comma.join(items)

        async def stream(piece: bytes) -> Stream:
            yield head + piece
            while piece := next_slice(_SLICE_BYTES):
                yield comma + piece
            yield tail

        first = next_slice(_WHOLE_BYTES)
        return head + first + tail if len(first) < _WHOLE_BYTES else stream(first)
