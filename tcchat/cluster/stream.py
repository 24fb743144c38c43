"""One store's JetStream stream.

It needs no consumers, which would each have a leader to lose. The stream announces every entry as
it stores it, and a node that missed some asks for them by number.
"""

import asyncio
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from nats.aio.msg import Msg
from nats.js import JetStreamContext
from nats.js.api import Header, RePublish, StorageType, StreamConfig
from nats.js.errors import APIError, NotFoundError
from twisted.internet.defer import Deferred

from tcchat.cluster.entries import digest_of
from tcchat.cluster.errors import Halt, TransientError
from tcchat.cluster.link import Link
from tcchat.settings import Settings

_ASKING_SECONDS = 1
_FETCHING_SECONDS = 2
_NOT_CLUSTERED = 10074
_NO_ROOM = 10047
_OLDEST_TO_REPLICATE = (2, 10)


class StreamState(NamedTuple):
    history: str
    first: int
    last: int
    replicas: int
    is_bounded: bool
    matches_settings: bool
    """This is true if its replicas and limits are what this node's settings ask for."""


class Stream:
    def __init__(self, link: Link, store: str, settings: Settings) -> None:
        self.name = f"{settings.cluster_name}-{store}"
        self._link = link
        self._settings = settings
        # A subject ends with the history, so no entry can reach a stream that replaced its own.
        self._inbound = f"{settings.cluster_name}.{store}.log."
        self._outbound = f"{settings.cluster_name}.{store}.stored."

    def watch(self, announce: Callable[[str, int, bytes], None]) -> None:
        """Call `announce` with each new entry's history, seq and payload. Some may be missed."""

        def hear(message: Msg) -> None:
            seq = int((message.headers or {})["Nats-Sequence"])
            announce(message.subject.removeprefix(self._outbound), seq, message.data)

        self._link.listen(self._outbound + "*", hear)

    def state(self) -> Deferred[StreamState | None]:
        """Fire with None if there is no such stream."""

        async def ask(jetstream: JetStreamContext) -> StreamState | None:
            try:
                info = await jetstream.stream_info(self.name)
            except NotFoundError:
                return None
            if info.cluster and not info.cluster.leader:
                raise TransientError("the stream has no leader")
            subject = " ".join(info.config.subjects or ())
            if not subject.startswith(self._inbound):
                raise Halt("it was not made by tcchat: choose another --cluster-name")
            history = subject.removeprefix(self._inbound)
            config, settings = info.config, self._settings
            replicas, is_bounded = config.num_replicas or 1, (config.max_bytes or 0) > 0
            matches_settings = (
                replicas == settings.cluster_replicas
                and config.max_age == settings.cluster_log_seconds
                and (config.max_bytes == settings.cluster_log_bytes or not is_bounded)
            )
            span = info.state.first_seq, info.state.last_seq
            return StreamState(history, *span, replicas, is_bounded, matches_settings)

        return self._link.call(ask, _ASKING_SECONDS)

    def check_server(self, replicas: int) -> None:
        version = self._link.server_version
        if replicas > 1 and tuple(map(int, version.split("."))) < _OLDEST_TO_REPLICATE:
            raise Halt(
                f"NATS {version} can damage a replicated stream: upgrade each NATS server to 2.10 "
                "or later, one at a time and keeping its store_dir. See docs/cluster.md"
            )

    def create(self, history: str) -> Deferred[None]:
        self.check_server(self._settings.cluster_replicas)
        config = StreamConfig(
            name=self.name,
            subjects=[self._inbound + history],
            republish=RePublish(self._inbound + ">", self._outbound + ">"),
            storage=StorageType.FILE,
            num_replicas=self._settings.cluster_replicas,
            max_age=self._settings.cluster_log_seconds,
            max_bytes=self._settings.cluster_log_bytes,
            deny_delete=True,
        )

        async def add(jetstream: JetStreamContext) -> None:
            with self._explained():
                await jetstream.add_stream(config)

        return self._link.call(add, _FETCHING_SECONDS)

    def bound(self) -> Deferred[None]:
        """Limit the stream's size, or it could fill NATS, which then stops serving it."""

        async def update(jetstream: JetStreamContext) -> None:
            config = (await jetstream.stream_info(self.name)).config
            with self._explained():
                await jetstream.update_stream(config, max_bytes=self._settings.cluster_log_bytes)

        return self._link.call(update, _FETCHING_SECONDS)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        no_room = (
            f"NATS cannot set aside {self._settings.cluster_log_bytes} bytes for it: "
            "lower --cluster-log-bytes, or raise NATS's max_file_store"
        )
        try:
            yield
        except APIError as error:
            if error.err_code == _NOT_CLUSTERED:
                raise Halt("NATS is a single server: set --cluster-replicas=1") from None
            if error.err_code == _NO_ROOM:
                raise Halt(no_room) from None
            if "insufficient storage" in (error.description or ""):  # a server may yet join
                raise TransientError(no_room) from None
            raise

    def append(self, history: str, payload: bytes, seconds: float) -> Deferred[int]:
        """Fire with the entry's seq once a quorum has it."""
        subject, headers = self._inbound + history, {Header.MSG_ID.value: digest_of(payload)}

        async def publish(jetstream: JetStreamContext) -> int:
            return (await jetstream.publish(subject, payload, headers=headers)).seq

        return self._link.call(publish, seconds)

    def time_of(self, seq: int) -> Deferred[float]:
        """Fire with the time at which an entry was stored, by the clock of the stream's leader."""

        async def get(jetstream: JetStreamContext) -> float:
            stored = (await jetstream.get_msg(self.name, seq)).time
            assert stored is not None
            return stored.timestamp()

        return self._link.call(get, _ASKING_SECONDS)

    def fetch(self, history: str, seqs: Iterable[int]) -> Deferred[list[bytes]]:
        async def get(jetstream: JetStreamContext) -> list[bytes]:
            found = await asyncio.gather(*(jetstream.get_msg(self.name, seq) for seq in seqs))
            if any(each.subject != self._inbound + history for each in found):
                raise TransientError("the stream was replaced")
            return [each.data or b"" for each in found]

        return self._link.call(get, _FETCHING_SECONDS)
