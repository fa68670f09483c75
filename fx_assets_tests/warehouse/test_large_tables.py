import random
from datetime import date, timedelta

import duckdb
import pytest

from fx_assets.warehouse import publisher
from fx_assets.warehouse.sql import mark_for_publication
from fx_assets.warehouse.store import Warehouse
from fx_assets_tests.conftest import load_history

FIRST = date(2024, 3, 4)
CHANGES = [
    "UPDATE fx_rates SET rate_per_eur = rate_per_eur + 0.000001 WHERE as_of = $1 AND currency = $2",
    "DELETE FROM fx_rates WHERE as_of = $1 AND currency = $2",
    "DELETE FROM fx_rates WHERE as_of >= $1 AND $2 = 'JPY'",
    "UPDATE answers SET seen = seen + 1, quotes = $2 WHERE as_of = $1",
    "INSERT INTO fx_extra_rates VALUES ($1, lower($2), 3.5, 'BDI', '2024-04-01')",
    "DELETE FROM fx_extra_rates WHERE as_of < $1 AND currency <> lower($2)",
]


def contents(path):
    with duckdb.connect() as con:
        con.execute(f"ATTACH '{path}' AS fx (READ_ONLY); USE fx")
        names = con.sql("SELECT schema || '.' || name FROM (SHOW ALL TABLES)").fetchall()
        # This table's order is part of what readers get.
        found = {"in order": con.sql("FROM fx_rates").fetchall()}
        for (name,) in names:
            if name != "main._fx_legal":
                found[name] = con.sql(f"FROM {name} ORDER BY ALL").fetchall()
        return found


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_a_file_built_on_the_last_equals_one_built_from_nothing(home, seed):
    load_history(home, FIRST + timedelta(days=11), FIRST)
    rng, warehouse = random.Random(seed), Warehouse(home)
    for change in rng.sample(CHANGES, len(CHANGES)):
        with warehouse.writing() as con:
            day = FIRST + timedelta(days=rng.choice([0, 2, 4, 7, 11]))
            con.execute(change, [day, rng.choice(["JPY", "GBP"])])
            mark_for_publication(con)
        warehouse.publish()
    built_on = contents(warehouse.published)
    warehouse.published.unlink()
    warehouse.publish()
    assert built_on == contents(warehouse.published)


def test_deleted_rows_do_not_pile_up(home, sql, monkeypatch):
    monkeypatch.setattr(publisher, "FRESH_START_EVERY", 3)
    load_history(home, FIRST, FIRST)
    slots = []
    for _ in range(6):
        with Warehouse(home).writing() as con:
            con.execute("UPDATE fx_rates SET rate = rate * 2")
            mark_for_publication(con)
        Warehouse(home).publish()
        slots += sql("SELECT estimated_size FROM duckdb_tables() WHERE table_name = 'fx_rates'")
    assert slots.count((31,)) >= 2 and max(slots) <= (3 * 31,)
