"""Keeps an upgraded node from halting the nodes that are not.

Its first entry would, because they cannot read it. So it only listens until they have gone quiet.
"""

from typing import Any

from twisted.internet.task import deferLater
from twisted.logger import Logger

from tcchat.cluster.entries import Codec
from tcchat.cluster.errors import Halt, TransientError
from tcchat.cluster.stream import Stream

_LOOK_SECONDS = 0.25
_QUIET_LOOKS = 20
"""Together these last longer than two heartbeats."""

_log = Logger()


async def wait_for_quiet(reactor: Any, stream: Stream, codec: Codec, end: int) -> None:
    """Halt if an older tcchat writes again, after its entry at `end`."""
    _log.info("An older tcchat wrote last to {name}: making sure it has stopped", name=stream.name)
    for _ in range(_QUIET_LOOKS):
        await deferLater(reactor, _LOOK_SECONDS)
        if not (latest := await older_end(stream, codec)):
            return  # another node has waited already
        if latest > end:
            raise Halt(
                "nodes of an older tcchat are still running, and the two cannot share a cluster: "
                "stop every node before you start an upgraded one. See docs/cluster.md"
            )


async def older_end(stream: Stream, codec: Codec) -> int | None:
    """Return the seq of the last entry, if an older tcchat wrote it."""
    state = await stream.state()
    if state is None:
        raise TransientError("NATS does not have the stream")
    if not 0 < state.first <= state.last:
        return None
    [payload] = await stream.fetch(state.history, [state.last])
    return state.last if codec.is_older(payload) else None
