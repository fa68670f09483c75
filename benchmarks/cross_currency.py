"""Whether features that look across currencies would help, on the years up to 2021.

Run from the checkout: python -m benchmarks.cross_currency [BASE ...]
"""

import sys
from datetime import date
from unittest.mock import patch

import numpy as np

from fx_assets.model import estimator
from fx_assets.model.backtest import backtest
from fx_assets.model.features import LARGEST_SIGNED, features, unit
from fx_assets.model.returns import SIZE_FLOOR, Returns, ewma
from fx_assets.model.scores import daily_losses, diebold_mariano, outcomes
from fx_assets_tests.model.markets import ecb


def market(returns):
    """How the median currency's volatility has changed."""
    changes = (np.log(returns.size(life) / unit(returns)) for life in (2, 5, 63))
    return [returns.market(change)[:, None] * returns.floating() for change in changes]


def market_and_base(returns):
    """Also the base's own moves, weighted by their share in each currency's variance."""
    common = returns.market(returns.pct)[:, None]
    size = {life: np.maximum(ewma(np.abs(common), life), SIZE_FLOOR) for life in (2, 21, 63)}
    share = np.minimum(size[21] / unit(returns), 1) ** 2 * returns.floating()
    trend = ewma(np.clip(common / size[21], -LARGEST_SIGNED, LARGEST_SIGNED), 5)
    changes = [share * np.log(size[life] / size[21]) for life in (2, 63)]
    return [*market(returns), share, *changes, share * trend]


def walk_forward(rates, more_features):
    def extended(returns, wanted):
        more = [np.nan_to_num(x[wanted]) for x in more_features(returns)]
        return np.column_stack([features(returns, wanted), *more])

    with patch.object(estimator, "features", extended):
        result = backtest(rates, date(2005, 1, 1), date(2021, 12, 31))
    losses = daily_losses(outcomes(Returns(rates), result.forecasts))["loss"]
    return result.scores["skill_pct"], losses


if __name__ == "__main__":
    for base in sys.argv[1:] or ["USD", "EUR", "GBP", "JPY"]:
        rates = ecb(base)[:"2021"]
        skill, without = walk_forward(rates, lambda _: [])
        print(f"{base}, as it is: skill {skill:.2f}%")
        for more_features in (market, market_and_base):
            skill, losses = walk_forward(rates, more_features)
            dm = diebold_mariano(losses, without)
            print(f"{base}, {more_features.__name__}: skill {skill:.2f}%, DM {dm:.2f}", flush=True)
