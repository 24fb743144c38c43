"""A daemon refuses a store that is damaged or too new, and overwrites nothing."""

import shutil
from random import Random

import lmdb
import pytest
import pytest_twisted

from tests.faults.support import SOAK, Program
from tests.faults.workload import Workload
from tests.support.process import twistd_command
from tests.support.server import Server


def cut_short(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def overwrite(path):
    path.write_bytes(Random(0).randbytes(path.stat().st_size))


def swap(path):
    [other] = set(path.parent.parent.glob("*/data.mdb")) - {path}
    shutil.copy(other, path)


def make_newer(path):
    with lmdb.open(str(path.parent), max_dbs=1) as env, env.begin(write=True) as txn:
        txn.put(b"format", b"999", db=env.open_db(b"meta", txn))


REFUSALS = {
    cut_short: "restore it from a backup",
    make_newer: "upgrade tcchat",
    overwrite: "restore it from a backup",
    swap: "restore it from a backup",
}
CASES = [(store, damage) for store in ("chat", "feed") for damage in REFUSALS]


@pytest_twisted.async_fixture(scope="module")
async def healthy(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("healthy") / "root", feed_listen=0).start()
    try:
        async with Workload([server]).running() as workload:
            await workload.progress(50)
    finally:
        await server.stop()
    return server.root


@pytest.mark.parametrize(("store", "damage"), CASES if SOAK else CASES[::5])
async def test_the_refusal_names_the_store_and_the_way_out(healthy, tmp_path, store, damage):
    root = shutil.copytree(healthy, tmp_path / "root")
    damage(root / store / "data.mdb")
    before = {path: path.read_bytes() for path in root.glob("*/data.mdb")}
    _, *arguments = twistd_command(root=root, listen=0, feed_listen=0)
    with Program("twistd", *arguments) as daemon:
        status, output = await daemon.result()
    assert status == 1
    assert output.splitlines()[-1].startswith(f"tcchat: {root / store} ")
    assert REFUSALS[damage] in output
    assert "Traceback" not in output
    assert "listening" not in output
    assert {path: path.read_bytes() for path in before} == before
