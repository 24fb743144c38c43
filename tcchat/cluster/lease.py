"""Which node reaps and bridges.

The lease is decided in the stream: each entry of its holder renews it, and another node claims it
after seeing none for a while. Each node times that on its own clock, so clocks need not agree.
"""

from typing import Any

from twisted.application.service import IService, Service
from twisted.internet.interfaces import IDelayedCall, IReactorTime
from twisted.logger import Logger

from tcchat.cluster.position import Position

_HELD_SECONDS = 5
_CLAIMABLE_SECONDS = 6

_log = Logger()


class Lease:
    def __init__(self, clock: IReactorTime, node: str) -> None:
        self._clock = clock
        self._node = node
        self._renewed = 0
        self._seen_at = clock.seconds()
        self._expiry: IDelayedCall | None = None
        self._services: list[_LeaderService] = []
        self._is_held = False

    def guard(self, service: IService) -> IService:
        """Return a service that runs `service` only while the lease is held."""
        self._services.append(_LeaderService(service))
        return self._services[-1]

    def claim(self) -> int | None:
        """Return what this node's next entry should claim, if anything."""
        has_lapsed = self._clock.seconds() - self._seen_at > _CLAIMABLE_SECONDS
        return self._renewed if self._services and (has_lapsed or not self._renewed) else None

    def observe(self, position: Position, sent_at: float | None = None) -> None:
        """`sent_at` is when this node sent its latest entry, if that has just been applied."""
        now = self._clock.seconds()
        if position.renewed != self._renewed:
            self._renewed, self._seen_at = position.renewed, now
        if position.holder != self._node:
            self.drop()
        elif sent_at is not None and (left := sent_at + _HELD_SECONDS - now) > 0:
            if self._expiry and self._expiry.active():
                self._expiry.reset(left)
            else:
                self._expiry = self._clock.callLater(left, self.drop)
            self._set_held(True)

    def drop(self) -> None:
        if self._expiry and self._expiry.active():
            self._expiry.cancel()
        self._set_held(False)

    def _set_held(self, is_held: bool) -> None:
        if is_held != self._is_held:
            self._is_held = is_held
            _log.info("This node {has} the lease", has="has taken" if is_held else "has given up")
            for service in self._services:
                service.is_allowed = is_held
                service.adjust()


class _LeaderService(Service):
    is_allowed = False

    def __init__(self, service: IService) -> None:
        self._service = service

    def startService(self) -> None:
        self.running = True
        self.adjust()

    def stopService(self) -> Any:
        self.running = False
        return self.adjust()

    def adjust(self) -> Any:
        is_due = self.running and self.is_allowed
        if is_due and not self._service.running:
            return self._service.startService()
        if self._service.running and not is_due:
            return self._service.stopService()
        return None
