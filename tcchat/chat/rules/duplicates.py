"""Counts recent copies of each text in each room, whoever sent them."""

import re
import unicodedata
from collections import OrderedDict
from collections.abc import Hashable

MAX_TEXTS = 65_536

REF_TOKEN = re.compile(r"(?:&?ref=)?422-[0-9a-f]{1,16}-[0-9a-f]{4}")


class DuplicateFilter:
    """A copy counts from when it is admitted, so that concurrent ones cannot all slip through."""

    def __init__(self, seconds: float, min_length: int, max_copies: int) -> None:
        self.seconds = seconds
        self.max_copies = max_copies
        self._min_length = min_length
        self._copies: OrderedDict[int, tuple[float, ...]] = OrderedDict()

    def fingerprint(self, room: str, text: str, rest: Hashable = None) -> int | None:
        """Return None if this swept text is exempt. Copies must also agree in `rest`."""
        if not self.seconds:
            return None
        is_ascii = text.isascii()
        text = text.lower() if is_ascii else unicodedata.normalize("NFKC", text).casefold()
        if "422-" in text:
            text = " ".join(REF_TOKEN.sub(" ", text).split())
        elif not is_ascii or "  " in text:
            text = " ".join(text.split())
        return hash((room, text, rest)) if len(text) >= self._min_length else None

    def admit(self, fingerprint: int, now: float) -> bool:
        copies = self._copies
        if fingerprint not in copies:
            if len(copies) >= MAX_TEXTS:
                copies.popitem(False)
            copies[fingerprint] = (now,)
            return True
        times = tuple(time for time in copies.pop(fingerprint) if now - time < self.seconds)
        admitted = len(times) < self.max_copies
        copies[fingerprint] = (*times, now) if admitted else times
        return admitted

    def withdraw(self, fingerprint: int) -> None:
        """Take back an admitted copy that was not stored."""
        if times := self._copies.pop(fingerprint, ())[:-1]:
            self._copies[fingerprint] = times
