import argparse
import importlib
import os
import platform
import resource
import tempfile
from pathlib import Path

from bench.noise import Steal
from bench.report import Run

USUAL = (
    "nchan",
    "redis",
    "fleet",
    "mixed",
    "fairness",
    "slow_disk",
    "operations",
    "inboxes",
    "plans",
    "finding",
    "tokens",
    "private",
    "clients",
    "feed",
    "bridge",
    "cluster",
    "admin",
)
LONGER = ("scale", "flood", "large_feed")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench")
    parser.add_argument("suites", nargs="*", help=f"of {', '.join(USUAL + LONGER)}")
    parser.add_argument("--seconds", type=int, default=3, help="of each wrk run")
    parser.add_argument("--repeats", type=int, default=3, help="of each run; the best counts")
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - {*USUAL, *LONGER}:
        parser.error(f"no such suite: {', '.join(unknown)}")

    _, descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (descriptors, descriptors))
    print(f"{os.cpu_count()} {platform.machine()} cores, Python {platform.python_version()}")
    # Not under /tmp, which may be memory, where a sync costs nothing.
    scratch = Path("build").resolve()
    scratch.mkdir(exist_ok=True)
    for name in arguments.suites or USUAL:
        print(f"\n## {name}", flush=True)
        with tempfile.TemporaryDirectory(dir=scratch) as directory:
            suite = importlib.import_module(f"bench.suites.{name}")
            steal = Steal()
            suite.measure(Run(Path(directory), arguments.seconds, arguments.repeats))
            print(f"\nThe host withheld {steal.share:.1%} of the CPU time.")


main()
