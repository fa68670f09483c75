import random
from datetime import date, timedelta

import pytest

from fx_assets.providers import BDI, ECB_CURRENCIES
from fx_assets.rates.findings import FOLLOWS
from fx_assets.rates.gate import jumps
from fx_assets_tests.stand_in import ecb_history


def holds(rates, trusted=(), days_apart=1):
    points = [
        jumps.Point(date(2000, 1, 1) + timedelta(n * days_apart), rate, n in trusted)
        for n, rate in enumerate(rates)
    ]
    return {n: b.rule for n, b in jumps.judge("AAA", points, BDI.limits) if b.check == "plausible"}


@pytest.mark.parametrize(
    ("rates", "expected"),
    [
        ([4, 4, 4, 4], {}),
        ([30, 31.4, 30], {}),
        ([30, 31.6, 30], {1: "jump"}),
        ([30, 50, 30], {1: "jump"}),
        ([30, 50, 51], {}),
        ([30, 31, 30, 31, 30, 36, 30], {}),
        ([30, 70], {1: "jump"}),
        ([30, 70, 68], {}),
        ([30, 70, 30], {1: "jump"}),
        ([30, 70, 700, 30], {1: "jump", 2: "unit_change"}),
        ([30, 70, 700, 70], {2: "unit_change"}),
        ([0.8, 1.25, 0.8], {1: "inverted"}),
        ([300, 30, 30, 30, 300], {0: "unit_change", 4: "unit_change"}),
        ([12, 12, 4e6, 4e6, 5, 5], {2: "unit_change", 3: FOLLOWS, 4: "unit_change", 5: FOLLOWS}),
        ([30, 300, 30], {1: "unit_change"}),
        ([30, 300, 300, 30], {1: "unit_change", 2: FOLLOWS}),
    ],
)
def test_the_next_fixing_tells_a_devaluation_from_an_error(rates, expected):
    assert holds(rates) == expected


def test_a_new_unit_waits_for_a_person_even_when_inflation_brings_it_to_the_old_level():
    rates = [1000, 1000, *(1.1**n for n in range(90))]
    assert sorted(holds(rates)) == list(range(2, 92))
    assert holds(rates, trusted={2}) == {}


def test_a_currency_that_returns_after_years_starts_afresh():
    assert holds([30, 3000], days_apart=400) == {}


@pytest.mark.parametrize("seed", range(20))
def test_seeded_errors_are_held_and_nothing_else_is(seed):
    rng, rates = random.Random(seed), [50.0]
    for _ in range(300):
        rates.append(rates[-1] * rng.choices([rng.uniform(0.97, 1.03), 1.6], [100, 1])[0])
    errors = set(rng.sample(range(1, 300, 2), 15))
    for n in errors:
        rates[n] = rng.choice([rates[n] * 10, rates[n] / 10, 1 / rates[n]])
    assert set(holds(rates)) == errors


def test_the_ecbs_own_currencies_are_those_of_its_newest_bundled_fixing():
    assert {"EUR", *ecb_history()[max(ecb_history())]} == ECB_CURRENCIES
