"""The risk of a whole book, from the model's sigmas and from how its currencies move together.

A `book` is the units held of each currency, negative if owed. Money is in the base, and a loss is
positive. Every setting here was chosen on 2006-2021: see benchmarks/risk.py. Needs no scikit-learn.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from fx_assets.errors import UsageError
from fx_assets.model.returns import Days, Floats, Returns, ewma

Book = Mapping[str, float]

LONGEST_HORIZON = 63
# In standard deviations of Student's t with 8 degrees of freedom. Tails of 5 and 6 scored worse,
# and so did each book's own past tails.
MEASURES = {"var95": 1.6104158, "var99": 2.5084075, "es975": 2.5720146}
# Half-lives in fixings, with their weights. The mix scored better than any one of them.
CORRELATION_MIX = {15: 0.4, 120: 0.6}
# In a currency's own mean absolute returns, so that one devaluation does not set a correlation.
LARGEST_SURPRISE = 4.0
# Over a longer horizon, tomorrow's sigma gives way to the usual level, which is the mean of this
# month's and that of the last years. Its weight is 0 at one fixing, 0.57 at 21 and 0.71 at 63.
USUAL_HALF_LIVES, SIGMAS_PER_SIZE = (21, 500), 1.3
MOST_USUAL_WEIGHT, REVERSION_FIXINGS = 0.8, 8
# Some currencies slide for decades. Counting all of a past trend, or a recent one, scored worse.
TREND_HALF_LIFE, TREND_SHARE = 1000, 0.6


def check_horizon(horizon: int) -> None:
    if not 1 <= horizon <= LONGEST_HORIZON:
        raise UsageError(f"The horizon must be 1 to {LONGEST_HORIZON} fixings, not {horizon}.")


def sigmas(returns: Returns, forecasts: pd.DataFrame) -> Floats:
    """The forecast sigmas as open days by currencies, NaN where there is none."""
    wanted = forecasts[forecasts["currency"].isin(returns.currencies)]
    wide = wanted.pivot(index="as_of", columns="currency", values="sigma")
    return wide.reindex(index=returns.days, columns=returns.currencies).to_numpy(dtype=float)


def _correlations(returns: Returns, rows: np.ndarray, half_life: float) -> Floats:
    """A matrix for each of the ascending rows, from that day and the days before it."""
    surprise = np.zeros_like(returns.pct)
    surprise[1:] = np.nan_to_num(returns.pct[1:] / returns.size(21)[:-1])
    surprise = np.clip(surprise, -LARGEST_SURPRISE, LARGEST_SURPRISE)
    decay, count = 0.5 ** (1 / half_life), surprise.shape[1]
    products, running, start = np.empty((len(rows), count, count)), np.zeros((count, count)), 0
    for position, row in enumerate(rows):
        new = surprise[start : row + 1]
        faded = new * decay ** np.arange(len(new))[::-1, None]
        products[position] = running = running * decay ** len(new) + faded.T @ new
        start = row + 1
    # This makes a hard peg, which never moves, uncorrelated instead of undefined.
    products += 1e-12 * np.eye(count)
    scale = np.sqrt(np.einsum("tii->ti", products))
    correlations: Floats = products / scale[:, :, None] / scale[:, None, :]
    return correlations


def _covariances(returns: Returns, rows: np.ndarray, sigma: Floats, horizon: int) -> Floats:
    """Of the log returns over the whole horizon, in percent squared."""
    mix = [weight * _correlations(returns, rows, life) for life, weight in CORRELATION_MIX.items()]
    usual = SIGMAS_PER_SIZE * np.mean([returns.size(life)[rows] for life in USUAL_HALF_LIVES], 0)
    weight = MOST_USUAL_WEIGHT * (horizon - 1) / (horizon - 1 + REVERSION_FIXINGS)
    daily = (1 - weight) * sigma + weight * usual
    covariances: Floats = horizon * np.sum(mix, axis=0) * daily[:, :, None] * daily[:, None, :]
    return covariances


def shares(
    returns: Returns, sigma: Floats, units: Floats, horizon: int, multiples: Floats
) -> Floats:
    """What each currency loses when the book is these many standard deviations worse off.

    The result is open days by multiples by currencies, and NaN on a day that lacks a sigma. It is
    the book revalued at the likeliest rates that lead to such a loss, so the shares add up, a hedge
    has a negative one, and a holding never loses more than it is worth.
    """
    result = np.full((len(sigma), len(multiples), len(units)), np.nan)
    rows = np.flatnonzero(np.isfinite(sigma + returns.rates).all(axis=1))
    values = units / returns.rates[rows]
    # Rates are units per base, so a holding loses when its rate rises.
    pull = np.einsum("tij,tj->ti", _covariances(returns, rows, sigma[rows], horizon), values)
    spread = np.sqrt(np.maximum((pull * values).sum(axis=1, keepdims=True), 1e-300))
    trend = horizon * TREND_SHARE * ewma(returns.pct, TREND_HALF_LIFE)[rows]
    # A trend counts for one standard deviation at most, so it never turns a risk into a sure gain.
    trend /= np.maximum(1, np.abs((trend * values).sum(axis=1, keepdims=True)) / spread)
    moves = trend[:, None] + multiples[:, None] * (pull / spread)[:, None]
    result[rows] = -values[:, None] * np.expm1(-moves / 100)
    return result


def newest_risk(
    rates: pd.DataFrame, forecasts: pd.DataFrame, book: Book, horizon: int, no_fixings: Days = ()
) -> pd.DataFrame:
    """A row for each currency at the last fixing: its `value` and its share of each measure."""
    returns, units = Returns(rates[list(book)], no_fixings), np.array(list(book.values()))
    multiples = np.array(list(MEASURES.values()))
    found = shares(returns, sigmas(returns, forecasts), units, horizon, multiples)[-1]
    columns = {"value": units / returns.rates[-1], **dict(zip(MEASURES, found, strict=True))}
    return pd.DataFrame(columns, index=returns.currencies)
