"""A bank's whole history takes a few requests, and waits only when the server says so."""

import time
from datetime import date

import pytest

from fx_assets_tests.conftest import load_history
from fx_assets_tests.extra.conftest import pegged
from fx_assets_tests.official.conftest import invented, load_bank
from fx_assets_tests.official.test_loading import published
from fx_assets_tests.stand_in import answer, ecb_history

FIRST, LAST = "2013-01-02", "2024-05-10"


@pytest.fixture
def pauses(monkeypatch):
    """Under the default settings."""
    monkeypatch.delenv("FX_RETRY_SECONDS")
    monkeypatch.setattr(time, "sleep", (seconds := []).append)
    return seconds


@pytest.fixture
def years(server, home, monkeypatch, rates_of):
    """Loads eleven years of the bank's rates, and returns how many requests that took."""
    load_history(home, date.fromisoformat(LAST), date.fromisoformat(FIRST))
    nbp = server.banks["NBP"] = invented("NBP", FIRST, LAST, ["EUR", "USD"])
    monkeypatch.setenv("FX_OFFICIAL_RATES", "NBP:EUR,USD")
    monkeypatch.setenv("FX_UNTIL", LAST)

    def load():
        load_bank("NBP", FIRST, LAST)
        assert [rates_of("NBP", code) for code in ("EUR", "USD")] == [
            published(nbp, code) for code in ("EUR", "USD")
        ]
        return len(server.requests)

    return load


def test_it_waits_for_as_long_as_a_429_asks(server, years, pauses):
    server.faults = [None, answer(status=429, Retry_After=45)]
    assert years() == 1 + 4
    assert pauses == [pytest.approx(45, abs=0.2)]


def test_an_older_server_gets_five_years_at_a_time(server, years, pauses):
    server.takes_any_range = False
    assert (years(), pauses) == (2 + 3 * 3, [])


@pytest.mark.slow
def test_the_first_sync_with_a_bank_and_extra_currencies(server, fx, sql, pauses, monkeypatch):
    end = max(ecb_history())
    server.banks["NBP"] = invented("NBP", "2002-01-02", end, ["EUR", "USD"])
    server.extra = {day: pegged(day) for day in ecb_history()}
    settings = {"OFFICIAL_RATES": "NBP:EUR,USD", "EXTRA_CURRENCIES": "AED,EGP", "SOURCE": "auto"}
    for name, text in (settings | {"UNTIL": end}).items():
        monkeypatch.setenv(f"FX_{name}", text)
    fx("sync --no-model")
    assert (len(server.requests), sum(pauses)) == (10, 0)
    assert sql("SELECT count(DISTINCT as_of) FROM fx_extra_rates") == [(len(ecb_history()),)]
    assert sql("SELECT count(DISTINCT as_of) FROM fx_provider_rates") == [
        (len(server.banks["NBP"]),)
    ]
