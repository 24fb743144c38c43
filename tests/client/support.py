"""Runs commands and clients beside a daemon whose reactor is this thread's."""

import asyncio
import inspect
import signal
import subprocess
from contextlib import AbstractAsyncContextManager, contextmanager
from threading import Thread

from twisted.internet import reactor
from twisted.internet.defer import Deferred
from twisted.protocols import portforward
from twisted.python.failure import Failure

from tcchat.chat.commands import AddToken
from tcchat.client import AsyncClient
from tcchat.tokens import Token, digest_of, new_secret
from tests.support.client import until


class Command:
    def __init__(self, directory, arguments, stdin, piped, variables):
        directory.mkdir()
        self._out, self._err = directory / "out", directory / "err"
        (directory / "in").write_bytes(stdin)
        with (directory / "in").open() as source, self._out.open("w") as out:
            self.process = subprocess.Popen(
                arguments,
                stdin=source,
                stdout=subprocess.PIPE if piped else out,
                stderr=(err := self._err.open("w")),
                cwd=directory.parent,
                env=variables,
                # A shell has its background jobs ignore Ctrl-C, and they pass that on.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
        err.close()

    @property
    def lines(self):
        return self._out.read_text().split("\n")[:-1]

    @property
    def output(self):
        return self._out.read_bytes()

    @property
    def errors(self):
        return self._err.read_text()

    async def status(self):
        await until(lambda: self.process.poll() is not None, 60)
        return self.process.returncode

    async def succeeds(self):
        assert await self.status() == 0, self.errors
        return self.lines

    async def fails(self):
        assert await self.status() == 1
        assert "Traceback" not in self.errors
        return self.errors.splitlines()[-1]

    async def printed(self, count):
        await until(lambda: len(self.lines) >= count, 60)
        return self.lines


def in_thread(function, *arguments, **keywords):
    """In a daemon thread, so that a test that fails cannot keep pytest from exiting."""
    result = Deferred()

    def run():
        try:
            outcome = function(*arguments, **keywords)
        except BaseException:
            outcome = Failure()
        reactor.callFromThread(result.callback, outcome)

    Thread(target=run, daemon=True).start()
    return result.addTimeout(60, reactor)


class Blocking:
    """An AsyncClient that is called as a Client is, so that one test serves for both."""

    def __init__(self, *arguments, **keywords):
        self._client = AsyncClient(*arguments, **keywords)
        self._loop = asyncio.new_event_loop()
        Thread(target=self._loop.run_forever, daemon=True).start()

    def _wait(self, awaitable):
        async def wait():
            return await awaitable

        return asyncio.run_coroutine_threadsafe(wait(), self._loop).result()

    def __getattr__(self, name):
        def call(*arguments, **keywords):
            result = getattr(self._client, name)(*arguments, **keywords)
            if inspect.isasyncgen(result):
                return iter(lambda: self._wait(anext(result, None)), None)
            if isinstance(result, AbstractAsyncContextManager):
                return self._entered(result)
            return self._wait(result)

        return call

    @contextmanager
    def _entered(self, manager):
        entered = self._wait(manager.__aenter__())
        try:
            yield entered
        except Exception as error:
            self._wait(manager.__aexit__(type(error), error, error.__traceback__))
            raise
        self._wait(manager.__aexit__(None, None, None))

    def close(self):
        self._wait(self._client.close())
        self._loop.call_soon_threadsafe(self._loop.stop)


class _Losing(portforward.ProxyClient):
    def dataReceived(self, data):
        seen, request = self.peer.factory.seen, self.peer.request
        if request.startswith(b"POST") and request not in seen:
            seen.add(request)
            self.peer.transport.abortConnection()
        else:
            self.peer.is_answered = True
            super().dataReceived(data)


class _Recording(portforward.ProxyServer):
    request, is_answered = b"", False

    class clientProtocolFactory(portforward.ProxyClientFactory):
        protocol = _Losing

    def dataReceived(self, data):
        self.request, self.is_answered = (b"" if self.is_answered else self.request) + data, False
        super().dataReceived(data)


class LossyProxy(portforward.ProxyFactory):
    """Passes every request on, and loses the first reply to each write."""

    protocol = _Recording

    def __init__(self, url):
        super().__init__("127.0.0.1", int(url.rpartition(":")[2]))
        self.seen = set()


async def issue(server, name, **terms):
    secret, context = new_secret(), server.daemon.chat.context
    token = Token(name, digest_of(secret.encode()), **terms)
    await context.log.submit(AddToken(context.clock.now(), token))
    return secret


async def stored(server, room="lobby"):
    return (await server.json(f"/r/{room}?format=json&limit=200"))["messages"]


async def add_tasks(server, count):
    messages = [{"text": f"task {each}", "to": "jobs"} for each in range(count)]
    assert (
        await server.post("/r/lobby/batch", {"from": "ada", "messages": messages})
    ).status == 200
