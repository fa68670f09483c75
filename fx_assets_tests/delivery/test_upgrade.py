"""A home that 0.2.0 made, with closes, extra currencies, compressed logs and a Postgres schema."""

import os
import random
import shutil
import subprocess
import sys
import time

import duckdb
import pytest

from fx_assets.defs.instance import open_instance
from fx_assets.defs.partitions import green_days
from fx_assets.warehouse.migrations import FORMAT_VERSION
from fx_assets_tests.delivery.test_secrets import MARKER, stored_text
from fx_assets_tests.extra.conftest import DAYS, FIRST, LAST, pegged, scale
from fx_assets_tests.stand_in import ecb_history
from fx_assets_tests.system.processes import ROOT

pytestmark = pytest.mark.slow

FORMAT_2 = "594badc"
# It compresses all but the newest 40 logs, and this home has fewer.
PROGRAM = """from fx_assets.defs.instance import run_files; run_files.KEPT_OPEN = 1
from fx_assets.cli.app import main; main()"""
REPAIR = """from fx_assets.home import Home
from fx_assets.settings import Settings
from fx_assets.upkeep import repairs
print(flush=True)
repairs.repair(Home(Settings()))"""
TABLES = (
    *("rates", "extra_rates", "rates_daily", "rates_monthly", "unit_changes"),
    *("closes", "close_history", "close_fixings", "revisions", "acceptances", "quarantine"),
)


@pytest.fixture
def contents(released, sql):
    """Each table's rows, in the columns that 0.2.0 gave it."""
    columns = {t: ", ".join(row[0] for row in sql(f"DESCRIBE fx_{t}")) for t in TABLES}
    return lambda: {t: sql(f"SELECT {columns[t]} FROM fx_{t} ORDER BY ALL") for t in TABLES}


@pytest.fixture
def released(server, pg, tmp_path, monkeypatch):
    archive = subprocess.check_output(["git", "archive", FORMAT_2, "fx_assets"], cwd=ROOT)
    subprocess.run(["tar", "-x"], input=archive, cwd=tmp_path, check=True)
    monkeypatch.setenv("FX_EXTRA_CURRENCIES", "AED,EGP,TWD")
    monkeypatch.setenv("FX_UNTIL", "2024-03-31")
    server.extra = {day: pegged(day) for day in ecb_history() if "2024-03" < day < "2024-05"}
    scale(server, "EGP", 0.01, DAYS[5], "2024-05")
    scale(server, "TWD", 10, DAYS[2])

    def run(line, code=0, **env):
        command = [sys.executable, "-c", PROGRAM, *line.split()]
        done = subprocess.run(command, cwd=tmp_path, env=os.environ | env, capture_output=True)
        assert done.returncode == code, done.stderr

    run(f"sync --no-model --from {FIRST}", code=1)
    run(f"accept {DAYS[5]} --currency EGP --reason new")
    run("close 2024-03 --base GBP --year-starts 3")
    server.edit(LAST, CHF="0.9767")
    slip = f"{pg.url}&password={MARKER}"
    run(f"sync --no-model --from {LAST}", code=1, FX_PUBLISH_URL=slip)


def test_it_opens_whole_goes_on_and_loses_its_password(
    released, home, contents, fx, sql, pg, assert_equal, tmp_path, monkeypatch
):
    def has_password():
        folders = home / "warehouse", shutil.copytree(home, tmp_path / "top", ignore=not_published)
        found = any(MARKER in text for folder in folders for text in stored_text(folder))
        shutil.rmtree(tmp_path / "top")
        return found

    def not_published(_, names):
        return set(names) - {"fx.duckdb"}

    before, backup = contents(), shutil.copytree(home, tmp_path / "backup")
    assert all(before.values()) and has_password()
    assert list(home.rglob("*.db.gz")) and pg("SELECT 1 FROM fx._fx_receipts")
    assert "= 100.00 USD" in fx(f"convert 367.25 AED USD --on {LAST}").out
    assert MARKER not in repr(fx("status --check", code=1))

    def migrate(kill_after=None):
        with subprocess.Popen([sys.executable, "-c", REPAIR], stdout=subprocess.PIPE) as process:
            process.stdout.readline()
            start = time.monotonic()
            if kill_after:
                time.sleep(kill_after)
                process.kill()
            assert process.wait() in (0, -9)
        return time.monotonic() - start

    seconds, rng, formats = migrate(), random.Random(6), set()
    for sixth in range(6):
        shutil.rmtree(home)
        shutil.copytree(backup, home)
        migrate(kill_after=seconds * (sixth + rng.random()) / 6)
        assert contents() == before
        with duckdb.connect(home / "warehouse" / "warehouse.duckdb", read_only=True) as con:
            formats.update(con.execute("SELECT format_version FROM meta").fetchone())
        migrate()
        assert (contents(), has_password()) == (before, False)
    assert formats == {2, FORMAT_VERSION}
    assert not list(home.glob("fx-*"))

    monkeypatch.setenv("FX_UNTIL", "2024-04-03")
    fx("sync --no-model --from 2024-04-01")
    assert sql("SELECT max(as_of)::VARCHAR FROM fx_extra_rates") == [("2024-04-03",)]
    assert contents()["closes"] == before["closes"]
    assert_equal()
    assert pg("SELECT to_regclass('fx._fx_receipts')") == [(None,)]
    assert not list(home.rglob("*.db.gz"))
    with open_instance(home) as instance:
        assert all(instance.all_logs(run.run_id) for run in instance.get_runs())
        assert len(green_days(instance)) == 34
