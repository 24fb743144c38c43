"""The 1--1 feed, at a million messages."""

from bench.report import Run
from bench.suites import feed


def measure(run: Run) -> None:
    feed.measure(run, 1_000_000, every_operation=False)
