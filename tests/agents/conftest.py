import os
import shutil
import socket
import tempfile
from pathlib import Path

import pytest

from tests.agents.machine import PROGRAMS, Machine
from tests.support.process import program


@pytest.fixture
def machine(monkeypatch):
    """The real programs must reach nothing but the scripted model and the daemon."""
    if not PROGRAMS.exists():
        cannot = pytest.fail if os.environ.get("CI") else pytest.skip
        cannot("the pinned CLIs are not installed: run make test-agents")
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        pytest.skip("this is no network namespace with only loopback: run make test-agents")
    for name in "node", "tmux", "git":
        program(name)
    for name in [each for each in os.environ if each.startswith("TCCHAT_")]:
        monkeypatch.delenv(name)
    # A socket's path must be short, and pytest's own directories are not.
    root = Path(tempfile.mkdtemp(prefix="agents")).resolve()
    machine = Machine(root)
    yield machine
    for terminal in machine.terminals:
        print(terminal.screen.strip())
    machine.close()
    shutil.rmtree(root, ignore_errors=True)
