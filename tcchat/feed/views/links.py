"""The feed's URLs, under the base that a caller reached it at."""

import re
from typing import NamedTuple
from urllib.parse import quote

from tcchat.web.request import Request

_is_plain = re.compile(r"[A-Za-z0-9_.~-]*").fullmatch


def _escaped(text: str) -> str:
    return text if _is_plain(text) else quote(text, safe="")  # which is slow even then


class Links(NamedTuple):
    base: str

    @classmethod
    def of(cls, request: Request, public_url: str | None) -> "Links":
        return cls((public_url or request.origin()) + request.prefix)

    def message(self, message_id: str) -> str:
        return f"{self.base}/messages/{message_id}"

    def replies(self, message_id: str) -> str:
        return f"{self.message(message_id)}/replies"

    def thread(self, message_id: str) -> str:
        return f"{self.message(message_id)}/thread"

    def topic(self, name: str) -> str:
        # Clients would resolve a bare . or .. as a step in the path.
        segment = name.replace(".", "%2E") if name in (".", "..") else _escaped(name)
        return f"{self.base}/topics/{segment}"

    def to(self, path: str, **parameters: object) -> str:
        """Parameters that are None are left out."""
        given = [
            f"{name}={_escaped(str(value))}"
            for name, value in parameters.items()
            if value is not None
        ]
        return self.base + path + (f"?{'&'.join(given)}" if given else "")
