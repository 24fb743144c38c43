"""The same workload, with more clients beside it that send, take and answer addressed messages.

Call `drain` before `audit`, so that every task must have had its outcome.
"""

import base64
import itertools
from hashlib import sha256

from twisted.internet import reactor

from tests.faults.history import (
    BodyRead,
    Clear,
    Delivery,
    Fail,
    Finish,
    Grant,
    InboxRead,
    Outcome,
    Publication,
    Renew,
    Send,
    Take,
    acknowledged,
    grouped,
)
from tests.faults.inbox_checkers import work_missing
from tests.faults.plan_workload import PlanWorker
from tests.faults.support import eventually, pause
from tests.faults.workload import TIMEOUT_SECONDS, Worker, Workload
from tests.support.client import until

TASK_ROOMS = ("jobs", "p-jobs-room-s3cret")
WORKED = ("builds", "tests")
"""Inboxes that are only taken from."""
ASKER, READER = READ = ("ada", "bob")
"""Inboxes that are only read and cleared."""
LEASE = 0.5

_ALL_ROOMS = "&".join(f"r={room}" for room in TASK_ROOMS) + "&format=json"
_FINISHED_PER_PROGRESS = 3


class TaskWorkload(Workload):
    def __init__(self, nodes, seed=0, **options):
        super().__init__(nodes, seed, **options)
        self.finished, self.is_drained = set(), False
        # A daemon inside the test has a clock of its own, which only the test moves.
        self.seconds = getattr(self.nodes[0], "clock", reactor).seconds
        self._workers += [TaskWorker(self, f"{seed}-task-{number}") for number in range(3)]
        self._workers += [PlanWorker(self, f"{seed}-plan-{number}") for number in range(2)]

    async def progress(self, writes):
        """Also wait for tasks to be finished, so that some are between any two faults."""
        goal = len(self.finished) + _FINISHED_PER_PROGRESS
        await super().progress(writes)
        await until(lambda: len(self.finished) >= goal, TIMEOUT_SECONDS)

    async def drain(self):
        """Finish every task that is left. All nodes must be up, and the workers stopped."""
        node = self.nodes[0]
        worker, wait = TaskWorker(self, "drain", node), getattr(node, "advance", pause)
        planner = PlanWorker(self, "drain-plans", node)
        # Timing decides what a short run comes across, so go on until it has met everything.
        for _ in range(20):
            await worker.read_logs()
            await planner.read_logs()
            if not work_missing(self.history):
                break
            await wait(LEASE)
            async with self.running():
                await self.progress(10)
        for inbox in WORKED:
            await worker.drain(inbox, wait)
        await planner.drain(wait)
        self.is_drained = True

    async def audit(self):
        await super().audit()
        for node in self.nodes:
            await TaskWorker(self, f"audit-{self.history.tick()}", node).audit()
            await PlanWorker(self, f"audit-{self.history.tick()}", node).audit(TASK_ROOMS)


class TaskWorker(Worker):
    """It treats its tickets well and badly by turns."""

    def __init__(self, workload, name, node=None):
        super().__init__(workload, name, node)
        self._cursors = dict.fromkeys(TASK_ROOMS, 0)
        self._held, self._abandoned = [], []
        plans = [
            *[[self._finish]] * 2,
            [self._renew, self._finish],
            [self._finish, self._finish],
            [self._fail],
            [self._fail, self._finish],
            *[[self._abandon]] * 2,
        ]
        self._plans = itertools.cycle(self._random.sample(plans, len(plans)))

    async def step(self):
        choose = self._random.choice
        actions = {
            self._send: 4,
            lambda: self._take(choose(WORKED)): 2 if self._held else 12,
            self._work: 12 if self._held else 0,
            self._come_back_late: 0.5 if self._abandoned else 0,
            lambda: self._read_inbox(choose(WORKED)): 1,
            lambda: self._read_and_clear(choose(READ)): 1.5,
            lambda: self._follow(choose(TASK_ROOMS)): 1,
            self._resend: 6 if self._resends else 0,
            self._look_around: 0.5,
        }
        await self._random.choices(list(actions), list(actions.values()))[0]()

    async def drain(self, inbox, wait):
        async def is_empty():
            await self._take(inbox)
            while self._held:
                await self._finish(self._held.pop())
                await self._take(inbox)
            start = self._history.tick()
            _, reply = await self._ask("chat", f"/inboxes?{_ALL_ROOMS}")
            if reply and inbox not in [each["name"] for each in reply.json()["inboxes"]]:
                return self._history.add(InboxRead, start, inbox=inbox, deliveries=[], drained=True)
            await wait(LEASE / 4)
            return None

        await eventually(is_empty)

    async def audit(self):
        await self.read_logs()
        for inbox in (*WORKED, *READ):
            assert await self._read_inbox(inbox), f"{inbox} cannot be read"
        for send, *_ in grouped(acknowledged(self._history.of(Send)), "text").values():
            if send.sha256:
                start, path = self._history.tick(), f"/r/{send.log}/m/{send.id}/raw"
                _, reply = await self._ask("chat", path, expected=(200, 404))
                assert reply, f"{path} cannot be read"
                self._record_body(start, send.log, send.text, reply.body)

    def _record(self, kind, start, outcome, **fields):
        """Not counted as progress, so that the other clients do no less than they would alone."""
        return self._history.add(kind, start, outcome=outcome, **fields)

    def _record_body(self, start, log, text, body):
        self._history.add(BodyRead, start, log=log, text=text, sha256=sha256(body).hexdigest())

    def _deliveries(self, start, inbox, records):
        for record in records:
            if "content" in record:
                self._record_body(start, record["room"], record["text"], record["content"].encode())
        return [Delivery(inbox, record["room"], record["seq"]) for record in records]

    async def _send(self):
        choose, text = self._random.choice, self._text()
        log, tries = choose(TASK_ROOMS), choose((1, 2, 5))
        to = choose((WORKED[:1], WORKED[1:], WORKED, (READER,), (READER, WORKED[0])))
        body = choose((b"", b"", f" {text}\r\n\té\u200b \n".encode(), self._random.randbytes(300)))
        posted = {"from": ASKER, "text": text, "to": to, "tries": tries, "reply": "short"}
        posted |= {"priority": self._random.randint(1, 5), "id": self._retry_id()}
        posted["body_base64"] = base64.b64encode(body).decode()
        fields = {"log": log, "text": text, "to": to, "tries": tries}
        fields["sha256"] = sha256(body).hexdigest() if body else None

        async def send():
            start = self._history.tick()
            outcome, reply = await self._ask("chat", f"/r/{log}", posted)
            seq = int(reply.text.split()[3]) if reply else None
            return self._record(Send, start, outcome, id=seq, **fields)

        await self._send_and_keep(send)

    async def _take(self, inbox):
        retry_id, limit, seen = self._retry_id(), self._random.choice((1, 1, 2)), set()
        path = f"/inbox/{inbox}/take/w{self._name}?{_ALL_ROOMS}"
        path += f"&lease={LEASE}&limit={limit}&id={retry_id}"

        async def send():
            start, sent_at = self._history.tick(), self._workload.seconds()
            outcome, reply = await self._ask("chat", path)
            records = reply.json()["messages"] if reply else []
            grants = [
                Grant(delivery, each["ticket"], each["try"])
                for delivery, each in zip(
                    self._deliveries(start, inbox, records), records, strict=True
                )
            ]
            self._held += [grant for grant in grants if grant not in seen]
            seen.update(grants)
            fields = {"inbox": inbox, "retry_id": retry_id, "grants": grants, "lease": LEASE}
            fields |= {"sent_at": sent_at, "answered_at": self._workload.seconds()}
            return self._record(Take, start, outcome, **fields)

        await self._send_and_keep(send)

    async def _work(self):
        grant = self._held.pop(0)
        for action in next(self._plans):
            await action(grant)

    async def _abandon(self, grant):
        self._abandoned.append(grant)

    async def _come_back_late(self):
        action = self._random.choice((self._finish, self._renew, self._fail))
        await action(self._abandoned.pop(0))

    async def _use(self, verb, grant, **posted):
        """Return the outcome, the JSON of a success, and what to record of any use."""
        path = f"/inbox/{grant.delivery.inbox}/{verb}/{grant.ticket}?format=json"
        outcome, reply = await self._ask("chat", path, posted, expected=(200, 409))
        fields = {"grant": grant, "stale": bool(reply and reply.status == 409)}
        return outcome, reply.json() if outcome is Outcome.DONE else None, fields

    async def _finish(self, grant):
        log, text = grant.delivery.log, self._text()

        async def send():
            start = self._history.tick()
            outcome, result, fields = await self._use("done", grant, text=text)
            if result:
                self._workload.finished.add(grant)
                fields["id"] = result["posted"]["seq"]
            return self._record(Finish, start, outcome, log=log, text=text, **fields)

        await self._send_and_keep(send)

    async def _renew(self, grant):
        start = self._history.tick()
        outcome, _, fields = await self._use("renew", grant)
        self._record(Renew, start, outcome, **fields)

    async def _fail(self, grant):
        delay = self._random.choice((0, 0, LEASE / 2))

        async def send():
            start = self._history.tick()
            outcome, result, fields = await self._use("fail", grant, why="it broke", delay=delay)
            gave_up = bool(result and result["gave_up"])
            return self._record(Fail, start, outcome, delay=delay, gave_up=gave_up, **fields)

        await self._send_and_keep(send)

    async def _read_inbox(self, inbox, done=()):
        start, path = self._history.tick(), f"/inbox/{inbox}?{_ALL_ROOMS}&limit=200"
        if done:
            path += "&done=" + ",".join(f"{each.log}:{each.seq}" for each in done)
        outcome, reply = await self._ask("chat", path)
        if done:
            self._record(Clear, start, outcome, deliveries=done)
        if reply is None:
            return None
        page = reply.json()
        fields = {"deliveries": self._deliveries(start, inbox, page["messages"])}
        return self._history.add(
            InboxRead, start, inbox=inbox, whole=not page["has_more"], **fields
        )

    async def _read_and_clear(self, inbox):
        """The last two stay, so that there is always something to lose."""
        if (read := await self._read_inbox(inbox)) and (done := read.deliveries[:-2]):
            await self._read_inbox(inbox, done)

    async def _look_around(self):
        start, path = self._history.tick(), self._random.choice(("/inboxes", f"/inbox/{READER}"))
        _, reply = await self._ask("chat", path)
        if reply:
            self._history.add(Publication, start, source=path, body=reply.text)
