"""Progress bars."""

from typing import NoReturn, TypeAlias

from tqdm import tqdm

ProgressBar: TypeAlias = "tqdm[NoReturn]"


def progress_bar(label: str, unit: str, total: int | None) -> ProgressBar:
    """The bar is drawn only on a terminal, and is erased at the end."""
    return tqdm(desc=label, unit=unit, total=total, unit_scale=True, disable=None, leave=False)
