"""Progress bars."""

from typing import NoReturn

from tqdm import tqdm

_QUIET_SECONDS = 0.5


def progress_bar(label: str, unit: str, total: int | None) -> "tqdm[NoReturn]":
    """Drawn only on a terminal, and only once the work has proved to be long."""
    return tqdm(
        desc=label,
        unit=unit,
        total=total,
        unit_scale=True,
        disable=None,
        leave=False,
        delay=_QUIET_SECONDS,
    )
