"""Calling a worker's handler in a thread."""

from collections.abc import Callable
from concurrent.futures import Future
from contextvars import copy_context
from threading import Thread
from typing import TypeVar

T = TypeVar("T")


def in_thread(function: Callable[[], T], may_hang: bool) -> Future[T]:
    """Call a function in a new thread. One that may hang does not keep the program from exiting."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def call() -> None:
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)

    Thread(target=copy_context().run, args=(call,), daemon=may_hang).start()
    return future
