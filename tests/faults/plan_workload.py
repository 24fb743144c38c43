"""Clients that send plans, work on their steps, and cancel and retry them."""

import itertools

from tests.faults.history import (
    PLANS,
    Delivery,
    Grant,
    Listing,
    Outcome,
    Row,
    Step,
    StepFinish,
    StepTake,
)
from tests.faults.support import eventually
from tests.faults.workload import Worker

INBOXES = ("steps", "checks")
LEASE = 0.5

_SHAPES = ([[], [0], [1]], [[], [0], [0, 1]], [[], [], [0, 1]])
"""Each step of a plan needs the steps with these indexes."""
_QUERIES = (f"r={PLANS}", *(f"to={inbox}" for inbox in INBOXES))


class PlanWorker(Worker):
    def __init__(self, workload, name, node=None):
        super().__init__(workload, name, node)
        self._cursors = {PLANS: 0}
        self._sent, self._to_retry = [], []
        uses = [*[self._finish] * 4, self._fail, self._cancel_and_finish, self._abandon]
        self._uses = itertools.cycle(self._random.sample(uses, len(uses)))

    async def step(self):
        choose = self._random.choice
        actions = {
            self._send_plan: 1,
            lambda: self._work(choose(INBOXES), next(self._uses)): 8,
            lambda: self._act("retry", self._to_retry.pop(0)): 4 if self._to_retry else 0,
            lambda: self._cancel(choose(self._sent[-6:])): 0.3 if self._sent else 0,
            lambda: self._list(choose(_QUERIES), only_open=True): 0.5,
            self._resend: 6 if self._resends else 0,
        }
        await self._random.choices(list(actions), list(actions.values()))[0]()

    async def drain(self, wait):
        async def has_ended():
            for inbox in INBOXES:
                while await self._work(inbox, self._finish):
                    pass
            await wait(LEASE / 4)
            listing = await self._list(_QUERIES[0], only_open=True)
            return listing and not listing.rows

        await eventually(has_ended)

    async def audit(self, other_rooms):
        await self.read_logs()
        for query in (*_QUERIES, *(f"r={room}" for room in other_rooms)):
            listing = await self._list(query, only_open=False)
            assert listing, f"/tasks?{query} cannot be read"
            listing.drained = self._workload.is_drained and query == _QUERIES[0]

    async def _list(self, query, only_open):
        """Under load only a single page counts, since tasks would change between two."""
        start, rows = self._history.tick(), []
        path = f"/tasks?{query}&limit=200&format=json" + "&state=open" * only_open
        while path:
            _, reply = await self._ask("chat", path)
            if reply is None or (only_open and reply.json()["next"]):
                return None
            page = reply.json()
            rows, path = rows + list(map(_row, page["tasks"])), page["next"]
        fields = {"query": query, "counts": page["counts"], "rows": rows, "only_open": only_open}
        return self._history.add(Listing, start, **fields)

    async def _say(self, nick, **posted):
        """Return its seq, if the first try was acknowledged."""
        text, events = self._text(), []
        posted |= {"from": nick, "text": text, "id": self._retry_id()}

        async def send():
            start, path = self._history.tick(), f"/r/{PLANS}?format=json"
            outcome, reply = await self._ask("chat", path, posted, expected=(200, 409))
            fields = {"log": PLANS, "text": text, "outcome": outcome, "id": _seq(outcome, reply)}
            events.append(self._history.add(Step, start, **fields))
            return events[-1]

        await self._send_and_keep(send)
        return events[0].id

    async def _send_plan(self):
        choose, seqs = self._random.choice, []
        for needs in choose(_SHAPES):
            posted = {"to": choose((INBOXES[:1], INBOXES[1:], INBOXES)), "tries": choose((1, 1, 2))}
            posted |= {"needs": ",".join(str(seqs[each]) for each in needs)} if needs else {}
            # A sender gets one outcome for all that it loses, so each step has its own sender.
            if not (seq := await self._say(f"s{self._name}-{self._count()}", **posted)):
                break
            seqs.append(seq)
        self._sent += seqs

    def _act(self, act, seq):
        return self._say("planner", re=seq, act=act)

    async def _cancel(self, seq):
        await self._act("cancel", seq)
        self._to_retry.append(seq)

    async def _work(self, inbox, use):
        start, path = self._history.tick(), f"/inbox/{inbox}/take/w{self._name}"
        _, reply = await self._ask("chat", f"{path}?r={PLANS}&lease={LEASE}&format=json")
        for each in (records := reply.json()["messages"] if reply else []):
            grant = Grant(Delivery(inbox, PLANS, each["seq"]), each["ticket"], each["try"])
            needed = each.get("needed_answers", [])
            self._history.add(StepTake, start, grant=grant, needed_answers=needed)
            await use(grant)
        return bool(records)

    def _use(self, verb, grant, **posted):
        path = f"/inbox/{grant.delivery.inbox}/{verb}/{grant.ticket}?format=json"
        return self._ask("chat", path, posted, expected=(200, 409))

    async def _finish(self, grant):
        text = self._text()

        async def send():
            start, (outcome, reply) = (
                self._history.tick(),
                await self._use("done", grant, text=text),
            )
            fields = {"log": PLANS, "text": text, "outcome": outcome, "id": _seq(outcome, reply)}
            stale = bool(reply and reply.status == 409)
            return self._history.add(StepFinish, start, grant=grant, stale=stale, **fields)

        await self._send_and_keep(send)

    async def _fail(self, grant):
        await self._use("fail", grant, why="it broke")
        self._to_retry.append(grant.delivery.seq)

    async def _cancel_and_finish(self, grant):
        await self._cancel(grant.delivery.seq)
        if self._random.random() < 0.5:  # a retry must not make the old ticket good again
            await self._act("retry", self._to_retry.pop())
        await self._finish(grant)

    async def _abandon(self, grant):
        pass


def _seq(outcome, reply):
    return reply.json()["posted"]["seq"] if outcome is Outcome.DONE else None


def _row(row):
    answer = row["answer"] and row["answer"]["seq"]
    return Row(Delivery(row["to"], row["room"], row["seq"]), row["state"], answer)
