from decimal import Decimal

import pytest

from fx_assets_tests.official import real_banks

pytestmark = pytest.mark.slow

# The krone fell by a tenth on that morning, and was back at the next fixing.
KRONE = {("2020-03-19", "NOK")}
# The file has a single rate for the lev, which is 15% from the ECB's cross.
LEV = {("2002-06-18", "BGN")}


@pytest.mark.parametrize(
    ("bank", "held"),
    [
        ("NBP", KRONE | LEV),
        ("CNB", set()),
        ("MNB", KRONE),
        ("BNR", set()),
        ("BOC", set()),
        ("RBA", set()),
    ],
)
def test_a_banks_history_loads_digit_for_digit_and_seeded_errors_do_not(
    samples, tmp_path, bank, held
):
    rates = real_banks.read(samples.parent / "data" / "providers", bank)
    daily = real_banks.daily(rates)
    codes = {code for _, code in daily}
    loaded = real_banks.load(tmp_path / "real", bank, rates, codes)
    assert loaded == {key: Decimal(rate) for key, rate in daily.items() if key not in held}

    spoiled, seeded = real_banks.with_errors(daily, ["0.2", "0.1"])
    loaded = real_banks.load(tmp_path / "spoiled", bank, rates | spoiled, codes)
    shares = {size: len(keys - loaded.keys()) / len(keys) for size, keys in seeded.items()}
    print(bank, len(codes), "currencies,", len(daily), "rates, held:", shares)
    assert shares["0.2"] >= 0.95 and shares["0.1"] >= 0.8
