"""Seeded damage to real fixings, and how much of it the plausibility rules hold."""

import numpy as np
import pandas as pd

from fx_assets.providers import ECB
from fx_assets.rates.gate.moves import Reference
from fx_assets_tests.stand_in import ecb_history


def _scale(factor):
    def damage(fixing, slots, earlier):
        fixing[slots[0]] *= factor

    return damage


def _invert(fixing, slots, earlier):
    fixing[slots[0]] = 1 / fixing[slots[0]]


def _swap(fixing, slots, earlier):
    fixing[slots] = fixing[slots[::-1]]


def _copy(fixing, slots, earlier):
    fixing[:] = earlier


def _copy_one(fixing, slots, earlier):
    fixing[slots[0]] = earlier[slots[0]]


KINDS = {
    "x10": _scale(10),
    "x100": _scale(100),
    "inversion": _invert,
    "swap": _swap,
    "stale copy": _copy,
    "one rate 1% up": _scale(1.01),
    "one rate 5% up": _scale(1.05),
    "one rate 10% up": _scale(1.1),
    "one rate 10% down": _scale(0.9),
    "one rate 20% up": _scale(1.2),
    "one rate 20% down": _scale(0.8),
    "one stale currency": _copy_one,
}


def held_shares(trials=2000, seed=7):
    rates = pd.DataFrame.from_dict(ecb_history(), orient="index").sort_index().astype(float)
    fixings, rng = rates.to_numpy(), np.random.default_rng(seed)
    chosen = set(rng.choice(np.arange(5, len(fixings)), trials, replace=False))
    reference, held = Reference(list(rates.columns), ECB.limits), dict.fromkeys(KINDS, 0)
    for n, fixing in enumerate(fixings):
        for kind, damage in KINDS.items() if n in chosen else ():
            slots = rng.choice(np.flatnonzero(fixing > 0), 2, replace=False)
            damage(damaged := fixing.copy(), slots, fixings[n - rng.integers(1, 6)])
            held[kind] += any(breach.check == "plausible" for breach in reference.judge(damaged))
        reference.learn(fixing)
    return {kind: count / trials for kind, count in held.items()}


if __name__ == "__main__":
    for kind, share in held_shares().items():
        print(f"{kind:20} {share:.1%}")
