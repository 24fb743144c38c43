"""`tcchat work`."""

import asyncio
import signal
import sys
from argparse import Namespace
from contextlib import aclosing, suppress
from typing import Any

from tcchat.cli.client.running import Runner
from tcchat.cli.client.terminal import check_program, connect, notify
from tcchat.cli.errors import CommandError
from tcchat.client import AsyncClient, Task
from tcchat.client.workers import Worker

_MAX_JOBS = 1000
_DESCRIPTORS_PER_JOB = 6
"""A job needs a connection, three pipes, a handle on its process and a file for long output."""
_SPARE_DESCRIPTORS = 32
_STOP_SIGNALS = signal.SIGTERM, signal.SIGINT, signal.SIGHUP


def run(args: Namespace) -> int:
    if not args.words:
        raise CommandError("name the command to run, as in: tcchat work INBOX -- claude -p")
    check_program(args.words[0])
    if not 1 <= args.jobs <= _MAX_JOBS:
        raise CommandError(f"--jobs must be from 1 to {_MAX_JOBS}")
    return asyncio.run(_work(args, _jobs_that_fit(args.jobs)))


def _jobs_that_fit(jobs: int) -> int:
    """Raise the limit on descriptors as far as these jobs need, or else run fewer."""
    if sys.platform == "win32":
        return jobs
    import resource

    needed = _SPARE_DESCRIPTORS + jobs * _DESCRIPTORS_PER_JOB
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    soft, hard = (needed if each == resource.RLIM_INFINITY else each for each in limits)
    if soft < needed:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (min(needed, hard), limits[1]))
            soft = min(needed, hard)
    fit = min(jobs, max(1, (soft - _SPARE_DESCRIPTORS) // _DESCRIPTORS_PER_JOB))
    if fit < jobs:
        notify(f"running {fit} jobs, not {jobs}: for all of them, raise ulimit -n to {needed}")
    return fit


async def _work(args: Namespace, count: int) -> int:
    loop = asyncio.get_running_loop()
    stopped: asyncio.Future[int] = loop.create_future()

    def stop(number: int) -> None:
        if not stopped.done():
            stopped.set_result(128 + number if number == signal.SIGINT else 0)

    for number in _STOP_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:  # nohup has SIGHUP ignored.
            loop.add_signal_handler(number, stop, number)
    async with aclosing(Runner(args.words)) as runner, connect(AsyncClient, args) as chat:
        worker = Worker(
            chat.session,
            args.inbox,
            runner.run,
            rooms=",".join(args.room),
            trust=",".join(args.trust),
            lease=args.lease,
            delay=args.delay,
            max_time=args.max_time,
            patience=None,  # A command that could not be started is never the task's fault.
        )
        turn = asyncio.Lock()
        jobs = [asyncio.create_task(_job(chat, worker, turn)) for _ in range(count)]
        endings: list[asyncio.Future[Any]] = [stopped, runner.broken, *jobs]
        await asyncio.wait(endings, return_when=asyncio.FIRST_COMPLETED)
        for job in jobs:
            job.cancel()
        outcomes = await asyncio.gather(*jobs, return_exceptions=True)
    for outcome in outcomes:
        if isinstance(outcome, Exception):
            raise outcome
    if runner.broken.done():
        raise CommandError(runner.broken.result())
    return stopped.result()


async def _job(chat: AsyncClient, worker: Worker, turn: asyncio.Lock) -> None:
    task: Task | None = None
    while True:
        if task is None:
            async with turn:
                task = await chat.run(worker.next_task())
        task = await chat.run(worker.do(task))
