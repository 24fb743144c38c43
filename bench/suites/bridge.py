"""One room mirrored into a second daemon's feed."""

import json
import statistics
import time
from pathlib import Path

from bench import seed, servers
from bench.client import Connection, fetch, milliseconds
from bench.report import Run, at_least, at_most, figure, row, table
from bench.traffic import SHORT, escape, get, say
from bench.wrk import throughput

_BACKLOG = 5000


def _mirrored(feed_port: int) -> int:
    return int(json.loads(fetch(feed_port, get("/corpus/snapshot.json")))["sequence"])


def _mirroring(run: Run) -> None:
    root = seed.chat(run.directory / "source", seed.messages("lobby", _BACKLOG))
    with servers.tcchat(run.directory / "feed", feed=True) as feed:
        url = f"http://127.0.0.1:{feed.feed_port}"
        with servers.tcchat(
            root, bridge_url=url, bridge_rooms="lobby", bridge_backfill=True
        ) as chat:
            started, first = time.perf_counter(), _mirrored(feed.feed_port)
            while _mirrored(feed.feed_port) < _BACKLOG:
                assert time.perf_counter() < started + 300
                time.sleep(0.05)
            rate = (_BACKLOG - first) / (time.perf_counter() - started)
            row("Mirroring one room's backlog", *at_least(rate, 500, "/s"))

            lags = []
            with Connection(chat.port) as writer, Connection(feed.feed_port) as follower:
                for number in range(200):
                    follower.send(get(f"/corpus/changes.jsonl?after={_BACKLOG + number}&wait=10"))
                    time.sleep(0.01)
                    write = get(f"/r/lobby/say/agent/{number}%20{escape(SHORT)}")
                    lags.append(milliseconds(lambda w=write: (writer.send(w), follower.reply())))
                    writer.reply()
                    assert b"finished" in follower.body
            row("Median lag, from say to the feed", *at_most(statistics.median(lags), 20, "ms"))


def _say_rate(run: Run, root: Path, **settings: object) -> float:
    with servers.tcchat(root, **settings) as chat:
        return throughput(chat.port, [say("lobby")], run.seconds).per_second


def measure(run: Run) -> None:
    table("Work", "Measured", "Target")
    _mirroring(run)
    root = seed.chat(run.directory / "alone", seed.messages("lobby", seed.FULL_RING_MESSAGES))
    down = {"bridge_url": f"http://127.0.0.1:{servers.free_port()}", "bridge_rooms": "lobby"}
    pairs = [(_say_rate(run, root), _say_rate(run, root, **down)) for _ in range(run.repeats)]
    alone, bridged = map(max, zip(*pairs, strict=True))
    row("Say rate while the feed is down, over no bridge", figure(bridged / alone), "unchanged")
