"""Rates to test on: the ECB's history, and simulated markets whose truth is known."""

from datetime import date
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

import fx_assets
from fx_assets import calendar

HISTORY = Path(fx_assets.__file__).parent / "rates/sources/data/eurofxref-hist.zip"


@cache
def ecb(base="USD"):
    per_eur = pd.read_csv(HISTORY, index_col="Date", parse_dates=True).dropna(axis=1, how="all")
    per_eur = per_eur.sort_index().rename_axis("as_of").assign(EUR=1.0)
    return per_eur.div(per_eur[base], axis=0).drop(columns=base).sort_index(axis=1)


def garch_moves(seed, fixings, currencies=30):
    """Stationary percent returns: a common factor plus own noise, each GARCH(1,1) with t(6)."""
    rng = np.random.default_rng(seed)
    shocks = rng.standard_t(6, (fixings, currencies + 1)) / np.sqrt(1.5)
    variance = np.ones(currencies + 1)
    for row in shocks:
        row *= np.sqrt(variance)
        variance = 0.02 + 0.05 * row**2 + 0.93 * variance
    return np.sqrt(0.5) * (shocks[:, :1] + shocks[:, 1:]) * np.linspace(0.3, 0.9, currencies)


@cache
def _open_days(fixings):
    last = date(2000 + fixings // 250, 12, 31)
    return pd.DatetimeIndex(calendar.open_days(date(2000, 1, 1), last)[:fixings], name="as_of")


def as_rates(moves):
    columns = [f"C{n:02}" for n in range(moves.shape[1])]
    return pd.DataFrame(np.exp(moves.cumsum(axis=0) / 100), _open_days(len(moves)), columns)
