"""Whether two locks overlap, against a search of every short path."""

import random
import re
from functools import cache
from itertools import product

import pytest

from tcchat.chat.commands.locks import TakeLocks
from tcchat.chat.rules.paths import Overlaps, normalise
from tcchat.chat.store import locks
from tcchat.refusal import BadRequest
from tests.chat.support import submit

# Two patterns of three segments, each of up to two letters and stars, meet within these if at all.
SEGMENTS = ("a", "b", "aa", "ab", "ba", "bb")
PIECES = (*SEGMENTS[:4], "*", "?", "a*", "*a", "b*", "*b", "a?", "?b", "??", "?*", "**", "**", "**")
PATHS = "".join(f"/{'/'.join(each)}\n" for n in range(1, 5) for each in product(SEGMENTS, repeat=n))


@cache
def matches(pattern, paths=PATHS):
    segments = (
        "(?:/[^/\n]+)*"
        if each == "**"
        else "/" + each.replace("?", "[^/\n]").replace("*", "[^/\n]*")
        for each in pattern.split("/")
    )
    return frozenset(re.findall(f"^{''.join(segments)}$", paths, re.MULTILINE)) - {""}


def is_above(bare, other):
    return not {*bare} & {*"*?"} and other.startswith(f"{bare}/")


def by_search(one, other):
    return bool(matches(one) & matches(other)) or is_above(one, other) or is_above(other, one)


def patterns(seed, count):
    rng = random.Random(seed)
    return ["/".join(rng.choices(PIECES, k=rng.randint(1, 3))) for _ in range(count)]


def test_paths_overlap_exactly_when_a_search_finds_one_that_matches_both():
    verdicts = []
    for one, other in product(patterns(1, 150), patterns(2, 150)):
        verdicts.append(Overlaps().between(one, other))
        assert verdicts[-1] == by_search(one, other), (one, other)
    assert 0.2 < sum(verdicts) / len(verdicts) < 0.8


def test_segments_with_several_stars_overlap_exactly_when_a_search_says_so():
    names = "".join(f"/{''.join(each)}\n" for n in range(1, 10) for each in product("ab", repeat=n))
    rng = random.Random(3)
    globs = {"".join(rng.choices("aabb*?", k=rng.randint(1, 5))) for _ in range(300)} - {"**"}
    for one, other in product(sorted(globs), repeat=2):
        expected = bool(matches(one, names) & matches(other, names))
        assert Overlaps().between(one, other) == expected, (one, other)


async def test_the_index_skips_no_lock_that_overlaps(server):
    held = sorted({*patterns(4, 60)})
    await submit(server, TakeLocks, "p", "ada", "", tuple(held), "", 60)
    snapshot = server.daemon.chat.context.store.latest()
    for path in patterns(5, 300):
        found = sorted(each.path for each in locks.overlapping(snapshot, "p", [path], 0))
        assert found == [each for each in held if by_search(path, each)], path


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [
        ("src/*/test.py", "src/api/*.py", True),
        ("README.md", "docs/README.md", False),
        ("src", "src/api/x.py", True),
        ("src", "src2/x.py", False),
        ("app/[id]/page.tsx", "app/i/page.tsx", False),
        ("app/[id]/page.tsx", "app/*/page.tsx", True),
        ("**/a/**/b/**", "x/b/a/y", False),
        ("**/a/**/b/**", "x/a/*/y", True),
    ],
)
def test_examples(one, other, expected):
    assert Overlaps().between(one, other) == Overlaps().between(other, one) == expected


@pytest.mark.parametrize(
    ("sent", "stored"),
    [
        ("./a", "a"),
        ("a//b", "a/b"),
        ("a\\b", "a/b"),
        ("src/", "src/**"),
        (".", "**"),
        ("a/../b", "b"),
        ("\ufeffcafe\u0301.py\r\n", "caf\u00e9.py"),
    ],
)
def test_a_path_is_normalised(sent, stored):
    assert normalise("path", sent) == stored


@pytest.mark.parametrize(
    "sent", ["", "..", "a/../../b", "/etc/passwd", "C:\\a", "**/..", "é" * 200]
)
def test_a_path_outside_the_project_or_its_bounds_is_refused(sent):
    with pytest.raises(BadRequest, match="bad path"):
        normalise("path", sent)
