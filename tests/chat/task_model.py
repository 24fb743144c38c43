"""The model, with what becomes of a task once it is sent: its needs, its workers and its time."""

import math
from typing import NamedTuple

from tests.chat.inbox_model import UNENDED, Author, InboxModel, Ticket, is_key
from tests.chat.model import DAY, IDLE, OWNERS, Refused


class News(NamedTuple):
    """A task has ended or been retried, and those after `after` that need it have yet to hear."""

    at: int
    key: tuple
    after: int = 0
    proofs: tuple | None = None

    @property
    def turn(self):
        """Any order would keep the protocol. The store's decides which task an outcome answers."""
        proofs = [(len(each), each) for each in self.proofs or ()]
        rest = self.after, self.proofs is None, len(proofs), proofs
        return self.at, len(self.key[0]), self.key, *rest


def may_retry(task, proofs):
    return not task.author.is_proven or task.author.name in proofs


class TaskModel(InboxModel):
    pace = math.inf
    """A caller's command tells this many dependents, and leaves the rest to the reaper."""

    def __init__(self):
        super().__init__()
        self.news = set()

    def move(self, task, inbox, state, until=0):
        task.deliveries[inbox].state, task.deliveries[inbox].until = state, until
        task.active = self.uptime

    def release(self, task, inbox):
        """End a task's wait, unless its needs or its delay forbid."""
        delivery = task.deliveries[inbox]
        if task.unmet:
            return
        if task.not_before > self.now:
            self.move(task, inbox, "waiting", task.not_before)
            return
        self.move(task, inbox, "read" if is_key(inbox) else "ready")
        if not delivery.attempts:
            delivery.order = self.next_order()

    def release_all(self, task):
        for inbox in task.inboxes("waiting"):
            if not task.deliveries[inbox].until:
                self.release(task, inbox)

    def end(self, key, inboxes, state, outcome):
        task = self.tasks[key]
        for inbox in inboxes:
            assert task.deliveries[inbox].state in UNENDED, "it would have two outcomes"
            self.move(task, inbox, state)
            task.deliveries[inbox].ticket, task.deliveries[inbox].outcome = None, outcome
        if state != "done" or task.is_done:
            self.announce(key)

    def depth_of(self, key):
        """A message that has gone is only known through its answers."""
        if message := self.find(key):
            return message.depth
        answers = (m for (room, _), m in self.addressed.items() if room == key[0])
        return next((each.depth - 1 for each in answers if each.record.get("re") == key[1]), 0)

    def end_by_server(self, key, inboxes, state, text, revives_room=False):
        (name, seq), task = key, self.tasks[key]
        if not (self.rooms[name].live or revives_room):
            self.seen["ended after its room"] += 1
            self.end(key, inboxes, state, 0)
            self.tidy()
            return 0
        record = {"from": "server", "text": text, "re": seq, "outcome": state, "for": inboxes}
        message = self._next_message(name, record)
        message.depth, outcome = self.depth_of(key) + 1, message.record["seq"]
        self.addressed[name, outcome] = message
        told = [] if is_key(task.author.name) else [task.author.name]
        self.send_mail((name, outcome), Author("server"), told, task.priority)
        self.end(key, inboxes, state, outcome)
        self._post(name, message)
        return outcome

    def reopen(self, key, inboxes, proofs):
        task = self.tasks[key]
        for inbox in inboxes:
            self.move(task, inbox, "waiting")
            delivery = task.deliveries[inbox]
            delivery.attempts = delivery.outcome = 0
            delivery.worker, delivery.reason, delivery.cause = "", "the lease ended", None
        task.unmet = [seq for seq in task.unmet if not self.tasks[key[0], seq].is_done]
        self.release_all(task)
        self.announce(key, proofs)

    def can_reopen(self, key):
        needs = [self.tasks.get((key[0], seq)) for seq in self.tasks[key].unmet]
        is_redacted = self.tasks[key].message.record.get("redacted")
        return not is_redacted and all(need and not need.failures for need in needs)

    # Needs

    def dependents(self, key):
        return [k for k, task in self.tasks.items() if k[0] == key[0] and key[1] in task.unmet]

    def announce(self, key, proofs=None):
        if self.dependents(key):
            self.news.add(News(self.now, key, 0, proofs))

    def follow_up_promptly(self):
        self.follow_up(self.now, self.pace)
        self.seen["follow-up left for later"] += bool(self.news)

    def follow_up(self, since=0, steps=math.inf):
        while steps and (due := [each for each in self.news if each.at >= since]):
            self.news.remove(news := min(due, key=lambda each: each.turn))
            if key := next((k for k in self.dependents(news.key) if k[1] > news.after), None):
                self.news.add(news._replace(after=key[1]))
                self.seen["follow-up resumed"] += bool(news.after and news.at < self.now)
                self._hear(key, news)
                self.tidy()
            steps -= 1

    def _hear(self, key, news):
        task, need = self.tasks[key], self.tasks.get(news.key)
        lost = [inbox for inbox, each in task.deliveries.items() if each.cause]
        if need is None or need.failures:
            first = need and need.failures[0]
            cause = (first and first.cause) or (news.key[1], first.outcome if first else 0)
            if task.open_inboxes:
                self.seen["lost down a chain" if cause[0] != news.key[1] else "lost"] += 1
                self._lose(key, cause)
            return
        if lost and news.proofs is not None:
            if may_retry(task, news.proofs) and self.can_reopen(key):
                self.seen["reopened with its need"] += 1
                self.reopen(key, lost, news.proofs)
                return
            is_redacted = task.message.record.get("redacted")
            self.seen["redacted, so not reopened" if is_redacted else "not reopened"] += 1
        if task.open_inboxes and need.is_done:
            self.seen["need met"] += 1
            task.unmet.remove(news.key[1])
            self.release_all(task)

    def _lose(self, key, cause):
        task = self.tasks[key]
        inboxes, receipt = task.open_inboxes, ("lost", key[0], task.author.label, cause)
        for inbox in inboxes:
            task.deliveries[inbox].cause = cause
        if receipt in self.receipts and self.uptime - self.receipts[receipt][3] < DAY:
            self.seen["outcome shared"] += 1
            self.end(key, inboxes, "failed", self.receipts[receipt][1])
            return
        text = f"task {cause[0]} did not get done, so this has failed, with every other task of "
        text += "this sender's that depends on it"
        if outcome := self.end_by_server(key, inboxes, "failed", text):
            self.once(receipt, None, lambda: outcome)

    # Reading and working

    def clear(self, inbox, keys):
        """Return the tasks that stay, with their states."""
        staying = []
        for key in keys:
            self.clear_mail(key, inbox, "mail cleared")
            if (task := self.tasks.get(key)) and inbox in task.inboxes("waiting", "ready", "held"):
                each = task.deliveries[inbox]
                if each.state == "held" or (each.state == "waiting" and not each.attempts):
                    staying.append((*key, each.state))
                else:
                    self.move(task, inbox, "read")
                    each.ticket = None
                self.seen["read" if each.state == "read" else "not cleared"] += 1
            self.tidy()
        return staying

    def take(self, inbox, worker, rooms, lease, limit, max_bytes, proofs):
        self._expire_ephemeral()
        self._end_timers("held", self.uptime)
        self._end_timers("waiting", self.now)
        keys = [key for key in self.ready(inbox, rooms) if key in self.tasks]
        allowed = [k for k in keys if not self.tasks[k].trust or {*self.tasks[k].trust} & {*proofs}]
        self.seen["reserved for another"] += allowed != keys
        tickets = []
        for key in allowed[:limit]:
            task = self.tasks[key]
            max_bytes -= task.message.size
            if max_bytes < 0 and tickets:
                break
            assert all(self.tasks[need].is_done for need in self.needs_of(key))
            delivery = task.deliveries[inbox]
            delivery.attempts, delivery.worker = delivery.attempts + 1, worker
            delivery.ticket = Ticket(inbox, *key, delivery.attempts, worker, lease)
            tickets.append(delivery.ticket)
            self.move(task, inbox, "held", self.uptime + lease)
            self.seen["taken again" if delivery.attempts > 1 else "taken"] += 1
            self.seen["taken after its ring"] += not self.in_ring(key)
            self.seen["taken after its needs"] += bool(task.needs)
            self.seen["taken with a proof"] += bool(task.trust)
        return tickets

    def needs_of(self, key):
        return [(key[0], seq) for seq in self.tasks[key].needs if (key[0], seq) in self.tasks]

    def held_by(self, ticket):
        task = self.tasks.get(key := (ticket.room, ticket.seq))
        if task and task.deliveries[ticket.inbox].ticket is ticket and not self.has_expired(key):
            return key
        is_cancelled = task and task.deliveries[ticket.inbox].state == "cancelled"
        self.seen["stale after a cancel" if is_cancelled else "stale"] += 1
        raise Refused(409)

    def renew(self, ticket, lease):
        lease = lease or ticket.lease
        self.move(self.tasks[self.held_by(ticket)], ticket.inbox, "held", self.uptime + lease)
        self.seen["renewed"] += 1
        return lease

    def fail(self, ticket, reason, delay):
        delivery = self.tasks[key := self.held_by(ticket)].deliveries[ticket.inbox]
        delivery.ticket, delivery.reason = None, reason or "no reason was given"
        self.seen["given back"] += 1
        gave_up = self._give_back(key, ticket.inbox, delay)
        self.follow_up_promptly()
        return gave_up

    def _give_back(self, key, inbox, delay=0):
        task = self.tasks[key]
        delivery = task.deliveries[inbox]
        if delivery.attempts < task.tries:
            self.move(task, inbox, "waiting" if delay else "ready", delay and self.now + delay)
            return False
        self.seen["given up"] += 1
        text = f"{inbox} gave up after {task.tries} {'try' if task.tries == 1 else 'tries'}"
        text += "" if self.value(OWNERS, key[0]) else f": {delivery.reason}"
        self.end_by_server(key, [inbox], "failed", text, revives_room=True)
        return True

    # Removing

    def redact(self, name, seq):
        if (message := self.find(key := (name, seq))) is None:
            raise Refused(404)
        if key in self.tasks and (inboxes := self.tasks[key].inboxes(*UNENDED)):
            self.seen["cancelled by redaction"] += 1
            self.end_by_server(key, inboxes, "cancelled", "it was redacted")
        self.mail.pop(key, None)
        self.seen["redacted while kept"] += key in self.retained()
        message.redact()
        self._trim(self.rooms[name])
        self.follow_up_promptly()

    def drop_room(self, name):
        keys = [key for key in self.addressed if key[0] == name]
        for key in keys:
            self.seen["dropped"] += self._remove(key)
        if self.rooms[name].live or not keys:
            super().drop_room(name)
        self.tidy()

    def _remove(self, key):
        return bool(self.tasks.pop(key, None) or self.mail.pop(key, None))

    def _expire(self, key):
        is_ephemeral = key[0].startswith("e-")
        if key in self.tasks and (inboxes := self.tasks[key].open_inboxes):
            self.seen["expired" if is_ephemeral else "idle"] += 1
            text = f"it expired with no answer from {', '.join(inboxes)}"
            self.end_by_server(key, inboxes, "failed", text)
        if is_ephemeral:
            self.announce(key)
        if is_ephemeral or key in self.mail:
            self._remove(key)
        self.tidy()

    def _expire_ephemeral(self):
        expired = [(each.message.at, k) for k, each in self.sent.items() if self.has_expired(k)]
        for _, key in sorted(expired):
            if key in self.sent:
                self._expire(key)

    def _end_timers(self, state, now):
        timers = [(each.until, inbox, key, each) for key, _, inbox, each in self.deliveries()]
        for until, inbox, key, delivery in sorted(timers):
            if not (0 < until <= now and delivery.state == state and key in self.tasks):
                self.seen["lease outlasted downtime"] += (
                    delivery.state == state == "held" and self.was_down
                )
            elif self.has_expired(key):
                self._expire(key)
            elif state == "held":
                self.seen["lease ended"] += 1
                self._give_back(key, inbox)
            else:
                self.seen["delay ended"] += 1
                self.release(self.tasks[key], inbox)
                self.tidy()

    was_down = False

    def advance(self, seconds, is_down=False):
        super().advance(seconds, is_down)
        self.was_down = is_down

    def _expire_idle(self):
        lasting = {k: each for k, each in self.sent.items() if not k[0].startswith("e-")}
        for due_from, key in sorted((s.due_from, k) for k, s in lasting.items() if s.due_from):
            if self.uptime - due_from >= IDLE and (sent := self.sent.get(key)):
                sent.due_from = self.uptime if sent.inboxes("held", "waiting") else sent.active
                if self.uptime - sent.due_from >= IDLE:
                    self._expire(key)

    def reap_promptly(self, idle_too=False):
        self._end_timers("held", self.uptime)
        self._expire_ephemeral()
        if idle_too:
            self._expire_idle()
        self._end_timers("waiting", self.now)
        self.follow_up()

    def reap(self):
        super().reap()
        self.tidy()
        self.reap_promptly(idle_too=True)
        self._trim(self.rooms["events"])
