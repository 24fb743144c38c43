"""What an import tells the operator: each problem as it is found, and a summary."""

from collections import Counter
from collections.abc import Callable, Iterator

from tcchat.chat.commands.importing import Item, NoteFile, Outcome, ReapedRoom, RoomPart


class Report:
    def __init__(self, source: str, write: Callable[[str], object]) -> None:
        self.files = 0
        self.unreadable = 0
        self._source = source
        self._write = write
        self._skipped = 0
        self._holes = 0
        self._outcomes: Counter[tuple[type[Item], int]] = Counter()
        self._room_outcome = 0
        """The outcome so far of the room whose parts are arriving."""

    def skip(self, path: str, reason: str) -> None:
        self._skipped += 1
        self._tell("skipped", path, reason)

    def fill(self, path: str, hole: str) -> None:
        self._holes += 1
        self._tell("filled", path, hole)

    def fail(self, path: str, error: OSError) -> None:
        self.unreadable += 1
        self._tell("cannot read", path, str(error.strerror))

    def _tell(self, what: str, path: str, why: str) -> None:
        name = path.removeprefix(f"{self._source}/")
        self._write(f"{what} {name if name.isprintable() else repr(name)}: {why}")

    def count(self, item: Item, outcome: int) -> None:
        if isinstance(item, RoomPart):
            # A room counts once, under the last thing that happened to any of its parts.
            if not item.is_first:
                if outcome in (Outcome.PRESENT, self._room_outcome):
                    return
                self._outcomes[RoomPart, self._room_outcome] -= 1
            self._room_outcome = outcome
        self._outcomes[type(item), outcome] += 1
        if outcome == Outcome.DIFFERS:
            if isinstance(item, NoteFile):
                self._tell("skipped note", f"{item.namespace}/{item.key}", "it has changed here")
            elif isinstance(item, RoomPart | ReapedRoom):
                self._tell("skipped room", item.name, "it holds other messages here")

    def summary(self) -> Iterator[str]:
        for label, kind in (("rooms", RoomPart), ("reaped rooms", ReapedRoom), ("notes", NoteFile)):
            added, present, differing = (self._outcomes[kind, outcome] for outcome in Outcome)
            yield (
                f"{label}: {added:,} imported, {present:,} already here, "
                f"{differing:,} kept as they are here"
            )
        yield (
            f"files read: {self.files:,}; files or lines skipped: {self._skipped:,}; "
            f"holes filled: {self._holes:,}"
        )
