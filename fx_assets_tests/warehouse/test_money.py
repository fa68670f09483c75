import json
from datetime import date, datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fx_assets
from fx_assets.errors import UsageError
from fx_assets_tests import exact

pytestmark = pytest.mark.usefixtures("history")


@pytest.mark.parametrize(
    ("line", "money"),
    [
        ("250 EUR GBP 2023-11-22", "217.58"),
        ("-250 EUR GBP 2023-11-22", "-217.58"),
        ("249.99999999999999999 EUR GBP 2023-11-22", "217.57"),
        ("-0.001 EUR GBP 2023-11-22", "0.00"),
        ("100 EUR JPY 2024-03-28", "16345"),
        ("2.675 usd USD 1950-01-01", "2.68"),
        ("4082 GBp EUR 2023-11-22", "46.90"),
        ("4082 gbx EUR 2023-11-22", "46.90"),
        ("4082 Gbp EUR 2023-11-22", "4690.34"),
        ("4082 ZAc ZAR 2023-11-22", "40.82"),
        ("4082 ILA ILS 2023-11-22", "40.82"),
        ("4082 USc USD 2023-11-22", "40.82"),
        ("250 EUR GBp 2023-11-22", "21758"),
        ("1000000 HRK EUR 2022-12-31", "132687.59"),
        ("1000000 HRK EUR 2023-01-01", "132722.81"),
        ("195.583 BGN USD 2026-11-23", "109.39"),
        ("195.583 BGN EUR 2099-01-01", "100.00"),
        ("1 DEM ITL 1999-01-01", "990"),
    ],
)
def test_every_route_gives_the_same_money(sql, fx, line, money):
    amount, origin, target, day = line.split()
    assert sql(f"SELECT fx_money({amount}, '{origin}', '{target}', '{day}')") == [(Decimal(money),)]
    assert (
        json.loads(fx(f"convert {amount} {origin} {target} --on {day} --json").out)["money"]
        == money
    )
    frame = pd.DataFrame({"amount": [Decimal(amount)], "currency": origin, "day": day})
    assert str(fx_assets.convert(frame, to=target, exact=True)[0]) == money
    unit = 10.0 ** Decimal(money).as_tuple().exponent
    assert fx_assets.convert(frame, to=target)[0] == pytest.approx(float(money), abs=unit * 0.501)


@pytest.mark.parametrize("kind", ["DOUBLE", "FLOAT", "VARCHAR", "DECIMAL(38, 20)"])
def test_an_amount_counts_as_it_prints(sql, kind):
    assert sql(f"SELECT fx_money('1.005'::{kind}, 'EUR', 'EUR', NULL)") == [(Decimal("1.01"),)]


@pytest.mark.slow
def test_the_largest_amount_is_exact_and_a_larger_one_is_an_error(sql, fx):
    largest = "999999999999999000.99"
    expected = exact.money(largest, exact.rate("GBP", "IDR", "2024-03-28"), "IDR")
    assert sql(f"SELECT fx_money({largest}, 'GBP', 'IDR', '2024-03-28')") == [(expected,)]
    for amount in ("1e18", "-1e300", "inf"):
        with pytest.raises(duckdb.Error, match="too large to be exact"):
            sql(f"SELECT fx_money('{amount}'::DOUBLE, 'EUR', 'USD', '2024-03-28')")
        frame = pd.DataFrame({"amount": [float(amount)], "currency": "EUR", "day": "2024-03-28"})
        with pytest.raises(UsageError, match="too large to be exact"):
            fx_assets.convert(frame, exact=True)
        fx(f"convert {amount} EUR USD", code=2)


@pytest.mark.parametrize(
    ("arguments", "quote"),
    [
        ("'EUR', 'usd', '2024-11-03'", (1.0885, date(2024, 11, 1), "ECB")),
        ("'EUR', 'EUR', '2024-11-03'", (1, date(2024, 11, 1), "ECB")),
        ("'EUR', 'HRK', '2024-11-03'", (7.5345, date(2023, 1, 1), "EU")),
        ("'HRK', 'USD', '2024-11-03'", (1.0885 / 7.5345, date(2024, 11, 1), "ECB")),
        ("'USD', 'USD', '2099-01-01'", (1, None, None)),
        ("'HRK', 'USD', '2099-01-01'", None),
        ("'EUR', 'DEM', '1998-12-31'", None),
        ("'EUR', 'DEM', NULL", None),
        ("'CHf', 'USD', '2024-11-03'", None),
    ],
)
def test_a_quote_names_its_fixing_and_provider(sql, arguments, quote):
    ((found, money),) = sql(f"SELECT fx_quote({arguments}), fx_money(1, {arguments})")
    assert found == (quote and dict(zip(("rate", "as_of", "provider"), quote, strict=True)))
    assert (money is None) == (quote is None)


def test_a_users_own_names_capture_nothing(history):
    with duckdb.connect() as con:
        con.execute(f"ATTACH '{history}/fx.duckdb' AS fx (READ_ONLY)")
        con.execute("SET search_path = 'memory.main,fx.main'")
        for name in ("fx_rates", "fx_rates_daily", "fx_calendar"):
            con.execute(f"CREATE TABLE {name} AS FROM fx.{name} LIMIT 0")
        assert con.execute(
            """SELECT fx_money(sum(n), code, currency, day), fx_quote(code, currency, day).rate
            FROM (VALUES (250, 'EUR', 'GBP', DATE '2023-11-22')) t(n, code, currency, day)
            GROUP BY code, currency, day"""
        ).fetchall() == [(Decimal("217.58"), 0.8703)]


def test_convert_shows_legal_rates_and_small_amounts(fx):
    assert fx("convert 7.5345 HRK EUR --on 2023-01-01").out.endswith(
        "= 1.00 EUR (rate 0.1327228084, legal rate since 2023-01-01)\n"
    )
    assert "= 0.00 EUR (5.82823e-05 before rounding" in fx("convert 1 IDR EUR --on 2024-03-28").out
    assert (
        "GRD has no rate before 2001-01-01" in fx("convert 1 GRD EUR --on 2000-05-05", code=1).err
    )


def test_a_minor_unit_is_no_base(fx, tmp_path):
    assert "its currency is GBP" in fx("export rates --base GBp", tmp_path / "o.csv", code=2).err


def test_an_unknown_target_is_an_error():
    frame = pd.DataFrame({"amount": [1], "currency": "EUR", "day": "2024-03-28"})
    with pytest.raises(UsageError, match="GPB is an unknown code"):
        fx_assets.convert(frame, to="GPB")


LATE = datetime(2023, 11, 22, 23, 30, tzinfo=ZoneInfo("America/New_York"))
LIBRARIES = {
    pa.ChunkedArray: lambda table: table,
    pl.Series: pl.from_arrow,
    pd.Series: lambda table: table.to_pandas(),
}


@pytest.mark.parametrize(
    ("amounts", "days"),
    [
        ([Decimal("250.00"), None, Decimal(1)], ["2023-11-22", "2023-11-22", " "]),
        ([250.0, float("nan"), 1.0], [LATE, LATE, None]),
        ([250, None, 1], [LATE.date(), LATE.date(), None]),
        (["250", "", "1"], pa.array(["2023-11-22", None, ""]).dictionary_encode()),
    ],
)
@pytest.mark.slow
def test_each_library_gets_its_own_kind_of_column_and_blanks_stay_blank(amounts, days):
    table = pa.table({"amount": amounts, "currency": ["EUR"] * 3, "day": days})
    backed = pd.Series, lambda table: table.to_pandas(types_mapper=pd.ArrowDtype)
    for kind, make in [*LIBRARIES.items(), backed]:
        for is_exact, first in (True, Decimal("217.58")), (False, 250 * 0.8703):
            result = fx_assets.convert(make(table), to="GBP", exact=is_exact)
            assert isinstance(result, kind)
            values = result.to_pylist() if kind is pa.ChunkedArray else result.to_list()
            assert (values[0], list(pd.isna(values))) == (first, [False, True, True])
        assert len(fx_assets.convert(make(table.slice(0, 0)), exact=True)) == 0


@pytest.mark.parametrize("is_exact", [True, False])
def test_a_column_of_decimals_gives_what_a_mixed_one_does(is_exact):
    amounts = list(map(Decimal, ["1.005", "-2.5E+3", "1E-25", "NaN", "-0", "0.123456789"]))

    def converted(column):
        frame = pd.DataFrame({"amount": column, "currency": "EUR", "day": "2023-11-22"})
        return fx_assets.convert(frame, to="GBP", exact=is_exact)

    alone = converted(amounts)
    pd.testing.assert_series_equal(alone, converted([*amounts, "1"])[:-1])
    assert float(alone[1]) == pytest.approx(-2175.75) and pd.isna(alone[3])
    if is_exact:
        with pytest.raises(UsageError, match="too large"):
            converted([Decimal("Infinity")])


@pytest.mark.parametrize("slip", ["USd", "EUr", "CAd", "AUd", "ZAr", "ILs"])
def test_a_slip_of_the_shift_key_has_no_rate_by_any_route(sql, fx, slip):
    pairs = (slip, "SEK"), ("SEK", slip), (slip, slip)
    calls = [
        f"{macro}'{origin}', '{target}', '2024-03-14')"
        for macro in ("fx_money(1, ", "fx_convert(1, ", "fx_quote(")
        for origin, target in pairs
    ]
    assert sql(f"SELECT {', '.join(calls)}") == [(None,) * 9]
    assert f"write {slip.upper()}" in fx(f"convert 1 {slip} SEK", code=2).err
    if slip == "USd":
        frame = pd.DataFrame({"amount": [1], "currency": slip, "day": "2024-03-14"})
        assert fx_assets.convert(frame, to="SEK").isna().all()


def test_a_withdrawn_currency_is_rounded_to_its_own_decimals(sql, fx):
    calls = (f"fx_money(10.555, '{code}', '{code}', NULL)" for code in ("BYR", "MGF", "ZMK"))
    assert sql(f"SELECT {', '.join(calls)}") == [(11, 11, Decimal("10.56"))]
    assert "= 11 BYR" in fx("convert 10.555 BYR BYR").out
