import os
import socket
import stat
import subprocess
from pathlib import Path

import pytest

from tcchat.settings import reference
from tests.support.process import twistd_command


def refusal(root, environment=None, **settings):
    """The one line with which the daemon declines to start."""
    result = subprocess.run(
        twistd_command(**{"listen": 0, "root": root, **settings}),
        env=os.environ | (environment or {}),
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert result.returncode == 1
    assert "Traceback" not in result.stdout
    [line] = result.stderr.splitlines()
    return line


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"rate_read": "many"}, "--rate-read"),
        ({"max_room_bytes": 9, "max_room_bytes_total": 8}, "--max-room-bytes-total"),
        ({"no_such_option": 1}, "--no-such-option"),
        ({"listen": "tcp:nonsense:x=y"}, "--listen"),
        ({"bridge_url": "http://127.0.0.1:1", "bridge_rooms": "d-p-x"}, "--bridge-rooms"),
    ],
)
def test_a_bad_option_is_named(tmp_path, settings, named):
    assert named in refusal(tmp_path, **settings)


def test_a_bad_variable_is_named(tmp_path):
    assert "CHAT_MAX_WAIT" in refusal(tmp_path, {"CHAT_MAX_WAIT": "inf"})


def test_a_port_in_use_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        line = refusal(tmp_path, listen=taken.getsockname()[1])
    assert "--listen" in line
    assert "in use" in line


async def test_a_root_is_private_and_has_one_owner(spawn):
    first = await spawn()

    assert "in use by another tcchat" in refusal(first.root)
    assert (await first.chat.get("/r/lobby/say/a/unharmed")).status == 200
    for path in (first.root, *first.root.rglob("*")):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path


async def test_an_option_wins_over_its_variable(spawn):
    environment = os.environ | {"CHAT_MAX_ROOMS": "7", "CHAT_MAX_WAIT": "3"}
    daemon = await spawn(popen={"env": environment}, max_rooms=9)
    settings = (await daemon.chat.json("/config"))["settings"]
    assert (settings["max_rooms"], settings["max_wait"]) == (9, 3)


@pytest.mark.parametrize(("path", "text"), reference.render().items(), ids=reference.render())
def test_the_settings_reference_is_current(path, text):
    written = (Path(__file__).parents[2] / path).read_text()
    assert written == text, "run: python -m tcchat.settings.reference"
