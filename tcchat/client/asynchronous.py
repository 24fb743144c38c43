"""The client for asyncio, on aiohttp."""

import asyncio
import inspect
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Coroutine, Generator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, closing
from typing import TYPE_CHECKING, Any, Concatenate, Literal, ParamSpec, Self, TypeVar, overload

import aiohttp
from yarl import URL

from tcchat.client import (
    asking,
    batches,
    inboxes,
    reading,
    receiving,
    task_lists,
    team,
    workers,
    writing,
)
from tcchat.client import locks as _locks
from tcchat.client import notes as _notes
from tcchat.client import tasks as _tasks
from tcchat.client.base import BaseClient, described_as
from tcchat.client.holding import H, Holder
from tcchat.client.records import Hold, Lease, Message, Paths
from tcchat.client.session import Session
from tcchat.client.steps import Emit, Handle, Pause, Request, Response, Step, Steps, Stream
from tcchat.client.threads import in_thread

P = ParamSpec("P")
T = TypeVar("T")

_PIECE_BYTES = 32 * 1024


def _method(
    steps: Callable[Concatenate[Session, P], Steps[T]],
) -> Callable[Concatenate["AsyncClient", P], Coroutine[Any, Any, T]]:
    @described_as(steps)
    async def call(client: "AsyncClient", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await client.run(steps(client.session, *args, **kwargs))

    return call


def _iterator(
    steps: Callable[Concatenate[Session, P], Stream[T]],
) -> Callable[Concatenate["AsyncClient", P], AsyncGenerator[T, None]]:
    @described_as(steps)
    async def call(
        client: "AsyncClient", /, *args: P.args, **kwargs: P.kwargs
    ) -> AsyncGenerator[T, None]:
        with closing(steps(client.session, *args, **kwargs)) as stream:
            while emitted := await client._advance(stream):
                yield emitted.item

    return call


class AsyncClient(BaseClient):
    """A client for asyncio, with the methods of `Client`.

    A worker's handler may be async, and is then cancelled if its task is lost. Any other
    runs in a thread, so that it cannot hold up the renewal of its lease.
    """

    _http: aiohttp.ClientSession | None = None

    whoami = _method(Session.whoami)
    name = _method(Session.name)

    say = _method(writing.say)
    say_many = _method(batches.say_many)
    read = _method(reading.read)
    get = _method(receiving.get)
    thread = _method(reading.thread)
    follow = _iterator(reading.follow)
    rooms = _iterator(reading.rooms)

    if TYPE_CHECKING:  # What `ask` returns depends on `all`, which `_method` cannot express.

        @overload
        async def ask(self, *args: Any, all: Literal[True], **terms: Any) -> list[Message]: ...
        @overload
        async def ask(self, *args: Any, all: Literal[False] = False, **terms: Any) -> Message: ...
        async def ask(self, *args: Any, **terms: Any) -> Message | list[Message]: ...
    else:
        ask = _method(asking.ask)
    answer = _method(asking.answer)
    tasks = _method(task_lists.tasks)
    cancel = _method(writing.cancel)
    retry = _method(writing.retry)

    inbox = _method(inboxes.inbox)
    clear = _method(inboxes.clear)
    listen = _iterator(inboxes.listen)

    work = _method(workers.work)
    take = _method(_tasks.take)
    done = _method(_tasks.done)
    renew = _method(_tasks.renew)
    fail = _method(_tasks.fail)

    note = _method(_notes.note)
    set_note = _method(_notes.set_note)
    delete_note = _method(_notes.delete_note)
    notes = _iterator(_notes.notes)

    me = _method(team.me)
    members = _method(team.members)
    search = _iterator(team.search)

    locks = _method(_locks.locks)
    take_locks = _method(_locks.take_locks)
    unlock = _method(_locks.unlock)

    def lock(
        self,
        project: _locks.NameOrProject,
        paths: Paths,
        *,
        why: str = "",
        ttl: float = 60,
        wait: float | None = None,
    ) -> AbstractAsyncContextManager[Hold]:
        """Hold locks on paths, renewed until the block ends. Raises Locked or LeaseLost."""
        return self._holding(_locks.PathHolder(self.session, project, paths, why, ttl), wait)

    def lease(
        self, namespace: str, key: str, *, ttl: float = 30, wait: float | None = None
    ) -> AbstractAsyncContextManager[Lease]:
        """Hold a note as a lock, renewed until the block ends. Raises TimedOut or LeaseLost."""
        return self._holding(_notes.NoteHolder(self.session, namespace, key, ttl), wait)

    @asynccontextmanager
    async def _holding(self, holder: Holder[H], wait: float | None) -> AsyncIterator[H]:
        hold, succeeded = await self.run(holder.acquire(wait)), False
        renewing = asyncio.create_task(self.run(holder.renew()))
        try:
            yield hold
            succeeded = True
        finally:
            try:
                await self.run(holder.release(succeeded))
            finally:
                renewing.cancel()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        http, self._http = self._http, None
        if http:
            await http.close()

    async def run(self, steps: Steps[T]) -> T:
        """Perform an operation that has no method of its own."""
        result: T = await self._advance(steps)
        return result

    async def _advance(self, steps: Generator[Any, Any, Any]) -> Any:
        """Perform steps up to their end, or to a stream's next item."""
        resume: Callable[[Any], Step | Emit[Any]] = steps.send
        outcome: object = None
        while True:
            try:
                step = resume(outcome)
            except StopIteration as end:
                return end.value
            if isinstance(step, Emit):
                return step
            try:
                resume, outcome = steps.send, await self._perform(step)
            except BaseException as error:
                resume, outcome = steps.throw, error

    async def _perform(self, step: Step) -> object:
        match step:
            case Request():
                return await self._exchange(step)
            case Pause():
                await asyncio.sleep(step.seconds)
                return None
            case Handle():
                return await self._handle(step)

    async def _handle(self, step: Handle) -> object:
        """Run the function beside its other steps. When either ends, cancel the other."""
        both = (
            asyncio.create_task(_call(step)),
            asyncio.create_task(self.run(step.meanwhile)),
        )
        try:
            ended, _ = await asyncio.wait(
                both, timeout=step.max_time, return_when=asyncio.FIRST_COMPLETED
            )
            if not ended:
                raise step.overdue()
            return next(each for each in both if each.done()).result()
        finally:
            for each in both:
                each.cancel()
            await asyncio.gather(*both, return_exceptions=True)

    async def _exchange(self, request: Request) -> Response:
        if self._http is None:
            # Connections have no cap, since every wait holds one.
            connector, proxy = aiohttp.TCPConnector(limit=0), self.session.settings.proxy
            self._http = aiohttp.ClientSession(connector=connector, proxy=proxy)
        upload = _Upload(request)
        try:
            # Following a redirect would turn a POST into a read that looks like success.
            async with (
                upload.timer,
                self._http.request(
                    "GET" if request.body is None else "POST",
                    URL(request.url, encoded=True),
                    allow_redirects=False,
                    **upload.arguments(),
                    timeout=aiohttp.ClientTimeout(
                        sock_connect=request.timeout, sock_read=request.timeout
                    ),
                ) as response,
            ):
                upload.answered()
                return Response(response.status, response.headers, await response.read())
        except aiohttp.ClientConnectorCertificateError as error:
            raise self._unreachable(error.certificate_error, False, False) from None
        except aiohttp.ClientHttpProxyError as error:  # Its own text has the proxy's password.
            raise self._unreachable(f"the proxy said {error.status}", False, False) from None
        except (aiohttp.ClientError, TimeoutError) as error:
            was_sent = not isinstance(
                error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError
            )
            cause = str(error) or "it timed out"
            raise self._unreachable(cause, was_sent, isinstance(error, TimeoutError)) from None


class _Upload:
    """An upload times out if it stalls. aiohttp starts its own timer only once all is sent."""

    def __init__(self, request: Request) -> None:
        self.timer = asyncio.timeout(None)
        self._request = request
        self._is_answered = False

    def arguments(self) -> dict[str, Any]:
        body, headers = self._request.body, self._request.headers
        if body is None or len(body) <= _PIECE_BYTES:  # This much is buffered, so it cannot stall.
            return {"data": body, "headers": headers}
        return {
            "data": self._pieces(body),
            "headers": {**headers, "Content-Length": str(len(body))},
        }

    async def _pieces(self, body: bytes) -> AsyncIterator[bytes]:
        for start in range(0, len(body), _PIECE_BYTES):
            if not (self._is_answered or self.timer.expired()):
                self.timer.reschedule(asyncio.get_running_loop().time() + self._request.timeout)
            yield body[start : start + _PIECE_BYTES]

    def answered(self) -> None:
        self._is_answered = True
        if not self.timer.expired():
            self.timer.reschedule(None)


async def _call(step: Handle) -> object:
    if inspect.iscoroutinefunction(step.function):
        return await step.function()
    # asyncio's own threads are few, and a renewal needs one of them to look up the host.
    result = await asyncio.wrap_future(in_thread(step.function, step.max_time is not None))
    return await result if inspect.isawaitable(result) else result
