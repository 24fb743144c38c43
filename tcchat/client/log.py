"""Notices go to the logger `tcchat.client`. Most commands have none, so logging loads late."""

from collections.abc import Callable

_INFO, _WARNING = 20, 30

show: Callable[[str], None] | None = None
"""A command sets this, and is then given each notice in place of the logger."""


def info(text: str, *values: object) -> None:
    _log(_INFO, text % values, False)


def warning(text: str, *values: object, exc_info: bool = False) -> None:
    _log(_WARNING, text % values, exc_info)


def _log(level: int, notice: str, exc_info: bool) -> None:
    if show:
        show(notice)
    else:
        import logging

        logging.getLogger("tcchat.client").log(level, notice, exc_info=exc_info, stacklevel=3)
