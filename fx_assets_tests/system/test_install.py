"""Installs outside the checkout, run by a user who is not root."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from fx_assets_tests.system.processes import BIN, ROOT, serving, session_of, wait_for

pytestmark = pytest.mark.slow

NAMED_PYTHONS = os.environ.get("INSTALL_TEST_PYTHONS", "").split()
PYTHONS = NAMED_PYTHONS or [sys.executable]


@pytest.fixture
def place():
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o777)
        yield Path(folder)


@pytest.mark.parametrize(("origin", "python"), [("wheel", PYTHONS[0]), ("git", PYTHONS[-1])])
def test_an_installed_copy_syncs_and_serves(place, sql, origin, python):
    def uv(*arguments):
        subprocess.run([BIN / "uv", "--quiet", *arguments], check=True, cwd=place)

    if origin == "wheel":
        uv("build", "--wheel", "--out-dir", place, ROOT)
        (package,) = place.glob("*.whl")
    else:
        package = f"git+file://{ROOT}"
    uv("venv", "--python", python, "venv")
    # Linked files would keep the cache's permissions.
    options = ["--python", "venv", "--compile-bytecode", "--link-mode", "copy"]
    uv("pip", "install", *options, "-c", shutil.copy(ROOT / "constraints.txt", place), package)

    env = {name: text for name, text in os.environ.items() if name != "FX_HOME"}
    user = {"cwd": place, "env": env | {"HOME": str(place), "FX_UNTIL": "2004-01-02"}}
    if NAMED_PYTHONS and os.geteuid() == 0:
        user |= {"user": "nobody", "group": "nogroup", "extra_groups": []}
    command = place / "venv" / "bin" / "fx-assets"
    synced = subprocess.run([command, "sync", "--offline"], capture_output=True, text=True, **user)
    assert synced.returncode == 0, synced.stderr
    assert "Warning" not in synced.stderr
    assert sql("SELECT max(model_version) FROM fx_forecasts", place / "fx_data") == [(1,)]

    moved = place / "copied home"
    subprocess.run(["cp", "-r", place / "fx_data", moved], check=True, **user)
    shutil.rmtree(place / "fx_data")
    user["env"] |= {"FX_HOME": str(moved), "FX_UNTIL": "2004-01-05"}
    with serving(place / "log", (command, "dev"), **user) as ui:
        assert ui.partitions() == (1828, 0, 0)
        assert [run["jobName"] for run in ui.runs()].count("retrain") == 1
        forecasts = "SELECT count(DISTINCT as_of), max(model_version) FROM fx_forecasts"
        wait_for(lambda: sql(forecasts, moved) == [(2, 1)])
        ui.process.terminate()
        assert ui.process.wait(40) == 0
        wait_for(lambda: not session_of(ui.process), 5)
