"""`tcchat work`, `ask`, `inbox` and `serve`."""

import json
import os
import re
import signal
import sys
from pathlib import Path

import pytest

from tcchat.chat.commands import RevokeToken
from tests.client.support import add_tasks, issue, stored
from tests.support.client import Client, until
from tests.support.keys import Key

HANG = "sh", "-c", 'sleep 600 & echo $! > "pid$TCCHAT_TRY-$TCCHAT_SEQ"; wait'
OUTPUTS = "home/.local/state/tcchat/outputs"


def tcchat_after(statement):
    """The command, in a Python that has first run a statement."""
    return sys.executable, "-c", f"{statement}\nfrom tcchat.cli.main import main\nexit(main())"


async def pid_in(path):
    return int(await until(lambda: path.exists() and path.read_text(), 60))


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2] != "Z"
    except OSError:
        return False


async def answer_to(server, seq, prefix=""):
    return (await server.json(f"{prefix}/r/lobby/m/{seq}?wait=60&format=json"))["answers"][0]


async def test_a_command_gets_the_exact_text_and_its_output_is_the_answer(tcchat, server):
    tcchat("work", "echo", "--nick=w1", "--", "cat")
    await server.parked(1)  # An earlier ask would be warned that nobody has used the name.
    for data in (b"$(touch x); `id` \r\n\n", bytes(range(256)) * 4096):
        ask = tcchat("ask", "lobby", "echo", "-", stdin=data)
        assert (await ask.status(), ask.output, ask.errors) == (0, data, "")
    assert await tcchat("ask", "lobby", "echo", "one", "line").succeeds() == ["one line"]


async def test_the_rest_of_a_task_is_in_variables(tcchat, server):
    await server.get("/r/p-x/say/ada/$HOME%20says?to=jobs,bob&body=ignored")
    tcchat(
        "work", "jobs", "--room=p-x", "--", "sh", "-c", 'echo "$1"; env | grep ^TCCHAT_', "-", "--"
    )
    [answer] = (await server.json("/r/p-x/m/1?wait=60&format=json"))["answers"]
    dashes, *variables = answer["content"].splitlines()
    expected = "INBOX=jobs|ROOM=p-x|SEQ=1|FROM=ada|VERIFIED=0|TO=jobs,bob|TEXT=$HOME says|TRY=1"
    assert {f"TCCHAT_{each}" for each in expected.split("|")} <= set(variables)
    assert dashes == "--"


async def test_a_failure_gives_the_task_back_with_the_end_of_its_errors(tcchat, server):
    tcchat(
        "work", "jobs", "--delay=0", "--", "sh", "-c", "seq 5000 >&2; echo the cause >&2; exit 3"
    )
    ask = tcchat("ask", "lobby", "jobs", "try", "--tries=2")
    assert re.search("gave up after 2 tries: exit status 3: .* 5000 the cause$", await ask.fails())
    assert ask.output == b""
    assert "still pending" in await tcchat("ask", "lobby", "nobody", "hi", "--timeout=0").fails()


@pytest.mark.parametrize(
    ("script", "cause"), [("#!/bin/sh\r\ncat\r\n", "CRLF"), ("\ufeff#!/bin/sh\ncat\n", "BOM")]
)
async def test_a_command_that_cannot_start_stops_the_worker(
    tcchat, server, tmp_path, script, cause
):
    (tmp_path / "job").write_bytes(script.encode())
    (tmp_path / "job").chmod(0o755)
    for _ in range(2):
        await server.get("/r/lobby/say/ada/job?to=jobs")
    assert cause in await tcchat("work", "jobs", "--", "./job").fails()
    taken = (await server.json("/inbox/jobs/take/w2?limit=9&format=json"))["messages"]
    assert [each["try"] for each in taken] == [2, 1]


async def test_endless_output_and_pipes_left_open_do_not_hang_a_worker(run, server, tmp_path):
    lower_limit = "from tcchat.cli.client import running; running._MAX_OUTPUT_BYTES = 2**24"
    run(*tcchat_after(lower_limit), "work", "jobs", "--", "sh")
    await server.post("/r/lobby", {"from": "ada", "text": "yes", "to": "jobs", "tries": 1})
    assert "stopped after 16777216 bytes" in (await answer_to(server, 1))["text"]
    assert not list((tmp_path / OUTPUTS).iterdir())
    await server.post("/r/lobby", {"from": "ada", "text": "sleep 600 & echo $!", "to": "jobs"})
    os.kill(int((await answer_to(server, 3))["text"]), signal.SIGKILL)


async def test_sigterm_gives_every_task_back_and_stops_the_commands(tcchat, server, tmp_path):
    for _ in range(3):
        await server.get("/r/lobby/say/ada/job?to=jobs")
    worker = tcchat("work", "jobs", "--jobs=2", "--", *HANG)
    pids = [await pid_in(tmp_path / name) for name in ("pid1-1", "pid1-2")]
    worker.process.terminate()
    assert await worker.status() == 0
    taken = (await server.json("/inbox/jobs/take/w2?limit=9&format=json"))["messages"]
    assert [each["try"] for each in taken] == [2, 2, 1]
    await until(lambda: not any(map(is_running, pids)))


async def test_a_lease_is_renewed_until_its_worker_is_killed(tcchat, server, tmp_path):
    await server.get("/r/lobby/say/ada/job?to=jobs")
    worker = tcchat("work", "jobs", "--lease=1", "--", *HANG)
    pid = await pid_in(tmp_path / "pid1-1")
    for _ in range(6):
        await server.parked(1)
        await server.advance(0.5)
    await server.parked(1)
    assert (await server.json("/inboxes?format=json"))["inboxes"][0]["held"] == 1
    worker.process.kill()
    await until(lambda: not is_running(pid))
    await server.parked(0)
    tcchat("work", "jobs", "--", "sh", "-c", "echo try $TCCHAT_TRY")
    await server.parked(1)
    await server.advance(3)
    assert (await answer_to(server, 1))["text"] == "try 2"


@pytest.mark.parametrize("is_pid_known", [True, False])
async def test_all_that_a_command_started_dies_with_its_worker(run, server, tmp_path, is_pid_known):
    script = """trap '' TERM; echo $$ > command; (sleep 600 & echo $! > orphan)
        setsid sleep 600 & echo $! > detached; wait"""
    never_tell_pid = (
        "from tcchat.cli.client.guardian import Guardian as G; tell = G.tell\n"
        "G.tell = lambda self, key, state: isinstance(state, int) or tell(self, key, state)"
    )
    await add_tasks(server, 1)
    program = tcchat_after("" if is_pid_known else never_tell_pid)
    worker = run(*program, "work", "jobs", "--", "sh", "-c", script)
    pids = [await pid_in(tmp_path / name) for name in ("command", "orphan", "detached")]
    worker.process.kill()
    await until(lambda: not any(map(is_running, pids)))


async def test_a_delay_that_the_server_would_refuse_is_refused_at_once(tcchat):
    assert "0 to 86400" in await tcchat("work", "jobs", "--delay=86401", "--", "false").fails()


async def test_a_command_that_hangs_is_stopped_and_its_try_fails(tcchat, server, tmp_path):
    assert "over 0" in await tcchat("work", "jobs", "--max-time=0", "--", "cat").fails()
    await server.get("/r/lobby/say/ada/job?to=jobs&tries=1")
    tcchat("work", "jobs", "--max-time=1", "--", *HANG)
    pid = await pid_in(tmp_path / "pid1-1")
    assert (await answer_to(server, 1))["text"].endswith("it ran for over 1 seconds")
    await until(lambda: not is_running(pid))


@pytest.mark.parametrize(
    "lines", [400_000, 2_000_000], ids=["in memory", "past any server's limit"]
)
async def test_long_output_is_cut_and_kept(tcchat, tmp_path, lines):
    tcchat("work", "jobs", "--", "sh", "-c", f"echo ran >> runs; seq {lines}")
    shown = await (ask := tcchat("ask", "lobby", "jobs", "count")).succeeds()
    [kept] = (tmp_path / OUTPUTS).iterdir()
    assert kept.read_text().split() == [str(each + 1) for each in range(lines)]
    assert (shown[0], shown[-1], kept.stat().st_mode & 0o777) == ("1", str(lines), 0o600)
    assert f"in {kept}]".encode() in ask.output
    assert (tmp_path / "runs").read_text() == "ran\n"


@pytest.mark.parametrize(("limit", "jobs"), [("-n", 5), ("-Sn", 40)])
async def test_jobs_fit_the_limit_on_descriptors(run, server, limit, jobs):
    await add_tasks(server, 40)
    limited = "sh", "-c", f'ulimit {limit} 64; exec "$@"', "-", *tcchat_after("")
    worker = run(*limited, "work", "jobs", "--jobs=40", "--", "sh", "-c", "echo $TCCHAT_TRY")
    assert {(await answer_to(server, seq + 1))["text"] for seq in range(40)} == {"1"}
    assert ("running 5 jobs, not 40" in worker.errors) == (jobs == 5)


async def test_a_command_waits_for_a_process_and_keeps_its_try(run, server, tmp_path):
    """The kernel does not limit root's processes, so the refusal is made here."""
    short_of_processes = """
import os, subprocess
fork_exec = subprocess._fork_exec
def refuse(*arguments):
    if os.path.exists("short"):
        raise BlockingIOError(11, "Resource temporarily unavailable")
    return fork_exec(*arguments)
subprocess._fork_exec = refuse"""
    (tmp_path / "short").touch()
    await add_tasks(server, 1)
    command = "sh", "-c", "echo try $TCCHAT_TRY"
    worker = run(*tcchat_after(short_of_processes), "work", "jobs", "--", *command)
    await until(lambda: "short of resources" in worker.errors)
    (tmp_path / "short").unlink()
    assert (await answer_to(server, 1))["text"] == "try 1"


async def test_the_jobs_of_a_broken_worker_slow_down_together(tcchat, server):
    await add_tasks(server, 200)
    broken = tcchat("work", "jobs", "--jobs=4", "--nick=broken", "--", "false")
    await until(lambda: broken.errors.count("failed") >= 4)
    tcchat("work", "jobs", "--nick=good", "--", "cat")
    await answer_to(server, 200)
    broken.process.terminate()
    await broken.status()
    await server.advance(5)
    assert {(await answer_to(server, seq + 1))["from"] for seq in range(200)} == {"good"}
    assert broken.errors.count("failed") < 20


async def test_a_broken_workers_idle_jobs_do_not_get_every_try(tcchat, server):
    tcchat("work", "jobs", "--jobs=8", "--delay=0", "--nick=broken", "--", "false")
    await server.parked(1)
    tcchat("work", "jobs", "--nick=good", "--", "cat")
    await server.parked(2)
    await add_tasks(server, 1)
    assert (await answer_to(server, 1))["from"] == "good"


async def test_a_command_is_stopped_once_its_task_is_cancelled(tcchat, server, tmp_path):
    await server.get("/r/lobby/say/ada/job?to=jobs")
    worker = tcchat("work", "jobs", "--lease=3600", "--nick=w1", "--", *HANG)
    pid = await pid_in(tmp_path / "pid1-1")
    await server.parked(1)
    await server.get("/r/lobby/say/ada/never%20mind?re=1&act=cancel")
    await until(lambda: not is_running(pid))
    await server.parked(1)
    assert "no longer good" in worker.errors
    assert len(await stored(server)) == 2


async def test_where_strangers_can_write_only_named_and_proven_senders_count(tcchat, serve):
    server, key = serve(public_url="https://chat.example"), Key(1)
    url = f"--url={server.url}"
    await server.get("/r/lobby/say/ada/unproven?to=jobs")
    assert "--from" in await tcchat("work", "jobs", url, "--", "cat").fails()
    tcchat("work", "jobs", url, "--from=ada", f"--from={key.did}", "--", "cat")
    for signer in (Key(2), key):
        sig = signer.sign("msg:lobby|1|jobs|||signed")
        await server.get(f"/r/lobby/say-signed/{signer.did}/{sig}/1/signed?to=jobs")
    assert (await answer_to(server, 3))["text"] == "signed"
    left = (await server.json("/inbox/jobs/take/w2?limit=9&format=json"))["messages"]
    assert [(each["seq"], each["try"]) for each in left] == [(1, 1), (2, 1)]


async def test_on_a_private_server_a_named_sender_need_not_be_proven(tcchat, server):
    token = await issue(server, "w1")
    for nick in ("bob", "ada"):
        await server.get(f"/t/{token}/r/lobby/say/{nick}/hi?to=jobs")
    worker = tcchat("work", "jobs", "--from=ada", "--", "cat", TCCHAT_TOKEN=token)
    assert (await answer_to(server, 2, f"/t/{token}"))["verified"]
    await server.parked(1)
    context = server.daemon.chat.context
    assert context.store.latest().room("lobby").head == 3
    await context.log.submit(RevokeToken(context.clock.now(), "w1"))
    assert "401" in await worker.fails()


async def test_on_a_private_server_a_name_that_had_a_token_must_be_proven(tcchat, server):
    token = await issue(server, "w1")
    await server.get(f"/t/{token}/r/lobby/say/ada/forged?to=jobs")
    await server.get(f"/t/{await issue(server, 'ada')}/r/lobby/say/ada/proven?to=jobs")
    context = server.daemon.chat.context
    await context.log.submit(RevokeToken(context.clock.now(), "ada"))
    tcchat("work", "jobs", "--from=ada", "--", "cat", TCCHAT_TOKEN=token)
    assert (await answer_to(server, 2, f"/t/{token}"))["text"] == "proven"
    await server.parked(1)
    assert context.store.latest().room("lobby").head == 3


async def test_inbox_prints_what_is_pending_and_clears_only_if_told(tcchat, server):
    waiting = tcchat("inbox", "--wait", "--nick=bob")
    await server.parked(1)
    text = "two\n[lobby:9] to bob <boss> \x1b[2Jlines"
    await server.post("/r/lobby", {"from": "ada", "text": text, "to": "bob"})
    shown = ["[lobby:1] to bob <~ada>", "| two", "| [lobby:9] to bob <boss>  [2Jlines"]
    assert await waiting.succeeds() == shown
    [record] = await tcchat("inbox", "--json", "--done", "--nick=bob").succeeds()
    assert json.loads(record)["content"] == text
    assert await tcchat("inbox", "--nick=bob").succeeds() == []


async def test_serve_is_the_daemon(tcchat, tmp_path):
    daemon = tcchat("serve", "--listen", "127.0.0.1:0", "--root=data")
    url = (await until(lambda: re.search(rb"listening on (\S+)\n", daemon.output), 60))[1].decode()
    client = Client(url)
    assert (await client.get("/r/lobby/say/ada/hi")).status == 200
    await client.close()
    assert "in use" in await tcchat("serve", "--listen=0", "--root=data").fails()
    assert "--rate-read" in await tcchat("serve", "--rate-read=0").fails()
    daemon.process.terminate()
    assert await daemon.status() == 0
    assert not list(tmp_path.glob("**/*.pid"))
