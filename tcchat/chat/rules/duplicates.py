"""Counts recent copies of each text in each room, whoever sent them."""

import re
import unicodedata
from collections import OrderedDict
from collections.abc import Hashable

MAX_TEXTS = 65_536

REF_TOKEN = re.compile(r"(?:&?ref=)?422-[0-9a-f]{1,16}-[0-9a-f]{4}")


def _normalise(text: str) -> str:
    """`text` has been swept, and normalising brings in nothing that the sweep would remove."""
    text = unicodedata.normalize("NFKC", text).casefold()
    if "422-" in text:
        text = REF_TOKEN.sub(" ", text)
    return text.strip() if text.isascii() and "  " not in text else " ".join(text.split())


class DuplicateFilter:
    """A copy counts from when it is admitted, so that concurrent ones cannot all slip through."""

    def __init__(self, seconds: float, min_length: int, max_copies: int) -> None:
        self.seconds = seconds
        self.max_copies = max_copies
        self._min_length = min_length
        self._copies: OrderedDict[int, tuple[float, ...]] = OrderedDict()

    def fingerprint(self, room: str, text: str, rest: Hashable = None) -> int | None:
        """Return None if the text is exempt. Copies must also agree in `rest`."""
        if not self.seconds:
            return None
        text = _normalise(text)
        return hash((room, text, rest)) if len(text) >= self._min_length else None

    def admit(self, fingerprint: int, now: float) -> bool:
        times = self._copies.pop(fingerprint, ())
        if times:
            times = tuple(time for time in times if now - time < self.seconds)
        elif len(self._copies) >= MAX_TEXTS:
            self._copies.popitem(last=False)
        admitted = len(times) < self.max_copies
        self._copies[fingerprint] = (*times, now) if admitted else times
        return admitted

    def withdraw(self, fingerprint: int) -> None:
        """Take back an admitted copy that was not stored."""
        if times := self._copies.pop(fingerprint, ())[:-1]:
            self._copies[fingerprint] = times
