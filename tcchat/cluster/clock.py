"""The wall time that the nodes agree on, so that one with a wrong clock harms no other.

Every few seconds a node asks all nodes for their time, and takes that of the majority. If there
is none, or it is alone, NATS has a vote too, and a tie goes to the time that follows on best from
the cluster's last. In between it goes by its monotonic clock.
"""

from collections.abc import Awaitable, Callable
from statistics import median_low

from twisted.internet.defer import CancelledError, Deferred
from twisted.internet.task import deferLater
from twisted.logger import Logger

from tcchat.cluster.errors import TransientError
from tcchat.cluster.link import Link
from tcchat.refusal import Refusal
from tcchat.runtime import Runtime

_POLL_SECONDS = 2
_ANSWER_SECONDS = 0.2
_AGREEING_SECONDS = 0.3

_log = Logger()


class ClusterClock:
    def __init__(
        self, runtime: Runtime, link: Link, subject: str, nats_time: Callable[[], Awaitable[float]]
    ) -> None:
        self._reactor = runtime.reactor
        self._own_wall = runtime.wall
        self._link = link
        self._subject = subject
        self._nats_time = nats_time
        self._offset = self._own_offset()
        """The agreed time less the monotonic clock's."""
        self._last_known: float | None = None
        self._is_outvoted = False
        self._polling: Deferred[None] | None = None
        link.answer(subject, lambda: b"%f" % runtime.wall())

    def wall(self) -> float:
        seconds: float = self._reactor.seconds()
        return seconds + self._offset

    def start(self, last_known: float | None) -> Deferred[None]:
        """Fire once the time is agreed. `last_known` is the time of the store's last change."""
        self._last_known = last_known
        agreed: Deferred[None] = Deferred()
        self._polling = Deferred.fromCoroutine(self._keep_polling(agreed))
        self._polling.addErrback(lambda failure: failure.trap(CancelledError))
        return agreed

    def stop(self) -> None:
        if self._polling:
            self._polling.cancel()

    async def _keep_polling(self, agreed: Deferred[None]) -> None:
        while True:
            try:
                self._adopt(await self._poll())
            except (TransientError, Refusal):
                pass  # the log reports why NATS cannot be used
            else:
                if not agreed.called:
                    agreed.callback(None)
            await deferLater(self._reactor, _POLL_SECONDS if agreed.called else _ANSWER_SECONDS)

    async def _poll(self) -> float:
        answers = await self._link.ask_all(self._subject, _ANSWER_SECONDS, self._reactor.seconds)
        offsets = [float(wall) - heard_at for wall, heard_at in answers]
        if (agreed := _majority(offsets)) is not None:
            return agreed
        before: float = self._reactor.seconds()
        time = await self._nats_time()
        after: float = self._reactor.seconds()
        # NATS read its clock at some moment in between, so only an offset outside that is wrong.
        offsets.append(min(max(self._own_offset(), time - after), time - before))
        if (agreed := _majority(offsets)) is not None:
            return agreed
        if self._last_known is None:
            return offsets[-1]
        earliest = self._last_known - after - _POLL_SECONDS
        return min(offsets, key=lambda each: (each < earliest, abs(each - earliest)))

    def _adopt(self, offset: float) -> None:
        own = self._own_offset()
        is_outvoted = abs(own - offset) >= _AGREEING_SECONDS
        if is_outvoted and not self._is_outvoted:
            _log.warn(
                "This node's clock differs from the cluster's by {error:+.1f} s, and is not used",
                error=own - offset,
            )
        self._offset, self._is_outvoted = offset if is_outvoted else own, is_outvoted
        self._last_known = self.wall()

    def _own_offset(self) -> float:
        seconds: float = self._reactor.seconds()
        return self._own_wall() - seconds


def _majority(offsets: list[float]) -> float | None:
    if len(offsets) < 2:
        return None
    middle = median_low(offsets)
    agreeing = sum(abs(each - middle) < _AGREEING_SECONDS for each in offsets)
    return middle if agreeing * 2 > len(offsets) else None
