"""The manual's dbt projects, run as written by dbt in an environment of its own."""

import os
import re
import subprocess
import sys
from datetime import date
from decimal import Decimal

import duckdb
import psycopg
import pytest

from fx_assets.home import Home
from fx_assets.rates import decisions
from fx_assets.settings import Settings
from fx_assets_tests.delivery.conftest import deliver, load_days
from fx_assets_tests.extra.conftest import DAYS, load_extra, pegged
from fx_assets_tests.system.postgres import PASSWORD
from fx_assets_tests.system.processes import BIN, ROOT
from fx_assets_tests.test_docs import blocks

pytestmark = pytest.mark.slow

# From 1.12 on, dbt-core needs a package whose build downloads from GitHub.
DBT = ("dbt-duckdb==1.11.*", "dbt-postgres", "dbt-core==1.11.*")
FILE = re.compile(r"^`([\w/]+\.\w+)`:\n\n```\w+\n(.*?)```", re.DOTALL | re.MULTILINE)
ORDERS = """CREATE TABLE orders AS SELECT id, 100.00 AS amount, currency, day::DATE AS ordered_on
FROM (VALUES
    ('steady', 'EUR', '2024-03-04'), ('revised', 'GBP', '2024-03-09'),
    ('removed', 'INR', '2024-03-12'), ('extra', 'AED', '2024-03-13'),
    ('edited', 'EUR', '2024-03-14'), ('no fixing', 'EUR', '2024-03-27'),
    ('early', 'EUR', '2024-03-28')
) t(id, currency, day)"""


@pytest.fixture(scope="session")
def dbt(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dbt")
    subprocess.run([BIN / "uv", "venv", "-q", "-p", sys.executable, folder], check=True)
    subprocess.run([BIN / "uv", "pip", "install", "-q", "-p", folder, *DBT], check=True)

    def run(project, command, code=0, **more):
        env = os.environ | {"DO_NOT_TRACK": "1", "PYTHONDONTWRITEBYTECODE": ""} | more
        line = [folder / "bin" / "dbt", command]
        done = subprocess.run(line, cwd=project, env=env, capture_output=True, text=True)
        assert done.returncode == code, done.stdout
        return done.stdout

    return run


def write_project(folder, section):
    (folder / "models").mkdir(parents=True)
    page = (ROOT / "docs" / "dbt.md").read_text()
    above, rest = page.split(f"## On {section}")
    for name, text in FILE.findall(above + rest.split("\n## ")[0]):
        (folder / name).write_text(text)
    return folder


def test_dbt_builds_on_postgres_under_a_role_that_only_reads_our_schema(
    server, home, tmp_path, monkeypatch, dbt, postgres, pg
):
    password = psycopg.sql.quote(PASSWORD)
    pg(f"CREATE ROLE loader LOGIN PASSWORD {password}; CREATE SCHEMA fx AUTHORIZATION loader")
    monkeypatch.setenv("FX_PUBLISH_URL", postgres.url(pg.database, user="loader"))
    load_days(home, "2024-03-01", "2024-03-28")
    deliver()
    (recipe,) = (code for _, code, _ in blocks("docs/postgres.md") if "CREATE ROLE" in code)
    pg(f"{recipe}; ALTER ROLE analyst PASSWORD {password}")
    # The table that the loader makes again must be readable too.
    pg("DROP TABLE fx.fx_rates_daily")
    deliver()
    pg(
        """SET search_path = public;
        CREATE TABLE orders (id integer, amount numeric, currency text, ordered_on timestamp);
        INSERT INTO orders VALUES
            (1, 25000, 'GBp', '2024-03-29 12:00'), (2, 5, 'EUR', '2024-03-04'),
            (3, 5, 'EUR', now());
        GRANT SELECT ON orders TO analyst; CREATE SCHEMA marts AUTHORIZATION analyst"""
    )
    project = write_project(tmp_path / "shop", "Postgres")
    place = {"PGHOST": "127.0.0.1", "PGPORT": str(postgres.port), "PGDATABASE": pg.database}
    assert "PASS=2" in dbt(project, "build", PGPASSWORD=PASSWORD, **place)
    converted = [(1, Decimal("316.07")), (2, Decimal("5.42")), (3, None)]
    assert pg("SELECT id, usd FROM marts.orders_usd ORDER BY id") == converted

    server.edit("2024-03-28", GBP="0.853")
    load_days(home, "2024-03-28")
    deliver()
    pg("INSERT INTO public.orders VALUES (4, 900, 'RUB', '2024-03-28')")
    assert "FAIL 1 not_null" in dbt(project, "build", code=1, PGPASSWORD=PASSWORD, **place)
    again = """SELECT id, usd FROM marts.orders_usd
        WHERE converted_at = (SELECT max(converted_at) FROM marts.orders_usd) ORDER BY id"""
    assert pg(again) == [(1, Decimal("316.85")), (4, None)]
    for write in ("DELETE FROM fx.fx_rates", "CREATE TABLE fx.own ()"):
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            pg(f"SET ROLE analyst; {write}")


def test_the_incremental_model_repairs_each_order_whose_rate_changed_and_no_other(
    server, home, tmp_path, monkeypatch, dbt
):
    project = write_project(tmp_path / "shop", "DuckDB")

    def shop(query):
        with duckdb.connect(project / "shop.duckdb") as con:
            con.execute(f"ATTACH '{home}/fx.duckdb' (READ_ONLY); SET search_path = 'main,fx.main'")
            return con.execute(query).fetchall()

    def run():
        """The orders that this run converted, and those that have no result after it."""
        dbt(project, "run")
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
