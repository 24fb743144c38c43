"""Throughput, measured with wrk."""

import subprocess
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from bench.servers import program

UNIQUE = "@" * 12
"""Stands for a number that differs in every request sent."""

CONNECTIONS = 64


class Throughput(NamedTuple):
    per_second: float
    p99_ms: float


def wrk(script: str, port: int, seconds: int, connections: int, *arguments: str) -> str:
    options = f"-t1 -c{connections} -d{seconds}s --timeout=20s http://127.0.0.1:{port}"
    command = [program("wrk"), "-s", Path(__file__).parent / script, *options.split(), *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def throughput(
    port: int,
    requests: Iterable[bytes],
    seconds: int,
    connections: int = CONNECTIONS,
    once: bool = False,
) -> Throughput:
    """Send the requests in rotation, or each `once` at most. Any failed one voids the run."""
    with tempfile.NamedTemporaryFile() as file:
        file.writelines(b"%d\n%b" % (len(request), request) for request in requests)
        file.flush()
        first_number = time.time_ns() // 1000 % 10**11
        arguments = [file.name, str(first_number), *([str(connections)] if once else [])]
        output = wrk("replay.lua", port, seconds, connections, *arguments)
    sent, microseconds, failed, p99 = map(float, output.splitlines()[-1].split())
    if failed or not sent:
        raise RuntimeError(f"requests failed:\n{output}")
    return Throughput(sent / microseconds * 1e6, p99 / 1000)
