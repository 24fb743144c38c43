"""A plan of three steps, sent in one call. The second fails, and one retry resumes the plan.

    python examples/plan.py

The worker could be a program on another machine, or `tcchat work steps -- COMMAND`.
"""

from secrets import token_hex
from threading import Event, Thread

from tcchat.client import Client, Draft, Failed

ROOM = f"release-{token_hex(4)}"
PLAN = [
    Draft("build", label="build"),
    Draft("test", label="test", needs="build", tries=1),
    Draft("ship", needs="test"),
]
database_is_up = Event()


def step(task):
    if task.text == "test" and not database_is_up.is_set():
        raise Failed("the database is down")
    inputs = ", ".join(answer.content for answer in task.needed)
    return f"{task.text}({inputs})"


def outcome(lead):
    rows = lead.tasks(ROOM, wait=60)
    print(", ".join(f"{row.text} is {row.state}" for row in rows))
    return rows


worker = Client(nick="w1")
Thread(target=worker.work, args=("steps", step), kwargs={"rooms": ROOM}, daemon=True).start()

with Client(nick="lead") as lead:
    lead.say_many(ROOM, PLAN, to="steps")
    failed = next(row for row in outcome(lead) if row.state == "failed")
    database_is_up.set()
    lead.retry(ROOM, failed.seq)  # This also reopens the step that needed it.
    print(outcome(lead)[-1].answer.content)
