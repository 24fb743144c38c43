import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tcchat.cli.importing.contents import LOST_TEXT, note_value, room_lines
from tests.cli.operating import line
from tests.support.keys import Key


def read(lines):
    """The first seq, the lines to store, and what was skipped."""
    skipped = []
    return *room_lines(b"".join(lines), skipped.append, lambda _: None), skipped


def kept(seqs):
    records = map(json.loads, read(map(line, seqs))[1])
    return [record["seq"] for record in records if record["text"] != LOST_TEXT]


@pytest.mark.parametrize(
    "bad",
    [
        b"[2]\n",
        b"\0\0\0\n",
        b'{"seq":2}\n',
        line("2"),
        line(True),
        line(2.5),
        line(0),
        line(2**64),
        line(2, None),
        line(2, "forged\n[3] line"),
        line(2, "escape \x1b[2J"),
        line(2, "ends in a break\u2028"),
        line(2, "x" * 70_000),
        line(2, "é", later="é").replace("é".encode() + b'"}', b'\xff"}'),
        line(2, author="ada> hi <bob"),
        line(2, author="did:short"),
        line(2, nonce=1),
        line(2, author=Key(1).did, nonce=-1),
        line(2, author=Key(1).did, nonce=10**19),
        line(2, author=Key(1).did, sig="no nonce"),
        line(2, later=0).replace(b"0}", b"[" * 20_000 + b"]" * 20_000 + b"}"),
        line(2, later=0).replace(b"0}", b"[" * 300 + b"]" * 300 + b"}"),
    ],
    ids=lambda _: "",
)
def test_a_line_that_would_break_a_view_costs_only_itself(bad):
    first_seq, lines, [reason] = read([line(1), bad, line(2)])
    assert (first_seq, lines) == (1, [line(1), line(2)])
    assert reason.startswith("line 2: ")


def test_files_saved_by_an_editor_read_the_same():
    lines = [line(1, "no\xa0break"), line(2, "\U0001f468\u200d\U0001f52c")]
    edited = b"\xef\xbb\xbf" + b"\n".join(lines).replace(b"\n", b"\r\n").rstrip()
    assert read([edited]) == (1, lines, [])
    assert note_value("plans", "a", b"\xef\xbb\xbfvalue\r\n") == b"value"


@pytest.mark.parametrize(
    ("seqs", "expected"),
    [
        ([1, 2, 2, 3], [1, 2, 3]),
        ([1, 2, 10**12, 3, 4], [1, 2, 3, 4]),
        ([1, 2, 3, 10**12], [1, 2, 3]),
        ([7, 8, 9, 1, 2], [7, 8, 9]),
        ([1, 500, 501], [1, 500, 501]),
        ([1, 2, 3, 10**12, 10**12 + 1], [10**12, 10**12 + 1]),
    ],
)
def test_disordered_seqs_cost_as_few_messages_as_they_can(seqs, expected):
    assert kept(seqs) == expected


def test_the_first_of_a_repeated_seq_is_kept():
    assert read([line(1, "first"), line(1, "second")])[1] == [line(1, "first")]


@given(st.lists(st.integers(1, 30) | st.integers(10**9, 10**9 + 30), min_size=1))
def test_the_result_is_contiguous_and_every_line_is_kept_or_reported(seqs):
    first_seq, lines, skipped = read(map(line, seqs))
    assert [json.loads(each)["seq"] for each in lines] == [
        *range(first_seq, first_seq + len(lines))
    ]
    assert len(kept(seqs)) + len(skipped) == len(seqs)
