"""Our model against a plain pooled regression, RiskMetrics and GJR-GARCH-t, on the same forecasts.

All are walked forward and refitted each January. Needs `arch`.
Run from the checkout: python -m benchmarks.model [BASE ...]
"""

import sys
import warnings
from datetime import date

import numpy as np
import pandas as pd
from arch import arch_model
from sklearn.linear_model import GammaRegressor

from fx_assets.model.backtest import backtest
from fx_assets.model.returns import SIZE_FLOOR, Returns, ewma
from fx_assets.model.scores import LEVELS, NORMAL_QUANTILES, QUANTILES, outcomes, summary
from fx_assets_tests.model.markets import ecb

FIRST_YEAR = 2005
PERIODS = {"2005-2021": (2005, 2021), "2022 on": (2022, 9999)}
# Retired before 2015, most of them after years as copies of the euro.
RETIRED = ["CYP", "EEK", "LTL", "LVL", "MTL", "ROL", "SIT", "SKK", "TRL"]
# With fewer returns than this GARCH has no fit, and RiskMetrics stands in for it.
GARCH_RETURNS = 250


def years(returns):
    """Each year's rows to learn from, and its rows to forecast."""
    target = returns.target_days.year.to_numpy()
    for year in range(FIRST_YEAR, target.max() + 1):
        yield target < year, target == year


def riskmetrics(returns):
    return returns.riskmetrics()[..., None] * NORMAL_QUANTILES


def reference(returns):
    """One gamma regression on twelve features, with no trees and no fading."""
    size = returns.size(21)
    signed = np.clip(returns.pct / size, -6, 6)
    start, end = (d.to_numpy("datetime64[D]") for d in (returns.days, returns.target_days))
    columns = [
        *(np.log(returns.size(k) / size) for k in (2, 5, 63, 250)),
        np.log(returns.riskmetrics() / size),
        np.log(returns.rms(250) / returns.size(250)),
        ewma(signed, 5),
        ewma(signed, 21),
        np.abs(ewma(signed, 21)),
        ((end - start).astype(int) > 2)[:, None],
        np.log(np.busday_count(start, end))[:, None],
        (returns.target_days.weekday >= 3)[:, None],
    ]
    x, move = np.stack(np.broadcast_arrays(*columns), axis=-1), returns.next / size
    bands = np.full((*size.shape, 4), np.nan)
    for earlier, now in years(returns):
        known = returns.ready & np.isfinite(move) & earlier[:, None]
        clipped = np.clip(x, *np.percentile(x[known], [0.1, 99.9], axis=0))
        model = GammaRegressor(alpha=1e-3, solver="newton-cholesky")
        model.fit(clipped[known], np.clip(move[known] ** 2, 1e-4, 225))
        spread = np.full(size.shape, np.nan)
        spread[returns.ready] = np.sqrt(model.predict(clipped[returns.ready]))
        residual = move / spread
        pooled = np.quantile(residual[known], LEVELS)
        for i in range(size.shape[1]):
            own = residual[known[:, i], i]
            share = len(own) / (len(own) + 1000)
            tails = share * np.quantile(own, LEVELS) + (1 - share) * pooled if share else pooled
            bands[now, i] = np.outer((size * spread)[now, i], tails)
    return bands


def garch(returns):
    bands = riskmetrics(returns)
    for i in range(len(returns.currencies)):
        known = np.isfinite(returns.next[:, i])
        for earlier, now in years(returns):
            past = returns.next[known & earlier, i]
            if len(past) < GARCH_RETURNS or past.std() < SIZE_FLOOR or not (known & now).any():
                continue
            # The optimiser wants a variance near one.
            series = returns.next[known & (earlier | now), i] / past.std()
            model = arch_model(series, mean="Zero", p=1, o=1, q=1, dist="t", rescale=False)
            with warnings.catch_warnings(action="ignore"):
                fitted = model.fit(last_obs=len(past), disp="off", show_warning=False)
            if fitted.convergence_flag:
                continue
            ahead = fitted.forecast(start=len(past) - 1).variance.to_numpy()[:-1, 0]
            sigma = np.maximum(np.sqrt(ahead) * past.std(), SIZE_FLOOR)
            tails = model.distribution.ppf(LEVELS, [fitted.params["nu"]])
            bands[known & now, i] = np.outer(sigma, tails)
    return bands


def compare(base):
    rates = ecb(base)
    returns = Returns(rates)
    ours = backtest(rates, date(FIRST_YEAR, 1, 1), rates.index[-1].date()).forecasts
    at = returns.days.get_indexer(ours["as_of"]), rates.columns.get_indexer(ours["currency"])
    scored = {}
    for name, rival in {
        "RiskMetrics": riskmetrics,
        "GJR-GARCH-t": garch,
        "Reference": reference,
    }.items():
        bands = dict(zip(QUANTILES, rival(returns)[at].T, strict=True))
        scored[name] = outcomes(returns, ours.assign(**bands))
    scored["Ours"] = everything = outcomes(returns, ours)
    scored = {name: rows[~rows["currency"].isin(RETIRED)] for name, rows in scored.items()}
    scored["Ours, all currencies"] = everything
    table = {}
    for name, rows in scored.items():
        assert rows["loss"].notna().all(), name
        for period, span in PERIODS.items():
            chosen = rows[rows["day"].dt.year.between(*span)]
            table[period, name] = {"forecasts": len(chosen), **summary(chosen)}
    shown = ["forecasts", "skill_pct", "dm", "below_q01_pct", "above_q99_pct"]
    frame = pd.DataFrame.from_dict(table, orient="index").loc[list(PERIODS), shown]
    print(f"\nBase {base}, without {' '.join(RETIRED)} unless it says all")
    print(frame.round(2).to_string(), flush=True)


if __name__ == "__main__":
    for base in sys.argv[1:] or ["USD", "EUR", "JPY"]:
        compare(base)
