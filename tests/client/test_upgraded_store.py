"""The Python client on a store whose tasks had left their inboxes before there were states."""

import pytest

from tcchat.client import GaveUp, TimedOut
from tests.chat.support import ok
from tests.client.support import in_thread
from tests.formats.old_work import take
from tests.support.process import Process
from tests.support.releases import FORMAT_3, checked_out


async def test_a_task_without_a_state_is_answered_by_its_first_reply(connect, serve, tmp_path):
    old = Process(tmp_path / "old", checked_out(FORMAT_3, tmp_path))
    try:
        await old.start()
        for text in ("built", "broken", "cleared"):
            await ok(old.chat.get(f"/r/jobs/say/ada/{text}?to=builds&tries=1"))
        for step in ("done", "fail"):
            ticket = (await take(old.chat))["ticket"]
            await ok(old.chat.get(f"/inbox/builds/{step}/{ticket}/result"))
        await ok(old.chat.get("/inbox/builds?done=jobs:3"))
    finally:
        await old.stop()
    server = serve(old.root)
    chat = connect(server.url, nick="ada")
    assert (await in_thread(chat.answer, "jobs", 1)).text == "result"
    with pytest.raises(GaveUp, match="builds gave up"):
        await in_thread(chat.answer, "jobs", 2)
    with pytest.raises(TimedOut):
        await in_thread(chat.answer, "jobs", 3, timeout=0)
    await ok(server.get("/r/jobs/say/builds/late?re=3"))
    assert (await in_thread(chat.answer, "jobs", 3)).text == "late"
