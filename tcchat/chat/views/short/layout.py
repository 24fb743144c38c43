"""What every short reply shares: its size limit, how it shows a body, and its last line."""

from collections.abc import Callable
from itertools import takewhile

from tcchat.chat.rules import bodies
from tcchat.chat.rules.bodies import BodyInfo
from tcchat.chat.rules.parameters import DEFAULT_REPLY_CHARS
from tcchat.chat.rules.queries import Short
from tcchat.chat.rules.text import is_altered, sweep, sweep_lines
from tcchat.chat.views.common import BANNER, Viewer, age
from tcchat.chat.views.links import PREFIX, with_prefix
from tcchat.chat.views.short.calls import call_for
from tcchat.chat.views.styles import Style
from tcchat.runtime import Runtime
from tcchat.tokens import PREFIX_CHARS

MORE = "# more: follow next\n"
RECENT_SECONDS = 600
"""Ages are shown in steps of this."""

_UNTRUSTED = "!! untrusted content\n"
_FRAME_CHARS = 400
"""Set aside for that line, the notices, and what `next:` adds to the path that it is given."""
_SNIFFED_CHARS = 100
"""mcp-server-fetch takes a reply for a web page if these hold that tag. The banner is longer."""
_SERIAL_RANGE = 10**10


class ShortReply:
    __slots__ = ("_room", "_spare", "_when", "items", "short", "style")

    def __init__(self, short: Short, style: Style, reserved_chars: int = 0) -> None:
        self.short = short
        self.style = style
        self.items: list[str] = []
        self._spare = short.max_chars - _FRAME_CHARS - reserved_chars
        self._when = self._room = ""

    def add(self, item: str) -> bool:
        """Return whether it fits. The first always does, so that a reader always moves on."""
        self._spare -= len(item)
        if self._spare < 0 and self.items:
            return False
        self.items.append(item)
        return True

    def extend(self, items: list[str]) -> int:
        """Return how many fit."""
        if (size := sum(map(len, items))) > self._spare:
            return len(list(takewhile(self.add, items)))
        self._spare -= size
        self.items += items
        return len(items)

    def text(self, if_empty: str) -> str:
        if not self.items:
            return if_empty
        items = "".join(self.items)
        return (BANNER.decode() if "<html" in items[:_SNIFFED_CHARS] else _UNTRUSTED) + items

    def room_line(self, room: str) -> str:
        """Name the next message's room, if the style does so and the one before had another."""
        before, self._room = self._room, room
        return "" if room == before else self.style.heading(room)

    def start_section(self, title: str) -> None:
        self.items.append(f"# {title}\n")
        self._room = ""

    def time_line(self, seconds_ago: int) -> str:
        """Show the next message's coarse age, if it differs from that of the one before."""
        if seconds_ago >= RECENT_SECONDS:
            when = f"{age(seconds_ago - seconds_ago % RECENT_SECONDS)} ago"
        elif self._when:
            when = "just now"
        else:
            return ""
        before, self._when = self._when, when
        return "" if when == before else f"# {when}\n"

    def entry(
        self, start: str, text: str, body: BodyInfo, load: Callable[[], bytes], route: str
    ) -> str:
        """Add a message or note with a body, whose lines get a prefix to pass for no other."""
        if body.bytes <= self.short.max_body_bytes and (exact := bodies.as_text(data := load())):
            swept = sweep_lines(exact)
            lines = "".join([f"| {line}\n" for line in swept])
            if is_altered(exact, swept):
                self._spare -= PREFIX_CHARS
                lines += f"# invisible characters left out: raw differs, at {PREFIX}{route}\n"
            is_source = text in (sweep(exact), bodies.summary(data))
            shown = f"{start}\n{lines}" if is_source else f"{start} {text}\n{lines}"
            if len(shown) <= self.short.max_chars - _FRAME_CHARS:
                return shown
        if body.bytes <= self.short.max_body_bytes:
            self._spare -= body.bytes // 3  # so that loading in vain is bounded too
        self._spare -= PREFIX_CHARS
        return f"{start} {text}\n# body: {body.bytes} bytes at {PREFIX}{route}\n"


class Endings:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._serial = 0

    def finish(
        self, reply: ShortReply, if_empty: str, notices: str, path: str | None, viewer: Viewer
    ) -> bytes:
        ending = f"next: {self.link(reply.short, path, viewer)}\n" if path else ""
        return with_prefix(f"{reply.text(if_empty)}{notices}{ending}".encode(), viewer.prefix)

    def link(self, short: Short, path: str, viewer: Viewer) -> str:
        return link_start(short, path, viewer) + self.serial(viewer)

    def serial(self, viewer: Viewer) -> str:
        """A serial never repeats, since fetch tools cache. The time keeps it so across restarts."""
        if viewer.style.is_tool:
            return ""
        milliseconds = self._runtime.now() // 1000
        self._serial = milliseconds if milliseconds > self._serial else self._serial + 1
        return str(self._serial % _SERIAL_RANGE)


def link_start(short: Short, path: str, viewer: Viewer) -> str:
    """Return all of a link but its serial."""
    size = "" if short.max_chars == DEFAULT_REPLY_CHARS else f"&max_chars={short.max_chars}"
    if viewer.style.is_tool:
        return call_for(path, viewer.nick) + size.replace("&", " ")
    soft = "&soft=1" if short.is_soft else ""
    mark = "&" if "?" in path else "?"
    return f"{PREFIX}{path}{mark}reply=short{size}{soft}&n="
