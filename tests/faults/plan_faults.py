"""Faults to plant in a real history of plans. As in inbox_faults.py, replace lists and dicts."""

from msgspec.structs import replace

from tests.faults.history import PLANS, Listing, Outcome, Read, StepFinish, StepTake
from tests.faults.inbox_faults import add_late
from tests.faults.plan_checkers import is_lost


def reads(history):
    return [read for read in history.of(Read) if read.log == PLANS]


def entries(history):
    return [entry for read in reads(history) for entry in read.entries]


def store_late(history, entry, **changes):
    reads(history)[-1].entries.append(replace(entry, seq=10**6, **changes))


def unstore(history, is_gone):
    for read in reads(history):
        read.entries = [entry for entry in read.entries if not is_gone(entry)]


def first_done(history):
    return next(entry for entry in entries(history) if entry.outcome == "done")


def last_listing(history):
    return [each for each in history.of(Listing) if each.drained][-1]


def take_with_needs(history):
    return next(take for take in history.of(StepTake) if take.needed_answers)


def end_a_step_twice(history, _):
    """The listing follows suit, so that it does not give the fault away."""
    store_late(history, done := first_done(history))
    listing = last_listing(history)
    listing.rows = [replace(r, answer=10**6) if r.answer == done.seq else r for r in listing.rows]


def reopen_without_a_retry(history, _):
    unstore(history, lambda entry: entry.act == "retry")


def lose_a_step_in_silence(history, _):
    unstore(history, is_lost)


def accept_a_retry_and_do_nothing(history, _):
    failed = next(row for row in last_listing(history).rows if row.state != "done")
    retry = next(entry for entry in entries(history) if entry.act == "retry")
    store_late(history, retry, re=failed.delivery.seq)


def list_another_outcome(history, _):
    listing = last_listing(history)
    listing.rows = [replace(listing.rows[0], answer=10**6), *listing.rows[1:]]


def forget_a_step(history, _):
    last_listing(history).rows = last_listing(history).rows[1:]


def give_out_a_step_early(history, _):
    take = take_with_needs(history)
    take.start, take.end = 0, 1


def withhold_a_needed_answer(history, _):
    take = take_with_needs(history)
    take.needed_answers = take.needed_answers[1:]


def finish_a_step_early(history, _):
    """Nobody is seen to take it, and its need's answer comes after its own."""
    steps = {entry.seq: entry for entry in entries(history)}
    done = next(e for e in steps.values() if e.outcome == "done" and steps[e.re].needs)
    need = steps[steps[done.re].needs[0]]
    store_late(history, done, re=need.seq, ended=need.to)
    history.events = [event for event in history.events if not isinstance(event, StepTake)]


def accept_cancelled_tickets(history, _):
    for finish in history.of(StepFinish):
        if finish.stale:
            finish.outcome, finish.id = Outcome.DONE, 10**6


def give_out_cancelled_steps(history, _):
    unstore(history, lambda entry: entry.act == "retry")
    for take in history.of(StepTake):
        add_late(history, take)


def miscount_open_steps(history, _):
    listing = next(each for each in history.of(Listing) if each.only_open and each.rows)
    listing.rows = listing.rows[1:]


def miscount_ended_steps(history, _):
    listing = last_listing(history)
    listing.counts = listing.counts | {"done": listing.counts["done"] + 1}


PLANTED = {
    end_a_step_twice: "one_end_per_opening",
    reopen_without_a_retry: "one_end_per_opening",
    lose_a_step_in_silence: "one_end_per_opening",
    accept_a_retry_and_do_nothing: "one_end_per_opening",
    list_another_outcome: "one_end_per_opening",
    forget_a_step: "one_end_per_opening",
    give_out_a_step_early: "needs_first",
    withhold_a_needed_answer: "needs_first",
    finish_a_step_early: "needs_first",
    accept_cancelled_tickets: "cancel_stops",
    give_out_cancelled_steps: "cancel_stops",
    miscount_open_steps: "counted",
    miscount_ended_steps: "counted",
}
