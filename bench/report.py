"""Results, printed as Markdown tables."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Run:
    directory: Path
    """Scratch space, on the disk under test."""
    seconds: int
    repeats: int


def table(*columns: str) -> None:
    print()
    row(*columns)
    print("|---" * len(columns) + "|")


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def figure(value: float, unit: str = "") -> str:
    text = f"{float(f'{value:.3g}'):,.0f}" if value >= 100 else f"{value:.3g}"
    return text + (unit if unit in ("", "/s", "x") else f" {unit}")


def at_least(value: float, target: float, unit: str = "") -> tuple[str, str]:
    return figure(value, unit), _verdict(f"≥ {figure(target, unit)}", value >= target)


def at_most(value: float, target: float, unit: str = "") -> tuple[str, str]:
    return figure(value, unit), _verdict(f"≤ {figure(target, unit)}", value <= target)


def _verdict(target: str, met: bool) -> str:
    return target if met else f"**missed:** {target}"
