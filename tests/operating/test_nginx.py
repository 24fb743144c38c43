"""The shipped nginx example, for real, over TLS."""

import http.client
import json
import socket
import ssl
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
import pytest_twisted
from twisted.internet.threads import deferToThread

from tests.access.support import issue
from tests.support.client import until
from tests.support.keys import escape
from tests.support.process import program

EXAMPLE = Path(__file__).parents[2] / "etc" / "nginx.conf"
NEIGHBOUR = """server {
    listen 80; listen [::]:80; listen 443 ssl; listen [::]:443 ssl;
    server_name www.example.org;
    ssl_certificate /etc/tcchat/fullchain.pem; ssl_certificate_key /etc/tcchat/privkey.pem;
    root nowhere;
}"""
"""Another site, which keeps logs. It comes first, so it would be the default server."""
PORTS = ("80", "443", "v6-80", "v6-443")
"""The names of the Unix sockets that stand in for them."""
TEMP_PATHS = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")


class Proxy:
    def __init__(self, server, directory):
        self.server = server
        self.directory = directory
        self._context = ssl.create_default_context(cafile=directory / "fullchain.pem")
        self._context.check_hostname = False

    def open(self, path, headers=None, port="443", host="chat.example.org"):
        plain = socket.socket(socket.AF_UNIX)
        plain.settimeout(30)
        plain.connect(str(self.directory / port))
        connection = http.client.HTTPConnection(host)
        is_secure = port.endswith("443")
        connection.sock = (
            self._context.wrap_socket(plain, server_hostname=host) if is_secure else plain
        )
        connection.request("GET", path, headers={"Connection": "close", **(headers or {})})
        return connection.getresponse()

    def logs(self):
        logs = {path.name: path.read_text() for path in self.directory.glob("*.log")}
        assert logs.keys() == {"access.log", "error.log", "stderr.log"}
        return "".join(logs.values())

    def get(self, path, headers=None, **where):
        def fetch():
            with self.open(path, headers, **where) as response:
                return response.status, response.read().decode()

        return deferToThread(fetch)


@pytest_twisted.async_yield_fixture()
async def proxy(serve, tmp_path_factory):
    nginx, directory = program("nginx"), tmp_path_factory.mktemp("n")
    server = serve(client_ip_header="X-Forwarded-For", rate_write=3)
    certificate = (
        "req -x509 -newkey ed25519 -nodes -keyout privkey.pem -out fullchain.pem "
        "-subj /CN=chat.example.org -addext subjectAltName=DNS:chat.example.org"
    )
    openssl = [program("openssl"), *certificate.split()]
    subprocess.run(openssl, cwd=directory, check=True, capture_output=True)
    site = (
        (NEIGHBOUR + EXAMPLE.read_text())
        .replace("127.0.0.1:8080", server.url.removeprefix("http://"))
        .replace("listen [::]:", "listen v6-")
        .replace("listen ", f"listen unix:{directory}/")
        .replace("/etc/tcchat", str(directory))
    )
    temp_paths = "".join(f"{each}_temp_path {directory};" for each in TEMP_PATHS)
    # As a distribution's own configuration does, it asks for logs, which the example must decline.
    (directory / "nginx.conf").write_text(
        "daemon off; master_process off; pid pid; error_log error.log info; events {} "
        f"http {{ access_log access.log; {temp_paths} {site} }}"
    )
    with (directory / "stderr.log").open("wb") as log:
        command = [nginx, "-p", directory, "-c", "nginx.conf", "-e", "stderr"]
        process = subprocess.Popen(command, stderr=log)
    try:
        await until((directory / "pid").exists)
        yield Proxy(server, directory)
    finally:
        process.kill()
        process.wait()


async def test_a_long_poll_is_held_and_woken(proxy):
    poll = proxy.get("/r/lobby?since=0&wait=10")
    await proxy.server.parked(1)
    await proxy.get("/r/lobby/say/a/through%20nginx")
    assert "<~a> through nginx\n" in (await poll)[1]


async def test_events_arrive_while_the_stream_is_open(proxy):
    stream = await deferToThread(proxy.open, "/watch?r=lobby:0", {"Accept": "text/event-stream"})
    with stream:
        await proxy.get("/r/lobby/say/a/live")
        data = await deferToThread(next, (line for line in stream if line.startswith(b"data:")))
        assert len(proxy.server.components.waiters) == 1
    assert json.loads(data[5:])["messages"][0]["text"] == "live"


async def test_the_longest_url_passes(proxy):
    value = "😀" * 8192
    path = f"/kv/big/note/set/{escape(value)}?n="
    assert (await proxy.get(path.ljust(256 * 1024, "x")))[0] == 200
    assert (await proxy.get("/kv/big/note"))[1].endswith(f"\n{value}\n")
    status, text = await proxy.get(path.ljust(256 * 1024 + 1, "x"))
    assert (status, "POST" in text) == (414, True)


@pytest.mark.parametrize("text", ["a//b/../c", "http://example.org/x"])
async def test_text_is_not_rewritten(proxy, text):
    assert f"<~a> {text}\n" in (await proxy.get(f"/r/lobby/say/a/{text}"))[1]


async def test_a_caller_cannot_choose_its_address(proxy):
    statuses = [
        (await proxy.get("/kv/a/b/set/c", {"X-Forwarded-For": f"192.0.2.{each}"}))[0]
        for each in range(4)
    ]
    assert statuses == [200, 200, 200, 429]


async def test_documents_link_to_the_public_address(proxy):
    _, manifest = await proxy.get("/.well-known/agent.json")
    assert json.loads(manifest)["url"].rstrip("/") == "https://chat.example.org"


async def test_a_tokens_url_works_and_is_in_no_log(proxy):
    prefix = (await issue(proxy.server, "ada")).by_url.prefix
    assert f"https://chat.example.org{prefix}\n" in (await proxy.get(f"{prefix}/llms.txt"))[1]
    paths = "/r/a", "/nowhere", "/r/a/%00", "/../../.."
    assert [(await proxy.get(prefix + path))[0] for path in paths] == [200, 404, 400, 400]
    assert (await proxy.get(f"{prefix}/r/a", port="80"))[1].startswith("400 use https")
    await proxy.server.stop()
    assert (await proxy.get(f"{prefix}/r/a"))[0] == 502
    assert prefix not in proxy.logs()


@pytest.mark.parametrize("port", PORTS)
async def test_no_stray_request_reaches_another_sites_logs(proxy, port):
    prefix = (await issue(proxy.server, "ada")).by_url.prefix
    for host in ("chat.example.org", "mistyped.example.org", "127.0.0.1"):
        # nginx refuses the last two before it has read Host.
        for path in ("/r/a", "/r/a/say/ada/100%", "/r/a?n=" + "x" * 300_000):
            with suppress(ConnectionError, ssl.SSLError):  # it may hang up on the long one
                await proxy.get(prefix + path, port=port, host=host)
    assert (await proxy.get("/its-own-page", port=port, host="www.example.org"))[0] == 404
    assert "/its-own-page" in proxy.logs()
    assert prefix not in proxy.logs()
