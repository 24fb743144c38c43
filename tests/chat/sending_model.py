"""The model, with addressed messages: who gets one, and what it does to the task that it names."""

from tests.chat.inbox_model import IN_AN_INBOX, UNENDED, Delivery, Sent, is_key
from tests.chat.model import EPHEMERAL, Refused
from tests.chat.task_model import TaskModel, may_retry

INBOX_MESSAGES, INBOX_BYTES, THREAD_DEPTH = 4, 600, 3

_TERMS = ("to", "re", "act", "confirm", "delay", "trust")
_COMMENT = None, []


def speaks_for(task, author):
    """Return the inboxes that an author needs no ticket to answer for."""
    names = {author.name, author.token if is_key(author.name) else ""}
    if not task.trust:
        return [inbox for inbox in task.deliveries if inbox in names]
    if not {*task.trust} & {*author.proofs}:
        return []
    # Whoever was asked by name leaves the other trusted names to answer for themselves.
    own = {*names, *author.proofs} & task.deliveries.keys()
    others = {*task.trust} - own if own else ()
    return [inbox for inbox in task.deliveries if inbox not in others]


class SendingModel(TaskModel):
    def refuse(self, status, why):
        self.seen[f"refused: {why}"] += 1
        raise Refused(status)

    def live_task(self, key):
        return self.tasks[key] if key in self.tasks and not self.has_expired(key) else None

    def send(self, name, author, text, signed, body, address, ticket=None):
        if ticket:
            self.held_by(ticket)
        terms = {term: value for term in _TERMS if (value := getattr(address, term))}
        terms |= {"asks": True} if address.is_ask and not address.to else {}
        if author.token:
            terms |= {"verified": True} if author.token == author.name else {"via": author.token}
        message = self._admit(name, author.name, text, signed, False, True, body, **terms)
        key, named = (name, message.record["seq"]), (name, address.re or 0)
        if named[1] > self.rooms[name].head:
            raise Refused(400)
        task, act = self.live_task(named), address.act
        if not task and act not in ("", "fyi"):
            self.refuse(409, "no task")
        state, affected = self._judge(named, author, address, ticket) if task else _COMMENT
        if task and not state:
            message.record["comment"] = True
        elif state in ("done", "failed", "cancelled"):
            message.record |= {"outcome": state, "for": affected}

        is_task = bool(address.to or address.is_ask) and act not in ("fyi", "cancel", "retry")
        asker = self.find(named).record["from"] if self.find(named) else "server"
        inboxes = self._recipients(author, address, is_task, asker, state)
        if state == "cancelled":
            inboxes += [each for each in affected if each in task.inboxes("read")]
        inboxes = [each for each in dict.fromkeys(inboxes) if is_task or not is_key(each)]
        message.depth = self.depth_of(named) + 1 if address.re else 0
        if message.depth > THREAD_DEPTH and inboxes:
            if is_task or "outcome" not in message.record:
                self.refuse(409, "too deep")
            self.seen["outcome past the depth"] += 1
        if name.startswith("e-") and address.delay >= EPHEMERAL:
            self.refuse(400, "delay too long")
        if needs := self._needs(name, address):
            message.record["needs"] = needs

        if is_task:
            cap = self.all_room_bytes // 2
            if inboxes == [asker]:
                cap = self.all_room_bytes - self.all_room_bytes // 4
            self._check_inboxes(name, {*inboxes} - {asker}, message.size)
            self._check_total(message.size + self._newly_kept(name, needs), cap)
        elif state == "waiting":
            self._check_inboxes(name, affected, task.message.size)
            own = 0 if named in self.retained() else task.message.size
            self._check_total(own + self._newly_kept(name, task.needs), self.all_room_bytes // 2)
        elif state == "done" and (named in self.needed() or affected != list(task.deliveries)):
            self._check_total(message.size, self.all_room_bytes)

        self.addressed[key] = message
        if is_task:
            self._send_task(key, author, inboxes, address, needs)
        else:
            is_awaited = task and not state and act != "fyi" and task.inboxes(*UNENDED)
            is_quiet = not (is_awaited or "outcome" in message.record)
            self.send_mail(key, author, inboxes, address.priority, is_quiet)
        if state:
            self.seen["finished" if ticket else f"{state} by {act or 're'}"] += 1
        if state == "waiting":
            self.reopen(named, affected, author.proofs)
        elif state:
            self.end(named, affected, state, key[1])
        self.clear_mail(named, author.name, "mail answered")
        return self._post(name, message)

    def _judge(self, key, author, address, ticket):
        """Return the task's new state, and the inboxes that it has it in."""
        task, act = self.tasks[key], address.act
        if ticket:
            if task.trust and not {*task.trust} & {*author.proofs}:
                self.refuse(403, "ticket without a proof")
            return "done", [ticket.inbox]
        if act in ("cancel", "retry"):
            return self._cancel_or_retry(key, author, address)
        own = speaks_for(task, author)
        leased = [
            each for each in task.inboxes("held") if task.deliveries[each].until > self.uptime
        ]
        free = [each for each in own if each in task.inboxes(*UNENDED) and each not in leased]
        if act in ("done", "fail"):
            if not own:
                self.refuse(403, "not the addressee")
            if not free or (act == "done" and task.unmet):
                self.refuse(409, "not answerable")
        else:
            reasons = {
                "fyi": act,
                "bystander": not own,
                "held": {*own} & {*leased} and not free,
                "ended": not free,
                "unmet": task.unmet,
                "confirm": task.confirm,
            }
            if why := next(filter(reasons.get, reasons), None):
                self.seen[f"comment: {why}"] += 1
                return _COMMENT
        self.seen["answered by trust"] += bool(task.trust and author.name not in free)
        self.seen["answered by a key"] += is_key(author.name)
        return "failed" if act == "fail" else "done", free

    def _cancel_or_retry(self, key, author, address):
        task, cancels = self.tasks[key], address.act == "cancel"
        if not (may_retry(task, author.proofs) or (cancels and author.token)):
            self.refuse(403, f"a stranger's {address.act}")
        inboxes = task.open_inboxes if cancels else task.inboxes("failed", "cancelled", "read")
        inboxes = [each for each in inboxes if each in (address.to or inboxes)]
        if not inboxes or {*address.to} - task.deliveries.keys():
            self.refuse(409, f"nothing to {address.act}")
        if not (cancels or self.can_reopen(key)):
            self.refuse(409, "it cannot run")
        return "cancelled" if cancels else "waiting", inboxes

    def _recipients(self, author, address, is_task, asker, state):
        if address.to and address.act not in ("cancel", "retry"):
            return list(address.to)
        is_news = asker != author.name or asker == "anon"
        if is_task and not (is_news and asker != "server"):
            self.refuse(400, "nobody is asked")
        return [asker] if asker != "server" and (is_news or state in ("done", "failed")) else []

    def _needs(self, name, address):
        needs = tuple(dict.fromkeys(map(int, address.needs)))
        for seq in needs:
            if not (need := self.live_task((name, seq))):
                self.refuse(400, "need is no task")
            if need.failures:
                self.refuse(409, "need has failed")
        return needs

    def _check_inboxes(self, name, inboxes, size):
        """Only tasks count against an inbox's caps."""
        for inbox in inboxes:
            keys = [k for k, task in self.tasks.items() if inbox in task.inboxes(*IN_AN_INBOX)]
            keys = [key for key in keys if key[0] == name]
            if len(keys) >= INBOX_MESSAGES or self.size_of(keys) + size > INBOX_BYTES:
                self.refuse(409, "inbox full")

    def _check_total(self, size, cap):
        if self.pending_bytes - self.mail_bytes + size > cap:
            self.refuse(409, "all inboxes full")

    def _newly_kept(self, name, needs):
        keys = {(name, seq) for seq in needs if self.live_task((name, seq))} - self.retained()
        answers = [(name, seq) for key in keys for seq in self.tasks[key].answers]
        return self.size_of([*keys, *filter(self.in_ring, answers)])

    def _send_task(self, key, author, inboxes, address, needs):
        deliveries = {inbox: Delivery(0, "waiting") for inbox in inboxes}
        task = Sent(self.addressed[key], author, deliveries, address.priority, tries=address.tries)
        task.confirm, task.trust, task.needs = address.confirm, address.trust, needs
        task.not_before = self.now + address.delay
        task.unmet = [seq for seq in needs if not self.tasks[key[0], seq].is_done]
        for seq in task.unmet:
            self.tasks[key[0], seq].confirm = True
        self.tasks[key] = task
        self.release_all(task)
        self.seen["asked a key"] += any(map(is_key, inboxes))
