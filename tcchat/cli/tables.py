"""Printing what a command has found."""

from collections.abc import Sequence

import msgspec


def print_json(value: object) -> None:
    print(msgspec.json.format(msgspec.json.encode(value)).decode())


def print_table(heads: Sequence[str], rows: Sequence[Sequence[str | int]]) -> None:
    """Print rows that each hold a name and then figures, and end with a blank line."""
    lines = [heads, *([name, *(f"{figure:,}" for figure in rest)] for name, *rest in rows)]
    first, *widths = (max(len(str(cell)) for cell in column) for column in zip(*lines, strict=True))
    for name, *figures in lines:
        print(f"{name:{first}}", *map("{:>{}}".format, figures, widths), sep="  ")
    print()
