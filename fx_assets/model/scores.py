"""How forecasts are scored: band loss, skill over RiskMetrics, breaches and the DM statistic."""

from statistics import NormalDist

import numpy as np
import pandas as pd

from fx_assets.model.returns import Floats, Returns

QUANTILES = {"q01": 0.01, "q05": 0.05, "q95": 0.95, "q99": 0.99}
LEVELS = np.array(list(QUANTILES.values()))
NORMAL_QUANTILES = np.array([NormalDist().inv_cdf(level) for level in LEVELS])


def pinball(moves: Floats, bands: Floats) -> Floats:
    """Each row's pinball loss, averaged over the four quantiles."""
    miss = moves[:, None] - bands
    loss: Floats = np.maximum(LEVELS * miss, (LEVELS - 1) * miss).mean(axis=1)
    return loss


def outcomes(returns: Returns, forecasts: pd.DataFrame) -> pd.DataFrame:
    """The forecasts whose target day has been fixed, each with its move and its band loss."""
    row = returns.days.get_indexer(pd.DatetimeIndex(forecasts["as_of"]))
    column = returns.currencies.get_indexer(pd.Index(forecasts["currency"]))
    known = (row >= 0) & (column >= 0)
    known[known] = np.isfinite(returns.next + returns.size(63))[row[known], column[known]]
    at = row[known], column[known]
    move, size = returns.next[at], returns.size(63)[at]
    bands = forecasts[list(QUANTILES)].to_numpy(dtype=float)[known]
    return pd.DataFrame(
        {
            "day": returns.target_days[at[0]],
            "currency": returns.currencies[at[1]],
            "move": move,
            "sigma": forecasts["sigma"].to_numpy(dtype=float)[known],
            **dict(zip(QUANTILES, bands.T, strict=True)),
            "floating": returns.floating()[at],
            "loss": pinball(move, bands) / size,
            "riskmetrics_loss": pinball(move, np.outer(returns.riskmetrics()[at], NORMAL_QUANTILES))
            / size,
        }
    )


def daily_losses(scored: pd.DataFrame) -> pd.DataFrame:
    return scored.groupby("day")[["loss", "riskmetrics_loss"]].mean()


def gain_pct(loss: "pd.Series[float]", rival: "pd.Series[float]") -> float:
    """By how many percent the loss is lower than the rival's."""
    return float(100 * (1 - loss.mean() / rival.mean()))


def diebold_mariano(loss: "pd.Series[float]", rival: "pd.Series[float]", overlap: int = 0) -> float:
    """The mean daily edge over the rival, in Newey-West standard errors.

    `overlap` is how many of the following days' outcomes share a move with each day's.
    """
    edge = (rival - loss).to_numpy()
    days, centred = len(edge), edge - edge.mean()
    lags = min(int(np.cbrt(days)) + 2 * overlap, days)
    variance = centred @ centred + 2 * sum(
        (1 - lag / (lags + 1)) * (centred[lag:] @ centred[:-lag]) for lag in range(1, lags + 1)
    )
    return float(edge.sum() / np.sqrt(variance)) if variance > 0 else 0.0


def summary(scored: pd.DataFrame) -> dict[str, float]:
    """The headline scores of some outcomes."""
    daily = daily_losses(scored)
    move = scored["move"]
    return {
        "days": len(daily),
        "band_loss": float(daily["loss"].mean()),
        "riskmetrics_loss": float(daily["riskmetrics_loss"].mean()),
        "skill_pct": gain_pct(daily["loss"], daily["riskmetrics_loss"]),
        "dm": diebold_mariano(daily["loss"], daily["riskmetrics_loss"]),
        "below_q01_pct": float(100 * (move < scored["q01"]).mean()),
        "below_q05_pct": float(100 * (move < scored["q05"]).mean()),
        "above_q95_pct": float(100 * (move > scored["q95"]).mean()),
        "above_q99_pct": float(100 * (move > scored["q99"]).mean()),
    }
