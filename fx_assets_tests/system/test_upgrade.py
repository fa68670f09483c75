"""A home that the last release made, opened by this code."""

import json
import os
import random
import re
import shutil
import subprocess
import sys
import time

import duckdb
import pytest

from fx_assets.defs.instance import open_instance
from fx_assets.defs.partitions import green_days
from fx_assets.warehouse.migrations import FORMAT_VERSION
from fx_assets_tests.stand_in import StandIn, ecb_history, wide_csv
from fx_assets_tests.system.processes import ROOT, run
from fx_assets_tests.test_docs import BLOCK, output_of

pytestmark = pytest.mark.slow

FORMAT_1 = "003f171"
UNTIL, CORRECTED, ACCEPTED, HELD = "2004-01-09", "2003-12-10", "2004-01-08", "2004-01-09"
TABLES = ("rates", "revisions", "acceptances", "quarantine", "forecasts", "rates_monthly")


def contents(home, like=None):
    """Each table's columns and rows. With `like`, only the columns that those tables had."""
    with duckdb.connect() as con:
        con.execute(f"ATTACH '{home}/fx.duckdb' (READ_ONLY); USE fx")
        found = {}
        for table in TABLES:
            columns = con.table(f"fx_{table}").columns[: len(like[table][0]) if like else None]
            query = f"SELECT {', '.join(columns)} FROM fx_{table} ORDER BY ALL"
            found[table] = columns, con.execute(query).fetchall()
        return found


@pytest.fixture(scope="module")
def released_home(tmp_path_factory):
    """Made by the released code: a correction, an acceptance, a held day and two model versions."""
    folder = tmp_path_factory.mktemp("released")
    archive = subprocess.check_output(["git", "archive", FORMAT_1, "fx_assets"], cwd=ROOT)
    subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)

    def released(line, code=0):
        command = [sys.executable, "-c", "from fx_assets.cli.app import main; main()"]
        done = subprocess.run([*command, *line.split()], cwd=folder, env=env, capture_output=True)
        assert done.returncode == code, done.stderr

    with StandIn() as server:
        env = {name: text for name, text in os.environ.items() if not name.startswith("FX_")}
        env |= {"FX_UNTIL": UNTIL, "FX_SOURCE": "frankfurter", "FX_FRANKFURTER_URL": server.url}
        released("sync --offline --to 2004-01-02")
        fixed = {CORRECTED: ecb_history()[CORRECTED] | {"GBP": "0.7"}}
        (folder / "fixed.csv").write_text(wide_csv(fixed))
        released(f"sync --no-model --source fixed.csv --from {CORRECTED}")
        server.scale(ACCEPTED, "JPY", 3)
        server.scale(HELD, "JPY", 100)
        released("sync --no-model", code=1)
        released(f"accept {ACCEPTED} --reason real")
        released("model train")
    return folder / "fx_data"


@pytest.fixture
def old_home(released_home, server, home, monkeypatch):
    monkeypatch.setenv("FX_UNTIL", UNTIL)
    server.scale(ACCEPTED, "JPY", 3)
    server.scale(HELD, "JPY", 100)
    return shutil.copytree(released_home, home)


def test_it_opens_with_everything(old_home, server, sql, tmp_path):
    before = contents(old_home)
    assert all(rows for _, rows in before.values())
    with open_instance(old_home) as instance:
        runs, green = {r.run_id for r in instance.get_runs()}, green_days(instance)
    files = {path: path.read_bytes() for path in old_home.rglob("*.duckdb")}

    status = json.loads(run("status --json").stdout)
    assert (status["held_days"], status["production_model"]["version"]) == ([HELD], 1)
    assert "= 70" in run(f"convert 100 EUR GBP --on {CORRECTED}").stdout
    assert json.loads(run("forecast --json").stdout)
    run(f"export monthly {tmp_path / 'months.csv'}")
    assert f"Held {HELD}" in run("check", code=1).stdout
    assert {path: path.read_bytes() for path in old_home.rglob("*.duckdb")} == files

    run(f"sync --to {ACCEPTED}")
    assert sql("FROM fx_meta") == [(FORMAT_VERSION,)]
    by_time = "SELECT as_of::VARCHAR FROM fx_rates GROUP BY ALL ORDER BY max(loaded_at) DESC"
    assert sql(by_time).index((CORRECTED,)) < sql(by_time).index(("2004-01-02",))
    for table, (columns, rows) in contents(old_home, before).items():
        assert (columns, set(rows) ^ set(before[table][1])) == (before[table][0], set())
    assert server.messages == []
    assert json.loads(run("status --json").stdout)["production_model"] == status["production_model"]
    assert [a["challenger_version"] for a in json.loads(run("model history --json").stdout)] == [
        1,
        2,
    ]
    with open_instance(old_home) as instance:
        assert runs < {r.run_id for r in instance.get_runs()}
        assert green_days(instance) == green

    # The correction still outranks the bundled history, and the acceptance still counts.
    assert (
        "outranks" in run(f"sync --offline --no-model --from {CORRECTED} --to {CORRECTED}").stderr
    )
    run(f"sync --no-model --source ecb --from {ACCEPTED} --to {ACCEPTED}")
    assert f"Held {HELD}" in run("sync", code=1).stderr
    assert server.messages == []
    run(f"accept {HELD} --reason real")
    run("check")


@pytest.mark.parametrize("page", ["README.md", "docs/tables.md", "docs/deployment.md"])
def test_the_released_manuals_recipes_print_what_they_did(
    history_folder, page, tmp_path, monkeypatch
):
    manual = subprocess.check_output(["git", "show", f"{FORMAT_1}:{page}"], cwd=ROOT, text=True)
    shutil.copytree(history_folder, tmp_path / "fx_data")
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FX_HOME")
    recipes = [block for block in BLOCK.findall(manual) if block[0] != "sh"]
    assert recipes
    for language, code, shown in recipes:
        # The graph has gained assets since, and one recipe counts them.
        assert re.sub(r"\d+ assets", "11 assets", output_of(language, code)) == shown


def test_its_published_file_alone_is_enough(old_home, sql):
    before = contents(old_home)
    shutil.rmtree(old_home / "warehouse")
    run("sync --offline --no-model --to 2004-01-02")
    assert contents(old_home, before) == before
    assert sql("FROM fx_rates WHERE loaded_at IS NULL") == []
    assert not list(old_home.glob("fx-*"))


def test_a_kill_in_mid_migration_loses_nothing(old_home, released_home):
    before, rng, formats = contents(old_home), random.Random(5), set()
    program = """from fx_assets.settings import Settings
from fx_assets import home
from fx_assets.upkeep import repairs
print(flush=True)
repairs.repair(home.Home(Settings()))"""

    def repair(kill_after=None):
        with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as process:
            process.stdout.readline()
            start = time.monotonic()
            if kill_after:
                time.sleep(kill_after)
                process.kill()
            assert process.wait() in (0, -9)
        return time.monotonic() - start

    seconds = repair()
    for tenth in range(10):
        shutil.rmtree(old_home / "warehouse")
        shutil.copytree(released_home / "warehouse", old_home / "warehouse")
        (old_home / "fx.duckdb").unlink()
        shutil.copy(released_home / "fx.duckdb", old_home)
        repair(kill_after=seconds * (tenth + rng.random()) / 10)
        assert contents(old_home, before) == before
        with duckdb.connect(old_home / "warehouse" / "warehouse.duckdb", read_only=True) as con:
            formats.update(con.execute("SELECT format_version FROM meta").fetchone())
        repair()
        assert contents(old_home, before) == before
    assert formats == {1, FORMAT_VERSION}
    assert not list(old_home.glob("fx-*"))
