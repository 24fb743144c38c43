"""A client that sends exactly the bytes it is given, and reads only when asked."""

import socket
import ssl
from contextlib import suppress

import h11

from tests.support.client import Response, until

_WOULD_BLOCK = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)


def head(target, *lines, method="GET", version="1.1"):
    return "\r\n".join([f"{method} {target} HTTP/{version}", "Host: h", *lines, "", ""]).encode()


def post(body, *lines):
    return head("/echo/a", f"Content-Length: {len(body)}", *lines, method="POST") + body


CHUNKED = head("/echo/a", "Transfer-Encoding: chunked", method="POST")


class Wire:
    def __init__(self, address, tls, source):
        if hasattr(address, "port"):
            self.socket = socket.socket()
            self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.socket.bind((source, 0))
            self.socket.connect((address.host, address.port))
        else:
            self.socket = socket.socket(socket.AF_UNIX)
            self.socket.connect(address.name)
        self.socket.setblocking(False)
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
            context.set_alpn_protocols(["h2", "http/1.1"])  # as curl offers
            self.socket = context.wrap_socket(self.socket, do_handshake_on_connect=False)
        self.unsent = bytearray()
        self.received = b""
        self.ended = False
        self.was_reset = False

    def send(self, data=b""):
        """Send what the socket takes now, and say whether that was everything."""
        self.unsent += data
        with suppress(*_WOULD_BLOCK):
            while self.unsent:
                del self.unsent[: self.socket.send(self.unsent[:16384])]
        return not self.unsent

    async def send_all(self, data=b""):
        self.unsent += data
        await until(self.send)

    def poll(self):
        """Exchange what can be exchanged now, and say whether the server has closed."""
        try:
            self.send()
            while piece := self.socket.recv(2**20):
                self.received += piece
            self.ended = True
        except _WOULD_BLOCK:
            pass
        except OSError:
            self.ended = self.was_reset = True
        return self.ended

    async def closed(self):
        """Read to the end, and return what no reply has accounted for."""
        await until(self.poll)
        return self.received

    async def reply(self, method="GET"):
        """The next reply, as h11 reads it."""
        reader, events = h11.Connection(h11.CLIENT), []
        reader.send(h11.Request(method=method, target="/", headers=[("Host", "h")]))
        while not isinstance(event := reader.next_event(), h11.EndOfMessage):
            if event is h11.NEED_DATA:
                if not self.received:
                    await until(lambda: self.poll() or self.received)
                reader.receive_data(self.received)
                self.received = b""
            else:
                events.append(event)
        self.received = reader.trailing_data[0] + self.received
        first, *pieces = events
        fields = {name.decode(): value.decode() for name, value in first.headers}
        return Response(first.status_code, fields, b"".join(piece.data for piece in pieces))

    def close(self):
        self.socket.close()
