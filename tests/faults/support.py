"""What the fault tests share. With TCCHAT_SOAK=1 each takes its long form."""

import os
import subprocess
import tempfile

from twisted.internet import reactor
from twisted.internet.task import deferLater

from tests.support.process import BIN

SOAK = os.environ.get("TCCHAT_SOAK") == "1"


def scaled(quick, soak):
    return soak if SOAK else quick


def pause(seconds):
    return deferLater(reactor, seconds)


async def eventually(ask, seconds=60):
    """Like `until`, for a condition that must be awaited."""
    deadline = reactor.seconds() + seconds
    while not (value := await ask()):
        assert reactor.seconds() < deadline, "the condition never held"
        await pause(0.01)
    return value


class Program:
    """A program that runs while the reactor turns. Leaving the `with` block kills it."""

    def __init__(self, name, *arguments, **popen):
        self._output = tempfile.TemporaryFile()  # noqa: SIM115 - closed on exit
        self.process = subprocess.Popen(
            [BIN / name, *map(str, arguments)], stdout=self._output, stderr=self._output, **popen
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self._output.close()

    @property
    def has_ended(self):
        return self.process.poll() is not None

    async def result(self, seconds=120):
        """Its exit status and all that it printed."""

        async def has_ended():
            return self.has_ended

        await eventually(has_ended, seconds)
        self._output.seek(0)
        return self.process.returncode, self._output.read().decode()


async def tcchat(*arguments):
    with Program("tcchat", *arguments) as program:
        status, output = await program.result()
    assert status == 0, output


def verify(root):
    return tcchat("verify", "--root", root)


async def recovery(daemon):
    """Wait until both services say that they are well, and every post can be found."""

    async def is_well():
        replies = await daemon.chat.get("/healthz"), await daemon.feed.get("/health")
        return all(reply.status == 200 for reply in replies)

    await eventually(is_well)
    found = await daemon.feed.json("/search?q=text&limit=1")
    assert found["total"] == (await daemon.feed.json("/messages?limit=1"))["total"]
