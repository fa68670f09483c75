import hashlib
import shutil
from datetime import date
from decimal import ROUND_HALF_UP, Decimal

import openpyxl
import pandas as pd
import pytest

from fx_assets.books import close_tables, closes, month_end
from fx_assets.books.periods import Fixing
from fx_assets.errors import FxError, UsageError
from fx_assets.home import Home
from fx_assets.providers import ECB
from fx_assets.rates import decisions, loading
from fx_assets.settings import load_settings
from fx_assets.upkeep import incidents, repairs
from fx_assets_tests import exact
from fx_assets_tests.conftest import load_directly, load_history
from fx_assets_tests.stand_in import ecb_history, wide_csv

MARCH = date(2024, 3, 1)
FIRST_DAYS = {
    "closing": "2024-03-28",
    "month": "2024-03-01",
    "quarter": "2024-01-01",
    "year": "2023-04-01",
}


def close(month=MARCH, base="GBP", year_starts=3, **more):
    """What the job does, without the cost of Dagster."""
    return month_end.close(
        Home(load_settings()), month_end.Request(month, base, year_starts, **more)
    ).remarks


def revise(home, day, **quotes):
    (path := home.parent / "revised.csv").write_text(wide_csv({day: ecb_history()[day] | quotes}))
    load_directly(home, date.fromisoformat(day), date.fromisoformat(day), str(path))


@pytest.fixture
def march(home):
    load_history(home, date(2024, 4, 2), MARCH)


def test_a_fiscal_year_in_pounds_and_its_workbook(home, fx, sql, tmp_path):
    load_history(home, date(2024, 4, 2), date(2023, 4, 1))
    result = fx("close 2024-03 --base GBP --year-starts 4 --out", tmp_path / "march.xlsx")
    rows = sql(
        "SELECT currency, period, rate, base_per_unit, fixings, provider, note FROM fx_closes"
    )
    expected = [
        (
            code,
            period,
            float(exact.mean_rate("GBP", code, first, "2024-03-31")),
            float(exact.mean_rate(code, "GBP", first, "2024-03-31")),
            sum(first <= day <= "2024-03-31" for day in ecb_history()),
            "ECB",
            None,
        )
        for code in [*ecb_history()["2024-03-28"], "EUR"]
        for period, first in FIRST_DAYS.items()
    ]
    assert sorted(rows) == sorted(expected)
    assert "EUR 1.1694539" in " ".join(result.out.split())

    book = openpyxl.load_workbook(tmp_path / "march.xlsx")
    yen = next(row for row in book["Period rates"].values if row[0] == "JPY")
    figures = [row[n] for n in (2, 3) for row in expected if row[0] == "JPY"]
    assert yen[1:9] == pytest.approx(figures, rel=1e-15)
    # The digest is checked as the sheet Method tells an auditor to.
    (_, *codes), *days = list(book["Daily fixings"].values)[3:]
    lines = [
        f"{day:%Y-%m-%d},{code},{rate:.6f}\n"
        for day, *rates in days
        for code, rate in zip(codes, rates, strict=True)
    ]
    digest = hashlib.sha256("".join(sorted(lines)).encode()).hexdigest()
    assert dict(book["Method"].values)["Digest (SHA-256)"] == digest
    assert sql("SELECT DISTINCT digest FROM fx_close_history") == [(digest,)]

    fx("export closes --from 2024-03-15", tmp_path / "closes.parquet")
    assert len(pd.read_parquet(tmp_path / "closes.parquet")) == len(expected)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("2024-13", "not a month"),
        ("2024-03 --reopen", "needs a reason"),
        ("2024-03 --year-starts 13", "from 1 to 12"),
        ("2024-03 --out march.csv", "must end in .xlsx"),
    ],
)
def test_wrong_usage_is_refused_before_any_work(fx, home, options, cause):
    assert cause in fx(f"close {options}", code=2).err
    assert not home.exists()


def test_a_month_that_is_not_ready_is_refused_with_what_it_lacks(march, sql, clock):
    clock("2024-04-30 16:00")
    for arguments, cause in (
        ({"month": date(2024, 4, 1)}, "it is not over"),
        ({"month": date(1998, 12, 1)}, "first fixing is 1999-01-04"),
        ({"year_starts": 1}, "Missing 2024-01-02 to 2024-02-29"),
        ({"base": "RUB"}, "RUB has no rate on 2024-03-28"),
        ({"reopen": True, "reason": "why"}, "nothing to reopen"),
    ):
        with pytest.raises(FxError, match=cause):
            close(**arguments)
    assert sql("FROM fx_close_history") == []


@pytest.mark.slow
def test_held_and_incomplete_days_are_named(home, server):
    server.scale("2024-03-12", "INR", 10)
    server.edit("2024-03-20", THB=None)
    loading.fetch(Home(load_settings()), ECB, (MARCH, date(2024, 3, 31)), "frankfurter", print)
    loading.publish(Home(load_settings()), ECB, (MARCH, date(2024, 3, 31)))
    with pytest.raises(FxError, match=r"(?s)Held.*2024-03-12.*Incomplete.*2024-03-20.*THB"):
        close()


@pytest.mark.slow
def test_a_day_without_a_fixing_counts_as_closed(home, server, fx, sql, tmp_path):
    del server.days["2024-03-28"]
    with pytest.raises(FxError, match="no fixing for 2024-03-28"):
        loading.fetch(Home(load_settings()), ECB, (MARCH, date(2024, 3, 31)), "frankfurter", print)
    loading.publish(Home(load_settings()), ECB, (MARCH, date(2024, 3, 31)))
    with pytest.raises(FxError, match="Missing 2024-03-28"):
        close()
    decisions.record_no_fixing(Home(load_settings()), date(2024, 3, 28), "An outage")
    assert "Only Frankfurter has given the rates of 2024-03-01 to 2024-03-27" in close()[-1]
    assert sql("SELECT base_per_unit, fixings FROM fx_closes WHERE currency = 'EUR' LIMIT 2") == [
        (float(exact.rate("EUR", "GBP", "2024-03-27")), 1),
        (float(exact.mean_rate("EUR", "GBP", "2024-03-01", "2024-03-27")), 19),
    ]
    month_end.write_workbook(Home(load_settings()), closes.Key(MARCH, "GBP"), tmp_path / "m.xlsx")
    assert (
        openpyxl.load_workbook(tmp_path / "m.xlsx")["Days without a fixing"]["B5"].value
        == "An outage"
    )
    load_history(home, date(2024, 3, 28), date(2024, 3, 28))
    fx("close 2024-03 --base GBP --out", tmp_path / "m.xlsx")
    book = openpyxl.load_workbook(tmp_path / "m.xlsx")
    assert book["Days without a fixing"]["A5"].value == "None"
    assert "2024-03-28" in dict(book["Method"].values)["Later fixings"]


def test_a_revision_never_changes_a_close_and_reopening_keeps_it(
    march, home, server, fx, sql, tmp_path
):
    def convert():
        (tmp_path / "in.csv").write_text("amount,currency,day\n1000000,EUR,2024-03-05\n")
        fx("convert-file --to GBP --rule month-end", tmp_path / "in.csv", tmp_path / "out.csv")
        return pd.read_csv(tmp_path / "out.csv")["converted"][0]

    close()
    closed = sql("FROM fx_closes ORDER BY ALL")
    revise(home, "2024-03-28", GBP="0.8552")
    revise(home, "2024-04-02", GBP="0.8553")
    assert "GBP on 2024-03-28 was 0.8551 and is 0.8552" in close(year_starts=None)[-1]
    with pytest.raises(FxError, match="starts in March"):
        close(year_starts=1)
    with pytest.raises(UsageError, match="add --reopen"):
        close(reason="why")
    assert (sql("FROM fx_closes ORDER BY ALL"), convert()) == (closed, 855_100)

    incidents.deliver(Home(load_settings()))
    (message,) = server.messages
    assert message["message"].count("2024-03 in GBP was closed on rates") == 1
    assert "WARN fx_rates closed_months" in fx("check").out
    with Home(load_settings()).warehouse.reading() as con:
        differences = month_end.differences(con, load_settings(), closes.Key(MARCH, "GBP"))
    euro = "EUR", "closing", pytest.approx(1 / 0.8551), pytest.approx(1 / 0.8552)
    assert euro in differences

    fx("close 2024-03 --base GBP --reopen --out", tmp_path / "march.xlsx", "--reason", "=ECB's fix")
    assert convert() == 855_200
    with Home(load_settings()).warehouse.reading() as con:
        assert close_tables.changes(con) == {}
    kept = sql("FROM fx_close_history WHERE reopen_reason = '=ECB''s fix' ORDER BY ALL")
    assert [row[:10] for row in kept] == closed
    book = openpyxl.load_workbook(tmp_path / "march.xlsx", data_only=True)
    assert list(book["Earlier closes"].values)[-1][-2:] == ("=ECB's fix", "GBP")
    (revision,) = list(book["Revisions"].values)[4:]
    assert (revision[1:4], revision[-1]) == (("GBP", 0.8551, 0.8552), "before")
    fx("export revisions --to 2024-03-31", tmp_path / "revisions.parquet")
    assert list(pd.read_parquet(tmp_path / "revisions.parquet")["new_rate_per_eur"]) == [
        Decimal("0.8552")
    ]


@pytest.mark.slow
def test_a_closed_month_converts_as_before_its_close(march, fx, tmp_path):
    (tmp_path / "in.csv").write_text(
        "amount,currency,day\n1e9,JPY,2024-03-05\n4082,ZAc,2024-03-31\n5,DEM,2024-03-05\n"
    )

    def convert():
        fx("convert-file --to GBp --rule month-average", tmp_path / "in.csv", tmp_path / "out.csv")
        return (tmp_path / "out.csv").read_text()

    before = convert()
    close()
    assert convert() == before


@pytest.mark.slow
def test_closes_survive_the_loss_of_the_warehouse(march, home, sql):
    close()
    close(reopen=True, reason="again")
    tables = ("fx_closes", "fx_close_history", "fx_close_fixings")
    before = [sql(f"FROM {table} ORDER BY ALL") for table in tables]
    shutil.rmtree(home / "warehouse")
    repairs.repair(Home(load_settings()))
    assert "nothing is changed" in close()[0]
    revise(home, "2024-03-28", GBP="0.8552")
    assert [sql(f"FROM {table} ORDER BY ALL") for table in tables] == before


def test_a_reopening_keeps_the_provider_until_the_default_is_asked_for(home, sql):
    load_history(home, date(2023, 2, 1), date(2022, 7, 1))
    query = "SELECT rate FROM fx_closes WHERE currency = 'HRK' AND period = 'year'"
    published = [(float(exact.mean_rate("GBP", "HRK", "2022-07-01", "2022-12-31")),)]
    close(january := date(2023, 1, 1), year_starts=7, provider="ECB")
    close(january, year_starts=None, reopen=True, reason="Again")
    assert sql(query) == published
    with pytest.raises(FxError, match="closed on the rates of ECB"):
        close(january, year_starts=None, provider="DEFAULT")
    close(january, year_starts=None, reopen=True, reason="Legal rates", provider="DEFAULT")
    assert sql(query) != published
    versions = "SELECT DISTINCT version, named_provider FROM fx_close_history ORDER BY 1"
    assert sql(versions) == [(1, "ECB"), (2, "ECB"), (3, None)]


def test_the_printout_has_a_currency_whose_unit_changed_within_the_year():
    days = [date(2005, 1, 3), date(2005, 2, 1), date(2005, 2, 2)]
    fixings = [Fixing(day, "EUR", Decimal(1), "ECB") for day in days]
    fixings += [Fixing(d, "TRY", Decimal(r), "ECB") for d, r in zip(days, (2e6, 2, 3), strict=True)]
    made = closes.make(fixings, closes.Key(days[1], "EUR"), date(2005, 1, 1), 1, None)
    *figures, note = closes.summary(made)[0][-1]
    assert (figures, "unit changed" in note) == (["TRY", "3", "2.5", "", ""], True)


def test_an_export_for_an_erp_has_only_what_is_asked_and_rounds_half_up(march, fx, sql, tmp_path):
    close(base="EUR"), close()
    out = tmp_path / "erp.csv"
    fx("export closes --base EUR --currency usd,CHF --period closing --decimals 3", out)
    assert pd.read_csv(out, dtype=str)[["currency", "rate", "base_per_unit"]].values.tolist() == [
        ["CHF", "0.977", "1.024"],
        ["USD", "1.081", "0.925"],
    ]
    rates = sql("SELECT rate, base_per_unit FROM fx_closes ORDER BY base, currency, period")
    for decimals in (0, 1, 2, 3, 4, 6, 18):
        said = fx(f"export closes --decimals {decimals}", out).err
        step = Decimal(10) ** -decimals
        assert pd.read_csv(out, dtype=str)[["rate", "base_per_unit"]].values.tolist() == [
            [f"{Decimal(repr(rate)).quantize(step, ROUND_HALF_UP):f}" for rate in pair]
            for pair in rates
        ]
        assert ("a rate is 0 for" in said) == (decimals <= 4)
    assert "no such rate for AED" in fx("export closes --currency AED,USD", out, code=1).err
    assert "only for closes" in fx("export rates --decimals 2", out, code=2).err
