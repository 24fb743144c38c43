"""Mail, tasks, threads, batches and asks."""

import statistics
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import count, cycle, islice

from bench import seed
from bench.client import Connection
from bench.grid.sizes import SIZES, Size
from bench.target import Target, checked
from bench.tasks import LEASE, Place, add_tasks, answer_path, held_tickets, ticket_in
from bench.traffic import escape, get, post, tool
from bench.ways import SAMPLES, Way, Ways, by_get, each_once, every, layouts, once

_TEAM = 20
_BATCHES = 300

_numbers = count()


def contents() -> Iterator[object]:
    for size in SIZES:
        for name in size.cold:
            yield from seed.thread(name, size.page, size.text)
            yield from seed.mail(name, name, size.page, size.text)
    for number in range(_TEAM):
        yield from (*seed.mail("team", f"member-{number}", 5), seed.held(f"member-{number}"))


def _reads(size: Size) -> dict[str, Ways]:
    hot, page = size.cold[0], size.page
    query, limits = size.query(limit=page)
    mail = {
        **layouts(f"/inbox/{hot}?{query}", short=False),
        "MCP": [tool("read_inbox", inbox=hot, **limits)],
        "POST": [post(f"/inbox/{hot}", limits)],
        "Cold": [get(f"/inbox/{name}?{query}") for name in size.cold],
    }
    thread = {
        **layouts(f"/r/{hot}/m/1?{query}", short=False),
        "MCP": [tool("read_room", room=hot, thread=1, **limits)],
        "Cold": [get(f"/r/{name}/m/1?{query}") for name in size.cold],
    }
    return {
        f"Read an inbox of {page}": every(mail, size.sign),
        f"Read a thread of {page}": every(thread, size.sign),
    }


def _addressed(size: Size) -> Ways:
    hot, text, escaped = f"mail-{size.name}", size.distinct, escape(size.distinct)

    def path(room: str) -> str:
        return f"/r/{room}/say/agent/{escaped}?to={room}"

    forms = {
        **layouts(path(hot)),
        "MCP": [tool("say", room=hot, nick="agent", text=text, to=[hot])],
        "POST": [post(f"/r/{hot}", {"from": "agent", "text": text, "to": [hot]})],
        "Cold": [get(path(name)) for name in size.cold],
    }
    return every(forms, size.name.encode())


def _places(size: Size, is_cold: bool) -> list[Place]:
    """One for each request. The inboxes are new, so they hold only what the run puts there."""
    run = next(_numbers)
    rooms = size.cold if is_cold else [f"work-{size.name}"]
    return [Place(room, f"{room}-{run}") for room in islice(cycle(rooms), size.supply // 2)]


def _hot_and_cold(
    prepare: Callable[[bool, Target], Iterable[object]],
    makers: dict[str, Callable[..., bytes]],
    expected: bytes,
) -> Ways:
    return {
        **each_once(partial(prepare, False), makers, expected),
        **each_once(partial(prepare, True), {"Cold": next(iter(makers.values()))}, expected),
    }


def _takes(size: Size) -> Ways:
    def prepare(is_cold: bool, target: Target) -> list[str]:
        add_tasks(target, places := _places(size, is_cold), size.text)
        return [each.inbox for each in places]

    makers = {
        **by_get(lambda inbox: f"/inbox/{inbox}/take/agent?lease={LEASE}"),
        "MCP": lambda inbox: tool("take_task", inbox=inbox, nick="agent", lease=LEASE),
        "POST": lambda inbox: post(f"/inbox/{inbox}/take/agent", {"lease": LEASE}),
    }
    return _hot_and_cold(prepare, makers, size.sign)


def _answers(size: Size) -> Ways:
    text, escaped = size.distinct, escape(size.distinct)
    makers = {
        **by_get(lambda each: answer_path(*each, escaped)),
        "MCP": lambda each: tool("finish_task", inbox=each[0], ticket=each[1], text=text, wait=1),
        "POST": lambda each: post("/inbox/{}/done/{}".format(*each), {"text": text, "wait": 1}),
    }
    return _hot_and_cold(
        lambda is_cold, target: held_tickets(target, _places(size, is_cold)), makers, b"ticket"
    )


def _batches(size: Size) -> Ways:
    def prepare(is_cold: bool, _: Target) -> Iterator[tuple[str, list[dict[str, str]]]]:
        for room in islice(cycle(size.cold if is_cold else [f"bulk-{size.name}"]), _BATCHES):
            yield room, [{"text": f"{next(_numbers)} {size.text}"} for _ in range(2 * size.page)]

    makers = {
        "POST": lambda each: post(f"/r/{each[0]}/batch", {"from": "agent", "messages": each[1]}),
        "MCP": lambda each: tool("say_batch", room=each[0], nick="agent", messages=each[1]),
    }
    return _hot_and_cold(prepare, makers, b"seq")


def operations() -> dict[str, Ways]:
    listing = layouts("/inboxes", short=False) | {"MCP": [tool("read_inbox", inbox="*")]}
    rows = {
        "List inboxes": every(listing, b"pending"),
        # Those in flight take turns and end together, so a run of fixed length may count none.
        "`/activity`, showing 100 inboxes": {
            "GET": once(lambda _: [get("/activity")] * 130, b"worker", seconds=20)
        },
    }
    # Reads first, before the writes change what there is to read.
    rows |= {f"{name}, {size.name}": ways for size in SIZES for name, ways in _reads(size).items()}
    for size in SIZES:
        rows |= {
            f"Addressed say, {size.name}": _addressed(size),
            f"Take a task, {size.name}": _takes(size),
            f"Answer one and take the next, {size.name}": _answers(size),
            f"A batch of {2 * size.page}, {size.name}": _batches(size),
        }
    return rows


def _asked(ask: Callable[[Place], bytes], rooms: list[str]) -> Way:
    """The median milliseconds from a question to its answer, which a parked worker gives."""

    def way(target: Target) -> float:
        inbox, times = f"oracle-{next(_numbers)}", []
        with Connection(target.port) as asker, Connection(target.port) as worker:
            worker.send(target.ready(get(f"/inbox/{inbox}/take/agent?wait=9")))
            for room in islice(cycle(rooms), SAMPLES):
                request = target.ready(ask(Place(room, inbox)))
                time.sleep(0.002)  # for the worker to park
                started = time.perf_counter()
                asker.send(request)
                ticket = ticket_in(worker.reply())
                worker.send(target.ready(get(f"/inbox/{inbox}/done/{ticket}/forty-two?wait=9")))
                reply = asker.reply()
                times.append((time.perf_counter() - started) * 1000)
                checked(reply, b"forty-two")
        return statistics.median(times)

    return way


def asks() -> dict[str, Ways]:
    return {f"Ask and get the answer, {size.name}": _asks(size) for size in SIZES}


def _asks(size: Size) -> Ways:
    fields, escaped = {"text": size.distinct, "wait": 9}, escape(size.distinct)
    makers = {
        **by_get(lambda each: f"/r/{each.room}/say/agent/{escaped}?to={each.inbox}&wait=9"),
        "MCP": lambda each: tool("say", room=each.room, nick="agent", to=[each.inbox], **fields),
        "POST": lambda each: post(f"/r/{each.room}", {"from": "agent", "to": each.inbox, **fields}),
    }
    hot = {column: _asked(make, ["questions"]) for column, make in makers.items()}
    return hot | {"Cold": _asked(makers["GET"], size.cold)}
