"""The command's end of the admin socket. It blocks, and needs no reactor."""

import socket
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from msgspec import msgpack

from tcchat.admin.protocol import Answer, Request, socket_address
from tcchat.refusal import Refusal

_TIMEOUT_SECONDS = 60


class AdminClient:
    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection

    @classmethod
    def connect(cls, root: Path) -> Self | None:
        """Return None if no daemon is listening."""
        with (
            socket.socket(socket.AF_UNIX) as connection,
            socket_address(root) as address,
            suppress(FileNotFoundError, ConnectionRefusedError),
        ):
            connection.settimeout(_TIMEOUT_SECONDS)
            connection.connect(address)
            return cls(connection.dup())
        return None

    def ask(self, request: Request) -> Any:
        """Return the result, with lists and dictionaries in place of records."""
        encoded = msgpack.encode(request)
        try:
            self._connection.sendall(len(encoded).to_bytes(4) + encoded)
            answer = msgpack.decode(self._receive(int.from_bytes(self._receive(4))), type=Answer)
        except OSError:
            raise Refusal(
                "the daemon stopped or did not answer. It is safe to run the command again"
            ) from None
        if answer.refusal is not None:
            raise Refusal(answer.refusal)
        return answer.result

    def _receive(self, count: int) -> bytes:
        received = b""
        while len(received) < count:
            if not (more := self._connection.recv(count - len(received))):
                raise ConnectionResetError
            received += more
        return received

    def close(self) -> None:
        self._connection.close()
