"""`twistd -n tcchat` as a separate process, for signals, crashes and the command line."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.support.client import Client, until
from tests.support.server import UNLIMITED

BIN = Path(sys.executable).parent


def program(name):
    """The path of a system program. Without it the test skips, but in CI it fails."""
    path = shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin")
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return path


def twistd_command(**settings):
    flags = [
        f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")
        for name, value in settings.items()
    ]
    return [BIN / "twistd", "-n", "--pidfile=", "tcchat", *flags]


class Process:
    """`chat`, `feed` and `metrics` are clients for the listeners that the settings ask for."""

    def __init__(self, root, popen=None, **settings):
        self.root = root
        self.flags = {"listen": 0, "root": root, **UNLIMITED, **settings}
        self._popen = popen or {}
        self._clients = []
        self.process = None

    async def start(self):
        self._output = tempfile.TemporaryFile("a+b")  # noqa: SIM115 - outlives this call
        self.process = subprocess.Popen(
            twistd_command(**self.flags), stdout=self._output, stderr=self._output, **self._popen
        )
        expected = sum(name.endswith("listen") for name in self.flags)
        await until(lambda: len(self._urls()) >= expected or self.process.poll() is not None, 60)
        assert self.process.poll() is None, self.log
        for name, url in self._urls().items():
            self._clients.append(Client(url))
            setattr(self, name, self._clients[-1])
        return self

    @property
    def log(self):
        descriptor = self._output.fileno()
        return os.pread(descriptor, os.fstat(descriptor).st_size, 0).decode()

    def _urls(self):
        return dict(re.findall(r"(chat|feed|metrics) is listening on (\S+)\n", self.log))

    async def stop(self, signal=15):
        if self.process and self.process.poll() is None:
            self.process.send_signal(signal)
            await until(lambda: self.process.poll() is not None)
        while self._clients:
            await self._clients.pop().close()

    async def kill(self):
        await self.stop(9)
