from datetime import date

import pytest

from fx_assets import calendar, providers
from fx_assets.home import Home
from fx_assets.rates import loading
from fx_assets.settings import Settings
from fx_assets_tests import exact
from fx_assets_tests.conftest import load_history
from fx_assets_tests.stand_in import ecb_history
from fx_assets_tests.stand_in_banks import HOMES

# Poland works on Good Friday, March 29, when the ECB is closed, and rests on May 3, when it is not.
FIRST, LAST = "2024-02-01", "2024-05-10"
CODES = ["EUR", "USD", "GBP", "JPY", "CHF"]


def invented(bank, first=FIRST, last=LAST, codes=CODES):
    """A bank's days, a little off the ECB's cross, in its direction and with up to 8 decimals."""
    home, days = HOMES[bank], {}
    for day in calendar.days(date.fromisoformat(first), date.fromisoformat(last)):
        if providers.find(bank).is_open(day):
            pairs = {code: (home, code) if bank == "RBA" else (code, home) for code in codes}
            off = 1 + day.toordinal() % 7 / 4000
            days[str(day)] = {
                code: f"{float(exact.rate(*pair, exact.in_force(day))) * off:.6g}"
                for code, pair in pairs.items()
                if code == "EUR" or code in ecb_history()[exact.in_force(day)]
            }
    return days


def load_bank(bank, first=FIRST, last=LAST, refetch=False):
    """The two calls that the assets make, without the cost of Dagster."""
    home, provider = Home(Settings()), providers.find(bank)
    span = date.fromisoformat(first), date.fromisoformat(last)
    try:
        loading.fetch(home, provider, span, provider.sources[0].name, print, refetch=refetch)
    finally:
        loading.publish(home, provider, (date.min, date.max))


@pytest.fixture
def banks(server, home, monkeypatch):
    """A home with the ECB's rates of a spring, and a stand-in with the NBP's and the RBA's."""
    load_history(home, date.fromisoformat(LAST), date.fromisoformat(FIRST))
    server.banks = {bank: invented(bank) for bank in ("NBP", "RBA")}
    monkeypatch.setenv("FX_OFFICIAL_RATES", "NBP:EUR,USD,GBP,JPY")
    monkeypatch.setenv("FX_UNTIL", LAST)
    return server


@pytest.fixture
def nbp(banks):
    load_bank("NBP", "2002-01-02")
    return banks.banks["NBP"]


@pytest.fixture
def rates_of(sql):
    query = """SELECT as_of::VARCHAR, rate FROM fx_provider_rates
        WHERE provider = '{}' AND '{}' IN (base, quote) ORDER BY 1"""
    return lambda key, code: dict(sql(query.format(key, code)))


@pytest.fixture
def import_rates(fx, tmp_path):
    def run(text, *more, name="budget", code=0):
        (path := tmp_path / "rates.csv").write_text(text)
        return fx(f"import-rates {path} --name {name}", *more, code=code)

    return run
