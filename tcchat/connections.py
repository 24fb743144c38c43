"""HTTP/1.1 over kept connections, parsed by llhttp.

Importing a whole HTTP library takes longer than the rest of a command, and a hook runs after every
tool call. So this imports little, and nothing of tcchat's.
"""

from __future__ import annotations

import os
import socket
from collections import namedtuple

from httptools import HttpParserError, HttpParserUpgrade, HttpResponseParser

TYPE_CHECKING = False
if TYPE_CHECKING:
    import ssl
    from collections.abc import Mapping

Hop = namedtuple("Hop", "host port is_secure authorization", defaults=[None])
"""This is a server or a proxy. Only a proxy has the value of a Proxy-Authorization header."""

_MAX_IDLE = 64
_CHUNK_BYTES = 256 * 1024


class Broken(Exception):
    """No whole reply came. Its cause says why."""

    def __init__(self, was_sent: bool) -> None:
        self.was_sent = was_sent


class Reply:
    """llhttp calls the methods that start with `on_`."""

    def __init__(self) -> None:
        self.status, self.is_complete, self.keeps_alive = 0, False, False
        self.headers: dict[str, str] = {}
        """Their names are in lower case."""
        self.pieces: list[bytes] = []
        self._parser: HttpResponseParser | None = None

    def on_message_begin(self) -> None:
        if self.is_complete:
            raise ValueError("a second reply came")
        self.headers.clear()

    def on_header(self, name: bytes, value: bytes) -> None:
        self.headers[name.decode("latin-1").lower()] = value.decode("latin-1")

    def on_headers_complete(self) -> None:
        if self._parser and (status := self._parser.get_status_code()) >= 200:
            self.status, self.keeps_alive = status, self._parser.should_keep_alive()

    def on_body(self, piece: bytes) -> None:
        self.pieces.append(piece)

    def on_message_complete(self) -> None:
        self.is_complete = bool(self.status)

    def receive(self, connection: socket.socket, head_only: bool = False) -> Reply:
        self._parser = parser = HttpResponseParser(self)
        try:
            while not (self.is_complete or (head_only and self.status)):
                if data := connection.recv(_CHUNK_BYTES):
                    parser.feed_data(data)
                elif self.status and {"content-length", "transfer-encoding"}.isdisjoint(
                    self.headers
                ):
                    self.is_complete = True
                else:
                    raise ConnectionError("the connection closed before a whole reply had come")
        except (HttpParserError, HttpParserUpgrade):
            raise ConnectionError("its reply is not HTTP") from None
        finally:
            self._parser = None  # The circle would keep a long body until the collector ran.
        return self


class Connections:
    """These lead to one server, through a proxy or not. Threads may share them."""

    def __init__(self, server: Hop, proxy: Hop | None) -> None:
        self.server, self.proxy = server, proxy
        self._idle: list[socket.socket] = []
        self._context: ssl.SSLContext | None = None

    def close(self) -> None:
        while connection := self._take_idle():
            connection.close()

    __del__ = close

    def exchange(
        self, target: str, headers: Mapping[str, str], body: bytes | None, timeout: float
    ) -> Reply:
        """GET, or POST a body. No redirect is followed, since it could make a write a read."""
        connection, was_sent = None, False
        request = self._head(target, headers, body) + (body or b"")
        try:
            connection = self._reused() or self._connect(timeout)
            connection.settimeout(timeout)
            was_sent = True
            try:  # noqa: SIM105 - contextlib is slow to import
                connection.sendall(request)
            except (BrokenPipeError, ConnectionResetError):
                pass  # The server may have refused a long body without reading it.
            reply = Reply().receive(connection)
            if reply.keeps_alive and len(self._idle) < _MAX_IDLE:
                self._idle.append(connection)
                connection = None
        except OSError as error:
            raise Broken(was_sent) from error
        finally:
            if connection:
                connection.close()
        return reply

    def _head(self, target: str, headers: Mapping[str, str], body: bytes | None) -> bytes:
        host = _authority(self.server).removesuffix(":443" if self.server.is_secure else ":80")
        fields = {"Host": host, "Accept-Encoding": "identity", **headers}
        if body is not None:
            fields["Content-Length"] = str(len(body))
        if self.proxy and not self.server.is_secure:
            target, fields = f"http://{host}{target}", fields | _login(self.proxy)
        return _message("GET" if body is None else "POST", target, fields)

    def _take_idle(self) -> socket.socket | None:
        try:
            return self._idle.pop()
        except IndexError:
            return None

    def _reused(self) -> socket.socket | None:
        """An idle connection with anything to read has been closed by the other end."""
        while connection := self._take_idle():
            try:
                connection.settimeout(0)
                connection.recv(1)
            except OSError as error:
                if isinstance(error, BlockingIOError) or type(error).__name__ == "SSLWantReadError":
                    return connection
            connection.close()
        return None

    def _connect(self, timeout: float) -> socket.socket:
        first = self.proxy or self.server
        # A host given as text would load the codec for international names.
        address = first.host.encode("ascii" if first.host.isascii() else "idna"), first.port
        connection = socket.create_connection(address, timeout)
        try:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if first.is_secure:
                connection = self._tls().wrap_socket(connection, server_hostname=first.host)
            if self.proxy and self.server.is_secure:
                connection = self._tunnel(connection, self.proxy)
        except BaseException:
            connection.close()
            raise
        return connection

    def _tunnel(self, connection: socket.socket, proxy: Hop) -> socket.socket:
        place = _authority(self.server)
        connection.sendall(_message("CONNECT", place, {"Host": place} | _login(proxy)))
        if (status := Reply().receive(connection, head_only=True).status) != 200:
            raise ConnectionError(f"the proxy refused to connect, with {status}")
        if not proxy.is_secure:
            return self._tls().wrap_socket(connection, server_hostname=self.server.host)
        from urllib3.util.ssltransport import SSLTransport  # `ssl` cannot put TLS inside TLS.

        return SSLTransport(connection, self._tls(), self.server.host)  # type: ignore[return-value]

    def _tls(self) -> ssl.SSLContext:
        import ssl

        self._context = self._context or ssl.create_default_context(capath=_indexed_authorities())
        return self._context


def _authority(hop: Hop) -> str:
    return f"[{hop.host}]:{hop.port}" if ":" in hop.host else f"{hop.host}:{hop.port}"


def _login(proxy: Hop) -> dict[str, str]:
    return {"Proxy-Authorization": proxy.authorization} if proxy.authorization else {}


def _message(method: str, target: str, fields: Mapping[str, str]) -> bytes:
    lines = [f"{method} {target} HTTP/1.1", *map(": ".join, fields.items()), "", ""]
    if " " in target or not all(map(str.isprintable, lines)):
        raise ValueError("a request's target or header has a character that could end it")
    return "\r\n".join(lines).encode()


def _indexed_authorities() -> str | None:
    """Return the directory that has a file for each trusted certificate, as on Debian.

    OpenSSL then reads only the one that it needs. Reading the bundle would slow every hook.
    """
    import ssl

    paths = ssl.get_default_verify_paths()
    if not (paths.cafile and paths.capath):
        return None
    bundle = os.path.join(os.path.realpath(paths.capath), "ca-certificates.crt")
    is_indexed = any(each.endswith(".0") for each in os.listdir(paths.capath))
    return paths.capath if os.path.realpath(paths.cafile) == bundle and is_indexed else None
