"""A seeded mix of reads and writes on chat and the feed, recorded for the checkers.

workload = Workload([node], seed=1)
async with workload.running():
    await workload.progress(200)
    ...  # break something
await workload.audit()
check(workload.history)
"""

import itertools
import json
from contextlib import asynccontextmanager
from random import Random

from twisted.internet import defer, error, reactor
from twisted.internet.task import deferLater
from twisted.web.client import RequestNotSent, RequestTransmissionFailed, ResponseFailed

from tests.faults.history import (
    FEED,
    Append,
    Entry,
    History,
    NoteRead,
    NoteWrite,
    Outcome,
    Publication,
    Read,
)
from tests.support.client import until
from tests.support.keys import Key, escape

ROOMS = ("lobby", "work", "e-brief", "p-room-s3cret")
NOTES = ("/kv/plans/first", "/kv/plans/p-key-s3cret")
_PUBLIC = {
    "chat": ("/rooms", "/rooms?format=json&prefix=p", "/r/events", "/kv/plans?values=1"),
    "feed": ("/topics", "/search?q=s3cret&limit=1", "/search?q=text&limit=1"),
}
_FAR_AHEAD = 2**62
"""A cursor that makes a replica catch up before it answers."""
TIMEOUT_SECONDS = 60
_LOST = (error.ConnectError, RequestNotSent, RequestTransmissionFailed, ResponseFailed)


class Workload:
    """Each request goes to one of `nodes`, which have a `chat` client and maybe a `feed` one.

    Change that list at any time: a node that is down must leave it, since its ports are no longer
    its own. With `lagging`, a read need not be fresh unless its cursor is ahead of its node.
    """

    def __init__(self, nodes, seed=0, workers=8, lagging=False, padding=0):
        self.nodes = list(nodes)
        self.history = History()
        self.history.secrets |= {"room-s3cret", "key-s3cret"}
        self.acknowledged = 0
        self.logs = (*ROOMS, FEED) if hasattr(self.nodes[0], "feed") else ROOMS
        self.lagging = lagging
        self.padding = padding
        self._workers = [Worker(self, f"{seed}-{number}") for number in range(workers)]

    @asynccontextmanager
    async def running(self):
        is_over = False

        async def work(worker):
            while not is_over:
                await worker.step()

        work_done = [defer.ensureDeferred(work(worker)) for worker in self._workers]
        try:
            yield self
        finally:
            is_over = True
            await defer.gatherResults(work_done, consumeErrors=True)

    async def progress(self, writes):
        """Wait until this many more writes have been acknowledged."""
        goal = self.acknowledged + writes
        await until(lambda: self.acknowledged >= goal, TIMEOUT_SECONDS)

    async def audit(self):
        """Read everything back from each node. All must be up, and the workers stopped."""
        for node in self.nodes:
            await Worker(self, f"audit-{self.history.tick()}", node).audit()


class Worker:
    """One client, with one request at a time."""

    def __init__(self, workload, name, node=None):
        self._workload, self._history = workload, workload.history
        self._name, self._node = name, node
        self._random, self._key = Random(name), Key(name)
        self._count = itertools.count(1).__next__
        self._cursors = dict.fromkeys(workload.logs, 0)
        self._known = dict.fromkeys(NOTES, (None, 0))
        self._resends = []

    async def step(self):
        choose = self._random.choice
        log, note = choose(self._workload.logs), choose(NOTES)
        actions = {
            lambda: self._append(log): 8,
            lambda: self._write_note(note): 6,
            lambda: self._follow(log): 5,
            lambda: self._read_note(note, catch_up=choose((True, False))): 2,
            self._resend: 3,
            self._write_own_note: 1,
            self._take_lease: 1,
            self._look_around: 1,
        }
        await self._random.choices(list(actions), list(actions.values()))[0]()

    async def audit(self):
        await self.read_logs()
        for note in NOTES:
            assert await self._read_note(note, catch_up=True), f"{note} cannot be read"

    async def read_logs(self):
        for log in self._cursors:
            assert await self._read(log, _FAR_AHEAD), f"{log} cannot be read"
            while (read := await self._follow(log, limit=200, fresh=True)) and read.entries:
                pass
            assert read, f"{log} cannot be read"

    async def _ask(self, service, path, body=None, headers=None, expected=(200, 201)):
        """Return the outcome, and the reply if its status was expected."""
        nodes, reply = [self._node] if self._node else self._workload.nodes, None
        if not nodes:
            await deferLater(reactor, 0.01)
            return Outcome.REFUSED, None
        client = getattr(self._random.choice(nodes), service)
        asked = client.post(path, body, headers) if body else client.get(path)
        timer = reactor.callLater(TIMEOUT_SECONDS, asked.cancel)
        try:
            reply = await asked
        except (*_LOST, defer.CancelledError):
            pass
        finally:
            if timer.active():
                timer.cancel()
            else:
                self._history.surprises.append(f"{path} was never answered")
        self._history.statuses[reply and reply.status] += 1
        if reply and reply.status in expected:
            return Outcome.DONE if reply.status < 300 else Outcome.REFUSED, reply
        if reply and reply.status != 503:
            self._history.surprises.append(f"{path} got {reply.status} {reply.text}")
        await deferLater(reactor, 0.01)
        is_clear = reply and "nothing was written" in reply.text.lower()
        return Outcome.REFUSED if is_clear else Outcome.UNKNOWN, None

    def _text(self):
        padding = self._random.randint(0, self._workload.padding)
        return f"text {self._name} {self._count()} {'é' * padding}".strip()

    def _record(self, kind, start, outcome, **fields):
        self._workload.acknowledged += outcome is Outcome.DONE
        return self._history.add(kind, start, outcome=outcome, **fields)

    def _retry_id(self):
        return f"{self._name}-{self._count():016}"

    async def _send_and_keep(self, send):
        """Send a write that is safe to resend. One whose reply was lost is sure to be resent."""
        if (await send()).outcome is Outcome.UNKNOWN or self._random.random() < 0.3:
            self._resends.append(send)

    async def _resend(self):
        if self._resends:
            await self._send_and_keep(self._resends.pop())

    async def _append(self, log):
        text, retry_id = self._text(), self._retry_id()
        lane = self._random.choice(("plain", "retried", "retried" if log == FEED else "signed"))
        if log == FEED:
            body = {"topic": f"topic {self._random.randrange(3)}", "message": text}
        else:
            body = {"from": "worker", "text": text, "reply": "short"}
        headers = {"Idempotency-Key": retry_id} if lane == "retried" else None
        request = ("feed", "/messages") if log == FEED else ("chat", f"/r/{log}")
        request += body, headers
        if lane == "signed":
            path = self._key.say(log, self._count(), text) + "?reply=short"
            request = "chat", path, None, None, (200, 400)

        async def send():
            start, (outcome, reply) = self._history.tick(), await self._ask(*request)
            fields = {"log": log, "text": text, "signed": lane == "signed"}
            if outcome is Outcome.DONE:
                fields["id"] = reply.json()["id"] if log == FEED else int(reply.text.split()[3])
            return self._record(Append, start, outcome, **fields)

        await (send() if lane == "plain" else self._send_and_keep(send))

    async def _follow(self, log, limit=50, fresh=False):
        read = await self._read(log, self._cursors[log], limit, fresh, self._name)
        if read:
            self._cursors[log] = read.cursor
        return read

    async def _read(self, log, after, limit=1, fresh=False, reader=None):
        start, query = self._history.tick(), f"?after={after}&limit={limit}"
        if log == FEED:
            _, reply = await self._ask("feed", f"/corpus/changes.jsonl{query}")
        else:
            _, reply = await self._ask("chat", f"/r/{log}{query}&format=json")
        if reply is None:
            return None
        page = _feed_page(reply) if log == FEED else _room_page(reply)
        if after == _FAR_AHEAD:
            return page
        fields = {"reader": reader, "fresh": fresh or not self._workload.lagging}
        return self._history.add(Read, start, log=log, after=after, **fields, **page)

    async def _write_note(self, note):
        (known, version), text = self._known[note], self._text()
        conditions = [f"&if={escape(known)}" if known else "&if_absent=1"]
        if version is not None:
            conditions.append(f"&if_version={version}")
        condition, luck = self._random.choice(conditions), self._random.random()
        if luck < 0.2:
            condition = ""
        elif luck < 0.35 and known:
            text = None
        path = f"{note}/{f'set/{escape(text)}' if text else 'delete'}?format=json{condition}"
        start = self._history.tick()
        outcome, reply = await self._ask("chat", path, expected=(200, 409))
        fields = {"key": note, "text": text, "conditional": bool(condition), "expected": known}
        if outcome is Outcome.DONE:
            fields["version"] = reply.json()["version"]
            self._known[note] = (text, fields["version"]) if text else (None, 0)
        elif reply:
            found = reply.lines[-1] if "current value follows" in reply.text else None
            fields |= {"conflicted": True, "found": found}
            self._known[note] = found, None
        self._record(NoteWrite, start, outcome, **fields)

    async def _read_note(self, note, catch_up):
        start = self._history.tick()
        path = f"{note}?format=json" + (f"&version={_FAR_AHEAD}" if catch_up else "")
        _, reply = await self._ask("chat", path, expected=(200, 404))
        if reply is None:
            return None
        found = reply.json() if reply.status == 200 else {"value": None, "version": 0}
        value, version = self._known[note] = found["value"], found["version"]
        fresh = catch_up or not self._workload.lagging
        return self._history.add(
            NoteRead, start, key=note, value=value, version=version, fresh=fresh
        )

    async def _write_own_note(self):
        text, note = self._text(), f"/kv/{self._key.namespace}/mine"
        path = self._key.write_own("mine", self._count(), text) + "?format=json"

        async def send():
            start = self._history.tick()
            outcome, reply = await self._ask("chat", path, expected=(200, 403))
            version = reply.json()["version"] if outcome is Outcome.DONE else None
            fields = {"key": note, "text": text, "signed": True, "version": version}
            return self._record(NoteWrite, start, outcome, **fields)

        await self._send_and_keep(send)

    async def _take_lease(self):
        """Work for the reaper."""
        await self._ask("chat", f"/kv/leases/{self._name}-{self._count()}/set/mine?ttl=1")

    async def _look_around(self):
        service = "feed" if self._random.choice(self._workload.logs) == FEED else "chat"
        start, path = self._history.tick(), self._random.choice(_PUBLIC[service])
        _, reply = await self._ask(service, path)
        if reply:
            self._history.add(Publication, start, source=path, body=reply.text)


def _room_entry(record):
    address = tuple(record.get("to", ())), record.get("re"), record.get("act", "")
    task = tuple(record.get("needs", ())), record.get("outcome"), tuple(record.get("for", ()))
    return Entry(record["seq"], record["seq"], record["text"], record["from"], *address, *task)


def _room_page(reply):
    page = reply.json()
    return {
        "entries": list(map(_room_entry, page["messages"])),
        "cursor": page["last_seq"],
        "head": page["head_seq"],
        "dropped": page["dropped"],
    }


def _feed_page(reply):
    changes, cursor = map(json.loads, reply.lines), int(reply.headers["x-corpus-next"])
    return {
        "entries": [Entry(c["sequence"], c["resource_id"], c["message"]) for c in changes],
        "cursor": cursor,
        "head": cursor if reply.headers["x-corpus-has-more"] == "false" else None,
    }
