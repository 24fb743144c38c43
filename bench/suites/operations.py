"""Rooms, notes, bodies and waits through every interface, small and large, open and private."""

from itertools import chain

from bench.grid import bodies, reads, waits, writes
from bench.matrix import both, rank
from bench.report import Run


def measure(run: Run) -> None:
    directory = run.directory / "rates"
    with both(directory, reads.contents(), stats_token=reads.STATS_TOKEN) as (public, private):
        variants = {"New connection": public.closing(), "Token": private}
        # Reads first, before the writes change what there is to read.
        rank("Requests a second", reads.operations() | writes.operations(), public, variants)

    contents = chain(waits.contents(), bodies.contents())
    # The same body is sent again and again.
    with both(run.directory / "times", contents, dupe_filter_seconds=0) as (public, private):
        variants = {"Token": private}
        rank("Median ms from a write to its waiter", waits.operations(), public, variants)
        rank("Median ms", bodies.operations(), public, variants)
