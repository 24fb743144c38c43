"""The wheel holds everything that the daemon needs outside a checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]
SOURCES = ("setup.cfg", "pyproject.toml", "README.md", "LICENSE", "tcchat", "twisted")


def test_the_wheel_is_complete_and_twistd_finds_its_plugin(tmp_path):
    source, installed = tmp_path / "source", tmp_path / "installed"
    source.mkdir()
    for name in SOURCES:
        if (CHECKOUT / name).is_file():
            shutil.copy(CHECKOUT / name, source)
        else:
            litter = shutil.ignore_patterns("__pycache__", "dropin.cache")
            shutil.copytree(CHECKOUT / name, source / name, ignore=litter)
    expected = {str(each.relative_to(source)) for each in source.glob("*/**/*") if each.is_file()}
    build = f"from setuptools.build_meta import build_wheel; build_wheel({str(tmp_path)!r})"
    subprocess.run([sys.executable, "-c", build], cwd=source, check=True, capture_output=True)

    [wheel] = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == expected
        archive.extractall(installed)
    # -S keeps the editable install of the checkout off the path.
    path = f"{installed}:{sysconfig.get_path('purelib')}"
    twistd = [sys.executable, "-S", "-c", "from twisted.scripts.twistd import run; run()"]
    result = subprocess.run(
        [*twistd, "tcchat", "--help"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": path},
        capture_output=True,
        text=True,
    )
    assert "--feed-listen" in result.stdout
