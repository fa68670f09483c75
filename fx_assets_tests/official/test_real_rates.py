from collections import Counter
from decimal import Decimal

import pytest

from fx_assets_tests.official import real_banks

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("bank", "most_held"),
    [("NBP", 165), ("CNB", 56), ("MNB", 63), ("BNR", 4), ("BOC", 0), ("RBA", 0)],
)
def test_a_banks_history_loads_digit_for_digit_and_seeded_errors_do_not(
    samples, tmp_path, bank, most_held
):
    rates = real_banks.read(samples.parent / "data" / "providers", bank)
    daily = real_banks.daily(rates)
    codes = {code for _, code in daily}
    loaded = real_banks.load(tmp_path / "real", bank, rates, codes)
    held = daily.keys() - loaded.keys()
    assert loaded == {key: Decimal(rate) for key, rate in daily.items() if key not in held}
    print(bank, len(codes), "currencies,", len(daily), "rates, held:", Counter(c for _, c in held))
    assert len(held) <= min(most_held, len(daily) / 1000)
    assert not {code for _, code in held} & {"USD", "EUR", "GBP", "CHF"}

    spoiled, seeded = real_banks.with_errors(daily, ["0.2", "0.1", "0.05"])
    crossed = real_banks.with_a_cross(daily, bank)
    weeks = real_banks.with_weeks_of_errors({k: r for k, r in crossed.items() if k not in spoiled})
    seeded |= {"0.05": seeded["0.05"] & crossed.keys(), "0.05 for a week": weeks.keys()}
    loaded = real_banks.load(tmp_path / "spoiled", bank, rates | spoiled | weeks, codes)
    shares = {size: len(keys - loaded.keys()) / len(keys) for size, keys in seeded.items()}
    print("Of the seeded errors:", {size: f"{share:.1%}" for size, share in shares.items()})
    assert shares["0.1"] >= 0.8
    assert min(shares["0.2"], shares["0.05"], shares["0.05 for a week"]) >= 0.95
