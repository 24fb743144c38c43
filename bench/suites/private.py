"""What a token costs: the same requests to an open server, and to a private one in each way."""

from functools import partial

from bench import seed, servers
from bench.matrix import AS_IF_OPEN
from bench.report import Run, at_most, figure, row, table
from bench.target import Target
from bench.traffic import bearing, get, say, tool
from bench.wrk import UNIQUE, throughput
from tcchat.tokens import URL_PREFIX, new_secret

_TOKENS = 10_000
_SCOPES = ("ops-*", "team-*")
_TARGET = 1.1

_REQUESTS = {
    "Read 50 messages": get("/r/team-log"),
    "Poll with no news": get("/r/team-log?after=50&reply=short"),
    "Read a note": get("/kv/team-notes/plan"),
    "Read an inbox of 10": get("/inbox/jobs"),
    "Say": say("team-busy", query="?reply=short"),
    "Set a note": get(f"/kv/team-notes/hot/set/{UNIQUE}"),
    "MCP `read_room`": tool("read_room", room="team-log"),
}


def _in_url(secret: str, request: bytes) -> bytes:
    return request.replace(b" /", f" {URL_PREFIX}{secret}/".encode(), 1)


def _contents() -> list[object]:
    return [
        *seed.messages("team-log", 50),
        seed.note("team-notes", "plan"),
        *seed.mail("team-jobs", "jobs", 10),
    ]


def measure(run: Run) -> None:
    plain, scoped = new_secret(), new_secret()
    tokens = [seed.token(seed.name("m", number), new_secret()) for number in range(_TOKENS - 2)]
    tokens += seed.token("plain", plain), seed.token("scoped", scoped, _SCOPES)
    ways = {
        "Bearer": partial(bearing, plain),
        "URL": partial(_in_url, plain),
        "Scoped": partial(bearing, scoped),
    }
    with (
        servers.tcchat(seed.chat(run.directory / "open", _contents())) as public,
        servers.tcchat(
            seed.chat(run.directory / "private", _contents(), tokens), **AS_IF_OPEN
        ) as private,
    ):
        costs = [f"{way}: cost" for way in ways]
        table(f"With {_TOKENS:,} tokens issued", "No token", *costs, "Worst", "Target")
        for name, request in _REQUESTS.items():
            asked = [
                (public.port, request),
                *((private.port, way(request)) for way in ways.values()),
            ]
            for port, each in asked:
                Target(port).fetch(each)
            # In rotation, so that a slow spell on the host does not fall on one way alone.
            rounds = [
                [throughput(port, [each], run.seconds).per_second for port, each in asked]
                for _ in range(run.repeats)
            ]
            without, *rates = map(max, zip(*rounds, strict=True))
            cells = [figure(without / rate, "x") for rate in rates]
            row(name, figure(without, "/s"), *cells, *at_most(without / min(rates), _TARGET, "x"))
