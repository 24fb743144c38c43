"""NATS servers on loopback, and ways to look at a cluster from outside."""

import asyncio
import os
import random
import re
import shutil
import signal
import socket
import subprocess
from contextlib import suppress
from functools import cache
from pathlib import Path

import nats
import pytest
from msgspec.msgpack import encode
from twisted.internet import reactor
from twisted.internet.task import deferLater
from twisted.internet.threads import deferToThread
from twisted.protocols.portforward import ProxyClient, ProxyClientFactory, ProxyFactory, ProxyServer

from tests.support.client import until
from tests.support.process import BIN, program, twistd_command

EXAMPLE = Path(__file__).parents[2] / "etc" / "nats.conf"
PASSWORD = "change-this-password"
FAR_AHEAD = 2**62
SOAK = os.environ.get("TCCHAT_SOAK") == "1"


@cache
def nats_server():
    path = program("nats-server")
    version = subprocess.run([path, "--version"], capture_output=True, text=True).stdout
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < (2, 10):
        lacking = pytest.fail if os.environ.get("CI") else pytest.skip
        lacking(f"{path} is older than 2.10: run .ci/install-nats")
    return path


def free_ports(how_many):
    """Below the range that the kernel hands out, so that they stay free across a restart."""
    ports = set()
    while len(ports) < how_many:
        port = random.SystemRandom().randrange(10_000, 30_000)
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        ports.add(port)
    return list(ports)


def pause(daemon):
    daemon.process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, daemon.process.pid, os.WSTOPPED)


def resume(daemon):
    daemon.process.send_signal(signal.SIGCONT)


class NatsServer:
    def __init__(self, directory, name, port, configuration):
        self.name, self.port = name, port
        self.url = f"nats://tcchat:{PASSWORD}@127.0.0.1:{port}"
        self.store = directory / name
        self._log = directory / f"{name}.log"
        self._file = directory / f"{name}.conf"
        self._file.write_text(
            configuration.replace("server_name: one", f"server_name: {name}").replace(
                "/var/lib/nats", f'"{self.store}"'
            )
        )
        self.process = None

    async def start(self):
        with self._log.open("wb") as log:
            command = [nats_server(), "-c", self._file]
            self.process = subprocess.Popen(command, stdout=log, stderr=log)
        await until(lambda: "is ready" in self._log.read_text() or self.process.poll() is not None)
        assert self.process.poll() is None, self._log.read_text()

    def kill(self, how=signal.SIGKILL):
        if self.process:
            self.process.send_signal(how)
            self.process.wait(20)

    def ask(self, work):
        """Fire with the result of `await work(jetstream)`."""

        async def give_up(error):
            raise error

        async def session():
            # One attempt: the client would leave the socket of a failed one open.
            client = nats.NATS()
            try:
                await client.connect(
                    self.url, allow_reconnect=False, error_cb=give_up, connect_timeout=10
                )
                return await work(client.jetstream())
            finally:
                await client.close()

        return deferToThread(asyncio.run, session())

    def info(self, stream="tcchat-chat"):
        return self.ask(lambda jetstream: jetstream.stream_info(stream))


class HangingRelay(ProxyFactory):
    """Leads to a NATS server, and passes on nothing more once a node has sent the bytes `at`."""

    noisy = hangs = False

    def __init__(self, broker, at):
        super().__init__("127.0.0.1", broker.port)
        self.at = at
        self.listener = reactor.listenTCP(0, self, interface="127.0.0.1")
        self.url = broker.url.replace(str(broker.port), str(self.listener.getHost().port))

    class protocol(ProxyServer):
        noisy = False

        def dataReceived(self, data):
            self.factory.hangs |= self.factory.at in data
            if not self.factory.hangs:
                super().dataReceived(data)


class Relay(ProxyFactory):
    """Leads to a NATS server, which it can give another version, until it is cut."""

    noisy = is_cut = False

    def __init__(self, broker, version=None):
        super().__init__("127.0.0.1", broker.port)
        self.version, self.transports = version, []
        self.listener = reactor.listenTCP(0, self, interface="127.0.0.1")
        self.url = broker.url.replace(str(broker.port), str(self.listener.getHost().port))

    def buildProtocol(self, address):
        return None if self.is_cut else super().buildProtocol(address)

    def cut(self):
        self.is_cut = True
        for transport in self.transports:
            transport.abortConnection()

    class protocol(ProxyServer):
        noisy = False

        def connectionMade(self):
            self.factory.transports.append(self.transport)
            super().connectionMade()

        class clientProtocolFactory(ProxyClientFactory):
            noisy = False

            class protocol(ProxyClient):
                def dataReceived(self, data):
                    if (version := self.peer.factory.version) and data.startswith(b"INFO "):
                        data = re.sub(rb'(?<="version":")[^"]+', version.encode(), data)
                    super().dataReceived(data)


def nats_servers(directory, how_many, changes=None):
    """The example configuration, moved to loopback. One server alone has no cluster block."""
    ports, servers = free_ports(6), []
    example = EXAMPLE.read_text()
    for old, new in (changes or {}).items():
        example = example.replace(old, new)
    for index in range(how_many):
        text = example if how_many > 1 else example.partition("\ncluster {")[0]
        text = text.replace("listen: 10.0.0.1:4222", f"listen: 127.0.0.1:{ports[index]}")
        text = text.replace("listen: 10.0.0.1:6222", f"listen: 127.0.0.1:{ports[3 + index]}")
        for peer in range(3):
            text = text.replace(f"10.0.0.{peer + 1}:6222", f"127.0.0.1:{ports[3 + peer]}")
        assert "10.0.0." not in text
        servers.append(NatsServer(directory, f"nats{index}", ports[index], text))
    return servers


async def start_together(servers):
    """NATS 2.10 can leave a server out when it first forms a cluster, so check, and start anew."""
    for _ in range(3):
        for server in servers:
            await server.start()
        if len(servers) == 1 or await _can_replicate(servers):
            return
        for server in servers:
            server.kill()
            shutil.rmtree(server.store)
    pytest.fail("the NATS servers never formed a cluster")


async def _can_replicate(servers):
    async def probe(jetstream):
        await jetstream.add_stream(name="probe", num_replicas=len(servers))
        await jetstream.delete_stream("probe")

    deadline = reactor.seconds() + 20
    while reactor.seconds() < deadline:
        await deferLater(reactor, 0.5)
        with suppress(nats.errors.Error, TimeoutError):
            await servers[0].ask(probe)
            return True
    return False


async def publish(broker, entry):
    [subject] = (await broker.info()).config.subjects
    await broker.ask(lambda jetstream: jetstream.publish(subject, encode(entry)))


async def eventually(check, seconds=40):
    """Await `check()` until it gives something true."""
    deadline = reactor.seconds() + seconds
    while not (value := await check()):
        assert reactor.seconds() < deadline, "it never came true"
        await deferLater(reactor, 0.05)
    return value


async def answered(client, path, status=200):
    async def attempt():
        reply = await client.get(path)
        return reply if reply.status == status else None

    return await eventually(attempt)


async def texts(node, room="lobby"):
    """Everything in the room, once the node has caught up."""
    await answered(node.chat, f"/r/{room}?after={FAR_AHEAD}")
    page = await node.chat.json(f"/r/{room}?after=0&limit=200&format=json")
    return [message["text"] for message in page["messages"]]


async def say(node, text, room="lobby"):
    reply = await node.chat.get(f"/r/{room}/say/agent/{text}")
    assert reply.status == 200, reply.text


async def _run(command):
    return await deferToThread(subprocess.run, command, capture_output=True, text=True, timeout=60)


async def tcchat(*arguments):
    result = await _run([BIN / "tcchat", *map(str, arguments)])
    assert result.returncode == 0, result.stderr
    return result.stdout


async def refusal(root, **settings):
    """The one line with which a node declines to serve."""
    result = await _run(twistd_command(**{"listen": 0, "root": root, **settings}))
    assert result.returncode == 1
    assert "Traceback" not in result.stdout
    assert "is listening" not in result.stdout
    assert PASSWORD not in result.stdout + result.stderr
    [line] = result.stderr.splitlines()
    return line


async def halt_reason(node):
    await until(lambda: node.process.poll() is not None)
    assert node.process.returncode == 1
    [line] = [line for line in node.log.splitlines() if line.startswith("tcchat: ")]
    return line
