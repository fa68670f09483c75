import pandas as pd
import pytest

from fx_assets.rates.gate.jumps import factor
from fx_assets_tests.extra import banks

pytestmark = pytest.mark.slow


@pytest.fixture
def folder(samples):
    return samples.parent / "data" / "providers"


@pytest.mark.parametrize(
    ("bank", "least_errors", "least_units", "spikes"), [("cbg", 49, 1, 24), ("fred", 0, 2, 1)]
)
def test_real_rates_load_and_the_banks_errors_do_not(
    folder, home, bank, least_errors, least_units, spikes
):
    rates = banks.per_euro(folder, bank)
    errors, units = banks.with_hindsight(rates)
    assert len(errors) >= least_errors and len(units) >= least_units
    outcome = banks.load(home, rates, units)
    assert (outcome.loaded & errors, outcome.accepted) == (set(), units)
    # Each other rate that stays held is a spike of over 5%, which the next rate undid.
    held = rates.keys() - errors - outcome.loaded
    for keys in banks.series(rates.keys() - errors):
        for before, key, after in zip(keys, keys[1:], keys[2:], strict=False):
            old, spike, new = rates[before], rates[key], rates[after]
            if key in held and factor(spike, old) > 1.05 and factor(new, old) < factor(new, spike):
                held.remove(key)
                spikes -= 1
    assert (held, spikes) == (set(), 0)


def test_seeded_errors_do_not_load(folder, home):
    rates = banks.per_euro(folder, "cbg")
    spoiled, seeded = banks.with_errors(rates)
    loaded = banks.load(home, spoiled, banks.with_hindsight(rates)[1]).loaded
    assert len(seeded & loaded) <= 0.01 * len(seeded)
    assert len(loaded) > 0.98 * len(rates)


def test_the_three_recorded_days_load_digit_for_digit(folder, home, sql):
    rows = pd.read_csv(folder / "bdi_3days.csv.gz", dtype=str).itertuples(index=False)
    rates = {(day, code): float(rate) for day, _, code, rate in rows}
    banks.load(home, rates, set())
    stored = sql("SELECT as_of::VARCHAR, currency, rate_per_eur::DOUBLE FROM _fx_fixings")
    assert {(day, code): rate for day, code, rate in stored if code != "EUR"} == rates
    money = "SELECT fx_money(367.25, 'AED', 'USD', as_of) FROM fx_rates WHERE currency = 'USD'"
    assert sql(money) == [(100,)] * 3
