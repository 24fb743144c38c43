"""The chart in docs/performance.md."""

from pathlib import Path
from typing import NamedTuple

from jinja2 import Template

from bench.report import figure

_OUTPUT = Path("build/throughput.svg")


class Bar(NamedTuple):
    label: str
    per_second: float
    target: float


def draw(bars: list[Bar]) -> None:
    template = Template((Path(__file__).parent / "chart.svg").read_text(), autoescape=True)
    longest = max(max(bar.per_second, bar.target) for bar in bars)
    _OUTPUT.parent.mkdir(exist_ok=True)
    _OUTPUT.write_text(template.render(bars=bars, scale=400 / longest, figure=figure) + "\n")
    print(f"\nThe chart is in {_OUTPUT}.")
