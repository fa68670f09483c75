"""Conversions, closes and exports on a named provider, against exact fractions."""

import random
from datetime import date, timedelta
from decimal import Decimal
from fractions import Fraction

import openpyxl
import pandas as pd
import pytest

import fx_assets
from fx_assets import calendar
from fx_assets.books import month_end
from fx_assets.errors import FxError, UsageError
from fx_assets.home import Home
from fx_assets.rates import own_rates
from fx_assets.settings import Settings
from fx_assets.sheets.rate_rows import Row
from fx_assets_tests import exact
from fx_assets_tests.delivery.conftest import deliver, pg, postgres  # noqa: F401
from fx_assets_tests.delivery.test_money import both_results
from fx_assets_tests.official.conftest import CODES, FIRST, invented, load_bank
from fx_assets_tests.stand_in_banks import HOMES

# ruff: noqa: F811

MARCH = date(2024, 3, 1)


class Book:
    """One provider's fixings, as the price of each currency in its home."""

    def __init__(self, days, home, turned=()):
        self.home = home
        self.days = {
            day: {home: 1} | {c: Fraction(r) ** (-1 if c in turned else 1) for c, r in own.items()}
            for day, own in days.items()
        }

    def rate(self, origin, target, day, rule="same-day"):
        day -= timedelta(rule == "previous-fixing")
        last = str(calendar.month_end(day) if rule.startswith("month") else day)
        last = f"{day.year}-12-31" if rule == "year-average" else last
        days = [each for each in sorted(self.days) if each <= last]
        prefix = {"month-average": last[:7], "year-average": last[:4]}.get(rule, days[-1])
        own = [self.days[each] for each in days if each.startswith(prefix)]
        return sum(Fraction(prices[origin]) / prices[target] for prices in own) / len(own)

    def lines(self, seed, count, target=None):
        """One in three is an exact tie in the home currency."""
        rng, codes = random.Random(seed), [*CODES, self.home]
        for number in range(count):
            day = date(2023, 1, 5) + timedelta(rng.randrange(360))
            origin, own_target = rng.sample(codes, 2)
            amount = Decimal(rng.randrange(10 ** rng.randint(1, 14))).scaleb(-rng.randint(0, 4))
            tie = Fraction(rng.randrange(1, 999, 2), 200) / self.rate(origin, self.home, day)
            if number % 3 == 0 and (tie := tie * _odd_part(tie.denominator)) < 10**12:
                amount, own_target = Decimal(tie.numerator) / tie.denominator, self.home
                amount = round(amount, 10)
            yield number, amount * rng.choice([1, -1]), origin, target or own_target, day

    def money(self, lines, rule="same-day"):
        return [
            exact.money(amount, self.rate(origin, target, day, rule), target)
            for _, amount, origin, target, day in lines
        ]


def _odd_part(number):
    for prime in (2, 5):
        while number % prime == 0:
            number //= prime
    return number


@pytest.fixture
def books(banks, monkeypatch):
    """All of 2023 from a bank of each direction, and as imported rates of both directions."""
    year, found = ("2023-01-01", "2024-01-05"), {}
    monkeypatch.setenv("FX_OFFICIAL_RATES", ";".join(f"{b}:{','.join(CODES)}" for b in banks.banks))
    for bank in banks.banks:
        banks.banks[bank] = invented(bank, *year)
        load_bank(bank, *year)
        found[bank] = Book(banks.banks[bank], HOMES[bank], CODES if bank == "RBA" else ())
    turned, days = ("JPY", "USD"), invented("CNB", "2022-12-30", year[1])
    for rates in days.values():
        rates |= {code: f"{1 / float(rates[code]):.10f}" for code in turned}
    rows = [
        Row(
            2,
            date.fromisoformat(day),
            *(code, "CZK")[:: -1 if code in turned else 1],
            Decimal(rate),
            None,
        )
        for day, rates in days.items()
        for code, rate in rates.items()
    ]
    own_rates.store(Home(Settings()), "OWN", rows, None)
    return found | {"OWN": Book(days, "CZK", turned)}


def frame_of(lines):
    return pd.DataFrame(lines, columns=["id", "amount", "currency", "target", "day"])


def test_every_route_equals_exact_fractions(books, sql, fx, tmp_path):
    for seed, (key, book) in enumerate(books.items()):
        lines = list(book.lines(seed, 600))
        values = ", ".join(f"({n}, {a:.10f}, '{o}', '{t}', DATE '{d}')" for n, a, o, t, d in lines)
        call = f"(amount, origin, target, day, provider := '{key.lower()}')"
        rows = sql(
            f"""SELECT fx_money{call}, fx_convert{call} FROM (VALUES {values})
            lines(id, amount, origin, target, day) ORDER BY id"""
        )
        assert [money for money, _ in rows] == book.money(lines)
        floats = [float(Fraction(a) * book.rate(o, t, d)) for _, a, o, t, d in lines]
        assert [value for _, value in rows] == pytest.approx(floats, rel=1e-15)
        for (_, amount, origin, target, day), money in zip(
            lines, book.money(lines[:4]), strict=False
        ):
            said = fx(f"convert --on {day} --provider {key} -- {amount:f} {origin} {target}").out
            assert f"= {money} {target}" in said.replace(",", "")

        for target in (book.home, "JPY"):
            frame = frame_of(lines := list(book.lines(seed, 300, target)))
            converted = fx_assets.convert(frame, to=target, exact=True, provider=key)
            assert list(converted) == book.money(lines)
        frame.assign(amount=frame["amount"].map("{:f}".format)).to_csv(
            tmp_path / "in.csv", index=False
        )
        for rule in ("same-day", "previous-fixing", "month-average", "month-end", "year-average"):
            options = f"--to JPY --provider {key} --rule {rule} --decimal point"
            fx(f"convert-file {tmp_path}/in.csv {tmp_path}/out.csv {options}")
            written = pd.read_csv(tmp_path / "out.csv", dtype=str)["converted"]
            assert list(map(Decimal, written)) == book.money(lines, rule), (key, rule)


@pytest.mark.slow
def test_postgres_equals_exact_fractions(books, pg, sql, tmp_path):
    deliver()
    for seed, (key, book) in enumerate(books.items()):
        lines = list(book.lines(seed, 3000))
        call = f"fx_money(amount, origin, target, day, provider := '{key}')"
        expected = [(money,) for money in book.money(lines)]
        assert both_results(pg, sql, tmp_path, lines, call) == (expected, expected)
    odd = [(0, 1, "SEK", "PLN", MARCH), (1, 1, "PLN", "PLN", MARCH), (2, 100, "GBp", "EUR", MARCH)]
    odd += [(n + 3, a, o, t, d - timedelta(100)) for n, a, o, t, d in odd]
    for key in (*books, "ECB", "BDI", "nobody"):
        call = f"fx_money(amount, origin, target, day, provider := '{key}')"
        theirs, ours = both_results(pg, sql, tmp_path, odd, call)
        assert theirs == ours, key


def test_no_other_providers_rate_is_used(nbp, sql):
    for call in ("'SEK', 'PLN', '2024-03-01'", "'DEM', 'EUR', '2024-03-01'"):
        both = f"fx_money(1, {call}) IS NULL, fx_money(1, {call}, provider := 'NBP') IS NULL"
        assert sql(f"SELECT {both}") == [(False, True)]
    assert sql("SELECT fx_money(1, 'EUR', 'EUR', '2024-03-01', provider := 'FED')") == [(None,)]
    with pytest.raises(UsageError, match="FED is no provider"):
        fx_assets.convert(frame_of([(0, 1, "USD", "", MARCH)]), provider="fed")


def close(**more):
    return month_end.close(Home(Settings()), month_end.Request(MARCH, "PLN", 3, **more))


def test_a_month_is_closed_on_one_provider(nbp, fx, sql, tmp_path):
    book, ledger = Book(nbp, "PLN"), tmp_path / "in.csv"
    ledger.write_text("day,amount,currency\n2024-03-05,1000000,USD\n")

    def converted(options=""):
        fx(f"convert-file {ledger} {tmp_path}/out.csv --to PLN --rule month-end {options}")
        return Decimal(pd.read_csv(tmp_path / "out.csv", dtype=str)["converted"][0])

    fx(f"close 2024-03 --base PLN --year-starts 3 --provider nbp --out {tmp_path}/march.xlsx")
    query = "SELECT period, base_per_unit, provider FROM fx_closes WHERE currency = 'USD'"
    rates = {period: tuple(rest) for period, *rest in sql(query)}
    assert rates["closing"] == (float(nbp["2024-03-29"]["USD"]), "NBP")
    assert rates["month"] == (float(book.rate("USD", "PLN", MARCH, "month-average")), "NBP")
    method = str(list(openpyxl.load_workbook(tmp_path / "march.xlsx")["Method"].values))
    assert "National Bank of Poland" in method and "European Central Bank" not in method

    closed, nbp["2024-03-29"]["USD"] = Decimal(nbp["2024-03-29"]["USD"]), "4.0001"
    load_bank("NBP", FIRST, refetch=True)
    assert "USD/PLN on 2024-03-29 was" in close().remarks[-1]
    assert converted("--provider NBP") == closed * 1_000_000
    assert converted() == exact.money(1_000_000, exact.rate("USD", "PLN", "2024-03-28"), "PLN")

    with pytest.raises(FxError, match="is closed on the rates of NBP"):
        close(provider="ECB")
    assert close(reopen=True, reason="Revised").standing.provider == "NBP"
    assert converted("--provider NBP") == 4_000_100
    assert close(reopen=True, reason="Group policy", provider="ECB").standing.provider == "ECB"


def test_an_export_has_only_that_providers_rates(nbp, fx, tmp_path):
    def exported(table, options=""):
        march = "--from 2024-03-01 --to 2024-03-31"
        fx(f"export {table} {tmp_path}/x.csv --provider NBP {march} {options}")
        return pd.read_csv(tmp_path / "x.csv")

    rates = exported("rates").query("base == 'JPY'").set_index("as_of")["rate"].to_dict()
    assert rates == {day: float(own["JPY"]) for day, own in nbp.items() if day[:7] == "2024-03"}
    daily = exported("daily").query("currency == 'USD' and day == '2024-03-31'").iloc[0]
    assert (daily["as_of"], daily["pln_per_unit"]) == (
        "2024-03-29",
        float(nbp["2024-03-29"]["USD"]),
    )
    monthly = exported("monthly", "--base USD").set_index("currency")
    mean = float(Book(nbp, "PLN").rate("USD", "EUR", MARCH, "month-average"))
    assert set(monthly.index) == {"EUR", "GBP", "JPY", "PLN"}
    assert monthly.loc["EUR", "avg_rate"] == pytest.approx(mean, rel=1e-14)
