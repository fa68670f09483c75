"""The national banks' real histories, served by the stand-in and loaded through the gate."""

import random
from datetime import date
from decimal import Decimal
from itertools import pairwise
from statistics import median

import pandas as pd

from fx_assets import providers
from fx_assets.home import Home
from fx_assets.rates import loading
from fx_assets.settings import Settings
from fx_assets_tests.conftest import load_history
from fx_assets_tests.stand_in import StandIn, ecb_history
from fx_assets_tests.stand_in_banks import HOMES, PEGGED


def read(folder, bank):
    """{(day, foreign currency): the bank's digits}, from the bank's first day at Frankfurter."""
    rows = pd.read_csv(folder / f"{bank.lower()}.csv.gz", dtype=str, keep_default_na=False)
    rows = rows[rows["date"] >= str(providers.find(bank).first_day)]
    codes = rows["base"].where(rows["quote"] == HOMES[bank], rows["quote"])
    return dict(zip(zip(rows["date"], codes, strict=True), rows["rate"], strict=True))


def daily(rates):
    """The rates of the currencies that are usually fixed every day, and can be had whole."""
    number = {day: n for n, day in enumerate(sorted({day for day, _ in rates}))}
    fixings = {}
    for day, code in sorted(rates):
        fixings.setdefault(code, []).append(number[day])
    steps = {code: [b - a for a, b in pairwise(own)] or [0] for code, own in fixings.items()}
    codes = {code for code in steps if median(steps[code]) == 1 == median(steps[code][-20:])}
    return {key: rate for key, rate in rates.items() if key[1] in codes - PEGGED}


def with_errors(rates, sizes, seed=1, share=0.004):
    """Some of the rates, too high or too low by each of the sizes, and which have which size."""
    rng, spoiled = random.Random(seed), {}
    keys = rng.sample(sorted(rates), len(sizes) * max(int(share * len(rates)), 100))
    seeded = {size: set(keys[n :: len(sizes)]) for n, size in enumerate(sizes)}
    for size, own in seeded.items():
        for key in sorted(own):
            factor = 1 + rng.choice([-1, 1]) * Decimal(size)
            spoiled[key] = f"{Decimal(rates[key]) * factor:.10f}"
    return spoiled, seeded


def with_weeks_of_errors(rates, size="0.05", seed=2, runs=150):
    """Runs of five fixings, each too high or too low by the size."""
    rng, keys = random.Random(seed), sorted(rates, key=lambda key: key[::-1])
    spoiled = {}
    for start in rng.sample(range(0, len(keys) - 5, 20), runs):
        factor = 1 + rng.choice([-1, 1]) * Decimal(size)
        spoiled |= {key: f"{Decimal(rates[key]) * factor:.10f}" for key in keys[start : start + 5]}
    return spoiled


def with_a_cross(rates, bank):
    """The rates of days on which the ECB has both currencies."""
    quoted = {day: {"EUR", *codes} for day, codes in ecb_history().items()}
    return {
        (day, code): rate
        for (day, code), rate in rates.items()
        if {code, HOMES[bank]} <= quoted.get(day, set())
    }


def load(folder, bank, rates, codes):
    """Load a new home, and return its rates."""
    provider, days = providers.find(bank), sorted({day for day, _ in rates})
    span = date.fromisoformat(days[0]), date.fromisoformat(days[-1])
    load_history(folder, span[1], span[0])
    with StandIn() as server:
        server.banks[bank] = {day: {} for day in days}
        for (day, code), rate in rates.items():
            server.banks[bank][day][code] = rate
        wanted = f"{bank}:{','.join(sorted(codes))}"
        settings = Settings(
            home=folder,
            frankfurter_url=server.url,
            official_rates=wanted,
            retry_seconds=0,
            until=span[1],
        )
        home = Home(settings)
        loading.fetch(home, provider, span, provider.sources[0].name, print, refetch=False)
    loading.publish(home, provider, span)
    with home.warehouse.reading() as con:
        query = "SELECT as_of::VARCHAR, if(base = $1, quote, base), rate FROM fx_provider_rates"
        rows = con.execute(query, [HOMES[bank]]).fetchall()
    return {(day, code): rate for day, code, rate in rows}
