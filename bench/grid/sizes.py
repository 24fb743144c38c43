"""Small and large, hot and cold."""

from dataclasses import dataclass
from urllib.parse import urlencode

from bench import seed
from bench.traffic import LONG, SHORT
from bench.wrk import UNIQUE

COLD = 2000


@dataclass(frozen=True)
class Size:
    name: str
    text: str
    page: int
    """Messages in one read."""
    supply: int
    """Requests for a run in which each works only once."""

    @property
    def cold(self) -> list[str]:
        return [seed.name(f"{self.name}-", number) for number in range(COLD)]

    @property
    def distinct(self) -> str:
        return f"{UNIQUE} {self.text}"

    def query(self, **arguments: object) -> tuple[str, dict[str, object]]:
        """A read's query, and the same for MCP. A short reply would stop at two long messages."""
        if self is LARGE:
            arguments["max_chars"] = 40_000
        return urlencode(arguments), arguments

    @property
    def sign(self) -> bytes:
        """What a reply holds if it shows the text."""
        return self.text[:12].encode()


SMALL, LARGE = SIZES = Size("short", SHORT, 50, 5000), Size("long", LONG, 5, 2000)
