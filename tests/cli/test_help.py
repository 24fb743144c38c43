"""What --help prints."""

import pytest

from tests.cli.operating import tcchat


@pytest.mark.parametrize(
    ("command", "start"), [((), "commands:\n  COMMAND\n"), (("token",), "actions:\n  ACTION\n")]
)
async def test_a_list_of_commands_follows_its_heading(command, start):
    run = await tcchat(*command, "--help")
    assert run.status == 0
    assert start in run.out
