"""Counting a rate's decimals, and the rule that finds rates which a spreadsheet has rounded."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from fx_assets.rates.findings import Breach
from fx_assets.rates.gate.moves import Fixing

# A correction may happen to look like a rounding of the old rate, but three at once do not.
ROUNDED_RATES = 3
# A digit is a trailing zero one time in ten, so four of them vanish by chance one time in 10,000.
VANISHED_DIGITS = 4
# Spreadsheets add noise at the 16th digit, which is no digit of the rate.
NOISE = 1e-13


def rounding(rates: Fixing, same_day: Sequence[Fixing], previous: Fixing) -> Iterator[Breach]:
    """Compares the digits with the day's known rates or, if there are none, the previous day's."""
    places = _decimals(rates)
    for known in same_day:
        lost, errors = _decimals(known) - places, np.abs(rates - known)
        rounded = (lost > 0) & (errors < 0.5001 * 10.0**-places)
        # One is enough if it is what rounding the whole day to the same decimals would give.
        throughout = (rounded & (errors < 0.5001 * 10.0 ** -places.max())).any()
        if throughout or rounded.sum() >= ROUNDED_RATES:
            first = np.argmax(rounded * lost)
            example = f"{known[first]:.12g} to {rates[first]:.12g}"
            detail = f"{rounded.sum()} of the known rates are rounded, such as {example}"
            yield Breach("plausible", "rounded", "", detail)
            return
    vanished = np.maximum(_decimals(previous) - places.max(), 0)[rates > 0].sum()
    if not same_day and vanished >= VANISHED_DIGITS:
        detail = f"the rates look rounded, as none has more than {places.max()} decimals"
        yield Breach("plausible", "rounded", "", detail)


def has_more_decimals(rates: Fixing, places: int) -> NDArray[np.bool_]:
    return np.abs(rates - rates.round(places)) > NOISE * rates


def _decimals(rates: Fixing) -> NDArray[np.int_]:
    """How many decimals each rate has, without trailing zeros. It is 0 where there is no rate."""
    longer = [has_more_decimals(rates, places) for places in range(7)]
    counts: NDArray[np.int_] = np.sum(longer, axis=0)
    return counts
