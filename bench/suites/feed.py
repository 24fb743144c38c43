"""The 1--1 feed, at 100,000 messages."""

import json
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import repeat

from bench import corpus, seed, servers
from bench.client import Connection, fetch, median_ms, milliseconds, percentile
from bench.corpus import Corpus
from bench.matrix import rank
from bench.report import Run, at_least, at_most, figure, row, table
from bench.servers import Running
from bench.steady import drive
from bench.target import Target
from bench.traffic import LONG, SHORT, escape, get, post, say
from bench.ways import Ways, just, woken
from bench.wrk import UNIQUE, throughput

_COMMON_RANKS = (0, 4, 9)
_RARE_RANKS = range(20_000, 20_030)


def _fts5_ms(made: Corpus, word: str) -> tuple[float, int]:
    top = "SELECT rowid, topic, message, rank FROM messages(?) ORDER BY rank LIMIT 100"
    total = "SELECT count(*) FROM messages(?)"

    def query() -> int:
        made.sqlite.execute(top, (f'"{word}"',)).fetchall()
        return int(made.sqlite.execute(total, (f'"{word}"',)).fetchone()[0])

    return statistics.median(milliseconds(query) for _ in range(3)), query()


def _search(made: Corpus, port: int) -> None:
    for word_rank in _COMMON_RANKS:
        word = made.words[word_rank]
        request = get(f"/search?q={word}")
        theirs, total = _fts5_ms(made, word)
        assert json.loads(fetch(port, request))["total"] == total
        ours = median_ms(port, [request] * 9)
        times = f"{figure(ours, 'ms')}; FTS5 {figure(theirs, 'ms')}"
        row(f"Search, a word in {total:,} messages ({times})", *at_least(theirs / ours, 10, "x"))
    rare = median_ms(port, [get(f"/search?q={made.words[each]}") for each in _RARE_RANKS])
    row("Search, a rare word", *at_most(rare, 10, "ms"))


def _depth(made: Corpus, port: int, messages: int) -> None:
    def cost(path: str, baseline: str) -> tuple[str, str]:
        ours, base = (median_ms(port, [get(each)] * 200) for each in (path, baseline))
        return at_most(ours / base, 2, "x")

    deepest = cost(f"/messages?offset={messages - 100}", "/messages?offset=100")
    row("The deepest page, over an early one", *deepest)
    popular = cost(f"/messages/{made.popular}", f"/messages/{made.ordinary[0]}")
    row(f"A message with {corpus.REPLIES:,} replies, over an ordinary one", *popular)


def _streaming(server: Running) -> None:
    def download() -> float:
        with Connection(server.feed_port, keep_body=False) as connection:
            elapsed = milliseconds(lambda: connection.fetch(get("/corpus/messages.jsonl")))
            return connection.received / elapsed / 1000

    before = most = server.memory("RssAnon")
    times: list[float] = []
    with ThreadPoolExecutor() as pool:
        downloading = pool.submit(download)
        while not downloading.done():
            times += drive(server.port, repeat(get("/r/full")), 500, 0.5).milliseconds
            most = max(most, server.memory("RssAnon"))
    row("Streaming the whole corpus", figure(downloading.result(), "MB/s"), "")
    row("Heap growth meanwhile", figure((most - before) / 1e6, "MB"), "")
    row("p99 of chat reads meanwhile", *at_most(percentile(times, 99), 20, "ms"))


def _posting(run: Run, server: Running) -> None:
    """Each is timed with the search index caught up, and the feed's runs include indexing."""
    best = {}
    message = post("/messages", {"topic": "posted", "message": f"{UNIQUE} {SHORT}"})
    for port, request in [(server.port, say("busy")), (server.feed_port, message)] * run.repeats:
        best[port] = max(best.get(port, 0), throughput(port, [request], run.seconds).per_second)
        fetch(server.feed_port, get("/search?q=posted&limit=1"))
    rate = best[server.feed_port]
    row(f"POST ({figure(rate, '/s')}), over chat's say", *at_least(rate / best[server.port], 0.5))


def _operations(made: Corpus) -> dict[str, Ways]:
    def resource(path: str, cold: list[str] | None = None) -> Ways:
        types = {
            "JSON": "application/json",
            "Markdown": "text/markdown",
            "JSON-LD": "application/ld+json",
        }
        ways = {name: just(get(path, f"Accept: {kind}\r\n")) for name, kind in types.items()}
        return ways | ({"Cold": just(*map(get, cold))} if cold else {})

    topics = [f"topic-{number}" for number in range(corpus.TOPICS)]
    pages = {
        "100 messages, short": "/messages?topic=thread",
        "100 messages, long": "/messages?topic=long",
        "100 replies": f"/messages/{made.popular}/replies",
        "100 of a thread": f"/messages/{made.popular}/thread",
        "100 topics": "/topics",
        "Search topics": "/topics?q=topic+19",
        "Search, a middling word": f"/search?q={made.words[500]}",
        "Search, long CJK texts": f"/search?q={escape(LONG[100:104])}&limit=10",
        "100 changes": "/corpus/changes.jsonl?after=1000",
        "100 of the corpus": "/corpus/messages.jsonl?limit=100&offset=1000",
        "Snapshot": "/corpus/snapshot.json",
        "Atom": "/atom.xml",
        "RSS": "/rss.xml",
    }
    posts = {
        f"POST, {size}": {
            "JSON": just(post("/messages", {"topic": "hot", "message": UNIQUE + text})),
            "Cold": just(*(post("/messages", {"topic": each, "message": text}) for each in topics)),
        }
        for size, text in (("short", SHORT), ("long", LONG))
    }
    messages = [f"/messages/{each}" for each in made.ordinary]
    return {
        "A message, short": resource(messages[0], messages),
        "A message, long": resource(f"/messages/{made.long}"),
        "A topic": resource("/topics/thread", [f"/topics/{each}" for each in topics]),
        **{name: {"JSON": just(get(path))} for name, path in pages.items()},
        **posts,
    }


def _wakes(feed: Target) -> None:
    def wait(target: Target, _: str) -> bytes:
        sequence = target.json("/corpus/snapshot.json")["sequence"]
        return get(f"/corpus/changes.jsonl?after={sequence}&wait=9")

    table("A post to a parked reply of changes", "Median")
    for size, text in (("short", SHORT), ("long", LONG)):
        way = woken(
            wait,
            lambda topic, text: post("/messages", {"topic": topic, "message": text}),
            text,
            ["woken"],
        )
        row(size, figure(way(feed), "ms"))


def measure(run: Run, messages: int = 100_000, every_operation: bool = True) -> None:
    made = corpus.build(run.directory, messages)
    seed.chat(made.root, seed.messages("full", 100), seed.messages("busy", seed.FULL_RING_MESSAGES))
    with servers.tcchat(made.root, feed=True) as server:
        table(f"At {messages:,} messages", "Measured", "Target")
        started = time.perf_counter()
        with Connection(server.feed_port) as connection:
            # A search gives up with a 503 if the index is long in catching up.
            while connection.status != 200 and time.perf_counter() < started + 900:
                connection.send(get("/search?q=word"))
                while not connection.read_some():
                    pass
        row(
            "Building the search index from nothing", figure(time.perf_counter() - started, "s"), ""
        )
        _search(made, server.feed_port)
        _depth(made, server.feed_port, messages)
        _streaming(server)
        _posting(run, server)
        if every_operation:
            feed = Target(server.feed_port)
            rank("Requests a second", _operations(made), feed, {"New connection": feed.closing()})
            _wakes(feed)
