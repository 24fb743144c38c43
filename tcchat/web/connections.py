"""What all connections share: their caps, their memory budget, and one timer for all deadlines."""

from collections import Counter
from collections.abc import Callable
from email.utils import formatdate
from typing import Protocol

from twisted.application.service import Service
from twisted.internet.defer import Deferred
from twisted.internet.task import LoopingCall

from tcchat.refusal import Unavailable
from tcchat.runtime import Runtime
from tcchat.settings import Settings
from tcchat.web.callers import Caller
from tcchat.web.members import Members
from tcchat.web.reply import header
from tcchat.web.request import Request
from tcchat.web.sender import Outbox

MAX_HELD_BYTES = 96 * 2**20
"""This bounds unfinished requests and unsent replies, over all connections."""

_TICK_SECONDS = 1
_MAX_LINGERING = 64
_IDLE_GRACE_SECONDS = 0.1
_DRAIN_SECONDS = 0.6


class Connection(Protocol):
    """What is asked of a channel."""

    peer: Caller
    request: Request | None
    deadline: float

    def expire(self) -> None: ...

    def evict(self) -> None: ...

    def end_wait(self) -> None: ...

    def close_if_idle(self) -> None: ...

    def abort(self) -> None: ...


class Connections(Service):
    def __init__(self, runtime: Runtime, settings: Settings, members: Members) -> None:
        self.draining = False
        self.holders: dict[Connection, int] = {}
        """The bytes that each connection has buffered, longest holder first."""
        self.held_bytes = 0
        self.outbox = Outbox(runtime)
        self.scheduler = runtime.scheduler
        self._runtime = runtime
        self._max = settings.max_connections
        # Behind a proxy, every connection comes from the same address.
        self._max_per_peer = (
            self._max if settings.client_ip_header else settings.max_connections_per_ip
        )
        self._members = members
        self._members_burst = settings.max_waiters_per_token
        self._open: set[Connection] = set()
        self._counted: set[Connection] = set()
        """These connections have shown no token, and so count against their address."""
        self._turned_away: set[Connection] = set()
        self._per_peer: Counter[bytes] = Counter()
        self._drained: Deferred[None] | None = None
        self._ticker = LoopingCall(self._tick)
        self._ticker.clock = runtime.clock

    def __len__(self) -> int:
        return len(self._open)

    @property
    def can_linger(self) -> bool:
        return len(self._turned_away) <= _MAX_LINGERING

    def add(self, channel: Connection) -> Unavailable | None:
        """Count a new connection, and say why if it must be turned away."""
        peer = channel.peer
        # A member's fleet may connect all at once, before any of it has sent a token.
        most = self._max_per_peer + self._members_burst * self._members.is_private
        if len(self._open) >= self._max:
            cap = f"this server holds its limit of {self._max}"
        elif self._per_peer[peer.key] >= most and not peer.exempt:
            cap = f"your address holds its limit of {most}"
        else:
            self._open.add(channel)
            self._counted.add(channel)
            self._per_peer[peer.key] += 1
            return None
        self._turned_away.add(channel)
        return Unavailable(f"too many connections: {cap}. Nothing was written; retry shortly.")

    def uncount(self, channel: Connection) -> None:
        """Stop counting a connection against its address."""
        if channel in self._counted:
            self._counted.remove(channel)
            self._per_peer[channel.peer.key] -= 1
            if not self._per_peer[channel.peer.key]:
                del self._per_peer[channel.peer.key]

    def remove(self, channel: Connection) -> None:
        self._turned_away.discard(channel)
        self._open.discard(channel)
        self.uncount(channel)
        if self._drained is not None and not self._open and not self._turned_away:
            drained, self._drained = self._drained, None
            drained.callback(None)

    def hold(self, channel: Connection, size: int) -> None:
        """Record a connection's buffered bytes. Past the budget, the longest holder loses."""
        self.held_bytes += size - self.holders.get(channel, 0)
        if not size:
            self.holders.pop(channel, None)
            return
        self.holders[channel] = size
        # Update the sums first: a loser comes back here as it closes.
        losers = []
        while self.held_bytes > MAX_HELD_BYTES:
            losers.append(next(iter(self.holders)))
            self.held_bytes -= self.holders.pop(losers[-1])
        for loser in losers:
            loser.evict()

    def end_waits_of(self, is_chosen: Callable[[Caller], bool]) -> None:
        for channel in list(self._open):
            if channel.request and is_chosen(channel.request.call.caller):
                channel.end_wait()

    def startService(self) -> None:
        self.running = True
        self._ticker.start(_TICK_SECONDS)

    def _tick(self) -> None:
        now = self._runtime.clock.seconds()
        # Deadlines are set from this, so it errs late: nobody gets less time than promised.
        self.now = now + _TICK_SECONDS
        self.date = header("Date", formatdate(self._runtime.wall(), usegmt=True))
        for channels in (self._open, self._turned_away):
            for channel in [each for each in channels if each.deadline <= now]:
                channel.expire()

    def stopService(self) -> Deferred[None]:
        self.running = False
        self._ticker.stop()
        self.draining = True
        return Deferred.fromCoroutine(self._drain())

    async def _drain(self) -> None:
        """Answer every waiter, give requests in progress a moment, then cut what is left."""
        if not (self._open or self._turned_away):
            return
        drained = self._drained = Deferred()
        for channel in list(self._open):
            channel.end_wait()
        call_later = self._runtime.reactor.callLater
        timers = [
            call_later(_IDLE_GRACE_SECONDS, self._close_idle),
            call_later(_DRAIN_SECONDS, self._abort_all),
        ]
        await drained
        for timer in timers:
            if timer.active():
                timer.cancel()

    def _close_idle(self) -> None:
        for channel in list(self._open):
            channel.close_if_idle()

    def _abort_all(self) -> None:
        for channel in self._open | self._turned_away:
            channel.abort()
