"""The manual's dbt project, run as written by dbt-duckdb in an environment of its own."""

import os
import re
import subprocess
import sys
from datetime import date

import duckdb
import pytest

from fx_assets.home import Home
from fx_assets.rates import decisions
from fx_assets.settings import Settings
from fx_assets_tests.delivery.conftest import load_days
from fx_assets_tests.extra.conftest import DAYS, load_extra, pegged
from fx_assets_tests.system.processes import BIN, ROOT

pytestmark = pytest.mark.slow

# From 1.12 on, dbt-core needs a package whose build downloads from GitHub.
DBT = ("dbt-duckdb==1.11.*", "dbt-core==1.11.*")
FILE = re.compile(r"^`([\w/]+\.\w+)`:\n\n```\w+\n(.*?)```", re.DOTALL | re.MULTILINE)
ORDERS = """CREATE TABLE orders AS SELECT id, 100.00 AS amount, currency, day::DATE AS ordered_on
FROM (VALUES
    ('steady', 'EUR', '2024-03-04'), ('revised', 'GBP', '2024-03-09'),
    ('removed', 'INR', '2024-03-12'), ('extra', 'AED', '2024-03-13'),
    ('edited', 'EUR', '2024-03-14'), ('no fixing', 'EUR', '2024-03-27'),
    ('early', 'EUR', '2024-03-28')
) t(id, currency, day)"""


def test_the_incremental_model_repairs_each_order_whose_rate_changed_and_no_other(
    server, home, tmp_path, monkeypatch
):
    (project := tmp_path / "shop").joinpath("models").mkdir(parents=True)
    for name, text in FILE.findall((ROOT / "docs" / "dbt.md").read_text()):
        (project / name).write_text(text)
    subprocess.run([BIN / "uv", "venv", "-q", "-p", sys.executable, tmp_path / "env"], check=True)
    install = [BIN / "uv", "pip", "install", "-q", "-p", tmp_path / "env", *DBT]
    subprocess.run(install, check=True)

    def shop(query):
        with duckdb.connect(project / "shop.duckdb") as con:
            con.execute(f"ATTACH '{home}/fx.duckdb' (READ_ONLY); SET search_path = 'main,fx.main'")
            return con.execute(query).fetchall()

    def run():
        """The orders that this run converted, and those that have no result after it."""
        dbt = [tmp_path / "env" / "bin" / "dbt", "run"]
        env = os.environ | {"DO_NOT_TRACK": "1", "PYTHONDONTWRITEBYTECODE": ""}
        done = subprocess.run(dbt, cwd=project, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout
        afresh = "SELECT id, fx_money(amount, currency, 'USD', ordered_on) FROM orders ORDER BY id"
        assert shop("SELECT id, usd FROM orders_usd ORDER BY id") == shop(afresh)
        newest = "converted_at = (SELECT max(converted_at) FROM orders_usd)"
        return [
            {name for (name,) in shop(f"SELECT id FROM orders_usd WHERE {condition}")}
            for condition in (newest, "usd IS NULL")
        ]

    load_days(home, "2024-03-01", "2024-03-26", "frankfurter")
    shop(ORDERS)
    assert run()[1] == {"extra", "no fixing", "early"}

    server.edit("2024-03-08", GBP="0.853")
    server.edit("2024-03-12", INR=None)
    load_days(home, "2024-03-01", "2024-03-26")
    del server.days["2024-03-27"]
    load_days(home, "2024-03-28")
    decisions.record_no_fixing(Home(Settings()), date(2024, 3, 27), "An outage")
    server.extra = {day: pegged(day) for day in DAYS}
    monkeypatch.setenv("FX_EXTRA_CURRENCIES", "AED")
    load_extra("2024-03-13", "2024-03-13")
    shop("UPDATE orders SET amount = 5 WHERE id = 'edited'")
    assert run() == [{"revised", "removed", "extra", "edited", "no fixing", "early"}, {"removed"}]
