"""Each CLI in a terminal, as a person would use it."""

import time
from threading import Event

import psutil
import pytest

from tcchat.client.projects import find_project
from tests.agents.machine import tool, until

waking_clis = pytest.mark.parametrize("cli", ["claude", "codex"])


def listening(member, name):
    until(lambda: any(each.name == name and each.waiting for each in member.members()))


def settle(machine, cli, terminal):
    """Return the number of requests to the model, once they have stopped."""
    while True:
        count = len(machine.model.requests[cli])
        time.sleep(1.5)
        if terminal.is_idle() and count == len(machine.model.requests[cli]):
            return count


def times_told(request, seq):
    return str(request).count(f"[lobby:{seq}] a task")


@waking_clis
def test_an_idle_session_wakes_for_each_task_until_the_user_quits(machine, cli):
    ada, bob = machine.member("ada"), machine.join("bob", cli)

    def wake():
        seq = ada.say("lobby", f"task {time.time()}", to="bob").seq
        return machine.told(cli, f"[lobby:{seq}] a task"), seq

    ada.say("lobby", "sent before the start", to="bob")
    terminal = machine.session(cli)
    machine.told(cli, "[lobby:1] a task")
    turns = settle(machine, cli, terminal)
    ada.say("lobby", "main is frozen", to="bob", act="fyi")
    ada.say("lobby", "thanks", re=bob.say("lobby", "it is done", re=1).seq)
    assert settle(machine, cli, terminal) == turns

    terminal.type("half a thought")
    request, _ = wake()
    assert "half a thought" not in request
    settle(machine, cli, terminal)
    assert "half a thought" in terminal.screen

    answered = Event()
    machine.model.scripts[cli].append(lambda _: (answered.wait(90), "too late")[1])
    terminal.press("Enter")
    machine.told(cli, "half a thought")
    terminal.press("Escape")
    until(lambda: "nterrupted" in terminal.screen or terminal.is_idle())
    answered.set()
    wake()
    settle(machine, cli, terminal)

    terminal.press("C-u")
    terminal.enter("/clear")
    settle(machine, cli, terminal)
    terminal.enter("carry on")
    assert "your name is bob." in machine.told(cli, "carry on")
    settle(machine, cli, terminal)
    _, seq = wake()
    settle(machine, cli, terminal)
    assert times_told(machine.model.requests[cli][-1], seq) == 1

    terminal.enter("/quit")
    terminal.shows("It has quit.")
    turns = len(machine.model.requests[cli])
    ada.say("lobby", "is anyone there?", to="bob")
    assert settle(machine, cli, terminal) == turns


@waking_clis
def test_waking_pauses_until_a_person_prompts(machine, cli):
    ada = machine.member("ada")
    machine.join("bob", cli, "--max-wakes=2")
    terminal = machine.session(cli)
    listening(ada, "bob")
    for seq in 1, 2:
        ada.say("lobby", f"task {seq}", to="bob")
        machine.told(cli, f"[lobby:{seq}] a task")
        turns = settle(machine, cli, terminal)
    terminal.shows("paused")
    ada.say("lobby", "task 3", to="bob")
    assert settle(machine, cli, terminal) == turns
    terminal.enter("I am back")
    machine.told(cli, "[lobby:3] a task")
    settle(machine, cli, terminal)
    ada.say("lobby", "task 4", to="bob")
    machine.told(cli, "[lobby:4] a task")


@pytest.mark.parametrize("cli", ["claude", "codex", "gemini"])
def test_unanswered_mail_is_shown_again_after_compaction(machine, cli):
    ada = machine.member("ada")
    machine.join("bob", cli)
    terminal = machine.session(cli)
    ada.say("lobby", "which port?", to="bob")
    for number in range(3):
        words = " ".join(f"{number}-{each}" for each in range(900))
        machine.model.scripts[cli].append(f"{words} so many words")
        terminal.enter(f"prompt {number}")
        machine.told(cli, f"prompt {number}")
        settle(machine, cli, terminal)
    terminal.enter("/compress" if cli == "gemini" else "/compact")
    until(lambda: any(e in terminal.screen.lower() for e in ("compacted", "history compressed")))
    settle(machine, cli, terminal)
    terminal.enter("what now")
    request = machine.told(cli, "what now")
    assert "This mail is unanswered:\\n[lobby:1] a task" in str(request).split("so many words")[-1]


@waking_clis
def test_each_session_has_a_name_of_its_own(machine, cli):
    ada = machine.member("ada")
    machine.join("bob", cli)
    machine.join("eve", cli, cwd=machine.other)
    second = "bob--fix-tests" if cli == "claude" else "bob--2"
    first = machine.session(cli)
    listening(ada, "bob")
    titled = machine.session(cli, *["-n", "Fix tests"] * (cli == "claude"), cwd=machine.worktree)
    listening(ada, second)
    machine.session(cli, cwd=machine.other)
    listening(ada, "eve")

    def answers(name):
        room = f"room-{time.time_ns()}"
        machine.model.scripts[cli].append(tool(cli, "say", room=room, re=1, text="it is I"))
        return ada.ask(room, name, "who is there?", timeout=90).label == name

    for name, terminal in (second, titled), ("bob", first), ("eve", machine.terminals[-1]):
        assert answers(name)
        settle(machine, cli, terminal)
    assert len(machine.model.requests[cli]) == 6

    project = find_project(machine.project).name
    machine.model.scripts[cli].append(tool(cli, "lock", paths=["web/"]))
    titled.enter("lock it")
    assert [each.nick for each in until(lambda: ada.locks(project))] == [second]
    settle(machine, cli, titled)
    titled.enter("/quit")
    titled.shows("It has quit.")
    until(lambda: not ada.locks(project))
    ada.say("lobby", "too late", to=second)
    machine.told(cli, f"session {second} has ended")

    first.enter("/quit")
    first.shows("It has quit.")
    resume = ["--continue"] if cli == "claude" else ["resume", "--last"]
    resumed = machine.session(cli, *resume, cwd=machine.worktree)
    listening(ada, second)
    settle(machine, cli, resumed)
    assert answers(second)


def test_codexs_watcher_ends_with_its_daemon(machine):
    def running(word):
        found = psutil.process_iter(["cmdline", "environ"])
        ours = [e for e in found if (e.info["environ"] or {}).get("HOME") == str(machine.home)]
        return [each for each in ours if word in (each.info["cmdline"] or [])]

    ada = machine.member("ada")
    machine.join("bob", "codex")
    terminal = machine.session("codex")
    listening(ada, "bob")
    assert running("watch")
    terminal.enter("/quit")
    terminal.shows("It has quit.")
    machine.run("codex", "app-server", "daemon", "stop")
    until(lambda: not running("watch"))


def test_a_task_that_an_interrupted_gemini_call_took_is_given_back(machine):
    ada = machine.member("ada")
    machine.join("bob", "gemini")
    terminal = machine.session("gemini")
    machine.model.scripts["gemini"].append(
        tool("gemini", "take_task", inbox="jobs", wait=300, lease=3600)
    )
    terminal.enter("take one")
    listening(ada, "bob")
    terminal.press("Escape")
    terminal.shows("cancelled")
    ada.say("lobby", "build it", to="jobs")
    task = ada.take("jobs", wait=90)
    assert (task.text, task.attempt) == ("build it", 2)


def test_claude_code_asks_codex_for_a_review(machine):
    watcher = machine.member("ada")
    machine.join("author", "claude")
    machine.join("reviewer", "codex")
    claude = machine.session("claude")
    machine.session("codex")
    listening(watcher, "author")
    listening(watcher, "reviewer")
    scripts, asked = machine.model.scripts, Event()
    scripts["claude"] += [
        tool("claude", "say", room="review", to=["reviewer"], text="please", body="def f(): ..."),
        lambda _: (asked.set(), "I have asked.")[1],
        tool("claude", "read_inbox"),
    ]
    answer = tool("codex", "say", room="review", re=1, text="f needs a docstring")
    scripts["codex"].append(lambda _: (asked.wait(90), until(claude.is_idle), answer)[2])
    claude.enter("have it reviewed")
    machine.told("codex", "def f(): ...")
    request = machine.told("claude", "f needs a docstring")
    assert "the outcome of your task 1 (done), from reviewer (proven)" in request
