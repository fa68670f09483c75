"""A bank's wrong rates are held however long they last, and one acceptance releases the run."""

from datetime import date

import pytest

from fx_assets import providers
from fx_assets.home import Home
from fx_assets.rates import decisions, healths
from fx_assets.settings import Settings
from fx_assets_tests.extra.conftest import tell
from fx_assets_tests.official.conftest import FIRST, LAST, load_bank

NBP = providers.find("NBP")


def spoil(days, some, factor, code="EUR"):
    for day in some:
        days[day][code] = f"{float(days[day][code]) * factor:.4f}"
    return set(some)


@pytest.fixture
def unloaded(banks, rates_of):
    def days(code="EUR", last=LAST):
        return {day for day in banks.banks["NBP"] if day <= last} - rates_of("NBP", code).keys()

    return days


def test_a_wrong_first_rate_and_errors_that_last_are_held(banks, unloaded, sql):
    days = sorted(nbp := banks.banks["NBP"])
    wrong = spoil(nbp, days[:1], 1.5) | spoil(nbp, days[5:7], 1.5) | spoil(nbp, days[20:50], 1.065)
    load_bank("NBP")
    assert (unloaded(), unloaded("USD")) == (wrong, set())
    assert sql("SELECT DISTINCT rule FROM fx_quarantine") == [("far_from_ecb",)]


@pytest.mark.parametrize("wanted", ["EUR", "EUR,USD,GBP"])
def test_a_frozen_feed_is_held_from_its_second_repeat(banks, monkeypatch, unloaded, wanted):
    monkeypatch.setenv("FX_OFFICIAL_RATES", f"NBP:{wanted}")
    days = sorted(nbp := banks.banks["NBP"])
    for day in days[11:28]:
        nbp[day] = nbp[days[10]]
    # One rate that stands still proves nothing.
    for day in days[41:50]:
        nbp[day]["EUR"] = nbp[days[40]]["EUR"]
    load_bank("NBP")
    assert unloaded() == set(days[12:28])


def test_a_run_waits_a_fixing_is_told_once_and_is_released_as_one(banks, unloaded, monkeypatch):
    days = sorted(nbp := banks.banks["NBP"])
    spoil(nbp, days[10:15], 1.5)
    tenfold = spoil(nbp, days[15:16], 10)

    def load(position):
        monkeypatch.setenv("FX_UNTIL", days[position])
        load_bank("NBP", FIRST, days[position])
        tell()
        return healths.of(Home(Settings()), NBP)

    first = load(10)
    assert (len(first.open_jumps), first.holds()) == (1, [])
    assert [len(load(position).holds()) for position in (11, 12)] == [1, 2]
    assert ["day held" in title for title in banks.titles()].count(True) == 1
    decisions.accept_rate(Home(Settings()), date.fromisoformat(days[11]), "EUR", "Real", NBP)
    load(17)
    assert unloaded(last=days[17]) == tenfold


def test_a_bank_that_loads_before_the_ecb_is_judged_all_the_same(
    banks, monkeypatch, tmp_path, unloaded
):
    monkeypatch.setenv("FX_HOME", str(tmp_path / "empty"))
    wrong = spoil(banks.banks["NBP"], sorted(banks.banks["NBP"])[5:9], 1.5)
    load_bank("NBP")
    assert unloaded() == wrong
