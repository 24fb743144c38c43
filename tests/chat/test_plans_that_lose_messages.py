"""What becomes of a plan when one of its messages is redacted, or leaves its ring."""

import pytest_twisted

from tcchat.chat.commands import Redact
from tests.chat.support import fill, ok, refused, submit, view


@pytest_twisted.async_fixture()
async def server(serve):
    server = serve(max_room_bytes=2000)
    await ok(server.get("/r/jobs/say/ann/build?to=bob"))
    return server


async def states(server):
    return [row["state"] for row in (await view(server, "/tasks?r=jobs"))["tasks"]]


async def test_a_retry_does_not_reopen_a_dependent_that_was_redacted(server):
    for text in ("secret", "deploy"):
        await ok(server.get(f"/r/jobs/say/ann/{text}?to=bob&needs=1"))
    await ok(server.get("/r/jobs/say/bob/no?re=1&act=fail"))
    await submit(server, Redact, "jobs", 2)
    await ok(server.get("/r/jobs/say/ann/again?re=1&act=retry"))
    assert await states(server) == ["ready", "failed", "waiting"]


async def test_a_needed_answer_is_still_kept_once_it_is_redacted(server):
    await ok(server.get("/r/jobs/say/bob/secret?re=1"))
    await ok(server.get("/r/jobs/say/ann/deploy?to=cy&needs=1"))
    await fill(server, "jobs", 40)
    await submit(server, Redact, "jobs", 2)
    assert (await view(server, "/inbox/cy"))["messages"][0]["needed_answers"] == [2]
    assert (await view(server, "/r/jobs/m/2"))["message"]["text"] == "[redacted]"
    assert (await view(server, "/inbox/ann"))["messages"] == []


async def test_a_retry_says_so_if_its_need_has_gone(server):
    await fill(server, "jobs", 40)
    await ok(server.get("/r/jobs/say/ann/deploy?to=cy&needs=1"))
    await ok(server.get("/r/jobs/say/bob/no?re=1&act=fail"))
    await refused(
        server.get("/r/jobs/say/ann/again?re=42&act=retry"),
        "409 task 42 is failed for cy: it needs 1, which is no longer stored",
    )
