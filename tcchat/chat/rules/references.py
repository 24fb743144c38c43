"""Lists of messages, as `done=` has them: review:3,7-9,plans:2."""

import re
from collections.abc import Iterable

from tcchat.chat.rules.kinds import Bounds, Many, String
from tcchat.chat.rules.names import check_name
from tcchat.refusal import BadRequest, excerpt

Reference = tuple[str, int]
"""A message is referred to by its room and its seq."""

_ENTRY = re.compile(r"(?:([^:]+):)?([0-9]{1,18})(?:-([0-9]{1,18}))?")


class References(Many[Reference]):
    """Each entry is a seq or a range of them. One without a room is in the room before it."""

    def __init__(self, most: int) -> None:
        self._entries, self._most = Many(String(), most), most

    def read(self, name: str, value: object, bounds: Bounds) -> tuple[Reference, ...]:
        if isinstance(value, list):
            value = [str(each) if type(each) is int else each for each in value]
        room, found = "", list[Reference]()
        for entry in self._entries.read(name, value, bounds):
            parts = _ENTRY.fullmatch(entry)
            if not (parts and (room := parts[1] or room)):
                advice = "must be a room and its seqs, like review:41 or review:3,7-9."
                raise BadRequest(f"bad {name}: {excerpt(entry)} {advice}")
            seqs = range(int(parts[2]), int(parts[3] or parts[2]) + 1)
            if not seqs:
                raise BadRequest(f"bad {name}: {excerpt(entry)} must have its lower seq first.")
            if len(found) + len(seqs) > self._most:
                raise BadRequest(f"bad {name}: name at most {self._most} messages.")
            found += [(check_name(room), seq) for seq in seqs]
        return tuple(found)

    def schema(self, bounds: Bounds) -> dict[str, object]:
        return self._entries.schema(bounds)

    def write(self, name: str, value: Iterable[Reference]) -> str:
        """A range holds only seqs that were given, so it can clear nothing unseen."""
        parts, last_room, following, in_range = [], "", 0, False
        for room, seq in sorted(value):
            if seq != following or room != last_room:
                if in_range:
                    parts.append(f"-{following - 1}")
                parts.append(f",{seq}" if room == last_room else f",{room}:{seq}")
                last_room, in_range = room, False
            else:
                in_range = True
            following = seq + 1
        if in_range:
            parts.append(f"-{following - 1}")
        return f"{name}={''.join(parts)[1:]}"
