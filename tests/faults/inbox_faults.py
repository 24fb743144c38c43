"""Faults to plant in a real history, each with the promise that it breaks.

Events are copies, but their lists are shared with the original: replace them, never change them.
"""

from msgspec.structs import replace

from tests.faults.history import (
    PLANS,
    BodyRead,
    Clear,
    Fail,
    Finish,
    InboxRead,
    Outcome,
    Read,
    Renew,
    Take,
    acknowledged,
)
from tests.faults.inbox_checkers import is_giving_up
from tests.faults.task_workload import ASKER, READER


def last_read(history, inbox):
    return [read for read in history.of(InboxRead) if read.inbox == inbox][-1]


def add_late(history, event, **changes):
    start = history.events[-1].end + 1
    history.events.append(replace(event, start=start, end=start + 1, **changes))


def change_a_body(history, _):
    history.of(BodyRead)[-1].sha256 = "0" * 64


def lose_a_message(history, _):
    read = last_read(history, READER)
    read.deliveries = read.deliveries[:-1]


def lose_an_answer(history, _):
    read = last_read(history, ASKER)
    read.deliveries = read.deliveries[:-1]


def bring_back_a_cleared_message(history, _):
    cleared = acknowledged(history.of(Clear))[0].deliveries[0]
    last_read(history, cleared.inbox).deliveries = [
        *last_read(history, cleared.inbox).deliveries,
        cleared,
    ]


def bring_back_a_finished_task(history, _):
    task = acknowledged(history.of(Finish))[0].grant.delivery
    last_read(history, task.inbox).deliveries = [task]


def deliver_to_another_inbox(history, _):
    read = last_read(history, READER)
    stray = replace(last_read(history, ASKER).deliveries[0], inbox=READER)
    read.deliveries = [*read.deliveries, stray]


def give_two_workers_one_try(history, _):
    take = next(each for each in history.of(Take) if each.grants)
    twin = replace(take.grants[0], ticket="another")
    history.events.append(replace(take, retry_id="another", grants=[twin]))


def replaced_grant(history):
    """One whose lease ran out, and the take that then got its message."""
    failed = {fail.grant for fail in history.of(Fail) if not fail.stale}
    grants = {}
    for take in history.of(Take):
        for grant in take.grants:
            old = grants.get(grant.delivery)
            if old and old.attempt < grant.attempt and old not in failed:
                return old, take
            grants[grant.delivery] = grant
    raise AssertionError("no lease ran out")


def accept_a_replaced_ticket(history, _):
    add_late(history, acknowledged(history.of(Renew))[0], grant=replaced_grant(history)[0])


def cut_a_lease_short(history, _):
    replaced_grant(history)[1].answered_at = history.of(Take)[0].sent_at


def accept_a_ticket_that_was_given_back(history, _):
    grant = acknowledged(history.of(Fail))[0].grant
    add_late(history, acknowledged(history.of(Renew))[0], grant=grant)


def forget_a_ticket(history, _):
    """Every first use, since one on a last try could have met the server's answer."""
    firsts = {use.grant: use for use in reversed(history.of(Finish, Renew, Fail))}
    for use in firsts.values():
        use.outcome, use.stale = Outcome.REFUSED, True


def answers(history, by_server):
    for read in history.of(Read):
        for entry in read.entries:
            if entry.re and is_giving_up(entry) == by_server and read.log != PLANS:
                yield read, entry


def give_up_on_a_finished_task(history, _):
    read, entry = next(answers(history, by_server=False))
    read.entries.append(replace(entry, seq=10**6, author="server", outcome="failed"))


def record_an_answer_as_a_failure(history, _):
    for read, entry in list(answers(history, by_server=False)):
        read.entries[read.entries.index(entry)] = replace(entry, outcome="failed")


def give_up_twice(history, _):
    read, entry = next(answers(history, by_server=True))
    read.entries.append(replace(entry, seq=10**6))


def give_up_in_silence(history, _):
    for read, entry in list(answers(history, by_server=True)):
        read.entries.remove(entry)


def give_up_early(history, _):
    for take in history.of(Take):
        take.grants = [replace(grant, attempt=grant.attempt - 1) for grant in take.grants]


def try_too_often(history, _):
    take = next(each for each in history.of(Take) if each.grants)
    add_late(history, take, retry_id="another", grants=[replace(take.grants[0], attempt=6)])


PLANTED = {
    change_a_body: "exact",
    lose_a_message: "pending",
    lose_an_answer: "pending",
    bring_back_a_cleared_message: "pending",
    bring_back_a_finished_task: "pending",
    deliver_to_another_inbox: "pending",
    give_two_workers_one_try: "one_ticket",
    accept_a_replaced_ticket: "one_ticket",
    cut_a_lease_short: "one_ticket",
    accept_a_ticket_that_was_given_back: "one_ticket",
    forget_a_ticket: "one_ticket",
    give_up_on_a_finished_task: "one_outcome",
    record_an_answer_as_a_failure: "one_outcome",
    give_up_twice: "one_outcome",
    give_up_in_silence: "one_outcome",
    give_up_early: "one_outcome",
    try_too_often: "one_outcome",
}
