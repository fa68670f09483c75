"""fx_money in Postgres."""

import random
from datetime import date, timedelta
from decimal import Decimal

import psycopg
import pytest

from fx_assets import currencies
from fx_assets.errors import DeliveryError
from fx_assets_tests.conftest import load_history
from fx_assets_tests.delivery.conftest import deliver, problems
from fx_assets_tests.extra.conftest import DAYS, load_extra, pegged
from fx_assets_tests.test_docs import blocks

pytestmark = pytest.mark.slow

COLUMNS = "id integer, amount numeric(38, 10), origin text, target text, day date"
ODD_CODES = ["USd", " gbp ", "gbX", "RUB", "XXX", "", "euro", "DEM", "ITL", "BGN", "AED", None]
ODD_DAYS = [date(1998, 12, 31), date(1999, 1, 1), date(2026, 1, 1), date(2099, 1, 1), None]


def random_lines(rng, rates, count):
    """Two in five are an odd multiple of half a euro, which is often an exact tie."""
    codes = sorted({code for _, code, _ in rates})
    others = [*codes, *currencies.MINOR_UNITS, *ODD_CODES]
    for number in range(count):
        day, origin, per_euro = rng.choice(rates)
        target = rng.choice(rng.choice([codes, others, [origin]] if number % 9 else [["EUR"]]))
        amount = Decimal(rng.randrange(10 ** rng.randint(1, 16))).scaleb(-rng.randint(0, 6))
        if number % 5 < 2:
            amount = per_euro * rng.choice([50, Decimal("0.005")]) * rng.randrange(1, 999, 2)
        elif number % 5 == 2:
            origin = rng.choice(others)
            day = rng.choice([day + timedelta(rng.randrange(-400, 400))] * 9 + ODD_DAYS)
        yield number, amount * rng.choice([1, -1]), origin, target, day


def both_results(pg, sql, tmp_path, lines, call, columns=COLUMNS):
    with psycopg.connect(pg.url) as con, (path := tmp_path / "lines.csv").open("wb") as file:
        con.execute(f"DROP TABLE IF EXISTS lines; CREATE TABLE lines ({columns})")
        with con.cursor().copy("COPY lines FROM STDIN") as copy:
            for line in lines:
                copy.write_row(line)
        with con.cursor().copy("COPY lines TO STDOUT (FORMAT csv)") as copy:
            file.writelines(copy)
    types = dict(column.split(" ", 1) for column in columns.replace(", 10", ",10").split(", "))
    options = f"columns = {types}, auto_detect = false, allow_quoted_nulls = false"
    return (
        pg(f"SELECT fx.{call} FROM lines ORDER BY id"),
        sql(f"SELECT {call} FROM read_csv('{path}', {options}) ORDER BY id"),
    )


def test_it_equals_the_macro_on_a_hundred_thousand_lines(
    server, home, pg, sql, tmp_path, monkeypatch
):
    # Croatia joined the euro within these days.
    load_history(home, date(2024, 3, 28), date(2022, 10, 3))
    server.extra = {day: pegged(day) for day in DAYS}
    monkeypatch.setenv("FX_EXTRA_CURRENCIES", "AED,KWD")
    load_extra(DAYS[0], DAYS[-1])
    deliver()
    rates = sql("SELECT day, currency, rate_per_eur FROM fx_rates_daily ORDER BY ALL")
    lines = list(random_lines(random.Random(24), rates, 100_000))
    call = "fx_money(amount, origin, target, day)"
    theirs, ours = both_results(pg, sql, tmp_path, lines, call)
    assert [line for line, a, b in zip(lines, theirs, ours, strict=True) if a != b][:5] == []
    assert 5_000 < ours.count((None,)) < 25_000

    for kind in ("double precision", "text"):
        columns = COLUMNS.replace("numeric(38, 10)", kind)
        theirs, ours = both_results(pg, sql, tmp_path, lines[:5000], call, columns)
        assert theirs == ours, kind


def test_the_manuals_example_prints_what_is_shown(home, pg):
    load_history(home, date(2024, 12, 31), date(2024, 1, 2))
    deliver()
    _, example, shown = next(block for block in blocks("docs/postgres.md") if block[0] == "sql")
    setup, query = example.split("\n\n")
    pg(setup)
    assert "".join(f"{number}, {usd or 'NULL'}\n" for number, usd in pg(query)) == shown


def test_an_amount_that_cannot_be_exact_is_an_error(spring, pg):
    for amount in ("1e18", "'NaN'::float8", "'-Infinity'::float8"):
        with pytest.raises(psycopg.errors.RaiseException, match="too large to be exact"):
            pg(f"SELECT fx.fx_money({amount}, 'EUR', 'USD', '2024-03-01')")
    assert pg("SELECT fx.fx_money(NULL::numeric, 'EUR', 'USD', '2024-03-01')") == [(None,)]


def test_an_edit_of_the_function_is_found_and_undone_under_a_users_view(spring, pg):
    pg("CREATE VIEW own AS SELECT fx.fx_money(100, 'EUR', 'USD', DATE '2024-03-01')")
    signature = """fx.fx_money(amount anycompatible, from_currency text, to_currency text, day date,
        provider text DEFAULT NULL)"""
    pg(f"CREATE OR REPLACE FUNCTION {signature} RETURNS numeric LANGUAGE sql AS 'SELECT 1'")
    assert list(problems()) == ["fx_money"]
    deliver()
    assert (problems(), pg("SELECT * FROM own")) == ({}, [(Decimal("108.13"),)])

    pg("COMMENT ON FUNCTION fx.fx_money(anycompatible, text, text, date, text) IS 'Ours now'")
    with pytest.raises(DeliveryError, match=r"fx\.fx_money exists, and its comment"):
        deliver()
