"""A book's past risk figures against the losses that followed, beside two usual methods."""

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import bdtr, bdtrc

from fx_assets.model.returns import RISKMETRICS_DECAY, Days, Floats, Returns
from fx_assets.model.scores import LEVELS, NORMAL_QUANTILES, diebold_mariano, gain_pct, pinball
from fx_assets.portfolio import measures
from fx_assets.portfolio.measures import MEASURES

OURS, HISTORICAL, RISKMETRICS = "the model", "historical simulation", "RiskMetrics"
# The usual window. By its end RiskMetrics' weights have faded to nothing too.
HISTORY_FIXINGS = 250
# Days times positions. It keeps the arrays of a long test of a large book near 100 MB.
CELLS_AT_ONCE = 500_000
# Of the 95% figure. With fewer separate periods than this, not even one breach is expected.
FEWEST_PERIODS = 20
UNLIKELY = 0.025


class Verdict(Enum):
    HELD, TOO_LOW, TOO_HIGH, TOO_FEW = auto(), auto(), auto(), auto()


@dataclass(frozen=True, eq=False)
class BookRecord:
    horizon: int
    # By `as_of`: each measure, and the `loss` over the horizon that followed. NaN where unknown.
    figures: pd.DataFrame
    # For each method, the 1, 5, 95 and 99% quantiles of the loss on each row of `figures`.
    quantiles: dict[str, Floats]
    # For each currency that had none on some fixings, how many. Those have no figures.
    without_forecast: dict[str, int]

    @property
    def scored(self) -> pd.DataFrame:
        return self.figures.dropna()

    @property
    def periods(self) -> int:
        """How many of the scored horizons do not overlap."""
        return -(-len(self.scored) // self.horizon)

    @property
    def verdict(self) -> Verdict:
        """Whether the figures were passed about as often as they should be, given chance."""
        periods, loss = self.periods, self.scored["loss"]
        over95, over99 = (
            round(periods * (loss > self.scored[v]).mean()) for v in ("var95", "var99")
        )
        for count, chance in ((over95, 0.05), (over99, 0.01)):
            if count and bdtrc(count - 1, periods, chance) < UNLIKELY:
                return Verdict.TOO_LOW
        if periods < FEWEST_PERIODS:
            return Verdict.TOO_FEW
        return Verdict.TOO_HIGH if bdtr(over95, periods, 0.05) < UNLIKELY else Verdict.HELD

    def scores(self) -> pd.DataFrame:
        """A row for each method. `gain_pct` and `dm` say how far the model is ahead of it."""
        known, loss = self.figures.notna().all(axis=1).to_numpy(), self.scored["loss"].to_numpy()
        daily = {name: pd.Series(pinball(loss, q[known])) for name, q in self.quantiles.items()}
        rows = {
            name: {
                "pinball_loss": daily[name].mean(),
                "over_var95_pct": 100 * (loss > quantiles[known, 2]).mean(),
                "over_var99_pct": 100 * (loss > quantiles[known, 3]).mean(),
                "gain_pct": gain_pct(daily[OURS], daily[name]),
                "dm": diebold_mariano(daily[OURS], daily[name], overlap=self.horizon - 1),
            }
            for name, quantiles in self.quantiles.items()
        }
        return pd.DataFrame.from_dict(rows, orient="index")


def record(
    rates: pd.DataFrame,
    forecasts: pd.DataFrame,
    positions: pd.DataFrame,
    days: pd.DatetimeIndex,
    no_fixings: Days = (),
) -> BookRecord:
    """As if the same units had been held on each of these fixings, each as far from its day."""
    returns, units = Returns(rates[positions.columns], no_fixings), positions.to_numpy(dtype=float)
    rows, sigma = returns.days.get_indexer(days), measures.sigmas(returns, forecasts)
    multiples = np.array([-MEASURES["var99"], -MEASURES["var95"], *MEASURES.values()])
    ours = np.concatenate(
        [
            (measures.unit_losses(returns, some, sigma, positions, multiples) * units).sum((2, 3))
            for some in np.array_split(rows, 1 + len(rows) * units.size // CELLS_AT_ONCE)
        ]
    )
    figures = pd.DataFrame(ours[:, 2:], days.rename("as_of"), list(MEASURES))
    worth = pd.DataFrame(1 / returns.rates)
    figures["loss"] = sum(
        (worth - worth.shift(-fixings)).to_numpy()[rows][:, held != 0] @ held[held != 0]
        for fixings, held in zip(positions.index, units, strict=True)
    )
    past = _past_losses(returns, rows, positions)
    weights = RISKMETRICS_DECAY ** np.arange(HISTORY_FIXINGS)[::-1]
    spread = np.sqrt(np.average(past**2, axis=1, weights=weights))
    quantiles = {
        OURS: ours[:, : len(LEVELS)],
        HISTORICAL: np.quantile(past, LEVELS, axis=1).T,
        RISKMETRICS: np.outer(spread, NORMAL_QUANTILES),
    }
    lacking = zip(positions.columns, np.isnan(sigma[rows]).sum(axis=0).tolist(), strict=True)
    without_forecast = {code: count for code, count in lacking if count}
    return BookRecord(int(positions.index[-1]), figures, quantiles, without_forecast)


def _past_losses(returns: Returns, rows: np.ndarray, positions: pd.DataFrame) -> Floats:
    """Both rivals put each day's positions through the one-day moves before it, and scale by time.

    With due days, the squared losses of the stretches between them are added up.
    """
    moves = np.pad(np.nan_to_num(-np.expm1(-returns.pct / 100)), [(HISTORY_FIXINGS - 1, 0), (0, 0)])
    windows = sliding_window_view(moves, HISTORY_FIXINGS, axis=0)
    lengths = np.diff(positions.index, prepend=0)
    units = measures.still_open(positions.to_numpy(dtype=float))
    daily = (units / returns.rates[row] @ windows[row] for row in rows)
    return np.array([np.copysign(np.sqrt(lengths @ each**2), lengths @ each) for each in daily])
