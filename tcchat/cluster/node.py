"""This daemon as a member of a cluster."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from twisted.application.service import IService, Service
from twisted.internet.defer import Deferred
from twisted.internet.interfaces import IDelayedCall
from twisted.internet.task import deferLater

from tcchat.cluster.clock import ClusterClock
from tcchat.cluster.link import Link
from tcchat.cluster.log import SharedLog
from tcchat.cluster.stream import Stream
from tcchat.runtime import Runtime
from tcchat.settings import Settings
from tcchat.storage.commands import Batch, Log
from tcchat.storage.writer import Writer

B = TypeVar("B", bound=Batch)

_GRACE_SECONDS = 0.4
_TOKEN_CHECK_SECONDS = 0.1
"""No rate limit holds a wrong token, so all that come in such a period share one barrier."""


class Node(Service):
    def __init__(self, runtime: Runtime, settings: Settings, halt: Callable[[str], None]) -> None:
        self._reactor = runtime.reactor
        self._settings = settings
        self._halt = halt
        self._link = Link(runtime.reactor, settings.cluster_url, halt)
        self._logs: list[SharedLog[Any]] = []
        self._grace: IDelayedCall | None = None
        subject = f"{settings.cluster_name}.clock"
        self._clock = ClusterClock(runtime, self._link, subject, lambda: self._logs[0].nats_time())

    def wall(self) -> float:
        return self._clock.wall()

    def replicate(self, writer: Writer[B], commands: Any) -> Log[B]:
        stream = Stream(self._link, writer.database.schema.name, self._settings)
        self._logs.append(SharedLog(self._reactor, stream, writer, commands, self._halt))
        return self._logs[-1]

    def lead(self, service: IService) -> IService:
        return self._logs[0].lease.guard(service)

    def broadcast(self, topic: str, hear: Callable[[bytes], None]) -> Callable[[bytes], None]:
        """Return a function that sends to `hear` on every node. Nothing is stored or resent."""
        subject = f"{self._settings.cluster_name}.{topic}"
        self._link.listen(subject, lambda message: hear(message.data))
        return partial(self._link.tell_all, subject)

    def has_current_tokens(self) -> bool:
        return self._logs[0].is_current()

    def catch_up_on_tokens(self) -> Deferred[None]:
        async def with_the_others() -> None:
            await deferLater(self._reactor, -self._reactor.seconds() % _TOKEN_CHECK_SECONDS)
            await self._logs[0].catch_up()

        return Deferred.fromCoroutine(with_the_others())

    def ready(self, last_known_time: Callable[[], float | None]) -> Deferred[None]:
        return Deferred.fromCoroutine(self._join(last_known_time))

    async def _join(self, last_known_time: Callable[[], float | None]) -> None:
        # Join in turn, so that a node that the first stream turns away cannot create the second.
        for log in self._logs:
            await log.join(is_first=log is self._logs[0])
        await self._clock.start(last_known_time())

    def begin_shutdown(self) -> None:
        if self.running and self._grace is None:
            self._grace = self._reactor.callLater(_GRACE_SECONDS, self._close)

    def startService(self) -> None:
        self.running = True
        self._link.startService()

    def stopService(self) -> None:
        self.running = False
        if self._grace and self._grace.active():
            self._grace.cancel()
        self._close()
        self._link.stopService()

    def _close(self) -> None:
        self._clock.stop()
        for log in self._logs:
            log.close()
