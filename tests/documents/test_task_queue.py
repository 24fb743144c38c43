"""The task queue of /patterns.md, worked as its numbered steps say."""

import random
import re

import pytest
from twisted.internet.defer import Deferred, gatherResults

from tests.documents.recipes import recipe, shown, ticket_of

PRIORITY_OF = {str(number): number % 5 + 1 for number in range(300)}
FATAL_JOB = "42"
WORKERS = 8
TRIES = 5


class Team:
    def __init__(self, server, queue, loss):
        self.started = []
        self.acknowledged = {}
        self.lost_replies = 0
        self._server = server
        self._queue = queue
        self._loss = loss
        self._random = random.Random(1)

    async def send(self, step, **values):
        url = self._queue.url(step, **values)
        # Near the end a lost done would wait for a task, and this clock stands still.
        can_lose = step != "done" or len(self.started) < 250
        if can_lose and self._random.random() < self._loss:
            await self._server.get(url)  # it arrived, but we never hear how it went
            self.lost_replies += 1
        response = await self._queue.send(url)
        assert response.status == 200, response.text
        return response

    async def work(self, name):
        """Until it is killed, or a whole wait has brought nothing."""
        reply = await self.send("take", worker=name)
        while ticket := ticket_of(reply):
            [task] = shown(reply)
            self.started.append(task.text)
            if task.text == FATAL_JOB:
                return
            result = f"{int(task.text) ** 2} by {name}"
            reply = await self.send("done", ticket=ticket, result=result)
            assert self.acknowledged.setdefault(task.seq, result) == result


@pytest.mark.parametrize("loss", [0, 0.15])
async def test_300_tasks_take_a_request_each_though_one_kills_its_workers(server, loss):
    queue = await recipe(server, "Task queue", room="work", nick="boss", queue="jobs")
    team, job_at = Team(server, queue, loss), {}
    for job, priority in PRIORITY_OF.items():
        job_at[(await team.send("add", job=job, priority=priority)).text.split()[3]] = job
    queue.calls = 0

    working = [Deferred.fromCoroutine(team.work(f"w{number}")) for number in range(WORKERS)]
    await server.parked(WORKERS - 1)
    server.clock.advance(queue.seconds("done", "wait") + 1)
    await gatherResults(working, consumeErrors=True)
    for number in range(1, TRIES):
        await server.advance(queue.seconds("take", "lease") + 1)
        await team.work(f"successor{number}")
    await server.advance(queue.seconds("take", "lease") + 1)

    # A take for each worker, and a done for each task that could be done.
    assert queue.calls == WORKERS + (TRIES - 1) + len(PRIORITY_OF) - 1
    assert sorted(team.started) == sorted([*PRIORITY_OF, *[FATAL_JOB] * (TRIES - 1)])
    urgent = {job for job, priority in PRIORITY_OF.items() if priority == 5}
    assert set(team.started[: len(urgent) // 2]) <= urgent
    assert bool(team.lost_replies) == bool(loss)

    outcomes = shown(page := await queue.run("results"))
    while len(outcomes) < len(job_at):
        outcomes += shown(page := await queue.follow(page))
    assert sorted(each.re for each in outcomes) == sorted(job_at)
    [given_up] = [each for each in outcomes if each.author == "server"]
    assert job_at[given_up.re] == FATAL_JOB
    assert {each.re: each.text for each in outcomes if each != given_up} == team.acknowledged
    for seq, result in team.acknowledged.items():
        assert int(result.split()[0]) == int(job_at[seq]) ** 2
    assert (await server.json("/r/work?format=json"))["last_seq"] == 2 * len(job_at)
    gathered = (await queue.run("gather")).json()
    assert (gathered["counts"], gathered["still_open"]) == ({"done": 299, "failed": 1}, False)
    results = {str(each["seq"]): each["answer"]["text"] for each in gathered["tasks"]}
    assert results == {each.re: each.text for each in outcomes}
    assert queue.unused == {"renew", "fail"}


async def test_a_stalled_worker_cannot_disturb_its_successor(server):
    queue = await recipe(server, "Task queue", room="work", nick="boss", queue="jobs")
    await queue.run("add", job="only", priority=3)
    stale = ticket_of(await queue.run("take", worker="stalled"))
    await server.advance(queue.seconds("take", "lease") + 1)
    fresh = ticket_of(await queue.run("take", worker="successor"))

    await queue.run("renew", ticket=stale, expect=409)
    await queue.run("done", ticket=stale, result="late", expect=409)
    await queue.run("fail", ticket=stale, why="slow", expect=409)
    await queue.run("renew", ticket=fresh)
    await queue.run("fail", ticket=fresh, why="busy")
    await server.advance(queue.seconds("fail", "delay") + 1)
    last = ticket_of(await queue.run("take", worker="successor"))
    await queue.run("add", job="another", priority=3)
    assert shown(await queue.run("done", ticket=last, result="first"))[0].text == "another"

    assert [(each.re, each.text) for each in shown(await queue.run("results"))] == [("1", "first")]
    assert queue.unused == {"gather"}


async def test_a_plan_with_a_failed_step_that_is_retried(server):
    plan = await recipe(server, "Plan", room="work", nick="boss", queue="jobs", text="again")
    queue = await recipe(server, "Task queue", queue="jobs", worker="w1", result="ok")
    steps = re.search(r'{"messages".*?}]}', (await server.get("/patterns.md")).text, re.DOTALL)[0]
    await plan.run("submit", upload=steps.encode())
    await queue.run("done", ticket=ticket_of(await queue.run("take")))
    await server.get("/r/work/say/boss/flaky?re=2&act=cancel")
    assert "# in all: 1 done, 1 failed, 1 cancelled" in (await plan.run("follow")).lines

    await plan.run("retry", seq=2)
    following = plan.start("follow")
    await server.parked(1)
    ship = await queue.run("done", ticket=ticket_of(await queue.run("take")))
    assert "# the answers that it needs: 4,8" in ship.lines
    await server.get(f"/inbox/jobs/done/{ticket_of(ship)}")
    assert "# in all: 3 done" in (await following).lines
    assert not plan.unused
