"""Other central banks' real rates, served in Banca d'Italia's place and put through the gate."""

import random
from datetime import date
from itertools import product
from typing import NamedTuple

import pandas as pd

from fx_assets.home import Home
from fx_assets.providers import BDI
from fx_assets.rates import decisions, healths, loading
from fx_assets.rates.gate import jumps
from fx_assets.settings import Settings
from fx_assets_tests.conftest import load_directly
from fx_assets_tests.stand_in import StandIn, ecb_history

# Each file's rates are against this currency.
BANKS = {"sbp": "PKR", "fred": "USD", "nbp": "PLN", "cbg": "GMD"}
AWAY_FROM_PARITY = 1.1


class Outcome(NamedTuple):
    # Each is a set of (day, currency).
    loaded: set
    # The changes of unit that had to be accepted.
    accepted: set


def per_euro(folder, bank):
    """{(day, currency): rate}, crossed through the ECB's dollar. The ECB's codes get new names."""
    rows, pivot = pd.read_csv(folder / f"{bank}.csv.gz"), BANKS[bank]
    direct = rows["quote"] == pivot
    rows["code"] = rows["base"].where(direct, rows["quote"])
    rows["price"] = rows["rate"].where(direct, 1 / rows["rate"])
    prices = rows.pivot_table("price", "date", "code").assign(**{pivot: 1.0})
    dollars = pd.Series({day: float(rates["USD"]) for day, rates in ecb_history().items()})
    rates = prices.rdiv(prices["USD"] * dollars, axis=0).drop(
        columns=["USD", "EUR"], errors="ignore"
    )
    taken = sorted({code for quotes in ecb_history().values() for code in quotes})
    names = dict(zip(taken, map("".join, product("Q", "BCDEFGH", "ABCDEFG")), strict=False))
    rates = rates.rename(columns=names).stack().dropna().round(6)
    # A price of zero makes no rate.
    return rates[rates.between(1e-6, 1e12)].to_dict()


def series(rates):
    found = {}
    for day, code in sorted(rates):
        found.setdefault(code, []).append((day, code))
    return found.values()


def with_hindsight(rates):
    """The banks' own errors, and the first days of their new units.

    An error is a doubling or halving that the next rate undoes, or a stretch that is off by a
    factor of five and then jumps back.
    """
    errors, units = set(), set()
    for keys in series(rates):
        values, good = [rates[key] for key in keys], rates[keys[0]]
        for n, key in enumerate(keys):
            size = jumps.factor(values[n], good)
            if key not in errors and size >= 2:
                errors.update(keys[n : _return(values, n, good, 250 if size >= 5 else 1)])
            if key not in errors:
                good = values[n]
                units.update([key] if size >= 5 else [])
    return errors, units


def _return(values, start, level, within):
    """Where the values jump back to the level, or else the start."""
    for n in range(start + 1, min(start + 1 + within, len(values))):
        if jumps.factor(values[n], level) < min(2, jumps.factor(values[n], values[n - 1]) ** 0.5):
            return n if jumps.factor(values[n], values[n - 1]) >= 1.9 else start
    return start


def with_errors(rates, seed=1, share=0.01):
    """The rates with some multiplied or divided by ten or inverted, and which those are."""
    rng, seeded = random.Random(seed), {}
    for key in rng.sample(sorted(rates), int(share * len(rates))):
        wrong = round(rng.choice([rates[key] * 10, rates[key] / 10, 1 / rates[key]]), 6)
        if wrong and jumps.factor(wrong, rates[key]) >= AWAY_FROM_PARITY**2:
            seeded[key] = wrong
    return rates | seeded, set(seeded)


def load(folder, rates, real_units):
    """Load the rates into a new home, accepting each held change of unit that `real_units` has."""
    days = sorted({day for day, _ in rates})
    span = date.fromisoformat(days[0]), date.fromisoformat(days[-1])
    load_directly(folder, *span)
    with StandIn() as server:
        server.extra = {day: {} for day in ecb_history()}
        for (day, code), rate in rates.items():
            server.extra[day][code] = f"{rate:.6f}"
        settings = Settings(
            home=folder, frankfurter_url=server.url, extra_currencies="all", retry_seconds=0
        )
        loading.fetch(home := Home(settings), BDI, span, BDI.sources[0].name, print, refetch=False)
    loading.publish(home, BDI, span)
    accepted = set()
    while waiting := _waiting(home, real_units):
        for day, code in waiting:
            decisions.accept_rate(home, date.fromisoformat(day), code, "a new unit")
        loading.publish(home, BDI, span)
        accepted |= waiting
    rows = loading.read(home, BDI, "fx", span)
    return Outcome(set(zip(rows["as_of"].astype(str), rows["currency"], strict=True)), accepted)


def _waiting(home, real_units):
    """Each currency's oldest real change of unit that is held."""
    held = {(str(hold.as_of), hold.currency) for hold in healths.of(home, BDI).every_hold()}
    return {keys[0] for keys in series(held & real_units)}
