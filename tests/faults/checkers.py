"""One checker for each promise in docs/guarantees.md. Each yields the breaches in a history.

Only an e- room may lose messages, so record under the default ring size and idle limit.
No client sends the answer with which the server fails a task: the checkers of outcomes cover those.
"""

import tempfile
from bisect import bisect_left
from itertools import accumulate, islice
from pathlib import Path

from tests.faults.history import (
    Append,
    BodyRead,
    NoteRead,
    NoteWrite,
    Outcome,
    Publication,
    Read,
    Send,
    Write,
    acknowledged,
    grouped,
)
from tests.faults.inbox_checkers import is_giving_up, one_outcome, one_ticket, pending
from tests.faults.linearizability import first_impossible
from tests.faults.member_checkers import only_members
from tests.faults.plan_checkers import cancel_stops, counted, needs_first, one_end_per_opening


def durable(history):
    """An acknowledged write survives."""
    for log, appends, reads in _logs(history):
        shown = {entry.id: entry for read in reads for entry in read.entries}
        seqs = []
        for append in acknowledged(appends):
            entry = shown.get(append.id)
            if entry.text != append.text if entry else not _expires(log):
                yield f"{append} was acknowledged, but readers found {entry}"
            if entry or isinstance(append.id, int):
                seqs.append((append.end, entry.seq if entry else append.id))
        for read, seq in _behind(reads, seqs):
            yield f"{log} ends at {read.head}, after {seq} was acknowledged"
    for key, events in _notes(history):
        writes = acknowledged(event for event in events if isinstance(event, NoteWrite))
        version_before = _highest_before((write.end, write.version) for write in writes)
        for read in events:
            is_current = isinstance(read, NoteRead) and read.fresh and read.version
            if is_current and read.version < version_before(read.start):
                yield f"{key} went back to version {read.version}"


def committed(history):
    """Nothing uncommitted is shown: not what was refused, nor what later goes away."""
    sent = {}
    for write in history.of(Write):
        if write.outcome is not Outcome.REFUSED:
            place = write.log if isinstance(write, Append) else write.key
            sent[place, write.text] = min(write.start, sent.get((place, write.text), write.start))
    for log, _, reads in _logs(history):
        shown = {}
        for read in reads:
            for entry in read.entries:
                if sent.get((log, entry.text), read.end) >= read.end and not is_giving_up(entry):
                    yield f"{log} showed {entry}, which was refused or not yet sent"
                if shown.setdefault(entry.seq, entry) != entry:
                    yield f"{log} showed {shown[entry.seq]}, and then {entry}"
        seqs = [(read.end, read.entries[-1].seq) for read in reads if read.entries]
        for read, seq in _behind(reads, seqs):
            yield f"{log} ends at {read.head}, after {seq} was shown"
    for read in history.of(NoteRead):
        if read.value is not None and sent.get((read.key, read.value), read.end) >= read.end:
            yield f"{read} showed a value that was refused or not yet sent"


def contiguous(history):
    """Seqs rise by one with each write, in real-time order, and none is given twice."""
    for log, appends, reads in _logs(history):
        texts, seq_of = {}, {entry.id: entry.seq for read in reads for entry in read.entries}
        done = [(each, seq_of.get(each.id, each.id)) for each in acknowledged(appends)]
        done = [(append, seq) for append, seq in done if isinstance(seq, int)]
        seq_before = _highest_before((append.end, seq) for append, seq in done)
        attempts = grouped(appends, "text")
        for append, seq in done:
            if texts.setdefault(seq, append.text) != append.text:
                yield f"{log} gave {seq} to both {texts[seq]!r} and {append.text!r}"
            if seq <= seq_before(min(each.start for each in attempts[append.text])):
                yield f"{append} is numbered below a write that ended before it began"
        possible = len({each.text for each in appends if each.outcome is not Outcome.REFUSED})
        possible += len({each.seq for read in reads for each in read.entries if is_giving_up(each)})
        for read in reads:
            seqs = [entry.seq for entry in read.entries]
            if seqs and seqs != list(range(seqs[0], seqs[0] + len(seqs))):
                yield f"{log} has a gap in {seqs}"
            if (read.head or 0) > possible:
                yield f"{log} reached {read.head} with only {possible} writes"


def lossless(history):
    """A cursor reader sees each retained message once, in order."""
    for log, _, reads in _logs(history):
        for reader, followed in grouped(reads, "reader").items():
            if reader is None:
                continue
            passed = 0
            for read in followed:
                seqs = [entry.seq for entry in read.entries]
                if seqs != list(range(passed + read.dropped + 1, read.cursor + 1)):
                    yield f"{reader} went from {passed} to {read.cursor} in {log}, and got {seqs}"
                if read.cursor < passed:
                    yield f"{reader} was sent back from {passed} to {read.cursor} in {log}"
                if read.dropped and not _expires(log):
                    yield f"{reader} was told that {log} dropped messages, which it must retain"
                passed = read.cursor


def linearizable(history):
    """Writes to a note, their conditions and fresh reads take effect in one order."""
    for key, events in _notes(history):
        if event := first_impossible(events):
            yield f"no order of the operations on {key} explains {event}"


def once(history):
    """A signed write is accepted once, and a write resent with its retry id is stored once."""
    signed = [write for write in acknowledged(history.of(Write)) if write.signed]
    for text, accepted in grouped(signed, "text").items():
        if len(accepted) > 1:
            yield f"the signed write {text!r} was accepted {len(accepted)} times"
    for log, appends, reads in _logs(history):
        shown = [entry for read in reads for entry in read.entries if not is_giving_up(entry)]
        copies = acknowledged(appends) + shown
        for text, same in grouped(copies, "text").items():
            if len(ids := {each.id for each in same}) > 1:
                yield f"{log} stored {text!r} as each of {ids}"


def unlisted(history):
    """Unlisted names never leak."""
    for publication in history.of(Publication):
        for secret in history.secrets:
            if secret in publication.body:
                yield f"{publication.source} names {secret}"


def exact(history):
    """A body comes back byte for byte."""
    sent = {(send.log, send.text): send.sha256 for send in history.of(Send)}
    for read in history.of(BodyRead):
        if read.sha256 != (expected := sent.get((read.log, read.text))):
            yield f"{read} differs from the body that was sent, {expected}"


PROMISES = (
    *(durable, committed, contiguous, lossless, linearizable, once, unlisted),
    *(exact, pending, one_ticket, one_outcome),
    *(one_end_per_opening, needs_first, cancel_stops, counted),
    only_members,
)


def breaches(history):
    """The first few breaches of each promise that was broken, by the promise's name."""
    found = {promise.__name__: list(islice(promise(history), 3)) for promise in PROMISES}
    return {name: each for name, each in found.items() if each}


def check(history):
    """Fail on any breach or surprise, and keep the history for study. Audit the workload first."""
    if (found := breaches(history)) or history.surprises:
        path = Path(tempfile.mkdtemp(prefix="tcchat-")) / "history.jsonl"
        history.save(path)
        raise AssertionError(f"{found} {history.surprises[:3]}\nThe history is in {path}")


def _logs(history):
    appends, reads = grouped(history.of(Append), "log"), grouped(history.of(Read), "log")
    return [(log, appends.get(log, []), reads.get(log, [])) for log in appends | reads]


def _notes(history):
    return grouped(history.of(NoteWrite, NoteRead), "key").items()


def _expires(log):
    return log.startswith("e-")


def _highest_before(timed_numbers):
    """A function from a time to the highest number that was known before it."""
    pairs = [(0, 0), *sorted(timed_numbers)]
    highest = list(accumulate((number for _, number in pairs), max))
    return lambda time: highest[bisect_left(pairs, (time, 0)) - 1]


def _behind(reads, timed_seqs):
    seq_before = _highest_before(timed_seqs)
    for read in reads:
        if read.fresh and read.head is not None and read.head < (seq := seq_before(read.start)):
            yield read, seq
