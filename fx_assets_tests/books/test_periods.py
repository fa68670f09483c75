from datetime import date
from decimal import Decimal

import pytest

from fx_assets import calendar
from fx_assets.books import closes, periods
from fx_assets.books.periods import Fixing
from fx_assets_tests import exact
from fx_assets_tests.stand_in import ecb_history


def close(month, base, year_starts):
    month = periods.parse_month(month)
    first, last = periods.starts(month, year_starts)["year"], calendar.month_end(month)
    fixings = [
        Fixing(date.fromisoformat(day), code, Decimal(rate), "ECB")
        for day, quotes in ecb_history().items()
        if str(first) <= day <= str(last)
        for code, rate in (quotes | {"EUR": "1"}).items()
    ]
    return {
        rate[:2]: rate
        for rate in closes.make(fixings, closes.Key(month, base), first, 1, None).rates
    }


def test_fiscal_periods_for_every_month_and_start():
    months = [date(year, month, 1) for year in (2023, 2024) for month in range(1, 13)]
    for start in range(1, 13):
        for n, month in list(enumerate(months))[12:]:
            back = months[n::-1]
            assert periods.starts(month, start) == {
                "month": month,
                "quarter": next(m for m in back if m.month % 3 == start % 3),
                "year": next(m for m in back if m.month == start),
            }


def test_a_currency_that_ended_is_marked_and_has_no_closing_rate():
    rates = close("2022-03", "GBP", 1)
    assert ("RUB", "closing") not in rates
    assert rates["RUB", "month"][2:] == (
        float(exact.rate("GBP", "RUB", "2022-03-01")),
        float(exact.rate("RUB", "GBP", "2022-03-01")),
        1,
        "ECB",
        "ended on 2022-03-01",
    )
    assert {code for (code, _), rate in rates.items() if rate.note} == {"RUB"}


def test_a_currency_that_began_is_marked_only_in_the_periods_that_it_began_in():
    rates = close("2018-02", "EUR", 1)
    notes = [rates["ISK", period].note for period in periods.PERIODS]
    assert notes == [None, None, "began on 2018-02-01", "began on 2018-02-01"]


def test_a_currency_that_joined_the_euro_goes_on_at_its_legal_rate():
    rates = close("2023-01", "EUR", 12)
    assert rates["HRK", "month"][2:] == (
        7.5345,
        pytest.approx(1 / 7.5345),
        22,
        "EU",
        "legal rate since 2023-01-01",
    )
    december = exact.mean_rate("EUR", "HRK", "2022-12-01", "2022-12-31")
    assert rates["HRK", "year"].rate == pytest.approx((21 * december + 22 * 7.5345) / 43, rel=1e-15)
    assert close("2023-01", "DEM", 1)["EUR", "closing"].base_per_unit == 1.95583
