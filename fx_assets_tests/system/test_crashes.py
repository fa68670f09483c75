"""Crowds, kills and a full disk."""

import json
import os
import random
import shutil
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import duckdb
import pytest

from fx_assets import calendar
from fx_assets.defs.instance import open_instance
from fx_assets.defs.partitions import NOT_FETCHED_TAG, green_days
from fx_assets_tests.system.parity import assert_parity_with_stock
from fx_assets_tests.system.processes import BIN, run, wait_for

pytestmark = pytest.mark.slow


def rates_between(first=date.min, last=date.max):
    return f"""SELECT * EXCLUDE loaded_at FROM fx_rates
        WHERE as_of BETWEEN '{first}' AND '{last}' ORDER BY ALL"""


def test_eight_parallel_runs_while_a_reader_holds_the_file(home, sql, history_folder, tmp_path):
    def sync(month):
        run(f"sync --offline --no-model --from 2024-{month:02}-01 --to 2024-{month + 1:02}-10")

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(sync, [1] * 4))
        with duckdb.connect(home / "fx.duckdb", read_only=True) as reader:
            list(pool.map(sync, range(1, 9)))
            assert reader.execute("SELECT max(as_of) FROM fx_rates").fetchall() == [
                (date(2024, 2, 9),)
            ]
    assert sql(rates_between()) == sql(rates_between("2024-01-01", "2024-09-10"), history_folder)
    with open_instance(home) as instance:
        runs = instance.get_runs()
        assert {run.status.value for run in runs} == {"SUCCESS"}
        # A command also finishes the days that another one has fetched and not yet published.
        assert sum(NOT_FETCHED_TAG not in run.tags for run in runs) == 12
        assert green_days(instance) == set(calendar.days(date(2024, 1, 1), date(2024, 9, 10)))
    assert_parity_with_stock(home, tmp_path)


def kill_at_random(line, rng, seconds, **env):
    """Whether the kill came before the end. It comes after the imports, where it could do harm."""
    command = [BIN / "fx-assets", *line.split()]
    with subprocess.Popen(
        command, env=os.environ | env, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL
    ) as process:
        process.stderr.readline()
        time.sleep(rng.uniform(0, seconds))
        process.kill()
        said = process.stderr.read()
    assert process.returncode in (0, -9), said
    return process.returncode == -9


def test_fifty_kills_of_loads_and_retraining_lose_nothing(home, sql, history_folder):
    rng, kills, rows = random.Random(9), 0, 0
    while kills < 35:
        until = date(1999, 1, 4) + (kills + 1) * 50 * calendar.ONE_DAY
        kills += kill_at_random("sync --offline --no-model", rng, 1.5, FX_UNTIL=str(until))
        if rows or (home / "fx.duckdb").exists():
            stored = sql(rates_between())
            newest = stored[-1][0] if stored else "1999-01-01"
            assert stored == sql(rates_between("1999-01-01", newest), history_folder)
            assert len(stored) >= rows
            rows = len(stored)
    run("sync --offline --no-model", FX_UNTIL="2004-01-02")
    while kills < 50:
        kills += kill_at_random("model train", rng, 8)
        assert sql("SELECT max(as_of) FROM fx_rates") == [(date(2004, 1, 2),)]
    run("sync --offline", FX_UNTIL="2004-01-05")
    run("model train")
    run("check")

    assert sql(rates_between()) == sql(rates_between("1999-01-01", "2004-01-05"), history_folder)
    decisions = [a["decision"] for a in json.loads(run("model history --json").stdout)]
    assert decisions.count("promoted") == 1
    assert set(decisions) <= {"promoted", "kept", "abandoned"}
    assert len(json.loads(run("forecast --json").stdout)) > 20
    with open_instance(home) as instance:
        assert all(run.is_finished for run in instance.get_runs())
        assert green_days(instance) == set(calendar.days(calendar.FIRST_DAY, date(2004, 1, 5)))


def test_a_home_that_was_killed_while_being_made_still_works(home, stored_days):
    for delay in (0, 0.03, 0.1, 0.2, 0.3):
        shutil.rmtree(home, ignore_errors=True)
        with subprocess.Popen(
            [BIN / "fx-assets", "sync", "--offline", "--to", "1999-01-05"]
        ) as first:
            while not home.exists():
                time.sleep(0.002)
            time.sleep(delay)
            first.kill()
        run("sync --offline --no-model --to 1999-01-05")
        assert stored_days() == ["1999-01-04", "1999-01-05"]


def test_ctrl_c_ends_a_sync_there_and_then(home):
    with subprocess.Popen(
        [BIN / "fx-assets", "sync", "--to", "2005-01-01"],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as process:
        # The command holds one lock for its run, and the run takes another before its first step.
        wait_for(lambda: len(list(home.glob("running/*.lock"))) == 2, every=0.05)
        time.sleep(0.1)
        process.send_signal(signal.SIGINT)
        said = process.stderr.read()
    assert (process.returncode, "Traceback" in said) == (130, False)
    with open_instance(home) as instance:
        assert [run.is_finished for run in instance.get_runs()] == [True]


@pytest.fixture
def small_disk(home):
    home.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=40m", "tmpfs", home]).returncode:
        pytest.skip("mounting a small file system needs root")
    yield home
    subprocess.run(["umount", "--lazy", home], check=True)


def test_a_full_disk_fails_cleanly_and_tells_someone(small_disk, server, sql, history_folder):
    run("sync --offline --no-model --to 1999-06-30")
    before = sql("FROM fx_rates")
    server.messages.clear()
    for free in (0, 100_000, 400_000, 1_000_000, 2_000_000):
        (small_disk / "filler").write_bytes(bytes(shutil.disk_usage(small_disk).free - free))
        error = run("sync --offline --no-model --to 2000-12-29", code=1).stderr
        assert "space" in error or "disk" in error, error
        assert len(error.splitlines()) < 8, error
        assert ["run failed" in message["title"] for message in server.messages] == [True]
        assert sql("FROM fx_rates") == before
        (small_disk / "filler").unlink()
    run("sync --offline --no-model --to 2000-12-29")
    assert sql(rates_between()) == sql(rates_between("1999-01-01", "2000-12-29"), history_folder)
