"""The client for programs that block, on urllib3."""

import ssl
from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from threading import Event, Thread
from typing import TYPE_CHECKING, Any, Concatenate, Literal, ParamSpec, Self, TypeVar, overload
from urllib.parse import unquote

import urllib3
from urllib3.exceptions import ConnectTimeoutError, HTTPError, NewConnectionError, ProxyError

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
from tcchat.client.steps import Emit, Handle, Pause, Request, Response, Step, Steps, Stream

P = ParamSpec("P")
T = TypeVar("T")

_IDLE_CONNECTIONS = 64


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
        if "_pool" in vars(self):  # The first request makes the pool.
            self._pool.clear()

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
    def _pool(self) -> urllib3.PoolManager:
        options: dict[str, Any] = {
            "maxsize": _IDLE_CONNECTIONS,
            "ca_cert_dir": _indexed_authorities(),
        }
        if (proxy := self.session.settings.proxy) is None:
            return urllib3.PoolManager(**options)
        login = urllib3.util.parse_url(proxy).auth
        headers = urllib3.make_headers(proxy_basic_auth=login and unquote(login))
        return urllib3.ProxyManager(proxy, proxy_headers=headers, **options)

    def _exchange(self, request: Request) -> Response:
        try:
            # Following a redirect would turn a POST into a read that looks like success.
            response = self._pool.urlopen(
                "GET" if request.body is None else "POST",
                request.url,
                redirect=False,
                body=request.body,
                headers=request.headers,
                retries=False,
                timeout=request.timeout,
            )
        except HTTPError as error:
            is_refused = isinstance(error, NewConnectionError)
            timed_out = isinstance(error, urllib3.exceptions.TimeoutError) and not is_refused
            cause = error.__cause__ or error.__context__ or error
            raise self._unreachable(cause, _may_have_arrived(error), timed_out) from None
        return Response(response.status, response.headers, response.data)


def _call_in_time(step: Handle) -> object:
    """Nothing can interrupt a function that hangs, so it gets a thread that can be left behind."""
    from concurrent.futures import wait  # Hooks should not pay for these two imports.

    from tcchat.client.threads import in_thread

    running = in_thread(step.function, may_hang=True)
    if not wait([running], step.max_time).done:
        raise step.overdue()
    return running.result()


def _may_have_arrived(error: Exception) -> bool:
    """urllib3 also raises ProxyError if a proxy hangs up after it has passed the request on."""
    cause = error.original_error if isinstance(error, ProxyError) else error
    return not (isinstance(cause, ConnectTimeoutError) or "Tunnel connection failed" in str(cause))


def _indexed_authorities() -> str | None:
    """Return the directory that has a file for each trusted certificate, as on Debian.

    OpenSSL then reads only the one that it needs. Reading the bundle would slow every hook.
    """
    paths = ssl.get_default_verify_paths()
    if not (paths.cafile and paths.capath):
        return None
    directory = Path(paths.capath).resolve()
    holds_bundle = Path(paths.cafile).resolve() == directory / "ca-certificates.crt"
    return paths.capath if holds_bundle and any(directory.glob("*.0")) else None
