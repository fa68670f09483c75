"""The risk of a whole book, from the model's bands and from how its currencies move together.

`positions` are the units held, negative if owed: a column for each currency, and an ascending row
for each number of fixings that some are at risk for. Money is in the base, and a loss is positive.
For the settings, see benchmarks/risk.py. Needs no scikit-learn.
"""

import numpy as np
import pandas as pd

from fx_assets.model.returns import Floats, Returns, ewma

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


def sigmas(returns: Returns, forecasts: pd.DataFrame) -> Floats:
    """The volatility that the bands' widths imply, as open days by currencies. NaN without bands.

    The gate scores only the quantiles, so the model's own `sigma` is not used.
    """
    wanted = forecasts[forecasts["currency"].isin(returns.currencies)]
    inner = (wanted["q95"] - wanted["q05"]) / (2 * MEASURES["var95"])
    outer = (wanted["q99"] - wanted["q01"]) / (2 * MEASURES["var99"])
    wide = wanted.assign(sigma=(inner + outer) / 2).pivot(
        index="as_of", columns="currency", values="sigma"
    )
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


def _volatilities(returns: Returns, rows: np.ndarray, sigma: Floats, fixings: Floats) -> Floats:
    """Of each currency's log return from one of these horizons to the next, in percent."""
    usual = SIGMAS_PER_SIZE * np.mean([returns.size(life)[rows] for life in USUAL_HALF_LIVES], 0)
    weight = (MOST_USUAL_WEIGHT * (fixings - 1) / (fixings - 1 + REVERSION_FIXINGS))[:, None]
    daily = (1 - weight) * sigma[:, None] + weight * usual[:, None]
    steps: Floats = np.sqrt(np.diff(fixings[:, None] * daily**2, axis=1, prepend=0).clip(0))
    return steps


def still_open(values: Floats) -> Floats:
    """For each row of positions, the sum of it and of all that fall due later."""
    return np.flip(np.flip(values, -2).cumsum(-2), -2)


def unit_losses(
    returns: Returns, rows: np.ndarray, sigma: Floats, positions: pd.DataFrame, multiples: Floats
) -> Floats:
    """What a unit of each position loses when the book is these many standard deviations worse off.

    The result is `rows` by multiples by positions, and NaN on a day that lacks a sigma. It is the
    book revalued along the likeliest path of rates that leads to such a loss, so the shares add up,
    a hedge has a negative one, and a holding never loses more than it is worth.
    """
    fixings, worth = positions.index.to_numpy(dtype=float), 1 / returns.rates[rows][:, None]
    values = positions.to_numpy(dtype=float) * worth
    mix = [weight * _correlations(returns, rows, life) for life, weight in CORRELATION_MIX.items()]
    steps = _volatilities(returns, rows, sigma[rows], fixings)
    # The covariance of each position's move with the book's loss. Rates are units per base, so a
    # holding loses when its rate rises. The moves from one due day to the next are independent.
    pull = (steps * ((steps * still_open(values)) @ np.sum(mix, axis=0))).cumsum(axis=1)
    spread = np.sqrt(np.maximum((pull * values).sum(axis=(1, 2), keepdims=True), 1e-300))
    trend = TREND_SHARE * fixings[:, None] * ewma(returns.pct, TREND_HALF_LIFE)[rows][:, None]
    # A trend that gains counts for one standard deviation at most, so a risk is never a sure gain.
    trend /= np.maximum(1, -(trend * values).sum(axis=(1, 2), keepdims=True) / spread)
    moves = trend[:, None] + multiples[:, None, None] * (pull / spread)[:, None]
    losses: Floats = -worth[:, None] * np.expm1(-moves / 100)
    return losses
