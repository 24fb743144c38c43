"""The processes under test."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

BIN = Path(sys.executable).parent

_LIFTED = (
    "rate_read",
    "rate_write",
    "rate_read_per_token",
    "rate_write_per_token",
    "rate_rooms_per_day",
    "max_waiters_per_ip",
)
_PACKAGES = "wrk nginx-light libnginx-mod-nchan nats-server strace redis-server webdis"


def program(name: str) -> str:
    path = shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin")
    if path is None:
        raise SystemExit(f"{name} is missing. On Debian: apt-get install {_PACKAGES}")
    return path


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


@dataclass
class Running:
    process: subprocess.Popen[bytes]
    port: int
    startup_seconds: float
    feed_port: int = 0

    def memory(self, field: str = "VmRSS") -> int:
        """In bytes. `RssAnon` is the heap, without the store's mapped pages."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition(f"{field}:")[2].split()[0]) * 1024


@contextmanager
def run(command: Sequence[str | Path], port: int, log: Path) -> Iterator[Running]:
    """Start a server, and wait until its port takes connections."""
    started = time.perf_counter()
    with log.open("ab") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, start_new_session=True)
    try:
        while not _is_listening(port):
            if process.poll() is not None or time.perf_counter() > started + 120:
                raise SystemExit(f"{command[0]} did not start:\n{log.read_text()}")
            time.sleep(0.005)
        yield Running(process, port, time.perf_counter() - started)
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGTERM)
        process.wait(60)


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def tcchat(
    root: Path,
    *,
    feed: bool = False,
    limited: bool = False,
    under: Sequence[str] = (),
    **settings: object,
) -> Iterator[Running]:
    """Default settings. Unless `limited`, the limits for each caller are raised, and still run."""
    port, feed_port = free_port(), free_port()
    flags = dict.fromkeys(() if limited else (*_LIFTED, "max_connections_per_ip"), 10**9) | settings
    flags |= {"root": root, "listen": port} | ({"feed_listen": feed_port} if feed else {})
    options = [
        f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")
        for name, value in flags.items()
    ]
    command = [*under, str(BIN / "twistd"), "-n", "--pidfile=", "tcchat", *options]
    with run(command, feed_port if feed else port, root.with_suffix(".log")) as running:
        running.port, running.feed_port = port, feed_port
        yield running


@contextmanager
def nchan(directory: Path) -> Iterator[Running]:
    port = free_port()
    configuration = directory / "nchan.conf"
    template = (Path(__file__).parent / "nchan.conf").read_text()
    configuration.write_text(template.replace("PORT", str(port)))
    command = [program("nginx"), "-p", str(directory), "-c", str(configuration), "-e", "stderr"]
    with run(command, port, directory / "nchan.log") as running:
        yield running


@contextmanager
def webdis(directory: Path) -> Iterator[Running]:
    """Redis, syncing each write before its reply, behind its HTTP front end."""
    redis_port, port = free_port(), free_port()
    redis = [program("redis-server"), "--bind", "127.0.0.1", "--port", str(redis_port)]
    redis += [
        "--dir",
        str(directory),
        "--save",
        "",
        "--appendonly",
        "yes",
        "--appendfsync",
        "always",
    ]
    settings = {
        "redis_host": "127.0.0.1",
        "redis_port": redis_port,
        "http_host": "127.0.0.1",
        "http_port": port,
        "threads": 1,
        "daemonize": False,
        "verbosity": 0,
        "logfile": str(directory / "webdis.log"),
    }
    (directory / "webdis.json").write_text(json.dumps(settings))
    with (
        run(redis, redis_port, directory / "redis.log"),
        run(
            [program("webdis"), directory / "webdis.json"], port, directory / "webdis.log"
        ) as running,
    ):
        yield running
