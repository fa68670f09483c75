from datetime import date

import pytest

from fx_assets.home import Home
from fx_assets.providers import BDI
from fx_assets.rates import loading
from fx_assets.settings import Settings
from fx_assets.upkeep import incidents
from fx_assets_tests.conftest import load_directly
from fx_assets_tests.stand_in import ecb_history

FIRST, LAST = "2024-03-01", "2024-03-28"
DAYS = sorted(day for day in ecb_history() if FIRST <= day <= LAST)
PER_DOLLAR = {"AED": 3.6725, "TWD": 31.5, "EGP": 30.9, "JOD": 0.709}


def pegged(day, per_dollar=PER_DOLLAR):
    dollar = float(ecb_history()[day]["USD"])
    return {code: f"{dollar * units:.4f}" for code, units in per_dollar.items()}


def scale(server, code, factor, first, last=None):
    for day in server.extra:
        if first <= day <= (last or first):
            server.extra[day][code] = f"{float(server.extra[day][code]) * factor:.4f}"


def load_extra(first=FIRST, last=LAST, refetch=False):
    """The two calls that the assets make, without the cost of Dagster. Returns the warnings."""
    home, warnings = Home(Settings()), []
    span = date.fromisoformat(first), date.fromisoformat(last)
    try:
        loading.fetch(home, BDI, span, BDI.sources[0].name, warnings.append, refetch=refetch)
    finally:
        loading.publish(home, BDI, (date.min, date.max))
    return warnings


def tell():
    incidents.deliver(Home(Settings()))


@pytest.fixture
def bank(server, monkeypatch):
    """The stand-in, with four invented extra currencies for March 2024."""
    server.extra = {day: pegged(day) for day in DAYS}
    monkeypatch.setenv("FX_EXTRA_CURRENCIES", "AED,TWD,EGP")
    monkeypatch.setenv("FX_UNTIL", LAST)
    return server


@pytest.fixture
def march(bank, home):
    """The same, for a home that has the ECB's rates of that month."""
    load_directly(home, date.fromisoformat(FIRST), date.fromisoformat(LAST))
    return bank


@pytest.fixture
def loaded(sql):
    query = "SELECT as_of::VARCHAR, rate_per_eur::DOUBLE FROM fx_extra_rates WHERE currency = '{}'"
    return lambda code: dict(sql(query.format(code) + " ORDER BY 1"))


@pytest.fixture
def held(sql):
    return lambda: sql("SELECT as_of::VARCHAR, currency, rule FROM fx_quarantine ORDER BY ALL")
