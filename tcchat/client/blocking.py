"""The client for programs that block."""

from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from functools import cached_property
from threading import Event, Thread
from typing import TYPE_CHECKING, Any, Concatenate, Literal, ParamSpec, Self, TypeVar, overload
from urllib.parse import quote, urlsplit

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
from tcchat.client.errors import ClientError
from tcchat.client.holding import H, Holder
from tcchat.client.records import Hold, Lease, Message, Paths
from tcchat.client.session import Session
from tcchat.client.settings import Settings, basic
from tcchat.client.steps import Emit, Handle, Pause, Request, Response, Step, Steps, Stream
from tcchat.connections import Broken, Connections, Hop

P = ParamSpec("P")
T = TypeVar("T")


def _method(
    steps: Callable[Concatenate[Session, P], Steps[T]],
) -> Callable[Concatenate["Client", P], T]:
    @described_as(steps)
    def call(client: "Client", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return client.run(steps(client.session, *args, **kwargs))

    return call


def _iterator(
    steps: Callable[Concatenate[Session, P], Stream[T]],
) -> Callable[Concatenate["Client", P], Generator[T, None, None]]:
    @described_as(steps)
    def call(client: "Client", /, *args: P.args, **kwargs: P.kwargs) -> Generator[T, None, None]:
        with closing(steps(client.session, *args, **kwargs)) as stream:
            while emitted := client._advance(stream):
                yield emitted.item

    return call


class Client(BaseClient):
    """A client whose methods block. Threads may share one."""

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
        def ask(self, *args: Any, all: Literal[True], **terms: Any) -> list[Message]: ...
        @overload
        def ask(self, *args: Any, all: Literal[False] = False, **terms: Any) -> Message: ...
        def ask(self, *args: Any, **terms: Any) -> Message | list[Message]: ...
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
    ) -> AbstractContextManager[Hold]:
        """Hold locks on paths, renewed until the block ends. Raises Locked or LeaseLost."""
        return self._holding(_locks.PathHolder(self.session, project, paths, why, ttl), wait)

    def lease(
        self, namespace: str, key: str, *, ttl: float = 30, wait: float | None = None
    ) -> AbstractContextManager[Lease]:
        """Hold a note as a lock, renewed until the block ends. Raises TimedOut or LeaseLost."""
        return self._holding(_notes.NoteHolder(self.session, namespace, key, ttl), wait)

    @contextmanager
    def _holding(self, holder: Holder[H], wait: float | None) -> Iterator[H]:
        hold, succeeded = self.run(holder.acquire(wait)), False
        try:
            with self._meanwhile(holder.renew()):
                yield hold
            succeeded = True
        finally:
            self.run(holder.release(succeeded))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if "_connections" in vars(self):  # The first request makes them.
            self._connections.close()

    def run(self, steps: Steps[T]) -> T:
        """Perform an operation that has no method of its own."""
        result: T = self._advance(steps)
        return result

    def _advance(self, steps: Generator[Any, Any, Any], stop: Event | None = None) -> Any:
        """Perform steps up to their end, or to a stream's next item."""
        stop = stop or Event()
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
                resume, outcome = steps.send, self._perform(step, stop)
            except BaseException as error:
                resume, outcome = steps.throw, error
            if stop.is_set():
                resume, outcome = steps.throw, GeneratorExit()

    def _perform(self, step: Step, stop: Event) -> object:
        match step:
            case Request():
                return self._exchange(step)
            case Pause():
                return stop.wait(step.seconds)
            case Handle():
                with self._meanwhile(step.meanwhile):
                    return step.function() if step.max_time is None else _call_in_time(step)

    @contextmanager
    def _meanwhile(self, steps: Steps[None]) -> Iterator[None]:
        stop = Event()

        def run() -> None:
            # A thread cannot interrupt another. The next request there will meet the same refusal.
            with suppress(ClientError, GeneratorExit):
                self._advance(steps, stop)

        Thread(target=run, daemon=True).start()
        try:
            yield
        finally:
            stop.set()

    @cached_property
    def _connections(self) -> Connections:
        return Connections(*route(self.session.settings))

    def _exchange(self, request: Request) -> Response:
        url, headers, body, timeout = request
        try:
            reply = self._connections.exchange(target_of(url), headers, body, timeout)
        except Broken as broken:
            timed_out = isinstance(broken.__cause__, TimeoutError)
            raise self._unreachable(broken.__cause__, broken.was_sent, timed_out) from None
        return Response(reply.status, reply.headers, b"".join(reply.pieces))


def target_of(url: str) -> str:
    """Nothing that could end a request's first line gets through."""
    return quote("/" + url.split("/", 3)[3], safe="!$%&'()*+,/:;=?@")


def route(settings: Settings) -> tuple[Hop, Hop | None]:
    """Return the server, and any proxy that leads to it."""
    return _hop(settings.url), _hop(proxy) if (proxy := settings.proxy) else None


def _hop(url: str) -> Hop:
    parts = urlsplit(url)
    is_secure, login = parts.scheme == "https", parts.netloc.rpartition("@")[0]
    return Hop(parts.hostname, parts.port or (443 if is_secure else 80), is_secure, basic(login))


def _call_in_time(step: Handle) -> object:
    """Nothing can interrupt a function that hangs, so it gets a thread that can be left behind."""
    from concurrent.futures import wait  # Hooks should not pay for these two imports.

    from tcchat.client.threads import in_thread

    running = in_thread(step.function, may_hang=True)
    if not wait([running], step.max_time).done:
        raise step.overdue()
    return running.result()
