"""What the store and the model must agree on about inboxes and tasks, after every step."""

from collections import Counter

from hypothesis.stateful import invariant

from tcchat.chat.store import pending, ready, task_lists
from tcchat.chat.store.layout import message_key, split_message_key
from tcchat.chat.store.records import Queue
from tcchat.chat.store.task_lists import OPEN_STATUSES, STATUSES
from tests.chat import test_store_model as base
from tests.chat.test_store_model import SECOND

KEY = base.DIDS[0]
INBOXES = ("bob", "ann", "tom", "p-box")
WORKERS = ("w1", "bob")
SCOPES = [(), ("p-a",), ("a", "e-d-a"), tuple(base.ROOMS)]
TRUSTED = ("ann", "tom", "~bob", KEY)
KINDS = ready.LISTED_ROOMS, ready.UNLISTED_ROOMS


def selection(rooms, senders=()):
    return ready.Selection(rooms or (ready.LISTED_ROOMS,), senders)


class InboxInvariants(base.StoreAgainstModel):
    def queued_for_inboxes(self):
        model = self.model
        keys = {key for key, sent in model.sent.items() if sent.open_inboxes}
        keys |= {key for key in model.retained() | model.tasks.keys() if key[0].startswith("e-")}
        return [message_key(*key) for key in keys] + [
            pending.timer_subject(inbox, message_key(*key))
            for key, _, inbox, delivery in model.deliveries()
            if delivery.until
        ]

    def stored_messages(self):
        yield from super().stored_messages()
        yield from ((room, message) for (room, _), message in self.model.addressed.items())

    def records(self):
        found = self.txn.cursor(self.store.begin(self.txn).tables.pending)
        return {split_message_key(key): pending.decode_pending(stored) for key, stored in found}

    @invariant()
    def states_agree(self):
        found = {
            (key, inbox): (
                *(each.is_task, each.state.word, each.until, each.attempts, each.worker),
                *(each.ticket, each.outcome, record.confirm, record.is_quiet),
            )
            for key, record in self.records().items()
            for inbox, each in record.deliveries.items()
        }
        assert found == {
            (key, inbox): (
                *(key in self.model.tasks, each.state, each.until * SECOND, each.attempts),
                *(each.worker, getattr(each.ticket, "id", ""), each.outcome),
                *(sent.confirm, sent.is_quiet),
            )
            for key, sent, inbox, each in self.model.deliveries()
        }

    @invariant()
    def the_same_messages_outlive_their_rings(self):
        batch, model, records = self.store.begin(self.txn), self.model, self.records()
        assert {key for key, each in records.items() if each.is_retained} == model.retained()
        outlived = {
            key: each.line for key, each in model.addressed.items() if not model.in_ring(key)
        }
        assert {key: each.line for key, each in records.items() if each.line} == outlived
        for total in ("pending_bytes", "outlived_bytes", "mail_bytes"):
            assert getattr(batch.totals, total) == getattr(model, total), total
        for key in model.tasks:
            answers = [seq for need in model.needs_of(key) for seq in model.tasks[need].answers]
            assert pending.needed_answers(batch, key[0], records[key]) == answers
            model.seen["answer kept after its ring"] += any(
                (key[0], n) in outlived for n in answers
            )

    @invariant()
    def inboxes_show_the_same(self):
        batch, model = self.store.begin(self.txn), self.model
        for inbox in (*INBOXES, "w1", "anon"):
            for scope in SCOPES:
                shown = map(split_message_key, ready.keys(batch, inbox, selection(scope)))
                assert list(shown) == model.ready(inbox, scope)
        for scope in SCOPES:
            shown = ready.keys(batch, "bob", selection(scope, TRUSTED))
            trusted = model.ready("bob", scope, senders=TRUSTED)
            assert list(map(split_message_key, shown)) == trusted
            model.seen["read by sender"] += len(trusted)

    @invariant()
    def lists_and_tallies_agree(self):
        batch = self.store.begin(self.txn)
        rows = [row for row in self.model.deliveries() if row[0] in self.model.tasks]
        listed = [row for row in rows if row[2] != "p-box"]

        def listing(names, statuses):
            return [split_message_key(k) for _, k in task_lists.rows(batch, names, statuses, 0)]

        def check(names, expected, has_rows=True):
            tally = Counter()
            for name in names:
                tally.update(dict(enumerate(task_lists.tally(batch, name))))
            counts = Counter(task_lists.state_of(status).word for status in tally.elements())
            assert counts == Counter(each.state for *_, each in expected), names
            still_open = [key for key, task, inbox, _ in expected if inbox in task.open_inboxes]
            assert sum(tally[status] for status in OPEN_STATUSES) == len(still_open), names
            if has_rows:
                assert listing(names, STATUSES) == [key for key, *_ in expected], names
                assert listing(names, OPEN_STATUSES) == still_open, names

        check([task_lists.in_source(KINDS[0])], [row for row in listed if row[0][0] != "p-a"])
        for room in base.ROOMS:
            check([task_lists.in_source(room)], [row for row in listed if row[0][0] == room])
            to_bob = [row for row in rows if (row[0][0], row[2]) == (room, "bob")]
            check([task_lists.to_inbox("bob", room)], to_bob, has_rows=False)
        for name in (*INBOXES, KEY):
            received = [row for row in rows if row[2] == name]
            check([task_lists.to_inbox(name, kind) for kind in KINDS], received)
            sent = [row for row in rows if row[1].author.name == name]
            check([task_lists.from_sender(name, kind) for kind in KINDS], sent)
        for worker in WORKERS:
            held = [key for key, *_, each in rows if (each.state, each.worker) == ("held", worker)]
            assert listing([task_lists.held_by(worker)], STATUSES) == held

    @invariant()
    def no_task_is_left_waiting(self):
        """This holds in whatever order dependents are told, so it also checks the model."""
        model = self.model
        assert bool(self.store.begin(self.txn).totals.queued[Queue.FOLLOW_UPS]) == bool(model.news)
        for (room, _), task in () if model.news else model.tasks.items():
            for seq in task.unmet if task.open_inboxes else ():
                need = model.tasks[room, seq]
                assert need.open_inboxes
                assert not need.failures

    @invariant()
    def only_the_latest_ticket_is_good(self):
        batch = self.store.begin(self.txn)
        good = {each for each in self.tickets if pending.ticket(batch, each.id)}
        assert good == {each.ticket for *_, each in self.model.deliveries()} - {None}
        assert len({(each.inbox, each.room, each.seq) for each in good}) == len(good)
