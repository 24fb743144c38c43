"""The two styles of a short reply: a route's, and the leaner one of an MCP tool.

In both, all that the server says of a message comes before its text or on a line of its own, and
no line starts with anything that a caller chose. So no text or name can pass for either.
"""

from tcchat.chat.store.messages import Message


class Style:
    """A route's line is `[review:41] to bob re 3 <~ada> text`."""

    is_tool = False
    members = "/members"
    answer_by_ticket = "/inbox/<name>/done/<ticket>/<answer>"

    def heading(self, room: str) -> str:
        """Return the line above a room's messages, in a reply that has several rooms."""
        return ""

    def name(self, author: str) -> str:
        return f"<{author}>"

    def start(self, seq: int, author: str, facts: str, room: str = "") -> str:
        label = f"[{room}:{seq}]{facts}" if room else f"[{seq}]{facts}"
        return f"{label} <{author}>" if author else f"{label}:"

    def frame(self, message: Message, author: str, room: str = "") -> tuple[str, str]:
        """Return what goes before a message's text, and any line that follows it."""
        start = self.start(message.seq, author, _address(message), room)
        if not (remark := _remark(message)):
            return start, ""
        return start, f"# {room and f'{room}:'}{message.seq}: {remark}\n"


class ToolStyle(Style):
    """A tool's line is `41 ~ada to bob re 3: text`, under `room review`."""

    is_tool = True
    members = "whoami"
    answer_by_ticket = "finish_task"

    def heading(self, room: str) -> str:
        return f"room {room}\n"

    def name(self, author: str) -> str:
        return author

    def start(self, seq: int, author: str, facts: str, room: str = "") -> str:
        return f"{seq} {author}{facts}:" if author else f"{seq}{facts}:"

    def frame(self, message: Message, author: str, room: str = "") -> tuple[str, str]:
        remark = _remark(message)
        return self.start(message.seq, author, _address(message) + (remark and f" ({remark})")), ""


ROUTE, TOOL = Style(), ToolStyle()


def _address(message: Message) -> str:
    to = f" to {','.join(message.to)}" if message.to else ""
    return f"{to} re {message.re}" if message.re else to


def _remark(message: Message) -> str:
    """Say what a message does, if it is neither a plain task nor a plain answer."""
    if not message.is_remarkable:
        return ""
    facts: list[str] = []
    if message.act in ("fyi", "retry"):
        facts.append(message.act)
    elif message.comment:
        facts.append("a comment, not an answer")
    elif message.outcome and (message.act or message.outcome != "done"):
        facts.append(f"task {message.re} {message.outcome}")
    if message.asks:
        facts.append("it asks for an answer")
    if message.needs:
        facts.append(f"needs {','.join(map(str, message.needs))}")
    return "; ".join(facts)
