"""Each program in examples/ does what it says."""

import os
import sys
from pathlib import Path

import pytest

from tests.support.process import BIN

EXAMPLES = Path(__file__).parents[2] / "examples"
README = (EXAMPLES.parent / "README.md").read_text()
OUTPUTS = {
    "approval": [
        "declined: deploys:1 is failed for bob: mend the tests first",
        "approved: go ahead",
    ],
    "fan_out": [" ".join(str(number**2) for number in range(20))],
    "plan": [
        "build is done, test is failed, ship is failed",
        "build is done, test is done, ship is done",
        "ship(test(build()))",
    ],
}


@pytest.mark.parametrize("name", sorted({each.stem for each in EXAMPLES.glob("*.py")} - {"worker"}))
async def test_an_example_prints_its_result(run, name):
    example = run(sys.executable, EXAMPLES / f"{name}.py")
    assert await example.succeeds() == OUTPUTS[name]
    assert "Traceback" not in example.errors


async def test_the_worker_is_the_readmes(run, tcchat):
    run(sys.executable, EXAMPLES / "worker.py")
    assert await tcchat("ask", "lobby", "shout", "hello").succeeds() == ["HELLO"]
    assert (EXAMPLES / "worker.py").read_text() in README


async def test_the_readmes_plan_runs(run):
    plan = README.partition("**A plan runs.**")[2].split("```")[1].removeprefix("sh")
    path = f"{BIN}:{os.environ['PATH']}"
    printed = await run("sh", "-ec", f"trap 'kill $!' EXIT\n{plan}", PATH=path).succeeds()
    assert [line.split()[-1] for line in printed[2:]] == ["build", "BUILD", "test", "TEST"]
