"""The connection to NATS. Its client needs asyncio, so it has a thread and a loop of its own."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from itertools import cycle
from threading import Thread
from typing import Any, TypeVar
from urllib.parse import unquote, urlsplit

from nats import errors
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.js import JetStreamContext
from nats.js.errors import APIError, NoStreamResponseError
from twisted.application.service import Service
from twisted.internet.defer import Deferred
from twisted.logger import Logger
from twisted.python.failure import Failure

from tcchat.cluster.errors import NotSent, TransientError

T = TypeVar("T")

MAX_MESSAGE = 2**20
"""What NATS allows unless it is told otherwise."""

_PING_SECONDS = 0.25
_SILENCE_SECONDS = 2
_REDIAL_SECONDS = 0.1
_CLOSING_SECONDS = 0.1
_FAULTS = (errors.Error, OSError)

_log = Logger()


class Link(Service):
    """Its public methods are for the reactor's thread, and its callbacks run there."""

    def __init__(self, reactor: Any, urls: Sequence[str], halt: Callable[[str], None]) -> None:
        self._reactor = reactor
        self.server_version = ""
        """The version of the server that it last connected to."""
        self._urls = urls
        self._halt = halt
        self._subscriptions: dict[str, Callable[[Msg], Awaitable[None]]] = {}
        self._client: Client | None = None
        self._has_connected = asyncio.Event()
        self._reported: set[tuple[str, str]] = set()

    def listen(self, subject: str, listener: Callable[[Msg], None]) -> None:
        """Call it before starting. Messages are missed while the link is down."""

        async def relay(message: Msg) -> None:
            self._reactor.callFromThread(listener, message)

        self._subscriptions[subject] = relay

    def tell_all(self, subject: str, data: bytes) -> None:
        """Send to every node that listens. The message is dropped if the link is down."""

        async def publish(_: JetStreamContext) -> None:
            assert self._client is not None
            await self._client.publish(subject, data)

        self.call(publish, 0).addErrback(lambda failure: failure.trap(TransientError))

    def answer(self, subject: str, reply: Callable[[], bytes]) -> None:
        """Call it before starting. `reply` runs on the link's thread, so that it is prompt."""

        async def respond(message: Msg) -> None:
            await message.respond(reply())

        self._subscriptions[subject] = respond

    def ask_all(
        self, subject: str, seconds: float, now: Callable[[], float]
    ) -> Deferred[list[tuple[bytes, float]]]:
        """Fire with every answer that comes within `seconds`, and the time at which it came."""
        answers = []

        async def hear(message: Msg) -> None:
            answers.append((message.data, now()))

        async def ask(_: JetStreamContext) -> list[tuple[bytes, float]]:
            client = self._client
            assert client is not None
            inbox = client.new_inbox()
            subscription = await client.subscribe(inbox, cb=hear)
            await client.publish(subject, reply=inbox)
            await asyncio.sleep(seconds)
            await subscription.unsubscribe()
            return answers

        return self.call(ask, seconds)

    def call(self, work: Callable[[JetStreamContext], Awaitable[T]], seconds: float) -> Deferred[T]:
        """Fire with the result or a TransientError. `seconds` limits each request it makes."""
        result: Deferred[T] = Deferred()

        async def run() -> None:
            try:
                outcome: T | Failure = await self._attempt(work, seconds)
            except Exception as error:
                outcome = Failure(error)
            self._reactor.callFromThread(result.callback, outcome)

        asyncio.run_coroutine_threadsafe(run(), self._loop)
        return result

    def startService(self) -> None:
        self.running = True
        self._loop = asyncio.new_event_loop()
        self._stopping = asyncio.Event()
        self._thread = Thread(target=self._run, name="nats", daemon=True)
        self._thread.start()

    def stopService(self) -> None:
        self.running = False
        self._loop.call_soon_threadsafe(self._stopping.set)
        self._thread.join(2 * _CLOSING_SECONDS)

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            self._dialling = runner.get_loop().create_task(self._stay_connected())
            runner.run(self._stopping.wait())

    async def _attempt(self, work: Callable[[JetStreamContext], Awaitable[T]], seconds: float) -> T:
        if not self._has_connected.is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(self._has_connected.wait(), seconds)
        if self._client is None or not self._client.is_connected:
            raise NotSent("no NATS server is connected")
        try:
            return await work(self._client.jetstream(timeout=seconds))
        except NoStreamResponseError:
            raise NotSent("the stream has no leader") from None
        except _FAULTS as error:
            raise TransientError(_describe(error)) from None

    async def _stay_connected(self) -> None:
        # The client's own reconnecting can hang on a server that froze, or give up for good.
        for url in cycle(self._urls):
            client, address = Client(), url.partition("://")[2].rpartition("@")[2]
            try:
                await self._connect(client, url, address)
                while self.running:
                    await client.flush(_SILENCE_SECONDS)
                    await asyncio.sleep(_PING_SECONDS)
            except Exception as error:
                self._report(address, _describe(error))
            finally:
                self._client = None
                with suppress(Exception):
                    await asyncio.wait_for(client.close(), _CLOSING_SECONDS)
            if not self.running:
                return
            await asyncio.sleep(_REDIAL_SECONDS)

    async def _connect(self, client: Client, url: str, address: str) -> None:
        causes: list[Exception] = []

        async def note(error: Exception) -> None:
            causes[:] = [error]

        try:
            await client.connect(
                url,
                **_login(url),
                name="tcchat",
                error_cb=note,
                connect_timeout=1,
                allow_reconnect=False,
                max_reconnect_attempts=1,
                reconnect_time_wait=0,
            )
        except errors.NoServersError:
            raise causes[0] from None
        if client.max_payload < MAX_MESSAGE:
            raise errors.Error("its max_payload must be at least 1 MB")
        for subject, callback in self._subscriptions.items():
            await client.subscribe(subject, cb=callback)
        version = client.connected_server_version
        self.server_version = f"{version.major}.{version.minor}.{version.patch}"
        self._client = client
        self._has_connected.set()
        self._reported.clear()
        self._reactor.callFromThread(_log.info, "Connected to NATS at {at}", at=address)

    def _report(self, address: str, cause: str) -> None:
        if "authorization" in cause.lower() and not self._has_connected.is_set():
            advice = "correct them in --cluster-url, where they are percent-encoded"
            reason = f"NATS at {address} refused the credentials: {advice}"
            self._reactor.callFromThread(self._halt, reason)
        elif (address, cause) not in self._reported:
            self._reported.add((address, cause))
            self._reactor.callFromThread(
                _log.warn, "Cannot use NATS at {at}: {cause}", at=address, cause=cause
            )


def _login(url: str) -> dict[str, Any]:
    """Decode the credentials, which the client would send as they stand in the URL."""
    parts = urlsplit(url)
    if parts.username is None:
        return {}
    if parts.password is None:
        return {"token": unquote(parts.username)}
    return {"user": unquote(parts.username), "password": unquote(parts.password)}


def _describe(error: Exception) -> str:
    if isinstance(error, APIError):
        return error.description or "JetStream is not enabled, or not ready"
    if isinstance(error, TimeoutError):
        return "NATS did not answer in time"
    return str(error).removeprefix("nats: ") or type(error).__name__
