"""The risk model: fitting it, and its bands for the next fixing."""

from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd
from sklearn.linear_model import GammaRegressor

from fx_assets.errors import FxError
from fx_assets.model.features import features, unit
from fx_assets.model.returns import Floats, Returns
from fx_assets.model.scores import LEVELS, QUANTILES

PARAMETERS = {"alpha": 1e-3, "own_quantile_returns": 1000}


@dataclass(frozen=True, eq=False)
class RiskModel:
    trained_from: date
    trained_to: date
    feature_range: Floats
    linear: GammaRegressor
    scale: float
    pooled_quantiles: Floats
    own_quantiles: dict[str, Floats]

    def forecast(self, rates: pd.DataFrame, since: date) -> pd.DataFrame:
        """Bands for the fixing after each one from `since` on, for every warmed-up currency."""
        returns = Returns(rates)
        wanted = returns.ready & (returns.days >= pd.Timestamp(since))[:, None]
        row, column = np.nonzero(wanted)
        sigma, bands = np.empty(0), np.empty((0, len(LEVELS)))
        if len(row):
            x = np.clip(features(returns, wanted), *self.feature_range)
            sigma = self.scale * unit(returns)[wanted] * np.sqrt(self.linear.predict(x))
            shapes = [self.own_quantiles.get(c, self.pooled_quantiles) for c in rates.columns]
            bands = sigma[:, None] * np.array(shapes)[column]
        as_rates = returns.rates[wanted][:, None] * np.exp(bands / 100)
        return pd.DataFrame(
            {
                "as_of": returns.days[row],
                "target_day": returns.target_days[row],
                "currency": returns.currencies[column].astype(object),
                "sigma": sigma,
                **{name: bands[:, i] for i, name in enumerate(QUANTILES)},
                **{f"rate_{name}": as_rates[:, i] for i, name in enumerate(QUANTILES)},
            }
        )


def fit(rates: pd.DataFrame) -> RiskModel:
    """A model that has seen these rates and no others."""
    returns = Returns(rates)
    known = returns.ready & np.isfinite(returns.next)
    if not known.any():
        raise FxError("No currency has enough consecutive fixings to train a model on.")
    x = features(returns, known)
    feature_range = np.percentile(x, [0.1, 99.9], axis=0)
    x = np.clip(x, *feature_range)
    move = (returns.next / unit(returns))[known]
    linear = GammaRegressor(alpha=1e-3, solver="newton-cholesky")
    linear.fit(x, np.clip(move**2, 1e-4, 225))
    residual = move / np.sqrt(linear.predict(x))
    scale = float(residual.std())
    residual /= scale
    pooled = np.quantile(residual, LEVELS)
    column = np.nonzero(known)[1]
    own = {}
    for i in np.unique(column):
        mine = residual[column == i]
        weight = len(mine) / (len(mine) + 1000)
        own[rates.columns[i]] = weight * np.quantile(mine, LEVELS) + (1 - weight) * pooled
    return RiskModel(
        rates.index[0].date(), rates.index[-1].date(), feature_range, linear, scale, pooled, own
    )
