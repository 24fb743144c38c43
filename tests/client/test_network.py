"""Restarts, rate limits, certificates and proxies."""

import json
import socket
import time
from asyncio import CancelledError
from email.utils import formatdate

import pytest
from twisted.internet.ssl import Certificate

from tcchat import client
from tcchat.client import errors, session, workers
from tcchat.client.steps import Request, Response
from tests.bridge.test_tls import write_self_signed
from tests.client.support import in_thread, stored
from tests.support.client import until


async def test_a_wait_outlasts_a_restart_that_its_retries_do_not(connect, server, caplog):
    ada, eve = (connect(server.url, nick=each, retries=1) for each in ("ada", "eve"))
    asking = in_thread(ada.ask, "lobby", "bob", "well?")
    waiting = in_thread(eve.inbox, wait=None)
    await server.parked(2)
    port = server.url.rpartition(":")[2]
    await server.stop()
    await until(lambda: caplog.text.count("retrying") == 2)
    # This one starts later and has as many retries, so by its end theirs are spent too.
    with pytest.raises(client.Unreachable):
        await in_thread(connect(f"http://127.0.0.1:{port}", retries=2).inbox, wait=None)
    await server.restart(listen=port)
    await server.get("/r/lobby/say/bob/yes?re=1&to=eve")
    assert (await asking).text == (await waiting)[0].text == "yes"
    assert len(await stored(server)) == 2


async def test_an_ask_whose_reply_is_lost_is_repeated_until_its_time_is_up(connect, server, lossy):
    asking = in_thread(connect(lossy.url, key=client.Key(), retries=0).ask, "lobby", "bob", "well?")
    await server.parked(1)
    await server.get("/r/lobby/say/bob/yes?re=1")
    assert (await asking).text == "yes"
    assert (len(lossy.seen), len(await stored(server))) == (1, 2)


async def test_many_retries_make_one_notice(connect, server, lossy, caplog, monkeypatch):
    monkeypatch.setattr(session, "_NOTICE_SECONDS", 3600)
    chat = connect(lossy.url)
    for text in "abc":
        await in_thread(chat.say, "lobby", text)
    assert len(lossy.seen) == 3
    assert caplog.text.count("retrying") == 1


def test_a_worker_that_is_stopped_while_it_answers_gives_the_task_back():
    """The steps are performed by hand, to stop it at exactly that one."""
    task = {"room": "a", "seq": 1, "ts": "", "from": "b", "text": "c", "ticket": "t", "try": 1}
    identity = {"name": None, "scopes": [], "read_only": False, "expires_at": None}
    reply = json.dumps({"messages": [task], "private": True, "local": True, **identity}).encode()
    steps = workers.work(client.Client().session, "jobs", str)
    step = next(steps)
    while "/done/" not in getattr(step, "url", ""):
        is_request = isinstance(step, Request)
        step = steps.send(Response(200, {}, reply) if is_request else "the answer")
    assert "/inbox/jobs/fail/t" in steps.throw(CancelledError()).url


@pytest.fixture
def tls(serve, tmp_path):
    """A server's URL, and its certificate."""
    write_self_signed(pem := tmp_path / "server.pem", "127.0.0.1")
    return serve(listen=f"ssl:0:interface=127.0.0.1:privateKey={pem}").components.listeners[
        "chat"
    ].url, pem


async def test_a_certificate_that_is_not_trusted_is_no_passing_fault(connect, tcchat, tls):
    url, pem = tls
    with pytest.raises(client.BadCertificate, match="SSL_CERT_FILE") as raised:
        await in_thread(connect(url).say, "lobby", "hi")
    assert (raised.value.is_passing, raised.value.may_have_applied) == (False, False)
    trusting = {"TCCHAT_URL": url, "SSL_CERT_FILE": str(pem)}
    tcchat("work", "jobs", "--", "cat", **trusting)
    assert await tcchat("ask", "lobby", "jobs", "hi", **trusting).succeeds() == ["hi"]


async def test_a_systems_bundle_is_not_read_where_it_has_an_index(tcchat, tls, tmp_path):
    url, pem = tls
    (directory := tmp_path / "certs").mkdir()
    (bundle := directory / "ca-certificates.crt").write_bytes(pem.read_bytes())
    variables = {"TCCHAT_URL": url, "SSL_CERT_FILE": str(bundle), "SSL_CERT_DIR": str(directory)}
    await tcchat("inbox", **variables).succeeds()
    (directory / "00000000.0").touch()
    assert "not trusted" in await tcchat("inbox", **variables).fails()
    (
        directory / f"{Certificate.loadPEM(pem.read_bytes()).original.subject_name_hash():08x}.0"
    ).symlink_to(pem)
    await tcchat("inbox", **variables).succeeds()


@pytest.mark.parametrize("proxy", ["socks5://a:secret@127.0.0.1", "http://a:secret@[bad"])
async def test_a_proxy_that_cannot_be_used_is_named_but_not_quoted(
    connect, serve, monkeypatch, proxy
):
    server = serve(listen="127.0.0.2:0")
    monkeypatch.setenv("http_proxy", proxy)
    monkeypatch.setenv("no_proxy", "")
    with pytest.raises(client.ClientError, match="http_proxy must be") as raised:
        await in_thread(connect(server.url).say, "lobby", "hi")
    assert "secret" not in str(raised.value)


async def test_a_write_whose_reply_a_proxy_loses_may_have_applied(
    connect, serve, server, lossy, monkeypatch
):
    """The proxy passes every request to `server`, whatever host it names."""
    monkeypatch.setenv("http_proxy", lossy.url)
    monkeypatch.setenv("no_proxy", "")
    chat = connect(serve(listen="127.0.0.2:0").url, retries=0)
    with pytest.raises(client.Unreachable) as raised:
        await in_thread(chat.say, "lobby", "hi")
    assert (raised.value.may_have_applied, len(await stored(server))) == (True, 1)


@pytest.mark.parametrize("reply", [b"", b"HTTP/1.1 520 Unknown\r\nContent-Length: 0\r\n\r\n"])
async def test_say_cannot_tell_what_a_failing_proxy_has_passed_on(tcchat, serve, reply):
    def fail_once(proxy):
        with proxy.accept()[0] as connection:
            received = b""
            while not received.endswith(b"}"):
                received += connection.recv(4096) or b"}"
            connection.sendall(reply)

    with socket.create_server(("127.0.0.1", 0)) as proxy:
        variables = {"http_proxy": f"127.0.0.1:{proxy.getsockname()[1]}", "no_proxy": ""}
        url = serve(listen="127.0.0.2:0").url
        say = tcchat("say", "lobby", "hi", "--retries=0", TCCHAT_URL=url, **variables)
        await in_thread(fail_once, proxy)
        assert "it may have been posted: to repeat it safely, add --id=" in await say.fails()


@pytest.mark.parametrize(
    ("ranges", "is_direct"), [("a.test, 127.0.0.0/8", True), ("::1/64", False)]
)
async def test_no_proxy_may_hold_a_range(connect, serve, monkeypatch, ranges, is_direct):
    server = serve(listen="127.0.0.2:0")
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        monkeypatch.setenv("http_proxy", f"127.0.0.1:{refusing.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", ranges)
        saying = in_thread(connect(server.url, retries=0).say, "lobby", "hi")
        if is_direct:
            assert (await saying).seq == 1
        else:
            with pytest.raises(client.Unreachable) as raised:
                await saying
            assert not raised.value.may_have_applied


async def test_an_upload_that_stalls_times_out(connect):
    with socket.socket() as deaf:
        deaf.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        deaf.bind(("127.0.0.1", 0))
        deaf.listen()
        chat = connect(f"http://127.0.0.1:{deaf.getsockname()[1]}", retries=0, timeout=0.2)
        with pytest.raises(client.Unreachable, match="timed out"):
            await in_thread(chat.say, "lobby", b"\0" * 2**23)


def test_retry_after_may_be_a_date(monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 1_800_000_000)
    soon, past = (formatdate(time.time() + each, usegmt=True) for each in (40, -40))
    for header, seconds in {soon: 40, past: 0, "86400": 86_400, "soon": 0}.items():
        assert errors.refusal(503, {"retry-after": header}, "").retry_after == seconds
