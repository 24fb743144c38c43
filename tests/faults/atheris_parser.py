"""Coverage-guided fuzzing of the parser against h11. Needs `pip install atheris`.

python -m tests.faults.atheris_parser -max_total_time=120
"""

import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["tcchat.web", "h11"]):
    from tcchat.refusal import Refusal
    from tcchat.web.reply import headers
    from tcchat.web.router import Router
    from tests.faults import test_parser_fuzz as fuzzers
    from tests.web.toy import Toy
    from tests.web.wire import CHUNKED, head, post

ROUTER = Router([Toy(None).app])
SEEDS = [
    *(head("/echo/a/?b=%41", line.decode()) for line in fuzzers.AWKWARD_HEADERS),
    *(post(b"abc", line.decode()) for line in fuzzers.HARMLESS_HEADERS),
    CHUNKED + b"3;a=b\r\nabc\r\n0\r\nA: b\r\n\r\n",
    head("http://h/echo/a/say/b", version="1.0"),
]


def check(data):
    fuzzers.check_framing(data, range(0, len(data), len(data) % 7 + 1))
    for _, target, _ in fuzzers.accepted(fuzzers.ours(data)):
        try:
            fuzzers.match(ROUTER, target)
        except Refusal as refusal:
            headers(refusal.headers)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate(SEEDS):
            Path(corpus, str(number)).write_bytes(seed + head("/"))
        atheris.Setup([*sys.argv, "-max_len=300", corpus], check)
        atheris.Fuzz()
