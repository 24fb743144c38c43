"""Many raw connections to a daemon under test, each from a loopback address of its own."""

import resource
import socket
from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

from tests.faults.support import pause

_FIRST_SOURCE = ip_address("127.1.0.1")
_PER_TURN = 25


class Crowd:
    """Its members read nothing unless asked. Leaving the `with` block hangs them all up."""

    def __init__(self, url):
        self._address = urlsplit(url).hostname, urlsplit(url).port
        assert ip_address(self._address[0]).is_loopback
        self._unsent = {}
        _, descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (descriptors, descriptors))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for member in self._unsent:
            member.close()

    async def gather(self, count, data=b""):
        """Add members, each of which starts to send `data`."""
        for number in range(count):
            member = socket.socket()
            # As over a real network. Loopback's own buffers would swallow megabytes.
            member.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 1400)
            member.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            member.bind((str(_FIRST_SOURCE + len(self._unsent)), 0))
            member.connect(self._address)
            member.setblocking(False)
            self._send(member, memoryview(data))
            if number % _PER_TURN == 0:
                await pause(0)

    async def send(self, data=b""):
        """Have each member send what its socket takes now. Return whether that was everything."""
        for number, (member, unsent) in enumerate(self._unsent.items()):
            self._send(member, memoryview(bytes(unsent) + data) if data else unsent)
            if number % _PER_TURN == 0:
                await pause(0)
        return not any(self._unsent.values())

    def _send(self, member, data):
        try:
            with suppress(BlockingIOError):
                while data:
                    data = data[member.send(data) :]
        except ConnectionError:
            data = b""
        self._unsent[member] = data

    def statuses(self):
        """How each member's first reply starts: a status, "cut" if cut off, None if silent."""
        return [_status(member) for member in self._unsent]


def _status(member):
    try:
        start = member.recv(12, socket.MSG_PEEK)
    except BlockingIOError:
        return None
    except ConnectionError:
        return "cut"
    return int(start[9:]) if start else "cut"
