"""Earlier releases, taken from the clone's history where there is one."""

import os
import subprocess
from pathlib import Path

import pytest

FORMAT_2, FORMAT_3 = "c2182a0", "b9e31bd"
"""These are the last commits that wrote each of those chat formats."""


def checked_out(commit, directory):
    """Return the `popen` options that start a process of that release."""
    command = ["git", "-C", Path(__file__).parents[2], "archive", commit, "tcchat", "twisted"]
    try:
        archive = subprocess.run(command, capture_output=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError):
        pytest.skip(f"this checkout's history lacks {commit}")
    source = directory / commit
    source.mkdir()
    subprocess.run(["tar", "-x", "-C", source], input=archive, check=True)
    return {"cwd": source, "env": os.environ | {"PYTHONPATH": str(source)}}
