import random
from datetime import date, timedelta
from itertools import pairwise

import pandas as pd
import pytest

from fx_assets.rates import calendar
from fx_assets.sources.ecb import Bundled
from fx_assets.warehouse import loads
from fx_assets.warehouse.store import Warehouse
from fx_assets_tests.conftest import load_directly

# Around ISK's return and the end of a month.
FIRST, LAST = date(2018, 1, 22), date(2018, 2, 9)
DAY = date(2018, 1, 25)
ALL_ROWS = "FROM fx_rates ORDER BY as_of, currency"


def said(first, last, source="bundled", **changed):
    rows = next(Bundled().fetch(first, last)).assign(source=source)
    return rows.assign(quote=rows["currency"].map(changed).fillna(rows["quote"]))


@pytest.mark.parametrize("seed", range(8))
def test_any_order_batching_and_repetition_ends_in_the_same_rates(history_folder, home, sql, seed):
    rng = random.Random(seed)
    edges = [0, *sorted(rng.sample(range(1, 19), 3)), 19]
    batches = [(start, end - 1, "ecb") for start, end in pairwise(edges)]
    for source in rng.choices(["bundled", "frankfurter", "ecb"], k=2):
        batches.append((*sorted(rng.choices(range(19), k=2)), source))
    rng.shuffle(batches)
    for *offsets, source in batches:
        first, last = (FIRST + timedelta(days=n) for n in offsets)
        load_directly(home, said(first, last, source), first, last)
    expected = f"""SELECT * REPLACE ('ecb' AS source) FROM fx_rates
        WHERE as_of BETWEEN '{FIRST}' AND '{LAST}' ORDER BY as_of, currency"""
    assert sql(ALL_ROWS) == sql(expected, history_folder)
    assert sql("FROM fx_revisions") == sql("FROM fx_quarantine") == []


def test_a_correction_is_recorded_and_only_an_equal_or_higher_rank_undoes_it(home, sql):
    def gbp_after(source, **changed):
        load_directly(home, said(DAY, DAY, source, **changed), DAY, DAY)
        query = f"SELECT rate_per_eur::DOUBLE, source FROM fx_rates WHERE as_of = '{DAY}'"
        return sql(query + " AND currency = 'GBP'")[0]

    load_directly(home, said(FIRST, LAST), FIRST, LAST)
    assert gbp_after("frankfurter", GBP="0.871") == (0.871, "frankfurter")
    assert gbp_after("bundled") == (0.871, "frankfurter")
    assert gbp_after("file", GBP="0.872") == (0.872, "file")
    assert gbp_after("frankfurter", GBP="0.871") == (0.872, "file")
    assert gbp_after("ecb", GBP="0.873") == (0.873, "ecb")
    revisions = (
        "SELECT currency, new_rate_per_eur::DOUBLE, old_source, new_source FROM fx_revisions"
    )
    assert sql(revisions) == [
        ("GBP", 0.871, "bundled", "frankfurter"),
        ("GBP", 0.872, "frankfurter", "file"),
        ("GBP", 0.873, "file", "ecb"),
    ]


def test_a_correction_that_is_on_its_way_survives_a_parallel_fetch(home, sql):
    with Warehouse(home).transaction() as con:
        loads.store_raw(con, said(DAY, DAY, "file", GBP="0.872"), DAY)
    load_directly(home, said(DAY, DAY), DAY, DAY)
    assert sql("SELECT rate_per_eur::DOUBLE FROM fx_rates WHERE currency = 'GBP'") == [(0.872,)]


def test_the_later_fetch_wins_even_if_the_clock_went_back(home, sql, clock):
    clock("2026-01-02 12:00")
    load_directly(home, said(DAY, DAY, "ecb"), DAY, DAY)
    clock("2026-01-01 12:00")
    load_directly(home, said(DAY, DAY, "ecb", GBP="0.872"), DAY, DAY)
    assert sql("SELECT rate_per_eur::DOUBLE FROM fx_rates WHERE currency = 'GBP'") == [(0.872,)]


def test_an_empty_frame_deletes_nothing(home, stored_days):
    load_directly(home, said(FIRST, LAST), FIRST, LAST)
    with Warehouse(home).transaction() as con:
        nothing = loads.read(con, "fx_rates", date.min, calendar.FIRST_DAY)
        loads.store_fx_rates(con, nothing)
        assert nothing["as_of"].dtype == pd.Series(dtype="datetime64[ns]").dtype
    assert len(stored_days()) == 15
