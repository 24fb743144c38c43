"""One operation by every way in, ranked by how far its slowest way trails its fastest."""

import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from bench import seed, servers
from bench.noise import Steal
from bench.report import figure, row, table
from bench.target import Target
from bench.ways import Way, Ways
from tcchat.tokens import new_secret

AS_IF_OPEN = {"max_room_bytes": 10 * 2**20}
"""For a private server, so that it trims as an open one does."""

_DISTURBED = 0.02
_TRIES = 2
_NEVER_FULL = {"max_inbox_bytes": 2**31, "max_inbox_messages": 10**7, "rate_bytes_per_day": 10**12}


@contextmanager
def both(
    directory: Path, contents: Iterable[object], **settings: object
) -> Iterator[tuple[Target, Target]]:
    """An open server and a private one, with the same contents. The token's name is `agent`."""
    directory.mkdir()
    secret, settings = new_secret(), _NEVER_FULL | settings
    open_root = seed.chat(directory / "open", contents)
    private_root = shutil.copytree(open_root, directory / "private")
    seed.chat(private_root, [seed.token("agent", secret)])
    with (
        servers.tcchat(open_root, **settings) as public,
        servers.tcchat(private_root, **AS_IF_OPEN | settings) as private,
    ):
        yield Target(public.port), Target(private.port, secret)


def rank(
    title: str, operations: Mapping[str, Ways], target: Target, variants: Mapping[str, Target]
) -> None:
    """The first way of each operation is also tried on each of the `variants`."""
    results = {}
    for name, ways in operations.items():
        plain = next(iter(ways.values()))
        cells = {column: (way, target) for column, way in ways.items()}
        cells |= {column: (plain, other) for column, other in variants.items()}
        results[name] = {
            column: _undisturbed(f"{name}: {column}", *cell) for column, cell in cells.items()
        }
    columns = [*dict.fromkeys(column for ways in operations.values() for column in ways), *variants]
    gaps = {name: max(each.values()) / min(each.values()) for name, each in results.items()}
    table(title, *columns, "Gap")
    for name in sorted(gaps, key=gaps.__getitem__, reverse=True):
        figures = [figure(results[name][each]) if each in results[name] else "" for each in columns]
        row(name, *figures, figure(gaps[name], "x"))


def _undisturbed(cell: str, way: Way, target: Target) -> float:
    """One short run. If the host disturbed it, the calmer of that and another."""
    runs = []
    for _ in range(_TRIES):
        steal = Steal()
        try:
            result = way(target)
        except Exception as error:
            error.add_note(f"while timing {cell}")
            raise
        runs.append((steal.share, result))
        if runs[-1][0] < _DISTURBED:
            break
    return min(runs)[1]
