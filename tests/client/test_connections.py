"""The blocking client's HTTP, against servers and proxies that answer in unusual ways."""

import select
import socket
import ssl
from contextlib import contextmanager, suppress
from threading import Event, Thread

import pytest

from tcchat.client import Client, Refused, TooLarge, Unreachable
from tcchat.connections import Connections, Hop
from tests.bridge.test_tls import write_self_signed
from tests.client.support import in_thread

OK = b"HTTP/1.1 200 OK\r\n"
WHOLE = OK + b"Content-Length: 5\r\n\r\nhello"


@contextmanager
def serving(handle):
    def accept():
        with suppress(OSError):
            while True:
                with listener.accept()[0] as connection:
                    handle(connection)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        Thread(target=accept, daemon=True).start()
        yield f"127.0.0.1:{listener.getsockname()[1]}"
        listener.shutdown(socket.SHUT_RDWR)


def head_from(connection):
    head = b""
    while not head.endswith(b"\r\n\r\n") and (byte := connection.recv(1)):
        head += byte
    return head


def replying(reply):
    return serving(lambda connection: (head_from(connection), connection.sendall(reply)))


def fetch(chat, body=None, path="/x"):
    return chat.run(chat.session.send(path, {}, body))


@pytest.mark.parametrize(
    "reply",
    [
        b"HTTP/1.0 200 OK\r\n\r\nhello",
        OK + b"TRANSFER-ENCODING: chunked\r\n\r\n2\r\nhe\r\n3\r\nllo\r\n0\r\nA: b\r\n\r\n",
        b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n" + WHOLE,
    ],
)
def test_each_framing_gives_the_body(reply):
    with replying(reply) as place, Client(f"http://{place}", retries=0) as chat:
        assert fetch(chat) == b"hello"


@pytest.mark.parametrize(
    "reply",
    [b"", b"SSH-2.0\r\n", OK, WHOLE[:-1], OK + b"Transfer-Encoding: chunked\r\n\r\n2\r\nhe\r\n"],
)
def test_part_of_a_reply_is_never_taken_for_all_of_it(reply):
    with replying(reply) as place, pytest.raises(Unreachable) as raised:
        fetch(Client(f"http://{place}", retries=0))
    assert raised.value.may_have_applied


def test_a_connection_is_kept_until_the_server_closes_it():
    heads, closed = [], Event()

    def answer_twice(connection):
        for _ in range(2):
            heads.append((connection.getpeername(), head_from(connection)))
            connection.sendall(WHOLE)
        connection.shutdown(socket.SHUT_RDWR)
        closed.set()

    with serving(answer_twice) as place, Client(f"http://{place}", retries=0) as chat:
        assert [fetch(chat), fetch(chat, path="/é \r\nA: b")] == [b"hello"] * 2
        assert closed.wait(60)
        assert fetch(chat) == b"hello"
    (first, _), (second, head), (third, _), *_ = heads
    assert first == second != third
    assert head.startswith(b"GET /%C3%A9%20%0D%0AA:%20b HTTP/1.1\r\n")


@pytest.mark.parametrize(
    ("target", "value"), [("/x", "a\r\nB: c"), ("/x", "a\0"), ("/x y", "a"), ("/x\n", "a")]
)
def test_a_character_that_could_end_a_line_is_never_sent(target, value):
    with replying(WHOLE) as place:
        server = Hop("127.0.0.1", int(place.partition(":")[2]), False)
        with pytest.raises(ValueError, match="could end it"):
            Connections(server, None).exchange(target, {"A": value}, None, 60)


def test_a_server_that_says_nothing_times_out():
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(Unreachable) as raised:
        fetch(Client(f"http://127.0.0.1:{silent.getsockname()[1]}", retries=0, timeout=0.05))
    assert (raised.value.timed_out, raised.value.may_have_applied) == (True, True)


def test_a_refusal_that_comes_before_the_body_is_read():
    refusal = b"HTTP/1.1 413 Too Large\r\nContent-Length: 0\r\n\r\n"
    with replying(refusal) as place, pytest.raises(TooLarge):
        fetch(Client(f"http://{place}", retries=0), bytes(2**25))


def test_a_redirect_is_not_followed():
    moved = b"HTTP/1.1 302 Found\r\nLocation: /y\r\nContent-Length: 0\r\n\r\n"
    with replying(moved) as place, pytest.raises(Refused, match="redirects to /y"):
        fetch(Client(f"http://{place}"))


@pytest.mark.parametrize("scheme", ["http", "https"])
async def test_https_goes_through_a_proxys_tunnel(serve, tmp_path, monkeypatch, scheme):
    pems = [tmp_path / "proxy.pem", tmp_path / "server.pem"]
    for pem, host in zip(pems, ["127.0.0.1", "127.0.0.2"], strict=True):
        write_self_signed(pem, host)
    (tmp_path / "trusted.pem").write_bytes(b"".join(each.read_bytes() for each in pems))
    url = serve(listen=f"ssl:0:interface=127.0.0.2:privateKey={pems[1]}").components
    url, heads = url.listeners["chat"].url, []

    def tunnel(client):
        if scheme == "https":
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(pems[0])
            client = context.wrap_socket(client, server_side=True)
        heads.append(head_from(client))
        with client, socket.create_connection(("127.0.0.2", url.rpartition(":")[2])) as server:
            if b"Proxy-Authorization: Basic YTpiQA==" not in heads[-1]:
                client.sendall(b"HTTP/1.1 407 Who?\r\nContent-Length: 0\r\n\r\n")
                return
            client.sendall(OK + b"\r\n")
            while data := (ready := select.select([client, server], [], [])[0][0]).recv(65536):
                (server if ready is client else client).sendall(data)

    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "trusted.pem"))
    monkeypatch.setenv("no_proxy", "")
    with serving(tunnel) as place:
        monkeypatch.setenv("https_proxy", f"{scheme}://{place}")
        with pytest.raises(Unreachable, match="407") as raised:
            await in_thread(Client(url, retries=0).say, "lobby", "no")
        assert not raised.value.may_have_applied
        monkeypatch.setenv("https_proxy", f"{scheme}://a:b%40@{place}")
        with Client(url, retries=0) as chat:
            assert [(await in_thread(chat.say, "lobby", each)).seq for each in "ab"] == [1, 2]
    assert [each.split()[:2] for each in heads] == [[b"CONNECT", url[8:].encode()]] * 2
