"""A month does not close without the closing rate of a currency that someone has named."""

from datetime import date

import openpyxl
import pytest

from fx_assets.errors import FxError
from fx_assets_tests.cli.test_close import close
from fx_assets_tests.extra.conftest import load_extra, pegged
from fx_assets_tests.official.conftest import FIRST, LAST, load_bank

NOTES = (
    "SELECT period, note FROM fx_closes WHERE currency = '{}' AND period IN ('closing', 'month')"
)


def close_on_the_nbp(**more):
    return close(base="PLN", provider="NBP", **more)


def test_a_held_rate_needs_a_reason_and_the_workbook_names_it(banks, sql, fx, tmp_path):
    banks.banks["NBP"]["2024-03-29"]["GBP"] = "7.5"
    load_bank("NBP")
    with pytest.raises(FxError, match=r"GBP has no closing rate: .*2024-03-29 is held.*--reason"):
        close_on_the_nbp()
    options = f"--base PLN --year-starts 3 --provider NBP --out {tmp_path}/march.xlsx"
    fx(f"close 2024-03 {options} --reason Disputed")
    assert sql(NOTES.format("GBP")) == [("month", "held on 2024-03-29")]
    book = openpyxl.load_workbook(tmp_path / "march.xlsx")
    (held,) = list(book["Held rates"].values)[4:]
    assert (held[0].date(), *held[1:3]) == (date(2024, 3, 29), "GBP", "7.5")
    assert list(book["Acceptances"].values)[4][1:3] == ("Disputed", "GBP: no_closing_rate")
    said = fx(f"export closes {tmp_path}/x.csv --period closing").err
    assert "no closing rate of GBP for 2024-03 in PLN" in said


def test_a_rate_that_still_waits_can_be_done_without_too(banks, monkeypatch):
    monkeypatch.setenv("FX_UNTIL", "2024-03-31")
    banks.banks["NBP"]["2024-03-29"]["GBP"] = "7.5"
    load_bank("NBP", last="2024-03-31")
    with pytest.raises(FxError, match=r"(?s)waits for the next fixing.*say why with --reason"):
        close_on_the_nbp()
    assert "GBP has no closing rate" in close_on_the_nbp(reason="The books close today")[1]


def test_an_absent_extra_rate_needs_a_reason(banks, monkeypatch, sql):
    monkeypatch.setenv("FX_EXTRA_CURRENCIES", "AED,TWD")
    banks.extra = {day: pegged(day) for day in banks.days if FIRST <= day <= "2024-04-10"}
    del banks.extra["2024-03-28"]["AED"]
    load_extra(FIRST, "2024-04-10")
    with pytest.raises(FxError, match=r"AED has no closing rate: .*2024-03-28 is absent"):
        close()
    close(reason="Not published")
    assert sql(NOTES.format("AED")) == [("month", "not quoted on 2024-03-28")]


def test_a_currency_has_ended_only_after_two_weeks_without_it(banks, sql):
    for day, rates in banks.banks["NBP"].items():
        if day > "2024-03-27":
            del rates["GBP"]
    load_bank("NBP", last="2024-04-09")
    with pytest.raises(FxError, match="GBP has no closing rate"):
        close_on_the_nbp()
    load_bank("NBP", last=LAST)
    close_on_the_nbp()
    assert sql(NOTES.format("GBP")) == [("month", "ended on 2024-03-27")]


def test_the_reason_of_a_reopening_costs_no_closing_rate(nbp):
    close_on_the_nbp()
    del nbp["2024-03-29"]["GBP"]
    load_bank("NBP", FIRST, refetch=True)
    with pytest.raises(FxError, match="The close that stands has one"):
        close_on_the_nbp(reopen=True, reason="Revised")
