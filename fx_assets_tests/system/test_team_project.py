"""A team's project outside the checkout: the wheel, their own code, and a newer Dagster.

DAGSTER_PATCHES, such as `1.13.28 1.13.29`, runs the parity test on other releases.
"""

import json
import os
import subprocess
import sys

import pytest

from fx_assets.defs.instance import open_instance, patches, prepare
from fx_assets_tests.defs.team import manuals_module
from fx_assets_tests.system import processes
from fx_assets_tests.system.processes import BIN, ROOT, serving, wait_for
from fx_assets_tests.test_docs import recipe

pytestmark = pytest.mark.slow

NEWEST = patches.TESTED[-1]
CORE = ("dagster", "dagster-graphql", "dagster-pipes", "dagster-shared")
LOCATION = """import dagster as dg
import our_fx
from fx_assets.definitions import build_definitions

defs = dg.Definitions.merge(dg.load_definitions_from_module(our_fx), build_definitions())
"""
GOOD, BAD, LATER = "2004-01-05", "2004-01-06", "2004-01-07"


def uv(*arguments):
    subprocess.run([BIN / "uv", "--quiet", *arguments], check=True)


@pytest.fixture(autouse=True)
def keep_bytecode(monkeypatch):
    """Compiling only what is imported is quicker than compiling everything at each install."""
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "")


@pytest.fixture(scope="module")
def install(tmp_path_factory):
    """Not every release has a dagster-pandera and a web server, so it is an override."""
    folder = tmp_path_factory.mktemp("team")
    uv("build", "--wheel", "--out-dir", folder, ROOT)
    uv("venv", "--python", sys.executable, folder / "venv")
    pins = (ROOT / "constraints.txt").read_text().splitlines()
    others = [pin for pin in pins if pin.partition("==")[0] not in CORE]
    (folder / "constraints.txt").write_text("\n".join(others))

    def with_dagster(release):
        (folder / "overrides.txt").write_text("\n".join(f"{name}=={release}" for name in CORE))
        files = ["-c", folder / "constraints.txt", "--overrides", folder / "overrides.txt"]
        options = ["--python", folder / "venv", *files]
        uv("pip", "install", *options, *folder.glob("*.whl"), "pytest")
        said = subprocess.check_output([folder / "venv/bin/dagster", "--version"], text=True)
        assert said.split()[-1] == release
        return folder / "venv" / "bin"

    return with_dagster


@pytest.mark.parametrize("release", os.environ.get("DAGSTER_PATCHES", NEWEST).split())
def test_the_faster_storage_writes_what_that_release_does(install, release, tmp_path):
    tests = "fx_assets_tests/defs/test_event_storage.py"
    options = ["-m", "", "--basetemp", tmp_path, "-W", "ignore:Found version mismatch"]
    command = [install(release) / "python", "-m", "pytest", *options, tests]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_its_daemon_and_sync_hold_the_day_that_its_check_refuses(
    install, server, home, tmp_path, monkeypatch, sql, stored_days
):
    def sync(folder, code):
        done = subprocess.run([folder / "fx-assets", "sync"], capture_output=True, text=True)
        assert (done.returncode, "Traceback" in done.stderr) == (code, False), done.stderr
        return done.stderr

    theirs = install(NEWEST)
    (project := tmp_path / "project").mkdir()
    monkeypatch.chdir(project)
    # The ECB has the rupee only from 2009 on.
    (project / "our_fx.py").write_text(manuals_module().replace('"INR"', '"ISK"'))
    (project / "my_trainer.py").write_text(recipe("docs/model.md", "def train("))
    (project / "location.py").write_text(LOCATION)
    (tmp_path / "treasury.csv").write_text(f"day,base,quote,rate\n{GOOD},EUR,USD,1.25\n")
    settings = {"FX_MODEL": "my_trainer:train", "FX_UNTIL": BAD, "HOME": str(tmp_path)}
    for name, text in (settings | {"DAGSTER_HOME": str(prepare(home))}).items():
        monkeypatch.setenv(name, text)
    server.edit(BAD, ISK=None)

    # The home begins on the pinned release.
    processes.run("sync --offline --no-model --to 2004-01-02")
    with serving(tmp_path / "log", (theirs / "dagster", "dev", "-f", "location.py")) as ui:
        wait_for(lambda: "model promoted" in " ".join(server.titles()), 400)
        wait_for(lambda: sql("FROM fx_forecasts") and sql("FROM fx_quarantine"))
        assert ui.partitions()[1] == 1
    assert sql("SELECT as_of::VARCHAR, rule FROM fx_quarantine") == [
        (BAD, "validated_rates:has_rupee")
    ]
    assert stored_days()[-1] == GOOD

    # A command that lacks the location's check publishes nothing, on either release.
    monkeypatch.setenv("FX_UNTIL", LATER)
    assert "the code location location.py" in sync(BIN, 1)
    assert stored_days()[-1] == GOOD
    monkeypatch.setenv("FX_DEFINITIONS", "our_fx")
    assert f"Held {BAD}" in sync(theirs, 1)
    assert stored_days()[-2:] == [GOOD, LATER]

    select = ["--select", "treasury_rates,sterling_high"]
    subprocess.run(
        [theirs / "dagster", "asset", "materialize", "-f", "location.py", *select], check=True
    )
    status = json.loads(processes.run("status --json").stdout)
    assert status["imported"] == {"TREASURY": {"last_day": "2004-01-11"}}
    assert (status["production_model"]["version"], status["drift"]["trainer"]) == (
        1,
        "my_trainer:train",
    )
    with open_instance(home) as instance:
        assert all(instance.all_logs(run.run_id) for run in instance.get_runs())
