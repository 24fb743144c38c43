"""A real process: killed, asked to stop, and read over its shoulder."""

import json
from itertools import count

from twisted.internet.defer import Deferred, gatherResults
from twisted.internet.error import ConnectError
from twisted.web.client import RequestTransmissionFailed, ResponseFailed

from tests.chat.support import ok, value, view
from tests.support.client import until
from tests.support.keys import Key

WRITERS = 8


class Ledger:
    """What a crowd of writers has been told is stored."""

    def __init__(self):
        self.messages, self.notes, self._numbers = {}, {}, count()

    def write_until_it_stops(self, client):
        writers = [self._write(client, f"w{number}") for number in range(WRITERS)]
        return gatherResults([Deferred.fromCoroutine(writer) for writer in writers])

    async def _write(self, client, nick):
        try:
            for number in self._numbers:
                said = await client.get(f"/r/a/say/{nick}/m{number}?reply=short")
                if said.status == 200:
                    seq = int(said.text.split()[3])
                    assert seq not in self.messages
                    self.messages[seq] = f"m{number}"
                if (await client.get(f"/kv/n/{nick}/set/{number}")).status == 200:
                    self.notes[nick] = number
        except (ConnectError, RequestTransmissionFailed, ResponseFailed):
            pass

    def grown(self):
        target = len(self.messages) + 100
        return until(lambda: len(self.messages) >= target, 60)

    async def check(self, client):
        records = [json.loads(line) for line in (await client.get("/r/a/export")).lines]
        assert [record["seq"] for record in records] == list(range(1, len(records) + 1))
        assert self.messages.items() <= {(each["seq"], each["text"]) for each in records}
        for nick, number in self.notes.items():
            assert int(await value(client, f"/kv/n/{nick}")) >= number


async def test_sigkill_loses_no_acknowledged_write_and_leaves_no_gap(spawn):
    ledger, process = Ledger(), await spawn()
    for _ in range(3):
        writing = ledger.write_until_it_stops(process.chat)
        await ledger.grown()
        await process.kill()
        await writing
        await process.start()
        await ledger.check(process.chat)


async def test_sigterm_answers_every_waiter_and_commits_what_is_queued(spawn):
    paths = ["/r/quiet?since=0&", "/watch?r=quiet&", "/kv/n/quiet?version=1&"]
    process = await spawn(max_wait=600, max_waiters_total=len(paths))
    await ok(process.chat.get("/kv/n/quiet/set/v"))
    waiting = [process.chat.get(f"{path}wait=600&format=json") for path in paths]
    ledger = Ledger()
    writing = ledger.write_until_it_stops(process.chat)
    await ledger.grown()
    assert (await view(process.chat, "/r/quiet?since=0&wait=1"))["wait_held"] is False

    await process.stop()
    assert [reply.json()["wait_held"] for reply in await gatherResults(waiting)] == [True] * 3
    assert "Traceback" not in process.log
    await writing
    await process.start()
    await ledger.check(process.chat)


async def test_the_log_holds_route_patterns_and_no_name_key_or_text(spawn):
    key, process = Key("zebra"), await spawn(debug=3)
    for path in (
        "/r/p-zebra/say/zebra/zebra?id=zebra",
        key.say("p-zebra", 1, "zebra"),
        key.say("p-zebra", 1, "zebra"),
        key.write_own("zebra", 1, "zebra"),
        "/kv/zebra/zebra/set/zebra?if=zebra",
        "/r/p-zebra?q=zebra",
        "/r/p-zebra/export",
        "/watch?r=p-zebra",
        "/r/Zebra/say/zebra/zebra%FF",
        "/r/p-zebra/",
        "/zebra",
    ):
        await process.chat.get(path, {"Referer": "zebra", "User-Agent": "zebra"})
    await process.chat.post("/r/p-zebra", b"zebra")
    await process.stop()
    assert "GET /r/<room>/say/<nick>/<path:text> 200" in process.log
    for secret in ("zebra", key.did[-20:], key.namespace, key.sign("p-zebra|1|zebra")):
        assert secret.lower() not in process.log.lower()
