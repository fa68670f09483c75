import subprocess
import sys
from datetime import date, datetime
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import pytest
from currency_converter import CurrencyConverter

import fx_assets
from fx_assets.currencies import legal_rate
from fx_assets.errors import UsageError
from fx_assets.rates import tables
from fx_assets_tests.stand_in import HISTORY, ecb_history

pytestmark = pytest.mark.usefixtures("history")


def test_cross_rates_of_2026_07_09(sql):
    rows = sql("SELECT currency, rate, usd_per_unit FROM fx_rates WHERE as_of = '2026-07-09'")
    rates = {code: (rate, usd) for code, rate, usd in rows}
    assert rates["EUR"] == (pytest.approx(0.874508, abs=1e-6), 1.1435)
    assert rates["INR"][0] == pytest.approx(95.38828, abs=1e-5)
    assert rates["IDR"][1] == pytest.approx(0.0000552315, abs=1e-10)
    assert rates["USD"] == (1, 1)


@pytest.mark.parametrize(
    ("day", "code", "digits"), [("2025-03-18", "GBP", "0.84173"), ("2025-12-10", "INR", "104.6008")]
)
def test_rates_keep_all_of_the_ecbs_digits(sql, day, code, digits):
    query = f"SELECT rate_per_eur FROM fx_rates WHERE as_of = '{day}' AND currency = '{code}'"
    assert sql(query) == [(Decimal(digits),)]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("1, 'EUR', 'USD', '2024-11-03'", 1.0885),
        ("2, ' eur', 'usd', TIMESTAMP '2024-11-03 23:59'", 2.177),
        ("1, 'EUR', 'USD', DATE '2024-04-01'", 1.0811),
        ("1, 'EUR', 'RUB', '2022-03-01'", 117.201),
        ("1, 'EUR', 'RUB', '2022-03-02'", None),
        ("1, 'RUB', 'EUR', '2000-01-05'", None),
        ("1, 'ISK', 'EUR', '2012-01-05'", None),
        ("1, 'EUR', 'USD', '2026-11-24'", None),
        ("1, 'EUR', 'USD', '1999-01-03'", None),
        ("1, 'XYZ', 'USD', '2024-11-03'", None),
        ("1, NULL, 'USD', '2024-11-03'", None),
        ("12.5, 'EUR', 'eur', '1950-01-01'", 12.5),
    ],
)
def test_the_macro(sql, arguments, expected):
    assert sql(f"SELECT fx_convert({arguments})") == [(expected,)]


def test_the_macro_takes_columns_named_like_its_own(sql):
    orders = "(VALUES (1, 'EUR', DATE '2024-11-03', 'USD')) t(rate, currency, day, code)"
    assert sql(f"SELECT fx_convert(rate, currency, code, day) FROM {orders}") == [(1.0885,)]


def test_march_2024(sql):
    (row,) = sql("FROM fx_rates_monthly WHERE month = '2024-03-01' AND currency = 'EUR'")
    means = pytest.approx((0.919791, 1.08722), abs=1e-6)
    assert (row[2:4], row[4:]) == (means, (1 / 1.0811, date(2024, 3, 28), 20, True, "ECB"))


def test_a_month_is_complete_only_with_every_fixing(sql):
    query = "SELECT complete FROM fx_rates_monthly WHERE month = '{}' AND currency = '{}'".format
    assert sql(query("2022-03-01", "RUB")) == sql(query("2026-11-01", "EUR")) == [(False,)]
    assert sql("SELECT count(*) FROM fx_rates_monthly WHERE complete AND currency = 'USD'") == [
        (334,)
    ]


def test_the_views_have_the_columns_that_the_asset_graph_shows(sql):
    for view, columns in ("daily", tables.DAILY.columns), ("monthly", tables.MONTHLY.columns):
        actual = [row[:2] for row in sql(f"DESCRIBE fx_rates_{view}")]
        assert actual == [(name, kind) for name, (kind, _) in columns.items()]


def test_random_conversions_agree_with_currencyconverter(history):
    peer = CurrencyConverter(
        str(HISTORY),
        fallback_on_missing_rate=True,
        fallback_on_wrong_date=True,
        fallback_on_missing_rate_method="last_known",
    )
    rng, size, codes = np.random.default_rng(4), 100_000, sorted(peer.currencies)
    orders = pd.DataFrame(
        {
            "amount": rng.uniform(-1e6, 1e6, size),
            "currency": rng.choice(codes, size),
            "target": rng.choice(codes, size),
            "day": pd.Timestamp("1999-01-04") + pd.to_timedelta(rng.integers(0, 10186, size), "D"),
        }
    )
    with duckdb.connect(history / "fx.duckdb", read_only=True) as con:
        con.register("orders", orders)
        converted = con.sql(
            "SELECT *, fx_convert(amount, currency, target, day) AS ours FROM orders"
        ).df()
    fixings = pd.DatetimeIndex(sorted(ecb_history()))
    converted["fixing"] = fixings[fixings.searchsorted(converted["day"], "right") - 1].astype(str)
    for amount, origin, target, day, ours, fixing in converted.itertuples(index=False):
        if any(legal_rate(code, day.date()) for code in {origin, target} - {"EUR"}):
            continue
        quoted = origin == target or {origin, target} <= {"EUR", *ecb_history()[fixing]}
        assert quoted != np.isnan(ours)
        if quoted:
            assert abs(ours / peer.convert(amount, origin, target, day.date()) - 1) < 1e-12
    assert 50_000 < converted["ours"].count() < size
    in_yen = converted[converted["target"] == "JPY"]
    np.testing.assert_array_equal(fx_assets.convert(in_yen, to="JPY"), in_yen["ours"])


def test_frames_keep_their_order_and_index():
    frame = pd.DataFrame(
        {
            "total": [Decimal(2), 1, None, 1, 1, 1, 5],
            "ccy": ["eur", "RUB", "EUR", None, "EUR", "EUR", "usd"],
            "on": [
                "2024-11-03",
                "2024-11-03",
                "2024-11-03",
                "2024-11-03",
                None,
                "2024-04-01",
                None,
            ],
        },
        index=list("zazbcde"),
    )
    result = fx_assets.convert(frame, amount="total", currency="ccy", day="on", to="usd")
    expected = [2.177, np.nan, np.nan, np.nan, np.nan, 1.0811, 5]
    pd.testing.assert_series_equal(result, pd.Series(expected, frame.index, name="total_usd"))
    assert fx_assets.convert(frame.iloc[:0], "total", "ccy", "on").empty


LATE_SUNDAY = pd.Timestamp("2024-11-03 23:30", tz="America/New_York")


@pytest.mark.parametrize(
    "days",
    [
        [date(2024, 11, 3)],
        [datetime(2024, 11, 3, 23, 59)],
        ["2024-11-03T23:30:00-05:00"],
        [LATE_SUNDAY],
        [LATE_SUNDAY.tz_convert("UTC"), LATE_SUNDAY],
        pd.Series(["2024-11-03"], dtype="category"),
        pd.period_range("2024-11-03", periods=1),
        pd.Series([date(2024, 11, 3)], dtype="date32[pyarrow]"),
    ],
)
def test_a_timestamp_counts_for_the_date_it_shows(days):
    frame = pd.DataFrame({"day": days}).assign(amount=1, currency="EUR")
    assert fx_assets.convert(frame).iloc[-1] == 1.0885


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"day": "03/04/2024"}, "ISO 8601"), ({"amount": "ten"}, "amount"), ({"day": 45363}, "45363")],
)
def test_frames_that_cannot_be_read_say_why(change, cause):
    frame = pd.DataFrame([{"amount": 1, "currency": "EUR", "day": "2024-03-04"} | change])
    with pytest.raises(UsageError, match=cause):
        fx_assets.convert(frame)


def test_converting_a_frame_does_not_import_dagster():
    program = """import sys, pandas, fx_assets
frame = pandas.DataFrame([{"amount": 1, "currency": "EUR", "day": "2024-11-03"}])
print(fx_assets.convert(frame)[0], {"dagster", "mlflow", "sklearn"} & set(sys.modules))"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "1.0885 set()\n"
