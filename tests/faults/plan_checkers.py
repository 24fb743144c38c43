"""The checkers for what task states promise.

A room puts its tasks, outcomes and retries in one order, and each checker holds what clients saw
against that. Record with a sender for each step, so that no two steps share an outcome.
"""

from collections import Counter, defaultdict
from math import inf

from tests.faults.history import (
    PLANS,
    Delivery,
    Listing,
    Read,
    Step,
    StepFinish,
    StepTake,
    acknowledged,
)

_OPEN = ("waiting", "ready", "held")


def one_end_per_opening(history):
    """A task has exactly one outcome each time that it is opened, and is listed with its last."""
    plans = _Plans(history)
    for delivery, entry in plans.surplus:
        yield f"{entry} is an outcome for {delivery}, which was not open"
    for listing in (each for each in history.of(Listing) if each.drained):
        rows = {row.delivery: row for row in listing.rows}
        if len(listing.rows) != len(plans.last) or rows.keys() != plans.last.keys():
            yield f"{listing.query} does not list each step once: {rows.keys() ^ plans.last.keys()}"
        for delivery, entry in plans.last.items():
            row = rows.get(delivery)
            if entry is None:
                yield f"{delivery} was opened, and has had no outcome since"
            elif row and (row.state, row.answer) != (entry.outcome, entry.seq):
                yield f"{row} is listed, but its last outcome is {entry}"


def needs_first(history):
    """Nothing is taken or done before what it needs, and its worker is told those answers."""
    plans = _Plans(history)
    for take in history.of(StepTake):
        answers = plans.needed_answers(take.grant.delivery.seq)
        if not all(each and plans.began.get(each.text, inf) < take.end for each in answers):
            yield f"{take} came before its needs were done"
        elif sorted(take.needed_answers) != sorted(each.seq for each in answers):
            yield f"{take} should have been told of {answers}"
    for entry in plans.done.values():
        if not all(each and each.seq < entry.seq for each in plans.needed_answers(entry.re)):
            yield f"{entry} was stored before its task's needs were done"


def cancel_stops(history):
    """A cancel ends every ticket for good, and no other is given out until the task is retried."""
    plans = _Plans(history)
    for cancel, take in plans.cancels_and_takes():
        if take.end < plans.began.get(cancel.text, 0):
            for finish in acknowledged(plans.finishes[take.grant]):
                if finish.id > cancel.seq:
                    yield f"{finish} was accepted after {cancel}"
        elif plans.acknowledged.get(cancel.text, inf) < take.start:
            retries = [each for each in plans.retries[cancel.re] if each.seq > cancel.seq]
            if not any(plans.began.get(each.text, inf) < take.end for each in retries):
                yield f"{take} came after {cancel}, with no retry in between"


def counted(history):
    """A listing's counts are those of its rows."""
    for listing in history.of(Listing):
        counts = {s: n for s, n in listing.counts.items() if s in _OPEN or not listing.only_open}
        if counts != (rows := dict(Counter(row.state for row in listing.rows))):
            yield f"{listing.query} counted {counts} at {listing.start}, and listed {rows}"


def plan_work_done(history):
    """Count how often each thing happened that these checkers need."""
    plans = _Plans(history)
    return plans.seen | {
        "taken after its needs": sum(bool(each.needed_answers) for each in history.of(StepTake)),
        "refused after a cancel": sum(
            finish.stale and take.end < plans.began.get(cancel.text, 0) < finish.start
            for cancel, take in plans.cancels_and_takes()
            for finish in plans.finishes[take.grant]
        ),
        "listed while open": sum(bool(e.only_open and e.rows) for e in history.of(Listing)),
    }


def is_lost(entry):
    return entry.author == "server" and "did not get done" in entry.text


class _Plans:
    """The room's messages, played through in order."""

    def __init__(self, history):
        self.steps, self.done, self.cancels, self.surplus = {}, {}, [], []
        self.retries, self.takes, self.finishes = (defaultdict(list) for _ in range(3))
        self.last = {}
        """Each delivery has its outcome here, or None if it has been opened since."""
        self._may_reopen = set()
        """These failed for a need that has since been retried, which posts nothing for them."""
        self.seen = dict.fromkeys(("lost to a need", "retried by hand", "reopened with a need"), 0)
        self.began, self.acknowledged = {}, {}
        """These say when each text was first sent, and first known to be stored."""
        for write in history.of(Step, StepFinish):
            self.began[write.text] = min(write.start, self.began.get(write.text, inf))
            if write.id:
                self.acknowledged.setdefault(write.text, write.end)
        for take in history.of(StepTake):
            self.takes[take.grant.delivery].append(take)
        for finish in history.of(StepFinish):
            self.finishes[finish.grant].append(finish)
        reads = (read for read in history.of(Read) if read.log == PLANS)
        for _, entry in sorted({e.seq: e for read in reads for e in read.entries}.items()):
            self._play(entry)

    def _play(self, entry):
        if entry.re is None:
            self.steps[entry.seq] = entry
            self.last |= dict.fromkeys(self._deliveries(entry.seq))
        elif entry.act == "retry":
            self._retry(entry)
        if entry.outcome == "cancelled":
            self.cancels.append(entry)
        for delivery in (Delivery(inbox, PLANS, entry.re) for inbox in entry.ended):
            if delivery in self._may_reopen:
                self._may_reopen.remove(delivery)
                self.seen["reopened with a need"] += 1
            elif self.last.get(delivery, "never sent"):
                self.surplus.append((delivery, entry))
            self.last[delivery] = entry
            self.seen["lost to a need"] += is_lost(entry)
            if entry.outcome == "done":
                self.done[delivery] = entry

    def _retry(self, entry):
        self.retries[entry.re].append(entry)
        self.seen["retried by hand"] += 1
        for delivery in set(self._deliveries(entry.re)) - self.done.keys():
            self.last[delivery] = None
            self._may_reopen.discard(delivery)
        for delivery, outcome in self.last.items():
            if outcome and is_lost(outcome) and self._depends(delivery.seq, entry.re):
                self._may_reopen.add(delivery)

    def _deliveries(self, seq):
        return [Delivery(to, PLANS, seq) for to in self.steps[seq].to] if seq in self.steps else []

    def _needs(self, seq):
        return self.steps[seq].needs if seq in self.steps else ()

    def _depends(self, seq, on):
        return any(need == on or self._depends(need, on) for need in self._needs(seq))

    def needed_answers(self, seq):
        """None stands for one that never came."""
        return [self.done.get(each) for need in self._needs(seq) for each in self._deliveries(need)]

    def cancels_and_takes(self):
        for cancel in self.cancels:
            for inbox in cancel.ended:
                yield from (
                    (cancel, take) for take in self.takes[Delivery(inbox, PLANS, cancel.re)]
                )
