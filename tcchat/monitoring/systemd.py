"""Tells systemd that the daemon is ready, alive, or stopping."""

import socket
from collections.abc import Mapping

from twisted.application.service import Service
from twisted.internet.interfaces import IReactorTime
from twisted.internet.task import LoopingCall
from twisted.logger import Logger

from tcchat.runtime import MICROSECONDS

_PINGS_PER_DEADLINE = 3

_log = Logger()


class Notifier(Service):
    """Start it last, so that "ready" is true. The pings come from the reactor, so a stall shows."""

    def __init__(self, clock: IReactorTime, environ: Mapping[str, str]) -> None:
        address = environ["NOTIFY_SOCKET"]
        self._address = "\0" + address[1:] if address.startswith("@") else address
        self._deadline = int(environ.get("WATCHDOG_USEC", 0)) / MICROSECONDS
        self._watchdog = LoopingCall(self._send, b"WATCHDOG=1")
        self._watchdog.clock = clock

    def startService(self) -> None:
        self.running = True
        # It is opened once, so that running out of descriptors cannot silence the watchdog.
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
        self._send(b"READY=1")
        if self._deadline:
            self._watchdog.start(self._deadline / _PINGS_PER_DEADLINE)

    def stopService(self) -> None:
        self.running = False
        if self._watchdog.running:
            self._watchdog.stop()
        self._send(b"STOPPING=1")
        self._socket.close()

    def _send(self, state: bytes) -> None:
        try:
            self._socket.sendto(state, self._address)
        except OSError as error:
            _log.warn("systemd was not told {state}: {error}", state=state.decode(), error=error)
