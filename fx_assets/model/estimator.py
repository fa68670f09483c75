"""The risk model: fitting it, and its bands for the next fixing."""

from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import GammaRegressor
from threadpoolctl import threadpool_limits

from fx_assets.errors import FxError
from fx_assets.model.features import features, unit
from fx_assets.model.forecaster import band_table, due
from fx_assets.model.returns import Days, Floats, Returns
from fx_assets.model.scores import LEVELS

# Chosen on walk-forward skill over 2005-2021, never on later years: see benchmarks/model.py.
LINEAR = {"alpha": 3e-4, "solver": "newton-cholesky"}
TREES = {
    # These two bound a leaf's step. Under the gamma loss, a hard peg drives its leaves to zero.
    "loss": "poisson",
    "l2_regularization": 100,
    "max_iter": 60,
    "learning_rate": 0.15,
    "max_leaf_nodes": 8,
    "min_samples_leaf": 500,
    "max_features": 0.3,
    "max_bins": 63,
    "early_stopping": False,
    "random_state": 0,
}
# In fixings. Without fading, 25 years of history would outvote the change that caused a retraining.
MEMORY_HALF_LIFE = 1000
# With this many returns, a currency's own tails count as much as the pooled ones.
OWN_TAILS_RETURNS = 1000
# In units. The gamma loss cannot take a zero, and one broken peg must not decide the fit.
SMALLEST_MOVE, LARGEST_MOVE = 0.01, 15
PARAMETERS = {
    **{f"linear_{name}": value for name, value in LINEAR.items()},
    **{f"trees_{name}": value for name, value in TREES.items()},
    "memory_half_life": MEMORY_HALF_LIFE,
    "own_tails_returns": OWN_TAILS_RETURNS,
}


@dataclass(frozen=True, eq=False)
class RiskModel:
    """Two regressions for the size of the next move, and its quantiles in multiples of sigma."""

    trained_from: date
    trained_to: date
    feature_range: Floats
    linear: GammaRegressor
    trees: HistGradientBoostingRegressor
    scale: float
    pooled_quantiles: Floats
    own_quantiles: dict[str, Floats]

    def forecast(self, rates: pd.DataFrame, since: date, no_fixings: Days = ()) -> pd.DataFrame:
        """Bands for the fixing after each one from `since` on, for every warmed-up currency."""
        returns = Returns(rates, no_fixings)
        wanted = due(returns, since)
        row, column = np.nonzero(wanted)
        sigma, bands = np.empty(0), np.empty((0, len(LEVELS)))
        if len(row):
            x = np.clip(features(returns, wanted), *self.feature_range)
            sigma = self.scale * unit(returns)[wanted] * _size(self.linear, self.trees, x)
            shapes = [self.own_quantiles.get(c, self.pooled_quantiles) for c in rates.columns]
            bands = sigma[:, None] * np.array(shapes)[column]
        return band_table(returns, wanted, sigma, bands)


def _size(linear: GammaRegressor, trees: HistGradientBoostingRegressor, x: Floats) -> Floats:
    """The geometric mean of the two regressions' root mean squares."""
    # OpenMP threads spin while they wait, which is slower than one thread beside a busy Dagster.
    with threadpool_limits(1):
        size: Floats = (linear.predict(x) * trees.predict(x)) ** 0.25
    return size


def _quantiles(residual: Floats, weight: Floats) -> Floats:
    found: Floats = np.quantile(residual, LEVELS, weights=weight, method="inverted_cdf")
    return found


def fit(rates: pd.DataFrame, no_fixings: Days = ()) -> RiskModel:
    """A model that has seen these rates and no others."""
    returns = Returns(rates, no_fixings)
    known = returns.ready & np.isfinite(returns.next)
    row, column = np.nonzero(known)
    move = (returns.next / unit(returns))[known]
    if not move.any():
        raise FxError("No currency has moved over enough consecutive fixings to train a model on.")
    x = features(returns, known)
    feature_range = np.percentile(x, [0.1, 99.9], axis=0)
    x = np.clip(x, *feature_range)
    target = np.clip(np.abs(move), SMALLEST_MOVE, LARGEST_MOVE) ** 2
    weight = 0.5 ** ((row[-1] - row) / MEMORY_HALF_LIFE)
    with threadpool_limits(1):
        linear = GammaRegressor(**LINEAR).fit(x, target, weight)
        # Unweighted: the trees need every crisis on record, and weights slow their binning a lot.
        trees = HistGradientBoostingRegressor(**TREES).fit(x, target)

    residual = move / _size(linear, trees, x)
    scale = float(np.sqrt(np.average(np.minimum(residual**2, LARGEST_MOVE**2), weights=weight)))
    residual /= scale
    pooled = _quantiles(residual, weight)
    own = {}
    for i in np.unique(column):
        mine = column == i
        share = weight[mine].sum() / (weight[mine].sum() + OWN_TAILS_RETURNS)
        tails = _quantiles(residual[mine], weight[mine])
        own[str(rates.columns[i])] = share * tails + (1 - share) * pooled
    first, last = rates.index[0].date(), rates.index[-1].date()
    return RiskModel(first, last, feature_range, linear, trees, scale, pooled, own)
