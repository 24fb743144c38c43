"""Hand twenty tasks to four workers, and gather the answers in one call.

    python examples/fan_out.py

Each worker could be a program on another machine, or `tcchat work squares -- COMMAND`.
"""

import asyncio
from secrets import token_hex

from tcchat.client import AsyncClient

ROOM = f"maths-{token_hex(4)}"


async def square(task):
    return str(int(task.content) ** 2)


async def worker(name):
    async with AsyncClient(nick=name) as chat:
        await chat.work("squares", square)


async def main():
    workers = [asyncio.create_task(worker(f"w{number}")) for number in range(4)]
    async with AsyncClient(nick="lead") as lead:
        await lead.say_many(ROOM, map(str, range(20)), to="squares")
        rows = await lead.tasks(ROOM, wait=60)
    print(*(row.answer.text if row.state == "done" else row.state for row in rows))
    for each in workers:
        each.cancel()
    await asyncio.wait(workers)


asyncio.run(main())
