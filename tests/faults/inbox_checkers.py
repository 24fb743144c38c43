"""The checkers for what inboxes promise.

Record with nothing that expires or is removed, and with no inbox that is both taken from and
cleared by hand. Only tickets may answer.
"""

from collections import Counter, defaultdict
from itertools import combinations
from math import inf

from tests.faults.history import (
    PLANS,
    BodyRead,
    Clear,
    Delivery,
    Fail,
    Finish,
    InboxRead,
    Outcome,
    Read,
    Renew,
    Send,
    Take,
    acknowledged,
    grouped,
)
from tests.faults.plan_checkers import plan_work_done

_CLOCK_SLACK = 0.1
"""Seconds by which two nodes, or one before and after a restart, may disagree."""


def is_giving_up(entry):
    return entry.author == "server" and entry.re is not None


def pending(history):
    """An addressed message is in its inbox until it is cleared, and never afterwards."""
    facts = _Facts(history)
    reads = grouped(history.of(InboxRead), "inbox")
    for delivery, since in facts.delivered.items():
        for read in reads.get(delivery.inbox, ()):
            is_missing = since < read.start and read.whole and delivery not in read.deliveries
            if is_missing and not facts.may_hide(delivery, read):
                yield f"{delivery} was missing at {read.start}, though nothing had cleared it"
    shown = [(each, read.start) for read in history.of(InboxRead) for each in read.deliveries]
    shown += [(grant.delivery, start) for grant, (start, _) in facts.granted.items()]
    for delivery, start in shown:
        if delivery not in facts.delivered:
            yield f"{delivery} was shown, but was never sent to that inbox"
        if facts.cleared.get(delivery, inf) < start:
            yield f"{delivery} was shown at {start}, after it was cleared"


def one_ticket(history):
    """At most one ticket for a message is good at a time, and only a cause ends it."""
    facts = _Facts(history)
    for ticket, grants in grouped(facts.granted, "ticket").items():
        if len(grants) > 1:
            yield f"the ticket {ticket} was given as each of {grants}"
    for retry_id, takes in grouped(history.of(Take), "retry_id").items():
        if len({tuple(take.grants) for take in takes if take.grants}) > 1:
            yield f"the take {retry_id} got other tickets when it was repeated"
    for grants in facts.grants.values():
        for old, new in combinations(grants, 2):
            yield from _succession(facts, old, new)
    for grant, uses in facts.uses.items():
        endings = [use for use in acknowledged(uses) if not isinstance(use, Renew)]
        if len({(type(use), getattr(use, "text", None)) for use in endings}) > 1:
            yield f"{grant} was ended in more than one way: {endings}"
        for use in uses:
            is_renewal = isinstance(use, Renew) and use.outcome is Outcome.DONE
            if is_renewal and any(ending.end < use.start for ending in endings):
                yield f"{use} was accepted after its ticket was ended"
            if use.stale and not facts.may_be_stale(use):
                yield f"{use} was refused, though nothing had ended its ticket"


def _succession(facts, old, new):
    (_, new_end), uses = facts.granted[new], facts.uses.get(old, [])
    if old.attempt == new.attempt or new_end < facts.granted[old][0]:
        yield f"{new} does not follow {old}"
    for use in acknowledged(uses):
        # A repeat of a failure gets the reply that the first did.
        start = use.start
        if isinstance(use, Fail):
            start = min(each.start for each in uses if isinstance(each, Fail))
        if isinstance(use, Finish) or new_end < start:
            yield f"{use} was accepted, though {new} was given"
    failed = any(isinstance(use, Fail) and use.start < new_end for use in _possible(uses))
    first = facts.takes[old][0]
    left = first.sent_at + first.lease - facts.reply_with(new).answered_at
    if left > _CLOCK_SLACK and not failed:
        yield f"{new} was given while {old} had {left:.2f}s left"


def one_outcome(history):
    """A task has one answer for each inbox: its worker's, or the server's after its last try."""
    facts = _Facts(history)
    for delivery, answers in facts.outcomes.items():
        if len(answers) > 1:
            yield f"{delivery} has the outcomes {answers}"
        if delivery not in facts.delivered:
            yield f"{delivery} has an outcome, but was never sent to that inbox"
        elif any(map(is_giving_up, answers)) and not facts.may_have_had_all_tries(delivery):
            yield f"{delivery} was given up before its last try"
    for finish in acknowledged(history.of(Finish)):
        answers = facts.outcomes.get(finish.grant.delivery, ())
        if (finish.id, "done") not in [(each.seq, each.outcome) for each in answers]:
            yield f"{finish} was accepted, but is not its task's outcome"
    for grant in facts.granted:
        if grant.attempt > facts.tries.get(grant.delivery, inf):
            yield f"{grant} is past its last try"
    for fail in acknowledged(history.of(Fail)):
        if fail.gave_up != (fail.grant.attempt == facts.tries.get(fail.grant.delivery)):
            yield f"{fail} is wrong about whether that was the last try"
    for read in history.of(InboxRead):
        for delivery, since in facts.delivered.items() if read.drained else ():
            is_due = delivery.inbox == read.inbox and since < read.start
            if is_due and delivery not in facts.outcomes:
                yield f"{delivery} has no outcome, and its inbox is empty"


def work_done(history):
    """How often each thing happened that the checkers need, if they are to prove anything."""
    facts = _Facts(history)
    failed = {fail.grant for fail in _possible(history.of(Fail))}
    retried = [grant for grants in facts.grants.values() for grant in grants[:-1]]
    answers = Counter(is_giving_up(each) for answers in facts.outcomes.values() for each in answers)
    return {
        "taken": len(facts.granted),
        "retried after a failure": sum(grant in failed for grant in retried),
        "retried after a lease": sum(grant not in failed for grant in retried),
        "renewed": len(acknowledged(history.of(Renew))),
        "refused as stale": sum(use.stale for use in history.of(Finish, Renew, Fail)),
        "finished": answers[False],
        "given up": answers[True],
        "cleared": len(acknowledged(history.of(Clear))),
        "bodies read": len(history.of(BodyRead)),
    } | plan_work_done(history)


def work_missing(history):
    return [name for name, count in work_done(history).items() if not count]


def check_tasks_were_worked(history):
    print(work_done(history))
    assert not (missing := work_missing(history)), f"no task was {missing}"
    assert any(read.drained for read in history.of(InboxRead)), "no inbox was drained"


def _possible(events):
    return [event for event in events if event.outcome is not Outcome.REFUSED]


def _lower(times, key, time):
    times[key] = min(time, times.get(key, inf))


class _Facts:
    """A history, arranged by message and by ticket."""

    def __init__(self, history):
        self.delivered, self.cleared = {}, {}
        """For each delivery, the time by which that had surely happened."""
        self.tries, self.outcomes = {}, defaultdict(list)
        self._clearing = {}
        """The time from which a delivery may have been cleared by hand."""
        self._note_takes(history)
        self._note_messages(history)
        for clear in _possible(history.of(Clear)):
            for delivery in clear.deliveries:
                _lower(self._clearing, delivery, clear.start)
                if clear.outcome is Outcome.DONE:
                    _lower(self.cleared, delivery, clear.end)
        for use in acknowledged(history.of(Finish, Fail)):
            if isinstance(use, Finish) or use.gave_up:
                _lower(self.cleared, use.grant.delivery, use.end)
        for read in history.of(InboxRead):
            for delivery in self.delivered.keys() & read.deliveries:
                _lower(self.delivered, delivery, read.end)

    def _note_takes(self, history):
        self.takes = {}
        """For each grant, the requests that may have made it."""
        self._unseen = {}
        """For each inbox, the time from which a take may have got tickets that nobody saw."""
        for takes in grouped(_possible(history.of(Take)), "retry_id").values():
            # One that found nothing left no receipt, so its repeat is a new take.
            takes = [take for take in takes if take.grants or take.outcome is Outcome.UNKNOWN]
            self.takes |= {grant: takes for take in takes for grant in take.grants}
            if takes and not any(take.grants for take in takes):
                _lower(self._unseen, takes[0].inbox, takes[0].start)
        self.granted = {
            grant: (takes[0].start, self.reply_with(grant).end)
            for grant, takes in self.takes.items()
        }
        """The times between which each grant was made."""
        self.grants = grouped(sorted(self.takes, key=lambda each: each.attempt), "delivery")
        self.uses = grouped(history.of(Finish, Renew, Fail), "grant")

    def _note_messages(self, history):
        entries, seen = {}, {}
        for read in history.of(Read):
            for entry in read.entries:
                if (entry.to or entry.re) and read.log != PLANS:
                    entries[read.log, entry.seq] = entry
                    _lower(seen, (read.log, entry.seq), read.end)
        sends = {send.text: send for send in history.of(Send)}
        stored = [(send, send.id, send.end) for send in acknowledged(history.of(Send))]
        for finish in acknowledged(history.of(Finish)):
            _lower(seen, (finish.log, finish.id), finish.end)
        for (log, seq), entry in entries.items():
            if entry.re is None:
                stored += [(sends[entry.text], seq, seen[log, seq])] if entry.text in sends else []
                continue
            for inbox in entry.ended:
                self.outcomes[task := Delivery(inbox, log, entry.re)].append(entry)
                _lower(self.cleared, task, seen[log, seq])
            if question := entries.get((log, entry.re)):
                _lower(self.delivered, Delivery(question.author, log, seq), seen[log, seq])
        for send, seq, time in stored:
            for inbox in send.to:
                _lower(self.delivered, delivery := Delivery(inbox, send.log, seq), time)
                self.tries[delivery] = send.tries

    def reply_with(self, grant):
        return next(take for take in self.takes[grant] if grant in take.grants)

    def _may_be_taken_unseen(self, delivery, by=inf):
        return self._unseen.get(delivery.inbox, inf) < by

    def may_hide(self, delivery, read):
        """Whether it may have been cleared, held or answered at some moment of the read."""
        if self._clearing.get(delivery, inf) < read.end:
            return True
        if read.drained:
            return delivery in self.outcomes
        return self._may_be_taken_unseen(delivery, read.end) or any(
            self.granted[grant][0] < read.end and read.start < self._given_back(grant)
            for grant in self.grants.get(delivery, ())
        )

    def _given_back(self, grant):
        fails = [use for use in acknowledged(self.uses.get(grant, ())) if isinstance(use, Fail)]
        # Of two that differ, only the first counts, and the history may not say which that was.
        if any(isinstance(use, Fail) and use.delay for use in self.uses.get(grant, ())):
            return inf
        return min((fail.end for fail in fails if not fail.gave_up), default=inf)

    def may_be_stale(self, use):
        grant, delivery = use.grant, use.grant.delivery
        others = [each for each in _possible(self.uses[grant]) if not isinstance(each, Renew)]
        later = [each for each in self.grants.get(delivery, ()) if each.attempt > grant.attempt]
        return (
            grant.attempt == self.tries.get(delivery)
            or self._may_be_taken_unseen(delivery, use.end)
            or any(each.start < use.end for each in others)
            or any(self.granted[each][0] < use.end for each in later)
        )

    def may_have_had_all_tries(self, delivery):
        attempts = [grant.attempt for grant in self.grants.get(delivery, ())]
        return self.tries.get(delivery) in attempts or self._may_be_taken_unseen(delivery)
